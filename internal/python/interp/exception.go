package interp

import (
	"fmt"
	"syscall"
)

func init() {
	BaseException.Define(exceptionMembers)
	OSError.Define(osErrorMembers)
}

// builtinExceptions returns the exception classes that have built-in names.
func builtinExceptions() []*Class {
	classes := []*Class{
		BaseException, ExceptionType, GeneratorExit, SystemExit, ArithmeticError, OverflowError,
		ZeroDivisionError, AssertionError, AttributeError, ImportError, ModuleNotFoundError, LookupError,
		IndexError, KeyError, NameError, UnboundLocalError, OSError, FileExistsError, FileNotFoundError,
		IsADirectoryError, NotADirectoryError, PermissionError, RuntimeError, NotImplementedError,
		RecursionError, StopIteration, SyntaxError, TypeError, ValueError, UnicodeError,
		UnicodeDecodeError, UnicodeEncodeError, Warning,
	}
	for base, names := range map[*Class][]string{
		BaseException:   {"KeyboardInterrupt"},
		ExceptionType:   {"BufferError", "EOFError", "MemoryError", "ReferenceError", "SystemError"},
		ArithmeticError: {"FloatingPointError"},
		SyntaxError:     {"IndentationError"},
		OSError: {
			"BlockingIOError", "BrokenPipeError", "ChildProcessError", "ConnectionError",
			"InterruptedError", "ProcessLookupError", "TimeoutError",
		},
		Warning: {
			"BytesWarning", "DeprecationWarning", "FutureWarning", "ImportWarning", "PendingDeprecationWarning",
			"ResourceWarning", "RuntimeWarning", "SyntaxWarning", "UnicodeWarning", "UserWarning",
		},
	} {
		for _, name := range names {
			classes = append(classes, NewType(name, base))
		}
	}
	return classes
}

// Message returns str(e).
func (e *Exception) Message() string {
	if e.text != "" {
		return e.text
	}
	// No interpreter is at hand where a Go error is printed.
	in := New(Config{Budget: Budget{Steps: 1 << 16, Memory: 1 << 26}})
	defer in.Close()
	return in.message(e)
}

func (in *Interp) message(e *Exception) string {
	text, err := in.ToStr(e)
	if err != nil {
		return "<exception str() failed>"
	}
	return text
}

// Str implements Stringer.
func (e *Exception) Str(in *Interp) (string, error) {
	switch {
	case e.Class.IsSubclass(OSError) && e.Attrs.GetStr("errno") != nil && e.Attrs.GetStr("strerror") != nil:
		return e.osErrorText(in)
	case len(e.Args) == 0:
		return "", nil
	case len(e.Args) > 1:
		return in.Repr(e.Args)
	case e.Class.IsSubclass(KeyError):
		return in.Repr(e.Args[0])
	}
	return in.ToStr(e.Args[0])
}

func (e *Exception) osErrorText(in *Interp) (string, error) {
	reason, err := in.ToStr(e.Attrs.GetStr("strerror"))
	text := fmt.Sprintf("[Errno %s] %s", in.describe(e.Attrs.GetStr("errno")), reason)
	if name := e.Attrs.GetStr("filename"); name != nil {
		text += ": " + in.describe(name)
	}
	if name := e.Attrs.GetStr("filename2"); name != nil {
		text += " -> " + in.describe(name)
	}
	return text, err
}

// Repr implements Reprer.
func (e *Exception) Repr(in *Interp) (string, error) {
	return in.reprItems(e, e.Class.Name+"(", e.Args, ")")
}

// GetAttr implements AttrGetter, for attributes that derive from the arguments.
func (e *Exception) GetAttr(_ *Interp, name string) (Value, error) {
	owner := map[string]*Class{"value": StopIteration, "code": SystemExit, "msg": ImportError}[name]
	switch {
	case owner == nil || !e.Class.IsSubclass(owner):
		return nil, nil
	case len(e.Args) == 0:
		return None, nil
	}
	return e.Args[0], nil
}

