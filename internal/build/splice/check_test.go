package splice

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

// tools are the shell functions with which a case fills a prefix. Each takes C source and further flags.
// A library's function which() returns "old" or "new", and a program prints that.
const tools = `set -eu
mkdir -p lib bin
compile() { source=$1; shift; echo "$source" | gcc -fPIC -DWHICH="\"$WHICH\"" -x c - -x none "$@"; }
which='const char *which(void) { return WHICH; }'
main='int puts(const char *); const char *which(void); int main(void) { puts(which()); }'
long='unsigned mix(unsigned n) { unsigned a = 1, b = 7;
	while (n--) { a = a * 31 + (b >> 3); b ^= a << 5; a -= b / 9; b += a % 13; } return a + b; }'
shared() { name=$1; shift; compile "$@" -shared -o lib/$name -Wl,-soname,$name; ln -sf $name lib/${name%.so*}.so; }
static() { compile "$1" -c -o low.o; ar rc lib/liblow.a low.o; rm low.o; }
versioned() { echo "$1" >map; shift; shared liblow.so.1 "$@" -Wl,--version-script,map; }
app() { compile "$@" -fPIE -L$OLD/lib -Wl,-rpath,$OLD/lib -o bin/app; }
`

const (
	plainLibrary = `shared liblow.so.1 "$which"`
	plainProgram = `app "$main" -llow`
	bothKinds    = `shared liblow.so.1 "$which $long"; static "$which $long"`

	oneTool = `compile "$which $main" -o bin/tool1`
	script  = `echo "#!$OLD/bin/tool1 -x" >bin/app; chmod +x bin/app`
	// These two have each a libhelp of their own. The source of liblow follows the first.
	needsHelper = `shared libhelp.so.1 "int early, later;" ${helper-}; mkdir lib/own; mv lib/libhelp* lib/own
		low() { shared liblow.so.1 "$1" -Llib/own -lhelp -Wl,-rpath,'$ORIGIN/own'; }; low `
	loadsHelper = `shared libhelp.so.1 "int early;" ${helper-}
		app "$main" -llow -Llib -Wl,--no-as-needed -lhelp -Wl,-rpath,$PWD/lib`
	// Its library calls cos, and does not ask for libm.
	underlinked = `shared libown.so.1 "double cos(double); double own(double x) { return cos(x); }" \
			-L$OLD/lib -Wl,--no-as-needed -llow -Wl,-rpath,$OLD/lib
		app "$main" -llow -Llib -Wl,--no-as-needed -lown -Wl,-rpath,$PWD/lib`
)

// A fitCase has the commands that make the old library, the new one and a program. "" is the plain one.
type fitCase struct {
	name, old, now, app string
	isOldGone           bool
	refusal             string // a pattern, or "" if it fits
}

