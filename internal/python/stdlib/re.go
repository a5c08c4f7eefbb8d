package stdlib

import (
	"errors"
	"math"
	"slices"

	py "rcache/internal/python/interp"
	"rcache/internal/python/regex"
)

var (
	reError     = py.NewType("re.error", py.ExceptionType)
	patternType = py.NewType("re.Pattern")
	matchType   = py.NewType("re.Match")
)

func init() {
	patternType.Define(patternMembers)
	matchType.Define(matchMembers)
}

type pattern struct{ *regex.Regexp }

type match struct{ *regex.Match }

func (pattern) Type() *py.Class { return patternType }
func (match) Type() *py.Class   { return matchType }

func defineRe(m module) {
	m.classes(reError, patternType, matchType)
	for flag, names := range map[regex.Flags][2]string{
		regex.IgnoreCase: {"I", "IGNORECASE"}, regex.Multiline: {"M", "MULTILINE"}, regex.DotAll: {"S", "DOTALL"},
		regex.Unicode: {"U", "UNICODE"}, regex.Verbose: {"X", "VERBOSE"}, regex.ASCII: {"A", "ASCII"},
	} {
		m.ints(map[string]int{names[0]: int(flag), names[1]: int(flag)})
	}
	m.functions(functions{
		"compile": binary("pattern", "flags?", func(c call, v py.Value, flags int) (py.Value, error) {
			re, err := Pattern(c.in, v, regex.Flags(flags))
			return pattern{re}, err
		}),
		"escape": unary("pattern", func(_ call, v py.Value) (py.Value, error) {
			s, isBytes, err := textOrBytes(v)
			return textAs(isBytes, regex.Escape(s)), err
		}),
	})
	// Each method is also a function, with the pattern first and flags at this position.
	all := patternMethods()
	for name, flagsAt := range map[string]int{
		"search": 2, "match": 2, "fullmatch": 2, "findall": 2, "finditer": 2, "split": 3, "sub": 4, "subn": 4,
	} {
		m.functions(functions{name: func(c call) (py.Value, error) {
			var source py.Value
			var flags int
			own, rest := c.divide([]int{0, flagsAt}, "pattern", "flags")
			if err := own.unpack("pattern", &source, "flags?", &flags); err != nil {
				return nil, err
			}
			re, err := Pattern(c.in, source, regex.Flags(flags))
			if err != nil {
				return nil, err
			}
			return all[name](pattern{re}, rest)
		}})
	}
}

// divide separates the arguments with the given positions or names from the rest.
func (c call) divide(positions []int, names ...string) (chosen, rest call) {
	chosen, rest = c.with(), c.with()
	for i, v := range c.Pos {
		if slices.Contains(positions, i) {
			chosen.Pos = append(chosen.Pos, v)
		} else {
			rest.Pos = append(rest.Pos, v)
		}
	}
	for _, kw := range c.Kw {
		if slices.Contains(names, kw.Name) {
			chosen.Kw = append(chosen.Kw, kw)
		} else {
			rest.Kw = append(rest.Kw, kw)
		}
	}
	return chosen, rest
}

func textOrBytes(v py.Value) (s string, isBytes bool, err error) {
	switch v := py.Unwrap(v).(type) {
	case py.Str:
		return string(v), false, nil
	case py.Bytes:
		return string(v), true, nil
	}
	return "", false, py.TypeError.Errorf("expected str or bytes, not %s", py.TypeName(v))
}

// textOf returns the content of v, which must be bytes or else a str.
func textOf(wantBytes bool, v py.Value) (string, error) {
	s, isBytes, err := textOrBytes(v)
	if err != nil || isBytes != wantBytes {
		return "", py.TypeError.Errorf("expected %s, not %s", py.TypeName(textAs(wantBytes, "")), py.TypeName(v))
	}
	return s, nil
}

func textAs(isBytes bool, s string) py.Value {
	if isBytes {
		return py.Bytes(s)
	}
	return py.Str(s)
}

// Pattern returns the regular expression for a str, bytes or compiled pattern.
// An interpreter compiles each once.
func Pattern(in *py.Interp, v py.Value, flags regex.Flags) (*regex.Regexp, error) {
	if p, ok := v.(pattern); ok {
		if flags != 0 {
			return nil, py.ValueError.Errorf("cannot process flags argument with a compiled pattern")
		}
		return p.Regexp, nil
	}
	source, isBytes, err := textOrBytes(v)
	if err != nil {
		return nil, err
	}
	if isBytes {
		flags |= regex.Bytes
	}
	return compiled(in, source, flags)
}

type patternKey struct {
	source string
	flags  regex.Flags
}

func compiled(in *py.Interp, source string, flags regex.Flags) (*regex.Regexp, error) {
	const maxCached, bytesPerCharacter = 512, 200
	cache, key := py.State[map[patternKey]*regex.Regexp](in), patternKey{source, flags}
	if re := (*cache)[key]; re != nil {
		return re, nil
	}
	if err := in.Alloc(len(source), bytesPerCharacter); err != nil {
		return nil, err
	}
	re, err := regex.Compile(source, flags)
	if err != nil {
		return nil, regexError(err)
	}
	if len(*cache) == 0 || len(*cache) == maxCached {
		*cache = map[patternKey]*regex.Regexp{}
	}
	(*cache)[key] = re
	return re, nil
}

