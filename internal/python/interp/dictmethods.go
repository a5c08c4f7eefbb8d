package interp

import "rcache/internal/python/syntax"

var (
	dictKeysType   = NewType("dict_keys")
	dictValuesType = NewType("dict_values")
	dictItemsType  = NewType("dict_items")
)

func init() {
	DictType.Define(dictMembers)
	setLike := func() Members { return Members{"isdisjoint": Method(setIsDisjoint)} }
	dictKeysType.Define(setLike)
	dictItemsType.Define(setLike)
}

// GetItem implements ItemGetter.
func (d *Dict) GetItem(in *Interp, key Value) (Value, error) {
	v, err := d.Get(in, key)
	if v == nil && err == nil {
		err = KeyError.New(key)
	}
	return v, err
}

// SetItem implements ItemSetter.
func (d *Dict) SetItem(in *Interp, key, v Value) error { return d.Set(in, key, v) }

// DelItem implements ItemDeleter.
func (d *Dict) DelItem(in *Interp, key Value) error {
	v, err := d.Delete(in, key)
	if v == nil && err == nil {
		err = KeyError.New(key)
	}
	return err
}

// Contains implements Container.
func (d *Dict) Contains(in *Interp, key Value) (bool, error) {
	i, err := d.find(in, key)
	return i >= 0, err
}

// Iter implements Iterable.
func (d *Dict) Iter(*Interp) (Iterator, error) { return d.iterator("dictionary", entryKey), nil }

// eachMapped visits the items of a dict, or of anything with a keys method.
func (in *Interp) eachMapped(v Value, fn func(key, value Value) error) (isMapping bool, err error) {
	if d, ok := v.(*Dict); ok {
		for key, value := range d.All() {
			if err := fn(key, value); err != nil {
				return true, err
			}
		}
		return true, in.Step(d.Len())
	}
	if _, ok := AsStr(v); ok {
		return false, nil
	}
	method, err := in.LookupAttr(v, "keys")
	if method == nil {
		return false, err
	}
	keys, err := in.Call(method)
	if err != nil {
		return true, err
	}
	return true, in.Iterate(keys, func(key Value) error {
		value, err := in.GetItem(v, key)
		if err != nil {
			return err
		}
		return fn(key, value)
	})
}

// update adds the items of a mapping or of an iterable of pairs.
func (d *Dict) update(in *Interp, from Value) error {
	isMapping, err := in.eachMapped(from, func(key, value Value) error { return d.Set(in, key, value) })
	if isMapping || err != nil {
		return err
	}
	n := 0
	return in.Iterate(from, func(item Value) error {
		pair, err := in.Collect(item)
		if err != nil {
			return err
		}
		if len(pair) != 2 {
			return ValueError.Errorf("dictionary update sequence element #%d has length %d; 2 is required",
				n, len(pair))
		}
		n++
		return d.Set(in, pair[0], pair[1])
	})
}

func (d *Dict) equal(in *Interp, other *Dict) (bool, error) {
	if d.live != other.live {
		return false, nil
	}
	for key, x := range d.All() {
		y, err := other.Get(in, key)
		if y == nil {
			return false, err
		}
		if same, err := in.same(x, y); !same {
			return false, err
		}
	}
	return true, in.Step(d.Len())
}

func (in *Interp) copyDict(d *Dict) (*Dict, error) {
	if err := in.Alloc(len(d.entries), entrySize); err != nil {
		return nil, err
	}
	return d.Copy(), nil
}

