package layout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// leaseTime is how long a writer may take.
const leaseTime = 24 * time.Hour

// A Lease tells a prune that blobs are about to be named by a pointer.
type Lease struct {
	Expires time.Time       `json:"expires"`
	Blobs   []verify.Digest `json:"blobs"`           // and the guards of entries
	Prune   bool            `json:"prune,omitempty"` // its holder owns all delete markers

	Key   string `json:"-"`
	place Place
}

// A DeleteMarker tells a push that a prune may be about to delete a blob or an entry.
type DeleteMarker struct {
	Expires time.Time `json:"expires"`
}

// MarkerKey returns the key of the delete marker for a blob or a guard.
func MarkerKey(d verify.Digest) string { return DeletingFolder + d.Hex() + Suffix }

// ListMarkers returns the keys of the delete markers, and of nothing else that lies among them.
func (p Place) ListMarkers(ctx context.Context) ([]string, error) {
	objects, err := p.ListKeys(ctx, DeletingFolder)
	var keys []string
	for key := range objects {
		guard, err := verify.ParseDigest("sha256:" + HashOfKey(key))
		if err == nil && MarkerKey(guard) == key {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// Guard returns what stands for an entry's pointer and hints in leases and markers.
func Guard(hash string) verify.Digest { return verify.Sum([]byte("rcache entry " + hash)) }

// NewLease returns a lease that is not stored yet.
func (p Place) NewLease(lifetime time.Duration) *Lease {
	return &Lease{Expires: time.Now().Add(lifetime).UTC(), Key: LeasesFolder + rand.Text() + Suffix, place: p}
}

// TakeLease returns once no prune can delete the blobs and entries that guards stand for.
// It also keeps prunes from the entries with the needed hashes, unless one has already chosen them.
func (p Place) TakeLease(ctx context.Context, guards []verify.Digest, needed ...string) (*Lease, error) {
	lease := p.NewLease(leaseTime)
	lease.Blobs = slices.Clone(guards)
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(needed))) {
		lease.Blobs = append(lease.Blobs, Guard(hash))
	}
	if err := PutJSON(ctx, p, lease.Key, lease); err != nil {
		return nil, err
	}
	if err := Every(ctx, p.mayBeMarked(ctx, guards), p.awaitPrune); err != nil {
		lease.Release(ctx)
		return nil, err
	}
	return lease, nil
}

// mayBeMarked narrows many guards down with one listing, which saves a request for each.
func (p Place) mayBeMarked(ctx context.Context, guards []verify.Digest) []verify.Digest {
	const few = 16
	if len(guards) <= few {
		return guards
	}
	markers, err := p.ListKeys(ctx, DeletingFolder)
	if err != nil {
		return guards
	}
	return slices.DeleteFunc(slices.Clone(guards), func(guard verify.Digest) bool {
		_, isMarked := markers[MarkerKey(guard)]
		return !isMarked
	})
}

func (p Place) awaitPrune(ctx context.Context, guard verify.Digest) error {
	const patience = 3 * time.Second
	start := time.Now()
	told := false
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		marker, err := ReadJSON[DeleteMarker](ctx, p, MarkerKey(guard))
		switch {
		case IsAbsent(err):
			return nil
		case err != nil:
			return err
		case time.Now().After(marker.Expires):
			return nil
		case !told && time.Since(start) > patience:
			told = true
			p.Warnf("waiting for a prune of %s, until %s at most", p, marker.Expires.Local().Format(time.DateTime))
		}
		if err := parallel.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Commit writes a pointer whose blobs the lease has protected.
func (l *Lease) Commit(ctx context.Context, ref Ref, pointer []byte) error {
	if time.Now().After(l.Expires) {
		return fmt.Errorf("the upload took over %v, so a prune may have removed its blobs; try again", leaseTime)
	}
	return l.place.Put(ctx, ref.PointerKey(), pointer)
}

// Release gives the lease up. If that fails, as for a key that can write but not delete, the lease expires.
func (l *Lease) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = l.place.Store.Delete(ctx, l.Key)
}

// ReadLeases returns the leases in a folder that are in force, and the keys of those that have expired.
// A file that is no lease is in neither.
func (p Place) ReadLeases(ctx context.Context, folder string) (live []*Lease, expired []string, err error) {
	var listed []cache.Info
	for info, err := range p.Store.List(ctx, folder) {
		if err != nil {
			return nil, nil, err
		}
		if strings.HasSuffix(info.Key, Suffix) {
			listed = append(listed, info)
		}
	}
	leases, errs := Each(listed, func(info cache.Info) (*Lease, error) { return p.readLease(ctx, info) })
	for i, lease := range leases {
		switch {
		case errs[i] != nil:
			return nil, nil, errs[i]
		case lease == nil:
		case time.Now().After(lease.Expires):
			expired = append(expired, lease.Key)
		default:
			live = append(live, lease)
		}
	}
	return live, expired, nil
}

// readLease returns nil for a lease that has been released since the listing, and for an old file that is none.
func (p Place) readLease(ctx context.Context, info cache.Info) (*Lease, error) {
	const largestLease = 1 << 30
	data, err := cache.ReadAll(ctx, p.Store, info.Key, largestLease)
	if errors.Is(err, cache.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	lease := &Lease{Key: info.Key}
	err = json.Unmarshal(data, lease)
	switch {
	case err == nil && !lease.Expires.IsZero():
		return lease, nil
	case time.Since(info.ModTime) < leaseTime:
		return nil, fmt.Errorf("%s is damaged; remove it once no push is running", p.Store.Location(info.Key))
	}
	return nil, nil
}
