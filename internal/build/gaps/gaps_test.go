package gaps

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/internal/recipe/repo"
	"rcache/spec"
)

var linux = spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64"}

const head = `
import os, sys, platform, sqlite3
from spack.package import *

def helper():
    sqlite3.connect("db")

class Tool(Package):
    version("1.0")
    variant("x", default=False)
`

const lender = `
from spack.package import *

class Lender(Package):
    def setup_dependent_package(self, module, dependent_spec):
        module.lent = Executable("lent")
        self.spec.lentcc = "cc"
`

// check gives the verdict on tool@1.0~x ^lender, whose class ends with the given code.
func check(t *testing.T, code string) string {
	t.Helper()
	dir := t.TempDir()
	body := "    " + strings.ReplaceAll(code, "\n", "\n    ") + "\n"
	for name, content := range map[string]string{
		"repo.yaml":                  "repo: {namespace: site, api: v2.0}",
		"packages/tool/package.py":   head + body,
		"packages/lender/package.py": lender,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stack, err := repo.Open([]string{dir}, repo.Options{Arch: linux})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stack.Recipe("tool"); err != nil {
		t.Fatal(err)
	}
	version := spec.MustVersion("1.0")
	warnings, err := NewChecker(stack.Session(false)).Check(&spec.Node{
		Name: "tool", Version: version, Arch: linux, Variants: spec.Variants{spec.BoolVariant("x", false)},
		Deps: []spec.Dep{{Node: &spec.Node{Name: "lender", Version: version, Arch: linux}, Types: spec.Build}},
	})
	var verdict []string
	if err != nil {
		verdict = append(verdict, "refuse "+strings.TrimPrefix(err.Error(), dir+"/packages/tool/"))
	}
	for _, gap := range warnings {
		verdict = append(verdict, "warn "+gap.Name)
	}
	return strings.Join(verdict, "; ")
}

func TestBuildIsRefusedOnlyForWhatItIsSureToReach(t *testing.T) {
	const install = "def install(self, spec, prefix):\n  "
	refuse := func(line, name string) string {
		return "refuse package.py:" + line + ": the recipe uses " + name + ", which rcache does not provide"
	}
	for name, c := range map[string]struct{ code, want string }{
		"all there": {
			install + "make(spack_cc, make_jobs, spec.version.up_to(2), self.stage.source_path, " +
				"len(os.listdir(prefix.lib)))", "",
		},
		"module attribute": {install + "os.forkpty()", refuse("12", "os.forkpty")},
		"global":           {install + "nmake()", refuse("12", "nmake")},
		"local import":     {install + "from zlib import crc32 as sum\n  sum(b'')", refuse("13", "zlib.crc32")},
		"function":         {install + "helper()", refuse("6", "sqlite3.connect")},
		"property": {
			"@property\ndef p(self): return helper()\n" + install + "self.p", refuse("6", "sqlite3.connect"),
		},
		"callback":       {"@run_after('install')\ndef after(self): helper()", refuse("6", "sqlite3.connect")},
		"this version":   {"@when('@1')\n" + install + "helper()", refuse("6", "sqlite3.connect")},
		"this variant":   {install + "if '~x' in spec: helper()", refuse("6", "sqlite3.connect")},
		"lent":           {install + "lent(spec['lender'].lentcc)", ""},
		"local":          {install + "for a, *b in []: [c + a for c in b]", ""},
		"other platform": {install + "if sys.platform == 'darwin' or platform.system() != 'Linux': helper()", ""},
		"other variant":  {install + "if self.spec.satisfies('+x') and os.path.exists('a'): helper()", ""},
		"variant's value": {
			install + "if spec.variants['x'].value or spec.platform == 'darwin' or self.run_tests: helper()", "",
		},
		"other version":  {"@when('@2')\n" + install + "helper()", ""},
		"other callback": {"@run_after('install', when='+x')\ndef after(self): helper()", ""},
		"after a return": {install + "if '+x' not in spec: return\n  helper()", ""},
		"test":           {"def test_it(self): helper()", ""},
		"check": {
			"@run_after('install')\n@on_package_attributes(run_tests=True)\ndef after(self): helper()", "",
		},
		"guarded":           {install + "if hasattr(self, 'extra'): self.extra()", ""},
		"unknown condition": {install + "if os.path.exists('a'): helper()", "warn sqlite3.connect"},
		"dependency's spec": {install + "if spec['lender'].satisfies('~x'): helper()", "warn sqlite3.connect"},
		"possible return":   {install + "if os.path.exists('a'): return\n  helper()", "warn sqlite3.connect"},
		"possible error": {
			install + "if os.path.exists('a'): raise InstallError('a')\n  helper()", refuse("6", "sqlite3.connect"),
		},
		"loop":    {install + "for f in os.listdir(): helper()", "warn sqlite3.connect"},
		"handler": {install + "try: import yaml\n  except ImportError: pass", "warn yaml"},
		"attributes": {
			install + "spec.tree(), self.view(), self.stage.mirror",
			"warn PackageBase.view; warn Spec.tree; warn Stage.mirror",
		},
		"environment": {
			"def setup_build_environment(self, env): env.set('A', 1), env.wipe()", "warn EnvironmentModifications.wipe",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := check(t, c.code); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}
