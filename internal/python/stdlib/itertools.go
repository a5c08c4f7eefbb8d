package stdlib

import (
	"cmp"
	"math"
	"slices"

	py "rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

var chainType = py.NewType("itertools.chain").Define(func() py.Members {
	return py.Members{
		"__new__":       constructor("chain", func(c call) (py.Value, error) { return chain(c, py.Tuple(c.Pos)) }),
		"from_iterable": builtin("from_iterable", unary("iterable", chain)),
	}
})

func defineItertools(m module) {
	m.classes(chainType)
	m.functions(functions{
		"product":      product,
		"permutations": binary("iterable", "r?", permutations),
		"combinations": binary("iterable", "r", combinations),
		"count":        binary("start?", "step?", count),
		"repeat":       repeat,
		"cycle":        unary("iterable", cycle),
		"islice":       islice,
		"zip_longest":  zipLongest,
		"groupby":      binary("iterable", "key?", groupBy),
	})
}

// generate makes an iterator whose every item costs a step, so that an endless one cannot hang a load.
func generate(next func(in *py.Interp) (py.Value, error)) py.Value {
	return py.NewIterator(func(in *py.Interp) (py.Value, error) {
		if err := in.Step(1); err != nil {
			return nil, err
		}
		return next(in)
	})
}

func chain(c call, iterables py.Value) (py.Value, error) {
	outer, err := c.in.Iter(iterables)
	inner := py.IterSlice(nil)
	return generate(func(in *py.Interp) (py.Value, error) {
		for {
			if v, err := inner.Next(in); v != nil || err != nil {
				return v, err
			}
			next, err := outer.Next(in)
			if next == nil || err != nil {
				return nil, err
			}
			it, err := in.Iter(next)
			if err != nil {
				return nil, err
			}
			if err := in.Step(1); err != nil {
				return nil, err
			}
			inner = it
		}
	}), err
}

// choices yields a tuple with one item of each pool, for every choice that
// allowed accepts, in lexical order. allowed judges the last of the indices so far.
func choices(pools [][]py.Value, allowed func(earlier []int, index int) bool) py.Value {
	chosen, candidate, done := []int{}, 0, false
	retreat := func() {
		if done = len(chosen) == 0; !done {
			chosen, candidate = chosen[:len(chosen)-1], chosen[len(chosen)-1]+1
		}
	}
	return generate(func(in *py.Interp) (py.Value, error) {
		for !done && len(chosen) < len(pools) {
			if err := in.Step(1); err != nil {
				return nil, err
			}
			switch {
			case candidate == len(pools[len(chosen)]):
				retreat()
			case allowed(chosen, candidate):
				chosen, candidate = append(chosen, candidate), 0
			default:
				candidate++
			}
		}
		if done {
			return nil, nil
		}
		tuple := make(py.Tuple, len(pools))
		for i, index := range chosen {
			tuple[i] = pools[i][index]
		}
		retreat()
		return tuple, in.Alloc(len(tuple), valueSize)
	})
}

// valueSize is the memory that one element of a list takes.
const valueSize = 16

func repeatedChoices(in *py.Interp, pools [][]py.Value, times int, allowed func([]int, int) bool) (py.Value, error) {
	if times < 0 {
		return nil, py.ValueError.Errorf("the number of items must not be negative")
	}
	if err := in.Alloc(times, len(pools)*2*valueSize); err != nil {
		return nil, err
	}
	return choices(slices.Repeat(pools, times), allowed), nil
}

func product(c call) (py.Value, error) {
	times := 1
	if err := c.unpack("*iterables", nil, "repeat?", &times); err != nil {
		return nil, err
	}
	pools := make([][]py.Value, len(c.Pos))
	for i, v := range c.Pos {
		var err error
		if pools[i], err = c.in.Collect(v); err != nil {
			return nil, err
		}
	}
	return repeatedChoices(c.in, pools, times, func([]int, int) bool { return true })
}

func permutations(c call, pool []py.Value, length py.Value) (v py.Value, err error) {
	n := len(pool)
	if !py.IsNone(length) {
		if n, err = c.in.Index(length); err != nil {
			return nil, err
		}
	}
	isUnused := func(earlier []int, i int) bool { return !slices.Contains(earlier, i) }
	return repeatedChoices(c.in, [][]py.Value{pool}, n, isUnused)
}

func combinations(c call, pool []py.Value, n int) (py.Value, error) {
	return repeatedChoices(c.in, [][]py.Value{pool}, n, func(earlier []int, i int) bool {
		return (len(earlier) == 0 || i > earlier[len(earlier)-1]) && n-len(earlier) <= len(pool)-i
	})
}

func count(_ call, next, step py.Value) (py.Value, error) {
	next, step = cmp.Or[py.Value](next, py.Int(0)), cmp.Or[py.Value](step, py.Int(1))
	return generate(func(in *py.Interp) (py.Value, error) {
		sum, err := in.Binary(syntax.Add, next, step)
		if err != nil {
			return nil, err
		}
		current := next
		next = sum
		return current, nil
	}), nil
}

func repeat(c call) (py.Value, error) {
	var v py.Value
	left := math.MaxInt
	err := c.unpack("object", &v, "times?", &left)
	return generate(func(*py.Interp) (py.Value, error) {
		if left--; left < 0 {
			return nil, nil
		}
		return v, nil
	}), err
}

func cycle(_ call, items []py.Value) (py.Value, error) {
	i := -1
	return generate(func(*py.Interp) (py.Value, error) {
		if len(items) == 0 {
			return nil, nil
		}
		i = (i + 1) % len(items)
		return items[i], nil
	}), nil
}

func islice(c call) (py.Value, error) {
	var source py.Value
	next, stop, step := 0, math.MaxInt, 1
	params := []any{"iterable", &source, "start?", &next, "stop?", &stop, "step?", &step}
	if len(c.Pos) == 2 {
		params = slices.Delete(params, 2, 4)
	}
	if err := c.unpack(params...); err != nil {
		return nil, err
	}
	if next < 0 || stop < 0 || step < 1 {
		return nil, py.ValueError.Errorf("the indices of islice() must not be negative, nor its step zero")
	}
	it, err := c.in.Iter(source)
	taken := 0
	return generate(func(in *py.Interp) (v py.Value, err error) {
		if next >= stop {
			return nil, nil
		}
		for ; taken <= next; taken++ {
			if v, err = it.Next(in); v == nil || err != nil {
				return nil, err
			}
		}
		next += min(step, stop-next)
		return v, nil
	}), err
}

func zipLongest(c call) (py.Value, error) {
	fill := py.Value(py.None)
	err := c.unpack("*iterables", nil, "fillvalue?", &fill)
	its := make([]py.Iterator, len(c.Pos))
	for i := 0; i < len(its) && err == nil; i++ {
		its[i], err = c.in.Iter(c.Pos[i])
	}
	return generate(func(in *py.Interp) (py.Value, error) {
		row, found := make(py.Tuple, len(its)), false
		for i, it := range its {
			v, err := it.Next(in)
			if err != nil {
				return nil, err
			}
			if row[i] = fill; v != nil {
				row[i], found = v, true
			}
		}
		if !found {
			return nil, nil
		}
		return row, nil
	}), err
}

func groupBy(c call, items []py.Value, keyOf py.Value) (_ py.Value, err error) {
	var keys []py.Value
	var groups [][]py.Value
	for _, item := range items {
		key, same := item, false
		if !py.IsNone(keyOf) {
			key, err = c.in.Call(keyOf, item)
		}
		if err == nil && keys != nil {
			same, err = c.in.Equal(keys[len(keys)-1], key)
		}
		if err != nil {
			return nil, err
		}
		if !same {
			keys, groups = append(keys, key), append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], item)
	}
	for i, key := range keys {
		keys[i] = py.Tuple{key, py.IterSlice(groups[i])}
	}
	return py.IterSlice(keys), nil
}
