package stdlib

import (
	"cmp"
	"slices"
	"strings"

	py "rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

var (
	defaultDictType = py.NewType("collections.defaultdict", py.DictType).Define(defaultDictMembers)
	orderedDictType = py.NewType("collections.OrderedDict", py.DictType).Define(func() py.Members {
		return lacking("OrderedDict", "move_to_end")
	})
	counterType = py.NewType("collections.Counter", py.DictType).Define(counterMembers)
)

func defineCollections(m module) {
	m.classes(defaultDictType, orderedDictType, counterType)
	m.functions(functions{"namedtuple": namedTuple})
}

func defaultDictMembers() py.Members {
	return methods[*py.Instance]{
		"__init__": func(d *py.Instance, c call) (py.Value, error) {
			factory, rest := c.divide([]int{0})
			d.Attrs.SetStr("default_factory", append(factory.Pos, py.None)[0])
			update, err := c.in.GetAttr(d.Base, "update")
			if err != nil {
				return nil, err
			}
			return c.in.CallArgs(update, rest.Args)
		},
		"__missing__": unaryMethod("key", func(d *py.Instance, c call, key py.Value) (py.Value, error) {
			factory := d.Attrs.GetStr("default_factory")
			if py.IsNone(factory) {
				return nil, py.KeyError.New(key)
			}
			v, err := c.in.Call(factory)
			if err != nil {
				return nil, err
			}
			return v, c.in.SetItem(d, key, v)
		}),
		"copy": func(d *py.Instance, c call) (py.Value, error) { return (&copying{in: c.in}).copy(d) },
	}.members()
}

func counterMembers() py.Members {
	update := unaryMethod("iterable?", func(counts *py.Instance, c call, items py.Value) (py.Value, error) {
		if py.IsNone(items) {
			return nil, nil
		}
		return nil, c.in.Iterate(items, func(key py.Value) error {
			total, err := c.in.GetItem(counts, key)
			more := py.Value(py.Int(1))
			if err == nil && py.IsInstance(items, py.DictType) {
				more, err = c.in.GetItem(items, key)
			}
			if err == nil {
				total, err = c.in.Binary(syntax.Add, total, more)
			}
			if err != nil {
				return err
			}
			return c.in.SetItem(counts, key, total)
		})
	})
	updating := methods[*py.Instance]{"__init__": update, "update": update}
	return merge(updating.members(), lacking("Counter", "elements subtract total"), methods[*py.Dict]{
		"__missing__": func(*py.Dict, call) (py.Value, error) { return py.Int(0), nil },
		"most_common": func(counts *py.Dict, c call) (py.Value, error) {
			var pairs []py.Value
			for key, n := range counts.All() {
				pairs = append(pairs, py.Tuple{key, n})
			}
			slices.SortStableFunc(pairs, func(a, b py.Value) int {
				m, _ := py.AsInt(a.(py.Tuple)[1])
				n, _ := py.AsInt(b.(py.Tuple)[1])
				return cmp.Compare(n, m)
			})
			limit := len(pairs)
			err := c.unpack("n?", &limit)
			return py.NewList(pairs[:min(max(limit, 0), len(pairs))]...), err
		},
	}.members())
}

// tupleShape describes a named tuple.
type tupleShape struct {
	name     string
	fields   []string
	defaults []py.Value
}

func namedTuple(c call) (_ py.Value, err error) {
	var shape tupleShape
	var fields py.Value
	err = c.unpack("typename", &shape.name, "field_names", &fields, "*", nil, "defaults?", &shape.defaults)
	if err != nil {
		return nil, err
	}
	if text, ok := py.AsStr(fields); ok {
		shape.fields = strings.Fields(strings.ReplaceAll(text, ",", " "))
	} else if shape.fields, err = c.in.Strings(fields); err != nil {
		return nil, err
	}
	for i, name := range shape.fields {
		if name == "" || strings.ContainsAny(name[:1], "_*") || slices.Contains(shape.fields[:i], name) {
			return nil, py.ValueError.Errorf("invalid or repeated field name '%s'", name)
		}
	}
	return c.in.NewClass(shape.name, []*py.Class{py.TupleType}, shape.members())
}

func (s tupleShape) members() py.Members {
	return merge(itemGetters(s.fields), py.Members{
		"_fields": py.StrTuple(s.fields...),
		"__new__": constructor(s.name, s.build),
	}, methods[*py.Instance]{
		"_asdict": func(t *py.Instance, c call) (py.Value, error) { return toDict(c.in, py.Args{Kw: s.pairs(t)}) },
		"_replace": func(t *py.Instance, c call) (py.Value, error) {
			kept := slices.DeleteFunc(s.pairs(t), func(kw py.KwArg) bool { return c.Keyword(kw.Name) != nil })
			return c.in.CallArgs(t.Class, py.Args{Kw: append(kept, c.Kw...)})
		},
		"__repr__": func(t *py.Instance, c call) (py.Value, error) {
			var parts []string
			for _, kw := range s.pairs(t) {
				text, err := c.in.Repr(kw.Value)
				if err != nil {
					return nil, err
				}
				parts = append(parts, kw.Name+"="+text)
			}
			return py.Str(t.Class.Name + "(" + strings.Join(parts, ", ") + ")"), nil
		},
	}.members())
}

func (s tupleShape) build(c call) (py.Value, error) {
	items := make(py.Tuple, len(s.fields))
	var params []any
	for i, name := range s.fields {
		if d := len(s.defaults) - len(s.fields) + i; d >= 0 {
			name, items[i] = name+"?", s.defaults[d]
		}
		params = append(params, name, &items[i])
	}
	return items, c.unpack(params...)
}

func (s tupleShape) pairs(t *py.Instance) (pairs []py.KwArg) {
	items, _ := py.AsItems(t)
	for i, name := range s.fields {
		pairs = append(pairs, py.KwArg{Name: name, Value: items[i]})
	}
	return pairs
}
