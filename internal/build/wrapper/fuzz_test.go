package wrapper

import (
	"slices"
	"strings"
	"testing"
)

func FuzzOnlyOutputOptionsAndSourcesNameTheOutputs(f *testing.F) {
	f.Add("-c src/a.f b.c -O2", "x")
	f.Add("a.o -olib.so", "x")
	f.Add("-openmp a.f", "x")
	f.Add("-c a.c", "deps/b.d")             // a value that looks like a source
	f.Add("-c a.c -o x/y.o", "-opt-at=0.5") // and one that looks like an output
	f.Add("-c a.c -o first.o", "last.o")
	f.Fuzz(func(t *testing.T, line, word string) {
		args := strings.Fields(line)
		outputs := outputsOf(args)
		for _, output := range outputs {
			isNamed := slices.Contains(args, output) || slices.Contains(args, "-o"+output)
			isObject := strings.HasSuffix(output, ".o") && !strings.Contains(output, "/")
			if !isNamed && !isObject && output != "a.out" {
				t.Errorf("it may write %q", output)
			}
		}

		for _, option := range []string{"-MF", "-D", "-mllvm", "-Xlinker"} {
			got := outputsOf(slices.Concat([]string{option, word}, args))
			if !slices.Equal(got, outputs) {
				t.Errorf("the value of %s turns %q into %q", option, outputs, got)
			}
		}

		// The -g is there for a last option that still lacks its value.
		got := outputsOf(slices.Concat(args, []string{"-g", "-o", word}))
		if word != "" && !slices.Equal(got, []string{word}) {
			t.Errorf("a last -o gives %q", got)
		}
	})
}