func dictMembers() Members {
	view := func(cls *Class, part func(*entry) Value) Value {
		return nullary(func(_ *Interp, d *Dict) (Value, error) { return &dictView{cls, d, part}, nil })
	}
	return withSlots(NewDict(), Members{
		"__new__":  Constructor(func(*Interp, Args) (Value, error) { return NewDict(), nil }),
		"__init__": Method(dictUpdate),
		"update":   Method(dictUpdate),
		"keys":     view(dictKeysType, entryKey),
		"values":   view(dictValuesType, entryValue),
		"items":    view(dictItemsType, entryItem),
		"get": dictLookup("get", None, func(in *Interp, d *Dict, key, _ Value) (Value, error) {
			return d.Get(in, key)
		}),
		"pop": dictLookup("pop", nil, func(in *Interp, d *Dict, key, _ Value) (Value, error) {
			return d.Delete(in, key)
		}),
		"setdefault": dictLookup("setdefault", None, func(in *Interp, d *Dict, key, fallback Value) (Value, error) {
			if v, err := d.Get(in, key); v != nil || err != nil {
				return v, err
			}
			return fallback, d.Set(in, key, fallback)
		}),
		"popitem": nullary(func(in *Interp, d *Dict) (Value, error) {
			if d.live == 0 {
				return nil, KeyError.Errorf("popitem(): dictionary is empty")
			}
			i := d.last(in)
			key := d.entries[i].key
			return Tuple{key, d.remove(i)}, nil
		}),
		"clear":    nullary(func(_ *Interp, d *Dict) (Value, error) { d.clear(); return None, nil }),
		"copy":     nullary(func(in *Interp, d *Dict) (Value, error) { return in.copyDict(d) }),
		"fromkeys": ClassMethod(dictFromKeys),
	})
}

// dictLookup makes a method that takes a key and a default. Without either
// result it raises KeyError.
func dictLookup(name string, absent Value, find func(in *Interp, d *Dict, key, fallback Value) (Value, error)) Value {
	return Method(func(in *Interp, d *Dict, a Args) (Value, error) {
		var key Value
		fallback := absent
		if err := in.Unpack(name, a, "key", &key, "default?", &fallback); err != nil {
			return nil, err
		}
		if v, err := find(in, d, key, fallback); v != nil || err != nil {
			return v, err
		}
		if fallback == nil {
			return nil, KeyError.New(key)
		}
		return fallback, nil
	})
}

func dictUpdate(in *Interp, d *Dict, a Args) (Value, error) {
	if len(a.Pos) > 1 {
		return nil, TypeError.Errorf("dict expected at most 1 argument, got %d", len(a.Pos))
	}
	if len(a.Pos) == 1 {
		if err := d.update(in, a.Pos[0]); err != nil {
			return nil, err
		}
	}
	for _, kw := range a.Kw {
		d.SetStr(kw.Name, kw.Value)
	}
	return None, in.Alloc(len(a.Kw), entrySize)
}

func dictFromKeys(in *Interp, cls *Class, a Args) (Value, error) {
	var keys, value Value = nil, None
	if err := in.Unpack("fromkeys", a, "iterable", &keys, "value?", &value); err != nil {
		return nil, err
	}
	d, err := in.Call(cls)
	if err != nil {
		return nil, err
	}
	return d, in.Iterate(keys, func(key Value) error { return in.SetItem(d, key, value) })
}

// dictView is the result of keys, values or items.
type dictView struct {
	class *Class
	dict  *Dict
	part  func(*entry) Value
}

func (v *dictView) Type() *Class { return v.class }
func (v *dictView) Len() int     { return v.dict.Len() }

func (v *dictView) Iter(*Interp) (Iterator, error) {
	return v.dict.iterator("dictionary", v.part), nil
}

func (v *dictView) Contains(in *Interp, item Value) (bool, error) {
	if v.class == dictKeysType {
		return v.dict.Contains(in, item)
	}
	return in.searchIterable(v, item)
}

func (v *dictView) Repr(in *Interp) (string, error) {
	items, err := in.Collect(v)
	if err != nil {
		return "", err
	}
	return in.reprItems(v, v.class.Name+"([", items, "])")
}

func (v *dictView) Compare(in *Interp, op syntax.Op, other Value) (Value, error) {
	_, isSet := Unwrap(other).(*Set)
	if v.class == dictValuesType || !isSet && other.Type() != dictKeysType && other.Type() != dictItemsType {
		return NotImplemented, nil
	}
	return in.compareSets(op, v, Unwrap(other).(setLike))
}

func (v *dictView) Binary(in *Interp, op syntax.Op, other Value, reflected bool) (Value, error) {
	if v.class == dictValuesType || !isSetOp(op) {
		return NotImplemented, nil
	}
	var left, right Value = v, other
	if reflected {
		left, right = right, left
	}
	s, err := in.collectSet(left)
	if err != nil {
		return nil, err
	}
	return s, s.apply(in, op, right)
}
