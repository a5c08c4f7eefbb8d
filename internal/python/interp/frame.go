package interp

import (
	"slices"
	"strings"

	"rcache/internal/python/syntax"
)

const moduleCodeName = "<module>"

// frame is one activation of a module, class body, function or comprehension.
// Names are looked up in the chain of enclosing frames as the code runs, so
// code that never runs is never analysed.
type frame struct {
	module *Module
	parent *frame // the lexically enclosing frame; nil at module level
	file   string
	name   string
	pos    syntax.Pos // what is being evaluated

	scope *scope  // for a class body, only its declarations
	vars  []Value // parallel to scope.locals; nil while unbound

	fn        *Function
	result    Value
	generator *generator

	attrs     *Dict // the namespace of a class body, or of code given to eval
	classNode *syntax.ClassDef
	class     *Class // what a class body has become
}

// scope lists the names that a function or comprehension binds or declares.
type scope struct {
	locals, globals, nonlocals []string
	isComprehension            bool
}

func (f *frame) child(name string, pos syntax.Pos) *frame {
	return &frame{module: f.module, parent: f, file: f.file, name: name, pos: pos}
}

func (f *frame) location() Location {
	return Location{File: f.file, Line: f.pos.Line(), Function: f.name}
}

// run makes f the current frame while body runs. It turns a panic into an
// error, and records f in the traceback of any error.
func (in *Interp) run(f *frame, body func() error) (err error) {
	caller, depth := in.frame, in.depth
	if err := in.enter(); err != nil {
		return err
	}
	in.frame = f
	defer func() {
		if r := recover(); r != nil {
			in.printing = nil
			err = InternalError.Errorf("%v", r)
		}
		if err != nil {
			exc := in.trace(f, err)
			if err = exc; depth == 0 && !exc.fatal() {
				in.depth = 1
				exc.text = in.message(exc)
			}
		}
		in.frame, in.depth = caller, depth
	}()
	return body()
}

// trace notes that an error has reached f, which may be nil.
func (in *Interp) trace(f *frame, err error) *Exception {
	exc := AsException(err)
	if f == nil || exc.lastFrame == f {
		return exc
	}
	if exc.lastFrame == nil {
		exc.raisedWhile(in.handling)
	}
	exc.lastFrame = f
	exc.Traceback = append(exc.Traceback, f.location())
	return exc
}

// mangle renames a private name, such as __x, within a class statement.
func (f *frame) mangle(name string) string {
	if !strings.HasPrefix(name, "__") || strings.HasSuffix(name, "__") {
		return name
	}
	for ; f != nil; f = f.parent {
		if f.classNode != nil {
			return "_" + strings.TrimLeft(f.name, "_") + name
		}
	}
	return name
}

// variable returns the function's variable that a name means in f, and the
// frame that holds it. It returns nil for a global.
func (f *frame) variable(name string) (*Value, *frame) {
	for s := f; s.parent != nil; s = s.parent {
		if s.scope == nil || s.attrs != nil && s != f {
			continue
		}
		if i := slices.Index(s.scope.locals, name); i >= 0 {
			return &s.vars[i], s
		}
		if slices.Contains(s.scope.globals, name) {
			break
		}
	}
	return nil, nil
}

// inAttrs reports whether a name that f binds goes into f.attrs.
func (f *frame) inAttrs(name string) bool {
	return f.attrs != nil && (f.scope == nil || !f.scope.declares(name))
}

func (in *Interp) load(f *frame, name string) (Value, error) {
	if slot, owner := f.variable(name); slot != nil && f.attrs == nil {
		return loadVariable(*slot, owner == f, name)
	}
	key := f.mangle(name)
	hash := HashString(key)
	if f.attrs != nil {
		if v := f.attrs.getHashedStr(key, hash); v != nil {
			return v, nil
		}
		if slot, _ := f.variable(name); slot != nil {
			return loadVariable(*slot, false, name)
		}
	}
	if v := f.module.lookup(key, hash); v != nil {
		return resolve(in, v)
	}
	if v := in.builtin(key); v != nil {
		return v, nil
	}
	if body := f.enclosingClass(); name == "__class__" && body != nil && body.class != nil {
		return body.class, nil
	}
	return nil, undefined(key)
}

