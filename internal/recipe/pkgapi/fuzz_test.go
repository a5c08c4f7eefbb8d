package pkgapi_test

import (
	"testing"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe/repo"
)

const textUses = `
from spack.package import *

def check(a, b):
    for use in (
        lambda: Spec("tool@1.2+x y=z ^dep@3").format(a), lambda: Spec(b).format(a), lambda: Spec(b).variants,
        lambda: (Version(a).up_to(2), Version(a)[::-1], Version(a).dotted_numeric_string, Version(a).joined,
                 hash(Version(a))),
        lambda: (Version(a) < ver(b), Version(a) in ver(b), list(ver([a, b]))),
        lambda: join_url(a, b, resolve_href=True), lambda: substitute_version_in_url(a, b),
        lambda: (LibraryList([a, b]).ld_flags, HeaderList([a, b]).cpp_flags),
    ):
        try:
            use()
        except Exception:
            pass
`

// A panic becomes an error that no except clause catches.
func FuzzTextFromRecipesNeverPanics(f *testing.F) {
	f.Add(`{name}{@version} {^dep.version.up_to_1}{/hash:7} \{ {variants.y.value} {arch.target}`, "a@1:2~b target=zen")
	f.Add("1.02_rc3-git.a=4", "1:2,=3")
	f.Add("https://host/v1.2/libx-1.2.so.tar.gz", "../include/x.h")
	stack, err := repo.Open(nil, repo.Options{})
	if err != nil {
		f.Fatal(err)
	}
	tree, err := syntax.Parse("uses.py", []byte(textUses))
	if err != nil {
		f.Fatal(err)
	}
	in := stack.Session(false).Interp()
	module, err := in.Load("uses", &interp.ModuleCode{Tree: tree})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		in.ResetBudget()
		_, err := in.CallMethod(module, "check", interp.Str(a), interp.Str(b))
		if interp.IsError(err, interp.InternalError) {
			t.Error(err)
		}
	})
}
