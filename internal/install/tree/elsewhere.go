package tree

import (
	"context"
	"path/filepath"
)

// PlanElsewhere is [Installer.Plan] for a tree in which another program names the
// prefixes, given here by hash, and knows what is installed. Every item is missing.
func (in *Installer) PlanElsewhere(ctx context.Context, items []*Item, prefixes map[string]string) error {
	in.Placed = prefixes
	for _, item := range items {
		item.Replace = true
	}
	return in.Plan(ctx, items)
}

// UnpackElsewhere unpacks planned items, for which the caller holds the tree's locks.
// commit gets a folder for each, to move to its prefix; what it leaves is removed.
func (in *Installer) UnpackElsewhere(ctx context.Context, items []*Item, commit func(dirs []string) error) error {
	if _, err := in.Recover(ctx, in.Progress); err != nil {
		return err
	}
	if err := in.setUp(in.Root); err != nil {
		return err
	}
	a := &attempt{Installer: in, items: items}
	defer a.end()
	if err := a.beginWork(ctx, items); err != nil {
		return err
	}
	if err := a.unpackAll(ctx); err != nil {
		return err
	}
	dirs := make([]string, len(items))
	for i, item := range items {
		dirs[i] = filepath.Join(a.stagingOf(item), newPrefix)
		in.warnOfHook(item)
	}
	in.offerLicenses(items)
	return commit(dirs)
}
