package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

const (
	withdrawnFolder   = topFolder + "withdrawn/"
	withdrawnIndexKey = indexFolder + "withdrawn.json"
)

// compareRevisions orders two entries of one hash. At equal revisions a withdrawal is the later.
func compareRevisions(a, b *Manifest) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(min(len(a.Withdrawn), 1), min(len(b.Withdrawn), 1)))
}

// Withdrawal returns the error of asking for an entry that was withdrawn, and nil for any other.
func (e *Entry) Withdrawal() error {
	if e.Withdrawn == "" {
		return nil
	}
	return fmt.Errorf("%s was withdrawn from %s: %s", e.Ref, e.Cache, e.Withdrawn)
}

// Withdraw replaces the entry of ref, which may be damaged, untrusted or absent,
// by a signed statement that it must not be installed. The statement's revision
// is above that of the entry here and in others.
func (c *Cache) Withdraw(ctx context.Context, ref Ref, reason string, signer verify.Signer, others Set) (*Entry, error) {
	if !ref.valid() || strings.TrimSpace(reason) == "" {
		return nil, fmt.Errorf("withdraw %s: a withdrawal needs a name, a version, a hash and a reason", ref)
	}
	e := &Entry{Cache: c, Manifest: Manifest{Kind: manifestKind, Ref: ref, Withdrawn: reason, Built: time.Now().UTC()}}
	if err := c.withdraw(ctx, e, signer, others); err != nil {
		return nil, fmt.Errorf("withdraw %s: %w", ref, err)
	}
	if err := cmp.Or(c.renewIndex(ctx, ref), c.renewWithdrawn(ctx)); err != nil {
		c.warn(fmt.Errorf("%s is withdrawn, but a web server will list it until `rcache verify --repair`: %w", ref, err))
	}
	return e, nil
}

func (c *Cache) withdraw(ctx context.Context, e *Entry, signer verify.Signer, others Set) error {
	const highestClaim = 1 << 30 // leaves room above whatever a stranger wrote
	held, err := c.takeLease(ctx, e.guards())
	if err != nil {
		return err
	}
	defer held.release(ctx)
	e.Revision = 2
	switch old, err := c.readStated(ctx, e.Ref); {
	case err == nil && (old.distrust == nil || old.Revision < highestClaim):
		e.Revision = max(e.Revision, old.Revision+1)
	case err != nil && !isAbsent(err) && !errors.Is(err, ErrDamaged):
		return err
	}
	if elsewhere, err := others.Entry(ctx, e.Ref); err == nil {
		e.Revision = max(e.Revision, elsewhere.Revision+1)
	}
	if e.Pointer, err = signManifest(&e.Manifest, signer); err != nil {
		return err
	}
	if err := c.putObjects(ctx, e.hints()); err != nil {
		return err
	}
	return held.commit(ctx, e.Ref, e.Pointer)
}

func (c *Cache) putObjects(ctx context.Context, objects []Object) error {
	return every(ctx, objects, func(ctx context.Context, o Object) error { return c.put(ctx, o.Key, o.Data) })
}

type withdrawnList struct {
	Hashes []string `json:"hashes"`
}

func (r Ref) withdrawnKey() string { return withdrawnFolder + r.Hash + jsonSuffix }

// listWithdrawn returns the hashes that were withdrawn at some time, sorted.
func (c *Cache) listWithdrawn(ctx context.Context) ([]string, error) {
	hints, err := c.listKeys(ctx, withdrawnFolder)
	hashes := slices.Sorted(maps.Keys(hints))
	for i, key := range hashes {
		hashes[i] = strings.TrimSuffix(strings.TrimPrefix(key, withdrawnFolder), jsonSuffix)
	}
	return hashes, err
}

// indexWithdrawn renews the list of withdrawals if it lacks one of these.
func (c *Cache) indexWithdrawn(ctx context.Context, hashes []string) error {
	known, err := readJSON[withdrawnList](ctx, c, withdrawnIndexKey)
	if err == nil && containsAll(known.Hashes, hashes) {
		return nil
	}
	return c.renewWithdrawn(ctx)
}

func (c *Cache) renewWithdrawn(ctx context.Context) error {
	return c.converge(ctx, func() ([]indexFile, error) {
		hashes, err := c.listWithdrawn(ctx)
		return []indexFile{newIndexFile(withdrawnIndexKey, withdrawnList{hashes})}, err
	})
}

// withdrawnHints returns the hashes that any cache says were withdrawn at some time, sorted.
func (s Set) withdrawnHints(ctx context.Context) []string {
	lists, _ := each(s, func(c *Cache) ([]string, error) { // whoever made the listing has heard of a cache's faults
		hashes, err := c.listWithdrawn(ctx)
		if cache.CannotList(err) {
			list, err := readJSON[withdrawnList](ctx, c, withdrawnIndexKey)
			return list.Hashes, err
		}
		return hashes, err
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Withdrawals returns, by hash, the verified withdrawals among listed entries.
// It goes by hints, so that it need not read every pointer; an install does not.
func (s Set) Withdrawals(ctx context.Context, listed []Listed) map[string]*Entry {
	hinted := s.withdrawnHints(ctx)
	suspects := slices.DeleteFunc(slices.Clone(listed), func(l Listed) bool {
		_, found := slices.BinarySearch(hinted, l.Hash)
		return !found
	})
	entries, _ := each(suspects, func(l Listed) (*Entry, error) { return s.Entry(ctx, l.Ref) })
	withdrawals := map[string]*Entry{}
	for _, e := range entries {
		if e != nil && e.Withdrawn != "" {
			withdrawals[e.Hash] = e
		}
	}
	return withdrawals
}

// WithdrawalsOf returns the verified withdrawals of any version of some packages, in order of their hashes.
func (s Set) WithdrawalsOf(ctx context.Context, names []string) ([]*Entry, error) {
	if len(s.withdrawnHints(ctx)) == 0 {
		return nil, ctx.Err()
	}
	listed, err := gather(ctx, slices.Compact(slices.Sorted(slices.Values(names))), func(ctx context.Context, name string) ([]Listed, error) {
		return s.List(ctx, &spec.Spec{Name: name})
	})
	return slices.SortedFunc(maps.Values(s.Withdrawals(ctx, listed)), func(a, b *Entry) int { return strings.Compare(a.Hash, b.Hash) }), err
}
