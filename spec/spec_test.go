package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rcache/spec"
)

func TestCanonicalSpelling(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range [][2]string{
		{" hdf5 @ 1.10: , :1.8 +mpi -cxx api=v18 ", "hdf5@:1.8,1.10:~cxx+mpi api=v18"},
		{"@1:2,3,=2.5", "@1:3"},
		{"a@:", "a"},
		{"@:2021.04", "@:2021.4"},
		{"a@1.2:k=v", "a@1.2: k=v"},
		{"a@git.feature/x=1.2+b", "a@git.feature/x=1.2+b"},
		{"a@" + commit, "a@" + commit},
		{"a x=TRUE ++y --z m:=b,a,b n==1 o=*", "a+x++y~~z m:=a,b n==1 o='*'"},
		{"amdgpu_target=gfx90a:xnack+,gfx908:xnack-", "amdgpu_target='gfx908:xnack-,gfx90a:xnack+'"},
		{`a +b cflags="-O2 -I /x" ldlibs==-lm`, "a cflags='-O2 -I /x' ldlibs==-lm +b"},
		{"arch=linux-None-x86_64:", "platform=linux target=x86_64:"},
		{"site.sub.a/abc", "a/abc"},
		{"a ^z %gcc ^b@1 ^b+x", "a ^b@1+x ^z %gcc"},
		{"a %[virtuals=cxx,c] llvm@17+flang", "a %c,cxx=clang@17+flang"},
		{
			`a %%gcc ^[deptypes=link,build when="+x m=a,b"] mpi=mpich`,
			"a %%gcc ^[when='+x m=a,b' deptypes=build,link] mpi=mpich",
		},
		{"^* k=v", "^* k=v"},
	} {
		if s, err := spec.Parse(c[0]); err != nil || s.String() != c[1] {
			t.Errorf("%q became %q, %v; want %q", c[0], s, err, c[1])
		}
	}
}

func TestOptionsAfterACompilerFollowTheDialect(t *testing.T) {
	const text = "a %clang@8: +x @2 os = sierra ^b %gcc ~y"
	s, err := spec.Legacy.Parse(text)
	if err != nil || s.String() != "a@2+x os=sierra %clang@8: ^b~y %gcc" || s.Edges[0].Spec.Name != "llvm" {
		t.Errorf("legacy: %s, %v", s, err)
	}
	if s := spec.MustParse("a %gcc@8: +x"); len(s.Variants) != 0 || len(s.Edges[0].Spec.Variants) != 1 {
		t.Errorf("current: %s", s)
	}
}

func TestBadSpecsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a@":                   "column 3: a version must follow @",
		"a@3:1":                "column 3: version range 3:1 is empty",
		"a@1 @2":               "one list of versions",
		"a+x~x":                "x is set twice",
		"a k='v":               "never closed",
		"a k=":                 "a value must follow k=",
		"a b":                  "column 3: a second spec",
		"a ^":                  "a dependency must follow",
		"a ^b@1 ^b@2":          "dependency b: @1 and @2 cannot both hold",
		"a ^[colour=red] b":    "unknown edge attribute colour",
		"a ^[deptypes=walk] b": `unknown dependency type "walk"`,
		"a target==zen":        "cannot be propagated",
		"a é":                  `unexpected "é"`,
	} {
		if _, err := spec.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestCommandLinesHoldSeveralSpecs(t *testing.T) {
	specs, err := spec.ParseArgs([]string{"a", "cflags=-O2 -g", "^b", "c@1 d/abc", "/def"})
	if got := fmt.Sprintf("%q", specs); err != nil || got != `["a cflags='-O2 -g' ^b" "c@1" "d/abc" "/def"]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestConstrain(t *testing.T) {
	for _, c := range [][3]string{
		{"@1:3 +x", "a@2: m=p", "a@2:3+x m=p"},
		{"m=p", "m=q", "m=p,q"},
		{"m=p", "m:=p,q", "m:=p,q"},
		{"%gcc@9: ^b", "%gcc@:12 ^c", "%gcc@9:12 ^b ^c"},
		{"target=x86_64:", "platform=linux target=zen2:", "platform=linux target=zen2:"},
		{"^[deptypes=build] b@1", "^[deptypes=link] b@2", "^[deptypes=build] b@1 ^[deptypes=link] b@2"},
		{"+x", "~x", "+x and ~x cannot both hold"},
		{"m:=p", "m=q", "m:=p and m=q cannot both hold"},
		{"target=aarch64:", "target=zen", "target=aarch64: and target=zen cannot both hold"},
	} {
		both, err := spec.MustParse(c[0]).Constrain(spec.MustParse(c[1]))
		got := both.String()
		if err != nil {
			got = err.Error()
		}
		if got != c[2] {
			t.Errorf("%q with %q gave %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func genSpec() *rapid.Generator[*spec.Spec] {
	const options = `( [+~]x)?( m:?=(p|q|p,q))?( cflags=-[gO])?( target=(x86_64:|:zen2|zen|x86_64_v4:|aarch64:))?`
	return rapid.Custom(func(t *rapid.T) *spec.Spec {
		rest := rapid.StringMatching(options + `( %gcc` + options + `)?( \^(v=)?b` + options + `)?`)
		return spec.MustParse("@" + genVersions().Draw(t, "versions").String() + rest.Draw(t, "rest"))
	})
}

func TestConstrainMeetsBothSidesAndChangesNeither(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := genSpec().Draw(t, "a"), genSpec().Draw(t, "b")
		before := fmt.Sprint(a, b)
		both, err := a.Constrain(b)
		dropsSome := err == nil && (!both.Satisfies(a) || !both.Satisfies(b))
		if (err == nil) != b.Intersects(a) || dropsSome || a.Satisfies(b) && err != nil {
			t.Fatalf("%q with %q gave %q, %v", a, b, both, err)
		}
		if after := fmt.Sprint(a, b); after != before {
			t.Fatalf("%s became %s", before, after)
		}
	})
}

func FuzzWhatIsPrintedParsesToTheSame(f *testing.F) {
	for _, seed := range []string{
		"a@1.2:3,=4 +x m:=p,q cflags='-O2 -g' %c=gcc@12 ^[when=+x] b/abc", "@git.a/b=1 arch=a-b-c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = spec.ParseArgs(strings.Fields(text))
		_, _ = spec.Legacy.Parse(text)
		s, err := spec.Parse(text)
		if err != nil || strings.Contains(text, `\`) { // the syntax has no way to quote a final backslash
			return
		}
		if again, err := spec.Parse(s.String()); err != nil || again.String() != s.String() {
			t.Errorf("%q prints as %q, and that reads as %q, %v", text, s, again, err)
		}
	})
}

func Example() {
	request := spec.MustParse("hdf5 @1.12: +mpi ^mpich")
	site := spec.MustParse("@:1.14 target=x86_64_v3:")
	both, err := request.Constrain(site)
	fmt.Println(both, err)
	fmt.Println(both.Versions.Contains(spec.MustVersion("1.14.3")))
	// Output:
	// hdf5@1.12:1.14+mpi target=x86_64_v3: ^mpich <nil>
	// true
}
