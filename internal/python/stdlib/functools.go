package stdlib

import (
	"slices"
	"strings"

	py "rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

// wrapperType is a function written in Go that, like one written in Python,
// binds as a method and can be given attributes. An instance's Data is its py.Func.
var wrapperType = py.NewType("functools.wrapper").Define(func() py.Members {
	return methods[*py.Instance]{
		"__call__": func(w *py.Instance, c call) (py.Value, error) {
			if f, ok := w.Data.(py.Func); ok {
				return f(c.in, c.Args)
			}
			return nil, py.TypeError.Errorf("the wrapper holds no function")
		},
		"__get__": func(w *py.Instance, c call) (py.Value, error) {
			if len(c.Pos) == 0 || py.IsNone(c.Pos[0]) {
				return w, nil
			}
			return &py.BoundMethod{Self: c.Pos[0], Func: w}, nil
		},
	}.members()
})

// wrap returns a function that runs f and looks like wrapped.
func wrap(c call, wrapped py.Value, f function) (py.Value, error) {
	w := py.NewInstance(wrapperType, nil)
	w.Data = named(c.name, f)
	return updateWrapper(c, w, wrapped)
}

func updateWrapper(c call, wrapper, wrapped py.Value) (py.Value, error) {
	attrs := py.NewDict()
	if f, ok := wrapped.(*py.Function); ok {
		attrs = f.Attrs.Copy()
	}
	for _, name := range []string{"__module__", "__name__", "__qualname__", "__doc__"} {
		if v, err := c.in.LookupAttr(wrapped, name); err != nil {
			return nil, err
		} else if v != nil {
			attrs.SetStr(name, v)
		}
	}
	attrs.SetStr("__wrapped__", wrapped)
	for key, v := range attrs.All() {
		name, _ := py.AsStr(key)
		if err := c.in.SetAttr(wrapper, name, v); err != nil {
			return nil, err
		}
	}
	return wrapper, nil
}

func defineFunctools(m module) {
	m.functions(functions{
		"partial":        partial,
		"reduce":         reduce,
		"update_wrapper": binary("wrapper", "wrapped", updateWrapper),
		"wraps": unary("wrapped", func(_ call, wrapped py.Value) (py.Value, error) {
			wrap := func(c call, w py.Value) (py.Value, error) { return updateWrapper(c, w, wrapped) }
			return builtin("wraps", unary("wrapper", wrap)), nil
		}),
		"cache": unary("function", memoize),
		"lru_cache": func(c call) (py.Value, error) {
			if len(c.Pos) == 1 && py.IsCallable(c.Pos[0]) {
				return memoize(c, c.Pos[0])
			}
			return builtin("lru_cache", unary("function", memoize)), nil
		},
		"cached_property": unary("func", cachedProperty),
	})
}

func partial(c call) (py.Value, error) {
	if len(c.Pos) == 0 || !py.IsCallable(c.Pos[0]) {
		return nil, py.TypeError.Errorf("the first argument of partial() must be callable")
	}
	return builtin("partial", func(later call) (py.Value, error) {
		kept := slices.DeleteFunc(slices.Clone(c.Kw), func(kw py.KwArg) bool { return later.Keyword(kw.Name) != nil })
		all := py.Args{Pos: slices.Concat(c.Pos[1:], later.Pos), Kw: append(kept, later.Kw...)}
		return later.in.CallArgs(c.Pos[0], all)
	}), nil
}

func reduce(c call) (py.Value, error) {
	var f, items, total py.Value
	if err := c.unpack("function", &f, "iterable", &items, "initial?", &total); err != nil {
		return nil, err
	}
	err := c.in.Iterate(items, func(v py.Value) (err error) {
		if total != nil {
			v, err = c.in.Call(f, total, v)
		}
		total = v
		return err
	})
	if total == nil && err == nil {
		return nil, py.TypeError.Errorf("reduce() of empty iterable with no initial value")
	}
	return total, err
}

func memoize(c call, f py.Value) (py.Value, error) {
	results := py.NewDict()
	return wrap(c, f, func(c call) (py.Value, error) {
		key := py.Tuple{py.Tuple(c.Pos)}
		for _, kw := range c.Kw {
			key = append(key, py.Str(kw.Name), kw.Value)
		}
		v, err := results.Get(c.in, key)
		if v != nil || err != nil {
			return v, err
		}
		if v, err = c.in.CallArgs(f, c.Args); err != nil {
			return nil, err
		}
		return v, results.Set(c.in, key, v)
	})
}

func cachedProperty(c call, get py.Value) (py.Value, error) {
	name, err := c.in.GetAttr(get, "__name__")
	return &cachingDescriptor{get, name}, err
}

// cachingDescriptor stores its result in the instance, which then hides it.
type cachingDescriptor struct{ get, name py.Value }

var cachedPropertyType = py.NewType("functools.cached_property")

func (*cachingDescriptor) Type() *py.Class { return cachedPropertyType }

func (d *cachingDescriptor) Get(in *py.Interp, obj py.Value, _ *py.Class) (py.Value, error) {
	inst, ok := obj.(*py.Instance)
	if !ok {
		return d, nil
	}
	v, err := in.Call(d.get, obj)
	if err != nil {
		return nil, err
	}
	return v, inst.Attrs.Set(in, d.name, v)
}

func defineOperator(m module) {
	for name, op := range map[string]syntax.Op{
		"add": syntax.Add, "concat": syntax.Add, "sub": syntax.Sub, "mul": syntax.Mul,
		"truediv": syntax.Div, "floordiv": syntax.FloorDiv,
		"mod": syntax.Mod, "and_": syntax.BitAnd, "or_": syntax.BitOr, "xor": syntax.BitXor,
	} {
		m.functions(functions{name: binary("a", "b", func(c call, a, b py.Value) (py.Value, error) {
			return c.in.Binary(op, a, b)
		})})
	}
	for name, op := range map[string]syntax.Op{
		"eq": syntax.Eq, "ne": syntax.NotEq, "lt": syntax.Lt, "le": syntax.LtE, "gt": syntax.Gt, "ge": syntax.GtE,
	} {
		m.functions(functions{name: binary("a", "b", func(c call, a, b py.Value) (py.Value, error) {
			holds, err := c.in.Compare(op, a, b)
			return py.Bool(holds), err
		})})
	}
	m.functions(functions{"itemgetter": selector((*py.Interp).GetItem), "attrgetter": selector(dottedAttribute)})
}

func dottedAttribute(in *py.Interp, v, path py.Value) (py.Value, error) {
	names, err := textOf(false, path)
	for name := range strings.SplitSeq(names, ".") {
		if err == nil {
			v, err = in.GetAttr(v, name)
		}
	}
	return v, err
}

// selector makes itemgetter or attrgetter.
func selector(get func(in *py.Interp, v, key py.Value) (py.Value, error)) function {
	return func(keys call) (py.Value, error) {
		return builtin(keys.name, unary("obj", func(c call, v py.Value) (_ py.Value, err error) {
			items := make(py.Tuple, len(keys.Pos))
			for i, key := range keys.Pos {
				if items[i], err = get(c.in, v, key); err != nil || len(items) == 1 {
					return items[i], err
				}
			}
			return items, nil
		})), nil
	}
}
