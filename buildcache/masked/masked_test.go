package masked_test

import (
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/buildcache/archive"
	"rcache/buildcache/masked"
	"rcache/internal/testenv"
	"rcache/relocate"
	"rcache/verify"
)

// A home has the prefixes of one build.
type home struct{ own, dependency string }

var (
	anna = home{"/anna/app-1-aaaaaaaa", "/anna/lib-1-bbbbbbbb"}
	bert = home{"/bert/app-1-cccccccc", "/bert/lib-1-dddddddd"}
)

// fill puts the prefixes in place of the marks $O and $D.
func (h home) fill(text string) string {
	return strings.NewReplacer("$O", h.own, "$D", h.dependency).Replace(text)
}

func (h home) scan(t testing.TB, dir string) *masked.Tree {
	scanner := testenv.Must(relocate.NewScanner([]relocate.Prefix{
		{Path: h.own, Unique: true}, {Path: h.dependency, Unique: true},
	}))
	packed := testenv.Must(archive.Pack(t.Context(), dir, io.Discard, archive.PackOptions{Scanner: scanner, Jobs: 1}))
	return masked.NewTree(dir, packed, []masked.Prefix{{Path: h.own, Label: "own"}, {Path: h.dependency, Label: "lib"}})
}

// treeOf makes a tree of one file.
func (h home) treeOf(t testing.TB, content string) *masked.Tree {
	dir := t.TempDir()
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "file"), []byte(h.fill(content)), 0o644))
	return h.scan(t, dir)
}

func digestOf(t testing.TB, tree *masked.Tree) verify.Digest {
	return testenv.Must(tree.Digest(t.Context()))
}

// checkAgreement compares two files as two homes have built them. Only equal ones may pass for the same.
func checkAgreement(t *testing.T, one, other string) {
	first, second := anna.treeOf(t, one), bert.treeOf(t, other)
	isSame := digestOf(t, first) == digestOf(t, second)
	differences := testenv.Must(masked.Compare(t.Context(), first, second))
	if isSame != (len(differences) == 0) {
		t.Errorf("%q and %q: the same digest is %t, but the differences are %v", one, other, isSame, differences)
	}
	if isSame != (one == other) {
		t.Errorf("%q and %q: the same digest is %t", one, other, isSame)
	}
}

// The words are those that a mask could be mistaken for.
func TestOnlyEqualFilesHaveOneDigest(t *testing.T) {
	words := []string{"$O", "$D", "own", "<own>", "0 own\x00", "\x00", "/", " ", "1"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		var one []string
		for range 1 + random.IntN(5) {
			one = append(one, words[random.IntN(len(words))])
		}
		other := slices.Clone(one)
		i, j := random.IntN(len(one)), random.IntN(len(one))
		if random.IntN(2) == 0 {
			other[i], other[j] = other[j], other[i]
		} else {
			other[i] = words[random.IntN(len(words))]
		}
		checkAgreement(t, strings.Join(one, ""), strings.Join(other, ""))
	}
}

func TestTheDigestsOfItsPiecesDoNotPassForAFile(t *testing.T) {
	piece := bytes.Repeat([]byte("x"), 1<<20)
	sum := sha256.Sum256(piece)
	large := anna.treeOf(t, string(piece)+string(piece))
	small := anna.treeOf(t, string(sum[:])+string(sum[:]))
	differences := testenv.Must(masked.Compare(t.Context(), large, small))
	if digestOf(t, large) == digestOf(t, small) || len(differences) != 1 {
		t.Errorf("they pass for the same, with the differences %v", differences)
	}
}

// Compare reads ELF files to say where they differ, and a cache may hold any bytes.
func FuzzCompareAgreesWithTheDigest(f *testing.F) {
	f.Add("$O/bin\x00", "$D/bin\x00")
	f.Add("line\n$O one", "line\n$O two")
	f.Add("\x7fELF\x02\x01\x01"+strings.Repeat("\x00", 57)+"$O\x00", "\x7fELF\x02\x01\x01")
	f.Fuzz(func(t *testing.T, one, other string) {
		first, second := anna.treeOf(t, one), anna.treeOf(t, other)
		testenv.Must(first.Naming(t.Context(), []string{"aaaaaaaa"}))
		differences := testenv.Must(masked.Compare(t.Context(), first, second))
		isEqual := anna.fill(one) == anna.fill(other)
		if isEqual != (len(differences) == 0) || isEqual != (digestOf(t, first) == digestOf(t, second)) {
			t.Errorf("equal is %t, and the differences are %v", isEqual, differences)
		}
	})
}

func TestNamingDoubtsStringsThatMayShareTheEndOfAHash(t *testing.T) {
	gcc := testenv.Program(t, "gcc")
	dir := t.TempDir()
	const bare, rpath = `const char *p = "$O";`, "-Wl,-rpath,$O/lib"
	for name, c := range map[string]struct {
		source string
		flags  []string
	}{
		"wrapped":        {bare, []string{"-shared", rpath}},
		"not-wrapped":    {bare, []string{"-shared"}},
		"other-compiler": {bare + `__asm__(".ident \"clang version 19\"");`, []string{"-shared", rpath}},
		"no-compiler":    {bare, []string{"-shared", "-nostdlib", "-fno-ident", rpath}},
		"longer-path":    {`const char *p = "$O/share";`, []string{"-shared"}},
		"not-linked":     {bare, []string{"-c"}},
	} {
		args := strings.Fields(anna.fill(strings.Join(c.flags, " ")))
		cmd := exec.Command(gcc, append(args, "-fPIC", "-xc", "-", "-o", filepath.Join(dir, name))...)
		cmd.Stdin = strings.NewReader(anna.fill(c.source))
		testenv.Must(cmd.Output())
	}
	got := testenv.Must(anna.scan(t, dir).Naming(t.Context(), []string{"aaaaaaaa", "bbbbbbbb"}))
	if want := []string{"no-compiler", "not-wrapped", "other-compiler"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
