package interp

import (
	"iter"

	"rcache/internal/python/syntax"
)

// Set is a set or frozenset, in insertion order. The zero value is an empty set.
type Set struct {
	table  Dict
	frozen bool
}

// setLike is a Set, or the keys or items of a dict.
type setLike interface {
	Value
	Sized
	Container
}

func init() {
	SetType.Define(setMembers)
	FrozenSetType.Define(frozenSetMembers)
}

// NewSet returns a set of the given items.
func (in *Interp) NewSet(items ...Value) (*Set, error) { return in.collectSet(Tuple(items)) }

func (in *Interp) collectSet(iterable Value) (*Set, error) {
	s := &Set{}
	return s, s.apply(in, syntax.BitOr, iterable)
}

// Type implements Value.
func (s *Set) Type() *Class {
	if s.frozen {
		return FrozenSetType
	}
	return SetType
}

// Len returns the number of elements.
func (s *Set) Len() int { return s.table.Len() }

// Add adds an element.
func (s *Set) Add(in *Interp, v Value) error { return s.table.Set(in, v, None) }

// All yields the elements in order.
func (s *Set) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for key := range s.table.All() {
			if !yield(key) {
				return
			}
		}
	}
}

// Contains implements Container.
func (s *Set) Contains(in *Interp, item Value) (bool, error) {
	return s.table.Contains(in, searchKey(item))
}

// searchKey lets a set be looked for in a set, where it can only be frozen.
func searchKey(v Value) Value {
	if s, ok := v.(*Set); ok && !s.frozen {
		return &Set{table: s.table, frozen: true}
	}
	return v
}

// Iter implements Iterable.
func (s *Set) Iter(*Interp) (Iterator, error) { return s.table.iterator("Set", entryKey), nil }

func isSetOp(op syntax.Op) bool {
	return op == syntax.BitOr || op == syntax.BitAnd || op == syntax.Sub || op == syntax.BitXor
}

