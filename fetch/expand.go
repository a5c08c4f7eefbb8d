package fetch

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rcache/fetch/unpack"
	"rcache/internal/disk"
)

// Expands reports whether a source's file is unpacked, and not used as it is.
func (s Source) Expands() bool {
	suffix, _ := s.suffix()
	return !s.NoExpand && suffix != "whl"
}

// Expand makes the folder dir, which must not exist, from a source's file. An
// archive's sole top folder becomes dir, and its name is returned. A file that
// is only compressed, or that is not to be expanded, is put inside dir.
func (s Source) Expand(ctx context.Context, file, dir string) (top string, err error) {
	suffix, err := s.suffix()
	if err != nil {
		return "", err
	}
	switch {
	case !s.Expands():
		asItIs := func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil }
		return "", copyInto(dir, s.FileName(), file, asItIs)
	case suffix == "gz" || suffix == "bz2" || suffix == "xz" || suffix == "Z":
		return "", copyInto(dir, strings.TrimSuffix(withoutQuery(s.FileName()), "."+suffix), file, unpack.Decompress)
	}
	top, err = unpack.Tree(ctx, file, dir)
	if err != nil || s.Kind != Git {
		return top, err
	}
	return top, s.emptyOtherSubmodules(dir)
}

// emptyOtherSubmodules leaves those that were not asked for as a clone does. One archive may serve several recipes.
func (s Source) emptyOtherSubmodules(dir string) error {
	if !disk.Exists(filepath.Join(dir, ".gitmodules")) {
		return nil
	}
	return filepath.WalkDir(dir, func(folder string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir() || folder == dir:
			return nil
		case entry.Name() == ".git":
			return fs.SkipDir
		case !disk.Exists(filepath.Join(folder, ".git")):
			return nil
		case s.wantsSubmodule(folder[len(dir):]):
			return fs.SkipDir
		}
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
		if err := os.Mkdir(folder, 0o777); err != nil {
			return err
		}
		return fs.SkipDir
	})
}

func copyInto(dir, name, file string, decode func(io.Reader) (io.ReadCloser, error)) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	content, err := decode(in)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	out, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	if _, err := io.Copy(out, content); err != nil {
		out.Close()
		return err
	}
	return out.Close()
}
