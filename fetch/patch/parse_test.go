package patch

import (
	"strings"
	"testing"
)

// A hunk that the parser accepts applies to the very lines that it expects.
func FuzzParse(f *testing.F) {
	f.Add("diff --git a/f b/g\nrename from f\n--- a/f\n+++ b/g\n@@ -1,2 +1,2 @@\n x\n-one\n+two\n\\ No newline\n")
	f.Add("*** f\n--- f\n***************\n*** 1,2 ****\n! one\n  x\n--- 1,3 ----\n! two\n  x\n+ y\n")
	f.Add("Index: f\r\n1,2c1\r\n< one\r\n< x\r\n---\r\n> two\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		diffs, _ := parse(text)
		for _, d := range diffs {
			_, _ = applyHunks("x\none\nx\n", d.hunks)
			for _, h := range d.hunks {
				h.from = 0
				lines := h.pattern().lines
				before := strings.Join(lines, "")
				if _, err := applyHunks(before, []hunk{h}); err != nil && strings.Count(before, "\n") == len(lines) {
					t.Error(err)
				}
			}
		}
	})
}
