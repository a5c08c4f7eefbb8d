package pkgapi

import "rcache/internal/python/interp"

var (
	spackError       = interp.NewType("SpackError", interp.ExceptionType)
	specError        = interp.NewType("SpecError", spackError)
	directiveError   = interp.NewType("DirectiveError", spackError)
	noURLError       = interp.NewType("NoURLError", spackError)
	noSuchMethod     = interp.NewType("NoSuchMethodError", spackError)
	installError     = interp.NewType("InstallError", spackError)
	processError     = interp.NewType("ProcessError", spackError)
	compilerError    = interp.NewType("CompilerError", spackError)
	noLibrariesError = interp.NewType("NoLibrariesError", spackError)
	noHeadersError   = interp.NewType("NoHeadersError", spackError)
	commandNotFound  = interp.NewType("CommandNotFoundError", spackError)
	invalidDetected  = interp.NewType("InvalidSpecDetected", specError)
	unsupportedFlag  = interp.NewType("UnsupportedCompilerFlag", spackError)
	skipTest         = interp.NewType("SkipTest", interp.ExceptionType)
)

func errorClasses() []*interp.Class {
	return []*interp.Class{
		spackError, specError, directiveError, noURLError, noSuchMethod, installError, processError, compilerError,
		noLibrariesError, noHeadersError, commandNotFound, invalidDetected, unsupportedFlag, skipTest,
	}
}

func init() { spackError.Define(spackErrorMembers) }

// A SpackError keeps its message and its optional long message as its arguments.
func spackErrorMembers() interp.Members {
	argument := func(i int) interp.Value {
		return interp.Accessor(func(_ *interp.Interp, e *interp.Exception) (interp.Value, error) {
			if i < len(e.Args) {
				return e.Args[i], nil
			}
			return interp.None, nil
		}, func(_ *interp.Interp, e *interp.Exception, v interp.Value) error {
			args := interp.Tuple{interp.Str(""), interp.None}
			copy(args, e.Args)
			args[i], e.Args = v, args
			return nil
		})
	}
	return interp.Members{
		"message":      argument(0),
		"long_message": argument(1),
		"__init__": interp.Method(func(_ *interp.Interp, e *interp.Exception, a interp.Args) (interp.Value, error) {
			e.Args = append(interp.Tuple{}, a.Pos...)
			for _, name := range []string{"message", "long_message", "long_msg"} {
				if v := a.Keyword(name); v != nil {
					e.Args = append(e.Args, v)
				}
			}
			return nil, nil
		}),
		"__str__": interp.Method(func(in *interp.Interp, e *interp.Exception, _ interp.Args) (interp.Value, error) {
			var text string
			for i, arg := range e.Args[:min(len(e.Args), 2)] {
				if interp.IsNone(arg) {
					continue
				}
				part, err := in.ToStr(arg)
				if err != nil {
					return nil, err
				}
				if i > 0 && part != "" {
					text += "\n    "
				}
				text += part
			}
			return interp.Str(text), nil
		}),
	}
}
