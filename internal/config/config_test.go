package config_test

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"rcache/internal/config"
	"rcache/internal/disk/limited"
	"rcache/internal/resolve"
	"rcache/spec"
)

// load reads the scopes system, user, env, low and high from an archive, whose folder it calls "." in results.
func load(t *testing.T, archive string) (*config.Config, func(...any) string, error) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	if err := txtar.Write(txtar.Parse([]byte(archive)), dir); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"HOME": "", "RCACHE_HOME": "/home", "RCACHE_SYSTEM_CONFIG_PATH": "/etc", "TMPDIR": "/tmp",
		"SPACK_USER_CONFIG_PATH": "/user", "SPACK_SYSTEM_CONFIG_PATH": "/system",
	} {
		t.Setenv(name, dir+value)
	}
	t.Setenv("LOGNAME", "ada")
	t.Setenv("SPACK_ROOT", "")
	if !strings.Contains(archive, "SPACK_DISABLE_LOCAL_CONFIG") {
		t.Setenv("SPACK_DISABLE_LOCAL_CONFIG", "")
		if err := os.Unsetenv("SPACK_DISABLE_LOCAL_CONFIG"); err != nil {
			t.Fatal(err)
		}
	}
	home, err := config.FindHome()
	if err != nil {
		t.Fatal(err)
	}
	o := config.Options{
		Home:  home,
		Arch:  func() spec.Arch { return spec.Arch{Platform: "linux", OS: "rocky9", Target: "zen2"} },
		Holds: func(condition string, _ spec.Arch) (bool, error) { return condition == "True", nil },
	}
	o.Scopes, _ = filepath.Glob("[l]ow")
	if _, err := os.Stat("high"); err == nil {
		o.Scopes = append(o.Scopes, "high")
	}
	if _, err := os.Stat("env"); err == nil {
		o.Environment = "env"
	}
	c, err := config.Load(o)
	return c, func(values ...any) string {
		return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(values...)), dir, ".")
	}, err
}