func loadVariable(v Value, local bool, name string) (Value, error) {
	switch {
	case v != nil:
		return v, nil
	case local:
		return nil, UnboundLocalError.Errorf(
			"cannot access local variable '%s' where it is not associated with a value", name)
	}
	return nil, NameError.Errorf(
		"cannot access free variable '%s' where it is not associated with a value in enclosing scope", name)
}

func (f *frame) store(name string, v Value) {
	if f.inAttrs(name) {
		f.attrs.SetStr(f.mangle(name), v)
	} else if slot, _ := f.variable(name); slot != nil {
		*slot = v
	} else {
		f.module.Set(f.mangle(name), v)
	}
}

// unbind removes a name, and reports whether it was bound.
func (f *frame) unbind(name string) bool {
	if f.inAttrs(name) {
		return f.attrs.DeleteStr(f.mangle(name))
	}
	if slot, _ := f.variable(name); slot != nil {
		bound := *slot != nil
		*slot = nil
		return bound
	}
	f.module.flatten()
	return f.module.globals.DeleteStr(f.mangle(name))
}

// statementFrame returns f, or the frame that f's comprehension stands in.
func (f *frame) statementFrame() *frame {
	for f.scope != nil && f.scope.isComprehension {
		f = f.parent
	}
	return f
}

func (f *frame) enclosingClass() *frame {
	for f = f.parent; f != nil && f.classNode == nil; {
		f = f.parent
	}
	return f
}

// methodContext returns the implicit arguments of super().
func (f *frame) methodContext() (*Class, Value, error) {
	f = f.statementFrame()
	body := f.enclosingClass()
	if body == nil || body.class == nil {
		return nil, nil, RuntimeError.Errorf("super(): __class__ cell not found")
	}
	if f.fn == nil || len(f.fn.params.Positional) == 0 || f.vars[0] == nil {
		return nil, nil, RuntimeError.Errorf("super(): no arguments")
	}
	return body.class, f.vars[0], nil
}

// qualify returns the __qualname__ of something that is defined in f.
func (f *frame) qualify(name string) string {
	for ; f.parent != nil; f = f.parent {
		if f.fn != nil {
			name = "<locals>." + name
		}
		name = f.name + "." + name
	}
	return name
}

// locals implements locals(). A function's variables are copied.
func (in *Interp) frameLocals(f *frame) (*Dict, error) {
	switch {
	case f.attrs != nil:
		return f.attrs, nil
	case f.parent == nil:
		return f.module.dict(in)
	}
	d := NewDict()
	for last := f.statementFrame(); ; f = f.parent {
		for i, v := range f.vars {
			if name := f.scope.locals[i]; v != nil && d.GetStr(name) == nil {
				d.SetStr(name, v)
			}
		}
		if f == last {
			return d, nil
		}
	}
}

func (s *scope) declares(name string) bool {
	return slices.Contains(s.globals, name) || slices.Contains(s.nonlocals, name)
}

func (s *scope) bind(names ...string) {
	for _, name := range names {
		if !slices.Contains(s.locals, name) {
			s.locals = append(s.locals, name)
		}
	}
}

// analyse finds a function's locals. The parameters come first, in the order
// positional, keyword-only, *args, **kwargs.
func analyse(fn *Function) *scope {
	s := &scope{}
	for _, p := range slices.Concat(fn.params.Positional, fn.params.KwOnly) {
		s.bind(p.Name)
	}
	for _, p := range [...]*syntax.Param{fn.params.VarArgs, fn.params.KwArgs} {
		if p != nil {
			s.bind(p.Name)
		}
	}
	params := len(s.locals)
	syntax.Inspect(fn.Node, func(n syntax.Node) bool { return n == fn.Node || s.visit(n) })
	s.locals = s.locals[:params+len(slices.DeleteFunc(s.locals[params:], s.declares))]
	return s
}

// visit records what n binds, and reports whether n's parts share its scope.
func (s *scope) visit(n syntax.Node) bool {
	switch n := n.(type) {
	case *syntax.FuncDef, *syntax.ClassDef, *syntax.Lambda:
		s.bind(syntax.Binds(n)...)
		return false
	case *syntax.Comp: // Its variables are its own, but for those of ":=".
	case *syntax.Global:
		s.globals = append(s.globals, n.Names...)
	case *syntax.Nonlocal:
		s.nonlocals = append(s.nonlocals, n.Names...)
	default:
		s.bind(syntax.Binds(n)...)
	}
	return true
}
