package buildapi

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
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
				_, err := world.Mode(string(root))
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
	root, err := world.Abs(t.root)
	if err != nil {
		return nil, err
	}
	call := world.Copying("link the files of", root, string(dest), strconv.FormatBool(keepExisting))
	return interp.None, world.Change(call, func() error { return linkFiles(root, string(dest), keepExisting) })
}

func linkFiles(folder, dest string, keepExisting bool) error {
	entries, err := world.ReadDir(folder)
	if err != nil {
		return err
	}
	if err := world.MkdirAll(dest); err != nil {
		return err
	}
	for _, entry := range entries {
		target := filepath.Join(folder, entry.Name)
		link := stdlib.JoinPath(dest, entry.Name)
		if entry.Type.IsDir() {
			err = linkFiles(target, link, keepExisting)
		} else if err = world.Symlink(target, link); keepExisting && errors.Is(err, fs.ErrExist) {
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
