package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"rcache/cache"
	"rcache/spec"
)

// verifyForeign checks a cache that has only the foreign format.
func verifyForeign(ctx context.Context, k checker) ([]Verdict, error) {
	var mu sync.Mutex
	var unlisted []Verdict
	// A listing only warns of an entry that is too broken to have a name.
	strict := &Cache{Store: k.Store, Foreign: k.Foreign, Warn: func(err error) {
		mu.Lock()
		defer mu.Unlock()
		unlisted = append(unlisted, Verdict{Location: k.String(), Condition: Damaged, Faults: []string{err.Error()}})
	}}
	listed, err := strict.ListAll(ctx, "", "")
	refs := make([]Ref, len(listed))
	for i, l := range listed {
		refs[i] = l.Ref
	}
	k.Repair, k.orForeign = false, true
	return append(k.checkAll(ctx, refs), unlisted...), cmp.Or(ctx.Err(), err)
}

// checkForeign fills in the report of an entry of the foreign format, and returns false if there is none.
func (k *checker) checkForeign(ctx context.Context, r *report) bool {
	if k.Foreign == nil {
		return false
	}
	e, err := k.Foreign.Entry(ctx, k.Cache, r.Ref)
	if errors.Is(err, cache.ErrNotFound) {
		return false
	}
	r.foreign, r.Location = true, k.String()
	if err == nil {
		err = k.checkArchive(ctx, e.Foreign.Archive)
	}
	if err == nil {
		r.needs, err = e.dependencies(ctx, spec.Link|spec.Run)
	}
	if err != nil {
		r.blame(err)
	}
	return true
}

func (k *checker) checkArchive(ctx context.Context, archive ForeignArchive) error {
	if k.Quick {
		return archive.CheckPresent(ctx)
	}
	if checkable, ok := archive.(CheckableArchive); ok {
		return checkable.Check(ctx, k.Progress)
	}
	return fmt.Errorf("%w: its format cannot check an archive without extracting it", errors.ErrUnsupported)
}
