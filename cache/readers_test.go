package cache

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestReadersInCommon(t *testing.T) {
	a, b := Readers{Circle: Group, Group: "a", Anywhere: true}, Readers{Circle: Group, Group: "b"}
	owner := Readers{Circle: Owner}
	for _, c := range [][3]Readers{{{}, a, a}, {a, {}, a}, {a, a, a}, {a, b, owner}, {owner, a, owner}} {
		if got := c[0].And(c[1]); got != c[2] {
			t.Errorf("%v and %v: got %v", c[0], c[1], got)
		}
	}
}

func TestFolderRemembersReaders(t *testing.T) {
	dir := &Dir{root: t.TempDir()}
	own := Readers{Circle: Group, Group: strconv.Itoa(os.Getgid())}
	for _, c := range []struct{ given, want Readers }{
		{Readers{}, Readers{}},
		{own, own},
		{Readers{Circle: Group, Group: "no such group"}, Readers{Circle: Owner}},
	} {
		if err := dir.For(c.given).Put(t.Context(), "new", strings.NewReader("x"), 1); err != nil {
			t.Fatal(err)
		}
		if err := dir.Put(t.Context(), "old", strings.NewReader("x"), 1); err != nil {
			t.Fatal(err)
		}
		if err := Restrict(dir, "old", c.given); err != nil {
			t.Fatal(err)
		}
		if ReadersOf(dir, "new") != c.want || ReadersOf(dir, "old") != c.want {
			t.Errorf("%v: got %v and %v", c.given, ReadersOf(dir, "new"), ReadersOf(dir, "old"))
		}
	}
}

func TestRemoteStoreTakesOnlyWhatMayGoAnywhere(t *testing.T) {
	remote, err := Open("http://127.0.0.1/never-asked", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := For(remote, Readers{Circle: Owner}); !errors.Is(err, ErrNoModes) {
		t.Errorf("got %v", err)
	}
	if _, err := For(remote, Readers{Circle: Owner, Anywhere: true}); err != nil {
		t.Error(err)
	}
}
