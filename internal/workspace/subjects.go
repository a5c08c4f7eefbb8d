package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/spec"
)

// lockedRoots returns what args name in the environment's lock, or all its roots.
// It returns nil if there is no environment.
func (w *Workspace) lockedRoots(args []string) ([]*spec.Node, error) {
	env := w.Config.Environment
	if env == nil {
		return nil, nil
	}
	specs, err := w.parseSpecs(args)
	if err != nil {
		return nil, err
	}
	switch lock, err := w.Lock(); {
	case err != nil:
		return nil, err
	case lock == nil || len(lock.Roots) == 0:
		return nil, fmt.Errorf("%s is missing or empty; run `rcache resolve -e %s` first", env.Lock, w.Options.Environment)
	case len(specs) == 0:
		return lock.Nodes(), w.checkLockCovers(lock)
	default:
		return w.inLock(lock, specs)
	}
}

// selection names every entry that matches a spec in args. With an environment it
// names what they match in its lock, or all its roots.
func (w *Workspace) selection(args []string) (named buildcache.Selection, err error) {
	if named.Nodes, err = w.lockedRoots(args); err == nil && named.Nodes == nil {
		named.Specs, err = w.parseSpecs(args)
	}
	return named, err
}

func namesNothing(s buildcache.Selection) bool { return len(s.Specs)+len(s.Nodes)+len(s.Refs) == 0 }

func listedRefs(listed []buildcache.Listed) (refs []buildcache.Ref) {
	for _, l := range listed {
		refs = append(refs, l.Ref)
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
	if o.All && (len(args) > 0 || w.Config.Environment != nil) {
		return nil, errors.New("--all takes no specs and no environment")
	}
	named, err := w.selection(args)
	if err != nil {
		return nil, err
	}
	if o.All {
		listed, err := caches.List(ctx, nil)
		if len(listed) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("no entries in %s", caches))
		}
		named.Refs = listedRefs(listed)
	}
	if namesNothing(named) {
		return nil, errors.New("name the packages, give an environment with -e, or take every entry with --all")
	}
	named.NoDeps, named.BuildDeps, named.Partial = o.NoDeps || o.All, named.Nodes != nil, true
	entries, err := caches.Select(ctx, named)
	return slices.DeleteFunc(entries, func(e *buildcache.Entry) bool {
		if e.Foreign != nil {
			w.notef("%s is in Spack's format, which has no sigstore signatures", e.Ref)
		}
		return e.Foreign != nil
	}), err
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
