package stdlib

import (
	"cmp"

	"rcache/fetch/unpack"
	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// archive is the path of a tar or zip file that is open for extracting.
type archive string

var archiveType = py.NewType("tarfile.TarFile")

func init() {
	archiveType.Define(func() py.Members {
		nothing := func(archive, call) (py.Value, error) { return nil, nil }
		return merge(lacking("TarFile", "extract extractfile getmembers getnames namelist"), methods[archive]{
			"extractall": archive.extractAll,
			"__enter__":  func(a archive, _ call) (py.Value, error) { return a, nil },
			"__exit__":   nothing,
			"close":      nothing,
		}.members())
	})
}

func (archive) Type() *py.Class { return archiveType }

func defineTarfile(m module) { m.functions(functions{"open": binary("name", "mode?", openArchive)}) }

func defineZipfile(m module) { m.functions(functions{"ZipFile": binary("file", "mode?", openArchive)}) }

func openArchive(c call, name py.Path, mode string) (py.Value, error) {
	if cmp.Or(mode, "r")[0] != 'r' {
		return nil, notProvided(c.name + " for writing")
	}
	if _, err := world.Mode(string(name)); err != nil {
		return nil, err
	}
	p, err := absPath(string(name))
	return archive(p), err
}

func (a archive) extractAll(c call) (py.Value, error) {
	dst := py.Path(".")
	if err := c.effect("path?", &dst, "*", nil, "filter?", new(py.Value)); err != nil {
		return nil, err
	}
	call := world.Copying("extract", string(a), string(dst))
	return nil, world.Change(call, func() error { return a.extractTo(c.in, string(dst)) })
}

func (a archive) extractTo(in *py.Interp, dst string) error {
	if err := world.MkdirAll(dst); err != nil {
		return err
	}
	scratch, err := world.MkdirTemp(dst, ".extract")
	if err != nil {
		return err
	}
	defer func() { _ = world.RemoveAll(scratch) }()
	tree := JoinPath(scratch, "tree")
	top, err := unpack.Tree(in.Context, string(a), tree)
	if err != nil {
		return err
	}
	return mergeInto(in, tree, JoinPath(dst, top))
}

// mergeInto moves src to dst, entry by entry where both are directories.
func mergeInto(in *py.Interp, src, dst string) error {
	if world.IsLink(src) || !world.IsDir(src) || world.IsLink(dst) || !world.IsDir(dst) {
		return world.Rename(src, dst)
	}
	names, err := readNames(in, src)
	for i := 0; i < len(names) && err == nil; i++ {
		err = mergeInto(in, JoinPath(src, names[i]), JoinPath(dst, names[i]))
	}
	return err
}
