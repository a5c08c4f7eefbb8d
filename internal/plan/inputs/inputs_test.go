package inputs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rcache/fetch"
	"rcache/internal/plan/inputs"
	"rcache/internal/recipe"
	"rcache/spec"
)

const baseCode = `
class Base(Package):
    def cmake_args(self):
        return ["-DBASE=1"]
`

const recipeCode = `
from spack.package import *
from ...build_systems.base import Base

_digests = {"0.9": "aaa"}
FLAG = "-O2"

def _address(v):
    return "https://example.org/demo-" + v

class Demo(Base):
    """A demonstration."""

    homepage = "https://example.org"
    url = "https://example.org/demo-1.0.tar.gz"
    maintainers("someone")
    parallel = True

    version("1.0", sha256="111")
    for ver, digest in _digests.items():
        address = _address(ver)
        if not digest:
            continue
        version(ver, sha256=digest, url=address)
    with when("+mpi"), default_args(type="link"):
        depends_on("mpi@2:")
    if sys.platform == "darwin":
        patch("darwin.patch")
        depends_on("libiconv")
        build_directory = "mac"

    def url_for_version(self, version):
        return self.url + "?old"

    @when("@:0.9")
    def patch(self):
        touch("old")

    @when("@1:")
    def patch(self):
        touch("new")

    def install(self, spec: Spec, prefix):
        """Installs."""
        make("install", FLAG, spec.variants["x"].value)  # the usual
`

// world is a recipe on disk and a node of it, which a test can change.
type world struct {
	t        *testing.T
	dir      string
	recipe   *recipe.Recipe
	node     *spec.Node
	source   fetch.Source
	settings map[string]string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, dir: t.TempDir(), node: &spec.Node{Name: "demo", Version: spec.MustVersion("1.0")}}
	w.source = fetch.Source{Kind: fetch.Download, URLs: []string{"https://example.org/demo-1.0.tar.gz"}, Digest: "111"}
	w.recipe = &recipe.Recipe{
		Name: "demo", Dir: w.dir, HasCode: true,
		Source: func(spec.Version) (fetch.Source, error) { return w.source, nil },
		Files: []recipe.File{
			{Module: "demo", Path: w.write("package.py", recipeCode), Content: []byte(recipeCode)},
			{Module: "base", Path: "base.py", Embedded: true, Content: []byte(baseCode)},
		},
		Patches: []recipe.Patch{
			{Order: 1, SHA256: "p1", Level: 1, Path: w.write("one.patch", "1")},
			{Order: 2, SHA256: "p2", Level: 1, Path: w.write("two.patch", "2")},
			{Order: 3, SHA256: "p3", Level: 1, Path: w.write("old.fix", "3"), When: spec.MustParse("@:0.9")},
		},
		Resources: []recipe.Resource{
			{Name: "data", Source: fetch.Source{Kind: fetch.Download, Digest: "222"}, Destination: "ext"},
			{Name: "old", Source: fetch.Source{Kind: fetch.Download, Digest: "333"}, When: spec.MustParse("@:0.9")},
		},
	}
	w.write("darwin.patch", "4")
	w.write("extra/Makefile", "all:")
	return w
}

