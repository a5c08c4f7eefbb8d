// Package view merges installed packages into one folder, which changes in one step.
// docs/format.md specifies what a view keeps on disk.
package view

import (
	"fmt"
	"path/filepath"
	"slices"

	"rcache/internal/config"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// A Member is a package in a view.
type Member struct {
	tree.Installed
	Folder string // its place, relative to the view's root
}

// followed has the dependencies that each setting of link brings into a view.
var followed = map[string]spec.DepTypes{"all": spec.Link | spec.Run, "run": spec.Run}

// Members returns what a view of roots holds. Those that come first win a file that several have.
func Members(v config.View, roots []tree.Installed) ([]Member, error) {
	roots = slices.Clone(roots)
	slices.Reverse(roots)
	packages, err := tree.WithDependencies(roots, followed[v.Link])
	if err != nil {
		return nil, err
	}
	isRoot := map[string]bool{}
	for _, root := range roots {
		isRoot[root.Node.Hash] = true
	}
	type seat struct{ folder, name string }
	seated := map[seat]*spec.Node{}
	var members []Member
	for _, p := range slices.Backward(packages) {
		if !admits(v, p.Node) {
			continue
		}
		folder, err := p.Node.Format(v.Projections.For(p.Node), nil)
		if err != nil {
			return nil, err
		}
		folder = filepath.Clean(folder)
		if !filepath.IsLocal(folder) {
			return nil, fmt.Errorf("the projection of %s, %s, leaves the view", p.Ref(), folder)
		}
		if isRoot[p.Node.Hash] {
			place := seat{folder, p.Node.Name}
			if other := seated[place]; other != nil {
				return nil, fmt.Errorf("%s and %s would hide each other's files; "+
					"take one out, or give a projection such as {name}-{version}-{hash:7}", other.Short(), p.Ref())
			}
			seated[place] = p.Node
		}
		members = append(members, Member{p, folder})
	}
	return members, nil
}

func admits(v config.View, node *spec.Node) bool {
	if node.External != nil || slices.ContainsFunc(v.Exclude, node.Satisfies) {
		return false
	}
	return len(v.Select) == 0 || slices.ContainsFunc(v.Select, node.Satisfies)
}
