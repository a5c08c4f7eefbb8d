package interp

import (
	"slices"

	"rcache/internal/python/syntax"
)

func init() { ListType.Define(listMembers) }

// Len implements Sized.
func (l *List) Len() int { return len(l.Items) }

// Contains implements Container.
func (l *List) Contains(in *Interp, v Value) (bool, error) { return Tuple(l.Items).Contains(in, v) }

// Iter implements Iterable. The iterator sees elements that are added meanwhile.
func (l *List) Iter(*Interp) (Iterator, error) { return &listIterator{list: l}, nil }

// GetItem implements ItemGetter.
func (l *List) GetItem(in *Interp, key Value) (Value, error) {
	if s, ok := key.(*Slice); ok {
		items, err := sliceOf(in, l.Items, s, valueSize)
		return NewList(items...), err
	}
	return in.itemAt("list", l.Items, key)
}

// SetItem implements ItemSetter.
func (l *List) SetItem(in *Interp, key, v Value) error {
	if s, ok := key.(*Slice); ok {
		return l.setSlice(in, s, v)
	}
	i, err := in.position("list assignment", key, len(l.Items))
	if err == nil {
		l.Items[i] = v
	}
	return err
}

func (l *List) setSlice(in *Interp, s *Slice, v Value) error {
	items, err := in.Collect(v)
	if err != nil {
		return err
	}
	start, step, count, err := s.Indices(in, len(l.Items))
	switch {
	case err != nil:
		return err
	case step == 1:
		l.replace(in, start, start+count, items...)
	case count != len(items):
		return ValueError.Errorf("attempt to assign sequence of size %d to extended slice of size %d",
			len(items), count)
	default:
		for i, item := range items {
			l.Items[start+i*step] = item
		}
	}
	return nil
}

// replace puts items in the place of l.Items[from:to]. It leaves no nil behind
// in the old array, which a loop further up the stack may still be reading.
func (l *List) replace(in *Interp, from, to int, items ...Value) {
	in.scan(len(l.Items) - from)
	if len(items) > to-from {
		l.Items = slices.Replace(l.Items, from, to, items...)
		return
	}
	l.Items = append(append(l.Items[:from], items...), l.Items[to:]...)
}

// DelItem implements ItemDeleter.
func (l *List) DelItem(in *Interp, key Value) error {
	s, ok := key.(*Slice)
	if !ok {
		i, err := in.position("list assignment", key, len(l.Items))
		if err == nil {
			l.replace(in, i, i+1)
		}
		return err
	}
	start, step, count, err := s.Indices(in, len(l.Items))
	if err != nil {
		return err
	}
	kept := slices.Clone(l.Items)
	for i := range count {
		kept[start+i*step] = nil
	}
	l.Items = slices.DeleteFunc(kept, func(v Value) bool { return v == nil })
	return in.Step(len(kept))
}

func (l *List) append(in *Interp, items ...Value) error {
	if err := in.Alloc(len(items), valueSize); err != nil {
		return err
	}
	l.Items = append(l.Items, items...)
	return nil
}

func (l *List) extend(in *Interp, iterable Value) error {
	items, err := in.itemsOf(iterable)
	if err != nil {
		return err
	}
	return l.append(in, items...)
}

func listMembers() Members {
	return withSlots(NewList(), Members{
		"__new__": Constructor(func(*Interp, Args) (Value, error) { return NewList(), nil }),
		"__init__": Method(func(in *Interp, l *List, a Args) (_ Value, err error) {
			l.Items, err = in.collectArg("list", a)
			return None, err
		}),
		"append": unary(func(in *Interp, l *List, v Value) (Value, error) { return None, l.append(in, v) }),
		"extend": unary(func(in *Interp, l *List, v Value) (Value, error) { return None, l.extend(in, v) }),
		"insert": Method(listInsert),
		"pop":    Method(listPop),
		"remove": unary(listRemove),
		"index":  Method(sequenceIndex),
		"count":  unary(sequenceCount),
		"sort":   Method(listSort),
		"clear":  nullary(func(_ *Interp, l *List) (Value, error) { l.Items = nil; return None, nil }),
		"reverse": nullary(func(in *Interp, l *List) (Value, error) {
			slices.Reverse(l.Items)
			return None, in.Step(len(l.Items))
		}),
		"copy": nullary(func(in *Interp, l *List) (Value, error) {
			items, err := in.Collect(l)
			return NewList(items...), err
		}),
	})
}

func listInsert(in *Interp, l *List, a Args) (Value, error) {
	var i int
	var v Value
	if err := in.Unpack("insert", a, "index", &i, "object", &v); err != nil {
		return nil, err
	}
	if i < 0 {
		i += len(l.Items)
	}
	i = max(0, min(i, len(l.Items)))
	l.replace(in, i, i, v)
	return None, in.Alloc(1, valueSize)
}

func listPop(in *Interp, l *List, a Args) (Value, error) {
	var key Value = Int(-1)
	if err := in.Unpack("pop", a, "index?", &key); err != nil {
		return nil, err
	}
	if len(l.Items) == 0 {
		return nil, IndexError.Errorf("pop from empty list")
	}
	i, err := in.position("pop", key, len(l.Items))
	if err != nil {
		return nil, err
	}
	v := l.Items[i]
	l.replace(in, i, i+1)
	return v, nil
}

func listRemove(in *Interp, l *List, v Value) (Value, error) {
	i, err := in.indexOf(l.Items, v)
	if err != nil {
		return nil, err
	}
	if i < 0 {
		return nil, ValueError.Errorf("list.remove(x): x not in list")
	}
	return None, l.DelItem(in, Int(i))
}

func listSort(in *Interp, l *List, a Args) (Value, error) {
	var key Value = None
	var reverse bool
	if err := in.Unpack("sort", a, "*", nil, "key?", &key, "reverse?", &reverse); err != nil {
		return nil, err
	}
	if err := in.Alloc(len(l.Items), valueSize); err != nil {
		return nil, err
	}
	type keyed struct{ key, item Value }
	var err error
	items := make([]keyed, len(l.Items))
	for i, item := range l.Items {
		items[i].item = item
		if items[i].key, err = in.applyKey(key, item); err != nil {
			return nil, err
		}
	}
	// The stable sort asks only whether one element goes before another.
	slices.SortStableFunc(items, func(x, y keyed) int {
		if reverse {
			x, y = y, x
		}
		less := false
		if err == nil {
			less, err = in.Compare(syntax.Lt, x.key, y.key)
		}
		if less {
			return -1
		}
		return 0
	})
	if err != nil {
		return nil, err
	}
	if len(items) != len(l.Items) {
		return nil, ValueError.Errorf("list modified during sort")
	}
	for i := range items {
		l.Items[i] = items[i].item
	}
	return None, nil
}

// applyKey applies the key argument of sort, min or max.
func (in *Interp) applyKey(key, item Value) (Value, error) {
	if key == None {
		return item, nil
	}
	return in.Call(key, item)
}
