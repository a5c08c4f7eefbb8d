// Package patch applies unified, context, normal and git diffs as GNU patch
// does when nobody answers its questions: a hunk may have moved, and two lines
// of context at each end may differ.
//
// Unlike GNU patch it changes nothing unless every hunk applies, leaves no .orig
// or .rej files, and never writes outside the tree.
package patch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Options are those of the patch program.
type Options struct {
	// Level is how many leading folders to strip from file names (-p).
	Level int
	// Dir is the folder of the tree that those names start from (-d).
	Dir string
	// Reverse undoes the patch (-R).
	Reverse bool
}

// Apply applies a patch to the tree at root. An error names the file and the hunk.
func Apply(root string, text []byte, opts Options) error {
	diffs, err := parse(string(text))
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	t := &tree{root: dir, dir: path.Clean(opts.Dir), changed: map[string]*file{}}
	if _, err := dir.Stat(t.dir); err != nil {
		return fmt.Errorf("the folder to patch: %w", err)
	}
	for _, d := range diffs {
		if opts.Reverse {
			d.reverse()
		}
		if err := t.apply(d, opts.Level); err != nil {
			return err
		}
	}
	return t.write()
}

// A diff is the part of a patch that concerns one file.
type diff struct {
	line     int // where it starts in the patch
	from, to side
	index    string // the name on an Index: line
	hunks    []hunk

	git          bool
	startsCommit bool
	rename, copy bool
	binary       bool
}

// A side is what a diff says of the file before, or after.
type side struct {
	name string
	// absent and empty say that the file does not exist, or has no lines.
	absent, empty bool
	mode          fs.FileMode // 0 if the diff gives none
}

func (d *diff) reverse() {
	d.from, d.to = d.to, d.from
	for i, h := range d.hunks {
		d.hunks[i] = h.reversed()
	}
}

func (t *tree) apply(d *diff, level int) error {
	if d.startsCommit {
		t.before = nil
	}
	source, target, err := t.choose(d, level)
	if err != nil {
		return fmt.Errorf("line %d: %w", d.line, err)
	}
	old, err := t.read(source)
	if original, ok := t.before[source]; ok && source != target {
		old = original
	}
	var updated *file
	if err == nil {
		updated, err = d.update(old)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	if _, replaced := t.before[source]; d.rename && source != target && !replaced {
		t.set(source, nil)
	}
	t.set(target, updated)
	return nil
}

// update returns what becomes of a file. nil stands for one that does not exist.
func (d *diff) update(old *file) (*file, error) {
	next := file{mode: 0o666, fresh: true}
	if old != nil {
		next = *old
	}
	isLink := (d.from.mode|d.to.mode)&fs.ModeSymlink != 0
	switch {
	case d.binary:
		return nil, errors.New("binary diffs are not supported")
	case old != nil && old.mode&fs.ModeSymlink != 0 && !isLink:
		return nil, errors.New("it is a symbolic link, not a file")
	case next.content != "" && d.from.absent:
		return nil, errors.New("the patch would create it, but it exists; the patch may be applied already")
	case next.content == "" && d.to.empty && len(d.hunks) > 0, old == nil && d.to.absent:
		const conflict = "the patch would empty or remove it, but it is gone or empty"
		return nil, errors.New(conflict + "; the patch may be applied already")
	}
	var err error
	if next.content, err = applyHunks(next.content, d.hunks); err != nil {
		return nil, err
	}
	if d.to.absent {
		if next.content != "" {
			return nil, errors.New("the patch would remove it, but its content differs")
		}
		return nil, nil
	}
	if d.to.mode != 0 && (d.to.mode != d.from.mode || old == nil) {
		next.mode, next.fresh = d.to.mode, false
	}
	return &next, nil
}

// choose returns the file that a diff reads and the one that it writes.
func (t *tree) choose(d *diff, level int) (source, target string, err error) {
	from, to := t.resolve(d.from.name, level), t.resolve(d.to.name, level)
	names := slices.DeleteFunc([]string{from, to}, func(name string) bool { return name == "" })
	if index := t.resolve(d.index, level); len(names) == 0 && index != "" {
		names = []string{index}
	}
	if len(names) == 0 {
		given := cmp.Or(d.to.name, d.from.name, d.index)
		return "", "", fmt.Errorf("%q names no file inside the tree at level %d", given, level)
	}
	if (d.rename || d.copy) && len(names) == 2 && (t.exists(from) || t.before[from] != nil) {
		return from, to, nil
	}
	// The plainest name wins: f over f.orig, and over old/f.
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(len(a), len(b)))
	})
	if i := slices.IndexFunc(names, t.exists); i >= 0 {
		return names[i], names[i], nil
	}
	if !d.from.empty && !d.from.absent && !d.to.absent {
		return "", "", fmt.Errorf("there is no file %s to patch; check the patch's level and working_dir", names[0])
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(t.missingFolders(a), t.missingFolders(b)) })
	return names[0], names[0], nil
}

// resolve returns the path in the tree of a name in the patch, or "" if it has none.
func (t *tree) resolve(name string, level int) string {
	for range level {
		_, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	}
	if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return ""
	}
	return path.Join(t.dir, name)
}
