package interp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"rcache/internal/python/syntax"
)

// The built-in exception classes that Go code raises or tests for.
var (
	BaseException       = NewType("BaseException")
	ExceptionType       = NewType("Exception", BaseException)
	GeneratorExit       = NewType("GeneratorExit", BaseException)
	SystemExit          = NewType("SystemExit", BaseException)
	ArithmeticError     = NewType("ArithmeticError", ExceptionType)
	OverflowError       = NewType("OverflowError", ArithmeticError)
	ZeroDivisionError   = NewType("ZeroDivisionError", ArithmeticError)
	AssertionError      = NewType("AssertionError", ExceptionType)
	AttributeError      = NewType("AttributeError", ExceptionType)
	ImportError         = NewType("ImportError", ExceptionType)
	ModuleNotFoundError = NewType("ModuleNotFoundError", ImportError)
	LookupError         = NewType("LookupError", ExceptionType)
	IndexError          = NewType("IndexError", LookupError)
	KeyError            = NewType("KeyError", LookupError)
	NameError           = NewType("NameError", ExceptionType)
	UnboundLocalError   = NewType("UnboundLocalError", NameError)
	OSError             = NewType("OSError", ExceptionType)
	FileExistsError     = NewType("FileExistsError", OSError)
	FileNotFoundError   = NewType("FileNotFoundError", OSError)
	IsADirectoryError   = NewType("IsADirectoryError", OSError)
	NotADirectoryError  = NewType("NotADirectoryError", OSError)
	PermissionError     = NewType("PermissionError", OSError)
	RuntimeError        = NewType("RuntimeError", ExceptionType)
	NotImplementedError = NewType("NotImplementedError", RuntimeError)
	RecursionError      = NewType("RecursionError", RuntimeError)
	StopIteration       = NewType("StopIteration", ExceptionType)
	SyntaxError         = NewType("SyntaxError", ExceptionType)
	TypeError           = NewType("TypeError", ExceptionType)
	ValueError          = NewType("ValueError", ExceptionType)
	UnicodeError        = NewType("UnicodeError", ValueError)
	UnicodeDecodeError  = NewType("UnicodeDecodeError", UnicodeError)
	UnicodeEncodeError  = NewType("UnicodeEncodeError", UnicodeError)
	Warning             = NewType("Warning", ExceptionType)
)

// Fatal errors end the evaluation: no except or finally clause runs for them,
// so a program cannot turn one into a wrong answer.
var (
	FatalError = NewType("FatalError", BaseException)
	// BudgetError reports that a Budget is spent.
	BudgetError = NewType("BudgetError", FatalError)
	// EffectError reports a write, connection or process that is not allowed.
	EffectError = NewType("EffectError", FatalError)
	// Unsupported reports valid Python that this evaluator does not implement.
	Unsupported = NewType("Unsupported", FatalError)
	// Interrupted reports that the context was cancelled.
	Interrupted = NewType("Interrupted", FatalError)
	// InternalError reports a Go panic.
	InternalError = NewType("InternalError", FatalError)
)

// Location is a place in a Python program.
type Location struct {
	File     string
	Line     int
	Function string
}

// String returns "file:line".
func (l Location) String() string { return fmt.Sprintf("%s:%d", l.File, l.Line) }

// Exception is a Python exception: both a Value and a Go error.
type Exception struct {
	Instance
	Args Tuple
	// Traceback lists the calls that the exception has left, innermost first.
	Traceback []Location

	cause, context  *Exception
	suppressContext bool
	wrapped         error
	text            string // str(e), fixed when e leaves the outermost frame
	lastFrame       *frame // the frame of the last entry in Traceback
}

// New returns an exception of class c, without running any __init__.
func (c *Class) New(args ...Value) *Exception {
	return &Exception{Instance: Instance{Class: c}, Args: args}
}

