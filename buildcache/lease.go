package buildcache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

const (
	leaseTime      = 24 * time.Hour
	leasesFolder   = topFolder + "leases/"
	deletingFolder = topFolder + "deleting/"
)

// A lease tells a prune that blobs are about to be named by a pointer.
type lease struct {
	Expires time.Time       `json:"expires"`
	Blobs   []verify.Digest `json:"blobs"`           // and the guards of entries
	Prune   bool            `json:"prune,omitempty"` // its holder owns all delete markers

	cache *Cache
	key   string
}

// A deleteMarker tells a push that a prune may be about to delete a blob or an entry.
type deleteMarker struct {
	Expires time.Time `json:"expires"`
}

func markerKey(d verify.Digest) string { return deletingFolder + d.Hex() + jsonSuffix }

// entryGuard stands for an entry's pointer and hints in leases and markers.
func entryGuard(hash string) verify.Digest { return verify.Sum([]byte("rcache entry " + hash)) }

// guards lists all that a prune could delete of an entry.
func (m *Manifest) guards() []verify.Digest {
	guards := []verify.Digest{entryGuard(m.Hash)}
	for _, o := range m.blobObjects() {
		guards = append(guards, o.Digest)
	}
	return guards
}

func (c *Cache) newLease(lifetime time.Duration) *lease {
	return &lease{Expires: time.Now().Add(lifetime).UTC(), cache: c, key: leasesFolder + rand.Text() + jsonSuffix}
}

// takeLease returns once no prune can delete what guards stand for. It also
// keeps prunes from the entries in needs, unless one has already chosen them.
func (c *Cache) takeLease(ctx context.Context, guards []verify.Digest, needs ...Ref) (*lease, error) {
	l := c.newLease(leaseTime)
	l.Blobs = slices.Clone(guards)
	seen := map[string]bool{}
	for _, ref := range needs {
		if !seen[ref.Hash] {
			seen[ref.Hash], l.Blobs = true, append(l.Blobs, entryGuard(ref.Hash))
		}
	}
	if err := putJSON(ctx, c, l.key, l); err != nil {
		return nil, err
	}
	if err := every(ctx, c.mayBeMarked(ctx, guards), c.awaitPrune); err != nil {
		l.release(ctx)
		return nil, err
	}
	return l, nil
}

// mayBeMarked trades a request for each of many guards for one listing.
func (c *Cache) mayBeMarked(ctx context.Context, guards []verify.Digest) []verify.Digest {
	const few = 16
	if len(guards) <= few {
		return guards
	}
	markers, err := c.listKeys(ctx, deletingFolder)
	if err != nil {
		return guards
	}
	return slices.DeleteFunc(slices.Clone(guards), func(d verify.Digest) bool {
		_, marked := markers[markerKey(d)]
		return !marked
	})
}

// commit writes a pointer whose blobs the lease has protected.
func (l *lease) commit(ctx context.Context, ref Ref, pointer []byte) error {
	if time.Now().After(l.Expires) {
		return fmt.Errorf("the upload took over %v, so a prune may have removed its blobs; run the command again", leaseTime)
	}
	return l.cache.put(ctx, ref.pointerKey(), pointer)
}

// release may fail, as for a key that can write but not delete: the lease then expires.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = l.cache.Store.Delete(ctx, l.key)
}

func (c *Cache) awaitPrune(ctx context.Context, guard verify.Digest) error {
	const patience = 3 * time.Second
	start, told := time.Now(), false
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		marker, err := readJSON[deleteMarker](ctx, c, markerKey(guard))
		switch {
		case errors.Is(err, cache.ErrNotFound), errors.Is(err, cache.ErrDenied): // S3 denies a miss to those who may not list
			return nil
		case err != nil:
			return err
		case time.Now().After(marker.Expires):
			return nil
		case !told && time.Since(start) > patience:
			told = true
			c.warn(fmt.Errorf("waiting for a prune of %s, until %s at most", c, marker.Expires.Local().Format(time.DateTime)))
		}
		if err := parallel.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
