package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rcache/internal/config"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

// A finder finds installed packages. With a locked environment, only its own count.
type finder struct {
	root      string
	upstreams []string        // the roots of those that are rcache's
	locked    map[string]bool // by hash; nil without a lock
}

func newFinder(w *workspace.Workspace) (finder, error) {
	f := finder{root: w.Config.Root}
	upstreams, err := w.Upstreams()
	if err != nil {
		return f, err
	}
	f.upstreams = upstreams.Roots()
	lock, err := plan.EnvironmentLock(w)
	if lock == nil {
		return f, err
	}
	f.locked = map[string]bool{}
	for _, node := range spec.PostOrder(spec.AllTypes, lock.Nodes()...) {
		f.locked[node.Hash] = true
	}
	return f, nil
}

func (f finder) matching(want *spec.Spec) ([]tree.Installed, error) {
	var all []tree.Installed
	seen := map[string]bool{}
	for _, root := range append([]string{f.root}, f.upstreams...) {
		found, err := tree.Find(root, want)
		if err != nil {
			return nil, err
		}
		for _, p := range found {
			if !seen[p.Node.Hash] && (f.locked == nil || f.locked[p.Node.Hash]) {
				seen[p.Node.Hash] = true
				all = append(all, p)
			}
		}
	}
	return all, nil
}

// Find returns the installed packages that match any spec in args, or all.
func Find(w *workspace.Workspace, args []string) ([]tree.Installed, error) {
	if len(args) > 0 {
		return Select(w, args, true)
	}
	f, err := newFinder(w)
	if err != nil {
		return nil, err
	}
	return f.matching(&spec.Spec{})
}

// One returns the one installed package that args describe.
func One(w *workspace.Workspace, args []string) (tree.Installed, error) {
	if _, err := plan.OneSpec(args); err != nil {
		return tree.Installed{}, err
	}
	found, err := Select(w, args, false)
	if err != nil {
		return tree.Installed{}, err
	}
	return found[0], nil
}

// Select returns the installed package that each spec in args describes, or with several
// all that match. Without specs it returns the roots of the environment.
func Select(w *workspace.Workspace, args []string, several bool) ([]tree.Installed, error) {
	f, err := newFinder(w)
	if err != nil {
		return nil, err
	}
	return f.selected(w, args, several)
}

// selectOwn is Select for a change to the tree, which never reaches an upstream.
// With all, no spec and no environment stand for every package.
func selectOwn(w *workspace.Workspace, args []string, all bool) ([]tree.Installed, error) {
	f, err := newFinder(w)
	if err != nil {
		return nil, err
	}
	f.upstreams = nil
	if all && len(args) == 0 && w.Config.Environment == nil {
		return f.matching(&spec.Spec{})
	}
	packages, err := f.selected(w, args, all)
	return slices.DeleteFunc(packages, tree.Installed.IsBorrowed), err
}

func (f finder) selected(w *workspace.Workspace, args []string, several bool) ([]tree.Installed, error) {
	specs, err := w.Config.ParseSpecs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return environmentRoots(w, nil, true)
	}
	var selected []tree.Installed
	seen := map[string]bool{}
	for _, want := range specs {
		found, err := f.matching(want)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0:
			return nil, notInstalled(want, f.root)
		case len(found) > 1 && !several:
			return nil, ambiguous(want, found)
		}
		for _, p := range found {
			if !seen[p.Prefix] {
				seen[p.Prefix] = true
				selected = append(selected, p)
			}
		}
	}
	return selected, nil
}

func notInstalled(what fmt.Stringer, root string) error {
	return fmt.Errorf("%s is not installed in %s; install it, or name another tree with --root", what, root)
}

func ambiguous(want *spec.Spec, found []tree.Installed) error {
	var choices strings.Builder
	for _, p := range found {
		fmt.Fprintf(&choices, "\n  /%.7s %s", p.Node.Hash, p.Node)
	}
	return fmt.Errorf("%s matches %d installed packages; add a version, a variant or a hash:%s",
		want, len(found), &choices)
}

// environmentRoots returns the installed roots of the environment, and if complete fails unless all are.
// Without a lock, each spec takes one of preferred, or else its highest installed version.
func environmentRoots(w *workspace.Workspace, preferred []*spec.Node, complete bool) ([]tree.Installed, error) {
	if w.Config.Environment == nil {
		return nil, errors.New("name the packages, or give an environment with -e")
	}
	lock, err := plan.EnvironmentLock(w)
	if err != nil {
		return nil, err
	}
	var nodes []*spec.Node
	if lock != nil {
		nodes = lock.Nodes()
	} else {
		nodes, err = unlockedRoots(w.Config, preferred, complete)
	}
	if err != nil {
		return nil, err
	}
	var roots []tree.Installed
	for _, node := range nodes {
		p, ok, err := tree.Lookup(w.Config.Root, node)
		switch {
		case err != nil:
			return nil, err
		case ok:
			roots = append(roots, p)
		case complete && node.External == nil:
			return nil, notInstalled(node, w.Config.Root)
		}
	}
	return roots, nil
}

func unlockedRoots(c *config.Config, preferred []*spec.Node, complete bool) ([]*spec.Node, error) {
	var nodes []*spec.Node
	for _, want := range c.Environment.Specs {
		if i := slices.IndexFunc(preferred, func(n *spec.Node) bool { return n.Satisfies(want) }); i >= 0 {
			nodes = append(nodes, preferred[i])
			continue
		}
		found, err := tree.Find(c.Root, want)
		switch {
		case err != nil:
			return nil, err
		case len(found) > 0:
			nodes = append(nodes, found[len(found)-1].Node)
		case complete:
			return nil, notInstalled(want, c.Root)
		}
	}
	return nodes, nil
}
