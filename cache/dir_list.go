package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// List implements [Store]. It lists what Get would find, so it follows symbolic
// links to objects and to folders. A link that leads nowhere, as to a disk that
// is not mounted, is an error like anything else that cannot be read.
func (d *Dir) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if !validPrefix(prefix) {
			yield(Info{}, &Error{"list", keyAsGiven(d, prefix), ErrInvalidKey, nil})
			return
		}
		folder, start := path.Split(prefix)
		w := dirWalk{ctx: ctx, dir: d, yield: yield}
		err := w.folder(folder, start)
		if err != nil && !errors.Is(err, errEnough) {
			yield(Info{}, err)
		}
	}
}

// errEnough ends a walk whose caller wants no more.
var errEnough = errors.New("enough")

type dirWalk struct {
	ctx    context.Context
	dir    *Dir
	yield  func(Info, error) bool
	linked []fs.FileInfo // the folders that links have led to on the way down
}

// folder yields the objects under those entries of a folder whose names begin with start.
func (w *dirWalk) folder(key, start string) error {
	if err := w.ctx.Err(); err != nil {
		return w.dir.fail("list", key, err)
	}
	entries, err := despiteStale(os.ReadDir, w.dir.Location(key))
	if err != nil {
		return w.unreadable(key, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case !strings.HasPrefix(name, start), strings.HasPrefix(name, tempPrefix), !validKey(name):
			continue
		case entry.IsDir():
			err = w.folder(key+name+"/", "")
		default:
			err = w.fileOrLink(key + name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *dirWalk) fileOrLink(key string) error {
	if err := w.ctx.Err(); err != nil {
		return w.dir.fail("list", key, err)
	}
	info, err := despiteStale(os.Stat, w.dir.Location(key))
	switch {
	case err != nil:
		return w.unreadable(key, err)
	case info.IsDir():
		return w.linkedFolder(key, info)
	case !info.Mode().IsRegular(): // A pipe or a socket holds nothing.
		return nil
	case !w.yield(Info{key, info.Size(), info.ModTime()}, nil):
		return errEnough
	}
	return nil
}

func (w *dirWalk) linkedFolder(key string, target fs.FileInfo) error {
	if slices.ContainsFunc(w.linked, func(above fs.FileInfo) bool { return os.SameFile(above, target) }) {
		return &Error{"list", w.dir.Location(key), nil, errors.New("its symbolic links lead in a circle")}
	}
	below := *w
	below.linked = append(slices.Clip(w.linked), target)
	return below.folder(key+"/", "")
}

// unreadable returns nil if key is simply absent, and otherwise the reason why it cannot be listed.
func (w *dirWalk) unreadable(key string, cause error) error {
	if !isMissing(cause) {
		return w.dir.fail("list", key, cause)
	}
	// The nearest name that exists is either a folder that lacks the rest, or a dangling link.
	for name := w.dir.Location(key); ; name = filepath.Dir(name) {
		target, err := os.Readlink(name)
		if isMissing(err) {
			continue
		}
		if errors.Is(err, syscall.EINVAL) { // it exists, and is no link
			return nil
		}
		if err == nil {
			_, err = os.Stat(name)
		}
		if isMissing(err) {
			const advice = "mount that, or remove the link"
			dangling := fmt.Errorf("%s is a link to %s, which does not exist; %s", name, target, advice)
			return &Error{"list", w.dir.Location(key), nil, dangling}
		}
		return w.dir.fail("list", key, err)
	}
}
