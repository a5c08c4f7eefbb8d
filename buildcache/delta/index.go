package delta

import (
	"context"
	"math/bits"
	"sync/atomic"

	"rcache/buildcache/internal/chunks"
	"rcache/internal/parallel"
)

// An index says where in a reference a chunk may be. Its size is bounded, so of a large reference it knows a sample.
type index struct {
	slots    []atomic.Uint64 // a position plus one, above the top bits of the hash; 0 if empty
	sampling uint64          // a chunk is known if these bits of its hash are clear
}

const (
	mostSlotBits = 22
	checkBits    = 20
)

func newIndex(ctx context.Context, of *reference, workers int) (*index, error) {
	const window = 1 << 20
	wantedBits := bits.Len64(uint64(2 * of.size / chunks.UsualSize))
	slotBits := min(wantedBits, mostSlotBits)
	x := &index{slots: make([]atomic.Uint64, 1<<slotBits), sampling: (1<<(wantedBits-slotBits) - 1) << mostSlotBits}
	var next atomic.Int64
	err := parallel.ForEach(ctx, workers, make([]struct{}, workers), func(ctx context.Context, _ struct{}) error {
		var data []byte
		for ctx.Err() == nil {
			start := next.Add(window) - window
			if start >= of.size {
				return nil
			}
			data = resize(data, min(window, of.size-start))
			if err := of.read(data, start); err != nil {
				return err
			}
			for at, hash := range chunks.Hashes(data) {
				x.add(hash, start+at)
			}
		}
		return ctx.Err()
	})
	return x, err
}

func (x *index) slotOf(hash uint64) *atomic.Uint64 { return &x.slots[hash&uint64(len(x.slots)-1)] }

// add lets the first position win a slot, so that the index does not depend on the order of the calls.
func (x *index) add(hash uint64, at int64) {
	if hash&x.sampling != 0 {
		return
	}
	slot := x.slotOf(hash)
	entry := uint64(at+1)<<checkBits | hash>>(64-checkBits)
	for {
		old := slot.Load()
		if old != 0 && old <= entry || slot.CompareAndSwap(old, entry) {
			return
		}
	}
}

func (x *index) find(chunk []byte) (at int64, found bool) {
	hash := chunks.Hash(chunk)
	if hash&x.sampling != 0 {
		return 0, false
	}
	entry := x.slotOf(hash).Load()
	return int64(entry>>checkBits) - 1, entry != 0 && entry&(1<<checkBits-1) == hash>>(64-checkBits)
}
