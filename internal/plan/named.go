package plan

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file says what a command line names, for the commands that read no recipe.

// OneSpec reads a command line that must hold exactly one spec.
func OneSpec(args []string) (*spec.Spec, error) {
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) != 1 {
		return nil, fmt.Errorf("%q is %d specs; give one", strings.Join(args, " "), len(specs))
	}
	return specs[0], nil
}

// Wanted returns the specs in args or in the environment or, if that has a lock, their roots in it.
func Wanted(w *workspace.Workspace, args []string) ([]*spec.Spec, *spec.Lock, error) {
	specs, err := w.Config.ParseSpecs(args)
	if err != nil {
		return nil, nil, err
	}
	lock, err := EnvironmentLock(w)
	if err != nil {
		return nil, nil, err
	}
	env := w.Config.Environment
	switch {
	case lock != nil && len(specs) == 0:
		return nil, lock, CheckLockCovers(env, lock)
	case lock != nil:
		part, err := partOfLock(env, lock, specs)
		return nil, part, err
	case len(specs) > 0:
	case env == nil:
		return nil, nil, errors.New("name the packages to install, or give an environment with -e")
	case len(env.Specs) == 0:
		return nil, nil, fmt.Errorf("the environment %s has no specs", w.Options.Environment)
	default:
		specs = env.Specs
	}
	for _, s := range specs {
		if s.Name == "" && s.Hash == "" {
			return nil, nil, fmt.Errorf("%q names no package; start it with a name or a /hash", s)
		}
	}
	return specs, nil, nil
}

// partOfLock returns a lock whose roots are all the nodes of the environment's that satisfy some specs.
func partOfLock(env *config.Environment, lock *spec.Lock, specs []*spec.Spec) (*spec.Lock, error) {
	nodes := spec.PostOrder(spec.AllTypes, lock.Nodes()...)
	part := &spec.Lock{PackageInputs: lock.PackageInputs}
	for _, want := range specs {
		before := len(part.Roots)
		for _, n := range nodes {
			matches, err := n.Matches(want)
			if err != nil {
				return nil, err
			}
			if matches {
				part.Roots = append(part.Roots, spec.Root{Spec: &spec.Spec{Name: n.Name, Hash: n.Hash}, Node: n})
			}
		}
		if len(part.Roots) == before {
			return nil, fmt.Errorf("%s has no %s", env.Lock, want)
		}
	}
	return part, nil
}

// Selection names every entry that matches a spec in args. With an environment, which
// must be locked, it names what they match in its lock, or without any all its roots.
func Selection(w *workspace.Workspace, args []string) (maintain.Selection, error) {
	env := w.Config.Environment
	if env == nil {
		specs, err := w.Config.ParseSpecs(args)
		return maintain.Selection{Specs: specs}, err
	}
	_, lock, err := Wanted(w, args)
	if lock != nil && len(lock.Roots) > 0 {
		return maintain.Selection{Nodes: lock.Nodes()}, err
	}
	if lock == nil && err != nil && disk.Exists(env.Lock) {
		return maintain.Selection{}, err
	}
	return maintain.Selection{}, fmt.Errorf("%s is missing or empty; run `rcache resolve -e %s` first",
		env.Lock, w.Options.Environment)
}

// Graphs reads one side of a comparison: a lock, the folder of an environment, or a spec that picks a cache entry.
func Graphs(ctx context.Context, w *workspace.Workspace, arg string) (*spec.Lock, error) {
	_, statErr := os.Stat(arg)
	if statErr == nil {
		return ReadLock(arg)
	}
	want, err := spec.Parse(arg)
	if err != nil || want.Namespace != "" || want.Name+want.Hash == "" {
		return nil, statErr
	}
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	root, err := NewestGraph(ctx, caches, want)
	if err != nil {
		return nil, err
	}
	lock := &spec.Lock{Roots: []spec.Root{{Node: root}}}
	return lock, RecordCachedInputs(ctx, lock, caches)
}

// NewestGraph returns the graph of the newest entry that matches a spec.
func NewestGraph(ctx context.Context, caches buildcache.Set, want *spec.Spec) (*spec.Node, error) {
	entry, err := caches.Newest(ctx, want, func(*buildcache.Manifest) error { return nil })
	if err != nil {
		return nil, err
	}
	return entry.Node(ctx)
}

// RecordCachedInputs adds to a lock what the caches say that its nodes were built from.
func RecordCachedInputs(ctx context.Context, lock *spec.Lock, caches buildcache.Set) error {
	const parallelLookups = 32
	var mu sync.Mutex
	nodes := spec.Distinct(spec.PostOrder(spec.AllTypes, lock.Nodes()...))
	return parallel.ForEach(ctx, parallelLookups, nodes, func(ctx context.Context, n *spec.Node) error {
		entry, err := caches.Entry(ctx, buildcache.RefOf(n))
		if errors.Is(err, cache.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		return RecordEntryInputs(ctx, lock, n, entry)
	})
}
