package pkgapi_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/spec"
)

// site opens a repository of recipes, each given by the body of its class, which starts on line 3.
func site(t *testing.T, bodies map[string]string) *repo.Stack {
	t.Helper()
	dir := t.TempDir()
	err := os.WriteFile(filepath.Join(dir, "repo.yaml"), []byte("repo: {namespace: site, api: v2.2}"), 0o644)
	for name, body := range bodies {
		body = strings.ReplaceAll("\n"+strings.TrimSpace(body), "\n", "\n    ")
		class := strings.ToUpper(name[:1]) + name[1:]
		source := "from spack.package import *\nclass " + class + "(Package):" + body + "\n"
		folder := filepath.Join(dir, "packages", name)
		if err == nil {
			err = os.MkdirAll(folder, 0o755)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, "package.py"), []byte(source), 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	stack, err := repo.Open([]string{dir}, repo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return stack
}

func tool(t *testing.T, body string) *recipe.Recipe {
	t.Helper()
	r, err := site(t, map[string]string{"tool": body}).Recipe("tool")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func expect(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestBlocksGiveConditionsAndDefaults(t *testing.T) {
	r := tool(t, `
with when("@2:"), default_args(type="run", when="+x"):
    depends_on("a")
    with when("@:3"), default_args(type="build"):
        depends_on("b", when="+y")
    depends_on("c", type="link", when=False)
depends_on("never", when=False)
with when(False):
    depends_on("never")
depends_on("d", "@1", patches=[patch("d.patch", when="@4", level=0), "e.patch"])
extends("python", when="@5")`)
	var got []any
	for _, d := range r.Dependencies {
		got = append(got, fmt.Sprintf("%s|%s|%s", d.Spec, d.Types, d.When))
	}
	const want = "a|run|@2:+x b|build|@2:3+y c|link|@2: d|build,link|@1 python|build,run|@5 python-venv|build,run|@5"
	expect(t, want, got...)
	patches := r.Dependencies[3].Patches
	expect(t, "0 d.patch @4 0 e.patch 1",
		len(r.Patches), patches[0].Name, patches[0].When, patches[0].Level, patches[1].Name, patches[1].Order)
}

func TestVariantsGetTheirKindAndValues(t *testing.T) {
	v := tool(t, `
def at_most_two(pkg, name, values):
    if len(values) > 2:
        raise InstallError(f"too many for {pkg}")
variant("flag", default="TRUE")
variant("std", default="17", values=("14", conditional("17", "20", when="@2:"), conditional("98", when=False)))
variant("io", values=disjoint_sets(("auto",), ("a", "b")).prohibit_empty_set().with_default("a,b"))
variant("size", default="1", values=int)
variant("many", default="x", values=lambda v: v.islower(), multi=True, validator=at_most_two)`).Variants[1:]
	expect(t, "true [true]", v[0].Kind == spec.Bool, v[0].Default)
	expect(t, "true 3 20 @2:", v[1].Kind == spec.Single, len(v[1].Values), v[1].Values[2].Value, v[1].Values[2].When)
	expect(t, "true [a b] [[auto] [a b]]", v[2].Kind == spec.Multi, v[2].Default, v[2].DisjointSets)
	expect(t, "true false true false", v[3].Accepts("0"), v[3].Accepts("big"), v[4].Accepts("y"), v[4].Accepts("Y"))
	err := v[4].Validate([]string{"a", "b", "c"})
	if err == nil || !strings.Contains(err.Error(), "too many for tool") {
		t.Errorf("the validator gave %v", err)
	}
}

func TestMisusedDirectivesAreErrorsWithTheirLine(t *testing.T) {
	for body, cause := range map[string]string{
		`variant("x")`:                                           "needs a default",
		`variant("target", default=True)`:                        "reserved",
		`for i in range(10**6): version(i)`:                      "at most 20000 directives",
		`version(1.10)`:                                          "quotes",
		`version("1", sha265="00")`:                              "sha265",
		`with when("+x"): version("1")`:                          "with when",
		`with when("@1"): conflicts("+x", when="@2")`:            "never hold",
		`depends_on("a ^b")`:                                     "has a ^",
		`depends_on("@1")`:                                       "names no package",
		`depends_on("a", type="lnk")`:                            "lnk",
		`provides("tool")`:                                       "itself",
		`patch("https://x.test/a.patch")`:                        "needs a sha256",
		`patch("https://x.test/a.gz", sha256="00")`:              "archive_sha256",
		`has_code = False; patch("a.patch")`:                     "no code",
		`resource(name="r", url="x.zip", destination="a/../..")`: "inside the source",
		`requires("+a", policy="all_of")`:                        "one_of",
		`redistribute(source=True)`:                              "only False",
	} {
		_, err := site(t, map[string]string{"tool": body}).Recipe("tool")
		if err == nil || !strings.Contains(err.Error(), "package.py:3") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q at line 3", body, err, cause)
		}
	}
}

func TestEachVersionGetsItsSource(t *testing.T) {
	const versions = `
version("2.0", sha256="aa")
version("1.5", md5="bb", url="https://x.test/old/t-1.5.zip")
version("1.7", "cc")
version("main", branch="main")
version("tip")
`
	const both = `url = "https://x.test/t-2.0.tgz"; git = "g"` + versions
	for _, c := range []struct{ body, version, want string }{
		{both, "1.7", "url [https://x.test/t-1.7.tgz] cc"},
		{both, "1.5", "url [https://x.test/old/t-1.5.zip] bb"},
		{both, "3", "url [https://x.test/t-3.tgz]"},
		{both, "tip", "url [https://x.test/t-tip.tgz]"},
		{both, "main", "git [g] main"},
		{both, "git.v9=2.0", "git [g] v9"},
		{both + `def url_version(self, v): return v.joined`, "1.7", "url [https://x.test/t-17.tgz] cc"},
		{both + `def url_for_version(self, v): return f"u/{v}"`, "1.7", "url [u/1.7 https://x.test/t-1.7.tgz] cc"},
		{`urls = ["a/t-1.0.zip", "b/latest.zip", "c/t-1.0.zip"]` + versions, "2.0", "url [a/t-2.0.zip c/t-2.0.zip] aa"},
		{versions, "1.7", "url [https://x.test/old/t-1.7.zip] cc"},
		{`hg = "h"` + versions, "tip", "hg [h]"},
	} {
		src, err := tool(t, c.body).Source(spec.MustVersion(c.version))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, c.want, src.Kind, src.URLs, src.Digest+src.Branch+src.Tag)
	}
}

func TestResourcesKeepTheirSourceAndPlacement(t *testing.T) {
	const directive = `resource(name="data", git="g", tag="v1", submodules=True, destination="ext", ` +
		`placement={"a": "b"})`
	r := tool(t, directive).Resources[0]
	expect(t, "data ext [{a b}] true v1 true",
		r.Name, r.Destination, r.Placement, r.Source.Kind == fetch.Git, r.Source.Tag, r.Source.Submodules)
}

func TestValuesBehaveAsInSpack(t *testing.T) {
	tool(t, `
v = Version("1.02-3b")
assert (len(v), v[1], v[-1], str(v[1:3]), str(v.dotted), str(v.up_to(-1))) == (4, 2, "b", "2-3", "1.02.3b", "1.2-3")
assert {v: 1}[Version("1.2.3.b")] and v != "1.02-3b" and f"{v}" == "1.02-3b"
assert Version("1.2rc1") < Version("1.2") < Version("1.2.0") < Version("develop")
assert v in ver("1.2") and v not in Version("1.2") and not v.satisfies(ver("2:"))
assert Prefix("/p").lib.join("a-b").c == "/p/lib/a-b/c" and Prefix("/p").upper() == "/P"
assert Spec("a@1.2 +x").satisfies("@1:") and "b" in Spec("a ^b@2") and not Spec("+x").intersects("~x")
assert list(dedupe("abAc", key=str.lower)) == ["a", "b", "c"]
assert join_url("https://x.test/a/b", "c", resolve_href=True) == "https://x.test/a/c"
assert join_url("s3://bucket/a", "b", "c") == "s3://bucket/a/b/c"
assert InstallError("short", long_msg="long").long_message == "long" and issubclass(InstallError, SpackError)`)
}

func TestAPackageSeesItsGraph(t *testing.T) {
	stack := site(t, map[string]string{
		"blis": `
provides("blas@3")
@property
def blas_libs(self):
    return self.spec.last_query.extra_parameters
libs = "plain"`,
		"tool": `
variant("io", values=any_combination_of("a", "b").with_non_feature_values("b"))
def kind(self): return "default"
@when("@:1")
def kind(self): return "old"
@when("^blas@3")
def kind(self): return "blas"
@when("@2")
def kind(self): return "too late"
@when("@9")
def url_version(self, v): return "never"

def check(self):
    spec = self.spec
    assert self.kind() == "blas" and self.url_version(self.version) == "2.0"
    assert "+x" in spec and "io=a" in spec and "blis@1" in spec and "^blas@4" not in spec and "mpi" not in spec
    assert spec.variants["io"].value == ("a",) and spec.variants["x"].value is True
    spec.variants["io"].value = "b"
    assert self.spec.variants.get("io").value == "b"
    assert sorted(spec.variants.dict) == list(spec.variants) == ["io", "x"]
    spec.variants["io"].value = ("a",)
    assert self.get_variant("io").values.feature_values == ("a",)
    assert spec["blas:c, f"].libs == ["c", "f"] and spec["blis"].libs == "plain"
    spec["blis"].wrapper = "w"
    assert spec["blas"].wrapper == "w" and self["blas"].name == "blis" and self["blas"].provides("blas")
    assert self.prefix.bin == "/store/tool/bin" and spec["cc"].prefix == "/usr" and spec["cc"].package.name == "cc"
    assert spec.compiler.name == "cc" and spec["cc"].extra_attributes["compilers"]["c"] == "/usr/bin/cc"
    assert spec.target.family == "x86_64" and "avx2" in spec.target and "x86_64_v2" < spec.target
    assert not spec.target >= "aarch64" and not spec.target <= "aarch64" and spec.architecture.platform == "linux"
    assert [d.name for d in spec.traverse(order="post")] == ["blis", "cc", "tool"]
    assert [d.name for d in spec.traverse(root=False, deptype="link")] == ["blis"]
    assert spec.dependencies(virtuals="c") == [spec["cc"]] and spec["blis"].dependents() == [spec]
    shown = spec.format("{name}{@version}{/hash:3} {^blas.prefix} {variants.io}")
    assert shown == f"tool@2.0/{spec.dag_hash(3)} /store/blis io:=a"
    assert spec.build_spec is spec
    assert spec.compiler_flags["cflags"] == ["-g"] and spec.compiler_flags["fflags"] == []`,
	})
	arch := spec.Arch{Platform: "linux", OS: "debian12", Target: "haswell"}
	blis := &spec.Node{Name: "blis", Version: spec.MustVersion("1.0"), Arch: arch}
	cc := &spec.Node{Name: "cc", Version: spec.MustVersion("12"), Arch: arch, External: &spec.External{
		Prefix: "/usr", Attributes: map[string]any{"compilers": map[string]any{"c": "/usr/bin/cc"}},
	}}
	root := &spec.Node{
		Name: "tool", Version: spec.MustVersion("2.0"), Arch: arch, Flags: spec.Flags{{Name: "cflags", Value: "-g"}},
		Variants: spec.Variants{spec.MultiVariant("io", "a"), spec.BoolVariant("x", true)},
		Deps: []spec.Dep{
			{Node: cc, Types: spec.Build, Virtuals: []string{"c"}},
			{Node: blis, Types: spec.Link, Virtuals: []string{"blas"}},
		},
	}
	spec.HashNodes(root)
	api := stack.Session(false)
	api.PrefixOf = func(n *spec.Node) string { return "/store/" + n.Name }
	pkg, err := api.Package(root)
	if err == nil {
		_, err = api.Interp().CallMethod(pkg, "check")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestACompilerDeclaresItsRuntime(t *testing.T) {
	rules, err := tool(t, `
@classmethod
def runtime_constraints(cls, *, spec, pkg):
    pkg("*").depends_on(f"rt@{spec.version}:", when=f"%tool@{spec.versions}", type="link", description="")
    pkg("rt").requires(f"@{spec.versions}", when="%tool")
    pkg("*").propagate("tool", when="%tool")`).Runtime(&spec.Node{Name: "tool", Version: spec.MustVersion("5")})
	if err != nil || len(rules) != 3 {
		t.Fatal(rules, err)
	}
	expect(t, "rt@5: link %tool@=5 rt @=5",
		rules[0].Package, rules[0].Spec, rules[0].Types, rules[0].When, rules[1].Package, rules[1].Spec)
	expect(t, "* tool %tool", rules[2].Package, rules[2].Spec, rules[2].When)
}

func TestFunctionsChooseSubmodulesAndSparsePaths(t *testing.T) {
	r := tool(t, `
git = "https://example.com/tool.git"
variant("data", default=False)
def git_sparse_paths(self): return ["src", "data"] if "+data" in self.spec else ["src"]
version("1", tag="v1", submodules=lambda pkg: "data" if "+data" in pkg.spec else [])
version("2", tag="v2", submodules=lambda pkg: ["always"])
version("3", tag="v3", submodules=lambda pkg: pkg.nothing)`)
	show := func(src fetch.Source, err error) string {
		return fmt.Sprint(src.Submodules, src.SubmodulePaths, src.SparsePaths, err != nil)
	}
	node := func(version string, data bool) *spec.Node {
		variants := spec.Variants{spec.BoolVariant("data", data)}
		return &spec.Node{Name: "tool", Version: spec.MustVersion(version), Variants: variants}
	}
	expect(t, "true [data] [src data] false", show(r.SourceFor(node("1", true))))
	expect(t, "false [] [src] false", show(r.SourceFor(node("1", false))))
	expect(t, "true [] [src] true", show(r.SourceFor(node("3", false))))
	expect(t, "true [] [] false", show(r.Source(spec.MustVersion("1"))))
	expect(t, "true [always] [] false", show(r.Source(spec.MustVersion("2"))))
}

func TestRecipeReadsItsDirectivesBack(t *testing.T) {
	r := tool(t, `
version("1", sha256="0" * 64)
variant("io", default="a", values=("a", "b"), when="@1:")
depends_on("zlib@1.2:", type="link", when="io=b")
resource(name="docs", url="https://example.com/docs.tgz", sha256="0" * 64, destination="share", when="@1")
def url_for_version(self, version):
    io, zlib = self.variants[Spec("@1:")]["io"], type(self).dependencies[Spec("io=b")]["zlib"]
    (when, [docs]), = self.resources.items()
    needed = [r.name for r in self._get_needed_resources()]
    resource = f"{docs.destination} {docs.fetcher.url}"
    return f"https://example.com/{io.values} {zlib.spec} {zlib.type} {when} {resource} {needed}"`)
	src, err := r.Source(spec.MustVersion("1"))
	const want = "https://example.com/('a', 'b') zlib@1.2: ('link',) @1 share https://example.com/docs.tgz ['docs']"
	expect(t, want+" <nil>", src.URL(), err)
}
