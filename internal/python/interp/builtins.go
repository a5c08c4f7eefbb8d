package interp

import (
	"io"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"rcache/internal/python/syntax"
)

// builtinTable holds the built-in names, which are made on first use.
var builtinTable = NewType("builtins")

func init() { builtinTable.Define(builtinNames) }

func (in *Interp) builtin(name string) Value {
	if v := in.Builtins[name]; v != nil {
		return v
	}
	return builtinTable.members().own[name]
}

// undefined returns the error for a name that nothing binds.
func undefined(name string) error {
	switch name {
	case "aiter", "anext", "breakpoint", "bytearray", "compile", "complex", "help", "input", "memoryview",
		"BaseExceptionGroup", "ExceptionGroup":
		return Unsupported.Errorf("the built-in name '%s'", name)
	}
	return NameError.Errorf("name '%s' is not defined", name)
}

func builtinNames() Members {
	m := Members{
		"NotImplemented": NotImplemented, "Ellipsis": Ellipsis, "__debug__": True,
		"IOError": OSError, "EnvironmentError": OSError,
	}
	for _, cls := range slices.Concat(builtinExceptions(), iteratorClasses(), []*Class{
		ObjectType, TypeType, IntType, BoolType, FloatType, StrType, BytesType, TupleType, ListType, DictType,
		SetType, FrozenSetType, SliceType, RangeType, PropertyType, classMethodType, staticMethodType, superType,
	}) {
		m[cls.Name] = cls
	}
	for name, fn := range generalBuiltins() {
		m[name] = NewBuiltin(name, fn)
	}
	for name, fn := range unaryBuiltins() {
		m[name] = NewBuiltin(name, func(in *Interp, a Args) (Value, error) {
			v, err := oneArg(name, a)
			if err != nil {
				return nil, err
			}
			return fn(in, v)
		})
	}
	return m
}

func generalBuiltins() map[string]Func {
	return map[string]Func{
		"print":      builtinPrint,
		"format":     builtinFormat,
		"isinstance": classTest("isinstance", "__instancecheck__", (*Interp).nativeIsInstance),
		"issubclass": classTest("issubclass", "__subclasscheck__", nativeIsSubclass),
		"getattr":    builtinGetAttr,
		"hasattr":    builtinHasAttr,
		"setattr":    builtinSetAttr,
		"delattr":    builtinDelAttr,
		"divmod":     builtinDivMod,
		"pow":        builtinPow,
		"round":      builtinRound,
		"iter":       builtinIter,
		"next":       builtinNext,
		"sorted":     builtinSorted,
		"sum":        builtinSum,
		"min":        extremum("min", syntax.Lt),
		"max":        extremum("max", syntax.Gt),
		"globals":    builtinGlobals,
		"locals":     func(in *Interp, a Args) (Value, error) { return builtinVars(in, Args{Kw: a.Kw}) },
		"vars":       builtinVars,
		"dir":        builtinDir,
		"eval":       evaluator("eval"),
		"exec":       evaluator("exec"),
		"__import__": builtinImport,
		"exit":       builtinExit,
		"quit":       builtinExit,
	}
}

func unaryBuiltins() map[string]func(*Interp, Value) (Value, error) {
	inBase := func(verb byte) func(*Interp, Value) (Value, error) {
		return func(in *Interp, v Value) (Value, error) {
			n, err := in.integer(v)
			if err != nil {
				return nil, err
			}
			return strResult(in.formatDigits(n, formatSpec{verb: verb, alternate: true}))
		}
	}
	return map[string]func(*Interp, Value) (Value, error){
		"len": func(in *Interp, v Value) (Value, error) {
			n, err := in.Len(v)
			return Int(n), err
		},
		"all": func(in *Interp, v Value) (Value, error) {
			found, err := in.find(v, func(item Value) (bool, error) {
				holds, err := in.Truth(item)
				return !holds, err
			})
			return Bool(!found), err
		},
		"any":      func(in *Interp, v Value) (Value, error) { return boolResult(in.find(v, in.Truth)) },
		"repr":     func(in *Interp, v Value) (Value, error) { return strResult(in.Repr(v)) },
		"ascii":    func(in *Interp, v Value) (Value, error) { return strResult(in.ascii(v)) },
		"hash":     func(in *Interp, v Value) (Value, error) { return hashResult(in.Hash(v)) },
		"callable": builtinCallable,
		"id":       builtinID,
		"abs":      builtinAbs,
		"chr":      builtinChr,
		"ord":      builtinOrd,
		"bin":      inBase('b'),
		"oct":      inBase('o'),
		"hex":      inBase('x'),
	}
}

