package interp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rcache/internal/python/interp"
)

// The interpreter turns a panic into an error, so look for that error.
func FuzzFormatStringsRaiseOnlyPythonsErrors(f *testing.F) {
	f.Add("%(a)-08.3f %s %*d %%")
	f.Add("{0!r:*^+#012,.3f} {a[0].real} {:{}}")
	f.Add(" 1_0.5e-3")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := load(newInterp(t, nil, nil), "main.py", fmt.Sprintf(`
text = %+q
for value in (1, -2.5, "word", (3, 4, 5), {"a": 1.0}):
    for use in (lambda: text %% value, lambda: text.format(value, 7, a=[1]), lambda: format(value, text),
                lambda: int(text, 0), lambda: float(text)):
        try:
            use()
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            pass
`, text))
		if err != nil && !regexp.MustCompile("MemoryError|BudgetError").MatchString(err.Error()) {
			t.Error(err)
		}
	})
}

func FuzzProgramsNeverPanic(f *testing.F) {
	files, _ := filepath.Glob("testdata/programs/*.py")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for part := range strings.SplitSeq(string(source), "\n\n\n") {
			f.Add(part)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, err := run("main.py", source, interp.Budget{Steps: 1 << 14, Memory: 1 << 22})
		if interp.IsError(err, interp.InternalError) {
			t.Error(err)
		}
	})
}
