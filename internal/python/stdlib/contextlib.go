package stdlib

import (
	"io"
	"slices"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// manager is a context manager made of two functions.
type manager struct {
	enter func(in *py.Interp) (py.Value, error)
	exit  func(in *py.Interp, exc *py.Exception) (suppress bool, err error)
}

var managerType = py.NewType("contextlib.ContextManager")

func (*manager) Type() *py.Class { return managerType }

func (m *manager) Enter(in *py.Interp) (py.Value, error) { return m.enter(in) }

func (m *manager) Exit(in *py.Interp, exc *py.Exception) (bool, error) { return m.exit(in, exc) }

// yielding returns a manager that gives v, and calls leave at the end.
func yielding(v py.Value, leave func(*py.Interp) error) *manager {
	return &manager{
		enter: func(*py.Interp) (py.Value, error) { return py.OrNone(v), nil },
		exit:  func(in *py.Interp, _ *py.Exception) (bool, error) { return false, leave(in) },
	}
}

func defineContextlib(m module) {
	m.functions(functions{
		"contextmanager": unary("func", func(c call, f py.Value) (py.Value, error) {
			return wrap(c, f, func(c call) (py.Value, error) { return generatorManager(c, f) })
		}),
		"nullcontext": unary("enter_result?", func(_ call, v py.Value) (py.Value, error) {
			return yielding(v, func(*py.Interp) error { return nil }), nil
		}),
		"closing": unary("thing", func(_ call, v py.Value) (py.Value, error) {
			return yielding(v, func(in *py.Interp) error {
				_, err := in.CallMethod(v, "close")
				return err
			}), nil
		}),
		"suppress":        suppress,
		"chdir":           effectful(pathFunction(inDirectory)),
		"redirect_stdout": redirect(func(in *py.Interp) *io.Writer { return &in.Stdout }),
		"redirect_stderr": redirect(func(in *py.Interp) *io.Writer { return &in.Stderr }),
	})
}

func generatorManager(c call, f py.Value) (py.Value, error) {
	v, err := c.in.CallArgs(f, c.Args)
	generator, ok := v.(py.Iterator)
	if err != nil {
		return nil, err
	} else if !ok {
		return nil, py.TypeError.Errorf("@contextmanager needs a generator, not %s", py.TypeName(v))
	}
	return &manager{
		enter: func(in *py.Interp) (py.Value, error) {
			v, err := generator.Next(in)
			if v == nil && err == nil {
				err = py.RuntimeError.Errorf("generator didn't yield")
			}
			return v, err
		},
		exit: func(in *py.Interp, exc *py.Exception) (bool, error) { return finishGenerator(in, generator, exc) },
	}, nil
}

func finishGenerator(in *py.Interp, generator py.Iterator, exc *py.Exception) (suppress bool, err error) {
	var v py.Value
	if exc == nil {
		v, err = generator.Next(in)
	} else {
		v, err = in.CallMethod(generator, "throw", exc)
	}
	switch {
	case err == nil && v != nil:
		return false, py.RuntimeError.Errorf("generator didn't stop")
	case err == nil || py.AsException(err) == exc:
		return false, nil
	case py.IsError(err, py.StopIteration):
		return true, nil
	}
	return false, err
}

func suppress(c call) (py.Value, error) {
	return &manager{
		enter: func(*py.Interp) (py.Value, error) { return py.None, nil },
		exit: func(_ *py.Interp, exc *py.Exception) (bool, error) {
			return exc != nil && slices.ContainsFunc(c.Pos, func(v py.Value) bool {
				cls, ok := v.(*py.Class)
				return ok && py.IsInstance(exc, cls)
			}), nil
		},
	}, nil
}

func inDirectory(dir string) (py.Value, error) {
	var previous string
	m := yielding(nil, func(*py.Interp) error { return world.Chdir(previous) })
	m.enter = func(*py.Interp) (_ py.Value, err error) {
		if previous, err = world.Getwd(); err != nil {
			return nil, err
		}
		return py.None, world.Chdir(dir)
	}
	return m, nil
}

func redirect(field func(*py.Interp) *io.Writer) function {
	return unary("new_target", func(c call, target py.Value) (py.Value, error) {
		to, ok := Stream(target)
		if !ok {
			return nil, notProvided(c.name + " to anything but an open file")
		}
		if standard, ok := to.(stream); ok {
			to = stream{new(*standard.to)} // Fixed now, or it could lead to itself.
		}
		var previous io.Writer
		m := yielding(nil, func(in *py.Interp) error {
			*field(in) = previous
			return nil
		})
		m.enter = func(in *py.Interp) (py.Value, error) {
			previous, *field(in) = *field(in), to
			return target, nil
		}
		return m, nil
	})
}
