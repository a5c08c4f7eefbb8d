package stage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch"
	"rcache/fetch/patch"
	"rcache/internal/recipe"
	"rcache/verify"
)

// dueFile holds, in a stage, the patches that must wait for the recipe's own do_stage.
const dueFile = ".rcache-patches.json"

// A Patch is a directive with its text, ready to be applied.
type Patch struct {
	Name    string // for errors
	Text    []byte
	Options patch.Options
}

// Apply changes a tree, or fails and changes nothing.
func (p Patch) Apply(tree string) error {
	if err := patch.Apply(tree, p.Text, p.Options); err != nil {
		return fmt.Errorf("patch %s: %w", p.Name, err)
	}
	return nil
}

// ReadPatch checks a patch against the digest that went into the package's hash.
// download is its fetched file if it has a URL, and scratch a folder to unpack that in.
func ReadPatch(ctx context.Context, p recipe.Patch, download, scratch string) (Patch, error) {
	ready := Patch{
		Name:    fmt.Sprintf("%s (%s)", p.Name+fetch.Redact(p.URL), p.Pos),
		Options: patch.Options{Level: p.Level, Dir: p.WorkingDir, Reverse: p.Reverse},
	}
	var err error
	if ready.Text, err = patchText(ctx, p, download, filepath.Join(scratch, "patch")); err != nil {
		return Patch{}, fmt.Errorf("patch %s: %w", ready.Name, err)
	}
	return ready, nil
}

func patchText(ctx context.Context, p recipe.Patch, download, dir string) ([]byte, error) {
	name := p.Path
	if p.URL != "" {
		defer os.RemoveAll(dir)
		if _, err := expand(ctx, PatchSource(p), download, dir); err != nil {
			return nil, err
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
		if len(entries) != 1 {
			return nil, fmt.Errorf("its archive holds %d files, not one", len(entries))
		}
		name = filepath.Join(dir, entries[0].Name())
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	want, err := verify.ParseChecksum(p.SHA256)
	if err != nil {
		return nil, err
	}
	return text, want.Check(text)
}

func leaveDue(stage string, patches []Patch) error {
	if len(patches) == 0 {
		return nil
	}
	encoded, err := json.Marshal(patches)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(stage, dueFile), encoded, 0o666)
}

// ApplyDue applies the patches that [Stager.Prepare] has left in a stage, if any.
func ApplyDue(stage, tree string) error {
	encoded, err := os.ReadFile(filepath.Join(stage, dueFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var patches []Patch
	if err := json.Unmarshal(encoded, &patches); err != nil {
		return err
	}
	for _, p := range patches {
		if err := p.Apply(tree); err != nil {
			return err
		}
	}
	return nil
}