func exceptionMembers() Members {
	link := func(part func(*Exception) **Exception) Value {
		return Accessor(
			func(_ *Interp, e *Exception) (Value, error) { return exceptionOrNone(*part(e)), nil },
			func(_ *Interp, e *Exception, v Value) error {
				other, ok := v.(*Exception)
				if !ok && v != None {
					return TypeError.Errorf("a chained exception must be None or derive from BaseException")
				}
				*part(e) = other
				return nil
			})
	}
	return Members{
		"__new__": NewBuiltin("__new__", func(_ *Interp, a Args) (Value, error) {
			cls, rest, err := splitClass(a)
			return cls.New(rest.Pos...), err
		}),
		"__init__": Method(func(in *Interp, e *Exception, a Args) (Value, error) {
			return None, in.Unpack(e.Class.Name, a, "*args", (*[]Value)(&e.Args))
		}),
		"args": Accessor(
			func(_ *Interp, e *Exception) (Value, error) { return e.Args, nil },
			func(in *Interp, e *Exception, v Value) (err error) {
				e.Args, err = in.Collect(v)
				return err
			}),
		"__cause__":            link(func(e *Exception) **Exception { return &e.cause }),
		"__context__":          link(func(e *Exception) **Exception { return &e.context }),
		"__suppress_context__": Field(func(e *Exception) Value { return Bool(e.suppressContext) }),
		"__traceback__":        None,
		"with_traceback":       unary(func(_ *Interp, e *Exception, _ Value) (Value, error) { return e, nil }),
	}
}

func exceptionOrNone(e *Exception) Value {
	if e == nil {
		return None
	}
	return e
}

func osErrorMembers() Members {
	return Members{
		"__init__": Method(func(in *Interp, e *Exception, a Args) (Value, error) {
			e.initOSError(a.Pos)
			return None, in.Unpack(e.Class.Name, a, "*args", nil)
		}),
		"errno": None, "strerror": None, "filename": None, "filename2": None,
	}
}

// initOSError takes errno, strerror, filename, a Windows code and filename2.
func (e *Exception) initOSError(args Tuple) {
	names := [...]string{"errno", "strerror", "filename", "", "filename2"}
	if e.Args = args; len(args) < 2 || len(args) > len(names) {
		return
	}
	e.Args = args[:2]
	for i, v := range args {
		if names[i] != "" && v != None {
			e.Attrs.SetStr(names[i], v)
		}
	}
	if e.Class != OSError {
		return
	}
	switch args[0] {
	case Int(syscall.ENOENT):
		e.Class = FileNotFoundError
	case Int(syscall.EEXIST):
		e.Class = FileExistsError
	case Int(syscall.EISDIR):
		e.Class = IsADirectoryError
	case Int(syscall.ENOTDIR):
		e.Class = NotADirectoryError
	case Int(syscall.EACCES), Int(syscall.EPERM):
		e.Class = PermissionError
	}
}

// toException gives the exception that a raise statement means by v.
func (in *Interp) toException(v Value) (*Exception, error) {
	if cls, ok := v.(*Class); ok && cls.IsSubclass(BaseException) {
		var err error
		if v, err = in.Call(cls); err != nil {
			return nil, err
		}
	}
	exc, ok := v.(*Exception)
	if !ok {
		return nil, TypeError.Errorf("exceptions must derive from BaseException")
	}
	return exc, nil
}

// catches reports whether an except clause with the given class or tuple applies.
func catches(filter Value, exc *Exception) (bool, error) {
	options, ok := filter.(Tuple)
	if !ok {
		options = Tuple{filter}
	}
	caught := false
	for _, option := range options {
		cls, ok := option.(*Class)
		if !ok || !cls.IsSubclass(BaseException) {
			return false, TypeError.Errorf("catching classes that do not inherit from BaseException is not allowed")
		}
		caught = caught || exc.Class.IsSubclass(cls)
	}
	return caught, nil
}
