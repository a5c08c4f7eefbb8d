package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// readRoots returns the roots of locks, each a file or the folder of an environment.
func readRoots(paths []string) (roots []*spec.Node, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, "spack.lock")
		}
		lock, err := ReadLock(path)
		if err != nil {
			return nil, err
		}
		if len(lock.Roots) == 0 {
			return nil, fmt.Errorf("%s locks no package", path)
		}
		roots = append(roots, lock.Nodes()...)
	}
	return roots, nil
}

// CacheToPrune opens the one cache that is named, here or with --cache. A shared cache is never pruned by default.
func (w *Workspace) CacheToPrune(named []string) (*buildcache.Cache, error) {
	named = slices.Concat(named, w.Options.Caches)
	if len(named) == 0 {
		named = w.configuredCaches()
	}
	caches, err := w.openCaches(named)
	if err != nil {
		return nil, err
	}
	if len(caches) > 1 {
		return nil, fmt.Errorf("name the one cache to prune, of %s", caches)
	}
	return caches[0], nil
}

// Prune also keeps what the environment and the locks name.
func (w *Workspace) Prune(ctx context.Context, c *buildcache.Cache, locks []string, o buildcache.PruneOptions) (buildcache.Pruned, error) {
	ofEnvironment, err := w.lockedRoots(nil)
	if err != nil {
		return buildcache.Pruned{}, err
	}
	ofLocks, err := readRoots(locks)
	if err != nil {
		return buildcache.Pruned{}, err
	}
	o.Locked = slices.Concat(o.Locked, ofEnvironment, ofLocks)
	if err := w.checkIsCache(ctx, c); errors.Is(err, errNoEntries) {
		w.Progress().Printf("warning: %v", err) // its first push may be about to start
		return buildcache.Pruned{}, nil
	}
	task := w.Progress().Start("prune", 0)
	defer task.Done()
	return c.Prune(ctx, o)
}

var errNoEntries = errors.New("no entries")

// checkIsCache keeps a mistyped location from passing for an empty cache.
func (w *Workspace) checkIsCache(ctx context.Context, c *buildcache.Cache) error {
	if _, err := c.Store.Stat(ctx, buildcache.Landmark); err == nil || w.isAt(c, w.Home.Cache) {
		return nil
	}
	for _, err := range c.Store.List(ctx, buildcache.Folder) {
		if !errors.Is(err, cache.ErrNoListing) {
			return err
		}
	}
	return fmt.Errorf("%w in %s, in rcache's format", errNoEntries, c)
}

// YankOptions say why entries are withdrawn, and where and by whom.
type YankOptions struct {
	PushOptions
	Reason string
	All    bool // a spec may match several entries
}

// Yank publishes a withdrawal for the entry that each spec in args names. Nothing is written unless all specs are good.
func (w *Workspace) Yank(ctx context.Context, args []string, o YankOptions) ([]*buildcache.Entry, error) {
	const longestReason = 1000
	if strings.TrimSpace(o.Reason) == "" || len(o.Reason) > longestReason || strings.ContainsFunc(o.Reason, unicode.IsControl) {
		return nil, fmt.Errorf("--reason must be one line of text, of at most %d bytes", longestReason)
	}
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return nil, errors.New("name the entry to withdraw: rcache yank SPEC --reason TEXT")
	}
	o.To = cmp.Or(o.To, w.cacheLocations()[0])
	to, err := w.destination(o.PushOptions, w.cacheLocations())
	if err != nil {
		return nil, err
	}
	signer, err := to.Signer()
	if err != nil {
		return nil, err
	}
	var refs []buildcache.Ref
	for _, want := range specs {
		matches, err := yankable(ctx, to.Search, want, o.All)
		if err != nil {
			return nil, err
		}
		refs = append(refs, matches...)
	}
	var withdrawals []*buildcache.Entry
	for _, ref := range refs {
		e, err := to.Search.Entry(ctx, ref)
		if err != nil || e.Cache != to.Push || e.Withdrawn != o.Reason {
			if e, err = to.Push.Withdraw(ctx, ref, o.Reason, signer, to.Search); err != nil {
				return withdrawals, err
			}
		}
		withdrawals = append(withdrawals, e)
	}
	w.noteMissingSigners(ctx, o.To, refs[0])
	return withdrawals, spackcache.Withdraw(ctx, to.Push, refs)
}

// noteMissingSigners speaks up if the cache's readers will not believe what was just written to it.
func (w *Workspace) noteMissingSigners(ctx context.Context, location string, ref buildcache.Ref) {
	if asRead, err := w.openCaches([]string{location}); err == nil {
		if _, err := asRead[0].Entry(ctx, ref); errors.Is(err, verify.ErrTooFewSigners) || errors.Is(err, verify.ErrUnsigned) {
			w.notef("until `rcache sign` adds the signatures that this cache needs, a withdrawal does not overrule copies in other caches")
		}
	}
}

// yankable returns the entries that satisfy want. Those that are withdrawn count only if there is no other.
func yankable(ctx context.Context, caches buildcache.Set, want *spec.Spec, several bool) ([]buildcache.Ref, error) {
	const mostShown = 20
	listed, err := caches.Search(ctx, want)
	if err != nil {
		return nil, err
	}
	withdrawn := caches.Withdrawals(ctx, listed)
	if len(withdrawn) < len(listed) || buildcache.NeedsGraph(want) {
		listed = slices.DeleteFunc(listed, func(l buildcache.Listed) bool { return withdrawn[l.Hash] != nil })
	}
	if len(listed) == 0 {
		return nil, &buildcache.MissingError{Wanted: []string{want.String()}, Caches: caches}
	}
	if len(listed) > 1 && !several {
		var choices strings.Builder
		for _, l := range listed[:min(len(listed), mostShown)] {
			fmt.Fprintf(&choices, "\n  %s", l.Ref)
		}
		return nil, fmt.Errorf("%s matches %d entries; add a version, a variant or a hash, or withdraw them all with --all:%s", want, len(listed), &choices)
	}
	return listedRefs(listed), nil
}

// An Offer is a listed entry, with the reason if it is withdrawn.
type Offer struct {
	buildcache.Listed
	Withdrawn string `json:"withdrawn,omitempty"`
}

// Offers is List with the withdrawals marked.
func (w *Workspace) Offers(ctx context.Context, args []string) ([]Offer, error) {
	listed, err := w.List(ctx, args)
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	withdrawals := caches.Withdrawals(ctx, listed)
	offers := make([]Offer, len(listed))
	for i, l := range listed {
		if offers[i].Listed = l; withdrawals[l.Hash] != nil {
			offers[i].Withdrawn = withdrawals[l.Hash].Withdrawn
		}
	}
	return offers, nil
}
