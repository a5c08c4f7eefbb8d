package interp

import "rcache/internal/python/syntax"

var comprehensionNames = [...]string{
	syntax.ListComp:     "<listcomp>",
	syntax.SetComp:      "<setcomp>",
	syntax.DictComp:     "<dictcomp>",
	syntax.GeneratorExp: "<genexpr>",
}

// comprehension steps through the nested loops of a comprehension or generator
// expression. Its whole state is a stack of iterators, so it needs no coroutine.
type comprehension struct {
	node    *syntax.Comp
	frame   *frame
	loops   []Iterator
	running bool
}

func (in *Interp) evalComprehension(f *frame, e *syntax.Comp) (Value, error) {
	outermost, err := in.evalIter(f, e.Clauses[0].Iter)
	if err != nil {
		return nil, err
	}
	f.pos = e.Pos
	inner := f.child(comprehensionNames[e.Kind], e.Pos)
	inner.scope = &scope{isComprehension: true}
	inner.scope.bind(syntax.Binds(e)...)
	inner.vars = make([]Value, len(inner.scope.locals))
	c := &comprehension{node: e, frame: inner, loops: []Iterator{outermost}}

	var result Value
	switch e.Kind {
	case syntax.GeneratorExp:
		return c, in.Alloc(4, objectSize)
	case syntax.ListComp:
		result = NewList()
	case syntax.SetComp:
		result = &Set{}
	case syntax.DictComp:
		result = NewDict()
	}
	return result, in.run(inner, func() error { return c.fill(in, result) })
}

func (c *comprehension) fill(in *Interp, result Value) error {
	for {
		key, v, err := c.produce(in)
		if v == nil || err != nil {
			return err
		}
		switch result := result.(type) {
		case *List:
			err = result.append(in, v)
		case *Set:
			err = result.Add(in, v)
		case *Dict:
			err = result.Set(in, key, v)
		}
		if err != nil {
			return err
		}
	}
}

// produce returns the next key and element; the element is nil at the end.
func (c *comprehension) produce(in *Interp) (key, v Value, err error) {
	if more, err := c.advance(in); !more || err != nil {
		return nil, nil, err
	}
	if key, err = in.evalOrNone(c.frame, c.node.Key); err == nil {
		v, err = in.eval(c.frame, c.node.Elt)
	}
	return key, v, err
}

// advance binds the next combination of targets that meets all conditions.
func (c *comprehension) advance(in *Interp) (bool, error) {
	for len(c.loops) > 0 {
		depth := len(c.loops) - 1
		clause := &c.node.Clauses[depth]
		wanted, err := in.assignNext(c.frame, clause.Target, c.loops[depth])
		if !wanted {
			c.loops = c.loops[:depth]
		}
		for i := 0; i < len(clause.Ifs) && wanted && err == nil; i++ {
			wanted, err = in.test(c.frame, clause.Ifs[i])
		}
		if err != nil || wanted && depth == len(c.node.Clauses)-1 {
			return true, err
		}
		if wanted {
			it, err := in.evalIter(c.frame, c.node.Clauses[depth+1].Iter)
			if err != nil {
				return false, err
			}
			c.loops = append(c.loops, it)
		}
	}
	return false, nil
}

func (*comprehension) Type() *Class { return GeneratorType }

func (c *comprehension) Next(in *Interp) (v Value, err error) {
	if c.running {
		return nil, alreadyRunning()
	}
	c.running = true
	err = in.run(c.frame, func() (err error) {
		_, v, err = c.produce(in)
		return in.leakedStop(c.frame, err)
	})
	if c.running = false; err != nil {
		c.loops, v = nil, nil
	}
	return v, err
}

func (c *comprehension) resume(in *Interp, _ Value, thrown error) (Value, error) {
	if thrown != nil && !c.running {
		c.loops = nil
		return nil, thrown
	}
	return orStop(c.Next(in))
}