func regexError(err error) error {
	if bad, ok := errors.AsType[*regex.Error](err); ok {
		return reError.Errorf("%s", bad.Msg)
	}
	return err
}

func (p pattern) isBytes() bool { return p.Flags&regex.Bytes != 0 }

// subject checks the type of a string to search, and charges for the search.
func (p pattern) subject(in *py.Interp, v py.Value) (string, error) {
	const bytesPerStep = 16
	s, err := textOf(p.isBytes(), v)
	if err != nil {
		return "", err
	}
	return s, in.Step(len(s) / bytesPerStep)
}

func patternMethods() methods[pattern] {
	return methods[pattern]{
		"search":    finder(regex.Anywhere),
		"match":     finder(regex.AtStart),
		"fullmatch": finder(regex.Whole),
		"split":     pattern.split,
		"subn":      func(p pattern, c call) (py.Value, error) { return p.subn(c) },
		"sub": func(p pattern, c call) (py.Value, error) {
			result, err := p.subn(c)
			if err != nil {
				return nil, err
			}
			return result[0], nil
		},
		"findall": func(p pattern, c call) (py.Value, error) {
			items, err := p.all(c, match.found)
			return py.NewList(items...), err
		},
		"finditer": func(p pattern, c call) (py.Value, error) {
			items, err := p.all(c, func(m match) py.Value { return m })
			return py.IterSlice(items), err
		},
	}
}

func patternMembers() py.Members {
	return merge(patternMethods().members(), lacking("Pattern", "flags groupindex"), getters[pattern]{
		"pattern": func(p pattern) py.Value { return textAs(p.isBytes(), p.Pattern) },
		"groups":  func(p pattern) py.Value { return py.Int(len(p.Names) - 1) },
	}.members())
}

func (p pattern) Repr(in *py.Interp) (string, error) {
	source, err := in.Repr(textAs(p.isBytes(), p.Pattern))
	return "re.compile(" + source + ")", err
}

func finder(anchor regex.Anchor) method[pattern] {
	return func(p pattern, c call) (py.Value, error) {
		var v py.Value
		from, to := 0, math.MaxInt
		if err := c.unpack("string", &v, "pos?", &from, "endpos?", &to); err != nil {
			return nil, err
		}
		s, err := p.subject(c.in, v)
		if err != nil {
			return nil, err
		}
		m, err := p.FindIn(s, anchor, from, to)
		if m == nil {
			return nil, err
		}
		return match{m}, nil
	}
}

// scan is Regexp.Scan within the interpreter's budget.
func (p pattern) scan(in *py.Interp, v py.Value, limit int, visit func(before string, m match)) (string, error) {
	const matchSize = 64
	s, err := p.subject(in, v)
	if err != nil {
		return "", err
	}
	return p.Scan(s, limit, func(before string, m *regex.Match) error {
		visit(before, match{m})
		return spend(in, 1, len(p.Names), matchSize)
	})
}

func (p pattern) all(c call, result func(match) py.Value) (items []py.Value, err error) {
	var v py.Value
	if err := c.unpack("string", &v); err != nil {
		return nil, err
	}
	_, err = p.scan(c.in, v, 0, func(_ string, m match) { items = append(items, result(m)) })
	return items, err
}

func (p pattern) split(c call) (py.Value, error) {
	var v py.Value
	var limit int
	if err := c.unpack("string", &v, "maxsplit?", &limit); err != nil {
		return nil, err
	}
	var items []py.Value
	rest, err := p.scan(c.in, v, limit, func(before string, m match) {
		items = append(append(items, textAs(p.isBytes(), before)), m.groups(py.None)...)
	})
	return py.NewList(append(items, textAs(p.isBytes(), rest))...), err
}

func (p pattern) subn(c call) (py.Tuple, error) {
	var replacement, v py.Value
	var limit int
	if err := c.unpack("repl", &replacement, "string", &v, "count?", &limit); err != nil {
		return nil, err
	}
	s, err := p.subject(c.in, v)
	if err != nil {
		return nil, err
	}
	s, count, err := p.replace(c.in, replacement, s, limit)
	return py.Tuple{textAs(p.isBytes(), s), py.Int(count)}, err
}

// Sub is re.sub: the replacement is a template or a function of the match.
func Sub(in *py.Interp, re *regex.Regexp, replacement py.Value, s string, limit int) (string, error) {
	s, _, err := pattern{re}.replace(in, replacement, s, limit)
	return s, err
}

// replace also returns how many matches it has replaced.
func (p pattern) replace(in *py.Interp, replacement py.Value, s string, limit int) (string, int, error) {
	count := 0
	result, err := p.Replace(s, limit, func(m *regex.Match) (string, error) {
		count++
		text, err := match{m}.replacement(in, replacement)
		if err != nil {
			return "", err
		}
		return text, spend(in, 1, len(text), 1)
	})
	return result, count, err
}
