package interp

import (
	"hash/maphash"
	"iter"
	"slices"
)

// Dict is a dict, in insertion order. The zero value is empty.
type Dict struct {
	entries []entry
	index   []int32 // open addressing; holds position+1; nil while a scan is faster
	seen    uint64  // one bit of each hash, so that most misses along an MRO read no entry
	live    int32
	version uint32 // changes with every write
}

// entry is one item of a Dict. A deleted one has a nil key.
type entry struct {
	hash       uint64
	key, value Value
}

const (
	maxScannedEntries = 16
	entrySize         = 96 // with its share of the index and of regrowth
	valueSize         = 32 // an element of a list, with its share of regrowth
	objectSize        = 128
)

var hashSeed = maphash.MakeSeed()

// HashString returns the hash of a str.
func HashString(s string) uint64 { return maphash.String(hashSeed, s) }

// NewDict returns an empty dict.
func NewDict() *Dict { return &Dict{} }

func newDictSized(n int) *Dict { return &Dict{entries: make([]entry, 0, n)} }

// Type implements Value.
func (*Dict) Type() *Class { return DictType }

// Len returns the number of items.
func (d *Dict) Len() int { return int(d.live) }

// probe returns the position of the first entry with the hash that match accepts, or -1.
func (d *Dict) probe(hash uint64, match func(key Value) bool) int {
	if d.index == nil {
		for i := 0; i < len(d.entries); i++ { //nolint:intrange // match may change the entries
			if e := &d.entries[i]; e.hash == hash && e.key != nil && match(e.key) {
				return i
			}
		}
		return -1
	}
	for slot := spread(hash); len(d.index) > 0; slot++ {
		i := int(d.index[slot&uint64(len(d.index)-1)]) - 1 //nolint:gosec // a length is not negative
		if i < 0 {
			break
		}
		if e := &d.entries[i]; e.hash == hash && e.key != nil && match(e.key) {
			return i
		}
	}
	return -1
}

func hashBit(hash uint64) uint64 { return 1 << (hash % 64) }

// spread keeps regular hashes, such as those of small ints, from clustering.
func spread(hash uint64) uint64 { return (hash ^ hash>>32) * 0x9e3779b97f4a7c15 >> 32 }

func (d *Dict) findStr(key string, hash uint64) int {
	if d.seen&hashBit(hash) == 0 {
		return -1
	}
	return d.probe(hash, func(k Value) bool {
		s, ok := AsStr(k)
		return ok && s == key
	})
}

func (d *Dict) find(in *Interp, key Value) (int, error) {
	hash, err := in.Hash(key)
	if err != nil {
		return -1, err
	}
	return d.findHashed(in, key, hash)
}

func (d *Dict) findHashed(in *Interp, key Value, hash uint64) (i int, err error) {
	i = d.probe(hash, func(k Value) (same bool) {
		same, err = in.same(k, key)
		return same || err != nil
	})
	if err != nil || i >= len(d.entries) {
		return -1, err
	}
	return i, nil
}

func (d *Dict) insert(e entry) {
	if len(d.entries) == cap(d.entries) && len(d.entries) > 2*d.Len() {
		d.entries = slices.DeleteFunc(d.entries, func(e entry) bool { return e.key == nil })
		d.index = nil
	}
	if d.entries == nil {
		d.entries = make([]entry, 0, 4)
	}
	d.entries = append(d.entries, e)
	d.seen |= hashBit(e.hash)
	d.live++
	d.version++
	switch n := len(d.entries); {
	case d.index == nil && n <= maxScannedEntries:
	case 2*n > len(d.index):
		d.reindex()
	default:
		d.link(n - 1)
	}
}

func (d *Dict) reindex() {
	size := 4 * maxScannedEntries
	for size < 3*len(d.entries) {
		size *= 2
	}
	d.index = make([]int32, size)
	for i := range d.entries {
		d.link(i)
	}
}

