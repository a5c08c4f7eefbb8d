// Package upstream reads the install trees that others keep, rcache's and Spack's. Their packages
// are used where they are, and nothing is ever written there.
package upstream

import (
	"fmt"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/config"
	"rcache/internal/install/spackstore"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/spec"
)

// Trees are the upstreams of a configuration, in its order. A nil *Trees has no packages.
// Its methods may be called from several goroutines.
type Trees struct {
	finders  []func(*spec.Spec) ([]Package, error)
	roots    []string // of those that are rcache's
	progress *progress.Reporter

	named  parallel.Memo[string, []Package]
	warned sync.Map // by hash
}

// A Package is one that an upstream has installed.
type Package struct {
	Node   *spec.Node
	Prefix string
	// IsSpacks says that Spack gave it its hash.
	IsSpacks bool
}

// Open returns nil if there is no upstream. It warns of one that is absent, as a file system may be on some nodes only.
func Open(c *config.Config, reporter *progress.Reporter) (*Trees, error) {
	t := &Trees{progress: reporter}
	for _, u := range c.Upstreams {
		if tree.SamePlace(u.Root, c.Root) {
			continue // the site's own installs read the same configuration
		}
		if tree.IsTree(u.Root) {
			t.roots = append(t.roots, u.Root)
			t.finders = append(t.finders, ownFinder(u.Root))
			continue
		}
		store, err := spackstore.Open(u.Root, c, reporter)
		if err != nil {
			return nil, fmt.Errorf("the upstream %s: %w", u.Name, err)
		}
		if !store.Exists() {
			reporter.Warnf("%s: the upstream %s is left out, as %s is no install tree", u.At, u.Name, u.Root)
			continue
		}
		contents, err := store.Read()
		if err != nil {
			return nil, fmt.Errorf("the upstream %s: %w", u.Name, err)
		}
		t.finders = append(t.finders, spackFinder(contents))
	}
	if len(t.finders) == 0 {
		return nil, nil
	}
	return t, nil
}

func ownFinder(root string) func(*spec.Spec) ([]Package, error) {
	return func(want *spec.Spec) (packages []Package, _ error) {
		found, err := tree.Find(root, want)
		for _, p := range found {
			packages = append(packages, Package{p.Node, p.Prefix, p.IsBuiltBySpack()})
		}
		return packages, err
	}
}

func spackFinder(contents *spackstore.Contents) func(*spec.Spec) ([]Package, error) {
	var reading sync.Mutex // the database makes its graphs on demand
	return func(want *spec.Spec) (packages []Package, _ error) {
		reading.Lock()
		defer reading.Unlock()
		nodes, err := contents.Matching([]*spec.Spec{want})
		for _, n := range nodes {
			if prefix := contents.Prefix(n); prefix != "" {
				packages = append(packages, Package{n, prefix, true})
			}
		}
		return packages, err
	}
}

// Roots returns those of the trees that are rcache's.
func (t *Trees) Roots() []string {
	if t == nil {
		return nil
	}
	return t.roots
}

func (t *Trees) installed(name string) []Package {
	return t.named.Get(name, func(string) (packages []Package) {
		for _, find := range t.finders {
			found, err := find(&spec.Spec{Name: name})
			if err != nil {
				t.progress.Warnf("an upstream's %s is left out: %v", name, err)
			}
			packages = append(packages, found...)
		}
		return packages
	})
}

func (t *Trees) locate(n *spec.Node) string {
	packages := t.installed(n.Name)
	if i := slices.IndexFunc(packages, func(p Package) bool { return p.Node.Hash == n.Hash }); i >= 0 {
		return packages[i].Prefix
	}
	return ""
}

// isWhole reports whether all that a package needs to run is still in some upstream, and says once what is not.
func (t *Trees) isWhole(n *spec.Node) bool {
	needed := tree.RunNodes([]*spec.Node{n})
	gone := slices.IndexFunc(needed, func(dep *spec.Node) bool { return t.locate(dep) == "" })
	if gone < 0 {
		return true
	}
	if _, isTold := t.warned.LoadOrStore(n.Hash, true); !isTold {
		const format = "%s is left out, as it needs %s, which no upstream has any more"
		t.progress.Warnf(format, t.locate(n), needed[gone].Short())
	}
	return false
}

// Named returns the packages of a name that can run.
func (t *Trees) Named(name string) []Package {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.installed(name)), func(p Package) bool { return !t.isWhole(p.Node) })
}

// Borrow returns the prefixes of those of some nodes that an upstream has, with all that they need to run.
func (t *Trees) Borrow(nodes []*spec.Node) tree.Borrowed {
	if t == nil {
		return nil
	}
	borrowed := tree.Borrowed{}
	for _, n := range nodes {
		if n.External == nil && t.locate(n) != "" && t.isWhole(n) {
			borrowed[buildcache.RefOf(n).Folder()] = t.locate(n)
		}
	}
	return borrowed
}
