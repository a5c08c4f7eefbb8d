package stdlib

import (
	"cmp"
	"os"

	"rcache/fetch/unpack"
	py "rcache/internal/python/interp"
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
	if _, err := os.Stat(string(name)); err != nil {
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
	if err := os.MkdirAll(string(dst), 0o777); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(string(dst), ".extract")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	tree := JoinPath(scratch, "tree")
	top, err := unpack.Tree(c.in.Context, string(a), tree)
	if err != nil {
		return nil, err
	}
	return nil, mergeInto(c.in, tree, JoinPath(string(dst), top))
}

// mergeInto moves src to dst, entry by entry where both are directories.
func mergeInto(in *py.Interp, src, dst string) error {
	if IsLink(src) || !IsDir(src) || IsLink(dst) || !IsDir(dst) {
		return rename(src, dst)
	}
	names, err := readNames(in, src)
	for i := 0; i < len(names) && err == nil; i++ {
		err = mergeInto(in, JoinPath(src, names[i]), JoinPath(dst, names[i]))
	}
	return err
}
