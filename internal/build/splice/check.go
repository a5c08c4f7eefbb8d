package splice

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/spec"
)

// A check is what is found out about one spliced node.
type check struct {
	node, base *spec.Node
	entry      *buildcache.Entry // of base
	closure    []*spec.Node      // all that node needs to run
	changes    []*change

	counterparts map[string]*spec.Node // as in [buildcache.Publisher.Derive]
	externals    []buildcache.ExternalLibrary
	faults       []string
	warnings     []string
	supersedes   bool // a cache has an entry of the node's hash, with other files or none
}

// A change is one dependency that gives way to other files.
type change struct {
	old, now *spec.Node // now is nil if the dependency is dropped
	was, is  *contents  // was is nil if the old files cannot be had
	isUsed   bool       // a file of the package loads a library of it, or takes a symbol from one
}

func (c *check) refuse(format string, args ...any) {
	fault := fmt.Sprintf("%s: ", c.entry.Ref) + fmt.Sprintf(format, args...)
	if !slices.Contains(c.faults, fault) {
		c.faults = append(c.faults, fault)
	}
}

func (c *check) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// describe names a dependency in a message.
func describe(node *spec.Node) string {
	if node.External == nil {
		return node.Short()
	}
	return fmt.Sprintf("%s@%s in %s", node.Name, node.Version, node.External.Prefix)
}

// check finds all that speaks against running the files of base with the dependencies of node.
func (s *Splicer) check(ctx context.Context, node, base *spec.Node) (*check, error) {
	entry, err := s.entry(ctx, base)
	if err != nil {
		return nil, err
	}
	if err := entry.Withdrawal(); err != nil {
		return nil, err
	}
	c := &check{node: node, base: base, entry: entry, counterparts: spec.Counterparts(base, node)}
	c.closure = spec.PostOrder(spec.Link|spec.Run, node.Direct(spec.Link|spec.Run)...)
	if err := s.findChanges(ctx, c); err != nil {
		return nil, err
	}
	recorded, _, err := entry.ExternalLibraries(ctx)
	if err != nil {
		return nil, err
	}
	err = s.unpacked(ctx, entry, func(dir string, prefixes []buildcache.Prefix) error {
		files, err := readTree(dir, prefixes, false)
		if err != nil {
			return err
		}
		s.contents.Set(contentsKey{hash: base.Hash}, files)
		loader := s.newLoader(ctx, c)
		if err := c.checkLinks(loader, files, recorded); err != nil {
			return err
		}
		c.checkPointers(loader, files)
		c.completeCounterparts(prefixes)
		c.checkNamed(prefixes)
		return c.checkStatic(dir)
	})
	if err != nil {
		return nil, err
	}
	return c, c.checkRoom(ctx, s.Root)
}

// findChanges lists the dependencies, direct or not, whose files are no longer the same.
func (s *Splicer) findChanges(ctx context.Context, c *check) (err error) {
	for _, old := range spec.PostOrder(spec.Link|spec.Run, c.base.Direct(spec.Link|spec.Run)...) {
		now := c.counterparts[old.Hash]
		// An external that leaves the graph stays on the disk.
		if now == nil && old.External != nil || now != nil && s.hasSameFiles(ctx, old, now) {
			continue
		}
		change := &change{old: old, now: now, is: &contents{}}
		change.was, err = s.contentsOf(ctx, old, true)
		if err == nil && now != nil {
			change.is, err = s.contentsOf(ctx, now, change.was == nil)
		}
		switch {
		case err != nil:
			return err
		case change.is == nil && now.External != nil:
			return fmt.Errorf("cannot check the external %s, as that folder is not on this machine", describe(now))
		case change.is == nil:
			return fmt.Errorf("%s is withdrawn, or not in %s", now.Short(), s.Caches)
		}
		c.changes = append(c.changes, change)
	}
	return nil
}

// hasSameFiles reports whether two nodes differ in no more than their names and their dependencies.
func (s *Splicer) hasSameFiles(ctx context.Context, a, b *spec.Node) bool {
	if a.External != nil || b.External != nil {
		return placeOf(a, "") == placeOf(b, "")
	}
	if a.BuiltAs().Hash == b.BuiltAs().Hash {
		return true
	}
	first, firstErr := s.entry(ctx, s.baseOf(a))
	second, secondErr := s.entry(ctx, s.baseOf(b))
	if firstErr != nil || secondErr != nil || second.Withdrawn != "" {
		return false // whoever reads their files will tell why
	}
	return first.MadeBy().Is(second.MadeBy()) || !first.Content.IsZero() && first.Content == second.Content
}

// completeCounterparts covers the other prefixes that the files name. One that only served to build, or that a
// splice has dropped, stays as it is. One that an earlier splice has dropped may be back under its name.
func (c *check) completeCounterparts(prefixes []buildcache.Prefix) {
	var built []*spec.Node
	if c.base.BuildSpec() != nil {
		built = spec.PostOrder(spec.Link|spec.Run, c.base.BuildSpec())
	}
	for _, p := range prefixes {
		if p.Hash == "" || c.counterparts[p.Hash] != nil {
			continue
		}
		c.counterparts[p.Hash] = &spec.Node{Name: p.Name, Version: p.Version, Hash: p.Hash}
		wasNeeded := slices.ContainsFunc(built, func(n *spec.Node) bool { return n.Hash == p.Hash })
		back := slices.IndexFunc(c.closure, func(n *spec.Node) bool { return n.Name == p.Name })
		if wasNeeded && back >= 0 {
			c.counterparts[p.Hash] = c.closure[back]
		}
	}
}