//nolint:gosec // maxAllocation keeps positions small
func (d *Dict) link(i int) {
	mask := uint64(len(d.index) - 1)
	slot := spread(d.entries[i].hash)
	for d.index[slot&mask] != 0 {
		slot++
	}
	d.index[slot&mask] = int32(i + 1)
}

func (d *Dict) remove(i int) Value {
	old := d.entries[i].value
	d.entries[i].key, d.entries[i].value = nil, nil
	d.live--
	d.version++
	return old
}

func (d *Dict) clear() { *d = Dict{version: d.version + 1} }

// Get returns the value for key, or nil if there is none.
func (d *Dict) Get(in *Interp, key Value) (Value, error) {
	i, err := d.find(in, key)
	if i < 0 {
		return nil, err
	}
	return d.entries[i].value, nil
}

// Set adds or replaces an item.
func (d *Dict) Set(in *Interp, key, v Value) error {
	hash, err := in.Hash(key)
	if err != nil {
		return err
	}
	return d.put(in, entry{hash, key, v})
}

func (d *Dict) put(in *Interp, e entry) error {
	i, err := d.findHashed(in, e.key, e.hash)
	if err != nil {
		return err
	}
	if i >= 0 {
		d.entries[i].value = e.value
		d.version++
		return nil
	}
	d.insert(e)
	return in.Alloc(1, entrySize)
}

// Delete removes an item and returns its value, or nil if there was none.
func (d *Dict) Delete(in *Interp, key Value) (Value, error) {
	i, err := d.find(in, key)
	if i < 0 {
		return nil, err
	}
	return d.remove(i), nil
}

// GetStr returns the value for a str key, or nil if there is none.
func (d *Dict) GetStr(key string) Value {
	if d.live == 0 {
		return nil
	}
	return d.getHashedStr(key, HashString(key))
}

func (d *Dict) getHashedStr(key string, hash uint64) Value {
	if i := d.findStr(key, hash); i >= 0 {
		return d.entries[i].value
	}
	return nil
}

// SetStr adds or replaces an item with a str key.
func (d *Dict) SetStr(key string, v Value) {
	hash := HashString(key)
	if i := d.findStr(key, hash); i >= 0 {
		d.entries[i].value = v
		d.version++
		return
	}
	d.insert(entry{hash, Str(key), v})
}

// DeleteStr removes an item with a str key, and reports whether there was one.
func (d *Dict) DeleteStr(key string) bool {
	i := d.findStr(key, HashString(key))
	if i >= 0 {
		d.remove(i)
	}
	return i >= 0
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for _, e := range d.entries {
			if e.key != nil && !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Copy returns a shallow copy.
func (d *Dict) Copy() *Dict {
	c := d.clone()
	return &c
}

func (d *Dict) clone() Dict {
	return Dict{entries: slices.Clone(d.entries), index: slices.Clone(d.index), seen: d.seen, live: d.live}
}

// last returns the position of the newest item of a dict that is not empty.
func (d *Dict) last(in *Interp) int {
	i := len(d.entries) - 1
	for d.entries[i].key == nil {
		i--
	}
	in.scan(len(d.entries) - i)
	return i
}

// iterator yields part of each entry, and fails if the size changes meanwhile.
func (d *Dict) iterator(noun string, part func(e *entry) Value) Iterator {
	i, size := 0, d.live
	return NewIterator(func(in *Interp) (Value, error) {
		if d.live != size {
			return nil, RuntimeError.Errorf("%s changed size during iteration", noun)
		}
		for start := i; i < len(d.entries); {
			e := &d.entries[i]
			if i++; e.key != nil {
				in.scan(i - start)
				return part(e), nil
			}
		}
		return nil, nil
	})
}

func entryKey(e *entry) Value   { return e.key }
func entryValue(e *entry) Value { return e.value }
func entryItem(e *entry) Value  { return Tuple{e.key, e.value} }
