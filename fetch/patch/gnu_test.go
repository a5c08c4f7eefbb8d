package patch_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rcache/fetch/patch"
	"rcache/internal/testenv"
)

// applyBoth applies a patch with Apply and with GNU patch, and returns how the outcomes differ, or "".
func applyBoth(t fataler, before files, text string, opts patch.Options) (difference string) {
	scratch, err := os.MkdirTemp("", "patch")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	files{"ours/.keep": "", "gnu/.keep": ""}.write(t, scratch)
	if err := os.WriteFile(filepath.Join(scratch, "patch"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	ours, gnu := filepath.Join(scratch, "ours"), filepath.Join(scratch, "gnu")
	before.write(t, ours)
	before.write(t, gnu)
	// --forward answers no to "Assume -R?", as having no terminal does.
	level := fmt.Sprint("-p", opts.Level)
	args := []string{"--forward", "--batch", "--no-backup-if-mismatch", level, "-d", gnu, "-i", "../patch"}
	if opts.Reverse {
		args = append(args, "-R")
	}
	output, gnuErr := exec.Command("patch", args...).CombinedOutput()
	ourErr := patch.Apply(ours, []byte(text), opts)
	if (ourErr == nil) != (gnuErr == nil) {
		return fmt.Sprintf("we say %v, but GNU patch says %v:\n%s", ourErr, gnuErr, output)
	}
	if got, want := readFiles(t, ours), readFiles(t, gnu); ourErr == nil && !maps.Equal(got, want) {
		return fmt.Sprintf("we make %.2000q,\nGNU patch %.2000q:\n%s", got, want, output)
	}
	return ""
}

func TestCasesAgreeWithGNUPatch(t *testing.T) {
	testenv.Program(t, "patch")
	for _, c := range cases {
		if difference := applyBoth(t, c.before, c.patch, patch.Options{Level: 1}); difference != "" {
			t.Errorf("%s: %s", c.name, difference)
		}
	}
}

// A small alphabet makes many near matches, which is where offsets and fuzz decide.
var anyLine = rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "d\n", "e\n", "f\n", "\n"})

func edit(t *rapid.T, lines []string, times int) []string {
	lines = slices.Clone(lines)
	for range times {
		at := rapid.IntRange(0, len(lines)).Draw(t, "at")
		end := min(len(lines), at+rapid.IntRange(0, 2).Draw(t, "removed"))
		lines = slices.Replace(lines, at, end, rapid.SliceOfN(anyLine, 0, 2).Draw(t, "added")...)
	}
	return lines
}

func TestGeneratedPatchesAgreeWithGNUPatch(t *testing.T) {
	testenv.Program(t, "patch")
	testenv.Program(t, "diff")
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		join := func(lines []string) string {
			text := strings.Join(lines, "")
			if rapid.IntRange(0, 9).Draw(t, "ending") == 9 {
				return strings.TrimSuffix(text, "\n")
			}
			return text
		}
		old := rapid.SliceOfN(anyLine, rapid.SampledFrom([]int{0, 12, 30}).Draw(t, "length"), 40).Draw(t, "old")
		updated := edit(t, old, rapid.IntRange(1, 4).Draw(t, "edits"))
		files{"a/f": join(old), "b/f": join(updated)}.write(t, dir)
		format := rapid.SampledFrom([]string{"-U3", "-U2", "-U1", "-U0", "-C3", "-C1"}).Draw(t, "format")
		diff := exec.Command("diff", format, "a/f", "b/f")
		diff.Dir = dir
		text, _ := diff.Output() // It exits 1 when the files differ.
		reverse := rapid.Bool().Draw(t, "reverse")
		if reverse {
			old = updated
		}
		target := join(edit(t, old, rapid.IntRange(0, 3).Draw(t, "drift")))
		if len(text) == 0 {
			return
		}
		opts := patch.Options{Level: 1, Reverse: reverse}
		if difference := applyBoth(t, files{"f": target}, string(text), opts); difference != "" {
			t.Fatalf("%s\nfile %q, reverse %t, patch:\n%s", difference, target, reverse, text)
		}
	})
}

var stride = flag.Int("stride", 25, "compare every Nth patch of the public recipes")

func TestRealPatchesAgreeWithGNUPatch(t *testing.T) {
	testenv.Program(t, "patch")
	names, _ := filepath.Glob(filepath.Join(testenv.SpackPackages(t), "packages/*/*.patch"))
	if len(names) == 0 {
		t.Fatal("found no patches")
	}
	for i := 0; i < len(names); i += *stride {
		text, err := os.ReadFile(names[i])
		if err != nil {
			t.Fatal(err)
		}
		before, level := patch.Imagine(string(text))
		if difference := applyBoth(t, before, string(text), patch.Options{Level: level}); difference != "" {
			t.Errorf("%s: %s", names[i], difference)
		}
	}
}
