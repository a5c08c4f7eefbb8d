package interp

import (
	"slices"

	"rcache/internal/python/syntax"
)

func (in *Interp) execAssign(f *frame, value syntax.Expr, targets ...syntax.Expr) error {
	v, err := in.eval(f, value)
	for i := 0; i < len(targets) && err == nil; i++ {
		err = in.assign(f, targets[i], v)
	}
	return err
}

// place is an assignment target whose subexpressions have been evaluated.
type place struct {
	name       string // a variable, or an attribute of owner
	owner, key Value
}

func (in *Interp) evalPlace(f *frame, target syntax.Expr) (p place, err error) {
	switch t := target.(type) {
	case *syntax.Name:
		p.name = t.ID
	case *syntax.Attribute:
		p.name = f.mangle(t.Attr)
		p.owner, err = in.eval(f, t.Value)
	case *syntax.Subscript:
		p.owner, p.key, err = in.evalPair(f, t.Value, t.Index)
	}
	if err == nil {
		f.pos = target.Start()
	}
	return p, err
}

func (p place) get(in *Interp, f *frame) (Value, error) {
	switch {
	case p.key != nil:
		return in.GetItem(p.owner, p.key)
	case p.owner != nil:
		return in.GetAttr(p.owner, p.name)
	}
	return in.load(f, p.name)
}

func (p place) set(in *Interp, f *frame, v Value) error {
	switch {
	case p.key != nil:
		return in.SetItem(p.owner, p.key, v)
	case p.owner != nil:
		return in.SetAttr(p.owner, p.name, v)
	}
	f.store(p.name, v)
	return nil
}

func (p place) delete(in *Interp, f *frame) error {
	switch {
	case p.key != nil:
		return in.delItem(p.owner, p.key)
	case p.owner != nil:
		return in.delAttr(p.owner, p.name)
	case !f.unbind(p.name):
		return undefined(p.name)
	}
	return nil
}

func (in *Interp) assign(f *frame, target syntax.Expr, v Value) error {
	if targets, ok := syntax.Elements(target); ok {
		f.pos = target.Start()
		return in.assignEach(f, targets, v)
	}
	if starred, ok := target.(*syntax.Starred); ok {
		return in.assign(f, starred.Value, v)
	}
	p, err := in.evalPlace(f, target)
	if err != nil {
		return err
	}
	return p.set(in, f, v)
}

func (in *Interp) assignEach(f *frame, targets []syntax.Expr, v Value) error {
	if !isIterable(v) {
		return TypeError.Errorf("cannot unpack non-iterable %s object", TypeName(v))
	}
	var items []Value
	var err error
	if star := slices.IndexFunc(targets, isStarred); star >= 0 {
		items, err = in.unpackAround(v, star, len(targets)-star-1)
	} else {
		items, err = in.unpackExactly(v, len(targets))
	}
	for i := 0; i < len(targets) && err == nil; i++ {
		err = in.assign(f, targets[i], items[i])
	}
	return err
}

func isStarred(e syntax.Expr) bool {
	_, ok := e.(*syntax.Starred)
	return ok
}

func (in *Interp) unpackExactly(v Value, n int) ([]Value, error) {
	if t, ok := v.(Tuple); ok && len(t) == n {
		return t, nil
	}
	items := make([]Value, 0, n)
	err := in.Iterate(v, func(item Value) error {
		if len(items) == n {
			return ValueError.Errorf("too many values to unpack (expected %d)", n)
		}
		items = append(items, item)
		return nil
	})
	if err == nil && len(items) < n {
		err = ValueError.Errorf("not enough values to unpack (expected %d, got %d)", n, len(items))
	}
	return items, err
}

// unpackAround gathers all but the first and last few elements into a list.
func (in *Interp) unpackAround(v Value, before, after int) ([]Value, error) {
	items, err := in.Collect(v)
	if err != nil {
		return nil, err
	}
	end := len(items) - after
	if end < before {
		return nil, ValueError.Errorf("not enough values to unpack (expected at least %d, got %d)",
			before+after, len(items))
	}
	return slices.Concat(items[:before], []Value{NewList(items[before:end:end]...)}, items[end:]), nil
}

func (in *Interp) execAugAssign(f *frame, s *syntax.AugAssign) error {
	p, err := in.evalPlace(f, s.Target)
	if err != nil {
		return err
	}
	x, err := p.get(in, f)
	if err != nil {
		return err
	}
	y, err := in.eval(f, s.Value)
	if err != nil {
		return err
	}
	f.pos = s.Pos
	result, err := in.inPlace(s.Op, x, y)
	if err != nil {
		return err
	}
	return p.set(in, f, result)
}

func (in *Interp) execDelete(f *frame, targets []syntax.Expr) error {
	for _, target := range targets {
		if nested, ok := syntax.Elements(target); ok {
			if err := in.execDelete(f, nested); err != nil {
				return err
			}
			continue
		}
		p, err := in.evalPlace(f, target)
		if err == nil {
			err = p.delete(in, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
