package buildapi_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/pkgapi"
	"rcache/internal/recipe/repo"
	"rcache/internal/testenv"
)

const prelude = `
from spack.package import *

def write(path, text=""):
    mkdirp(ancestor(path))
    with open(path, "w", newline="") as f:
        f.write(text)

def read(path):
    with open(path, newline="") as f:
        return f.read()

def same(got, want):
    assert got == want, f"got {got!r}, want {want!r}"

def raises(kind, text, fn, *args, **kwargs):
    try:
        fn(*args, **kwargs)
    except kind as e:
        assert text in str(e), str(e)
    else:
        raise AssertionError("nothing was raised")
`

func newSession(t *testing.T, effects bool) *pkgapi.API {
	t.Helper()
	stack, err := repo.Open(nil, repo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return stack.Session(effects)
}

// run evaluates a program in an empty working folder.
func run(t *testing.T, api *pkgapi.API, name, program string) error {
	t.Helper()
	t.Chdir(t.TempDir())
	in := api.Interp()
	defer in.Close()
	in.Stdout, in.Stderr = t.Output(), t.Output()
	module := interp.NewModule("__main__")
	for _, source := range [][2]string{{"prelude", prelude}, {name, program}} {
		tree, err := syntax.Parse(source[0], []byte(source[1]))
		if err != nil {
			t.Fatal(err)
		}
		if err := in.Exec(module, tree); err != nil {
			return err
		}
	}
	return nil
}

func TestAPIBehavesAsRecipesExpect(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.py")
	if len(files) == 0 {
		t.Fatal("no programs")
	}
	for _, file := range files {
		program, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(strings.TrimSuffix(filepath.Base(file), ".py"), func(t *testing.T) {
			if err := run(t, newSession(t, true), file, string(program)); err != nil {
				t.Fatal(interp.AsException(err).Backtrace())
			}
		})
	}
}

func TestMakeDrawsOnTheJobserver(t *testing.T) {
	testenv.Program(t, "make")
	fifo := filepath.Join(t.TempDir(), "tokens")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	tokens, err := os.OpenFile(fifo, os.O_RDWR, 0)
	if err == nil {
		_, err = tokens.WriteString("+")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tokens.Close() })
	// The two jobs can end only together, and the third can start only after them.
	const program = `
which("mkfifo")("pipe")
write("Makefile", "all: a b c\na:\n\t@sleep 0.2; touch done; echo >pipe\nb:\n\t@cat pipe >/dev/null\nc:\n\t@ls done\n")
same(MakeExecutable("make", jobs=8)(output=str, error=str, timeout=20), "done\n")
`
	api := newSession(t, true)
	buildapi.SessionOf(api).Jobserver = &buildapi.Jobserver{Tokens: tokens, Option: "--jobserver-auth"}
	if err := run(t, api, "recipe", program); err != nil {
		t.Fatal(err)
	}
}

func TestLoadingNeitherWritesNorStartsPrograms(t *testing.T) {
	for _, program := range []string{
		`Executable("touch")("x")`,
		`MakeExecutable("touch", jobs=1)("x")`,
		`mkdirp("x")`,
		`touch("x")`,
		`install_tree("/dev/null", "x")`,
		`FileFilter("x").filter("a", "b")`,
		`force_symlink("a", "x")`,
		`working_dir("x", create=True).__enter__()`,
		`EnvironmentModifications.from_sourcing_file("x").apply_modifications({})`,
	} {
		t.Run(program, func(t *testing.T) {
			if err := run(t, newSession(t, false), "recipe", program); !interp.IsError(err, interp.EffectError) {
				t.Errorf("got %v, want a refusal", err)
			}
			if _, err := os.Lstat("x"); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("x was made")
			}
		})
	}
}
