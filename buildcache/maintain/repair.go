package maintain

import (
	"context"
	"errors"
	"fmt"

	"rcache/buildcache"
	"rcache/cache"
)

// repair mends an entry, and says in its report how that went.
func (k *checker) repair(ctx context.Context, r *report) {
	if err := k.mend(ctx, r); err != nil {
		r.Faults = append(r.Faults, fmt.Sprintf("%s: not repaired: %v", r.Ref, err))
		return
	}
	after := k.check(ctx, r.Ref)
	if after != nil && !after.Condition.IsFault() {
		r.Condition = Repaired
		r.closure = after.closure
	}
}

// mend restores an entry's own objects if it can, and otherwise takes another cache's entry of that hash.
func (k *checker) mend(ctx context.Context, r *report) error {
	if r.entry == nil || len(r.bad) == 0 {
		return k.replace(ctx, r)
	}
	err := k.restoreObjects(ctx, r)
	if err != nil && r.Condition == Damaged && k.replace(ctx, r) == nil {
		return nil
	}
	return err
}

// restoreObjects takes each blob from whichever cache has its bytes, or makes it from a delta.
// The digest vouches for them.
func (k *checker) restoreObjects(ctx context.Context, r *report) error {
	lease, err := k.place.TakeLease(ctx, guardsOf(r.entry))
	if err != nil {
		return err
	}
	defer lease.Release(ctx)
	for _, o := range r.bad {
		switch {
		case o.Data != nil:
			err = k.place.Put(ctx, o.Key, o.Data)
		case o.Role == deltaRole:
			err = k.restoreDelta(ctx, r.entry, o)
		default:
			err = k.restoreBlob(ctx, r.entry, o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *checker) restoreBlob(ctx context.Context, e *buildcache.Entry, o Object) error {
	failure := k.noGoodCopy()
	for _, other := range k.Others {
		twin := *e
		twin.Cache = other
		err := receive(ctx, k.publisher(e), &twin, o, k.Progress)
		if err == nil {
			return nil
		}
		if !errors.Is(err, buildcache.ErrDamaged) {
			failure = err
		}
	}
	if o.Role != deltaRole && len(e.Deltas()) > 0 {
		bases := &buildcache.Bases{Caches: append(buildcache.Set{k.cache}, k.Others...), Always: true}
		if receive(ctx, k.publisher(e), e.Using(bases), o, k.Progress) == nil {
			return nil
		}
	}
	return failure
}

func (k *checker) noGoodCopy() error {
	if len(k.Others) == 0 {
		return errors.New("name a cache that has a good copy")
	}
	return fmt.Errorf("there is no good copy in %s", k.Others)
}

// replace copies another cache's entry, with its blobs even where some of their names are taken.
func (k *checker) replace(ctx context.Context, r *report) error {
	e, err := k.Others.Entry(ctx, r.Ref)
	if err != nil || e.IsForeign() {
		return k.noGoodCopy()
	}
	if e.Private && r.entry != nil && !r.entry.Private {
		return k.noGoodCopy()
	}
	status, err := k.bring(ctx, e, r.Condition == Damaged)
	if status == CopySuperseded {
		return fmt.Errorf("%s has only an earlier revision", e.Cache)
	}
	return err
}

// publisher returns what mends an entry. A new archive is no more open than the one that it replaces.
func (k *checker) publisher(e *buildcache.Entry) *buildcache.Publisher {
	here := *e
	here.Cache = k.cache
	readers := func(name string) cache.Readers {
		if k.Readers != nil && k.Readers(name).Restricted() {
			return k.Readers(name)
		}
		return here.Readers()
	}
	return &buildcache.Publisher{Cache: k.cache, Private: true, Readers: readers}
}

// bring copies one entry here, private or not.
func (k *checker) bring(ctx context.Context, e *buildcache.Entry, mending bool) (CopyStatus, error) {
	to := k.publisher(e)
	options := CopyOptions{mending: mending}
	options.Progress = k.Progress
	outcomes, err := Copy(ctx, to, []*buildcache.Entry{e}, options)
	if err != nil {
		return CopyFailed, err
	}
	_, err = to.Finish(ctx, nil, buildcache.Transfer{})
	return outcomes[0].Status, err
}
