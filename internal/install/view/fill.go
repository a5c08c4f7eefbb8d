package view

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"rcache/buildcache/archive"
	"rcache/internal/parallel"
)

// fill makes the new folder dir hold the contents, and notes in them the size and the time of each file.
func (c *change) fill(ctx context.Context, dir, linkType string) error {
	var files []*entry
	for _, e := range c.contents.entries {
		if e.kind != folderKind {
			files = append(files, e)
			continue
		}
		if err := c.grant.MakeFolder(filepath.Join(dir, e.place)); err != nil {
			return err
		}
	}
	return inBatches(ctx, files, func(e *entry) error {
		path := filepath.Join(dir, e.place)
		if e.isLink() {
			return os.Symlink(c.seen(e.source), path)
		}
		if err := c.writeFile(ctx, e, path, linkType); err != nil {
			return err
		}
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		e.size = info.Size()
		e.modified = info.ModTime().UnixNano()
		return nil
	})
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

func (c *change) writeFile(ctx context.Context, e *entry, path, linkType string) error {
	// A hard link cannot cross file systems, nor folders on some, nor lead to another user's file on most.
	if e.rewrite == nil && linkType == "hardlink" && os.Link(e.source, path) == nil {
		return nil
	}
	return e.createLikeSource(path, func(source, target *os.File) error {
		if e.rewrite != nil {
			err := e.rewrite(ctx, target)
			if _, isAltered := errors.AsType[*archive.AlteredError](err); !isAltered {
				return err
			}
			if filepath.Base(filepath.Dir(path)) != bytecodeFolder {
				c.Progress.Warnf("%s has changed since its install, so the view's copy still names the tree", e.source)
			}
		}
		_, err := io.Copy(target, source)
		return err
	})
}

// createLikeSource keeps the time of the source, so that any later write shows. The copy admits nobody
// whom the source keeps out.
func (e *entry) createLikeSource(to string, write func(source, target *os.File) error) error {
	source, err := os.Open(e.source)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	granted := info.Mode().Perm()
	if e.kind == madeKind {
		granted &^= 0o111 // its source is a folder
	}
	mode := granted
	restricted := mode&0o004 == 0
	if restricted {
		mode &= 0o700 // The group's rights must wait until the copy has the right group.
	}
	target, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer target.Close()
	if restricted {
		admitGroup(target, info, granted)
	}
	if err := write(source, target); err != nil {
		return err
	}
	if err := target.Close(); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// admitGroup gives a copy the group of its source, and then its mode. If that fails, the copy stays its owner's alone.
func admitGroup(target *os.File, source fs.FileInfo, mode fs.FileMode) {
	group := int(source.Sys().(*syscall.Stat_t).Gid)
	if target.Chown(-1, group) == nil {
		_ = target.Chmod(mode)
	}
}
