package buildapi

import (
	"slices"

	"rcache/internal/python/interp"
)

// A moment is one of the two sides of a phase.
type moment bool

const (
	before moment = false
	after  moment = true
)

type callback struct {
	moment moment
	phase  string
	when   interp.Value // a spec, or None
	fn     interp.Value
}

type callbacks []callback

// classCallbacks is the attribute in which a class keeps the callbacks that its body declared.
type classCallbacks struct{ callbacks }

const callbacksAttribute = "__phase_callbacks__"

var callbacksType = interp.NewType("PhaseCallbacks")

func (*classCallbacks) Type() *interp.Class { return callbacksType }

func callbackDecorator(m moment) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		declared := callback{moment: m, when: interp.None}
		err := in.Unpack("phase callback", a, "phase", &declared.phase, "when?", &declared.when)
		return interp.NewBuiltin("phase callback", func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			c := declared
			if err := in.Unpack("phase callback", a, "fn", &c.fn); err != nil {
				return nil, err
			}
			session(in).queued = append(session(in).queued, c)
			return c.fn, nil
		}), err
	}
}

func (s *Session) adoptCallbacks(_ *interp.Interp, class *interp.Class) error {
	if len(s.queued) > 0 {
		class.Attrs.SetStr(callbacksAttribute, &classCallbacks{s.queued})
		s.queued = nil
	}
	return nil
}

// collect adds a class's own callbacks, and then those of each base in turn. None runs twice.
func (list callbacks) collect(class *interp.Class) callbacks {
	if class.Attrs == nil {
		return list
	}
	if own, ok := class.Attrs.GetStr(callbacksAttribute).(*classCallbacks); ok {
		for _, c := range own.callbacks {
			if !slices.Contains(list, c) {
				list = append(list, c)
			}
		}
	}
	for _, base := range class.Bases {
		list = list.collect(base)
	}
	return list
}

func (b *Builder) runCallbacks(m moment, phase string) error {
	for _, owner := range b.callbackOwners() {
		for _, c := range callbacks(nil).collect(owner.Type()) {
			if c.moment != m || c.phase != phase {
				continue
			}
			if err := c.run(b.in, owner); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c callback) run(in *interp.Interp, owner interp.Value) error {
	if applies, err := c.appliesTo(in, owner); !applies {
		return err
	}
	_, err := in.Call(c.fn, owner)
	return err
}

// satisfies tests the spec of a package or builder.
func satisfies(in *interp.Interp, owner, condition interp.Value) (bool, error) {
	method, err := attr(in, owner, "spec", "satisfies")
	if err != nil {
		return false, err
	}
	answer, err := in.Call(method, condition)
	return answer == interp.True, err
}

// onPackageAttributes makes a method do nothing unless the package's attributes have the given values.
func onPackageAttributes(_ *interp.Interp, wanted interp.Args) (interp.Value, error) {
	return interp.NewBuiltin("on_package_attributes", func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		var fn interp.Value
		err := in.Unpack("on_package_attributes", a, "func", &fn)
		return &guardedMethod{fn, wanted.Kw}, err
	}), nil
}

type guardedMethod struct {
	fn     interp.Value
	wanted []interp.KwArg
}

func (*guardedMethod) Type() *interp.Class { return forwardType }

func (m *guardedMethod) GetAttr(in *interp.Interp, name string) (interp.Value, error) {
	return in.LookupAttr(m.fn, name)
}

func (m *guardedMethod) Get(_ *interp.Interp, self interp.Value, _ *interp.Class) (interp.Value, error) {
	if self == nil {
		return m, nil
	}
	return &interp.BoundMethod{Self: self, Func: m}, nil
}

func (m *guardedMethod) Call(in *interp.Interp, a interp.Args) (interp.Value, error) {
	if len(a.Pos) == 0 {
		return nil, interp.TypeError.Errorf("the method needs self")
	}
	for _, want := range m.wanted {
		have, err := in.LookupAttr(a.Pos[0], want.Name)
		if have == nil || err != nil {
			return interp.None, err
		}
		if same, err := in.Equal(have, want.Value); !same {
			return interp.None, err
		}
	}
	return in.CallArgs(m.fn, a)
}
