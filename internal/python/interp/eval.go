package interp

import (
	"strings"

	"rcache/internal/python/syntax"
)

// eval evaluates an expression. Before anything that can fail it sets f.pos,
// so that an error names the right line of a statement that has several.
func (in *Interp) eval(f *frame, e syntax.Expr) (Value, error) {
	switch e := e.(type) {
	case *syntax.Str:
		return Str(e.Value), nil
	case *syntax.Name:
		v, err := in.load(f, e.ID)
		if err != nil {
			f.pos = e.Pos
		}
		return v, err
	case *syntax.Call:
		return in.evalCall(f, e)
	case *syntax.Attribute, *syntax.Subscript:
		p, err := in.evalPlace(f, e)
		if err != nil {
			return nil, err
		}
		return p.get(in, f)
	case *syntax.Bool:
		return Bool(e.Value), nil
	case *syntax.None:
		return None, nil
	case *syntax.Int:
		if e.Big != nil {
			return fromBig(e.Big), nil
		}
		return Int(e.Value), nil
	case *syntax.Float:
		return Float(e.Value), nil
	case *syntax.Bytes:
		return Bytes(e.Value), nil
	case *syntax.Ellipsis:
		return Ellipsis, nil
	case *syntax.Tuple:
		items, err := in.evalItems(f, e.Elts)
		return Tuple(items), err
	case *syntax.List:
		items, err := in.evalItems(f, e.Elts)
		return NewList(items...), err
	}
	return in.evalCompound(f, e)
}

func (in *Interp) evalCompound(f *frame, e syntax.Expr) (Value, error) {
	switch e := e.(type) {
	case *syntax.FString:
		return strResult(in.evalFString(f, e))
	case *syntax.Dict:
		return in.evalDict(f, e)
	case *syntax.Set:
		items, err := in.evalItems(f, e.Elts)
		if err != nil {
			return nil, err
		}
		f.pos = e.Pos
		return in.NewSet(items...)
	case *syntax.Comp:
		return in.evalComprehension(f, e)
	case *syntax.Slice:
		return in.evalSlice(f, e)
	case *syntax.Lambda:
		return in.newFunction(f, e, "<lambda>", &e.Params)
	case *syntax.NamedExpr:
		v, err := in.eval(f, e.Value)
		if err == nil {
			f.statementFrame().store(e.Target.ID, v)
		}
		return v, err
	case *syntax.Yield:
		return in.evalYield(f, e)
	case *syntax.YieldFrom:
		return in.evalYieldFrom(f, e)
	}
	return in.evalOperator(f, e)
}

func (in *Interp) evalOperator(f *frame, e syntax.Expr) (Value, error) {
	switch e := e.(type) {
	case *syntax.BinOp:
		x, y, err := in.evalPair(f, e.Left, e.Right)
		if err != nil {
			return nil, err
		}
		f.pos = e.Pos
		return in.Binary(e.Op, x, y)
	case *syntax.UnaryOp:
		v, err := in.eval(f, e.Operand)
		if err != nil {
			return nil, err
		}
		f.pos = e.Pos
		return in.unaryOp(e.Op, v)
	case *syntax.BoolOp:
		left, err := in.eval(f, e.Left)
		if holds, err := in.truthOf(left, err); err != nil || holds == (e.Op == syntax.Or) {
			return left, err
		}
		return in.eval(f, e.Right)
	case *syntax.Compare:
		return in.evalCompare(f, e)
	case *syntax.IfExp:
		holds, err := in.test(f, e.Test)
		if err != nil {
			return nil, err
		}
		if holds {
			return in.eval(f, e.Body)
		}
		return in.eval(f, e.Else)
	}
	return nil, Unsupported.Errorf("the expression %T", e)
}

// test evaluates a condition. It takes the truth of each operand only once.
func (in *Interp) test(f *frame, e syntax.Expr) (bool, error) {
	if e, ok := e.(*syntax.BoolOp); ok {
		if holds, err := in.test(f, e.Left); err != nil || holds == (e.Op == syntax.Or) {
			return holds, err
		}
		return in.test(f, e.Right)
	}
	return in.truthOf(in.eval(f, e))
}

func (in *Interp) evalOrNone(f *frame, e syntax.Expr) (Value, error) {
	if e == nil {
		return None, nil
	}
	return in.eval(f, e)
}

