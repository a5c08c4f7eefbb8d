package wrapper

import (
	"os"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

const testRoot = "/build/_rcpad_/_rcpad_"

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyAStatementNamesTheRoot(t *testing.T) {
	writeFiles(t, map[string]string{
		"comment.f":    "c     " + testRoot + "\n      ! " + testRoot + "\n      end\n",
		"call.f90":     "call f('" + testRoot + "')\n",
		"config.h":     "#define TOP \"" + testRoot + "\"\n# define DATA TOP\n#include \"config.h\"\n",
		"unused.F90":   "#include \"config.h\"\nend\n",
		"indirect.F90": "#include <config.h>\nprint *, DATA\n",
		"includes.f":   "      INCLUDE 'path.inc'\n",
		"path.inc":     "      data path /'" + testRoot + "'/\n",
	})
	for args, want := range map[string]bool{
		"comment.f":                          false,
		"call.f90":                           true,
		"-ffixed-form call.f90":              false,
		"a.o -o call.f90":                    false,
		"unused.F90":                         false,
		"indirect.F90":                       true,
		"includes.f":                         true,
		"-D end=" + testRoot + " unused.F90": true,
	} {
		if got := readFortran(strings.Fields(args), testRoot).namesRoot; got != want {
			t.Errorf("%s: got %v", args, got)
		}
	}
}

func TestCardEndsAtItsColumn(t *testing.T) {
	f := &fortranSources{root: testRoot, columns: 12}
	for _, c := range []struct {
		preprocessed bool
		line, want   string
	}{
		{false, "      x=1", "      x=1   "},
		{false, "      x=1   SEQ00010", "      x=1   "},
		{false, "\tx=12345678", "\tx=1234"},
		{false, "\t1x=12345678", "\t1x=1234"},
		{false, "c     a comment stays", "c     a comment stays"},
		{false, "      x='" + testRoot + "'", "      x='" + testRoot + "'"},
		{true, "      x=1   SEQ00010", "      x=1   "},
		{true, "      x=1 /* a */", "      x=1 /* a */"},
	} {
		if got := f.asCard(&fortranSource{fixed: true, preprocessed: c.preprocessed}, c.line); got != c.want {
			t.Errorf("%q became %q; want %q", c.line, got, c.want)
		}
	}
}

func TestOutputsAreThoseOfTheCompiler(t *testing.T) {
	for args, want := range map[string][]string{
		"-c src/a.f b.c -O2": {"a.o", "b.o"},
		"-c a.f -o x/y.o":    {"x/y.o"},
		"-openmp a.f":        {"a.out"},
		"a.o -olib.so":       {"lib.so"},
	} {
		if got := outputsOf(strings.Fields(args)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", args, got)
		}
	}
}

// The program false stands for a compiler whose limit the wrapper cannot lift.
func TestAnotherCompilerThatFailsOnTheRootRaisesTheAlarm(t *testing.T) {
	writeFiles(t, map[string]string{"long.f90": "print *, '" + testRoot + "'\n", "wrong.f90": "nonsense\n"})
	padding := Padding{Root: testRoot, Filler: "/_rcpad_", Alarm: "alarm"}
	compiler := testenv.Program(t, "false")
	status, err := padding.compile(fortranCompiler, []string{compiler, "wrong.f90"})
	if status != 1 || err != nil || isRegular("alarm") {
		t.Errorf("a plain error gave %d, %v", status, err)
	}
	if _, err := padding.compile(fortranCompiler, []string{compiler, "long.f90"}); err == nil || !isRegular("alarm") {
		t.Errorf("a long line gave %v", err)
	}
}
