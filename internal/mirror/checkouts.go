package mirror

import (
	"context"
	"errors"

	"rcache/cache"
	"rcache/fetch"
)

// This file finds the place of a git checkout. Spack gives all checkouts of a commit one path, whatever their
// submodules and history. The first one takes that, and any that it does not serve gets a path of its own.

// placeCheckout sets the path at which a checkout is, or is to go. Other files stay where they are.
func (m *Mirror) placeCheckout(ctx context.Context, f *File) error {
	paths, _ := f.source.Paths() // a file that lacks them is not handled
	if paths.Exact == "" {
		return nil
	}
	if _, err := m.Store.Stat(ctx, paths.Exact); !isAbsence(err) {
		f.moveTo(paths.Exact)
		return err
	}
	info, err := m.Store.Stat(ctx, paths.Object)
	if isAbsence(err) || err == nil && (info.Size == 0 || m.ledger.has(paths.Exact, info)) {
		return nil
	}
	if err != nil {
		return err
	}
	err = m.checkStored(ctx, paths.Object, f.source)
	if err == nil {
		m.ledger.add(paths.Exact, info)
	}
	if !errors.Is(err, fetch.ErrWrongContent) {
		return ctx.Err() // one that cannot be read or proved is taken as it is
	}
	// Whatever its options, a checkout that is not damaged serves for the bare commit.
	bare := fetch.Source{Kind: fetch.Git, Commit: f.source.Commit, SparsePaths: f.source.SparsePaths}
	bare.DeleteSubmodules = f.source.DeleteSubmodules
	if damage := m.checkStored(ctx, paths.Object, bare); damage != nil {
		f.damage = damage
		return ctx.Err()
	}
	f.moveTo(paths.Exact)
	return nil
}

// moveTo leaves the readable names to the checkout under Spack's path.
func (f *File) moveTo(path string) {
	f.Path = path
	f.Aliases = nil
}

func (m *Mirror) checkStored(ctx context.Context, key string, src fetch.Source) error {
	content, err := m.Store.Get(ctx, key, 0, cache.ToEnd)
	if err != nil {
		return err
	}
	defer content.Close()
	return m.Fetcher.Check(ctx, src, content)
}

// isAbsence counts a denial too, which is what S3 answers for a miss to those who may not list.
func isAbsence(err error) bool {
	return errors.Is(err, cache.ErrNotFound) || errors.Is(err, cache.ErrDenied)
}
