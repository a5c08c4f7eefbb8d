package interp

import (
	"fmt"
	"math"

	"rcache/internal/python/syntax"
)

// rangeValue is a range whose bounds and length fit in an int.
type rangeValue struct{ start, stop, step, count int }

func init() { RangeType.Define(rangeMembers) }

//nolint:gosec // the differences are exact in unsigned arithmetic
func rangeLen(start, stop, step int64) uint64 {
	switch {
	case step > 0 && start < stop:
		return (uint64(stop-start)-1)/uint64(step) + 1
	case step < 0 && start > stop:
		return (uint64(start-stop)-1)/uint64(-step) + 1
	}
	return 0
}

func newRange(in *Interp, a Args) (Value, error) {
	if len(a.Kw) > 0 || len(a.Pos) < 1 || len(a.Pos) > 3 {
		return nil, TypeError.Errorf("range expected 1 to 3 positional arguments")
	}
	parts := [3]int{0, 0, 1}
	for i, v := range a.Pos {
		var err error
		if parts[i], err = in.Index(v); err != nil {
			return nil, err
		}
	}
	r := rangeValue{start: parts[0], stop: parts[1], step: parts[2]}
	if len(a.Pos) == 1 {
		r.start, r.stop = 0, r.start
	}
	if r.step == 0 {
		return nil, ValueError.Errorf("range() arg 3 must not be zero")
	}
	count := rangeLen(int64(r.start), int64(r.stop), int64(r.step))
	if count > math.MaxInt {
		return nil, OverflowError.Errorf("range has too many items")
	}
	r.count = int(count)
	return r, nil
}

func (rangeValue) Type() *Class     { return RangeType }
func (r rangeValue) Len() int       { return r.count }
func (r rangeValue) at(i int) Value { return Int(r.start + i*r.step) }

func (r rangeValue) GetItem(in *Interp, key Value) (Value, error) {
	s, ok := key.(*Slice)
	if !ok {
		i, err := in.position("range object", key, r.count)
		return r.at(i), err
	}
	start, stop, step, err := s.bounds(in, r.count)
	if err != nil {
		return nil, err
	}
	stride, err := in.intOperator(syntax.Mul, Int(step), Int(r.step))
	if err != nil {
		return nil, err
	}
	return newRange(in, Args{Pos: Tuple{r.at(start), r.at(stop), stride}})
}

func (r rangeValue) Iter(*Interp) (Iterator, error) {
	i := 0
	return NewIterator(func(*Interp) (Value, error) {
		if i == r.count {
			return nil, nil
		}
		i++
		return r.at(i - 1), nil
	}), nil
}

func (r rangeValue) Contains(in *Interp, v Value) (bool, error) {
	n, ok := AsInt(v)
	if !ok {
		return in.searchIterable(r, v)
	}
	inside := r.start <= n && n < r.stop
	if r.step < 0 {
		inside = r.stop < n && n <= r.start
	}
	return inside && (n-r.start)%r.step == 0, nil
}

// identity is equal for ranges with the same elements.
func (r rangeValue) identity() Tuple {
	return Tuple{Int(r.count), r.at(0), r.at(1)}[:1+min(r.count, 2)]
}

func (r rangeValue) Compare(in *Interp, op syntax.Op, other Value) (Value, error) {
	o, ok := other.(rangeValue)
	if !ok || !isEquality(op) {
		return NotImplemented, nil
	}
	return in.compareItems(op, r.identity(), o.identity())
}

func (r rangeValue) Hash(in *Interp) (uint64, error) { return in.Hash(r.identity()) }

func (r rangeValue) Repr(*Interp) (string, error) {
	if r.step == 1 {
		return fmt.Sprintf("range(%d, %d)", r.start, r.stop), nil
	}
	return fmt.Sprintf("range(%d, %d, %d)", r.start, r.stop, r.step), nil
}

func rangeMembers() Members {
	return Members{
		"__new__": Constructor(newRange),
		"start":   Field(func(r rangeValue) Value { return Int(r.start) }),
		"stop":    Field(func(r rangeValue) Value { return Int(r.stop) }),
		"step":    Field(func(r rangeValue) Value { return Int(r.step) }),
		"index":   Method(sequenceIndex),
		"count":   unary(sequenceCount),
	}
}
