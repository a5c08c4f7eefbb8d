package tree

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/host/linkcheck"
	"rcache/internal/parallel"
	"rcache/spec"
)

// Externals finds, on this machine, the externals that packages were built against.
type Externals struct {
	// Given has the prefixes that the user named, by package or virtual. No other is tried for those.
	Given map[string]string
	// Configured returns what the site's configuration lists for a package or a virtual.
	Configured func(name string) []LocalExternal
	// System returns the folders in which the loader finds libraries unasked.
	System func() []string

	libraries parallel.Memo[string, externalLibraries]   // by hash
	symbols   parallel.Memo[string, linkcheck.Symbols]   // by path
	versions  parallel.Memo[string, []string]            // by path
	trees     parallel.Memo[string, map[string][]string] // by root
}

// A LocalExternal is an external that this machine's configuration lists.
type LocalExternal struct {
	Name     string
	Versions spec.VersionList
	Prefix   string
}

// A dependent is a package that may need externals.
type dependent struct {
	node            *spec.Node
	entry           *buildcache.Entry
	forOtherMachine bool
	externalLibraries
}

type externalLibraries struct {
	libraries []buildcache.ExternalLibrary
	recorded  bool
}

// A place is one prefix of the builder, and the externals that it held.
type place struct {
	prefix string
	nodes  []*spec.Node
	names  []string // of those, and of the virtuals that they provide
}

func (p *place) String() string { return p.nodes[0].Name + "@" + p.nodes[0].Version.String() }

// A mapping takes an external from the builder's prefix to one here.
type mapping struct {
	name, from, to string
	inferred       bool // neither given, nor what these packages were installed with
}

