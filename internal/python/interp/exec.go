package interp

import (
	"slices"

	"rcache/internal/python/syntax"
)

// flow says how a statement ended, if not with an error.
type flow uint8

const (
	flowNext flow = iota
	flowBreak
	flowContinue
	flowReturn
)

func (in *Interp) execBlock(f *frame, block []syntax.Stmt) (flow, error) {
	for _, s := range block {
		f.pos = s.Start()
		if err := in.Step(1); err != nil {
			return flowNext, err
		}
		if fl, err := in.exec(f, s); fl != flowNext || err != nil {
			return fl, err
		}
	}
	return flowNext, nil
}

// runBlock runs the body of a module, class or function in a frame of its own.
func (in *Interp) runBlock(f *frame, block []syntax.Stmt) error {
	return in.run(f, func() error {
		_, err := in.execBlock(f, block)
		return err
	})
}

func (in *Interp) exec(f *frame, s syntax.Stmt) (flow, error) {
	switch s := s.(type) {
	case *syntax.ExprStmt:
		return flowNext, discard(in.eval(f, s.Value))
	case *syntax.If:
		block := s.Else
		holds, err := in.test(f, s.Test)
		if err != nil {
			return flowNext, err
		}
		if holds {
			block = s.Body
		}
		return in.execBlock(f, block)
	case *syntax.For:
		return in.execFor(f, s)
	case *syntax.While:
		return in.loop(f, s.Body, s.Else, func() (bool, error) {
			f.pos = s.Pos
			return in.test(f, s.Test)
		})
	case *syntax.With:
		return in.execWith(f, s, s.Items)
	case *syntax.Try:
		return in.execTry(f, s)
	case *syntax.Return:
		var err error
		f.result, err = in.evalOrNone(f, s.Value)
		return flowReturn, err
	case *syntax.Break:
		return flowBreak, nil
	case *syntax.Continue:
		return flowContinue, nil
	}
	return flowNext, in.execSimple(f, s)
}

// execSimple runs the statements that cannot jump.
func (in *Interp) execSimple(f *frame, s syntax.Stmt) error {
	switch s := s.(type) {
	case *syntax.Assign:
		return in.execAssign(f, s.Value, s.Targets...)
	case *syntax.AnnAssign:
		if s.Value == nil {
			return nil
		}
		return in.execAssign(f, s.Value, s.Target)
	case *syntax.AugAssign:
		return in.execAugAssign(f, s)
	case *syntax.FuncDef:
		return in.define(f, s.Name, s.Decorators, func() (Value, error) {
			return in.newFunction(f, s, s.Name, &s.Params)
		})
	case *syntax.ClassDef:
		return in.define(f, s.Name, s.Decorators, func() (Value, error) { return in.execClass(f, s) })
	case *syntax.Import:
		return in.execImport(f, s)
	case *syntax.ImportFrom:
		return in.execImportFrom(f, s)
	case *syntax.Delete:
		return in.execDelete(f, s.Targets)
	case *syntax.Raise:
		return in.execRaise(f, s)
	case *syntax.Assert:
		return in.execAssert(f, s)
	case *syntax.Global, *syntax.Nonlocal:
		return f.declare(s)
	case *syntax.Pass:
		return nil
	}
	return Unsupported.Errorf("the statement %T", s)
}

// declare runs a global or nonlocal statement. A function's are known already.
func (f *frame) declare(s syntax.Stmt) error {
	if f.attrs != nil {
		if f.scope == nil {
			f.scope = &scope{}
		}
		f.scope.visit(s)
	}
	if s, ok := s.(*syntax.Nonlocal); ok {
		for _, name := range s.Names {
			if slot, _ := f.variable(name); slot == nil {
				return SyntaxError.Errorf("no binding for nonlocal '%s' found", name)
			}
		}
	}
	return nil
}

func (in *Interp) loop(f *frame, body, orElse []syntax.Stmt, advance func() (bool, error)) (flow, error) {
	for {
		more, err := advance()
		if err != nil {
			return flowNext, err
		}
		if !more {
			return in.execBlock(f, orElse)
		}
		switch fl, err := in.execBlock(f, body); {
		case err != nil || fl == flowReturn:
			return fl, err
		case fl == flowBreak:
			return flowNext, nil
		}
	}
}

func (in *Interp) execFor(f *frame, s *syntax.For) (flow, error) {
	it, err := in.evalIter(f, s.Iter)
	if err != nil {
		return flowNext, err
	}
	return in.loop(f, s.Body, s.Else, func() (bool, error) {
		f.pos = s.Pos
		return in.assignNext(f, s.Target, it)
	})
}

// assignNext assigns an iterator's next element, and reports whether there was one.
func (in *Interp) assignNext(f *frame, target syntax.Expr, it Iterator) (bool, error) {
	item, err := it.Next(in)
	if item == nil || err != nil {
		return false, err
	}
	return true, in.assign(f, target, item)
}

func (in *Interp) execWith(f *frame, s *syntax.With, items []syntax.WithItem) (flow, error) {
	if len(items) == 0 {
		return in.execBlock(f, s.Body)
	}
	v, err := in.eval(f, items[0].Context)
	if err != nil {
		return flowNext, err
	}
	f.pos = s.Pos
	manager, err := contextManager(v)
	if err != nil {
		return flowNext, err
	}
	entered, err := manager.Enter(in)
	if err != nil {
		return flowNext, err
	}
	if target := items[0].Target; target != nil {
		err = in.assign(f, target, OrNone(entered))
	}
	fl := flowNext
	if err == nil {
		fl, err = in.execWith(f, s, items[1:])
	}
	if err == nil {
		f.pos = s.Pos
		_, err = manager.Exit(in, nil)
		return fl, err
	}
	exc := in.trace(f, err)
	f.pos = s.Pos
	return in.handle(f, exc, func() (flow, error) {
		if suppress, err := manager.Exit(in, exc); !exc.fatal() && (suppress || err != nil) {
			return flowNext, err
		}
		return flowNext, exc
	})
}

