package maintain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/disk"
)

// A prune takes a blob for unused if no entry that it knows names it. This file
// has the checks by which it makes sure that it knows them all.

// ErrEntriesGone stops the prune of a folder whose entries may be on a disk that is not mounted.
var ErrEntriesGone = errors.New("the folder of entries is absent or empty, although the index lists some")

// checkStray refuses a file among the pointers that is named like one, such as a
// pointer that was moved or that a later release wrote. Other files are nobody's entries.
func (s *inventory) checkStray(key string) error {
	hash, _, hasVersion := strings.Cut(path.Base(key), "-")
	if !hasVersion || len(hash) != layout.HashLength || !layout.IsHashPrefix(hash) {
		return nil
	}
	const advice = "give it its proper name, or move it out of the cache"
	return fmt.Errorf("%s looks like an entry, but has no entry's name; %s", s.place.Store.Location(key), advice)
}

// checkAllRead refuses a pointer that the last listing had, and that then was not found.
// Only another prune can cause that rightly, so call it when none is at work.
func (s *inventory) checkAllRead() error {
	for _, key := range s.unread {
		if !s.deleted[key] { // A listing may lag behind this prune's own deletes.
			return fmt.Errorf("%s is listed, but cannot be found", s.place.Store.Location(key))
		}
	}
	return nil
}

// checkKeptGraphs refuses to delete entries while it is not known what a kept one depends on.
func (s *inventory) checkKeptGraphs() error {
	var fault error
	anyDoomed := false
	for _, h := range s.byKey {
		anyDoomed = anyDoomed || h.doomed
		if !h.doomed && h.graphFault != nil {
			fault = fmt.Errorf("%w\n  Nobody can tell what it depends on. Repair it, or withdraw %s/%s",
				h.graphFault, h.Name, h.Hash)
		}
	}
	if !anyDoomed {
		return nil
	}
	return fault
}

// checkAgainstIndex asks the index for entries that the listing has left out. It
// returns those that are truly gone, as after a prune that was killed.
func (s *inventory) checkAgainstIndex(ctx context.Context) ([]layout.Listed, error) {
	indexed, err := s.place.ReadIndex(ctx, "")
	if _, isOfStore := errors.AsType[*cache.Error](err); isOfStore && !errors.Is(err, cache.ErrTooLarge) {
		return nil, err // A damaged file is no reason to stop, since the prune writes it anew.
	}
	if len(indexed) > 0 && len(s.byKey) == 0 {
		if err := s.checkEntriesFolder(); err != nil {
			return nil, err
		}
	}
	gone, unlisted, err := s.findUnlisted(ctx, indexed)
	if err != nil || unlisted == "" {
		return gone, err
	}
	if _, err := s.refresh(ctx); err != nil { // It may have been pushed since the listing.
		return nil, err
	}
	gone, unlisted, err = s.findUnlisted(ctx, indexed)
	if err == nil && unlisted != "" {
		err = fmt.Errorf("the listing is incomplete, or a read has missed %s", s.place.Store.Location(unlisted))
	}
	return gone, err
}

// findUnlisted looks for each indexed entry that the inventory lacks. It returns
// those that do not exist, and the key of one that does.
func (s *inventory) findUnlisted(
	ctx context.Context, indexed []layout.Listed,
) (gone []layout.Listed, unlisted string, err error) {
	isKnown := func(l layout.Listed) bool { return s.byKey[l.PointerKey()] != nil }
	unknown := slices.DeleteFunc(slices.Clone(indexed), isKnown)
	stat := func(l layout.Listed) (cache.Info, error) { return s.place.Store.Stat(ctx, l.PointerKey()) }
	_, errs := layout.Each(unknown, stat)
	for i, err := range errs {
		switch {
		case err == nil:
			unlisted = unknown[i].PointerKey()
		case errors.Is(err, cache.ErrNotFound):
			gone = append(gone, unknown[i])
		default:
			return nil, "", err
		}
	}
	return gone, unlisted, nil
}

// checkEntriesFolder tells a mount point from a folder whose entries were deleted, which keeps its subfolders.
func (s *inventory) checkEntriesFolder() error {
	dir, isFolder := s.place.Store.(*cache.Dir)
	if !isFolder {
		return nil
	}
	names, err := disk.Names(dir.Location(layout.EntriesFolder))
	if err == nil && len(names) == 0 {
		return fmt.Errorf("%s: %w", dir.Location(layout.EntriesFolder), ErrEntriesGone)
	}
	return err
}

// checkOwnsBlobs refuses a folder whose blobs are, by a link, those of another cache.
func checkOwnsBlobs(store cache.Store) error {
	dir, isFolder := store.(*cache.Dir)
	if !isFolder {
		return nil
	}
	blobs, err := filepath.EvalSymlinks(dir.Location(layout.BlobsFolder))
	if err != nil {
		return nil //nolint:nilerr // There are no blobs, or their listing gives the reason.
	}
	owner, isInCache := strings.CutSuffix(blobs+"/", layout.BlobsFolder)
	theirs, err := os.Stat(owner + layout.EntriesFolder)
	if !isInCache || err != nil {
		return nil //nolint:nilerr // The blobs have only been moved to another disk.
	}
	ours, err := os.Stat(dir.Location(layout.EntriesFolder))
	if err == nil && os.SameFile(ours, theirs) {
		return nil
	}
	return fmt.Errorf("its blobs are a link to those of %s, whose entries may need them", filepath.Clean(owner))
}
