package interp

import (
	"fmt"
	"slices"
	"strings"

	"rcache/internal/python/syntax"
)

// Function is a function written in Python.
type Function struct {
	Name   string
	Module *Module
	// Node is a *syntax.FuncDef or a *syntax.Lambda.
	Node  syntax.Node
	Attrs Dict

	params   *syntax.Params
	defaults []Value // for the positional and then the keyword-only parameters; nil if none has one
	parent   *frame
	scope    *scope // found at the first call
}

func init() { FunctionType.Define(functionMembers) }

func (in *Interp) newFunction(f *frame, node syntax.Node, name string, params *syntax.Params) (Value, error) {
	fn := &Function{Name: name, Module: f.module, Node: node, params: params, parent: f}
	count := len(params.Positional) + len(params.KwOnly)
	for i := range count {
		e := fn.param(i).Default
		if e == nil {
			continue
		}
		if fn.defaults == nil {
			fn.defaults = make([]Value, count)
		}
		var err error
		if fn.defaults[i], err = in.eval(f, e); err != nil {
			return nil, err
		}
	}
	return fn, in.Alloc(2, objectSize)
}

func (fn *Function) param(i int) *syntax.Param {
	if n := len(fn.params.Positional); i >= n {
		return &fn.params.KwOnly[i-n]
	}
	return &fn.params.Positional[i]
}

// Type implements Value.
func (*Function) Type() *Class { return FunctionType }

func (fn *Function) attrs() *Dict { return &fn.Attrs }

// Get implements Descriptor.
func (fn *Function) Get(_ *Interp, obj Value, _ *Class) (Value, error) { return bindTo(obj, fn), nil }

// Call implements Callable.
func (fn *Function) Call(in *Interp, a Args) (Value, error) {
	if fn.scope == nil {
		fn.scope = analyse(fn)
	}
	f := fn.parent.child(fn.Name, fn.Node.Start())
	f.fn, f.scope, f.vars = fn, fn.scope, make([]Value, len(fn.scope.locals))
	if err := fn.bind(f.vars, a); err != nil {
		return nil, err
	}
	if fn.isGenerator() {
		f.generator = &generator{frame: f}
		return f.generator, in.Alloc(4, objectSize)
	}
	if err := in.run(f, func() error { return in.execBody(f) }); err != nil {
		return nil, err
	}
	return f.result, nil
}

func (fn *Function) isGenerator() bool {
	if def, ok := fn.Node.(*syntax.FuncDef); ok {
		return def.IsGenerator
	}
	return fn.Node.(*syntax.Lambda).IsGenerator
}

// execBody runs the function of f and sets f.result.
func (in *Interp) execBody(f *frame) (err error) {
	def, ok := f.fn.Node.(*syntax.FuncDef)
	if !ok {
		f.result, err = in.eval(f, f.fn.Node.(*syntax.Lambda).Body)
		return err
	}
	fl, err := in.execBlock(f, def.Body)
	if fl != flowReturn {
		f.result = None
	}
	return err
}

// bind puts the arguments into the variables of a new frame.
func (fn *Function) bind(vars []Value, a Args) error {
	positional := len(fn.params.Positional)
	named := positional + len(fn.params.KwOnly)
	bound, next := copy(vars[:positional], a.Pos), named
	if fn.params.VarArgs != nil {
		vars[next] = Tuple(a.Pos[bound:])
		next++
	} else if bound < len(a.Pos) {
		return fn.tooManyArguments(len(a.Pos))
	}
	var spare *Dict
	if fn.params.KwArgs != nil {
		spare = NewDict()
		vars[next] = spare
	}
	for _, kw := range a.Kw {
		first := fn.params.PosOnly
		switch i := slices.Index(fn.scope.locals[first:named], kw.Name); {
		case i < 0 && spare == nil:
			return fn.errorf("got an unexpected keyword argument '%s'", kw.Name)
		case i < 0:
			spare.SetStr(kw.Name, kw.Value)
		case vars[first+i] != nil:
			return fn.errorf("got multiple values for argument '%s'", kw.Name)
		default:
			vars[first+i] = kw.Value
		}
	}
	if err := fn.fillDefaults(vars, bound, positional, "positional"); err != nil {
		return err
	}
	return fn.fillDefaults(vars, positional, named, "keyword-only")
}

func (fn *Function) fillDefaults(vars []Value, from, to int, kind string) error {
	var missing []string
	for i := from; i < to; i++ {
		if vars[i] == nil && fn.defaults != nil {
			vars[i] = fn.defaults[i]
		}
		if vars[i] == nil {
			missing = append(missing, "'"+fn.param(i).Name+"'")
		}
	}
	n := len(missing)
	if n == 0 {
		return nil
	}
	list := strings.Join(missing, " and ")
	if n > 2 {
		list = strings.Join(missing[:n-1], ", ") + ", and " + missing[n-1]
	}
	return fn.errorf("missing %s: %s", plural(n, "required "+kind+" argument"), list)
}

func (fn *Function) tooManyArguments(given int) error {
	most := len(fn.params.Positional)
	takes, verb := plural(most, "positional argument"), "were"
	if least := most - len(fn.positionalDefaults()); least < most {
		takes = fmt.Sprintf("from %d to %d positional arguments", least, most)
	}
	if given == 1 {
		verb = "was"
	}
	return fn.errorf("takes %s but %d %s given", takes, given, verb)
}

func (fn *Function) positionalDefaults() Tuple {
	defaults := fn.defaults[:min(len(fn.defaults), len(fn.params.Positional))]
	for len(defaults) > 0 && defaults[0] == nil {
		defaults = defaults[1:]
	}
	return defaults
}

func (fn *Function) errorf(format string, args ...any) error {
	return TypeError.Errorf("%s() %s", callableName(fn), fmt.Sprintf(format, args...))
}

// callableName returns the qualified name of a function of any kind.
func callableName(fn Value) string {
	switch fn := fn.(type) {
	case *Function:
		return fn.parent.qualify(fn.Name)
	case *Builtin:
		return fn.Name
	case *nativeMethod:
		return fn.name
	}
	return TypeName(fn)
}

// GetAttr implements AttrGetter, for the attributes that Attrs can override.
func (fn *Function) GetAttr(_ *Interp, name string) (Value, error) {
	switch name {
	case "__qualname__":
		return Str(callableName(fn)), nil
	case "__module__":
		return Str(fn.Module.Name), nil
	case "__doc__":
		if def, ok := fn.Node.(*syntax.FuncDef); ok {
			return docstring(def.Body), nil
		}
		return None, nil
	case "__closure__", "__code__", "__kwdefaults__":
		return nil, Unsupported.Errorf("the attribute %s of a function", name)
	}
	return nil, nil
}

func functionMembers() Members {
	return Members{
		"__name__": Accessor(
			func(_ *Interp, fn *Function) (Value, error) { return Str(fn.Name), nil },
			func(_ *Interp, fn *Function, v Value) error {
				name, ok := AsStr(v)
				if !ok {
					return TypeError.Errorf("__name__ must be set to a string object")
				}
				fn.Name = name
				return nil
			}),
		"__globals__": Getter(func(in *Interp, fn *Function) (Value, error) { return fn.Module.dict(in) }),
		"__defaults__": Field(func(fn *Function) Value {
			if defaults := fn.positionalDefaults(); len(defaults) > 0 {
				return defaults
			}
			return None
		}),
	}
}