//nolint:unparam // the table of built-in functions fixes the signature
func builtinCallable(_ *Interp, v Value) (Value, error) { return Bool(IsCallable(v)), nil }

func builtinExit(_ *Interp, a Args) (Value, error) { return nil, SystemExit.New(a.Pos...) }

func builtinPrint(in *Interp, a Args) (Value, error) {
	var (
		values   []Value
		sep, end       = " ", "\n"
		file     Value = None
		flush    bool
	)
	if err := in.Unpack("print", a, "*values", &values,
		"sep?", &sep, "end?", &end, "file?", &file, "flush?", &flush); err != nil {
		return nil, err
	}
	var b strings.Builder
	for i, v := range values {
		s, err := in.ToStr(v)
		if i < len(values)-1 {
			s += sep
		}
		if err == nil {
			err = in.write(&b, s)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := in.write(&b, end); err != nil {
		return nil, err
	}
	if file == None {
		_, err := io.WriteString(in.Stdout, b.String())
		return None, err
	}
	_, err := in.CallMethod(file, "write", Str(b.String()))
	if flush && err == nil {
		_, err = in.CallMethod(file, "flush")
	}
	return None, err
}

func builtinFormat(in *Interp, a Args) (Value, error) {
	var v Value
	var spec string
	if err := in.Unpack("format", a, "value", &v, "format_spec?", &spec); err != nil {
		return nil, err
	}
	return strResult(in.Format(v, spec))
}

func builtinID(in *Interp, v Value) (Value, error) {
	if a := address(v); a != 0 {
		return hashResult(uint64(a), nil)
	}
	h, err := in.Hash(Tuple{v.Type(), v})
	return hashResult(h>>1, err)
}

func builtinAbs(in *Interp, v Value) (Value, error) {
	if m := special(v, "__abs__"); m != nil {
		return in.callSpecial(m, v)
	}
	switch n := asNumber(v).(type) {
	case nil:
		return nil, TypeError.Errorf("bad operand type for abs(): '%s'", TypeName(v))
	case Float:
		return Float(math.Abs(float64(n))), nil
	default:
		return fromBig(new(big.Int).Abs(toBig(n))), nil
	}
}

func builtinChr(in *Interp, v Value) (Value, error) {
	n, err := in.Index(v)
	switch {
	case err != nil:
		return nil, err
	case n < 0 || n > utf8.MaxRune:
		return nil, ValueError.Errorf("chr() arg not in range(0x110000)")
	case utf16.IsSurrogate(rune(n)):
		return nil, Unsupported.Errorf("a surrogate code point in a str")
	}
	return Str(rune(n)), nil
}

func builtinOrd(_ *Interp, v Value) (Value, error) {
	s, ok := asText(Unwrap(v))
	if !ok {
		return nil, TypeError.Errorf("ord() expected string of length 1, but %s found", TypeName(v))
	}
	if n := Unwrap(v).(Sized).Len(); n != 1 {
		return nil, TypeError.Errorf("ord() expected a character, but string of length %d found", n)
	}
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case IsInstance(v, BytesType):
		r = rune(s[0])
	case r == utf8.RuneError && size == 1:
		r = surrogateBase + rune(s[0])
	}
	return Int(r), nil
}

func builtinDivMod(in *Interp, a Args) (Value, error) {
	if err := checkArity("divmod", a, 2); err != nil {
		return nil, err
	}
	x, y := a.Pos[0], a.Pos[1]
	if m := special(x, "__divmod__"); m != nil {
		return in.callSpecial(m, x, y)
	}
	quotient, err := in.Binary(syntax.FloorDiv, x, y)
	if err != nil {
		return nil, err
	}
	remainder, err := in.Binary(syntax.Mod, x, y)
	return Tuple{quotient, remainder}, err
}

func builtinPow(in *Interp, a Args) (Value, error) {
	args := [3]Value{2: None}
	if err := in.Unpack("pow", a, "base", &args[0], "exp", &args[1], "mod?", &args[2]); err != nil {
		return nil, err
	}
	if args[2] == None {
		return in.Binary(syntax.Pow, args[0], args[1])
	}
	var ints [3]*big.Int
	for i, v := range args {
		n, err := in.integer(v)
		if err != nil {
			return nil, err
		}
		ints[i] = toBig(n)
	}
	base, exponent, modulus := ints[0], ints[1], ints[2]
	if modulus.Sign() == 0 {
		return nil, ValueError.Errorf("pow() 3rd argument cannot be 0")
	}
	if err := in.Step(exponent.BitLen() * (1 + modulus.BitLen()*modulus.BitLen()>>16)); err != nil {
		return nil, err
	}
	size := new(big.Int).Abs(modulus)
	power := new(big.Int).Exp(new(big.Int).Mod(base, size), exponent, size)
	if power == nil {
		return nil, ValueError.Errorf("base is not invertible for the given modulus")
	}
	return divideInts(syntax.Mod, power, modulus)
}

func builtinRound(in *Interp, a Args) (Value, error) {
	var v, digitsArg Value = nil, None
	if err := in.Unpack("round", a, "number", &v, "ndigits?", &digitsArg); err != nil {
		return nil, err
	}
	if m := special(v, "__round__"); m != nil {
		if digitsArg == None {
			return in.callSpecial(m, v)
		}
		return in.callSpecial(m, v, digitsArg)
	}
	n := asNumber(v)
	if n == nil {
		return nil, TypeError.Errorf("type %s doesn't define __round__ method", TypeName(v))
	}
	if f, ok := n.(Float); ok && digitsArg == None {
		return floatToInt(math.RoundToEven(float64(f)))
	}
	digits, err := in.sliceIndex(digitsArg, 0)
	if err != nil {
		return nil, err
	}
	in.steps += slowSteps
	return roundNumber(n, digits)
}

// classTest makes isinstance or issubclass, which a metaclass can override.
func classTest(name, hook string, native func(*Interp, Value, *Class) (bool, error)) Func {
	var test func(in *Interp, v, info Value) (bool, error)
	test = func(in *Interp, v, info Value) (bool, error) {
		if options, ok := info.(Tuple); ok {
			return in.find(options, func(option Value) (bool, error) { return test(in, v, option) })
		}
		if m := special(info, hook); m != nil {
			return in.truthOf(in.callSpecial(m, info, v))
		}
		cls, ok := info.(*Class)
		if !ok {
			return false, TypeError.Errorf("%s() arg 2 must be a type or a tuple of types", name)
		}
		return native(in, v, cls)
	}
	return func(in *Interp, a Args) (Value, error) {
		if err := checkArity(name, a, 2); err != nil {
			return nil, err
		}
		return boolResult(test(in, a.Pos[0], a.Pos[1]))
	}
}

func (in *Interp) nativeIsInstance(v Value, cls *Class) (bool, error) {
	claimed, err := in.claimedClass(v, cls)
	return claimed != nil, err
}

func nativeIsSubclass(_ *Interp, v Value, cls *Class) (bool, error) {
	sub, ok := v.(*Class)
	if !ok {
		return false, TypeError.Errorf("issubclass() arg 1 must be a class")
	}
	return sub.IsSubclass(cls), nil
}

func builtinGetAttr(in *Interp, a Args) (Value, error) {
	var v, fallback Value
	var name string
	if err := in.Unpack("getattr", a, "object", &v, "name", &name, "default?", &fallback); err != nil {
		return nil, err
	}
	if fallback == nil {
		return in.GetAttr(v, name)
	}
	if attr, err := in.LookupAttr(v, name); attr != nil || err != nil {
		return attr, err
	}
	return fallback, nil
}

func builtinHasAttr(in *Interp, a Args) (Value, error) {
	var v Value
	var name string
	if err := in.Unpack("hasattr", a, "object", &v, "name", &name); err != nil {
		return nil, err
	}
	attr, err := in.LookupAttr(v, name)
	return Bool(attr != nil), err
}

func builtinSetAttr(in *Interp, a Args) (Value, error) {
	var v, x Value
	var name string
	if err := in.Unpack("setattr", a, "object", &v, "name", &name, "value", &x); err != nil {
		return nil, err
	}
	return None, in.SetAttr(v, name, x)
}

func builtinDelAttr(in *Interp, a Args) (Value, error) {
	var v Value
	var name string
	if err := in.Unpack("delattr", a, "object", &v, "name", &name); err != nil {
		return nil, err
	}
	return None, in.delAttr(v, name)
}

func (in *Interp) callerFrame(fn string) (*frame, error) {
	if in.frame == nil {
		return nil, RuntimeError.Errorf("%s() must be called from Python code", fn)
	}
	return in.frame, nil
}

func builtinGlobals(in *Interp, a Args) (Value, error) {
	f, err := in.callerFrame("globals")
	if err == nil {
		err = checkArity("globals", a, 0)
	}
	if err != nil {
		return nil, err
	}
	return f.module.dict(in)
}

func builtinVars(in *Interp, a Args) (Value, error) {
	var v Value
	if err := in.Unpack("vars", a, "object?", &v); err != nil {
		return nil, err
	}
	if v == nil {
		f, err := in.callerFrame("locals")
		if err != nil {
			return nil, err
		}
		return in.frameLocals(f)
	}
	d, err := in.LookupAttr(v, "__dict__")
	if d == nil && err == nil {
		err = TypeError.Errorf("vars() argument must have __dict__ attribute")
	}
	return d, err
}

func builtinDir(in *Interp, a Args) (Value, error) {
	var sources []Value
	if len(a.Pos) == 1 {
		v := a.Pos[0]
		if m := special(v, "__dir__"); m != nil {
			names, err := in.callSpecial(m, v)
			if err != nil {
				return nil, err
			}
			return builtinSorted(in, Args{Pos: Tuple{names}})
		}
		sources = classNamespaces(v)
	}
	if own, err := builtinVars(in, a); err == nil {
		sources = append(sources, own)
	} else if len(a.Pos) != 1 || !IsError(err, TypeError) {
		return nil, err
	}
	names := map[string]bool{}
	for _, source := range sources {
		keys, err := in.Strings(source)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			names[key] = true
		}
	}
	return StrList(slices.Sorted(maps.Keys(names))), nil
}

