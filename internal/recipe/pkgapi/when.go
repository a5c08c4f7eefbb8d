package pkgapi

import (
	"slices"

	"rcache/internal/python/interp"
	"rcache/spec"
)

// A condition is a when= argument. The zero value always holds.
type condition struct {
	spec  *spec.Spec
	never bool
}

func (a *API) toCondition(v interp.Value) (condition, error) {
	if interp.IsNone(v) {
		return condition{}, nil
	}
	if b, ok := v.(interp.Bool); ok {
		return condition{never: !bool(b)}, nil
	}
	s, err := a.toSpec(v)
	if err != nil || s.IsEmpty() {
		return condition{}, err
	}
	return condition{spec: s}, nil
}

// inContext joins a when= argument to the enclosing "with when" blocks.
func (a *API) inContext(v interp.Value) (condition, error) {
	c, err := a.toCondition(v)
	if err != nil || len(a.body.conditions) == 0 {
		return c, err
	}
	// Inside a block Spack takes a false argument for none at all.
	outer := a.body.conditions[len(a.body.conditions)-1]
	return outer.and(condition{spec: c.spec})
}

func (c condition) and(d condition) (condition, error) {
	both, err := c.spec.Constrain(d.spec)
	if err != nil {
		return c, directiveError.Errorf("the conditions can never hold together: %w", err)
	}
	return condition{both, c.never || d.never}, nil
}

// conditionSpec reads a when= argument that is not a directive's. It returns nil for "always".
func (a *API) conditionSpec(when interp.Value) (*spec.Spec, error) {
	c, err := a.toCondition(when)
	return c.spec, err
}

// A whenValue is when(condition): a block around directives, or a decorator of methods.
type whenValue struct{ condition }

var whenType = interp.NewType("when")

func init() {
	whenType.Define(func() interp.Members {
		construct := func(in *interp.Interp, args interp.Args) (interp.Value, error) {
			var arg interp.Value
			if err := in.Unpack("when", args, "condition", &arg); err != nil {
				return nil, err
			}
			c, err := of(in).toCondition(arg)
			return &whenValue{c}, err
		}
		return interp.Members{"__new__": interp.Constructor(construct)}
	})
}

func (*whenValue) Type() *interp.Class { return whenType }

func (w *whenValue) Enter(in *interp.Interp) (interp.Value, error) {
	body, c := &of(in).body, w.condition
	if n := len(body.conditions); n > 0 {
		var err error
		if c, err = body.conditions[n-1].and(c); err != nil {
			return nil, err
		}
	}
	body.conditions = append(body.conditions, c)
	return interp.None, nil
}

func (*whenValue) Exit(in *interp.Interp, _ *interp.Exception) (bool, error) {
	body := &of(in).body
	body.conditions = body.conditions[:max(len(body.conditions)-1, 0)]
	return false, nil
}

// Call adds a method to those of the same name that precede it in the class body.
func (w *whenValue) Call(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var method interp.Value
	if err := in.Unpack("when", args, "method", &method); err != nil {
		return nil, err
	}
	nameValue, err := in.GetAttr(method, "__name__")
	if err != nil {
		return nil, err
	}
	name, _ := interp.AsStr(nameValue)
	var earlier interp.Value
	if body := in.ClassBody(); body != nil {
		earlier = body.GetStr(name)
	}
	m, ok := earlier.(*multiMethod)
	if !ok {
		m = &multiMethod{name: name, otherwise: earlier}
	}
	if !w.never {
		m.cases = append(m.cases, methodCase{w.spec, method})
	}
	return m, nil
}

// A multiMethod runs the first of its cases that the spec of self satisfies.
type multiMethod struct {
	name      string
	cases     []methodCase
	otherwise interp.Value
	attrs     interp.Dict
}

type methodCase struct {
	when   *spec.Spec
	method interp.Value
}

var multiMethodType = interp.NewType("SpecMultiMethod")

func (*multiMethod) Type() *interp.Class { return multiMethodType }

func (m *multiMethod) Get(_ *interp.Interp, obj interp.Value, _ *interp.Class) (interp.Value, error) {
	if obj == nil {
		return m, nil
	}
	return &interp.BoundMethod{Self: obj, Func: m}, nil
}

func (m *multiMethod) GetAttr(_ *interp.Interp, name string) (interp.Value, error) {
	if name == "__name__" || name == "__qualname__" {
		return interp.Str(m.name), nil
	}
	return m.attrs.GetStr(name), nil
}

func (m *multiMethod) SetAttr(_ *interp.Interp, name string, v interp.Value) error {
	m.attrs.SetStr(name, v)
	return nil
}

func (m *multiMethod) choose(s *specValue) interp.Value {
	for _, c := range m.cases {
		if s.satisfies(c.when) {
			return c.method
		}
	}
	return m.otherwise
}

// MethodFor returns the definition that a method under @when has for a node, or nil if its
// class has none. Any other value is returned as it is.
func (a *API) MethodFor(method interp.Value, n *spec.Node) interp.Value {
	if m, ok := method.(*multiMethod); ok {
		return m.choose(a.concrete(n))
	}
	return method
}

func (m *multiMethod) Call(in *interp.Interp, args interp.Args) (interp.Value, error) {
	if len(args.Pos) == 0 {
		return nil, interp.TypeError.Errorf("%s() needs self", m.name)
	}
	s, err := specOf(in, args.Pos[0])
	if err != nil {
		return nil, err
	}
	if method := m.choose(s); method != nil {
		return in.CallArgs(method, args)
	}
	// Go on as super() would, from the class that holds m.
	mro := args.Pos[0].Type().MRO
	holder := slices.IndexFunc(mro, func(c *interp.Class) bool { return ownAttr(c, m.name) == interp.Value(m) })
	for _, cls := range mro[max(holder, 0)+1:] {
		method := ownAttr(cls, m.name)
		if inherited, ok := method.(*multiMethod); ok {
			method = inherited.choose(s)
		}
		if method != nil {
			return in.CallArgs(method, args)
		}
	}
	if m.name == "patch" {
		return nil, nil // A patch method that does not apply patches nothing.
	}
	return nil, noSuchMethod.Errorf("no definition of %s applies to %s", m.name, s.constraints())
}

// ownAttr returns what a class itself defines under a name, or nil.
func ownAttr(cls *interp.Class, name string) interp.Value {
	if cls.Attrs == nil {
		return cls.Lookup(name)
	}
	return cls.Attrs.GetStr(name)
}

// defaultArgs is a block that gives keywords to the directives inside.
type defaultArgs struct{ keywords []interp.KwArg }

var defaultArgsType = interp.NewType("default_args")

func newDefaultArgs(in *interp.Interp, args interp.Args) (interp.Value, error) {
	d := &defaultArgs{}
	return d, in.Unpack("default_args", args, "**kwargs", &d.keywords)
}

func (*defaultArgs) Type() *interp.Class { return defaultArgsType }

func (d *defaultArgs) Enter(in *interp.Interp) (interp.Value, error) {
	body := &of(in).body
	body.defaults = append(body.defaults, d.keywords)
	return interp.None, nil
}

func (*defaultArgs) Exit(in *interp.Interp, _ *interp.Exception) (bool, error) {
	body := &of(in).body
	body.defaults = body.defaults[:max(len(body.defaults)-1, 0)]
	return false, nil
}
