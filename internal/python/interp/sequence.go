package interp

import (
	"math"
	"slices"
)

func init() {
	TupleType.Define(tupleMembers)
	SliceType.Define(sliceMembers)
}

// Indices resolves the slice for a sequence of length n: it selects count
// elements, from start and step apart.
func (s *Slice) Indices(in *Interp, n int) (start, step, count int, err error) {
	start, stop, step, err := s.bounds(in, n)
	return start, step, int(rangeLen(int64(start), int64(stop), int64(step))), err //nolint:gosec // at most n
}

func (s *Slice) bounds(in *Interp, n int) (start, stop, step int, err error) {
	if step, err = in.sliceIndex(s.Step, 1); err != nil {
		return 0, 0, 1, err
	}
	if step == 0 {
		return 0, 0, 1, ValueError.Errorf("slice step cannot be zero")
	}
	low, high, first, last := 0, n, -math.MaxInt, math.MaxInt
	if step < 0 {
		low, high, first, last = -1, n-1, last, first
	}
	if start, err = in.sliceIndex(s.Start, first); err == nil {
		stop, err = in.sliceIndex(s.Stop, last)
	}
	clamp := func(i int) int {
		if i < 0 {
			i += n
		}
		return max(low, min(i, high))
	}
	return clamp(start), clamp(stop), step, err
}

// sliceIndex converts one bound of a slice, which may be None or huge.
func (in *Interp) sliceIndex(v Value, absent int) (int, error) {
	if v == nil || v == None {
		return absent, nil
	}
	if b, ok := v.(*BigInt); ok {
		return b.n.Sign() * math.MaxInt, nil
	}
	if !isIndex(v) {
		return 0, TypeError.Errorf("slice indices must be integers or None or have an __index__ method")
	}
	i, err := in.Index(v)
	return max(i, -math.MaxInt), err
}

func isIndex(v Value) bool { return IsInstance(v, IntType) || special(v, "__index__") != nil }

// position resolves an index, which may be negative, in a sequence of length n.
func (in *Interp) position(noun string, key Value, n int) (int, error) {
	if _, ok := key.(Int); !ok && !isIndex(key) {
		return 0, TypeError.Errorf("%s indices must be integers or slices, not %s", noun, TypeName(key))
	}
	i, err := in.sliceIndex(key, 0)
	if i < 0 {
		i += n
	}
	if err == nil && (i < 0 || i >= n) {
		err = IndexError.Errorf("%s index out of range", noun)
	}
	return i, err
}

// sliceOf copies the elements that s selects.
func sliceOf[E any](in *Interp, items []E, s *Slice, size int) ([]E, error) {
	start, step, count, err := s.Indices(in, len(items))
	if err != nil {
		return nil, err
	}
	if err := in.Alloc(count, size); err != nil {
		return nil, err
	}
	out := make([]E, count)
	for i := range out {
		out[i] = items[start+i*step]
	}
	return out, nil
}

func (in *Interp) itemAt(noun string, items []Value, key Value) (Value, error) {
	i, err := in.position(noun, key, len(items))
	if err != nil {
		return nil, err
	}
	return items[i], nil
}

// indexOf returns the position of the first element equal to v, or -1.
func (in *Interp) indexOf(items []Value, v Value) (int, error) {
	for i, item := range items {
		if same, err := in.same(item, v); same || err != nil {
			return i, err
		}
	}
	return -1, nil
}

func (in *Interp) concat(x, y []Value) ([]Value, error) {
	if err := in.Alloc(len(x)+len(y), valueSize); err != nil {
		return nil, err
	}
	return slices.Concat(x, y), nil
}

// Len implements Sized.
func (t Tuple) Len() int { return len(t) }

// GetItem implements ItemGetter.
func (t Tuple) GetItem(in *Interp, key Value) (Value, error) {
	if s, ok := key.(*Slice); ok {
		items, err := sliceOf(in, t, s, valueSize)
		return Tuple(items), err
	}
	return in.itemAt("tuple", t, key)
}

// Contains implements Container.
func (t Tuple) Contains(in *Interp, v Value) (bool, error) {
	i, err := in.indexOf(t, v)
	return i >= 0, err
}

// Iter implements Iterable.
func (t Tuple) Iter(*Interp) (Iterator, error) { return IterSlice(t), nil }

func tupleMembers() Members {
	return withSlots(Tuple{}, Members{
		"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
			items, err := in.collectArg("tuple", a)
			return Tuple(items), err
		}),
		"index": Method(sequenceIndex),
		"count": unary(sequenceCount),
	})
}

// collectArg returns the elements of a constructor's one optional argument.
func (in *Interp) collectArg(fn string, a Args) ([]Value, error) {
	var iterable Value = Tuple{}
	if err := in.Unpack(fn, a, "iterable?", &iterable); err != nil {
		return nil, err
	}
	return in.Collect(iterable)
}

func sequenceIndex(in *Interp, self Value, a Args) (Value, error) {
	var v Value
	var within Slice
	if err := in.Unpack("index", a, "value", &v, "start?", &within.Start, "stop?", &within.Stop); err != nil {
		return nil, err
	}
	items, err := in.itemsOf(Unwrap(self))
	if err != nil {
		return nil, err
	}
	start, _, count, err := within.Indices(in, len(items))
	if err != nil {
		return nil, err
	}
	i, err := in.indexOf(items[start:start+count], v)
	if i >= 0 || err != nil {
		return Int(start + i), err
	}
	if IsInstance(self, TupleType) {
		return nil, ValueError.Errorf("tuple.index(x): x not in tuple")
	}
	return nil, ValueError.Errorf("%s is not in %s", in.describe(v), TypeName(Unwrap(self)))
}

func sequenceCount(in *Interp, self, v Value) (Value, error) {
	n := 0
	err := in.Iterate(Unwrap(self), func(item Value) error {
		same, err := in.same(item, v)
		if same {
			n++
		}
		return err
	})
	return Int(n), err
}

func (s *Slice) parts() Tuple { return Tuple{s.Start, s.Stop, s.Step} }

func sliceMembers() Members {
	part := func(i int) Value {
		return Getter(func(_ *Interp, s *Slice) (Value, error) { return s.parts()[i], nil })
	}
	return Members{
		"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
			s := &Slice{None, None, None}
			err := in.Unpack("slice", a, "start", &s.Start, "stop?", &s.Stop, "step?", &s.Step)
			if len(a.Pos) == 1 {
				s.Start, s.Stop = None, s.Start
			}
			return s, err
		}),
		"start": part(0),
		"stop":  part(1),
		"step":  part(2),
		"indices": unary(func(in *Interp, s *Slice, length Value) (Value, error) {
			n, err := in.Index(length)
			if err != nil {
				return nil, err
			}
			start, stop, step, err := s.bounds(in, n)
			return Tuple{Int(start), Int(stop), Int(step)}, err
		}),
	}
}