func contextManager(v Value) (ContextManager, error) {
	if special(v, "__enter__") == nil && special(v, "__exit__") == nil {
		if native, ok := Unwrap(v).(ContextManager); ok {
			return native, nil
		}
	}
	for _, name := range [...]string{"__enter__", "__exit__"} {
		if special(v, name) == nil && findSlot(v, name) == nil {
			return nil, TypeError.Errorf("'%s' object does not support the context manager protocol", TypeName(v))
		}
	}
	return methodManager{v}, nil
}

// methodManager is an object with __enter__ and __exit__ methods.
type methodManager struct{ self Value }

func (m methodManager) method(name string) Value {
	if method := special(m.self, name); method != nil {
		return method
	}
	return findSlot(m.self, name)
}

func (m methodManager) Enter(in *Interp) (Value, error) {
	return in.callSpecial(m.method("__enter__"), m.self)
}

func (m methodManager) Exit(in *Interp, exc *Exception) (bool, error) {
	exit := m.method("__exit__")
	switch {
	case exc == nil:
		return false, discard(in.callSpecial(exit, m.self, None, None, None))
	case exc.fatal() && !implements[*nativeMethod](exit):
		return false, nil
	}
	return in.truthOf(in.callSpecial(exit, m.self, exc.Class, exc, None))
}

// handle runs code with exc as the exception that is being handled.
func (in *Interp) handle(f *frame, exc *Exception, code func() (flow, error)) (flow, error) {
	outer := in.handling
	defer func() { in.handling = outer }()
	in.handling = exc
	fl, err := code()
	if err != nil {
		return flowNext, in.trace(f, err)
	}
	return fl, nil
}

func (in *Interp) execTry(f *frame, s *syntax.Try) (flow, error) {
	fl, err := in.execBlock(f, s.Body)
	if err == nil && fl == flowNext {
		fl, err = in.execBlock(f, s.Else)
	} else if err != nil {
		exc := in.trace(f, err)
		in.steps += slowSteps
		fl, err = in.handle(f, exc, func() (flow, error) { return in.execHandlers(f, s.Handlers, exc) })
	}
	if len(s.Finally) == 0 {
		return fl, err
	}
	pending := in.handling
	if err != nil {
		if pending = in.trace(f, err); pending.fatal() {
			return flowNext, pending
		}
		err = pending
	}
	result := f.result
	finalFlow, finalErr := in.handle(f, pending, func() (flow, error) { return in.execBlock(f, s.Finally) })
	if finalFlow != flowNext || finalErr != nil {
		if finalFlow != flowReturn {
			f.result = nil
		}
		return finalFlow, finalErr
	}
	f.result = result
	return fl, err
}

func (in *Interp) execHandlers(f *frame, handlers []syntax.Handler, exc *Exception) (flow, error) {
	if exc.fatal() {
		return flowNext, exc
	}
	for i := range handlers {
		h := &handlers[i]
		caught, err := in.handlerApplies(f, h, exc)
		if err != nil {
			return flowNext, err
		}
		if caught {
			return in.execHandler(f, h, exc)
		}
	}
	return flowNext, exc
}

func (in *Interp) handlerApplies(f *frame, h *syntax.Handler, exc *Exception) (bool, error) {
	if h.Type == nil {
		return true, nil
	}
	filter, err := in.eval(f, h.Type)
	if err != nil {
		return false, err
	}
	f.pos = h.Pos
	return catches(filter, exc)
}

func (in *Interp) execHandler(f *frame, h *syntax.Handler, exc *Exception) (flow, error) {
	if h.Name != "" {
		f.store(h.Name, exc)
		defer f.unbind(h.Name)
	}
	return in.execBlock(f, h.Body)
}

func (in *Interp) execRaise(f *frame, s *syntax.Raise) error {
	if s.Exc == nil {
		if in.handling == nil {
			return RuntimeError.Errorf("No active exception to reraise")
		}
		return in.handling
	}
	v, err := in.eval(f, s.Exc)
	if err != nil {
		return err
	}
	cause, err := in.evalOrNone(f, s.Cause)
	if err != nil {
		return err
	}
	f.pos = s.Pos
	exc, err := in.toException(v)
	if err != nil {
		return err
	}
	exc.raisedWhile(in.handling)
	if s.Cause != nil {
		exc.cause, exc.suppressContext = nil, true
	}
	if cause != None {
		if exc.cause, err = in.toException(cause); err != nil {
			return err
		}
	}
	return exc
}

func (in *Interp) execAssert(f *frame, s *syntax.Assert) error {
	if holds, err := in.test(f, s.Test); holds || err != nil {
		return err
	}
	exc := AssertionError.New()
	if s.Msg != nil {
		msg, err := in.eval(f, s.Msg)
		if err != nil {
			return err
		}
		exc.Args = Tuple{msg}
	}
	f.pos = s.Pos
	return exc
}

// define runs a def or class statement, with its decorators.
func (in *Interp) define(f *frame, name string, decorators []syntax.Expr, create func() (Value, error)) error {
	wrappers := in.takeValues(len(decorators))
	if err := in.evalInto(f, wrappers, decorators); err != nil {
		return err
	}
	v, err := create()
	if err != nil {
		return err
	}
	for i, wrapper := range slices.Backward(wrappers) {
		f.pos = decorators[i].Start()
		if v, err = in.Call(wrapper, v); err != nil {
			return err
		}
	}
	f.store(name, v)
	return nil
}
