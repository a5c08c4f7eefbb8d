package tree

import (
	"errors"
	"fmt"
	"path/filepath"

	"rcache/buildcache"
	"rcache/buildcache/runenv"
	"rcache/spec"
)

// At returns the package in a prefix, and false if there is none.
func At(prefix string) (Installed, bool, error) {
	root, folder := filepath.Dir(prefix), filepath.Base(prefix)
	r, err := readRecord(root, folder)
	if r == nil {
		return Installed{}, false, err
	}
	i, err := r.open()
	return i, i.Node != nil, err
}

// WithDependencies returns the packages and all that they reach along edges of
// the types, externals too, each once and after its dependencies.
func WithDependencies(packages []Installed, types spec.DepTypes) ([]Installed, error) {
	var all []Installed
	places := map[string]int{}
	for _, p := range packages {
		root := p.Root()
		for _, node := range spec.PostOrder(types, p.Node) {
			if _, seen := places[node.Hash]; seen {
				continue
			}
			places[node.Hash] = len(all)
			if node.External != nil {
				all = append(all, Installed{Node: node, Prefix: node.External.Prefix})
				continue
			}
			found, ok, err := Lookup(root, node)
			if err != nil {
				return nil, err
			}
			if !ok {
				return nil, p.lacks(node)
			}
			all = append(all, found)
			for _, dep := range node.Direct(types) {
				if dep.External != nil && found.HasRecord() && found.record.Mapped[dep.External.Prefix] != "" {
					all[places[dep.Hash]].Prefix = found.record.Mapped[dep.External.Prefix]
				}
			}
		}
	}
	return all, checkBeforeUse(all)
}

// lacks returns the error for a dependency that is not installed.
func (i Installed) lacks(dependency *spec.Node) error {
	const message = "%s needs %s, which is not installed in %s; run `rcache install /%.7s`"
	err := fmt.Errorf(message, i.Ref(), buildcache.RefOf(dependency), filepath.Dir(i.Prefix), i.Node.Hash)
	if i.record == nil {
		return err
	}
	return i.record.blame(err)
}

// CheckUnchanged fails with [ErrChanged] if the package was replaced or uninstalled since it was looked up.
func (i Installed) CheckUnchanged() error {
	if i.record == nil {
		return nil
	}
	return i.record.checkUnchanged()
}

// Steadily calls read again for as long as it fails with [ErrChanged]. Readers
// take no lock, so one must look its packages up anew if they go while it reads them.
func Steadily[T any](read func() (T, error)) (T, error) {
	const mostTries = 100
	result, err := read()
	for tries := 1; errors.Is(err, ErrChanged) && tries < mostTries; tries++ {
		result, err = read()
	}
	return result, err
}

// Environment returns the changes that put one package to use: its folders on
// search paths, and then what its recipes asked for.
func (i Installed) Environment(inspections []runenv.Inspection) (runenv.Ops, error) {
	ops := runenv.Inspect(i.Prefix, inspections)
	if !i.HasRecord() {
		return ops, nil
	}
	receipt, err := i.Receipt()
	if err != nil {
		return nil, err
	}
	recorded, err := receipt.RunEnv()
	if err != nil {
		return nil, i.record.blame(fmt.Errorf("%s: %w; `rcache verify --repair` installs it again", i.Ref(), err))
	}
	return append(ops, recorded...), nil
}