var fitCases = []fitCase{
	{name: "more symbols", now: `shared liblow.so.1 "$which int more;"`},
	{name: "an unused symbol goes", old: `shared liblow.so.1 "$which void spare(void) {}"`},
	{name: "another soname", now: `shared liblow.so.2 "$which"`, refusal: `soname liblow.so.1, but .* has liblow.so.2`},
	{name: "another folder", now: plainLibrary + `; mv lib lib64`, refusal: `does not look in the folder lib64`},
	{name: "a symbol goes", now: `shared liblow.so.1 "int other;"`, refusal: `bin/app needs the symbol which,`},
	{
		name: "a symbol moves to a library that is loaded too",
		now: `shared libcore.so.1 "$which"
			shared liblow.so.1 "" -Wl,--no-as-needed -Llib -lcore -Wl,-rpath,'$ORIGIN'`,
	},
	{
		name:    "a symbol moves to a library that is not loaded",
		now:     `shared libcore.so.1 "$which"; shared liblow.so.1 ""`,
		refusal: `needs the symbol which,`,
	},
	{
		name: "a weak symbol goes",
		old:  `shared liblow.so.1 "$which void hint(void) {}"`,
		app:  `app "$main __attribute__((weak)) void hint(void); void (*optional)(void) = hint;" -llow`,
	},
	{
		name: "a later symbol version is added",
		old:  `versioned 'V1 { *; };' "$which"`,
		now:  `versioned 'V1 { which; }; V2 { more; } V1;' "$which int more;"`,
	},
	{
		name:    "a symbol version goes",
		old:     `versioned 'V2 { *; };' "$which"`,
		now:     `versioned 'V1 { *; };' "$which"`,
		refusal: `needs the symbol version V2, which liblow.so.1 of low@2/\w+ lacks`,
	},
	{
		name:    "a symbol changes its version",
		old:     `versioned 'V1 { *; };' "$which"`,
		now:     `versioned 'V1 { more; }; V2 { which; } V1;' "$which int more;"`,
		refusal: `needs the symbol which@V1`,
	},
	{
		name: "data grows",
		old:  `shared liblow.so.1 "$which int table[2] = {1};"`,
		now:  `shared liblow.so.1 "$which int table[9] = {1};"`,
		app: `echo "$main extern int table[]; int first(void) { return *table; }" |
			gcc -no-pie -fno-pic -x c - -L$OLD/lib -Wl,-rpath,$OLD/lib -llow -o bin/app`,
		refusal: `data symbol table with a size of 8 bytes, and it has 36`,
	},
	{
		name: "it hides a library of the package",
		now:  plainLibrary + `; shared libown.so.1 "int other;"`,
		app: `shared libown.so.1 "int own;"
			app "$main extern int own; int get(void) { return own; }" -llow -Llib -lown -Wl,-rpath,$OLD/lib:$PWD/lib`,
		refusal: `bin/app would load libown.so.1 from low@2/\w+, and no longer from app@1`,
	},
	{
		name:    "the package has its own copy",
		app:     `cp $OLD/lib/liblow.so.1 lib; compile "$main" lib/liblow.so.1 -Wl,-rpath,$PWD/lib:$OLD/lib -o bin/app`,
		refusal: `bin/app would still load its package's own copy lib/liblow.so.1`,
	},
	{
		name: "it needs a symbol of a library that the program loads first",
		now:  needsHelper + `"$which extern int later; int get(void) { return later; }"`, app: loadsHelper,
		refusal: `bin/app would load lib/libhelp.so.1 .*, which lacks the symbol later`,
	},
	{
		name: "the library that the program loads first will do",
		now:  needsHelper + `"$which extern int early; int get(void) { return early; }"`, app: loadsHelper,
	},
	{
		name: "it needs a symbol version of a library that the program loads first",
		now: `echo 'V2 { *; };' >map; helper="-Wl,--version-script,map"
			` + needsHelper + `"$which extern int early; int get(void) { return early; }"`,
		app:     `echo 'V1 { *; };' >map; helper="-Wl,--version-script,map"; ` + loadsHelper,
		refusal: `which lacks the symbol version V2`,
	},
	{
		name: "it no longer brings a library along", old: plainLibrary + ` -Wl,--no-as-needed -lm`, app: underlinked,
		refusal: `lib/libown.so.1 takes the symbol cos from libm.so.6, which low@2/\w+ no longer loads`,
	},
	{
		name: "it still brings a library along", app: underlinked,
		old: plainLibrary + ` -Wl,--no-as-needed -lm`, now: plainLibrary + ` -Wl,--no-as-needed -lm`,
	},
	{name: "the target of a link stays", old: oneTool, now: oneTool, app: `ln -s $OLD/bin/tool1 bin/app`},
	{
		name: "the target of a link goes", old: oneTool, now: oneTool + `; mv bin/tool1 bin/tool2`,
		app: `ln -s $OLD/bin/tool1 bin/app`, refusal: `bin/app is a link to bin/tool1, which low@2/\w+ lacks`,
	},
	{name: "an interpreter stays", old: oneTool, now: oneTool, app: script},
	{
		name: "an interpreter goes", old: oneTool, now: oneTool + `; mv bin/tool1 bin/tool2`,
		app: script, refusal: `bin/app is run by bin/tool1, which low@2/\w+ lacks`,
	},
	{
		name: "linked statically with link-time optimization", now: bothKinds,
		old: `shared liblow.so.1 "$which"; compile "$which" -O2 -flto -c -o low.o; gcc-ar rc lib/liblow.a low.o`,
		app: `app "$main" -O2 -flto $OLD/lib/liblow.a`, refusal: `must have been linked statically`,
	},
	{name: "a static library is there and not used", old: bothKinds, now: bothKinds},
	{
		name: "linked statically", old: bothKinds, app: `app "$main" $OLD/lib/liblow.a`,
		refusal: `linked statically: bin/app holds \w+ from lib/liblow.a`,
	},
	{
		name: "linked both ways and stripped", old: bothKinds, now: bothKinds,
		app:     `app "$main" $OLD/lib/liblow.a -s -Wl,--no-as-needed -llow`,
		refusal: `linked statically: bin/app holds mix from lib/liblow.a`,
	},
	{
		name: "linked statically, stripped and too short to find", old: `static "$which"`, app: plainProgram + ` -s`,
		refusal: `must have been linked statically`,
	},
	{
		name: "only headers", old: `mkdir include; echo "$which" >include/low.h`,
		app: `app "$main" -include $OLD/include/low.h`, refusal: `has only headers`,
	},
	{name: "the old files are gone", isOldGone: true},
	{
		name: "the old files are gone with a symbol", isOldGone: true, now: `shared liblow.so.1 "int other;"`,
		refusal: `needs the symbol which,`,
	},
	{
		name: "the old files are gone with their soname", isOldGone: true, now: `shared liblow.so.2 "$which"`,
		refusal: `needs the soname liblow.so.1`,
	},
	{
		name: "the old files are gone and were linked statically", isOldGone: true, old: bothKinds,
		app: `app "$main" $OLD/lib/liblow.a`, refusal: `linked statically`,
	},
}

