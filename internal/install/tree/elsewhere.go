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
	leftovers := stagedNames(in.Root)
	for _, item := range items {
		removeStaged(in.Root, item.Folder(), leftovers)
		defer item.unstage()
	}
	if err := in.unpackAll(ctx, items); err != nil {
		return err
	}
	dirs := make([]string, len(items))
	for i, item := range items {
		dirs[i] = filepath.Join(item.staging, stagedPrefix)
		in.warnOfHook(item)
	}
	return commit(dirs)
}
