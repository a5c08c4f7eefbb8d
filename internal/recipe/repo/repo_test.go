package repo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rcache/internal/recipe"
	"rcache/internal/testenv"
	"rcache/spec"
)

const (
	v1 = "repo:\n  namespace: site\n"
	v2 = "repo:\n  namespace: site\n  api: v2.2\n"
)

type files map[string]string

func (f files) writeTo(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) write(t *testing.T) string {
	t.Helper()
	return f.writeTo(t, t.TempDir())
}

func open(t *testing.T, options Options, dirs ...string) *Stack {
	t.Helper()
	stack, err := Open(dirs, options)
	if err != nil {
		t.Fatal(err)
	}
	return stack
}

func load(t *testing.T, stack *Stack, name string) *recipe.Recipe {
	t.Helper()
	r, err := stack.Recipe(name)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func equal[T any](t *testing.T, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

func moduleNames(r *recipe.Recipe) (names []string) {
	for _, f := range r.Files {
		names = append(names, f.Module)
	}
	return names
}

func TestFoldersMapToNames(t *testing.T) {
	const head = "from spack.package import *\n"
	stack := open(t, Options{}, files{
		"repo.yaml":                     v2,
		"packages/_7zip/package.py":     head + "class _7zip(Package): pass",
		"packages/_global/package.py":   head + "class Global(Package): pass",
		"packages/py_a_b/package.py":    head + "class PyAB(Package): pass",
		"packages/Capital/package.py":   "",
		"packages/two__bars/package.py": "",
		"packages/removed/stale.pyc":    "",
	}.write(t))
	names := stack.Repositories()[0].Names()
	equal(t, names, "[7zip global py-a-b]")
	for _, name := range names {
		equal(t, load(t, stack, "site."+name).Name, name)
	}
	for _, name := range []string{"removed", "py_a_b", "other.7zip", "../site", "site.", ""} {
		if _, err := stack.Recipe(name); !errors.Is(err, recipe.ErrNotFound) || stack.Has(name) {
			t.Errorf("%q: got %v, want no recipe", name, err)
		}
	}
}

func TestBadSettingsNameTheFileAndTheCause(t *testing.T) {
	for settings, cause := range map[string]string{
		"repo: [":                       "line 1",
		"":                              "namespace",
		v1 + "  api: v3.0":              "v3.0",
		v1 + "  subdirectory: recipes":  `no folder "recipes"`,
		"repo: {namespace: x, api: v2}": "makes it site",
	} {
		dir := filepath.Join(t.TempDir(), "spack_repo", "site")
		files{"repo.yaml": settings, "packages/x": ""}.writeTo(t, dir)
		_, err := Read(dir)
		if err == nil || !strings.Contains(err.Error(), "repo.yaml") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", settings, err, cause)
		}
	}
}

func TestFilesAsEditorsSaveThemLoad(t *testing.T) {
	const source = "class Tool(Package):\n\t\"\"\"Größe, 大小\"\"\"\n\tfor größe in (1, 2):\n\t\tversion(größe)"
	saved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	dir := files{"repo.yaml": saved(v1), "packages/tool/package.py": saved(source)}.write(t)
	r := load(t, open(t, Options{}, dir), "tool")
	equal(t, r.Description, "Größe, 大小")
	equal(t, len(r.Versions), "2")
}

func TestOldDialectsKeepTheirMeaning(t *testing.T) {
	heads := []string{"", "from spack import *", "from spack.package import *", "from spack.pkgkit import *"}
	for _, head := range heads {
		r := load(t, open(t, Options{}, files{"repo.yaml": v1, "packages/tool/package.py": head + `
import spack.version
import llnl.util.tty as tty
from spack.build_systems.cmake import CMakeBuilder
class Tool(CMakePackage, GNUMirrorPackage):
    gnu_mirror_path = "tool/tool-1.0.tar.gz"
    version("2.0", "0" * 32)
    conflicts("%gcc@8: +debug")
    assert Version("1.2.3") in spack.version.Version("1.2")
    assert spack.build_systems.autotools.AutotoolsBuilder
`}.write(t)), "tool")
		equal(t, r.Conflicts[len(r.Conflicts)-1].Spec, "+debug %gcc@8:")
		src, err := r.Source(spec.MustVersion("2.0"))
		equal(t, []any{src.URL(), err}, "[https://ftpmirror.gnu.org/tool/tool-2.0.tar.gz <nil>]")
	}
}

func TestBaseClassesComeFromTheBuiltinRepository(t *testing.T) {
	site := files{"repo.yaml": v1, "packages/tool/package.py": "class Tool(CMakePackage): pass"}.write(t)
	public := files{
		"repo.yaml": "repo: {namespace: builtin, api: v2.2}",
		"build_systems/cmake.py": "from spack.package import *\n" +
			"class CMakePackage(PackageBase): depends_on('their-cmake')",
		"packages/glibc/package.py":   "from spack.package import *\nclass Glibc(Package): version('9')",
		"packages/example/package.py": "",
	}.write(t)
	stack := open(t, Options{}, site, public)
	equal(t, load(t, stack, "tool").Dependencies[0].Spec, "their-cmake")
	equal(t, load(t, open(t, Options{}, site), "tool").Dependencies[0].Spec, "cmake")

	// rcache's own C library wins, yet the repository's can be had by its full name.
	equal(t, load(t, stack, "glibc").Files[0].Embedded, "true")
	equal(t, load(t, stack, "builtin.glibc").Versions[0].Version, "9")
}

func TestOldRecipesTakeForGrantedTheToolsOfTheirDay(t *testing.T) {
	for base, want := range map[string]string{"AutotoolsPackage": "false", "Package": "true"} {
		stack := open(t, Options{}, files{
			"repo.yaml":                 v1,
			"packages/gmake/package.py": "class Gmake(" + base + "): pass",
			"packages/tool/package.py":  "class Tool(MakefilePackage): pass",
		}.write(t))
		load(t, stack, "gmake")
		equal(t, len(load(t, stack, "tool").Dependencies) == 1, want)
	}
}

func TestTheClassOfAVirtualIsNoRecipe(t *testing.T) {
	dir := files{"repo.yaml": v1, "packages/mpi/package.py": "class Mpi(Package): virtual = True"}.write(t)
	stack := open(t, Options{}, dir)
	if _, err := stack.Recipe("mpi"); !errors.Is(err, recipe.ErrNotFound) || stack.Has("mpi") {
		t.Errorf("got %v, want no recipe", err)
	}
}

var family = files{
	"repo.yaml": v2,
	"mixins.py": "from spack.package import *\nclass Blas(PackageBase): provides('blas')",
	"late.py":   "",
	"packages/parent/package.py": `
from spack.package import *
from ...mixins import Blas
class Parent(Package, Blas):
    patch("fix.patch")
    patch("absent.patch", when="@1")
    def install(self, spec, prefix):
        from spack_repo.site import late
`,
	"packages/parent/fix.patch": "",
	"packages/child/package.py": "from ..parent.package import Parent\nclass Child(Parent): pass",
	"packages/other/package.py": "from spack.package import *\nclass Other(Package): tags = ['a']",
}

func TestARecipeInheritsDirectivesAndPatchFiles(t *testing.T) {
	dir := family.write(t)
	child := load(t, open(t, Options{}, dir), "child")
	present, absent := child.Patches[0], child.Patches[1]
	equal(t, []string{present.Owner, present.Path, present.SHA256[:8]},
		"[child "+filepath.Join(dir, "packages/parent/fix.patch")+" e3b0c442]")
	equal(t, []string{absent.Name, absent.SHA256}, "[absent.patch ]")
}

func TestFilesDoNotDependOnTheOrderOfLoading(t *testing.T) {
	dir := family.write(t)
	for _, first := range []string{"child", "parent"} {
		stack := open(t, Options{}, dir)
		load(t, stack, first)
		equal(t, moduleNames(load(t, stack, "child")),
			"[spack_repo.site.packages.child.package spack_repo.site.packages.parent.package "+
				"spack_repo.site.mixins spack_repo.site.late]")
	}
}

func TestIndexIsRenewedOnlyForWhatChanged(t *testing.T) {
	dir, options := family.write(t), Options{IndexDir: t.TempDir()}
	providers := func(virtual string) []string {
		names, err := open(t, options, dir).Providers(virtual)
		if err != nil {
			t.Fatal(err)
		}
		return names
	}
	equal(t, providers("blas"), "[child parent]")

	// This recipe's tag comes from a file that is no import, so a change shows only if the recipe is loaded again.
	tagFile := filepath.Join(dir, "tag")
	tagged := fmt.Sprintf("from spack.package import *\nclass Other(Package): tags = [open(%q).read()]", tagFile)
	files{"packages/other/package.py": tagged, "tag": "a"}.writeTo(t, dir)
	equal(t, open(t, options, dir).Tags()["a"], "[other]")
	files{"tag": "b"}.writeTo(t, dir)
	files{"mixins.py": strings.Replace(family["mixins.py"], "'blas'", "'lapack'", 1)}.writeTo(t, dir)
	equal(t, providers("blas"), "[]")
	equal(t, providers("lapack"), "[child parent]")
	equal(t, open(t, options, dir).Tags()["a"], "[other]")

	if err := os.RemoveAll(filepath.Join(dir, "packages/child")); err != nil {
		t.Fatal(err)
	}
	const newcomer = "from spack.package import *\nclass New(Package): provides('lapack')"
	files{"packages/new/package.py": newcomer}.writeTo(t, dir)
	equal(t, providers("lapack"), "[new parent]")

	if err := os.Truncate(open(t, options, dir).indexFile(), 100); err != nil {
		t.Fatal(err)
	}
	equal(t, open(t, options, dir).Tags()["b"], "[other]")
}

func TestRecipesSeeTheTargetThatIsAskedFor(t *testing.T) {
	dir := files{"repo.yaml": v1, "packages/tool/package.py": `
import platform
class Tool(Package):
    version("1", "0" * 32, url=f"https://x.test/{platform.machine()}.zip")
`}.write(t)
	for target, want := range map[string]string{"neoverse_v1": "aarch64", "zen4": "x86_64"} {
		stack := open(t, Options{Arch: spec.Arch{Target: target}}, dir)
		src, err := load(t, stack, "tool").Source(spec.MustVersion("1"))
		equal(t, []any{src.URL(), err}, "[https://x.test/"+want+".zip <nil>]")
	}
}

func TestARecipeIsLoadedOnceHoweverManyAsk(t *testing.T) {
	stack := open(t, Options{}, family.write(t))
	got := make([]*recipe.Recipe, 16)
	var askers sync.WaitGroup
	for i := range got {
		askers.Go(func() {
			r, err := stack.Recipe([]string{"child", "parent"}[i%2])
			if got[i] = r; err != nil {
				t.Error(err)
			} else if _, err := r.Source(spec.MustVersion("1")); err == nil {
				t.Error("a recipe with no URL gave a source")
			}
		})
	}
	askers.Wait()
	if !slices.Equal(got[2:], got[:len(got)-2]) {
		t.Error("one name gave different recipes")
	}
}

func TestSeedRecipesLoad(t *testing.T) {
	stack := open(t, Options{}, testenv.Shared(t, "seeds"))
	for _, name := range stack.Names() {
		r := load(t, stack, name)
		for _, v := range r.Versions {
			if !r.HasCode {
				continue
			}
			if src, err := r.Source(v.Version); err != nil || src.URL() == "" {
				t.Errorf("%s@%s has no source: %v", name, v.Version, err)
			}
		}
	}
}

func BenchmarkProvidersFromAWarmIndex(b *testing.B) {
	dirs, options := []string{testenv.SpackPackages(b)}, Options{IndexDir: b.TempDir()}
	providers := func() {
		stack, err := Open(dirs, options)
		if err == nil {
			_, err = stack.Providers("mpi")
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	providers()
	b.ReportAllocs()
	for b.Loop() {
		providers()
	}
}

func TestCompilerWithAnOldRecipeIsCalledAsACurrentOneSays(t *testing.T) {
	dir := files{"repo.yaml": v1, "packages/gcc/package.py": "class Gcc(Package): pass"}.write(t)
	api := open(t, Options{}, dir).Session(false)
	pkg, err := api.Package(&spec.Node{Name: "gcc", Version: spec.MustVersion("12"), External: &spec.External{
		Prefix: "/usr", Attributes: map[string]any{"compilers": map[string]any{"c": "/usr/bin/gcc"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	flag, err := api.Interp().GetAttr(pkg, "pic_flag")
	equal(t, []any{flag, err}, "[-fPIC <nil>]")
}

func TestOldRecipeFindsSixAndThePhasesOfItsBase(t *testing.T) {
	r := load(t, open(t, Options{}, files{"repo.yaml": v1, "packages/tool/package.py": `
from six.moves.urllib.parse import urlparse
class Tool(CMakePackage):
    homepage = urlparse("https://example.com/a").netloc
    tags = ["generate"] + CMakePackage.phases
`}.write(t)), "tool")
	equal(t, []any{r.Homepage, r.Tags}, "[example.com [generate cmake build install]]")
}

func TestMalformedSettingsAreExplained(t *testing.T) {
	for settings, want := range map[string]string{
		"repo: text":             "repo.yaml: line 1: wrong kind of value",
		"repo: {namespace: a b}": `the namespace "a b" may hold only`,
	} {
		_, err := Open([]string{files{"repo.yaml": settings, "packages/.keep": ""}.write(t)}, Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", settings, err)
		}
	}
}

func TestIndexSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	dir, options := family.write(t), Options{IndexDir: t.TempDir()}
	equal(t, open(t, options, dir).Tags()["a"], "[other]")
	const name = "packages/other/package.py"
	path := filepath.Join(dir, name)
	before := stampOf(os.Stat(path))
	modified := time.Unix(0, before.Modified)
	// The kernel's clock for files ticks only every few milliseconds.
	for range 1000 {
		files{name: strings.Replace(family[name], "'a'", "'b'", 1)}.writeTo(t, dir)
		if err := os.Chtimes(path, modified, modified); err != nil {
			t.Fatal(err)
		}
		if stampOf(os.Stat(path)) != before {
			break
		}
		time.Sleep(time.Millisecond)
	}
	equal(t, open(t, options, dir).Tags()["b"], "[other]")
}