// The dynamic loader is the judge of each case: it runs the program with the new files in the place of the old.
func TestCheckRefusesExactlyWhatWouldNotRunTheNewCode(t *testing.T) {
	testenv.Program(t, "gcc")
	testenv.Program(t, "ar")
	for _, c := range fitCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorkshop(t)
			old := w.make("low", "1", "old", cmp.Or(c.old, plainLibrary), !c.isOldGone)
			now := w.make("low", "2", "new", cmp.Or(c.now, plainLibrary), true)
			app := w.make("app", "1", "old", cmp.Or(c.app, plainProgram), true, old)

			spliced, _ := spec.Splice{Target: spec.MustParse("low"), With: now}.Apply(app)
			splicer := &Splicer{Caches: buildcache.Set{w.cache}}
			faults := strings.Join(testenv.Must(splicer.check(t.Context(), spliced[0], app)).faults, "\n")
			if (faults == "") != (c.refusal == "") || !regexp.MustCompile(c.refusal).MatchString(faults) {
				t.Errorf("the faults are %q, want %q", faults, c.refusal)
			}
			if output := w.runWith(app, old, now); (output == "new\n") != (c.refusal == "") {
				t.Errorf("with the new files, the program prints %q", output)
			}
		})
	}
}

// The machines that run a program may have a library, such as a driver, that this one lacks.
func TestALibraryThatTheReplacementLacksHereIsAWarning(t *testing.T) {
	testenv.Program(t, "gcc")
	w := newWorkshop(t)
	old := w.make("low", "1", "old", plainLibrary, true)
	now := w.make("low", "2", "new", `shared libdriver.so.1 ""
		shared liblow.so.1 "$which" -Llib -Wl,--no-as-needed -ldriver; rm lib/libdriver*`, true)
	app := w.make("app", "1", "old", plainProgram, true, old)

	spliced, _ := spec.Splice{Target: spec.MustParse("low"), With: now}.Apply(app)
	splicer := &Splicer{Caches: buildcache.Set{w.cache}}
	c := testenv.Must(splicer.check(t.Context(), spliced[0], app))
	if len(c.faults) > 0 || len(c.warnings) != 1 || !strings.Contains(c.warnings[0], "needs libdriver.so.1") {
		t.Errorf("the faults are %q, and the warnings %q", c.faults, c.warnings)
	}
}

// A workshop builds packages in a folder, and pushes them to a cache.
type workshop struct {
	*testing.T
	dir   string
	cache *buildcache.Cache
}

func newWorkshop(t *testing.T) workshop {
	store := testenv.Must(cache.Open(t.TempDir(), cache.Options{}))
	return workshop{t, t.TempDir(), &buildcache.Cache{Store: store, Policy: verify.Policy{AllowUnsigned: true}}}
}

func (w workshop) prefix(n *spec.Node) string {
	return filepath.Join(w.dir, buildcache.RefOf(n).Folder())
}

func (w workshop) make(name, version, which, commands string, isPushed bool, deps ...*spec.Node) *spec.Node {
	node := &spec.Node{Name: name, Version: spec.MustVersion(version)}
	shell := exec.CommandContext(w.Context(), "sh", "-c", tools+commands)
	shell.Env = append(os.Environ(), "WHICH="+which)
	for _, dep := range deps {
		node.Deps = append(node.Deps, spec.Dep{Node: dep, Types: spec.Build | spec.Link})
		shell.Env = append(shell.Env, "OLD="+w.prefix(dep))
	}
	spec.HashNodes(node)
	shell.Dir = w.prefix(node)
	if err := os.Mkdir(shell.Dir, 0o777); err != nil {
		w.Fatal(err)
	}
	if output, err := shell.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", commands, err, output)
	}
	if isPushed {
		pkg := buildcache.Package{Dir: shell.Dir, Node: node, Prefixes: buildcache.PrefixesOf(node, w.prefix)}
		testenv.Must(w.cache.Push(w.Context(), pkg, nil, buildcache.Transfer{}))
	}
	return node
}

// runWith returns all that the program prints once the files of now have taken the place of old's.
func (w workshop) runWith(app, old, now *spec.Node) string {
	if err := os.RemoveAll(w.prefix(old)); err != nil {
		w.Fatal(err)
	}
	if err := os.Rename(w.prefix(now), w.prefix(old)); err != nil {
		w.Fatal(err)
	}
	program := exec.CommandContext(w.Context(), filepath.Join(w.prefix(app), "bin", "app"))
	program.Env = []string{"LD_BIND_NOW=1"}
	output, _ := program.CombinedOutput() // a failure shows in the output
	return string(output)
}
