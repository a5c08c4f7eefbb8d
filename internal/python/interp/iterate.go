package interp

var iteratorType = NewType("iterator")

// funcIterator is an iterator written in Go. Once it has ended it stays ended.
type funcIterator struct {
	class *Class
	next  func(in *Interp) (Value, error)
}

// NewIterator returns an iterator over the results of next, which returns
// nil, nil at the end and is not called again after that.
func NewIterator(next func(in *Interp) (Value, error)) Iterator {
	return &funcIterator{class: iteratorType, next: next}
}

func (it *funcIterator) Type() *Class { return it.class }

func (it *funcIterator) Next(in *Interp) (Value, error) {
	if it.next == nil {
		return nil, nil
	}
	// Iterators can wrap each other to any depth.
	if err := in.enter(); err != nil {
		return nil, err
	}
	v, err := it.next(in)
	in.leave()
	if v, err = unless(StopIteration, v, err); v == nil && err == nil {
		it.next = nil
	}
	return v, err
}

// objectIterator drives an iterator of any class.
type objectIterator struct{ object Value }

func (objectIterator) Type() *Class { return iteratorType }

func (it objectIterator) Next(in *Interp) (Value, error) {
	if err := in.enter(); err != nil {
		return nil, err
	}
	defer in.leave()
	return in.next(it.object)
}

type listIterator struct {
	list *List
	next int
}

// IterSlice returns an iterator over items.
func IterSlice(items []Value) Iterator { return &listIterator{list: NewList(items...)} }

func (*listIterator) Type() *Class { return iteratorType }

func (it *listIterator) Next(in *Interp) (Value, error) {
	if it.list == nil || it.next >= len(it.list.Items) {
		it.list = nil
		return nil, nil
	}
	if err := in.Step(1); err != nil {
		return nil, err
	}
	it.next++
	return it.list.Items[it.next-1], nil
}

// Iter implements iter(v). Each call of the iterator's Next costs a step.
func (in *Interp) Iter(v Value) (Iterator, error) {
	it, err := in.iterObject(v)
	if err != nil {
		return nil, err
	}
	switch it.(type) {
	case *listIterator, *funcIterator, resumable:
		return it.(Iterator), nil
	}
	return objectIterator{it}, nil
}

// iterObject returns the object that Python code sees as iter(v).
func (in *Interp) iterObject(v Value) (Value, error) {
	m := special(v, "__iter__")
	if m == nil || m == None {
		return in.nativeIter(v)
	}
	it, err := in.callSpecial(m, v)
	if err == nil && !isIterator(it) {
		err = TypeError.Errorf("iter() returned non-iterator of type '%s'", TypeName(it))
	}
	return it, err
}

func (in *Interp) nativeIter(v Value) (Value, error) {
	switch native := Unwrap(v).(type) {
	case Iterable:
		return native.Iter(in)
	case Iterator:
		return v, nil
	}
	if _, ok := Unwrap(v).(ItemGetter); !ok && special(v, "__getitem__") == nil || special(v, "__iter__") == None {
		return nil, TypeError.Errorf("'%s' object is not iterable", TypeName(v))
	}
	i := Int(-1)
	return NewIterator(func(in *Interp) (Value, error) {
		i++
		item, err := in.GetItem(v, i)
		return unless(IndexError, item, err)
	}), nil
}

func isIterator(v Value) bool {
	_, ok := Unwrap(v).(Iterator)
	return ok || special(v, "__next__") != nil
}

// next advances any iterator. It returns nil, nil at the end.
func (in *Interp) next(it Value) (Value, error) {
	if m := special(it, "__next__"); m != nil {
		v, err := in.callSpecial(m, it)
		return unless(StopIteration, v, err)
	}
	if native, ok := Unwrap(it).(Iterator); ok {
		return native.Next(in)
	}
	return nil, TypeError.Errorf("'%s' object is not an iterator", TypeName(it))
}

// unless turns an error of the given class into nil, nil.
func unless(cls *Class, v Value, err error) (Value, error) {
	if err == nil {
		return v, nil
	}
	if IsError(err, cls) {
		return nil, nil
	}
	return nil, err
}

// Iterate calls fn for each element of an iterable, until it returns an error.
func (in *Interp) Iterate(v Value, fn func(Value) error) error {
	_, err := in.find(v, func(item Value) (bool, error) { return false, fn(item) })
	return err
}

// find reports whether an iterable has an element that match accepts.
func (in *Interp) find(v Value, match func(Value) (bool, error)) (bool, error) {
	it, err := in.Iter(v)
	if err != nil {
		return false, err
	}
	for {
		item, err := it.Next(in)
		if item == nil || err != nil {
			return false, err
		}
		if found, err := match(item); found || err != nil {
			return found, err
		}
	}
}

func (in *Interp) searchIterable(iterable, v Value) (bool, error) {
	return in.find(iterable, func(item Value) (bool, error) { return in.same(item, v) })
}

// Collect returns the elements of an iterable in a new slice.
func (in *Interp) Collect(v Value) ([]Value, error) {
	var items List
	switch v := v.(type) {
	case *List:
		return in.concat(v.Items, nil)
	case Tuple:
		return in.concat(v, nil)
	case rangeValue:
		if err := in.Alloc(v.count, valueSize); err != nil {
			return nil, err
		}
		items.Items = make([]Value, v.count)
		for i := range items.Items {
			items.Items[i] = v.at(i)
		}
		return items.Items, nil
	}
	err := in.Iterate(v, func(item Value) error { return items.append(in, item) })
	return items.Items, err
}

// itemsOf is Collect for a caller that will not change or keep the result.
func (in *Interp) itemsOf(v Value) ([]Value, error) {
	switch v := v.(type) {
	case *List:
		return v.Items, nil
	case Tuple:
		return v, nil
	}
	return in.Collect(v)
}

// Strings returns the elements of an iterable of str.
func (in *Interp) Strings(v Value) ([]string, error) {
	items, err := in.itemsOf(v)
	if err != nil {
		return nil, err
	}
	strs := make([]string, len(items))
	for i, item := range items {
		var ok bool
		if strs[i], ok = AsStr(item); !ok {
			return nil, TypeError.Errorf("sequence item %d: expected str instance, %s found", i, TypeName(item))
		}
	}
	return strs, in.Step(len(strs))
}

// ToStrs applies ToStr to each value.
func (in *Interp) ToStrs(values []Value) ([]string, error) { return convertAll(values, in.ToStr) }

// FSPaths applies FSPath to each value.
func (in *Interp) FSPaths(values []Value) ([]string, error) { return convertAll(values, in.FSPath) }

func convertAll(values []Value, convert func(Value) (string, error)) (_ []string, err error) {
	texts := make([]string, len(values))
	for i, v := range values {
		if texts[i], err = convert(v); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