// expect loads an archive and compares the printed values that pick returns.
func expect(t *testing.T, archive string, pick func(*config.Config) []any, want string) {
	t.Helper()
	c, show, err := load(t, archive)
	if err != nil {
		t.Fatal(err)
	}
	if got := show(pick(c)...); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func versions(c *config.Config) []any { return []any{c.Solver.Packages["a"].Versions} }

func TestHigherScopesComeFirst(t *testing.T) {
	const scopes = `
-- system/packages.yaml --
packages: {a: {version: [1, 6]}}
-- user/packages.yaml --
packages: {a: {version: [2]}}
-- env/spack.yaml --
spack:
  include: [first.yaml, {path: never, when: "False"}, {path: absent, optional: true}, second]
  packages: {a: {version: [3]}}
-- env/first.yaml --
packages: {a: {version: [3.1]}}
-- env/second/packages.yaml --
packages: {a: {version: [3.2]}}
-- low/packages.yaml --
packages: {a: {version-: [4]}}
-- high/packages.yaml --
packages: {a: {version: [5, 6]}}
`
	expect(t, scopes, versions, "[5 6 3 3.1 3.2 2 1 4]")
	t.Setenv("SPACK_DISABLE_LOCAL_CONFIG", "1")
	expect(t, "With SPACK_DISABLE_LOCAL_CONFIG:"+scopes, versions, "[5 6 3 3.1 3.2 4]")
}

func TestTwoColonsReplaceLowerScopesAndDefaults(t *testing.T) {
	expect(t, `
-- user/packages.yaml --
packages: {a: {version: [1]}}
-- high/packages.yaml --
packages:
  a:
    version:: [2]
  all:
    providers:
      mpi: [mvapich2]
      blas:: [blis+cblas]
`, func(c *config.Config) []any {
		o := c.Solver
		return append(versions(c), o.Providers["mpi"], o.Providers["blas"], *o.Packages["glibc"].Buildable)
	}, "[2] [mvapich2 openmpi mpich] [blis] false")
}

func TestFilesReadAsPeopleSaveThem(t *testing.T) {
	const text = "\ufeff" + `# versions

packages::
  b: &shared
    version: [1.10, '=2']
    variants: ~x
  a:
    <<: *shared
    variants: [+x, ~x+y]
`
	expect(t, "-- high/packages.yaml --\n"+strings.ReplaceAll(text, "\n", "\r\n"), func(c *config.Config) []any {
		return append(versions(c), c.Solver.Packages["a"].Variants, len(c.Solver.Packages))
	}, "[1.10 =2] +x+y 2")
}

func TestExternalsAndRequirements(t *testing.T) {
	expect(t, `
-- high/packages.yaml --
packages:
  all:
    require: target=zen2
  mpi:
    externals:
    - spec: mpich@4.1 +x
      prefix: ../opt/$target_family
      extra_attributes: {compilers: {c: /bin/cc}, level: 1.10}
    require:
    - any_of: [mpich, openmpi]
      when: "%gcc"
      message: site policy
`, func(c *config.Config) []any {
		e := c.Solver.Packages["mpich"].Externals[0]
		return []any{e.Spec, e.Location, e.Pos, c.Solver.All.Require[0].Specs, c.Solver.Packages["mpi"].Require}
	}, "mpich@4.1+x {./opt/x86_64 [] map[compilers:map[c:/bin/cc] level:1.10]} ./high/packages.yaml:6 [target=zen2] "+
		"[{[mpich openmpi] true %gcc site policy ./high/packages.yaml:10}]")
}

func TestSettingsMirrorsAndRepos(t *testing.T) {
	t.Setenv("SECRET", "hush")
	expect(t, `
-- env/spack.yaml --
spack:
  view: true
  config:
    build_stage: [$tempdir/$user, $spack/var, ~/stage, $env/stage]
    install_tree: {root: tree, padded_length: 128}
  concretizer: {unify: when_possible, reuse: false}
  repos:
    site: ../recipes
    builtin: {tag: v1}
  mirrors:
    plain: sources
    bucket:
      url: s3://b
      source: false
      push: {access_pair: {id: me, secret_variable: SECRET}}
`, func(c *config.Config) []any {
		return []any{
			c.BuildStage, c.Root, c.PaddedLength,
			c.Solver.Unify == resolve.WhenPossible, c.Reuse.Caches == nil, c.Ignored,
			c.Repos[0].Path, c.Repos[1].Git == config.PublicRepo,
			c.Mirrors[0].Fetch.URL, c.Mirrors[1].Source, c.Mirrors[1].Push,
		}
	}, "[./tmp/ada ./stage ./env/stage] ./env/tree 128 true true [] "+
		"./recipes true ./env/sources false {s3://b   me hush }")
}

func TestSiteSettingsAddUp(t *testing.T) {
	expect(t, `
-- etc/rcache.yaml --
root: ../tree
caches: [s3://site]
revoked: revoked
-- tree/rcache.yaml --
trust: [keys]
-- home/rcache.yaml --
caches: [{url: scratch, signed: false}]
revoked:: []
`, func(c *config.Config) []any {
		site := c.Site
		return []any{c.Root, len(site.Caches), site.Caches[0].URL, site.Caches[1].URL, site.Trust, site.Revoked}
	}, "./tree 2 ./home/scratch s3://site [./tree/keys] [./etc/revoked]")
}

func TestDefinitionsAndMatricesExpand(t *testing.T) {
	expect(t, `
-- env/spack.yaml --
spack:
  definitions:
  - apps: [a]
  - {apps: [b], when: "True"}
  - {apps: [c], when: "False"}
  - compilers: [gcc@12, clang]
  - mpis: [{matrix: [[mpich], ["@3", "@4"]]}]
  specs:
  - $apps
  - a
  - matrix: [[$apps], [$%compilers]]
    exclude: [b %clang]
  - matrix: [[d], [$^mpis]]
`, func(c *config.Config) []any { return []any{fmt.Sprintf("%q", c.Environment.Specs)} },
		`["a" "b" "a %gcc@12" "a %clang" "b %gcc@12" "d ^mpich@3" "d ^mpich@4"]`)
}

func TestToolchainsAndOldCompilerListsAreUnderstood(t *testing.T) {
	expect(t, `
-- high/toolchains.yaml --
toolchains:
  mixed:
  - {spec: "%c=clang", when: "%c"}
  - "%fortran=gcc"
-- high/packages.yaml --
packages: {all: {require: "+x %mixed"}}
-- high/compilers.yaml --
compilers:
- compiler:
    spec: clang@=15.0.7
    paths: {cc: /opt/llvm/bin/clang, cxx: /opt/llvm/bin/clang++, f77: null, fc: null}
    flags: {cflags: -O2}
    environment: {}
    operating_system: rocky9
- compiler: {spec: gcc@4.8.5, paths: {cc: /usr/bin/gcc}, operating_system: centos7}
`, func(c *config.Config) []any {
		return []any{c.Solver.All.Require[0].Specs, len(c.Compilers), c.Compilers[0].Spec, c.Compilers[0].Location}
	}, "[+x %fortran=gcc %[when='%c'] c=clang] 1 llvm@=15.0.7+clang~flang "+
		"{/opt/llvm [] map[compilers:map[c:/opt/llvm/bin/clang cxx:/opt/llvm/bin/clang++] flags:map[cflags:-O2]]}")
}

func TestToolchainsKeepAllThatTheyState(t *testing.T) {
	expect(t, `
-- env/spack.yaml --
spack:
  toolchains:
    slow: [{spec: cflags=-O1}, "%oneapi"]
    fast: [{spec: cflags=-O2}, "%oneapi"]
    oneapi: [{spec: "%[when=+x] c=oneapi", when: "%c"}]
  specs:
  - a %oneapi +y
  - matrix: [[b], ["%slow", "%%fast"]]
    exclude: [b %slow]
  - matrix: [[site.c, other.c], [^mpi=mpich, ^zlib]]
    exclude: [^mpi]
`, func(c *config.Config) (texts []any) {
		for _, s := range c.Environment.Specs {
			texts = append(texts, s.Qualified()+";")
		}
		return texts
	}, "a+y %[when='+x %c'] c=oneapi; b cflags=-O2 %%[when='+x %c'] c=oneapi; site.c ^zlib; other.c ^zlib;")
}

func TestWhatCannotCountIsNamed(t *testing.T) {
	expect(t, `
-- high/packages.yaml --
packages:
  all: {version: [1], target: [zen33, "x86_64_v2:"]}
  a: {providers: {mpi: [mpich]}, variants: +x cflags=-g, require: [{spec: +y, any_of: ["@1", "@2"]}]}
-- high/concretizer.yaml --
concretizer: {force: true, splice: {automatic: false}, compiler_mixing: [a], targets: {host_compatible: true}}
`, func(c *config.Config) []any {
		o := c.Solver
		return []any{len(o.Packages["a"].Require), o.NoMixing, o.MayMix, o.HostCPU, strings.Join(c.Ignored, ", ")}
	}, "2 true [a] zen2 packages:all:version, the unknown target zen33, "+
		"all but the variants in variants: cflags=-g +x (write it under prefer), "+
		"packages:a:providers, concretizer:force")
}

func TestAnInstallTreeThatIsSkippedIsNamed(t *testing.T) {
	pick := func(c *config.Config) []any { return []any{c.Root, c.Misspelt} }
	const file = "-- high/config.yaml --\nconfig: {install_tree: {root: %s/opt}}"
	expect(t, fmt.Sprintf(file, "$spack"), pick, "./home/install []")
	expect(t, fmt.Sprintf(file, "$NO_SUCH"), pick,
		"./home/install [./high/config.yaml:1: the root $NO_SUCH/opt has no effect, as a variable in it has no value]")
}

func TestRulesThatCannotCountAreRefused(t *testing.T) {
	const external = "packages: {a: {externals: [{prefix: /a, spec: "
	for text, want := range map[string]string{
		"packages: {a: {prefer: [{spec: [+x, +y]}]}}":       "give each spec an item of its own",
		"packages: {c: {require: '@12'}}":                   "c has no versions",
		external + "a@1 ^b, dependencies: [{id: b}]}]}}":    "use one place",
		external + "a@1, dependencies: [{virtuals: c}]}]}}": "needs the id of an external",
		"toolchains: {t: ^mpich}":                           "not with ^",
		"toolchains: {t: [+x, ~x]}":                         "+x and ~x cannot both hold",
		"toolchains: {t: +x}\n  specs: [a~x %t]":            "toolchain t: ~x and +x",
		"toolchains: {t: +x}\n  specs: [a %t@1]":            "takes no version",
		"specs: [{group: g, specs: [a], exclude: [a]}]":     "exclude needs a matrix",
	} {
		t.Run(want, func(t *testing.T) {
			_, show, err := load(t, "-- env/spack.yaml --\nspack:\n  "+text)
			if got := show(err); !strings.HasPrefix(got, "./env/spack.yaml:") || !strings.Contains(got, want) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestErrorsNameFileAndLine(t *testing.T) {
	bomb := "  definitions:\n  - &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 8 {
		bomb += fmt.Sprintf("  - &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for text, want := range map[string]string{
		"  packages:\n    a: {buildible: false}":                `3: unknown key "buildible"`,
		"  packages:\n    a: {buildable: maybe}":                `3: expected true or false, found "maybe"`,
		"  packages:\n    a:\n      require: ['@']":             `4: invalid spec "@"`,
		"  packages:\n    a:\n      externals: [{spec: a@1:3}]": "4: the external a@1:3 needs one version",
		"  packages:\n    a:\n      externals: [{spec: a@1}]":   "4: the external a@1 needs a prefix",
		"  packages:\n    a:\n      externals: [{prefix: /a}]":  "4: spec is missing",
		"  packages: [a]":                                       `2: expected "key: value" lines, found a list`,
		"  specs: [a]\n  specs: [b]":                            "3: specs is already set on line 2",
		"  specs: [a]\n\tview: false":                           "3: found character that cannot start any token",
		"  specs: [a]\n---\nspack:\n  specs: [b]":               "3: a second document starts here",
		"  spces: [a]":                                          `2: unknown key "spces"`,
		"  specs: [$nothing]":                                   "2: $nothing is not among the definitions",
		"  definitions: [{a: [$a]}]\n  specs: [$a]":             "2: $a is defined by itself",
		"  specs:\n  - matrix: [[a+x], [~x]]":                   `3: cannot combine "a+x" with "~x"`,
		"  include: [absent.yaml]":                              `2: cannot include "./env/absent.yaml": no such file`,
		"  include: [spack.yaml]":                               "2: includes are nested more than 100 deep",
		"  include: [https://example.invalid/packages.yaml]":    "2: an include from a URL needs a sha256",
		"  specs: &a [*a]":                                      "2: *a is used inside its own anchor",
		"  mirrors:\n    m: {signed: false}":                    "3: mirror m has no url",
		"  concretizer: {unify: sometimes}":                     "2: unify must be true, false or when_possible",
		"  config:\n    install_tree:\n      padded_length: -1": "4: expected a whole number",
		bomb: "8: aliases expand to more than",
	} {
		t.Run(want, func(t *testing.T) {
			_, show, err := load(t, "-- env/spack.yaml --\nspack:\n"+text)
			if got := show(err); !strings.HasPrefix(got, "./env/spack.yaml:"+want) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestWithoutRcacheHomeTheXDGFoldersServe(t *testing.T) {
	variables := map[string]string{"RCACHE_HOME": "", "HOME": "/u", "XDG_CONFIG_HOME": "", "XDG_CACHE_HOME": "/c"}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	home, err := config.FindHome()
	if err != nil || home.Keys != "/u/.config/rcache/keys" || home.Downloads != "/c/rcache/downloads" {
		t.Errorf("got %+v, %v", home, err)
	}
}

func TestReuseFromFiltersExternals(t *testing.T) {
	c, show, err := load(t, `-- env/spack.yaml --
spack:
  packages:
    a: {externals: [{spec: a@1, prefix: /1}, {spec: a@2, modules: [a/2]}]}
  concretizer:
    reuse: {exclude: [a@1], from: [{type: external}, {type: environment, path: other}]}
    duplicates: {strategy: full}
`)
	if err != nil {
		t.Fatal(err)
	}
	externals := c.Solver.Packages["a"].Externals
	const want = "1 a@2 [] [] [reuse from an environment concretizer:duplicates:strategy]"
	if got := show(len(externals), externals[0].Spec, c.Reuse.Local, c.Reuse.Caches, c.Ignored); got != want {
		t.Errorf("got %s", got)
	}
}

func TestWithoutHOMEThePasswdEntryServes(t *testing.T) {
	for _, name := range []string{"HOME", "RCACHE_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	u, err := user.Current()
	if err != nil {
		t.Skip("this user has no passwd entry")
	}
	config.DefaultHOME()
	if home, err := config.FindHome(); home.Config != filepath.Join(u.HomeDir, ".config/rcache") {
		t.Errorf("got %s, %v", home.Config, err)
	}
}

func TestSiteFileMayBeLargerThanConfiguration(t *testing.T) {
	file := filepath.Join(t.TempDir(), "site.json")
	text := `{"rcache_site": 1, "platform": "linux", "os": "rocky9", "target": "x86_64", "cpu": "zen2"}`
	text += strings.Repeat(" ", limited.Text)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if m, err := config.ReadMachine(file); err != nil || m.CPU != "zen2" {
		t.Errorf("got %v, %v", m, err)
	}
}
