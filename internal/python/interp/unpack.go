package interp

import (
	"strconv"
	"strings"
)

// Path is a target for Unpack that accepts a str, bytes or os.PathLike.
type Path string

// Unpack binds the arguments of the function fn to Go variables. The params
// alternate between a name and a pointer:
//
//	in.Unpack("split", a, "sep?", &sep, "*", nil, "maxsplit?", &n, "**kwargs", &rest)
//
// A name that ends in "?" is optional: its target is left alone if the argument
// is absent, or is None and the target is not a *Value. "*args" takes the spare
// positional arguments as a *[]Value and "**kwargs" the spare keywords as a
// *[]KwArg; either target may be nil to discard them. Parameters after "*" or
// "*args" can be given only by keyword.
//
// A target is a *Value, *string, *Path, *int, *float64, *bool (any value's
// truth), *[]Value or *[]string (any iterable), **List, **Dict or **Class.
func (in *Interp) Unpack(fn string, a Args, params ...any) error {
	pos, usedKw, maxPos, kwOnly := a.Pos, 0, 0, false
	missing := ""
	for i := 0; i < len(params); i += 2 {
		name, target := params[i].(string), params[i+1]
		if strings.HasPrefix(name, "**") {
			if rest, ok := target.(*[]KwArg); ok && usedKw < len(a.Kw) {
				*rest = spareKeywords(a.Kw, params)
			}
			usedKw = len(a.Kw)
			continue
		}
		if name[0] == '*' {
			if rest, ok := target.(*[]Value); ok {
				*rest = pos
			}
			if name != "*" {
				pos = nil
			}
			kwOnly = true
			continue
		}
		name, optional := strings.CutSuffix(name, "?")
		v := a.Keyword(name)
		if v != nil {
			usedKw++
		}
		if !kwOnly && len(pos) > 0 {
			if v != nil {
				return TypeError.Errorf("%s() got multiple values for argument '%s'", fn, name)
			}
			v, pos = pos[0], pos[1:]
			maxPos++
		}
		if v == nil {
			if !optional && missing == "" {
				missing = name
			}
		} else if err := in.unpackOne(fn, name, v, target, optional); err != nil {
			return err
		}
	}
	switch {
	case len(pos) > 0:
		most := plural(maxPos, "positional argument")
		return TypeError.Errorf("%s() takes at most %s (%d given)", fn, most, len(a.Pos))
	case usedKw < len(a.Kw):
		if spare := spareKeywords(a.Kw, params); spare != nil {
			return TypeError.Errorf("%s() got an unexpected keyword argument '%s'", fn, spare[0].Name)
		}
		return TypeError.Errorf("%s() got a keyword argument that it sets itself", fn)
	case missing != "":
		return TypeError.Errorf("%s() missing required argument '%s'", fn, missing)
	}
	return nil
}

func spareKeywords(kws []KwArg, params []any) []KwArg {
	var spare []KwArg
next:
	for _, kw := range kws {
		for i := 0; i < len(params); i += 2 {
			if strings.TrimSuffix(params[i].(string), "?") == kw.Name {
				continue next
			}
		}
		spare = append(spare, kw)
	}
	return spare
}

func (in *Interp) unpackOne(fn, name string, v Value, target any, optional bool) (err error) {
	if p, ok := target.(*Value); ok {
		*p = v
		return nil
	}
	if p, ok := target.(*bool); ok {
		*p, err = in.Truth(v)
		return err
	}
	if optional && v == None {
		return nil
	}
	ok, want := true, ""
	switch p := target.(type) {
	case *string:
		*p, ok = AsStr(v)
		want = "str"
	case *Path:
		var s string
		s, err = in.FSPath(v)
		*p = Path(s)
	case *int:
		*p, err = in.Index(v)
	case *float64:
		*p, ok, err = asFloat(v)
		want = "a real number"
	case *[]Value:
		*p, err = in.Collect(v)
	case *[]string:
		*p, err = in.Strings(v)
	case **List:
		*p, ok = Unwrap(v).(*List)
		want = "list"
	case **Dict:
		*p, ok = Unwrap(v).(*Dict)
		want = "dict"
	case **Class:
		*p, ok = v.(*Class)
		want = "a class"
	default:
		panic("unknown type of target for " + fn + "(" + name + ")")
	}
	if !ok {
		return TypeError.Errorf("%s() argument '%s' must be %s, not %s", fn, name, want, TypeName(v))
	}
	return err
}

// checkArity requires exactly n arguments, all positional.
func checkArity(fn string, a Args, n int) error {
	if len(a.Kw) > 0 {
		return TypeError.Errorf("%s() takes no keyword arguments", fn)
	}
	if len(a.Pos) != n {
		return TypeError.Errorf("%s() takes exactly %s (%d given)", fn, plural(n, "argument"), len(a.Pos))
	}
	return nil
}

func oneArg(fn string, a Args) (Value, error) {
	if err := checkArity(fn, a, 1); err != nil {
		return nil, err
	}
	return a.Pos[0], nil
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
