package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/spec"
)

// lockedRoots returns what args name in the environment's lock, or all its roots.
// It returns nil if there is no environment.
func (w *Workspace) lockedRoots(args []string) ([]*spec.Node, error) {
	env := w.Config.Environment
	if env == nil {
		return nil, nil
	}
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, err
	}
	switch lock, err := w.Lock(); {
	case err != nil:
		return nil, err
	case lock == nil || len(lock.Roots) == 0:
		return nil, fmt.Errorf("%s is missing or empty; run `rcache resolve -e %s` first", env.Lock, w.Options.Environment)
	case len(specs) == 0:
		return lock.Nodes(), checkLockCovers(lock, env.Specs, env.Lock)
	default:
		return w.inLock(lock, specs)
	}
}

// everyMatch lists all entries that satisfy a spec in args. Each spec must have one.
func everyMatch(ctx context.Context, caches buildcache.Set, args []string) (refs []buildcache.Ref, err error) {
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return nil, errors.New("name the packages, give an environment with -e, or take every entry with --all")
	}
	for _, want := range specs {
		listed, err := caches.Search(ctx, want)
		if err != nil {
			return nil, err
		}
		if len(listed) == 0 {
			return nil, &buildcache.MissingError{Wanted: []string{want.String()}, Caches: caches}
		}
		if want.Hash != "" && len(listed) > 1 {
			return nil, fmt.Errorf("/%s is the start of several hashes; give more of it", want.Hash)
		}
		refs = append(refs, listedRefs(listed)...)
	}
	return refs, nil
}

func listedRefs(listed []buildcache.Listed) (refs []buildcache.Ref) {
	for _, l := range listed {
		refs = append(refs, l.Ref)
	}
	return refs
}

// builtRefs names the nodes that are not external.
func builtRefs(nodes []*spec.Node) (refs []buildcache.Ref) {
	for _, n := range nodes {
		if n.External == nil {
			refs = append(refs, buildcache.RefOf(n))
		}
	}
	return refs
}

// entriesInFlight is how many entries are read or signed at once.
const entriesInFlight = 32

// A Subjects says which entries a command on signatures is about, beside its specs.
type Subjects struct {
	All    bool // every entry of the cache
	NoDeps bool // not what the named entries need to run
}

// subjects opens the entries that args or the environment name, and then their
// dependencies as far as the caches have them. It returns all that it can open.
func (w *Workspace) subjects(ctx context.Context, caches buildcache.Set, args []string, o Subjects) ([]*buildcache.Entry, error) {
	named, implied, err := w.subjectRefs(ctx, caches, args, o)
	if err != nil {
		return nil, err
	}
	var entries []*buildcache.Entry
	var faults []error
	seen := map[string]bool{}
	open := func(refs []buildcache.Ref, needed bool) {
		refs = slices.DeleteFunc(refs, func(ref buildcache.Ref) bool {
			again := seen[ref.Hash]
			seen[ref.Hash] = true
			return again
		})
		opened, errs := parallel.Attempt(entriesInFlight, refs, func(ref buildcache.Ref) (*buildcache.Entry, error) { return caches.Entry(ctx, ref) })
		for i, err := range errs {
			switch {
			case err == nil && opened[i].Foreign != nil:
				w.notef("%s is in Spack's format, which has no sigstore signatures", opened[i].Ref)
			case err == nil:
				entries = append(entries, opened[i])
			case needed || !errors.Is(err, cache.ErrNotFound):
				faults = append(faults, err)
			}
		}
	}
	open(named, true)
	if implied == nil && !o.All && !o.NoDeps {
		whole := slices.DeleteFunc(slices.Clone(entries), func(e *buildcache.Entry) bool { return e.Withdrawn != "" })
		graphs, errs := parallel.Attempt(entriesInFlight, whole, func(e *buildcache.Entry) (*spec.Node, error) { return e.Node(ctx) })
		for i, err := range errs {
			if faults = append(faults, err); err == nil {
				implied = append(implied, builtRefs(spec.PostOrder(spec.Link|spec.Run, graphs[i]))...)
			}
		}
	}
	open(implied, false)
	return entries, errors.Join(faults...)
}

// subjectRefs returns the entries that must exist and, from a lock, those that may.
func (w *Workspace) subjectRefs(ctx context.Context, caches buildcache.Set, args []string, o Subjects) (named, implied []buildcache.Ref, err error) {
	if o.All {
		if len(args) > 0 || w.Config.Environment != nil {
			return nil, nil, errors.New("--all takes no specs and no environment")
		}
		listed, err := caches.List(ctx, nil)
		if err == nil && len(listed) == 0 {
			err = fmt.Errorf("no entries in %s", caches)
		}
		return listedRefs(listed), nil, err
	}
	switch roots, err := w.lockedRoots(args); {
	case err != nil:
		return nil, nil, err
	case roots != nil && o.NoDeps:
		return builtRefs(roots), nil, nil
	case roots != nil:
		return builtRefs(roots), builtRefs(spec.PostOrder(spec.AllTypes, roots...)), nil
	}
	named, err = everyMatch(ctx, caches, args)
	return named, nil, err
}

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
