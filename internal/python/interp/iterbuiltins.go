package interp

import (
	"slices"

	"rcache/internal/python/syntax"
)

// nextFunc yields the elements of an iterator, and nil, nil at the end.
type nextFunc = func(in *Interp) (Value, error)

func iteratorClasses() []*Class {
	class := func(name string, create func(in *Interp, a Args) (nextFunc, error)) *Class {
		cls := NewType(name)
		return cls.Define(func() Members {
			return Members{"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
				next, err := create(in, a)
				return &funcIterator{class: cls, next: next}, err
			})}
		})
	}
	return []*Class{
		class("enumerate", newEnumerate), class("zip", newZip), class("map", newMap),
		class("filter", newFilter), class("reversed", newReversed),
	}
}

func newEnumerate(in *Interp, a Args) (nextFunc, error) {
	var iterable Value
	var n int
	if err := in.Unpack("enumerate", a, "iterable", &iterable, "start?", &n); err != nil {
		return nil, err
	}
	it, err := in.Iter(iterable)
	return func(in *Interp) (Value, error) {
		item, err := it.Next(in)
		if item == nil || err != nil {
			return nil, err
		}
		n++
		return Tuple{Int(n - 1), item}, in.Alloc(2, valueSize)
	}, err
}

func newZip(in *Interp, a Args) (nextFunc, error) {
	var strict bool
	if err := in.Unpack("zip", a, "*iterables", nil, "strict?", &strict); err != nil {
		return nil, err
	}
	iterators := make([]Iterator, len(a.Pos))
	for i, iterable := range a.Pos {
		var err error
		if iterators[i], err = in.Iter(iterable); err != nil {
			return nil, err
		}
	}
	return func(in *Interp) (Value, error) {
		row := make(Tuple, 0, len(iterators))
		for _, it := range iterators {
			item, err := it.Next(in)
			if err != nil || item == nil && !strict {
				return nil, err
			}
			if item != nil {
				row = append(row, item)
			}
		}
		switch len(row) {
		case 0:
			return nil, nil
		case len(iterators):
			return row, in.Alloc(len(row), valueSize)
		}
		return nil, ValueError.Errorf("zip() arguments have different lengths")
	}, nil
}

func newMap(in *Interp, a Args) (nextFunc, error) {
	if len(a.Pos) < 2 || len(a.Kw) > 0 {
		return nil, TypeError.Errorf("map() must have at least two positional arguments")
	}
	rows, err := newZip(in, Args{Pos: a.Pos[1:]})
	return func(in *Interp) (Value, error) {
		row, err := rows(in)
		if row == nil || err != nil {
			return nil, err
		}
		return in.CallArgs(a.Pos[0], Args{Pos: row.(Tuple)})
	}, err
}

func newFilter(in *Interp, a Args) (nextFunc, error) {
	if err := checkArity("filter", a, 2); err != nil {
		return nil, err
	}
	it, err := in.Iter(a.Pos[1])
	return func(in *Interp) (Value, error) {
		for {
			item, err := it.Next(in)
			if item == nil || err != nil {
				return nil, err
			}
			if keep, err := in.truthOf(in.applyKey(a.Pos[0], item)); keep || err != nil {
				return item, err
			}
		}
	}, err
}

func newReversed(in *Interp, a Args) (nextFunc, error) {
	v, err := oneArg("reversed", a)
	if err != nil {
		return nil, err
	}
	if m := special(v, "__reversed__"); m != nil {
		it, err := in.callSpecial(m, v)
		return func(in *Interp) (Value, error) { return in.next(it) }, err
	}
	switch Unwrap(v).(type) {
	case *Dict, *dictView, Str:
		items, err := in.Collect(v)
		slices.Reverse(items)
		return IterSlice(items).Next, err
	}
	if !implements[ItemGetter](Unwrap(v)) && special(v, "__getitem__") == nil {
		return nil, TypeError.Errorf("'%s' object is not reversible", TypeName(v))
	}
	i, err := in.Len(v)
	return func(in *Interp) (Value, error) {
		if i--; i < 0 {
			return nil, nil
		}
		item, err := in.GetItem(v, Int(i))
		return unless(IndexError, item, err)
	}, err
}

func builtinIter(in *Interp, a Args) (Value, error) {
	var v, sentinel Value
	if err := in.Unpack("iter", a, "object", &v, "sentinel?", &sentinel); err != nil {
		return nil, err
	}
	if sentinel == nil {
		return in.iterObject(v)
	}
	return NewIterator(func(in *Interp) (Value, error) {
		item, err := in.Call(v)
		if err != nil {
			return nil, err
		}
		if done, err := in.same(item, sentinel); done || err != nil {
			return nil, err
		}
		return item, nil
	}), nil
}

func builtinNext(in *Interp, a Args) (Value, error) {
	var it, fallback Value
	if err := in.Unpack("next", a, "iterator", &it, "default?", &fallback); err != nil {
		return nil, err
	}
	if fallback == nil {
		return in.nextOrStop(it)
	}
	v, err := in.next(it)
	if v == nil && err == nil {
		v = fallback
	}
	return v, err
}

func builtinSorted(in *Interp, a Args) (Value, error) {
	iterable, err := oneArg("sorted", Args{Pos: a.Pos})
	if err != nil {
		return nil, err
	}
	items, err := in.Collect(iterable)
	if err != nil {
		return nil, err
	}
	list := NewList(items...)
	return list, discard(listSort(in, list, Args{Kw: a.Kw}))
}

func builtinSum(in *Interp, a Args) (Value, error) {
	var iterable, total Value = nil, Int(0)
	if err := in.Unpack("sum", a, "iterable", &iterable, "start?", &total); err != nil {
		return nil, err
	}
	if _, isText := asText(Unwrap(total)); isText {
		return nil, TypeError.Errorf("sum() can't sum strings [use ''.join(seq) instead]")
	}
	err := in.Iterate(iterable, func(item Value) (err error) {
		total, err = in.Binary(syntax.Add, total, item)
		return err
	})
	return total, err
}

// extremum makes min or max.
func extremum(name string, beats syntax.Op) Func {
	return func(in *Interp, a Args) (Value, error) {
		var iterable, key, fallback Value = Tuple(a.Pos), None, nil
		if err := in.Unpack(name, a, "*args", nil, "key?", &key, "default?", &fallback); err != nil {
			return nil, err
		}
		if len(a.Pos) == 1 {
			iterable = a.Pos[0]
		} else if len(a.Pos) == 0 || fallback != nil {
			return nil, TypeError.Errorf("%s() takes an iterable, or several arguments and no default", name)
		}
		best, bestRank := fallback, Value(nil)
		err := in.Iterate(iterable, func(item Value) error {
			rank, err := in.applyKey(key, item)
			better := bestRank == nil
			if !better && err == nil {
				better, err = in.Compare(beats, rank, bestRank)
			}
			if better {
				best, bestRank = item, rank
			}
			return err
		})
		if best == nil && err == nil {
			err = ValueError.Errorf("%s() arg is an empty sequence", name)
		}
		return best, err
	}
}
