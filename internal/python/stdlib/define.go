package stdlib

import (
	"maps"

	py "rcache/internal/python/interp"
)

// call is one call of a function or method.
type call struct {
	in   *py.Interp
	name string
	py.Args
}

// unpack binds the arguments, as Interp.Unpack does.
func (c call) unpack(params ...any) error { return c.in.Unpack(c.name, c.Args, params...) }

// effect is unpack for a function that writes or starts a program.
func (c call) effect(params ...any) error {
	if err := c.in.RequireEffects(c.name); err != nil {
		return err
	}
	return c.unpack(params...)
}

// with returns a call of the same name with other arguments.
func (c call) with(args ...py.Value) call { return call{c.in, c.name, py.Args{Pos: args}} }

type function func(c call) (py.Value, error)

func named(name string, f function) py.Func {
	return func(in *py.Interp, a py.Args) (py.Value, error) { return f(call{in, name, a}) }
}

func builtin(name string, f function) py.Value { return py.NewBuiltin(name, named(name, f)) }

func constructor(name string, f function) py.Value { return py.Constructor(named(name, f)) }

// module is a module that is being filled.
type module struct {
	*py.Module
	name     string
	platform Platform
}

type functions map[string]function

func (m module) functions(fs functions) {
	for name, f := range fs {
		m.Set(name, py.NewBuiltin(name, named(m.name+"."+name, f)))
	}
}

func (m module) values(vs py.Members) {
	for name, v := range vs {
		m.Set(name, v)
	}
}

func (m module) ints(ns map[string]int) {
	for name, n := range ns {
		m.Set(name, py.Int(n))
	}
}

func (m module) classes(classes ...*py.Class) {
	for _, c := range classes {
		m.Set(c.Name, c)
	}
}

// method is a method of a class whose values have the Go type T.
type method[T py.Value] func(self T, c call) (py.Value, error)

type methods[T py.Value] map[string]method[T]

func (ms methods[T]) members() py.Members {
	members := make(py.Members, len(ms))
	for name, f := range ms {
		members[name] = py.Method(func(in *py.Interp, self T, a py.Args) (py.Value, error) {
			return f(self, call{in, name, a})
		})
	}
	return members
}

// getters are read-only properties that cannot fail.
type getters[T py.Value] map[string]func(self T) py.Value

func (gs getters[T]) members() py.Members {
	members := make(py.Members, len(gs))
	for name, get := range gs {
		members[name] = py.Field(get)
	}
	return members
}

func merge(first py.Members, others ...py.Members) py.Members {
	for _, m := range others {
		maps.Copy(first, m)
	}
	return first
}

// returning makes a function with no parameters.
func returning(result func() (py.Value, error)) function {
	return func(c call) (py.Value, error) {
		if err := c.unpack(); err != nil {
			return nil, err
		}
		return result()
	}
}

func constant(v py.Value) function { return returning(func() (py.Value, error) { return v, nil }) }

// unary makes a function with one parameter, of any type that Unpack can fill.
func unary[T any](param string, f func(c call, x T) (py.Value, error)) function {
	return func(c call) (py.Value, error) {
		var x T
		if err := c.unpack(param, &x); err != nil {
			return nil, err
		}
		return f(c, x)
	}
}

// binary makes a function with two parameters.
func binary[T, U any](first, second string, f func(c call, x T, y U) (py.Value, error)) function {
	return func(c call) (py.Value, error) {
		var x T
		var y U
		if err := c.unpack(first, &x, second, &y); err != nil {
			return nil, err
		}
		return f(c, x, y)
	}
}

// effectful makes f an error unless effects are allowed.
func effectful(f function) function {
	return func(c call) (py.Value, error) {
		if err := c.in.RequireEffects(c.name); err != nil {
			return nil, err
		}
		return f(c)
	}
}

func str(s string, err error) (py.Value, error) { return py.Str(s), err }

// namedItems declares a native tuple whose items have names.
func namedItems(class string, names ...string) *py.Class {
	return py.NewType(class, py.TupleType).Define(func() py.Members { return itemGetters(names) })
}

func itemGetters(names []string) py.Members {
	items := getters[py.Tuple]{}
	for i, name := range names {
		items[name] = func(t py.Tuple) py.Value { return t[i] }
	}
	return items.members()
}

// on returns the call with first put before its arguments.
func (c call) on(first py.Value) call {
	c.Pos = append([]py.Value{first}, c.Pos...)
	return c
}

// unaryMethod makes a method with one parameter.
func unaryMethod[S py.Value, T any](param string, f func(self S, c call, x T) (py.Value, error)) method[S] {
	return func(self S, c call) (py.Value, error) {
		return unary(param, func(c call, x T) (py.Value, error) { return f(self, c, x) })(c)
	}
}

// spend charges the budget for some steps, and for count items of a size.
func spend(in *py.Interp, steps, count, size int) error {
	if err := in.Step(steps); err != nil {
		return err
	}
	return in.Alloc(count, size)
}
