package buildcache

import (
	"context"
	"io"
	"os"
	"slices"

	"rcache/buildcache/archive"
	"rcache/relocate"
)

// A Rewrite fills an empty file, open for reading and writing, with an installed file that names other prefixes.
// It writes nothing, and fails with an [*archive.AlteredError], if that file has changed since its install.
type Rewrite func(ctx context.Context, target *os.File) error

// Rewrites returns, by their paths below dir, the installed files that would differ under other targets.
// It starts from the files as they were built, so a path may be longer than the installed one. If it is
// too long for that too, the error is a [*FitError].
func (r *Receipt) Rewrites(dir string, targets []string) (map[string]Rewrite, error) {
	stored, err := r.stored(membersBlob)
	if err != nil {
		return nil, err
	}
	table, err := decodeTable(stored)
	if err != nil {
		return nil, err
	}
	installed, err := r.written(table)
	if err != nil {
		return nil, err
	}
	elsewhere := Receipt{Manifest: r.Manifest, Dir: r.Dir, Targets: targets}
	wanted, err := elsewhere.written(table)
	if err != nil {
		return nil, err
	}
	files := archive.OpenInstalled(table, dir, installed)
	rewrites := map[string]Rewrite{}
	for i, member := range table.Members {
		number := i + 1
		if member.Type == archive.HardLink {
			number = member.Twin
		}
		isFile := table.Members[number-1].Type == archive.File
		if isFile && !slices.EqualFunc(installed.Edits[number], wanted.Edits[number], haveSameText) {
			rewrites[table.Path(i+1)] = builtFile{table, files, number}.rewriteWith(wanted.Edits[number])
		}
	}
	return rewrites, nil
}

func haveSameText(a, b relocate.Edit) bool { return a.Text == b.Text }

// A builtFile is an installed file, as it was before its relocation.
type builtFile struct {
	table  *archive.Table
	files  archive.Files
	number int
}

func (f builtFile) rewriteWith(edits relocate.Edits) Rewrite {
	return func(ctx context.Context, target *os.File) error {
		if err := f.table.CheckFile(ctx, f.files, f.number); err != nil {
			return err
		}
		content := readerFunc(func(p []byte, offset int64) error { return f.files.ReadFile(ctx, f.number, p, offset) })
		size := f.table.Members[f.number-1].Size + edits.Growth()
		if _, err := io.Copy(target, io.NewSectionReader(edits.View(content), 0, size)); err != nil {
			return err
		}
		return edits.Grow(target, size)
	}
}

// A readerFunc fills all of a buffer, or fails.
type readerFunc func(p []byte, offset int64) error

func (read readerFunc) ReadAt(p []byte, offset int64) (int, error) {
	if err := read(p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