func (w *world) Recipe(name string) (*recipe.Recipe, error) {
	if name != w.recipe.Name {
		return nil, recipe.ErrNotFound
	}
	return w.recipe, nil
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) write(name, content string) string {
	path := filepath.Join(w.dir, name)
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (w *world) inputs() inputs.List {
	w.t.Helper()
	lists, faults := inputs.Collect(w, func(*spec.Node) map[string]string { return w.settings }, w.node)
	err := faults[w.node]
	w.must(err)
	return lists[w.node]
}

type change func(*world)

// edit replaces text in the recipe or its base class.
func edit(old, replacement string) change {
	return func(w *world) {
		i := slices.IndexFunc(
			w.recipe.Files,
			func(f recipe.File) bool { return strings.Contains(string(f.Content), old) },
		)
		if i < 0 {
			w.t.Fatalf("no code holds %q", old)
		}
		w.recipe.Files[i].Content = []byte(strings.ReplaceAll(string(w.recipe.Files[i].Content), old, replacement))
	}
}

func put(name, content string) change { return func(w *world) { w.write(name, content) } }

// building makes the install method use an expression.
func building(expr string) change { return edit(`make("install", `, `make("install", `+expr+", ") }

// changedLabels applies the last change after the others, and lists the inputs that it alters.
func changedLabels(t *testing.T, changes ...change) string {
	w := newWorld(t)
	var before inputs.List
	for _, c := range changes {
		before = w.inputs()
		c(w)
	}
	after := w.inputs()
	var labels []string
	for _, in := range slices.Concat(before, after) {
		if slices.Contains(before, in) != slices.Contains(after, in) && !slices.Contains(labels, in.Label) {
			labels = append(labels, in.Label)
		}
	}
	if (labels == nil) != (before.Digest() == after.Digest()) {
		t.Errorf("the digest does not follow the inputs %v", labels)
	}
	return strings.Join(labels, ", ")
}

func TestWhatCannotReachTheBuildLeavesTheHash(t *testing.T) {
	for name, c := range map[string]change{
		"comment":               edit("# the usual", "# unusual"),
		"docstrings":            edit(`"""Installs."""`, ""),
		"class docstring":       edit("A demonstration.", "Something else."),
		"quotes and layout":     edit(`["-DBASE=1"]`, "([\n'-DBASE' '=1',\n])"),
		"line ends":             edit("\n", "\r\n\r\n"),
		"annotation":            edit("spec: Spec", "spec"),
		"another version":       edit(`    version("1.0"`, "    version(\"2.0\", sha256=\"999\")\n    version(\"1.0\""),
		"table of versions":     edit(`{"0.9": "aaa"}`, `{"0.9": "aaa", "0.8": "bbb"}`),
		"helper of directives":  edit("org/demo-\" + v", "com/\" + v"),
		"block of directives":   edit(`when("+mpi")`, `when("+mpi+x")`),
		"directive among code":  edit("libiconv", "gettext"),
		"metadata":              edit("https://example.org", "https://example.net"),
		"url_for_version":       edit("?old", "?new"),
		"method that is unused": edit(`touch("old")`, `touch("older")`),
		"mirror of the source":  func(w *world) { w.source.URLs = []string{"https://elsewhere.example/x.tgz"} },
		"patch that is unused":  func(w *world) { w.recipe.Patches[2].SHA256 = "other"; w.write("old.fix", "other") },
		"patch of another OS":   put("darwin.patch", "other"),
		"unused resource":       func(w *world) { w.recipe.Resources[1].Source.Digest = "other" },
		"byte code":             put("__pycache__/package.cpython-312.pyc", "x"),
		"editor's files":        func(w *world) { w.write("package.py~", "x"); w.write(".package.py.swp", "x") },
		"dangling link":         func(w *world) { w.must(os.Symlink("nowhere", filepath.Join(w.dir, "link"))) },
		"circular link":         func(w *world) { w.must(os.Symlink(".", filepath.Join(w.dir, "extra/link"))) },
	} {
		t.Run(name, func(t *testing.T) {
			if got := changedLabels(t, c); got != "" {
				t.Errorf("changed %s", got)
			}
		})
	}
}

func TestWhatReachesTheBuildChangesTheHashAndIsNamed(t *testing.T) {
	git := func(w *world) {
		w.source = fetch.Source{Kind: fetch.Git, URLs: []string{"https://x/y"}, Branch: "main"}
	}
	pin := func(commit string) change {
		return func(w *world) { w.node.Variants = spec.Variants{spec.SingleVariant("commit", commit)} }
	}
	for name, c := range map[string]struct {
		label   string
		changes []change
	}{
		"base class":            {"code base", []change{edit("-DBASE=1", "-DBASE=2")}},
		"method":                {"code demo", []change{edit(`"install"`, `"all"`)}},
		"method that applies":   {"code demo", []change{edit(`touch("new")`, `touch("newer")`)}},
		"constant":              {"code demo", []change{edit("-O2", "-O3")}},
		"attribute":             {"code demo", []change{edit("parallel = True", "parallel = False")}},
		"code among directives": {"code demo", []change{edit(`"mac"`, `"osx"`)}},
		"its condition":         {"code demo", []change{edit(`== "darwin"`, `== "linux"`)}},
		"metadata that is read": {"code demo", []change{
			building("self.homepage"), edit(`homepage = "https`, `homepage = "http`),
		}},
		"read through getattr": {"code demo", []change{
			building(`getattr(p, "homepage")`), edit(`homepage = "https`, `homepage = "http`),
		}},
		"read through a method": {"code demo", []change{
			building("self.url_for_version(1)"), edit("demo-1.0.tar", "demo-2.0.tar"),
		}},
		"read by a base class": {"code demo", []change{
			edit(`"-DBASE=1"`, "self.url"), edit("demo-1.0.tar", "demo-2.0.tar"),
		}},
		"table that is read": {"code demo", []change{building("_digests"), edit("aaa", "bbb")}},
		"loop variable":      {"code demo", []change{building("self.ver"), edit("aaa", "bbb")}},
		"versions are read": {"code demo", []change{
			building("self.versions"), edit(`sha256="111"`, `sha256="111", extra=1`),
		}},
		"nested and read": {"code demo", []change{building("self.dependencies"), edit("libiconv", "gettext")}},
		"reflection":      {"code demo", []change{building("globals()[name]"), edit("aaa", "bbb")}},
		"loop with an effect": {"code demo", []change{
			edit("= _address(ver)", "= FLAGS.pop()"), edit("aaa", "bbb"),
		}},
		"helper with an effect": {"code demo", []change{
			edit("def _address(v):", "def _address(v):\n    SEEN[v] = 1"), edit("aaa", "bbb"),
		}},
		"attribute in a loop": {"code demo", []change{
			edit("        if not digest", "        jobs = 1\n        if not digest"), edit("jobs = 1", "jobs = 2"),
		}},
		"not the directive": {"code demo", []change{
			edit("def _address", "def maintainers"), edit("someone", "other"),
		}},
		"digest": {"source", []change{func(w *world) { w.source.Digest = "112" }}},
		"unexpanded name": {"source", []change{
			func(w *world) { w.source.NoExpand = true }, func(w *world) { w.source.URLs[0] += ".sh" },
		}},
		"commit":            {"source", []change{git, pin("abc"), pin("abd")}},
		"submodules":        {"source", []change{git, func(w *world) { w.source.Submodules = true }}},
		"sparse paths":      {"source", []change{git, func(w *world) { w.source.SparsePaths = []string{"a"} }}},
		"patch":             {"patch 2", []change{func(w *world) { w.recipe.Patches[1].SHA256 = "other" }}},
		"patch level":       {"patch 1", []change{func(w *world) { w.recipe.Patches[0].Level = 0 }}},
		"patch folder":      {"patch 1", []change{func(w *world) { w.recipe.Patches[0].WorkingDir = "src" }}},
		"patch direction":   {"patch 1", []change{func(w *world) { w.recipe.Patches[0].Reverse = true }}},
		"patch order":       {"patch 1, patch 2", []change{func(w *world) { w.recipe.Patches[0].Order = 9 }}},
		"patch by wildcard": {"file darwin.patch", []change{building(`glob("*.patch")`), put("darwin.patch", "other")}},
		"read through an alias": {"code demo", []change{
			edit(`make("install", `, `p = self; make("install", p.homepage, `),
			edit(`homepage = "https`, `homepage = "http`),
		}},
		"patch used by hand": {"file old.fix", []change{building(`"./old.fix"`), put("old.fix", "other")}},
		"resource": {"resource 1", []change{
			func(w *world) { w.recipe.Resources[0].Destination = "other" },
		}},
		"placement": {"resource 1", []change{
			func(w *world) { w.recipe.Resources[0].Placement = []recipe.Placement{{To: "x"}} },
		}},
		"file": {"file extra/Makefile", []change{put("extra/Makefile", "other:")}},
		"file mode": {"file extra/Makefile", []change{
			func(w *world) { w.must(os.Chmod(filepath.Join(w.dir, "extra/Makefile"), 0o755)) },
		}},
		"setting": {"setting padding", []change{
			func(w *world) { w.settings = map[string]string{"padding": "0"} },
		}},
		"extends": {"extends", []change{func(w *world) {
			w.recipe.Dependencies = []recipe.Dependency{{Spec: spec.MustParse("python"), Extends: true}}
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := changedLabels(t, c.changes...); got != c.label {
				t.Errorf("changed %q, want %q", got, c.label)
			}
		})
	}
}

func TestDifferentCodeHasDifferentHashes(t *testing.T) {
	seen := map[string]string{}
	const snippets = "" +
		`f(1)|f(1.0)|f("1")|f(b"1")|f(True)|f(a)|f("a")|f(*a)|f(**a)|f(a=a)|f(a, b)|f((a, b))|f([a, b])|f({a, b})` +
		`|f(a)(b)|f(a(b))|a - b|b - a|-a|a[b:]|a[:b]|a[b]|a.b|a < b < c|(a < b) < c|f"{a}"|f"{a!r}"|f"{a:b}"` +
		`|f"{a}b"|a = b|a += b|a = b = c|a, b = c|[a for a in b]|(a for a in b)|[a for a in b if c]|lambda a: b` +
		`|lambda *a: b|lambda **a: b|lambda *, a: b|lambda a, /: b|lambda a=1: b|10**20|100000000000000000000` +
		`|100000000000000000001|import a|import a as b|from . import a|from .. import a|if a: b();¶c()` +
		`|if a: b(); c()|if a: b()¶else: c()|with a: b()|with a as c: b()|try: a()¶finally: b()` +
		`|try: a()¶except: b()|try: a()¶except E: b()|return|return a|yield a`
	for code := range strings.SplitSeq(snippets, "|") {
		w := newWorld(t)
		edit(`return ["-DBASE=1"]`, strings.ReplaceAll(code, "¶", "\n        "))(w)
		digest := w.inputs().Digest()
		if other, ok := seen[digest]; ok {
			t.Errorf("%q and %q have one hash", code, other)
		}
		seen[digest] = code
	}
}

// Caches outlive releases. If this fails, either undo the change or raise the scheme.
func TestTheHashIsStable(t *testing.T) {
	const want = "kesdzobmkvj56pjnmjrltmfrhoeoakrah4ydjlzub45habd6rohq===="
	if got := newWorld(t).inputs().Digest(); got != want || !regexp.MustCompile(`^[a-z2-7]{52}====$`).MatchString(got) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInputsHoldNoSecretOrMachinePath(t *testing.T) {
	for _, address := range []string{
		"https://me:hidden@example.org/a.tgz?token=hidden",
		"file:///hidden/a.tgz", "/hidden/a.git", "hidden@example.org:a.git",
	} {
		w := newWorld(t)
		w.source = fetch.Source{Kind: fetch.Download, URLs: []string{address}}
		if text := fmt.Sprint(w.inputs()); strings.Contains(text, "hidden") || strings.Contains(text, w.dir) {
			t.Errorf("%s gives %s", address, text)
		}
	}
}

func TestAnExternalIsHashedByItsCodeAloneAndNeedsNoRecipe(t *testing.T) {
	external := func(w *world) { w.node.External = &spec.External{Prefix: "/usr"} }
	if got := changedLabels(
		t,
		external,
		func(w *world) { w.source.Digest = "other"; w.write("new", ""); edit("-O2", "-O3")(w) },
	); got != "code demo" {
		t.Errorf("changed %q", got)
	}
	w := newWorld(t)
	w.node.Name = "unknown"
	_, faults := inputs.Collect(w, nil, w.node)
	if err := faults[w.node]; err == nil || !strings.Contains(err.Error(), "unknown@1.0") {
		t.Errorf("a package to build with no recipe gives %v", err)
	}
	if external(w); len(w.inputs()) == 0 {
		t.Error("an external with no recipe has no inputs")
	}
}
