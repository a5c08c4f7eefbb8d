package interp

import (
	"context"
	"io"
	"math"
)

// Config sets up an interpreter. The zero value has no modules and no budget.
type Config struct {
	// Context stops evaluation when it is cancelled.
	Context context.Context
	// Importer finds modules.
	Importer Importer
	// Builtins adds to the built-in names. The map is only read.
	Builtins map[string]Value
	// Stdout and Stderr receive what a program prints; nil discards it.
	Stdout, Stderr io.Writer
	// Budget bounds the work between two calls of ResetBudget.
	Budget Budget
	// AllowEffects lets programs write, connect and start processes.
	AllowEffects bool
}

// Budget bounds the work of a program. Exceeding it is a fatal error.
type Budget struct {
	// Steps counts statements, calls and iterations. Zero means no limit.
	Steps int64
	// Memory counts the bytes allocated, whether or not they are still in use.
	// Zero means no limit on the total.
	Memory int64
}

const (
	maxDepth      = 1000    // nested calls, as in CPython
	maxAllocation = 1 << 32 // bytes in one object, whatever the budget
	slowSteps     = 50      // the cost of an operation that takes microseconds
	pollInterval  = 1 << 12 // steps between looks at the budget and the context
)

// Interp is the state of one evaluation: its modules, call stack and budget.
// The fields of its Config may be changed between calls.
type Interp struct {
	Config

	// Modules is sys.modules.
	Modules *Dict

	locals        map[any]any
	steps         int64
	memory        int64
	nextPoll      int64
	depth         int
	frame         *frame
	creating      *frame     // the class statement whose class is being created
	handling      *Exception // what the innermost except or finally clause is handling
	printing      []Value    // containers whose repr is under way
	suspended     map[*generator]struct{}
	spareValues   []Value
	spareKeywords []KwArg
}

// New returns an interpreter. Close it when done.
func New(cfg Config) *Interp {
	if cfg.Context == nil {
		cfg.Context = context.Background()
	}
	if cfg.Stdout == nil {
		cfg.Stdout = io.Discard
	}
	if cfg.Stderr == nil {
		cfg.Stderr = io.Discard
	}
	return &Interp{Config: cfg, Modules: NewDict(), locals: map[any]any{}, suspended: map[*generator]struct{}{}}
}

// State returns the interpreter's one value of the Go type T, which starts as
// the zero value. Native modules keep their per-interpreter data in it.
func State[T any](in *Interp) *T {
	key := (*T)(nil)
	if p, ok := in.locals[key]; ok {
		return p.(*T)
	}
	p := new(T)
	in.locals[key] = p
	return p
}

// ResetBudget forgets the steps and memory spent so far.
func (in *Interp) ResetBudget() { in.steps, in.memory, in.nextPoll = 0, 0, 0 }

// Step charges n steps. Native loops that can run long must call it.
func (in *Interp) Step(n int) error {
	in.steps += int64(n)
	if in.steps < in.nextPoll {
		return nil
	}
	return in.poll()
}

// scan charges for reading or moving n bytes or elements. The next Step reports an excess.
func (in *Interp) scan(n int) { in.steps += int64(n / 16) }

func (in *Interp) poll() error {
	limit := in.Budget.Steps
	if limit == 0 {
		limit = math.MaxInt64
	}
	if in.steps >= limit {
		return BudgetError.Errorf("more than %d steps: is there an endless loop?", limit)
	}
	if in.Context.Err() != nil {
		return Interrupted.Errorf("%w", context.Cause(in.Context))
	}
	in.nextPoll = min(in.steps+pollInterval, limit)
	return nil
}

// Alloc charges for count objects of the given size in bytes. Native code must
// call it before an allocation whose size a program controls.
func (in *Interp) Alloc(count, size int) error {
	if count <= 0 || size <= 0 {
		return nil
	}
	if count > maxAllocation || size > maxAllocation || uint64(count) > maxAllocation/uint64(size) {
		return BudgetError.Errorf("out of memory: an object of more than %d MiB", maxAllocation>>20)
	}
	in.memory += int64(count) * int64(size)
	if in.Budget.Memory > 0 && in.memory > in.Budget.Memory {
		return BudgetError.Errorf("out of memory: more than %d MiB allocated", in.Budget.Memory>>20)
	}
	return nil
}

// RequireEffects returns a fatal error unless effects are allowed. Whatever
// writes, connects or starts a process must call it first, with its own name.
func (in *Interp) RequireEffects(what string) error {
	if in.AllowEffects {
		return nil
	}
	return EffectError.Errorf("%s is not allowed while a recipe is being loaded", what)
}

// Caller returns the file and line that the innermost Python code is running.
func (in *Interp) Caller() Location {
	if in.frame == nil {
		return Location{}
	}
	return in.frame.location()
}

// CallerModule returns the module of the innermost Python code, or nil.
func (in *Interp) CallerModule() *Module {
	if in.frame == nil {
		return nil
	}
	return in.frame.module
}

// ClassBody returns the namespace of the class body that is the innermost
// Python code, or nil if that code is not a class body.
func (in *Interp) ClassBody() *Dict {
	if in.frame == nil || in.frame.classNode == nil {
		return nil
	}
	return in.frame.attrs
}

// enter guards a recursion of any kind; leave must follow if it succeeds.
func (in *Interp) enter() error {
	if in.depth >= maxDepth {
		return RecursionError.Errorf("maximum recursion depth exceeded")
	}
	if err := in.Step(1); err != nil {
		return err
	}
	in.depth++
	return nil
}

func (in *Interp) leave() { in.depth-- }
