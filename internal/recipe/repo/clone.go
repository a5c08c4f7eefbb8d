package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"rcache/fetch"
)

// A Clone is a checkout of one ref of a git repository of recipes.
type Clone struct {
	URL string
	// Ref is a tag, a branch or a commit; "" is the default branch.
	Ref string
	Dir string
}

// String names the origin, without any credentials.
func (c Clone) String() string {
	origin := fetch.Redact(c.URL)
	if c.Ref == "" {
		return origin
	}
	return origin + " at " + c.Ref
}

// Exists reports whether the checkout has been made.
func (c Clone) Exists() bool {
	entries, _ := os.ReadDir(c.Dir) // What cannot be listed, Create will report.
	return len(entries) > 0
}

// Create makes the checkout. It appears whole or not at all, and of two at once either wins.
func (c Clone) Create(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(c.Dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(c.Dir), ".cloning-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	partial := Clone{c.URL, c.Ref, filepath.Join(scratch, "clone")}
	if err := c.git(ctx, scratch, "init", "--quiet", "clone"); err != nil {
		return err
	}
	if err := partial.Update(ctx); err != nil {
		return err
	}
	_ = os.Remove(c.Dir) // An empty folder may stand in the way.
	if err := os.Rename(partial.Dir, c.Dir); err != nil && !c.Exists() {
		return err
	}
	return nil
}

// Update moves the checkout to where its ref now points. It fails rather than overwrite local edits.
func (c Clone) Update(ctx context.Context) error {
	ref := cmp.Or(c.Ref, "HEAD")
	refspec := "+" + ref + ":refs/rcache/wanted"
	if err := c.git(ctx, c.Dir, "fetch", "--quiet", "--depth=1", "--", c.URL, refspec); err != nil {
		return err
	}
	return c.git(ctx, c.Dir, "checkout", "--quiet", "--detach", "refs/rcache/wanted")
}

func (c Clone) git(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	// Under a git hook these would point at the caller's repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	output, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		err = errors.New(strings.ReplaceAll(string(bytes.TrimSpace(output)), c.URL, fetch.Redact(c.URL)))
	}
	if err != nil {
		return fmt.Errorf("cannot get recipes from %s: %w", c, err)
	}
	return nil
}