func classNamespaces(v Value) []Value {
	cls, ok := v.(*Class)
	if !ok {
		if cls = v.Type(); cls == ModuleType {
			return nil
		}
	}
	namespaces := make([]Value, len(cls.MRO))
	for i, base := range cls.MRO {
		namespaces[i] = base.namespace()
	}
	return namespaces
}

func builtinImport(in *Interp, a Args) (Value, error) {
	var name string
	var globals, locals *Dict
	var fromList bool
	err := in.Unpack("__import__", a, "name", &name, "globals?", &globals, "locals?", &locals, "fromlist?", &fromList)
	if err != nil {
		return nil, err
	}
	m, err := in.Import(name)
	if err != nil || fromList {
		return m, err
	}
	return in.Import(syntax.Alias{Name: name}.Bound())
}

// evaluator makes eval or exec.
func evaluator(name string) Func {
	return func(in *Interp, a Args) (Value, error) {
		var source string
		var globals, locals *Dict
		if err := in.Unpack(name, a, "source", &source, "globals?", &globals, "locals?", &locals); err != nil {
			return nil, err
		}
		f, err := in.dynamicFrame(name, globals, locals)
		if err == nil {
			err = in.Alloc(len(source), valueSize)
		}
		if err != nil {
			return nil, err
		}
		if name == "eval" {
			source = strings.TrimSpace(source)
		}
		tree, err := syntax.Parse(f.file, []byte(source))
		if err != nil {
			return nil, err
		}
		if name == "exec" {
			return None, in.runBlock(f, tree.Body)
		}
		return in.evalTree(f, tree)
	}
}

// dynamicFrame returns the frame in which eval or exec runs its code.
func (in *Interp) dynamicFrame(fn string, globals, locals *Dict) (*frame, error) {
	caller, err := in.callerFrame(fn)
	if err != nil {
		return nil, err
	}
	f := &frame{module: caller.module, file: "<string>", name: moduleCodeName, attrs: locals}
	if globals != nil {
		f.module = &Module{Name: "builtins", globals: globals, flat: true}
	} else if locals == nil && (caller.parent != nil || caller.attrs != nil) {
		f.attrs, err = in.frameLocals(caller)
	}
	return f, err
}

func (in *Interp) evalTree(f *frame, tree *syntax.Module) (v Value, err error) {
	if len(tree.Body) == 1 {
		if s, ok := tree.Body[0].(*syntax.ExprStmt); ok {
			f.pos = s.Pos
			err = in.run(f, func() (err error) {
				v, err = in.eval(f, s.Value)
				return err
			})
			return v, err
		}
	}
	return nil, SyntaxError.Errorf("eval() takes a single expression")
}
