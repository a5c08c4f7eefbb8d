package interp_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

var testBudget = interp.Budget{Steps: 2_000_000, Memory: 128 << 20}

// load runs source as a module of in.
func load(in *interp.Interp, file, source string) (*interp.Module, error) {
	tree, err := syntax.Parse(file, []byte(source))
	if err != nil {
		return nil, err
	}
	return in.Load("__main__", &interp.ModuleCode{Tree: tree})
}

// run returns what a program prints.
func run(file, source string, budget interp.Budget) (string, error) {
	var out strings.Builder
	in := interp.New(interp.Config{Stdout: &out, Budget: budget})
	defer in.Close()
	_, err := load(in, file, source)
	return out.String(), err
}

func backtrace(err error) string { return interp.AsException(err).Backtrace() }

// cpython returns what python3 prints for the given arguments and input.
func cpython(t *testing.T, input string, args ...string) string {
	t.Helper()
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("python3 is not installed, so there is nothing to compare with")
	}
	cmd := exec.CommandContext(t.Context(), python, append([]string{"-I", "-Xutf8", "-Wignore"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("python3: %v\n%s", err, &stderr)
	}
	return string(out)
}

func eachFile(t *testing.T, pattern string, test func(t *testing.T, file, source string)) {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no files match %s: %v", pattern, err)
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(file), func(t *testing.T) { test(t, file, string(source)) })
	}
}

// The programs check themselves with assertions, which CPython must accept too.
func TestProgramsBehaveAsInCPython(t *testing.T) {
	eachFile(t, "testdata/programs/*.py", func(t *testing.T, file, source string) {
		got, err := run(file, source, testBudget)
		if err != nil {
			t.Fatal(backtrace(err))
		}
		t.Run("cpython", func(t *testing.T) {
			if want := cpython(t, "", file); got != want {
				t.Errorf("printed\n%s\nbut CPython printed\n%s", got, want)
			}
		})
	})
}

// failure is a program that must fail on the line marked "# Class: message".
type failure struct {
	source, class, message string
	line                   int
}

// splitFailures cuts a file at its "# ---" lines, keeping the line numbers.
func splitFailures(t *testing.T, source string) []failure {
	t.Helper()
	var failures []failure
	before := 0
	for chunk := range strings.SplitSeq(source, "# ---\n") {
		f := failure{source: strings.Repeat("\n", before) + chunk}
		for i, line := range strings.Split(chunk, "\n") {
			if _, mark, ok := strings.Cut(line, "  # "); ok {
				f.line = before + i + 1
				f.class, f.message, _ = strings.Cut(mark, ": ")
			}
		}
		if f.line == 0 {
			t.Fatalf("the program after line %d marks no error", before)
		}
		failures = append(failures, f)
		before += strings.Count(chunk, "\n") + 1
	}
	return failures
}

func (f failure) check(t *testing.T, file string) {
	t.Helper()
	_, err := run(file, f.source, testBudget)
	want := fmt.Sprintf("%s:%d: %s", file, f.line, f.class)
	_, isException := errors.AsType[*interp.Exception](err)
	if !isException || !strings.HasPrefix(err.Error(), want) || !strings.Contains(err.Error(), f.message) {
		t.Errorf("got %v\nwant %s: %s", err, want, f.message)
	}
}

const reportFailures = `
import sys, traceback
for source in sys.stdin.read().split("\0"):
    try:
        exec(compile(source, "program", "exec"), {"__name__": "__main__"})
        print("no error")
    except BaseException as e:
        print(type(e).__name__, traceback.extract_tb(e.__traceback__)[-1].lineno)
`

func TestErrorsNameTheirClassAndLine(t *testing.T) {
	eachFile(t, "testdata/errors/*.py", func(t *testing.T, file, source string) {
		var sources []string
		failures := splitFailures(t, source)
		for _, f := range failures {
			f.check(t, file)
			sources = append(sources, f.source)
		}
		t.Run("cpython", func(t *testing.T) {
			reports := strings.Split(cpython(t, strings.Join(sources, "\x00"), "-c", reportFailures), "\n")
			for i, f := range failures {
				if want := fmt.Sprint(f.class, " ", f.line); reports[i] != want {
					t.Errorf("marked %s, but CPython gives %s", want, reports[i])
				}
			}
		})
	})
}

func TestRunawayProgramsAreStopped(t *testing.T) {
	eachFile(t, "testdata/limits.py", func(t *testing.T, file, source string) {
		for _, f := range splitFailures(t, source) {
			f.check(t, file)
		}
	})
}
