package interp

import (
	"iter"

	"rcache/internal/python/syntax"
)

const coroutineSize = 16 << 10

// resumable is a generator of either kind.
type resumable interface {
	Iterator
	// resume sends a value or throws an error. The end is a StopIteration.
	resume(in *Interp, sent Value, thrown error) (Value, error)
}

// generator runs the body of a generator function as a coroutine, which starts
// with the first element and lives until the body ends or the Interp is closed.
type generator struct {
	frame *frame
	next  func() (Value, bool)
	stop  func()
	yield func(Value) bool

	sent          Value
	thrown        error
	failure       error
	running, done bool
}

func init() { GeneratorType.Define(generatorMembers) }

// Close ends the generators that are suspended, without running their finally clauses.
func (in *Interp) Close() {
	for g := range in.suspended {
		g.stop()
		g.done = true
	}
	clear(in.suspended)
}

func (*generator) Type() *Class { return GeneratorType }

func alreadyRunning() error { return ValueError.Errorf("generator already executing") }

func (g *generator) Next(in *Interp) (Value, error) { return g.step(in, None, nil) }

func (g *generator) resume(in *Interp, sent Value, thrown error) (Value, error) {
	v, err := g.step(in, sent, thrown)
	if result := g.frame.result; v == nil && err == nil && result != nil && result != None {
		g.frame.result = nil
		return nil, StopIteration.New(result)
	}
	return orStop(v, err)
}

// step runs the body up to its next yield. It returns nil, nil at the end.
func (g *generator) step(in *Interp, sent Value, thrown error) (v Value, err error) {
	switch {
	case g.running:
		return nil, alreadyRunning()
	case g.done || g.next == nil && thrown != nil:
		g.done, g.frame.result = true, nil
		return nil, thrown
	case g.next == nil && sent != None:
		return nil, TypeError.Errorf("can't send non-None value to a just-started generator")
	case g.next == nil:
		if err := g.start(in); err != nil {
			return nil, err
		}
	}
	g.sent, g.thrown = sent, thrown
	err = in.run(g.frame, func() error {
		handling := in.handling
		g.running, g.done = true, true
		defer func() { in.handling, g.running = handling, false }()
		var more bool
		v, more = g.next()
		g.done = !more
		return in.leakedStop(g.frame, g.failure)
	})
	if g.done {
		delete(in.suspended, g)
	}
	return v, err
}

func (g *generator) start(in *Interp) error {
	if err := in.Alloc(1, coroutineSize); err != nil {
		return err
	}
	g.next, g.stop = iter.Pull(func(yield func(Value) bool) {
		g.yield = yield
		g.failure = in.execBody(g.frame)
	})
	in.suspended[g] = struct{}{}
	return nil
}

// leakedStop keeps a StopIteration from silently ending the generator that it escapes from.
func (in *Interp) leakedStop(f *frame, err error) error {
	if !IsError(err, StopIteration) {
		return err
	}
	exc := RuntimeError.New(Str("generator raised StopIteration"))
	exc.cause = in.trace(f, err)
	return exc
}

// suspend hands v to the consumer and returns what it sends or throws.
func (g *generator) suspend(in *Interp, v Value) (Value, error) {
	handling := in.handling
	if !g.yield(v) {
		return nil, Interrupted.Errorf("the interpreter was closed")
	}
	in.handling = handling
	return g.sent, g.thrown
}

func (in *Interp) evalYield(f *frame, e *syntax.Yield) (Value, error) {
	v, err := in.evalOrNone(f, e.Value)
	if err != nil {
		return nil, err
	}
	f.pos = e.Pos
	return f.generator.suspend(in, v)
}

func (in *Interp) evalYieldFrom(f *frame, e *syntax.YieldFrom) (Value, error) {
	it, err := in.evalIter(f, e.Value)
	if err != nil {
		return nil, err
	}
	var sent Value = None
	var thrown error
	for {
		v, err := in.delegate(it, sent, thrown)
		if IsError(err, StopIteration) {
			return in.GetAttr(AsException(err), "value")
		}
		if err != nil {
			return nil, err
		}
		sent, thrown = f.generator.suspend(in, v)
	}
}

// delegate passes on to the iterator of a yield from what its generator received.
func (in *Interp) delegate(it Iterator, sent Value, thrown error) (Value, error) {
	var inner Value = it
	if wrapper, ok := it.(objectIterator); ok {
		inner = wrapper.object
	}
	switch {
	case IsError(thrown, FatalError):
		return nil, thrown
	case thrown != nil:
		return in.delegateError(inner, thrown)
	case sent != None:
		return in.CallMethod(inner, "send", sent)
	}
	return in.nextOrStop(inner)
}

func (in *Interp) delegateError(inner Value, thrown error) (Value, error) {
	closing, name := IsError(thrown, GeneratorExit), "throw"
	if closing {
		name = "close"
	}
	method, err := in.LookupAttr(inner, name)
	switch {
	case method == nil:
	case closing:
		_, err = in.Call(method)
	default:
		return in.Call(method, AsException(thrown))
	}
	if err != nil {
		return nil, err
	}
	return nil, thrown
}

// nextOrStop is next(it): the StopIteration at the end carries the iterator's result.
func (in *Interp) nextOrStop(it Value) (Value, error) {
	if g, ok := it.(resumable); ok {
		return g.resume(in, None, nil)
	}
	if m := special(it, "__next__"); m != nil {
		return in.callSpecial(m, it)
	}
	return orStop(in.next(it))
}

func closeGenerator(in *Interp, g resumable) (Value, error) {
	_, err := g.resume(in, None, GeneratorExit.New())
	switch {
	case err == nil:
		return nil, RuntimeError.Errorf("generator ignored GeneratorExit")
	case IsError(err, GeneratorExit), IsError(err, StopIteration):
		return None, nil
	}
	return nil, err
}

func throwInto(in *Interp, g resumable, a Args) (Value, error) {
	var kind, value, traceback Value = nil, None, None
	err := in.Unpack("throw", a, "type", &kind, "value?", &value, "traceback?", &traceback)
	if implements[*Exception](value) {
		kind = value
	} else if value != None && err == nil {
		kind, err = in.Call(kind, value)
	}
	if err != nil {
		return nil, err
	}
	exc, err := in.toException(kind)
	if err != nil {
		return nil, err
	}
	return g.resume(in, None, exc)
}

func generatorMembers() Members {
	return Members{
		"__next__": slot(nullary((*Interp).nextOrStop)),
		"send":     unary(func(in *Interp, g resumable, v Value) (Value, error) { return g.resume(in, v, nil) }),
		"throw":    Method(throwInto),
		"close":    nullary(closeGenerator),
	}
}
