package tree

import (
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
	i, err := r.open(root, folder)
	return i, i.Node != nil, err
}

// WithDependencies returns the packages and all that they reach along edges of
// the types, externals too, each once and after its dependencies.
func WithDependencies(packages []Installed, types spec.DepTypes) ([]Installed, error) {
	var all []Installed
	places := map[string]int{}
	for _, p := range packages {
		root := filepath.Dir(p.Prefix)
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
				return nil, fmt.Errorf("%s needs %s, which is not installed in %s; run `rcache install /%.7s`", p.Ref(), buildcache.RefOf(node), root, p.Node.Hash)
			}
			all = append(all, found)
			for _, dep := range node.Direct(types) {
				if dep.External != nil && found.record.Mapped[dep.External.Prefix] != "" {
					all[places[dep.Hash]].Prefix = found.record.Mapped[dep.External.Prefix]
				}
			}
		}
	}
	return all, nil
}

// Environment returns the changes that put one package to use: its folders on
// search paths, and then what its recipes asked for.
func (i Installed) Environment(inspections []runenv.Inspection) (runenv.Ops, error) {
	ops := runenv.Inspect(i.Prefix, inspections)
	if i.Node.External != nil {
		return ops, nil
	}
	receipt, err := i.Receipt()
	if err != nil {
		return nil, err
	}
	recorded, err := receipt.RunEnv()
	if err != nil {
		return nil, fmt.Errorf("%s: %w; `rcache verify --repair` installs it again", i.Ref(), err)
	}
	return append(ops, recorded...), nil
}
