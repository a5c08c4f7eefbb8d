package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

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

// restoreObjects takes each blob from whichever cache has its bytes. The digest vouches for them.
func (k *checker) restoreObjects(ctx context.Context, r *report) error {
	held, err := k.takeLease(ctx, r.entry.guards())
	if err != nil {
		return err
	}
	defer held.release(ctx)
	for _, o := range r.bad {
		if o.Data != nil {
			err = k.put(ctx, o.Key, o.Data)
		} else {
			err = k.restoreBlob(ctx, r.entry, o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *checker) restoreBlob(ctx context.Context, e *Entry, o Object) error {
	var failure error
	for _, other := range k.Others {
		twin := *e
		twin.Cache = other
		err := k.receive(ctx, &twin, o, k.Progress)
		if err == nil {
			return nil
		}
		if !errors.Is(err, ErrDamaged) {
			failure = err
		}
	}
	return cmp.Or(failure, k.noGoodCopy())
}

func (k *checker) noGoodCopy() error {
	if len(k.Others) == 0 {
		return errors.New("name a cache that has a good copy with --cache")
	}
	return fmt.Errorf("there is no good copy in %s", k.Others)
}

// replace copies another cache's entry, with its blobs even where some of their names are taken.
func (k *checker) replace(ctx context.Context, r *report) error {
	e, err := k.Others.Entry(ctx, r.Ref)
	if err != nil || e.Foreign != nil {
		return k.noGoodCopy()
	}
	if e.Private && r.entry != nil && !r.entry.Private {
		return k.noGoodCopy()
	}
	outcomes, err := k.Copy(ctx, []*Entry{e}, CopyOptions{Private: true, Progress: k.Progress, mending: r.Condition == Damaged})
	if err == nil && outcomes[0].Status == CopySuperseded {
		return fmt.Errorf("%s has only an earlier revision", e.Cache)
	}
	return err
}
