package stdlib

import (
	"slices"

	py "rcache/internal/python/interp"
)

func defineCopy(m module) {
	m.functions(functions{
		"copy": unary("x", func(c call, v py.Value) (py.Value, error) { return (&copying{in: c.in}).copy(v) }),
		"deepcopy": binary("x", "memo?", func(c call, v, _ py.Value) (py.Value, error) {
			return (&copying{in: c.in, deep: true}).copy(v)
		}),
	})
}

// maxNesting bounds the recursion of native code over a program's data.
const maxNesting = 500

// copying is one call of copy or deepcopy.
type copying struct {
	in    *py.Interp
	deep  bool
	depth int
	done  map[py.Value]py.Value
}

func (c *copying) remember(original, duplicate py.Value) {
	if c.done == nil {
		c.done = map[py.Value]py.Value{}
	}
	c.done[original] = duplicate
}

// part copies something that the value being copied holds.
func (c *copying) part(v py.Value) (py.Value, error) {
	if _, isTuple := v.(py.Tuple); !c.deep {
		return v, nil
	} else if !isTuple && c.done[v] != nil {
		return c.done[v], nil
	}
	if c.depth == maxNesting {
		return nil, py.RecursionError.Errorf("maximum recursion depth exceeded while copying")
	}
	c.depth++
	defer func() { c.depth-- }()
	return c.copy(v)
}

func (c *copying) parts(items []py.Value) (_ []py.Value, err error) {
	err = spend(c.in, len(items), len(items), valueSize)
	items = slices.Clone(items)
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = c.part(items[i])
	}
	return items, err
}

func (c *copying) entries(from, to *py.Dict) error {
	for key, v := range from.All() {
		v, err := c.part(v)
		if err != nil {
			return err
		}
		if err := to.Set(c.in, key, v); err != nil {
			return err
		}
	}
	return nil
}

func (c *copying) copy(v py.Value) (_ py.Value, err error) {
	switch v := v.(type) {
	case py.Tuple:
		items, err := c.parts(v)
		return py.Tuple(items), err
	case *py.List:
		list := py.NewList()
		c.remember(v, list)
		list.Items, err = c.parts(v.Items)
		return list, err
	case *py.Dict:
		d := py.NewDict()
		c.remember(v, d)
		return d, c.entries(v, d)
	case *py.Instance:
		return c.instance(v)
	}
	// A native value is immutable, or knows how to copy itself, as a set does.
	if _, isClass := v.(*py.Class); !isClass && v.Type().Lookup("copy") != nil {
		return c.in.CallMethod(v, "copy")
	}
	return v, nil
}

func (c *copying) instance(v *py.Instance) (_ py.Value, err error) {
	switch {
	case c.deep && v.Class.Lookup("__deepcopy__") != nil:
		return c.in.CallMethod(v, "__deepcopy__", py.NewDict())
	case !c.deep && v.Class.Lookup("__copy__") != nil:
		return c.in.CallMethod(v, "__copy__")
	}
	inst := py.NewInstance(v.Class, nil)
	inst.Data = v.Data
	c.remember(v, inst)
	if v.Base != nil {
		if inst.Base, err = c.copy(v.Base); err != nil {
			return nil, err
		}
	}
	return inst, c.entries(&v.Attrs, &inst.Attrs)
}
