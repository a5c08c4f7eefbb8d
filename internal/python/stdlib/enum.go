package stdlib

import (
	"slices"
	"strings"

	py "rcache/internal/python/interp"
)

var autoType = py.NewType("enum.auto")

// enumBase holds what the members of every enumeration can do.
var enumBase = py.NewType("enum.Member").Define(func() py.Members {
	title := func(m *py.Instance) string {
		name, _ := m.Attrs.GetStr("name").(py.Str)
		return m.Class.Name + "." + string(name)
	}
	same := func(m *py.Instance, _ call) (py.Value, error) { return m, nil }
	return methods[*py.Instance]{
		"__str__": func(m *py.Instance, _ call) (py.Value, error) { return py.Str(title(m)), nil },
		"__repr__": func(m *py.Instance, c call) (py.Value, error) {
			value, err := c.in.Repr(py.OrNone(m.Attrs.GetStr("value")))
			return py.Str("<" + title(m) + ": " + value + ">"), err
		},
		"__copy__":     same,
		"__deepcopy__": same,
	}.members()
})

func defineEnum(m module) {
	m.classes(autoType)
	m.functions(functions{"unique": identity})
	m.SetLazy("Enum", func(in *py.Interp) (py.Value, error) {
		enum, err := classWithMeta(in, "Enum", enumClassMembers(), enumBase)
		if err == nil {
			enum.Data, enum.OnSubclass = &enumeration{}, makeMembers
		}
		return enum, err
	})
}

// enumeration is the Data of a class derived from Enum.
type enumeration struct {
	members         []py.Value
	byName, byValue py.Dict
}

func enumerationOf(cls *py.Class) *enumeration {
	if e, ok := cls.Data.(*enumeration); ok {
		return e
	}
	return &enumeration{}
}

func enumClassMembers() py.Members {
	return merge(methods[*py.Class]{
		"__iter__": func(cls *py.Class, _ call) (py.Value, error) {
			return py.IterSlice(enumerationOf(cls).members), nil
		},
		"__len__": func(cls *py.Class, _ call) (py.Value, error) {
			return py.Int(len(enumerationOf(cls).members)), nil
		},
		"__bool__": func(*py.Class, call) (py.Value, error) { return py.True, nil },
		"__getitem__": unaryMethod("name", func(cls *py.Class, c call, name py.Value) (py.Value, error) {
			return c.in.GetItem(&enumerationOf(cls).byName, name)
		}),
		"__call__": unaryMethod("value", func(cls *py.Class, c call, value py.Value) (py.Value, error) {
			if py.IsInstance(value, cls) {
				return value, nil
			}
			member, err := enumerationOf(cls).byValue.Get(c.in, value)
			if member == nil && err == nil {
				text, _ := c.in.Repr(value)
				err = py.ValueError.Errorf("%s is not a valid %s", text, cls.Name)
			}
			return member, err
		}),
	}.members(), getters[*py.Class]{
		"__members__": func(cls *py.Class) py.Value { return enumerationOf(cls).byName.Copy() },
	}.members())
}

// makeMembers replaces the plain attributes of a new class by its members.
func makeMembers(in *py.Interp, cls *py.Class) error {
	e, last := &enumeration{}, 0
	cls.Data = e
	for key, value := range cls.Attrs.Copy().All() {
		name, _ := py.AsStr(key)
		_, isDescriptor := value.(py.Descriptor)
		if isDescriptor || strings.HasPrefix(name, "_") && strings.HasSuffix(name, "_") {
			continue
		}
		if value.Type() == autoType {
			value = py.Int(last + 1)
		}
		last, _ = py.AsInt(value)
		member, err := e.byValue.Get(in, value)
		if err == nil && member == nil {
			inst := py.NewRecord(cls, py.Members{"name": key, "value": value})
			if slices.Contains(cls.MRO, value.Type()) {
				inst.Base = value // as in class Color(str, Enum)
			}
			member, e.members = inst, append(e.members, inst)
			err = e.byValue.Set(in, value, member)
		}
		if err != nil {
			return err
		}
		e.byName.SetStr(name, member)
		cls.Attrs.SetStr(name, member)
	}
	return nil
}
