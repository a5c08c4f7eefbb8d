package buildapi

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
)

// A linkTree mirrors a tree elsewhere, with folders of its own and a link for each file.
type linkTree struct{ root string }

var linkTreeType = interp.NewType("LinkTree")

func (*linkTree) Type() *interp.Class { return linkTreeType }

func init() {
	linkTreeType.Define(func() interp.Members {
		return interp.Members{
			"__new__": interp.Constructor(func(in *interp.Interp, a interp.Args) (interp.Value, error) {
				var root interp.Path
				if err := in.Unpack("LinkTree", a, "source_root", &root); err != nil {
					return nil, err
				}
				_, err := os.Stat(string(root))
				return &linkTree{string(root)}, err
			}),
			"merge": interp.Method(mergeLinks),
		}
	})
}

func mergeLinks(in *interp.Interp, t *linkTree, a interp.Args) (interp.Value, error) {
	var dest interp.Path
	var keepExisting bool
	if err := in.RequireEffects("LinkTree.merge"); err != nil {
		return nil, err
	}
	if err := in.Unpack("merge", a, "dest_root", &dest, "ignore_conflicts?", &keepExisting); err != nil {
		return nil, err
	}
	root, err := filepath.Abs(t.root)
	if err != nil {
		return nil, err
	}
	return interp.None, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		link := stdlib.JoinPath(string(dest), name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(link, 0o777)
		}
		if err = os.Symlink(filepath.Join(root, name), link); keepExisting && errors.Is(err, fs.ErrExist) {
			return nil
		}
		return err
	})
}
