package view

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"rcache/internal/install/tree"
	"rcache/internal/parallel"
)

// fill makes the new folder dir hold the contents, and notes in them the size and the time of each file.
func fill(ctx context.Context, dir string, c *contents, linkType string, grant tree.Grant) error {
	var files []*entry
	for _, e := range c.entries {
		if e.kind != folderKind {
			files = append(files, e)
			continue
		}
		if err := grant.MakeFolder(filepath.Join(dir, e.place)); err != nil {
			return err
		}
	}
	return inBatches(ctx, files, func(e *entry) error { return e.write(filepath.Join(dir, e.place), linkType) })
}

// inBatches works on several runs of neighbouring files at once, as each call may wait for a server.
func inBatches[T any](ctx context.Context, files []T, do func(T) error) error {
	const batchSize, batchesAtOnce = 256, 4
	batches := slices.Collect(slices.Chunk(files, batchSize))
	return parallel.ForEach(ctx, batchesAtOnce, batches, func(ctx context.Context, batch []T) error {
		for _, file := range batch {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := do(file); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *entry) write(path, linkType string) error {
	if e.kind == linkKind {
		return os.Symlink(e.source, path)
	}
	// A hard link cannot cross file systems, nor folders on some, nor lead to another user's file on most.
	linked := linkType == "hardlink" && os.Link(e.source, path) == nil
	if !linked {
		if err := copyFile(e.source, path); err != nil {
			return err
		}
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	e.size = info.Size()
	e.modified = info.ModTime().UnixNano()
	return nil
}

// copyFile keeps the time of the source, so that any later write shows. The copy admits nobody
// whom the source keeps out.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	restricted := mode&0o004 == 0
	if restricted {
		mode &= 0o700 // The group's rights must wait until the copy has the right group.
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer target.Close()
	if restricted {
		admitGroup(target, info)
	}
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	if err := target.Close(); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// admitGroup gives a copy the group and the mode of its source. If that fails, the copy stays its owner's alone.
func admitGroup(target *os.File, source fs.FileInfo) {
	group := int(source.Sys().(*syscall.Stat_t).Gid)
	if target.Chown(-1, group) == nil {
		_ = target.Chmod(source.Mode().Perm())
	}
}
