package interp

import "rcache/internal/python/syntax"

// Arguments are cut from chunks that are never reused: a call allocates almost
// nothing, and a callee may still keep them.
const chunkLen = 128

func take[T any](spare *[]T, n int) []T {
	if n > len(*spare) {
		*spare = make([]T, max(n, chunkLen))
	}
	taken := (*spare)[:n:n]
	*spare = (*spare)[n:]
	return taken
}

func (in *Interp) takeValues(n int) []Value { return take(&in.spareValues, n) }

// keep copies positional arguments, so that the caller's can stay on its stack.
func (in *Interp) keep(args []Value) Args {
	pos := in.takeValues(len(args))
	copy(pos, args)
	return Args{Pos: pos}
}

func (in *Interp) prepend(first Value, a Args) Args {
	pos := in.takeValues(len(a.Pos) + 1)
	pos[0] = first
	copy(pos[1:], a.Pos)
	return Args{Pos: pos, Kw: a.Kw}
}

// IsCallable implements callable(v).
func IsCallable(v Value) bool {
	return implements[Callable](Unwrap(v)) || special(v, "__call__") != nil
}

// Call calls fn with positional arguments.
func (in *Interp) Call(fn Value, args ...Value) (Value, error) { return in.CallArgs(fn, in.keep(args)) }

// CallMethod calls v.name with positional arguments.
func (in *Interp) CallMethod(v Value, name string, args ...Value) (Value, error) {
	method, err := in.GetAttr(v, name)
	if err != nil {
		return nil, err
	}
	return in.Call(method, args...)
}

// CallArgs calls fn.
func (in *Interp) CallArgs(fn Value, a Args) (v Value, err error) {
	if in.depth == 0 {
		return in.callFromGo(fn, a)
	}
	switch fn := fn.(type) {
	case *Function:
		return fn.Call(in, a)
	case *BoundMethod:
		return fn.Call(in, a)
	}
	if err := in.enter(); err != nil {
		return nil, err
	}
	v, err = in.callObject(fn, a)
	if in.leave(); err != nil {
		return nil, err
	}
	return OrNone(v), nil
}

// callFromGo makes the outermost call, for which no frame would catch a panic.
func (in *Interp) callFromGo(fn Value, a Args) (v Value, err error) {
	err = in.run(nil, func() (err error) {
		v, err = in.CallArgs(fn, a)
		return err
	})
	return v, err
}

func (in *Interp) callObject(fn Value, a Args) (Value, error) {
	if builtin, ok := fn.(*Builtin); ok {
		return builtin.Fn(in, a)
	}
	if m := special(fn, "__call__"); m != nil {
		return in.callBound(m, fn, a)
	}
	if callable, ok := Unwrap(fn).(Callable); ok {
		return callable.Call(in, a)
	}
	return nil, TypeError.Errorf("'%s' object is not callable", TypeName(fn))
}

func (in *Interp) evalCall(f *frame, e *syntax.Call) (Value, error) {
	fn, err := in.eval(f, e.Func)
	if err != nil {
		return nil, err
	}
	var a Args
	if e.HasStar {
		a, err = in.evalStarArgs(f, e.Args, e.Keywords)
	} else {
		a, err = in.evalArgs(f, e)
	}
	if err != nil {
		return nil, err
	}
	f.pos = e.Pos
	return in.CallArgs(fn, a)
}

func (in *Interp) evalArgs(f *frame, e *syntax.Call) (Args, error) {
	a := Args{Pos: in.takeValues(len(e.Args)), Kw: take(&in.spareKeywords, len(e.Keywords))}
	err := in.evalInto(f, a.Pos, e.Args)
	for i := 0; i < len(a.Kw) && err == nil; i++ {
		a.Kw[i].Name = e.Keywords[i].Name
		a.Kw[i].Value, err = in.eval(f, e.Keywords[i].Value)
	}
	return a, err
}

func (in *Interp) evalStarArgs(f *frame, args []syntax.Expr, keywords []syntax.Keyword) (a Args, err error) {
	if a.Pos, err = in.evalItems(f, args); err != nil {
		return a, err
	}
	add := func(key, v Value) error {
		name, ok := AsStr(key)
		if !ok {
			return TypeError.Errorf("keywords must be strings")
		}
		if in.scan(len(a.Kw)); a.Keyword(name) != nil {
			return TypeError.Errorf("got multiple values for keyword argument '%s'", name)
		}
		a.Kw = append(a.Kw, KwArg{name, v})
		return in.Step(1)
	}
	for _, kw := range keywords {
		v, err := in.eval(f, kw.Value)
		if err != nil {
			return a, err
		}
		if f.pos = kw.Value.Start(); kw.Name == "" {
			err = in.spreadMapping(v, add)
		} else {
			err = add(Str(kw.Name), v)
		}
		if err != nil {
			return a, err
		}
	}
	return a, nil
}
