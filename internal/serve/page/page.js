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
  const answer = await fetch(`-/${path}?${new URLSearchParams(parameters)}`, {signal});
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

function report(error) {
  if (error?.name === "AbortError") return;
  byId("problem").textContent = error?.message ?? "";
  byId("problem").hidden = !error;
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

function dependency(d) {
  const label = `${d.name}@${d.version}`;
  return element("li", {},
    d.external ? label : element("a", {href: link({q: "/" + d.hash, package: d.name})}, label),
    element("small", {}, " " + [...d.types, ...d.external ? ["external"] : []].join(", ")));
}

// origin says whose files a reused or spliced entry has.
function origin({derived, origin}) {
  const build = element("a", {className: "hash", href: link({q: "/" + origin.hash, package: origin.name})}, origin.hash.slice(0, 7));
  return ["Those of the build ", build, derived === "spliced" ? ", which was compiled with other dependencies" : ", which a new build would repeat"];
}

function facts(entry) {
  const row = (name, ...values) => values.flat().some(Boolean) ? [element("dt", {}, name), element("dd", {}, ...values)] : [];
  const signers = (entry.signers ?? []).map(s => s.trusted ? tag(s.name, "good") : tag(s.name + " (not verified here)"));
  return element("dl", {},
    row("Variants", (entry.variants ?? []).map(v => tag(v, v.startsWith("+") ? "on" : ""))),
    row("Size", !entry.withdrawn && `${bytes(entry.download)} to download, ${bytes(entry.size)} installed, ${count(entry.files, "file")}`),
    row("Built", new Date(entry.built).toLocaleString([], {dateStyle: "medium", timeStyle: "short"}), entry.revision > 1 && `, revision ${entry.revision}`),
    row("Files", entry.origin && origin(entry)),
    row("Licence", entry.license),
    row("Signers", signers.length ? signers : "none"),
    row("Depends on", entry.dependencies && element("ul", {className: "dependencies"}, entry.dependencies.map(dependency))));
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
      !entry.problem && (entry.trusted ? tag("Signature verified", "good") : tag("Not verified here", "caution"))),
    unusable && element("p", {className: "unusable"}, unusable),
    !entry.problem && facts(entry),
    !unusable && command("rcache", "install", "--cache", serverURL, `${name}/${entry.hash}`));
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
        report(error);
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
      element("span", {className: "count", title: count(m.entries, "entry", "entries")}, m.entries.toLocaleString("en")),
      element("small", {}, m.versions.join(", ") + (m.more ? ", …" : ""))))));
  if (hadFocus) byId("packages").querySelector("[aria-current]")?.focus();
  byId("found").textContent =
    !result.cache ? "This server has no binary cache." :
    !result.entries ? "The cache is empty." :
    !result.found ? "No package matches." :
    result.found > result.matches.length ? `${count(result.found - result.matches.length, "more package")}; search to find them.` : "";
}

let showing = new AbortController();

async function show() {
  showing.abort();
  const {signal} = showing = new AbortController();
  const {q = "", package: asked} = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (byId("search").value !== q) byId("search").value = q;
  try {
    const result = await ask("packages", {q}, signal);
    const chosen = asked ?? (q.trim() ? result.matches[0]?.name : undefined);
    report(null);
    showPackages(result, q, chosen);
    document.title = chosen ? chosen + " · rcache" : "rcache";
    byId("details").replaceChildren(...chosen ? [element("h2", {}, chosen), ...await entries({q, package: chosen}, 0, signal)] : welcome(result));
    byId("details").scrollTop = 0;
  } catch (error) {
    report(error);
  }
}

let typing;
byId("search").oninput = event => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", link({q: event.target.value}));
    show();
  }, 80);
};
addEventListener("hashchange", show);
show();