// apply does s op= iterable.
func (s *Set) apply(in *Interp, op syntax.Op, iterable Value) error {
	if op == syntax.BitOr {
		return in.Iterate(iterable, func(v Value) error { return s.Add(in, v) })
	}
	other, err := in.collectSet(iterable)
	if err != nil {
		return err
	}
	if op == syntax.BitAnd {
		return s.keepOnly(in, other)
	}
	for v := range other.All() {
		old, err := s.table.Delete(in, v)
		if old == nil && err == nil && op == syntax.BitXor {
			err = s.Add(in, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) keepOnly(in *Interp, other *Set) error {
	for i, e := range s.table.entries {
		if e.key == nil {
			continue
		}
		at, err := other.table.findHashed(in, e.key, e.hash)
		if err != nil {
			return err
		}
		if at < 0 {
			s.table.remove(i)
		}
	}
	return in.Step(len(s.table.entries))
}

// combine returns a new set: s with op applied for each of the iterables.
func (s *Set) combine(in *Interp, op syntax.Op, iterables ...Value) (Value, error) {
	if err := in.Alloc(len(s.table.entries), entrySize); err != nil {
		return nil, err
	}
	result := &Set{table: s.table.clone(), frozen: s.frozen}
	return result, result.applyAll(in, op, iterables)
}

func (s *Set) applyAll(in *Interp, op syntax.Op, iterables []Value) error {
	for _, other := range iterables {
		if err := s.apply(in, op, other); err != nil {
			return err
		}
	}
	return nil
}

func (in *Interp) compareSets(op syntax.Op, x, y setLike) (Value, error) {
	if op == syntax.Gt || op == syntax.GtE {
		op, x, y = mirror(op), y, x
	}
	holds := x.Len() == y.Len()
	if op == syntax.Lt || op == syntax.LtE {
		holds = bool(Ordered(op, x.Len()-y.Len()))
	}
	if holds {
		missing, err := in.find(x, func(v Value) (bool, error) {
			found, err := y.Contains(in, v)
			return !found, err
		})
		if err != nil {
			return nil, err
		}
		holds = !missing
	}
	return Bool(holds != (op == syntax.NotEq)), nil
}

func setIsDisjoint(in *Interp, s setLike, a Args) (Value, error) {
	other, err := oneArg("isdisjoint", a)
	if err != nil {
		return nil, err
	}
	shared, err := in.find(other, func(v Value) (bool, error) { return s.Contains(in, v) })
	return Bool(!shared), err
}

func sharedSetMembers() Members {
	combine := func(op syntax.Op) Value {
		return Method(func(in *Interp, s *Set, a Args) (Value, error) {
			if err := in.Unpack("set operation", a, "*others", nil); err != nil {
				return nil, err
			}
			return s.combine(in, op, a.Pos...)
		})
	}
	compare := func(op syntax.Op) Value {
		return unary(func(in *Interp, s *Set, iterable Value) (Value, error) {
			other, err := in.collectSet(iterable)
			if err != nil {
				return nil, err
			}
			return in.compareSets(op, s, other)
		})
	}
	return Members{
		"union":                combine(syntax.BitOr),
		"intersection":         combine(syntax.BitAnd),
		"difference":           combine(syntax.Sub),
		"symmetric_difference": combine(syntax.BitXor),
		"issubset":             compare(syntax.LtE),
		"issuperset":           compare(syntax.GtE),
		"isdisjoint":           Method(setIsDisjoint),
		"copy":                 nullary(func(in *Interp, s *Set) (Value, error) { return s.combine(in, syntax.BitOr) }),
	}
}

func frozenSetMembers() Members {
	m := sharedSetMembers()
	m["__new__"] = Constructor(func(in *Interp, a Args) (Value, error) {
		s := &Set{frozen: true}
		return s, s.fill(in, a)
	})
	return withSlots(&Set{frozen: true}, m)
}

func (s *Set) fill(in *Interp, a Args) error {
	var iterable Value = Tuple{}
	if err := in.Unpack(TypeName(s), a, "iterable?", &iterable); err != nil {
		return err
	}
	s.table.clear()
	return s.apply(in, syntax.BitOr, iterable)
}

func setMembers() Members {
	m := sharedSetMembers()
	for name, op := range map[string]syntax.Op{
		"update":                      syntax.BitOr,
		"intersection_update":         syntax.BitAnd,
		"difference_update":           syntax.Sub,
		"symmetric_difference_update": syntax.BitXor,
	} {
		m[name] = Method(func(in *Interp, s *Set, a Args) (Value, error) {
			if err := in.Unpack(name, a, "*others", nil); err != nil {
				return nil, err
			}
			return None, s.applyAll(in, op, a.Pos)
		})
	}
	m["__new__"] = Constructor(func(*Interp, Args) (Value, error) { return &Set{}, nil })
	m["__init__"] = Method(func(in *Interp, s *Set, a Args) (Value, error) { return None, s.fill(in, a) })
	m["add"] = unary(func(in *Interp, s *Set, v Value) (Value, error) { return None, s.Add(in, v) })
	m["remove"] = unary(func(in *Interp, s *Set, v Value) (Value, error) {
		return None, s.table.DelItem(in, searchKey(v))
	})
	m["discard"] = unary(func(in *Interp, s *Set, v Value) (Value, error) {
		return None, discard(s.table.Delete(in, searchKey(v)))
	})
	m["clear"] = nullary(func(_ *Interp, s *Set) (Value, error) { s.table.clear(); return None, nil })
	m["pop"] = nullary(func(in *Interp, s *Set) (Value, error) {
		for i, e := range s.table.entries {
			if e.key != nil {
				in.scan(i)
				s.table.remove(i)
				return e.key, nil
			}
		}
		return nil, KeyError.Errorf("pop from an empty set")
	})
	return withSlots(&Set{}, m)
}
