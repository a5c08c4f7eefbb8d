package stdlib

import (
	"io/fs"
	"slices"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// walker is os.walk. It reads a directory only when asked for it, so that a
// caller can prune or change the tree as it goes.
type walker struct {
	topDown, followLinks bool
	onError              py.Value
	stack                []walkStep
}

// walkStep reads dir, enters the directories still in subdirs, or yields a result.
type walkStep struct {
	dir     string
	subdirs *py.List
	result  py.Tuple
}

func walk(c call) (py.Value, error) {
	var top py.Path
	w := &walker{topDown: true}
	if err := c.unpack("top", &top, "topdown?", &w.topDown,
		"onerror?", &w.onError, "followlinks?", &w.followLinks); err != nil {
		return nil, err
	}
	w.stack = []walkStep{{dir: string(top)}}
	return py.NewIterator(w.next), nil
}

func (w *walker) next(in *py.Interp) (py.Value, error) {
	for len(w.stack) > 0 {
		step := w.stack[len(w.stack)-1]
		w.stack = w.stack[:len(w.stack)-1]
		var err error
		switch {
		case step.result != nil:
			return step.result, nil
		case step.subdirs != nil:
			err = w.enter(in, step)
		default:
			err = w.read(in, step.dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (w *walker) enter(in *py.Interp, step walkStep) error {
	names, err := in.FSPaths(step.subdirs.Items)
	for _, name := range slices.Backward(names) {
		if dir := JoinPath(step.dir, name); w.followLinks || !world.IsLink(dir) {
			w.stack = append(w.stack, walkStep{dir: dir})
		}
	}
	return err
}

func (w *walker) read(in *py.Interp, dir string) error {
	entries, err := readDir(in, dir)
	if py.IsError(err, py.OSError) {
		if py.IsNone(w.onError) {
			return nil
		}
		_, err = in.Call(w.onError, py.AsException(err))
		return err
	}
	dirs, files := py.NewList(), py.NewList()
	for _, e := range entries {
		list := files
		if leadsToDir(dir, e) {
			list = dirs
		}
		list.Items = append(list.Items, py.Str(e.Name))
	}
	steps := []walkStep{{result: py.Tuple{py.Str(dir), dirs, files}}, {dir: dir, subdirs: dirs}}
	if w.topDown {
		slices.Reverse(steps)
	}
	w.stack = append(w.stack, steps...)
	return err
}

func leadsToDir(dir string, e world.Entry) bool {
	return e.Type.IsDir() || e.Type == fs.ModeSymlink && world.IsDir(JoinPath(dir, e.Name))
}

// dirEntry is the path of an entry from os.scandir.
type dirEntry string

// dirScan is the result of os.scandir: an iterator that is also a context manager.
type dirScan struct{ py.Iterator }

var (
	dirEntryType = py.NewType("os.DirEntry")
	dirScanType  = py.NewType("os.ScandirIterator")
)

func init() {
	dirEntryType.Define(dirEntryMembers)
	dirScanType.Define(func() py.Members {
		nothing := func(*dirScan, call) (py.Value, error) { return nil, nil }
		self := func(s *dirScan, _ call) (py.Value, error) { return s, nil }
		return methods[*dirScan]{"close": nothing, "__exit__": nothing, "__enter__": self}.members()
	})
}

func (dirEntry) Type() *py.Class { return dirEntryType }
func (*dirScan) Type() *py.Class { return dirScanType }

func scanDir(c call) (py.Value, error) {
	dir := py.Path(".")
	if err := c.unpack("path?", &dir); err != nil {
		return nil, err
	}
	entries, err := readDir(c.in, string(dir))
	var items []py.Value
	for _, e := range entries {
		items = append(items, dirEntry(JoinPath(string(dir), e.Name)))
	}
	return &dirScan{py.IterSlice(items)}, err
}

func dirEntryMembers() py.Members {
	is := func(kind fs.FileMode) method[dirEntry] {
		return func(e dirEntry, c call) (py.Value, error) {
			follow := true
			err := c.unpack("follow_symlinks?", &follow)
			modeOf := world.OwnMode
			if follow {
				modeOf = world.Mode
			}
			mode, statErr := modeOf(string(e))
			return py.Bool(statErr == nil && mode.Type() == kind), err
		}
	}
	return merge(methods[dirEntry]{
		"is_dir":     is(fs.ModeDir),
		"is_file":    is(0),
		"is_symlink": func(e dirEntry, _ call) (py.Value, error) { return py.Bool(world.IsLink(string(e))), nil },
		"__fspath__": func(e dirEntry, _ call) (py.Value, error) { return py.Str(e), nil },
		"stat":       func(e dirEntry, c call) (py.Value, error) { return osStat(c.on(e)) },
	}.members(), getters[dirEntry]{
		"path": func(e dirEntry) py.Value { return py.Str(e) },
		"name": func(e dirEntry) py.Value { return py.Str(basename(string(e))) },
	}.members())
}
