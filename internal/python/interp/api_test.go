package interp_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

// newInterp returns an interpreter with extra built-in names and with modules
// from source. A module whose name ends in "/" is a package.
func newInterp(t *testing.T, builtins map[string]interp.Value, modules map[string]string) *interp.Interp {
	t.Helper()
	in := interp.New(interp.Config{
		Builtins: builtins,
		Budget:   testBudget,
		Importer: func(_ *interp.Interp, name string) (*interp.ModuleCode, error) {
			source, isPackage := modules[name+"/"]
			if !isPackage {
				if source = modules[name]; source == "" {
					return nil, nil
				}
			}
			tree, err := syntax.Parse(name+".py", []byte(source))
			return &interp.ModuleCode{Tree: tree, IsPackage: isPackage}, err
		},
	})
	t.Cleanup(in.Close)
	return in
}

func mustLoad(t *testing.T, in *interp.Interp, source string) *interp.Module {
	t.Helper()
	m, err := load(in, "main.py", source)
	if err != nil {
		t.Fatal(backtrace(err))
	}
	return m
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func builtin(name string, fn interp.Func) map[string]interp.Value {
	return map[string]interp.Value{name: interp.NewBuiltin(name, fn)}
}

func TestImportsPackagesAndRelativeNames(t *testing.T) {
	in := newInterp(t, nil, map[string]string{
		"top/":       "from . import early",
		"top.early":  "import top\nruns = [1]",
		"top.sub/":   "",
		"top.sub.a":  "from ..early import runs\nfrom . import b\nruns.append(2)",
		"top.sub.b":  "from . import a\nname = __name__",
		"top.broken": "x = 1\n1 / 0",
		"top.bad":    "\nx = = 1",
	})
	mustLoad(t, in, `
from __future__ import annotations
import top.sub.a, top.sub.a as a
from top.sub import b
assert top.early.runs == [1, 2] and a.b is b and b.a is a and b.name == "top.sub.b"
`)
	for range 2 {
		_, err := load(in, "main.py", "from top import broken")
		wantError(t, err, "top.broken.py:2: ZeroDivisionError")
	}
	_, err := in.Import("top.bad")
	if _, ok := errors.AsType[*syntax.Error](err); !ok {
		t.Errorf("got %v, want a syntax error", err)
	}
	_, err = load(in, "main.py", "import top.bad")
	wantError(t, err, "top.bad.py:2: SyntaxError")
}

func TestStarImportBehavesLikeACopy(t *testing.T) {
	in := newInterp(t, nil, map[string]string{
		"base":   "a = b = c = len = 'base'\n_private = 1",
		"listed": "from base import *\nb = _own = 'listed'\n__all__ = ['a', 'b', '_own']",
	})
	mustLoad(t, in, `
a = kept = "mine"
from base import *
c = "mine"
from listed import *
import base
base.len = "changed"
assert (a, b, c, kept, len, _own) == ("base", "listed", "mine", "mine", "base", "listed")
del len
assert len("ab") == 2 and "_private" not in globals() and globals()["b"] == "listed"
from base import *
assert len == b.replace("base", "changed") == globals()["len"]
`)
}

func TestLazyGlobalIsComputedOnceAndOnlyWhenUsed(t *testing.T) {
	in := newInterp(t, nil, nil)
	calls := 0
	api := interp.NewModule("api")
	api.SetLazy("costly", func(*interp.Interp) (interp.Value, error) {
		calls++
		return interp.Int(7), nil
	})
	in.Modules.SetStr("api", api)
	if mustLoad(t, in, "from api import *"); calls != 0 {
		t.Errorf("computed %d times before its use", calls)
	}
	if mustLoad(t, in, "from api import *\nimport api\nassert costly == api.costly == 7"); calls != 1 {
		t.Errorf("computed %d times, want 1", calls)
	}
}

func TestFunctionsSeeGlobalsSetAfterLoading(t *testing.T) {
	in := newInterp(t, nil, map[string]string{"api": "make = None"})
	m := mustLoad(t, in, "from api import *\ndef install(): return make + prefix")
	m.Set("make", interp.Str("make "))
	m.Set("prefix", interp.Str("/opt"))
	if got, err := in.CallMethod(m, "install"); err != nil || got != interp.Str("make /opt") {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNativeCodeSeesClassBodiesAndSubclasses(t *testing.T) {
	var events []string
	builtins := builtin("directive", func(in *interp.Interp, _ interp.Args) (interp.Value, error) {
		events = append(events, fmt.Sprint(in.Caller(), " ", in.ClassBody().GetStr("url")))
		return nil, nil
	})
	in := newInterp(t, builtins, nil)
	base, err := in.NewClass("api.Base", nil, interp.Members{"kind": interp.Str("base")})
	if err != nil {
		t.Fatal(err)
	}
	base.OnSubclass = func(_ *interp.Interp, sub *interp.Class) error {
		events = append(events, fmt.Sprint(sub.Name, " ", sub.Node.Line()))
		return nil
	}
	builtins["Base"] = base
	mustLoad(t, in, `class A(Base):
    url = "u"
    directive(
        1,
    )
class B(A): pass
assert B.kind == "base" and repr(Base) == "<class 'api.Base'>"`)
	if want := []string{"main.py:3 u", "A 1", "B 6"}; !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
}

// counter is a native value with a constructor, a property and a few capabilities.
type counter struct{ n int }

var counterType = interp.NewType("test.Counter")

func init() {
	counterType.Define(func() interp.Members {
		return interp.Members{
			"__new__": interp.Constructor(func(in *interp.Interp, a interp.Args) (interp.Value, error) {
				c := &counter{}
				return c, in.Unpack("Counter", a, "start?", &c.n)
			}),
			"n": interp.Getter(func(_ *interp.Interp, c *counter) (interp.Value, error) {
				return interp.Int(c.n), nil
			}),
		}
	})
}

func (*counter) Type() *interp.Class { return counterType }
func (c *counter) Len() int          { return c.n }

func (c *counter) Enter(*interp.Interp) (interp.Value, error) {
	c.n++
	return c, nil
}

func (c *counter) Exit(*interp.Interp, *interp.Exception) (bool, error) {
	c.n--
	return true, nil
}

func TestNativeTypesAreSharedAndCanBeSubclassed(t *testing.T) {
	var workers sync.WaitGroup
	for range 4 {
		in := newInterp(t, map[string]interp.Value{"Counter": counterType}, nil)
		workers.Go(func() {
			_, err := load(in, "main.py", `
class Double(Counter):
    def __len__(self): return 2 * super().__len__()
c = Double(start=2)
with c:
    assert (c.n, len(c)) == (3, 6)
    reached = True
    1 / 0
assert reached and c.n == 2 and isinstance(c, Counter) and not Counter()
`)
			if err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
}

func TestFatalErrorStillExitsNativeContextManagers(t *testing.T) {
	c := &counter{}
	in := newInterp(t, map[string]interp.Value{"c": c}, nil)
	_, err := load(in, "main.py", "with c:\n  'x' * 10**12")
	if !interp.IsError(err, interp.BudgetError) || c.n != 0 {
		t.Errorf("got %v with %d blocks open", err, c.n)
	}
}

func TestUnpackBindsAndRefusesArguments(t *testing.T) {
	in := newInterp(t, builtin("f", func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		var path interp.Path
		var names []string
		jobs := 1
		err := in.Unpack("f", a, "path", &path, "names?", &names, "*", nil, "jobs?", &jobs)
		return interp.Str(fmt.Sprint(path, names, jobs)), err
	}), nil)
	mustLoad(t, in, `
class P:
    def __fspath__(self): return "/p"
assert f("a", None) == "a[] 1" and f(P(), jobs=2, names=iter("xy")) == "/p[x y] 2"`)
	for call, want := range map[string]string{
		"f()":              "f() missing required argument 'path'",
		"f('a', [], 2)":    "f() takes at most 2 positional arguments (3 given)",
		"f('a', path='b')": "f() got multiple values for argument 'path'",
		"f('a', job=1)":    "f() got an unexpected keyword argument 'job'",
		"f(1)":             "expected str, bytes or os.PathLike object, not int",
		"f('a', jobs='2')": "'str' object cannot be interpreted as an integer",
	} {
		_, err := load(in, "main.py", call)
		wantError(t, err, "main.py:1: TypeError: "+want)
	}
}

func TestSystemErrorsCrossBothWays(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	in := newInterp(t, builtin("stat", func(*interp.Interp, interp.Args) (interp.Value, error) {
		_, err := os.Stat(absent)
		return nil, err
	}), nil)
	_, err := load(in, "main.py", `try:
    stat()
except FileNotFoundError as e:
    assert e.errno == 2 and e.filename.endswith("absent")
    raise`)
	wantError(t, err, "main.py:2: FileNotFoundError: [Errno 2] No such file or directory: '"+absent+"'")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v has lost its cause", err)
	}
}

func TestPanicFailsOneProgramOnly(t *testing.T) {
	builtins := builtin("bug", func(*interp.Interp, interp.Args) (interp.Value, error) { panic("oops") })
	in := newInterp(t, builtins, nil)
	_, err := load(in, "main.py", "def g():\n  yield bug()\ntry: list(g())\nexcept BaseException: pass")
	wantError(t, err, "main.py:2: InternalError: oops")
	_, err = in.Call(builtins["bug"])
	wantError(t, err, "InternalError: oops")
	mustLoad(t, in, "def f(n): return n and f(n - 1)\nf(990)")
}

func TestEffectsAreRefusedUnlessAllowed(t *testing.T) {
	in := newInterp(t, builtin("remove", func(in *interp.Interp, _ interp.Args) (interp.Value, error) {
		return nil, in.RequireEffects("remove")
	}), nil)
	_, err := load(in, "main.py", "try: remove()\nexcept: pass")
	wantError(t, err, "main.py:1: EffectError: remove is not allowed")
	in.AllowEffects = true
	mustLoad(t, in, "remove()")
}

func TestBudgetCanBeReset(t *testing.T) {
	in := newInterp(t, nil, nil)
	in.Budget.Steps = 1000
	const program = "for i in range(300): pass"
	mustLoad(t, in, program)
	_, err := load(in, "main.py", program)
	wantError(t, err, "main.py:1: BudgetError")
	in.ResetBudget()
	mustLoad(t, in, program)
}

func TestCancellingStopsAnEndlessLoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelling := builtin("cancel", func(*interp.Interp, interp.Args) (interp.Value, error) {
		cancel()
		return nil, nil
	})
	in := interp.New(interp.Config{Context: ctx, Builtins: cancelling})
	if _, err := load(in, "main.py", "cancel()\nwhile True: pass"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestCloseEndsSuspendedGenerators(t *testing.T) {
	const generators = 200
	before := runtime.NumGoroutine()
	in := newInterp(t, nil, nil)
	const src = "def g():\n  while True:\n    try: yield\n    except: pass\nfor _ in range(%d): next(g())"
	mustLoad(t, in, fmt.Sprintf(src, generators))
	during := runtime.NumGoroutine()
	in.Close()
	if after := runtime.NumGoroutine(); during-after < generators || after > before {
		t.Errorf("goroutines before, during and after: %d, %d, %d", before, during, after)
	}
}

func TestBacktraceShowsCallsAndCauses(t *testing.T) {
	const src = "def f():\n  {}['k']\ntry: f()\nexcept KeyError as e:\n  raise ValueError('bad') from e"
	_, err := run("main.py", src, testBudget)
	want := `Traceback (most recent call last):
  File "main.py", line 3, in <module>
  File "main.py", line 2, in f
KeyError: 'k'

The above exception caused this one:

Traceback (most recent call last):
  File "main.py", line 5, in <module>
ValueError: bad
`
	if got := backtrace(err); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// BenchmarkRecipe runs a module of the shape that most recipes have.
func BenchmarkRecipe(b *testing.B) {
	source := "from api import *\nclass Zlib(object):\n  'Doc.'\n  url = 'u'\n" +
		strings.Repeat("  directive1('1.2', sha256='abc', when='+x')\n", 20) +
		"  def install(self, spec, prefix):\n    make()\n"
	tree, err := syntax.Parse("package.py", []byte(source))
	if err != nil {
		b.Fatal(err)
	}
	in, api := interp.New(interp.Config{}), interp.NewModule("api")
	for i := range 300 {
		api.SetFunc(fmt.Sprint("directive", i), func(*interp.Interp, interp.Args) (interp.Value, error) {
			return nil, nil
		})
	}
	in.Modules.SetStr("api", api)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := in.Load("zlib", &interp.ModuleCode{Tree: tree}); err != nil {
			b.Fatal(err)
		}
	}
}
