package tree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/verify"
)

// Plan does all that can fail short of reading an archive, and installs nothing.
func (in *Installer) Plan(ctx context.Context, items []*Item) error {
	if err := in.Check(); err != nil {
		return err
	}
	in.hasBorrowed = disk.Exists(filepath.Join(in.Root, borrowedFolder))
	for {
		err := in.planOnce(ctx, items)
		if !errors.Is(err, ErrChanged) || ctx.Err() != nil {
			return err
		}
	}
}

func (in *Installer) planOnce(ctx context.Context, items []*Item) error {
	if err := in.prepareAll(ctx, items); err != nil {
		return err
	}
	if err := in.keepTogether(ctx, items); err != nil {
		return err
	}
	if in.Admit == nil {
		return nil
	}
	return in.Admit(missingOf(items))
}

// prepareAll readies the items that are not installed. Of several that do not fit,
// it reports the one that needs the shortest root.
func (in *Installer) prepareAll(ctx context.Context, items []*Item) error {
	var mu sync.Mutex
	var worst *buildcache.FitError
	var withoutBase []error
	bases := in.findBases()
	err := parallel.ForEach(ctx, parallelPulls, items, func(ctx context.Context, item *Item) error {
		item.bases = bases
		item.Entry = item.Using(bases)
		err := in.prepare(ctx, item)
		mu.Lock()
		defer mu.Unlock()
		if _, lacksBase := errors.AsType[*buildcache.BaseError](err); lacksBase {
			withoutBase = append(withoutBase, err) // one more bundle must do for them all
			return nil
		}
		misfit, ok := errors.AsType[*buildcache.FitError](err)
		if !ok {
			return err
		}
		if worst == nil || misfit.Excess > worst.Excess {
			worst = misfit
		}
		return nil
	})
	err = errors.Join(append(withoutBase, err)...)
	if err != nil || worst == nil {
		return err
	}
	return in.adviseRoot(worst)
}

func (in *Installer) prepare(ctx context.Context, item *Item) error {
	item.keep()
	if err := in.look(ctx, item); err != nil {
		return err
	}
	if !item.cutShort && in.serves(item.found, item) {
		return nil
	}
	if err := in.checkNotLower(item); err != nil {
		return err
	}
	item.Replaced = item.found != nil
	former := item.former
	item.target = func(p buildcache.Prefix) string { return in.target(item.Ref, former, p) }
	return in.Caches.UseSound(ctx, item.Entry, func(e *buildcache.Entry) error { return item.prepare(ctx, e) })
}

// look finds out what is in an item's place.
func (in *Installer) look(ctx context.Context, item *Item) (err error) {
	item.cutShort = false
	item.found, err = in.installed(item)
	if err != nil {
		return err
	}
	item.former = item.found
	if item.found == nil {
		item.former = change{in.rootOf(item.Ref), item.Folder()}.remains(item.Hash)
		return nil
	}
	if item.Replace || !item.found.inDoubt() {
		return nil
	}
	err = item.found.checkSurvived(ctx, in.Jobs)
	if err == nil || errors.Is(err, ErrChanged) || ctx.Err() != nil {
		return err
	}
	in.Progress.Warnf("%s must be installed again: %v", item.Ref, err)
	item.cutShort = true
	return nil
}

// remains returns what is known of a package that is not whole, or nil.
func (c change) remains(hash string) *record {
	r, err := c.loadRecord()
	if errors.Is(err, errBadRecord) {
		r = c.guessRecord()
	}
	if r == nil || r.Hash != hash {
		return nil
	}
	return r
}

// guessRecord stands in for a damaged record. It has no hash if the pointer is damaged too.
func (c change) guessRecord() *record {
	r := &record{root: c.root, folder: c.folder, dir: c.record(), Explicit: true} // if in doubt, keep it from gc
	pointer, _ := os.ReadFile(filepath.Join(r.dir, pointerFile))
	m, err := buildcache.ClaimedManifest(pointer)
	if err == nil && m.Folder() == c.folder {
		r.Ref = m.Ref
		r.Revision = m.Revision
		r.InputDigest = m.InputDigest
	}
	return r
}

// checkNotLower keeps an old cache or bundle from bringing back a build that was replaced.
// Whoever has deleted a prefix may install any revision, but a repair restores what was there.
func (in *Installer) checkNotLower(item *Item) error {
	if in.Exact || item.former == nil || item.former.Revision <= item.Revision {
		return nil
	}
	// A whole record with no package shows that there was no prefix. If one has come since, the commit sees it.
	isRecordWhole := item.former.Format != 0
	hadNoPrefix := item.found == nil && (isRecordWhole || !disk.Exists(in.Prefix(item.Ref)))
	if hadNoPrefix && !item.Replace {
		return nil
	}
	if item.former.isLeftRevoked(item.Entry) {
		return nil // whoever had the key could have given it any number
	}
	const message = "%s: revision %d is installed, and %s has only revision %d; " +
		"name a cache that has the later one, or uninstall the package first"
	return fmt.Errorf(message, item.Ref, item.former.Revision, item.Cache, item.Revision)
}

// serves reports whether what is installed will do for an item. r may be nil.
func (in *Installer) serves(r *record, item *Item) bool {
	if !in.mayStay(r, item) {
		return false
	}
	if r.Revision == item.Revision {
		return r.isBuildOf(item.Entry)
	}
	return r.Revision > item.Revision && !in.Exact
}

// mayStay reports whether nothing but another build speaks against what is installed. r may be nil.
func (in *Installer) mayStay(r *record, item *Item) bool {
	if r == nil || item.Replace || item.Withdrawn != "" && item.Revision >= r.Revision {
		return false
	}
	movesExternal := slices.ContainsFunc(item.Prefixes, func(p buildcache.Prefix) bool {
		return p.Role == buildcache.ExternalPrefix && in.target(item.Ref, r, p) != r.external(p.Place())
	})
	return !movesExternal && !in.hasLostUpstream(r, item) && !r.isLeftRevoked(item.Entry)
}

func (r *record) isBuildOf(e *buildcache.Entry) bool {
	if r.InputDigest != e.InputDigest || r.Archive != e.Blobs[buildcache.ArchiveBlob].Digest {
		return false
	}
	if len(e.DependencyInputs) == 0 {
		return true
	}
	// Builds against other dependencies can have the same files, and then only their pointers differ.
	pointer, _ := r.pointer() // verify reports one that cannot be read
	if bytes.Equal(pointer, e.Pointer) {
		return true
	}
	recorded, err := buildcache.ClaimedManifest(pointer)
	return err != nil || maps.Equal(recorded.DependencyInputs, e.DependencyInputs)
}

// isLeftRevoked reports whether the package has only a revoked signature, which the entry's cannot replace.
func (r *record) isLeftRevoked(e *buildcache.Entry) bool {
	pointer, _ := r.pointer() // verify reports one that cannot be read
	if bytes.Equal(pointer, e.Pointer) || supersedes(e, pointer) {
		return false
	}
	_, err := buildcache.OpenRecordedPointer(pointer, e.Ref, e.Cache.Policy)
	return errors.Is(err, verify.ErrRevokedKey)
}

func (in *Installer) adviseRoot(worst *buildcache.FitError) error {
	root := in.Seen(in.rootOf(worst.Ref))
	longest := len(root) - worst.Excess
	if longest >= len("/a") {
		const message = "%w; the longest root that fits has %d characters, and %s has %d"
		return fmt.Errorf(message, worst, longest, root, len(root))
	}
	return fmt.Errorf("%w; no root is short enough, so build it under a longer prefix, "+
		"or push it with --keep-strings if it can do without that path", worst)
}