// Errorf returns an exception of class c with a formatted message. An error
// given for %w stays visible to errors.Is and errors.As.
func (c *Class) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	exc := c.New(Str(err.Error()))
	exc.wrapped = errors.Unwrap(err)
	return exc
}

// IsError reports whether err is an exception of class c or of a subclass.
func IsError(err error, c *Class) bool {
	return err != nil && AsException(err).Class.IsSubclass(c)
}

// AsException returns what Python code sees of a non-nil error. An *Exception
// is itself; an error from the operating system becomes the matching OSError,
// a *syntax.Error a SyntaxError, and anything else a RuntimeError, unless it
// wraps an exception, whose class it then takes.
func AsException(err error) *Exception {
	if exc, ok := err.(*Exception); ok { //nolint:errorlint // a wrapper's message must be kept
		return exc
	}
	exc := RuntimeError.New(Str(err.Error()))
	exc.wrapped = err
	if inner, ok := errors.AsType[*Exception](err); ok {
		exc.Class, exc.Attrs = inner.Class, inner.Attrs.clone()
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		exc.setErrno(errno, err)
	} else if errors.Is(err, fs.ErrNotExist) {
		exc.setErrno(syscall.ENOENT, err)
	} else if errors.Is(err, fs.ErrExist) {
		exc.setErrno(syscall.EEXIST, err)
	} else if bad, ok := errors.AsType[*syntax.Error](err); ok {
		exc.Class, exc.Args = SyntaxError, Tuple{Str(bad.Msg)}
		exc.Traceback = []Location{{File: bad.Filename, Line: bad.Line, Function: moduleCodeName}}
	}
	return exc
}

func (e *Exception) setErrno(errno syscall.Errno, err error) {
	text := errno.Error()
	args := Tuple{Int(errno), Str(strings.ToUpper(text[:1]) + text[1:])} //nolint:gosec // error numbers are small
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		args = append(args, Str(pe.Path))
	} else if le, ok := errors.AsType[*os.LinkError](err); ok {
		args = append(args, Str(le.Old), None, Str(le.New))
	}
	e.Class = OSError
	e.initOSError(args)
}

// Error returns "file:line: Class: message" for the place that raised e.
func (e *Exception) Error() string {
	if len(e.Traceback) == 0 {
		return e.summary()
	}
	return e.Traceback[0].String() + ": " + e.summary()
}

// Unwrap returns the Go error that e was made from, if any.
func (e *Exception) Unwrap() error { return e.wrapped }

func (e *Exception) summary() string {
	if msg := e.Message(); msg != "" {
		return e.Class.Name + ": " + msg
	}
	return e.Class.Name
}

// Backtrace returns a report like Python's, with chained exceptions.
func (e *Exception) Backtrace() string {
	var b strings.Builder
	e.writeBacktrace(&b, 0)
	return b.String()
}

func (e *Exception) writeBacktrace(b *strings.Builder, depth int) {
	const maxChain = 8
	switch {
	case depth == maxChain:
	case e.cause != nil:
		e.cause.writeBacktrace(b, depth+1)
		b.WriteString("\nThe above exception caused this one:\n\n")
	case e.context != nil && !e.suppressContext:
		e.context.writeBacktrace(b, depth+1)
		b.WriteString("\nWhile the above exception was being handled:\n\n")
	}
	b.WriteString("Traceback (most recent call last):\n")
	for _, loc := range slices.Backward(slices.Compact(slices.Clone(e.Traceback))) {
		fmt.Fprintf(b, "  File %q, line %d, in %s\n", loc.File, loc.Line, loc.Function)
	}
	b.WriteString(e.summary() + "\n")
}

// raisedWhile makes handled, which may be nil, the context of e.
func (e *Exception) raisedWhile(handled *Exception) {
	if handled == nil || handled == e {
		return
	}
	if e.context = handled; handled.context == e {
		handled.context = nil
	}
}

func (e *Exception) fatal() bool { return e.Class.IsSubclass(FatalError) }
