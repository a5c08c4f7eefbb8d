package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/internal/disk"
	"rcache/internal/progress"
	"rcache/spec"
)

// A Remover takes packages out of a tree.
type Remover struct {
	Layout
	Progress *progress.Reporter
	DryRun   bool
}

// needs returns the hashes of all that a package runs with, and its own.
func (i Installed) needs() (hashes []string) {
	for _, node := range spec.PostOrder(spec.Link|spec.Run, i.Node) {
		hashes = append(hashes, node.Hash)
	}
	return hashes
}

// Uninstall removes packages. If others need them it fails, or with dependents removes those too.
func (r *Remover) Uninstall(ctx context.Context, packages []Installed, dependents bool) ([]Installed, error) {
	named := map[string]Installed{}
	for _, p := range packages {
		named[p.Node.Hash] = p
	}
	return r.remove(ctx, func(all []Installed) (doomed []Installed, err error) {
		var inTheWay string
		for _, p := range all {
			_, isNamed := named[p.Node.Hash]
			needs := p.needs()
			switch i := slices.IndexFunc(needs, func(hash string) bool { return named[hash].Node != nil }); {
			case isNamed || i >= 0 && dependents:
				doomed = append(doomed, p)
			case i >= 0:
				inTheWay += fmt.Sprintf("\n  %s needs %s", p.Ref(), named[needs[i]].Ref())
			}
		}
		if inTheWay != "" {
			return nil, fmt.Errorf("nothing was uninstalled, as other packages would break; --dependents removes them too:%s", inTheWay)
		}
		return doomed, nil
	})
}

// Collect removes what no explicit package, and none of keep, needs.
func (r *Remover) Collect(ctx context.Context, keep []*spec.Node) ([]Installed, error) {
	return r.remove(ctx, func(all []Installed) ([]Installed, error) {
		roots := slices.Clone(keep)
		for _, p := range all {
			if p.Explicit {
				roots = append(roots, p.Node)
			}
		}
		needed := map[string]bool{}
		for _, node := range spec.PostOrder(spec.Link|spec.Run, roots...) {
			needed[node.Hash] = true
		}
		return slices.DeleteFunc(all, func(p Installed) bool { return needed[p.Node.Hash] }), nil
	})
}

// remove returns what it has removed, also after an error.
func (r *Remover) remove(ctx context.Context, choose func(all []Installed) ([]Installed, error)) ([]Installed, error) {
	if r.DryRun || !disk.Exists(filepath.Join(r.Root, recordsFolder)) {
		return r.doomed(choose)
	}
	removed, trash, err := r.moveToTrash(ctx, choose)
	var group errgroup.Group
	group.SetLimit(parallelPulls)
	for _, dir := range trash {
		group.Go(func() error { return RemoveTree(dir) })
	}
	if err := group.Wait(); err != nil {
		r.Progress.Warnf("%v; the files' owner can free the space with `rcache clean`", err)
	}
	return removed, r.explainDenial(err)
}

// doomed puts dependents first, so that whatever a kill leaves can still run.
func (r *Remover) doomed(choose func(all []Installed) ([]Installed, error)) ([]Installed, error) {
	all, err := Find(r.Root, &spec.Spec{})
	if err != nil {
		return nil, err
	}
	doomed, err := choose(all)
	weights := map[*spec.Node]int{}
	for _, p := range doomed {
		weights[p.Node] = len(p.needs())
	}
	slices.SortStableFunc(doomed, func(a, b Installed) int { return cmp.Compare(weights[b.Node], weights[a.Node]) })
	return doomed, err
}

// moveToTrash leaves the slow part, deleting, for when the tree is unlocked.
func (r *Remover) moveToTrash(ctx context.Context, choose func(all []Installed) ([]Installed, error)) (removed []Installed, trash []string, err error) {
	lock, err := r.lockTree(ctx, r.Progress.Printf)
	if err != nil {
		return nil, nil, err
	}
	defer lock.Release()
	doomed, err := r.doomed(choose)
	g, grantErr := r.SharedGrant()
	if err := cmp.Or(err, grantErr, lock.Check()); err != nil {
		return nil, nil, err
	}
	for _, p := range doomed {
		dir := filepath.Join(r.Root, stagingFolder, stagedMark+uniqueName())
		trash = append(trash, dir)
		if err = g.MakeFolder(dir); err == nil {
			err = r.moveAway(p.Ref(), dir)
		}
		if err != nil {
			return removed, trash, fmt.Errorf("%s: %w", p.Ref(), err)
		}
		removed = append(removed, p)
	}
	return removed, trash, nil
}

// Mark says whether packages were asked for, which keeps them from Collect.
func (r *Remover) Mark(ctx context.Context, packages []Installed, explicit bool) error {
	lock, err := r.lockTree(ctx, r.Progress.Printf)
	if err != nil {
		return r.explainDenial(err)
	}
	defer lock.Release()
	for _, p := range packages {
		err = errors.Join(err, r.setExplicit(p.Ref(), explicit))
	}
	return r.explainDenial(err)
}