// checkNamed refuses to replace an external whose path in the files is absent, or is not its own.
func (c *check) checkNamed(prefixes []buildcache.Prefix) {
	for _, change := range c.changes {
		if change.old.External == nil {
			continue
		}
		prefix := filepath.Clean(change.old.External.Prefix)
		isNamed := slices.ContainsFunc(prefixes, func(p buildcache.Prefix) bool { return p.Place() == prefix })
		sharer := slices.IndexFunc(c.closure, func(n *spec.Node) bool {
			return n.External != nil && filepath.Clean(n.External.Prefix) == prefix
		})
		switch {
		case isNamed && sharer >= 0:
			c.refuse("its files name %s for both %s and %s, so one cannot move without the other",
				prefix, change.old.Name, c.closure[sharer].Name)
		case !isNamed && buildcache.IsSystemPrefix(prefix) && c.hasEdge(change, spec.Link|spec.Run):
			c.refuse("it was built with %s, so its files hold no path to that which could be replaced",
				describe(change.old))
		}
	}
}

// hasEdge reports whether the package itself depends on what is replaced, in any of some ways.
func (c *check) hasEdge(change *change, types spec.DepTypes) bool {
	return slices.ContainsFunc(c.base.Deps, func(d spec.Dep) bool {
		return d.Node.Hash == change.old.Hash && d.Types.Has(types)
	})
}

// checkStatic refuses a package that has the old code in its own files, which are in dir.
func (c *check) checkStatic(dir string) error {
	for _, change := range c.changes {
		if change.now == nil {
			continue
		}
		// Without the old files, the new ones are the best guess at what they were.
		like := change.was
		if like == nil {
			like = change.is
		}
		isLinkedOnly := c.hasEdge(change, spec.Link) && !change.isUsed
		if like.archives == nil && !isLinkedOnly {
			continue
		}
		search, err := like.archives.search(dir)
		if err != nil {
			return err
		}
		old := describe(change.old)
		hasShared := len(like.libraries) > 0
		switch {
		case search.found != "":
			c.refuse("%s was linked statically: %s", old, search.found)
		case !isLinkedOnly || !search.hasCode:
		case like.archives != nil && (search.hasStripped || like.archives.hasNoMachineCode || !hasShared):
			c.refuse("it links %s and loads no library of it, so %s must have been linked statically",
				old, like.archives.first)
		case change.was == nil && hasShared:
			c.refuse("it links %s, whose files are gone, and loads no library of the replacement: "+
				"the old one had another soname, or was linked statically", old)
		case like.archives == nil && !hasShared && like.hasHeaders:
			c.refuse("%s has only headers, so its code is compiled in as if it were linked statically", old)
		}
	}
	return nil
}

// checkRoom refuses new prefixes that are too long for the files: under root if
// the old ones fit there, and otherwise even under the shortest root.
func (c *check) checkRoom(ctx context.Context, root string) error {
	const shortestRoot = "/a"
	i := slices.IndexFunc(c.changes, func(change *change) bool { return change.mayNeedRoom(root) })
	if i < 0 {
		return nil
	}
	if root == "" || c.misfitUnder(ctx, root, nil) != nil {
		root = shortestRoot
	}
	misfit := c.misfitUnder(ctx, root, c.counterparts)
	if misfit != nil && c.misfitUnder(ctx, root, nil) == nil {
		c.refuse("the new prefix %s is %d characters too long for %s",
			placeOf(c.changes[i].now, root), misfit.Excess, misfit.Place)
	}
	return ctx.Err()
}

// mayNeedRoom reports whether the new prefix may be longer than the old one, under this root or another.
func (c *change) mayNeedRoom(root string) bool {
	if c.now == nil {
		return false
	}
	return c.old.External != nil || c.now.External != nil || len(placeOf(c.now, root)) > len(placeOf(c.old, root))
}

// placeOf returns the prefix of a node in a tree.
func placeOf(node *spec.Node, root string) string {
	if node.External != nil {
		return filepath.Clean(node.External.Prefix)
	}
	return filepath.Join(root, buildcache.RefOf(node).Folder())
}

// misfitUnder says why the files could not be installed under a root, with counterparts in their places.
func (c *check) misfitUnder(ctx context.Context, root string, counterparts map[string]*spec.Node) *buildcache.FitError {
	_, err := c.entry.Prepare(ctx, func(p buildcache.Prefix) string {
		isOfPackage := p.Role == buildcache.DependencyPrefix || p.Role == buildcache.ExternalPrefix
		switch now := counterparts[p.Hash]; {
		case isOfPackage && now != nil && now.Hash != p.Hash:
			return placeOf(now, root)
		case p.Role == buildcache.OwnPrefix, p.Role == buildcache.DependencyPrefix:
			return filepath.Join(root, p.Folder())
		case p.Role == buildcache.RootPrefix:
			return root
		}
		return p.Place()
	})
	misfit, _ := errors.AsType[*buildcache.FitError](err) // the entry has just been read, so no other error is likely
	return misfit
}
