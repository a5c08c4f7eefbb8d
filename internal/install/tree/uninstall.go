package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"rcache/internal/disk"
	"rcache/internal/disk/lock"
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
	isNamed := func(hash string) bool { return named[hash].Node != nil }
	return r.remove(ctx, func(all *inventory) ([]Installed, error) {
		var doomed []Installed
		var inTheWay string
		for _, p := range all.packages {
			needs := p.needs()
			first := slices.IndexFunc(needs, isNamed)
			switch {
			case isNamed(p.Node.Hash) || first >= 0 && dependents:
				doomed = append(doomed, p)
			case first >= 0:
				inTheWay += fmt.Sprintf("\n  %s needs %s", p.Ref(), named[needs[first]].Ref())
			}
		}
		if inTheWay != "" {
			const message = "nothing was uninstalled, as other packages would break; --dependents removes them too:%s"
			return nil, fmt.Errorf(message, inTheWay)
		}
		return doomed, all.checkAllKnown()
	})
}

// Collect removes what no explicit package, and none of keep, needs.
func (r *Remover) Collect(ctx context.Context, keep []*spec.Node) ([]Installed, error) {
	return r.remove(ctx, func(all *inventory) ([]Installed, error) {
		for _, p := range all.vanished {
			if p.Explicit {
				return nil, fmt.Errorf("nothing was removed, as %s is recorded but %s is not there; "+
					"if that is meant, `rcache clean` forgets it", p.Ref(), p.Prefix)
			}
		}
		roots := slices.Clone(keep)
		for _, p := range all.packages {
			if p.Explicit {
				roots = append(roots, p.Node)
			}
		}
		needed := map[string]bool{}
		for _, node := range spec.PostOrder(spec.Link|spec.Run, roots...) {
			needed[node.Hash] = true
		}
		unneeded := slices.DeleteFunc(all.packages, func(p Installed) bool { return needed[p.Node.Hash] })
		if len(unneeded) == 0 {
			return nil, nil
		}
		return unneeded, all.checkAllKnown()
	})
}

// Empty removes every package.
func (r *Remover) Empty(ctx context.Context) ([]Installed, error) {
	return r.remove(ctx, func(all *inventory) ([]Installed, error) { return all.packages, nil })
}

// A chooseFunc says which packages are to go.
type chooseFunc func(all *inventory) ([]Installed, error)

// remove returns what it has removed, also after an error.
func (r *Remover) remove(ctx context.Context, choose chooseFunc) ([]Installed, error) {
	recorded, err := disk.Present(filepath.Join(r.Root, recordsFolder))
	if !recorded {
		return nil, err
	}
	if r.DryRun {
		return r.doomed(choose)
	}
	if err := r.setUp(r.Root); err != nil {
		return nil, r.explainDenial(err)
	}
	w, err := r.beginWork(ctx, r.Root, r.Progress)
	if err != nil {
		return nil, r.explainDenial(err)
	}
	defer w.end() // the slow part, deleting, comes when the tree is unlocked
	removed, err := r.moveOut(ctx, w, choose)
	return removed, r.explainDenial(err)
}

// doomed puts dependents first, so that whatever a kill leaves can still run.
func (r *Remover) doomed(choose chooseFunc) ([]Installed, error) {
	all, err := takeInventory(r.Root)
	if err != nil {
		return nil, err
	}
	doomed, err := choose(all)
	if err != nil {
		return nil, err
	}
	weights := map[*spec.Node]int{}
	for _, p := range doomed {
		weights[p.Node] = len(p.needs())
	}
	slices.SortStableFunc(doomed, func(a, b Installed) int { return cmp.Compare(weights[b.Node], weights[a.Node]) })
	return doomed, nil
}

// moveOut moves the chosen packages into the work's folder.
func (r *Remover) moveOut(ctx context.Context, w *work, choose chooseFunc) (removed []Installed, err error) {
	held, err := lockTree(ctx, r.Root, r.Progress.Printf)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	doomed, err := r.doomed(choose)
	if len(doomed) == 0 {
		return nil, err
	}
	if err := r.prepareRemoval(w, doomed); err != nil {
		return nil, err
	}
	err = w.commit(func() (err error) {
		removed, err = r.switchOutAll(doomed, held)
		return err
	})
	return removed, err
}

// switchOutAll takes all the packages out or, as far as it can, none, so that the same command can be run again.
func (r *Remover) switchOutAll(doomed []Installed, held *lock.Lock) (removed []Installed, err error) {
	for i, p := range doomed {
		if err := held.Check(); err != nil {
			if errors.Is(err, lock.ErrTakenOver) {
				return doomed[:i], err
			}
			return r.switchBackAll(doomed[:i]), err
		}
		if err := (change{r.Root, p.record.folder}).switchOut(); err != nil {
			return r.switchBackAll(doomed[:i+1]), fmt.Errorf("%s: %w", p.Ref(), err)
		}
	}
	return doomed, nil
}

// switchBackAll puts packages back, dependencies first, and returns those that stay out.
func (r *Remover) switchBackAll(removed []Installed) []Installed {
	for i, p := range slices.Backward(removed) {
		if (change{r.Root, p.record.folder}).switchBack() != nil {
			return removed[:i+1]
		}
	}
	return nil
}

func (r *Remover) prepareRemoval(w *work, doomed []Installed) error {
	grant, err := r.SharedGrant()
	if err != nil {
		return err
	}
	inUse, err := readHolds(r.Root)
	if err != nil {
		return err
	}
	var folders []string
	for _, p := range doomed {
		if err := inUse.check(p.Ref()); err != nil {
			return fmt.Errorf("nothing was removed: %w", err)
		}
		if err := grant.MakeFolder(filepath.Join(w.dir, p.record.folder)); err != nil {
			return fmt.Errorf("%s: %w", p.Ref(), err)
		}
		folders = append(folders, p.record.folder)
	}
	return r.writeList(filepath.Join(w.dir, removalList), folders)
}

// Mark says whether packages were asked for, which keeps them from Collect.
func (r *Remover) Mark(ctx context.Context, packages []Installed, explicit bool) error {
	if len(packages) == 0 {
		return nil
	}
	grant, err := r.SharedGrant()
	if err != nil {
		return err
	}
	held, err := lockTree(ctx, r.Root, r.Progress.Printf)
	if err != nil {
		return r.explainDenial(err)
	}
	defer held.Release()
	for _, p := range packages {
		now, err := readRecord(r.Root, p.Ref().Folder())
		if err != nil {
			return err
		}
		if now == nil || now.Explicit == explicit {
			continue
		}
		now.Explicit = explicit
		if err := now.save(grant); err != nil {
			return r.explainDenial(err)
		}
	}
	return nil
}
