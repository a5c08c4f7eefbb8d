package inputs

import (
	"slices"
	"testing"

	"rcache/internal/recipe"
	"rcache/spec"
)

func FuzzAnyPythonHasAHashThatACommentLeaves(f *testing.F) {
	f.Add(`import os as o
_T = {"1": b"a"}
class A(B, k=1):
    for v, s in _T.items():
        with when("+x"): version(v, sha256=s[1:])
    @when("@2")
    def f(self, /, a=1.0, *b, **c):
        try: del a; yield from (x for x in self.versions if not x)
        except E as e: raise F(f"{e!r:>{a}}") from e
        while (n := lambda: ...): assert 1 < n <= 2, "m"
`)
	f.Fuzz(func(t *testing.T, text string) {
		var lists []List
		for _, text := range []string{text + "\n", text + "\n# a comment\n"} {
			m, err := parseModule(recipe.File{Content: []byte(text)})
			if err != nil {
				t.Skip()
			}
			lists = append(lists, newProgram([]*module{m}, func(*spec.Spec) bool { return true }).inputs())
		}
		if !slices.Equal(lists[0], lists[1]) {
			t.Error("the comment changed the hash")
		}
	})
}