// placesOf gathers the externals on the edges of some nodes by prefix, in order.
func placesOf(nodes []*spec.Node) []*place {
	byPrefix := map[string]*place{}
	for _, n := range spec.PostOrder(spec.AllTypes, nodes...) {
		for _, d := range n.Deps {
			if d.Node.External == nil || d.Node.External.Prefix == "" {
				continue
			}
			prefix := filepath.Clean(d.Node.External.Prefix)
			p := cmp.Or(byPrefix[prefix], &place{prefix: prefix})
			byPrefix[prefix] = p
			if !slices.ContainsFunc(p.nodes, func(known *spec.Node) bool { return known.Hash == d.Node.Hash }) {
				p.nodes = append(p.nodes, d.Node)
			}
			for _, name := range append([]string{d.Node.Name}, d.Virtuals...) {
				if !slices.Contains(p.names, name) {
					p.names = append(p.names, name)
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(byPrefix), func(a, b *place) int { return cmp.Compare(a.prefix, b.prefix) })
}

// checkAllUsed refuses a given name that no external has, which is likely misspelt. x may be nil.
func (x *Externals) checkAllUsed(roots []*spec.Node) error {
	if x == nil || len(x.Given) == 0 {
		return nil
	}
	var names []string
	for _, p := range placesOf(roots) {
		names = append(names, p.names...)
	}
	slices.Sort(names)
	for _, name := range slices.Sorted(maps.Keys(x.Given)) {
		if !slices.Contains(names, name) {
			const message = "--external %s: these packages have no such external; they have %v"
			return fmt.Errorf(message, name, slices.Compact(names))
		}
	}
	return nil
}

// place decides where each external of some packages is, and lists what it lacks there.
// All packages get the same prefix for it, since a program can load only one MPI.
func (x *Externals) place(ctx context.Context, root string, users []*dependent) ([]fault, []mapping, error) {
	if err := x.readLibraries(ctx, users); err != nil {
		return nil, nil, err
	}
	nodes := make([]*spec.Node, len(users))
	for i, u := range users {
		nodes[i] = u.node
	}
	var faults []fault
	var mappings []mapping
	for _, p := range placesOf(nodes) {
		given, err := x.given(p)
		if err != nil {
			return nil, nil, err
		}
		if given != "" {
			for _, f := range x.faultsAt(given, p, users) {
				f.err = givenError{f.err}
				faults = append(faults, f)
			}
			mappings = append(mappings, mapping{p.String(), p.prefix, given, false})
			continue
		}
		usual := usedBy(users, root, p)
		to, lacks := x.search(cmp.Or(usual, p.prefix), x.candidates(usual, root, p, users), p, users)
		faults = append(faults, lacks...)
		if to != p.prefix || usual != "" {
			mappings = append(mappings, mapping{p.String(), p.prefix, to, to != usual})
		}
	}
	return faults, mappings, nil
}

// A givenError is a fault of a prefix that the user named.
type givenError struct{ error }

func (x *Externals) readLibraries(ctx context.Context, users []*dependent) error {
	var group errgroup.Group
	group.SetLimit(parallel.Width(parallelPulls))
	for _, u := range users {
		if _, recorded := u.entry.Blobs[buildcache.ExternalsBlob]; !recorded {
			continue
		}
		group.Go(func() (err error) {
			u.externalLibraries, err = x.libraries.Try(u.entry.Hash, func() (l externalLibraries, err error) {
				l.libraries, l.recorded, err = u.entry.ExternalLibraries(ctx)
				return l, err
			})
			return err
		})
	}
	return group.Wait()
}

// given returns the prefix that the user named for a place, or "".
func (x *Externals) given(p *place) (prefix string, err error) {
	var by string
	for _, name := range p.names {
		named := x.Given[name]
		switch {
		case named == "":
		case prefix != "" && named != prefix:
			const message = "--external %s and %s: the builder had both in %s, so they need one prefix here too"
			return "", fmt.Errorf(message, by, name, p.prefix)
		case buildcache.IsSystemPrefix(p.prefix) && named != p.prefix:
			return "", fmt.Errorf("--external %s: the builder had it in %s, so the packages hold no path to it "+
				"that could be replaced; put its libraries on LD_LIBRARY_PATH", name, p.prefix)
		default:
			prefix = named
			by = name
		}
	}
	return prefix, nil
}

// usedBy returns the other prefix that those of users which are installed have for a place, or "".
func usedBy(users []*dependent, root string, p *place) string {
	for _, u := range users {
		if _, named := u.named(p); named {
			if to := recordOf(root, u.entry.Ref).external(p.prefix); to != p.prefix {
				return to
			}
		}
	}
	return ""
}

// mappedInTree returns the other prefixes that any installed package has, by the builder's.
func mappedInTree(root string) map[string][]string {
	mapped := map[string][]string{}
	names, _ := recordNames(root) // the installer reports a tree that it cannot read
	for _, name := range names {
		if r, _ := readRecord(root, name); r != nil {
			for from, to := range r.Mapped {
				mapped[from] = append(mapped[from], to)
			}
		}
	}
	return mapped
}

// named returns how a package's files name a place, if they do.
func (u *dependent) named(p *place) (buildcache.Prefix, bool) {
	for _, prefix := range u.entry.Prefixes {
		if prefix.Role == buildcache.ExternalPrefix && prefix.Place() == p.prefix {
			return prefix, true
		}
	}
	return buildcache.Prefix{}, false
}

// candidates lists the prefixes that could stand for a place, best first.
// Another version or provider is one only if there are libraries to check it by.
func (x *Externals) candidates(usual, root string, p *place, users []*dependent) []string {
	if buildcache.IsSystemPrefix(p.prefix) {
		return []string{p.prefix}
	}
	checkable := slices.ContainsFunc(users, func(u *dependent) bool { return len(u.librariesIn(p)) > 0 })
	var same, others []string
	for _, name := range p.names {
		for _, local := range x.Configured(name) {
			isSame := slices.ContainsFunc(p.nodes, func(n *spec.Node) bool {
				return n.Name == local.Name && local.Versions.Contains(n.Version)
			})
			prefix := filepath.Clean(local.Prefix)
			switch {
			case local.Prefix == "":
			case prefix == p.prefix:
				same = slices.Insert(same, 0, prefix)
			case isSame:
				same = append(same, prefix)
			case checkable:
				others = append(others, prefix)
			}
		}
	}
	if !disk.Resolves(p.prefix) && root != "" {
		others = append(others, x.trees.Get(root, mappedInTree)[p.prefix]...)
	}
	var candidates []string
	for _, prefix := range slices.Concat([]string{usual}, same, []string{p.prefix}, others) {
		if prefix != "" && !slices.Contains(candidates, prefix) {
			candidates = append(candidates, prefix)
		}
	}
	return candidates
}

// search returns the first candidate that lacks nothing, or else the fallback with what each lacks.
func (x *Externals) search(fallback string, candidates []string, p *place, users []*dependent) (string, []fault) {
	var ofFallback, ofOthers []fault
	for _, prefix := range candidates {
		faults := x.faultsAt(prefix, p, users)
		switch {
		case !slices.ContainsFunc(faults, func(f fault) bool { return !f.minor }) && disk.Resolves(prefix):
			return prefix, faults
		case prefix == fallback:
			ofFallback = faults
		default:
			ofOthers = append(ofOthers, faults...)
		}
	}
	if !slices.ContainsFunc(ofFallback, func(f fault) bool { return !f.minor }) {
		return fallback, ofFallback
	}
	return fallback, append(ofFallback, ofOthers...)
}