func (in *Interp) evalPair(f *frame, first, second syntax.Expr) (x, y Value, err error) {
	if x, err = in.eval(f, first); err == nil {
		y, err = in.eval(f, second)
	}
	return x, y, err
}

func (in *Interp) evalInto(f *frame, values []Value, exprs []syntax.Expr) (err error) {
	for i := 0; i < len(exprs) && err == nil; i++ {
		values[i], err = in.evalOrNone(f, exprs[i])
	}
	return err
}

func (in *Interp) evalIter(f *frame, e syntax.Expr) (Iterator, error) {
	v, err := in.eval(f, e)
	if err != nil {
		return nil, err
	}
	f.pos = e.Start()
	return in.Iter(v)
}

func (in *Interp) evalSlice(f *frame, e *syntax.Slice) (Value, error) {
	var parts [3]Value
	err := in.evalInto(f, parts[:], []syntax.Expr{e.Lower, e.Upper, e.Step})
	return &Slice{parts[0], parts[1], parts[2]}, err
}

// evalItems evaluates the elements of a display, spreading starred ones.
func (in *Interp) evalItems(f *frame, exprs []syntax.Expr) ([]Value, error) {
	list := List{Items: make([]Value, 0, len(exprs))}
	for _, e := range exprs {
		starred, spread := e.(*syntax.Starred)
		if spread {
			e = starred.Value
		}
		v, err := in.eval(f, e)
		switch {
		case err != nil:
		case spread:
			f.pos = starred.Pos
			err = list.extend(in, v)
		default:
			list.Items = append(list.Items, v)
		}
		if err != nil {
			return nil, err
		}
	}
	return list.Items, in.Alloc(len(exprs)+1, valueSize)
}

func (in *Interp) evalDict(f *frame, e *syntax.Dict) (Value, error) {
	d := newDictSized(len(e.Items))
	for _, item := range e.Items {
		key, err := in.evalOrNone(f, item.Key)
		if err != nil {
			return nil, err
		}
		v, err := in.eval(f, item.Value)
		if err != nil {
			return nil, err
		}
		if f.pos = e.Pos; item.Key != nil {
			err = d.Set(in, key, v)
		} else {
			err = in.spreadMapping(v, func(key, value Value) error { return d.Set(in, key, value) })
		}
		if err != nil {
			return nil, err
		}
	}
	return d, in.Alloc(1, objectSize)
}

func (in *Interp) spreadMapping(v Value, fn func(key, value Value) error) error {
	isMapping, err := in.eachMapped(v, fn)
	if !isMapping && err == nil {
		err = TypeError.Errorf("argument after ** must be a mapping, not %s", TypeName(v))
	}
	return err
}

func (in *Interp) evalCompare(f *frame, e *syntax.Compare) (Value, error) {
	left, err := in.eval(f, e.Left)
	if err != nil {
		return nil, err
	}
	for i := 0; ; i++ {
		right, err := in.eval(f, e.Rest[i].Right)
		if err != nil {
			return nil, err
		}
		f.pos = e.Pos
		result, err := in.compare(e.Rest[i].Op, left, right)
		if i == len(e.Rest)-1 {
			return result, err
		}
		if holds, err := in.truthOf(result, err); !holds {
			return result, err
		}
		left = right
	}
}

func (in *Interp) evalFString(f *frame, e *syntax.FString) (string, error) {
	var b strings.Builder
	for _, part := range e.Parts {
		text, err := in.evalText(f, part)
		if err == nil {
			err = in.write(&b, text)
		}
		if err != nil {
			return "", err
		}
	}
	return b.String(), nil
}

// evalText evaluates a part of an f-string, or a format specification.
func (in *Interp) evalText(f *frame, e syntax.Expr) (string, error) {
	switch e := e.(type) {
	case *syntax.Str:
		return e.Value, nil
	case *syntax.FString:
		return in.evalFString(f, e)
	case *syntax.Formatted:
		v, err := in.eval(f, e.Value)
		if err != nil {
			return "", err
		}
		spec, err := in.evalText(f, e.Spec)
		if err != nil {
			return "", err
		}
		f.pos = e.Pos
		return in.formatField(v, e.Conversion, spec)
	}
	return "", nil
}
