package patch_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/fetch/patch"
)

// files maps paths to contents. A leading "*" marks an executable, and "->" a link.
type files map[string]string

type fataler interface{ Fatal(args ...any) }

func (f files) write(t fataler, dir string) {
	for name, content := range f {
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(content, "->"); isLink && err == nil {
			err = os.Symlink(target, name)
		} else if script, isExecutable := strings.CutPrefix(content, "*"); isExecutable && err == nil {
			err = os.WriteFile(name, []byte(script), 0o755)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func readFiles(t fataler, dir string) files {
	got := files{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		key := name[len(dir)+1:]
		if target, err := os.Readlink(name); err == nil {
			got[key] = "->" + target
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o100 != 0 {
			got[key] = "*"
		}
		content, err := os.ReadFile(name)
		got[key] += string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

const oneToTwo = "@@ -1 +1 @@\n-one\n+two\n"

// cases are applied at level 1. GNU patch gives the same files for all of them.
var cases = []struct {
	name, patch   string
	before, after files
}{
	{
		"mail around the diff",
		"From: a\nSubject: fix\n\n---\n f | 2 +-\n\n--- a/f\n+++ b/f\n" + oneToTwo + "-- \n2.39\n",
		files{"f": "*one\n"}, files{"f": "*two\n"},
	},
	{
		"the plainer of two names", "--- a/f.orig\t2020-01-01\n+++ a/f\t2020-01-02\n" + oneToTwo,
		files{"f": "one\n", "f.orig": "one\n"}, files{"f": "two\n", "f.orig": "one\n"},
	},
	{
		"a name with a space", "--- a/f g\t\n+++ b/f g\t\n" + oneToTwo,
		files{"f g": "one\n"}, files{"f g": "two\n"},
	},
	{
		"a quoted name", `--- "a/\303\251"` + "\n" + `+++ "b/\303\251"` + "\n" + oneToTwo,
		files{"é": "one\n"}, files{"é": "two\n"},
	},
	{
		"a normal diff after Index", "Index: a/f\n1c1\n< one\n---\n> two\n2a3\n> four\n",
		files{"f": "one\nthree\n"}, files{"f": "two\nthree\nfour\n"},
	},
	{
		"new and removed files", "--- /dev/null\n+++ b/d/new\n@@ -0,0 +1 @@\n+x\n" +
			"--- a/e/old\t2020-01-01 00:00:00.000000000 +0000\n" +
			"+++ b/e/old\t1969-12-31 16:00:00.000000000 -0800\n@@ -1 +0,0 @@\n-y\n",
		files{"e/old": "y\n"}, files{"d/new": "x\n"},
	},
	{
		"a file that is only emptied", "--- a/f\n+++ b/f\n@@ -1 +0,0 @@\n-y\n",
		files{"f": "y\n"}, files{"f": ""},
	},
	{
		"modes and empty files", "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n" +
			"diff --git a/g b/g\nnew file mode 100755\nindex 0000000..e69de29\n",
		files{"f": "one\n"}, files{"f": "*one\n", "g": "*"},
	},
	{
		"a rename with a change",
		"diff --git a/f b/d/g\nsimilarity index 50%\nrename from f\nrename to d/g\n" +
			"--- a/f\n+++ b/d/g\n" + oneToTwo,
		files{"f": "*one\n"}, files{"d/g": "*two\n"},
	},
	{
		"a copy of a file that also changes", "diff --git a/f b/f\nindex 1..2 100644\n--- a/f\n+++ b/f\n" + oneToTwo +
			"diff --git a/f b/g\ncopy from f\ncopy to g\n",
		files{"f": "one\n"}, files{"f": "two\n", "g": "one\n"},
	},
	{
		"a new link",
		"diff --git a/l b/l\nnew file mode 120000\nindex 0000000..1234567\n" +
			"--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n\\ No newline at end of file\n",
		files{}, files{"l": "->f"},
	},
	{
		"one file twice", "--- a/f\n+++ b/f\n" + oneToTwo + "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-two\n+three\n",
		files{"f": "one\n"}, files{"f": "three\n"},
	},
	{
		"a patch saved with CRLF", strings.ReplaceAll("--- a/f\n+++ b/f\n"+oneToTwo, "\n", "\r\n"),
		files{"f": "one\n"}, files{"f": "two\n"},
	},
	{
		"a file with CRLF", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-one\r\n+two\r\n",
		files{"f": "one\r\n"}, files{"f": "two\r\n"},
	},
	{
		"an indented patch", "  --- a/f\n  +++ b/f\n  @@ -1 +1 @@\n  -one\n  +two\n",
		files{"f": "one\n"}, files{"f": "two\n"},
	},
	{
		"white space trimmed by an editor", "--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n\n\tx\n-one\n+two\n",
		files{"f": "\n\tx\none\n\n\n"}, files{"f": "\n\tx\ntwo\n\n\n"},
	},
}

func TestApplies(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			c.before.write(t, dir)
			if err := patch.Apply(dir, []byte(c.patch), patch.Options{Level: 1}); err != nil {
				t.Fatal(err)
			}
			if got := readFiles(t, dir); !maps.Equal(got, c.after) {
				t.Errorf("got %q, want %q", got, c.after)
			}
		})
	}
}

func TestReverseUndoesARenameInAFolder(t *testing.T) {
	dir := t.TempDir()
	files{"sub/g": "two\n"}.write(t, dir)
	text := "\ufeffdiff --git f g\nrename from f\nrename to g\n--- f\n+++ g\n" + strings.TrimSpace(oneToTwo)
	if err := patch.Apply(dir, []byte(text), patch.Options{Dir: "sub", Reverse: true}); err != nil {
		t.Fatal(err)
	}
	if got := readFiles(t, dir); !maps.Equal(got, files{"sub/f": "one\n"}) {
		t.Errorf("got %q", got)
	}
}

func TestFailureNamesTheCauseAndChangesNothing(t *testing.T) {
	const good = "--- a/tree/f\n+++ b/tree/f\n" + oneToTwo
	for text, want := range map[string]string{
		"--- a/b/g\n+++ b/b/g\n@@ -1 +1 @@\n-two\n+2\n@@ -2 +2 @@\n-x\n+y\n": "g: hunk 2 " +
			"(line 11 of the patch, for line 2) does not match",
		"--- a/b/g\n+++ b/b/g\n" + oneToTwo:                        "applied already",
		"--- a/b/g\n+++ b/b/g\n@@ -1 +1 @@\n-two\r\n+2\r\n":        "other line endings",
		"--- a/b/g\n+++ b/b/g\n@@ -1,2 +1,2 @@\n-two\nwords\n":     "line 10 is malformed",
		"--- a/b/none\n+++ b/b/none\n" + oneToTwo:                  "there is no file none",
		"--- /dev/null\n+++ b/b/g\n@@ -0,0 +1 @@\n+x\n":            "but it exists",
		"--- /dev/null\n+++ b/b/../outside/x\n@@ -0,0 +1 @@\n+x\n": "no file inside the tree",
		"--- a/b/out/f\n+++ b/b/out/f\n" + oneToTwo:                "no file out/f",
		"--- /dev/null\n+++ b/b/out/new\n@@ -0,0 +1 @@\n+x\n":      "escapes",
		"--- a/b/link\n+++ b/b/link\n" + oneToTwo:                  "symbolic link",
		"diff --git a/b/g b/b/g\nGIT binary patch\nliteral 0\n":    "binary",
	} {
		dir := t.TempDir()
		before := files{
			"tree/f":    "one\n",
			"tree/g":    "two\n",
			"tree/out":  "->../outside",
			"tree/link": "->../outside/f",
			"outside/f": "one\n",
		}
		before.write(t, dir)
		err := patch.Apply(filepath.Join(dir, "tree"), []byte(good+text), patch.Options{Level: 2})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
		if got := readFiles(t, dir); !maps.Equal(got, before) {
			t.Errorf("%q: the files became %q", text, got)
		}
	}
}

func FuzzApply(f *testing.F) {
	for _, c := range cases {
		f.Add(c.patch)
	}
	f.Add("*** a/f\n--- b/f\n***************\n*** 1,2 ****\n! one\n  three\n--- 1,2 ----\n! two\n  three\n")
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		files{"tree/f": "one\nthree\n", "beside": "one\n"}.write(t, dir)
		_ = patch.Apply(filepath.Join(dir, "tree"), []byte(text), patch.Options{Level: 1})
		entries, _ := os.ReadDir(dir)
		if beside, _ := os.ReadFile(filepath.Join(dir, "beside")); len(entries) != 2 || string(beside) != "one\n" {
			t.Error("the patch reached outside its tree")
		}
	})
}

func ExampleApply() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	_ = os.WriteFile(filepath.Join(dir, "Makefile"), []byte("# a new first line\nCC = gcc\n"), 0o644)

	diff := []byte("--- a/Makefile\n+++ b/Makefile\n@@ -1 +1 @@\n-CC = gcc\n+CC ?= cc\n")
	err := patch.Apply(dir, diff, patch.Options{Level: 1})
	text, _ := os.ReadFile(filepath.Join(dir, "Makefile"))
	fmt.Println(string(text), err)
	// Output:
	// # a new first line
	// CC ?= cc
	//  <nil>
}
