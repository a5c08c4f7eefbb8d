// What a cache says is text from recipes. It enters the page only through element(), as text nodes.

const byId = id => document.getElementById(id);
const serverURL = new URL(".", location).href.replace(/\/$/, "");

function element(tag, attributes, ...children) {
  const node = Object.assign(document.createElement(tag), attributes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const count = (n, one, many = one + "s") => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const shellWord = word => /^[\w./:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
const link = state => "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => value));
const note = text => element("p", {className: "note"}, text);
const tag = (text, className = "") => element("span", {className: "tag " + className}, text);

function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

async function ask(path, parameters, signal) {
  const unreachable = error => {
    throw signal.aborted ? error : new Error("The server cannot be reached.");
  };
  const answer = await fetch(`-/${path}?${new URLSearchParams(parameters)}`, {signal}).catch(unreachable);
  const text = await answer.text().catch(unreachable);
  if (!answer.ok) throw Object.assign(new Error(text), {isMistyped: answer.status === 400});
  return JSON.parse(text);
}

// tell shows a message above the results, or takes it away.
function tell(message, {isWaiting = false, isMistyped = false} = {}) {
  byId("problem").textContent = message;
  byId("trouble").hidden = !message;
  byId("trouble").classList.toggle("waiting", isWaiting);
  byId("retry").hidden = isMistyped;
}

// clearResults leaves nothing that could pass for the answer to the latest search.
function clearResults() {
  for (const id of ["packages", "details", "found", "totals"]) byId(id).replaceChildren();
}

function command(...words) {
  const code = element("code", {}, words.map(shellWord).join(" "));
  const button = element("button", {type: "button"}, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    // Browsers offer the clipboard only over TLS and on loopback.
    await (navigator.clipboard?.writeText(code.textContent) ?? document.execCommand("copy"));
    button.textContent = "Copied";
    setTimeout(() => button.textContent = "Copy", 1500);
  };
  return element("div", {className: "command"}, code, button);
}

function welcome(result) {
  return [
    element("h2", {}, "Use this server"),
    ...result.cache ? [
      note("Trust the builder's public key, which you get from the builder, and install:"),
      command("rcache", "key", "trust", "builder.pub"),
      command("rcache", "install", "--cache", serverURL, "NAME"),
    ] : [],
    ...result.mirror ? [note("Build from its sources:"), command("rcache", "build", "--mirror", serverURL, "NAME")] : [],
  ];
}

// relative links to another entry only if the cache has it.
function relative({name, hash, standing, external}, label, className = "") {
  if (external) return [label];
  if (standing === "absent") return [label, " ", tag("not in this cache")];
  const anchor = element("a", {className, href: link({q: "/" + hash, package: name})}, label);
  return standing === "withdrawn" ? [anchor, " ", tag("withdrawn", "bad")] : [anchor];
}

function dependency(d) {
  const kinds = [...d.types ?? [], ...d.external ? ["external"] : []];
  return element("li", {}, relative(d, `${d.name}@${d.version}`), element("small", {}, " " + kinds.join(", ")));
}

// origin says whose files a reused or spliced entry has.
function origin({derived, origin}) {
  const reason = derived === "spliced" ? "was compiled with other dependencies" : "a new build would repeat";
  return ["Those of the build ", ...relative(origin, origin.hash.slice(0, 7), "hash"), ", which " + reason];
}

function size(entry) {
  const members = count(entry.members, "file or folder", "files and folders");
  const files = entry.files === undefined ? members : count(entry.files, "file");
  return `${bytes(entry.download)} to download, ${bytes(entry.size)} installed, ${files}`;
}

function facts(entry) {
  const row = (name, ...values) => values.flat().some(Boolean) ? [element("dt", {}, name), element("dd", {}, ...values)] : [];
  const time = new Date(entry.built).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
  const signer = s => tag(s.trusted ? s.name : s.name + " (not verified here)", s.trusted && !entry.withdrawn ? "good" : "");
  const signers = entry.signers?.map(signer) ?? "none";
  if (entry.withdrawn) return element("dl", {}, row("Withdrawn", time), row("By", signers));
  return element("dl", {},
    row("Variants", entry.variants?.map(v => tag(v, v.startsWith("+") ? "on" : ""))),
    row("Flags", entry.flags && tag(entry.flags)),
    row("Patches", entry.patches?.map(sha256 => tag(sha256.slice(0, 7)))),
    row("Size", size(entry)),
    row("Built", time, entry.revision > 1 && `, revision ${entry.revision}`),
    row("Files", entry.origin && origin(entry)),
    row("Licence", entry.license),
    row("Signers", signers),
    row("Depends on", entry.dependencies && element("ul", {className: "dependencies"}, entry.dependencies.map(dependency))));
}

function badge(entry) {
  if (entry.withdrawn) return tag("Withdrawn", "bad");
  return entry.trusted ? tag("Signature verified by this server", "good") : tag("Not verified here", "caution");
}

// trustStep says what a new home needs before the install command works.
function trustStep({signers = []}) {
  const key = signers.find(s => s.name.startsWith("key "));
  const step = key ? [`First get ${key.name} from its owner, and run `, element("code", {}, "rcache key trust FILE"), "."] :
    signers.length ? [`First add ${signers[0].name} to the identities of this cache in rcache.yaml.`] :
    ["It has no signature, so it installs only with ", element("code", {}, "signed: false"), " for this cache in rcache.yaml."];
  return element("p", {className: "note trust"}, step);
}

function card(entry) {
  const unusable = entry.problem ?? (entry.withdrawn && "Withdrawn: " + entry.withdrawn);
  const name = /^\w[\w.-]*$/.test(entry.name) ? entry.name : ""; // any other could pass for a flag or a variant
  return element("article", {},
    element("h3", {},
      element("span", {className: "version"}, entry.version),
      element("a", {className: "hash", href: link({q: "/" + entry.hash, package: entry.name}), title: entry.hash}, entry.hash.slice(0, 7)),
      element("span", {className: "platform"}, [entry.os, entry.target].filter(Boolean).join(" · ")),
      entry.derived && (entry.derived === "spliced" ? tag("Spliced", "caution") : tag("Reused")),
      !entry.problem && badge(entry)),
    unusable && element("p", {className: "unusable"}, unusable),
    !entry.problem && facts(entry),
    !unusable && [trustStep(entry), command("rcache", "install", "--cache", serverURL, `${name}/${entry.hash}`)]);
}

// entries returns the cards from a position on, and a button for the rest.
async function entries(state, from, signal) {
  const page = await ask("entries", {...state, from}, signal);
  const nodes = page.entries.map(card);
  if (page.next < page.total) {
    const more = element("button", {type: "button", className: "more"}, `Show more (${count(page.total - page.next, "entry", "entries")} left)`);
    more.onclick = () => {
      more.disabled = true;
      entries(state, page.next, signal).then(next => more.replaceWith(...next), error => {
        more.disabled = false;
        if (!signal.aborted) tell(error.message);
      });
    };
    nodes.push(more);
  }
  return nodes.length ? nodes : [note(from ? "No further entry matches." : "No entry matches.")];
}

function showPackages(result, q, chosen) {
  byId("totals").textContent = result.cache ? `${count(result.packages, "package")} · ${count(result.entries, "entry", "entries")}` : "";
  byId("totals").title = result.listed ? "Listed " + new Date(result.listed).toLocaleString() : "";
  const hadFocus = byId("packages").contains(document.activeElement);
  byId("packages").replaceChildren(...result.matches.map(m => element("li", {},
    element("a", {href: link({q, package: m.name}), ariaCurrent: m.name === chosen ? "true" : null},
      element("b", {}, m.name),
      element("span", {className: "count", title: "Entries that can be installed"}, (m.unread ? "≤ " : "") + m.entries.toLocaleString("en")),
      element("small", {}, m.entries ? m.versions.join(", ") + (m.more ? ", …" : "") : "withdrawn")))));
  if (hadFocus) byId("packages").querySelector("[aria-current]")?.focus();
  byId("found").textContent =
    !result.cache ? "This server has no binary cache." :
    !result.entries ? "The cache is empty." :
    result.is_hash ? `No package has that name. To find the hash that starts so, type /${q.trim()}` :
    !result.found ? "No package matches." :
    result.found > result.matches.length ? `${count(result.found - result.matches.length, "more package")}; search to find them.` : "";
}

let showing = new AbortController();

async function show() {
  showing.abort();
  const {signal} = showing = new AbortController();
  const {q = "", package: asked} = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (byId("search").value !== q) byId("search").value = q;
  const patience = setTimeout(() => {
    if (signal.aborted) return;
    clearResults();
    tell("Waiting for the server…", {isWaiting: true});
  }, 600);
  try {
    const result = await ask("packages", {q}, signal);
    const chosen = asked ?? (q.trim() ? result.matches[0]?.name : undefined);
    const details = chosen ? [element("h2", {}, chosen), ...await entries({q, package: chosen}, 0, signal)] : welcome(result);
    tell("");
    showPackages(result, q, chosen);
    document.title = chosen ? chosen + " · rcache" : "rcache";
    byId("details").replaceChildren(...details);
    byId("details").scrollTop = 0;
  } catch (error) {
    if (signal.aborted) return;
    clearResults();
    tell(error.message, error);
  } finally {
    clearTimeout(patience);
  }
}

let typing;
byId("search").oninput = event => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    // One search is one step of the history, however many keys it took.
    const change = history.state?.isTyped ? "replaceState" : "pushState";
    history[change]({isTyped: true}, "", link({q: event.target.value}));
    show();
  }, 80);
};
byId("retry").onclick = show;
addEventListener("hashchange", show);
show();
