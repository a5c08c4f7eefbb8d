package stdlib

import (
	"slices"

	py "rcache/internal/python/interp"
)

func (m match) isBytes() bool { return pattern{m.Regexp}.isBytes() }

func (m match) replacement(in *py.Interp, v py.Value) (string, error) {
	if py.IsCallable(v) {
		result, err := in.Call(v, m)
		if err != nil || py.IsNone(result) {
			return "", err
		}
		return textOf(m.isBytes(), result)
	}
	template, err := textOf(m.isBytes(), v)
	if err != nil {
		return "", err
	}
	text, err := m.Expand(template)
	return text, regexError(err)
}

func (m match) value(group int, otherwise py.Value) py.Value {
	if s, ok := m.Group(group); ok {
		return textAs(m.isBytes(), s)
	}
	return otherwise
}

func (m match) groups(otherwise py.Value) py.Tuple {
	items := make(py.Tuple, len(m.Regexp.Names)-1)
	for i := range items {
		items[i] = m.value(i+1, otherwise)
	}
	return items
}

// found is the match as findall gives it.
func (m match) found() py.Value {
	empty := textAs(m.isBytes(), "")
	if groups := len(m.Regexp.Names) - 1; groups < 2 {
		return m.value(groups, empty)
	}
	return m.groups(empty)
}

func (m match) number(group py.Value) (int, error) {
	n, ok := py.AsInt(group)
	if name, _ := py.AsStr(group); name != "" {
		n, ok = slices.Index(m.Regexp.Names, name), true
	}
	if !ok || n < 0 || n >= len(m.Regexp.Names) {
		return 0, py.IndexError.Errorf("no such group")
	}
	return n, nil
}

func (m match) GetItem(_ *py.Interp, group py.Value) (py.Value, error) {
	n, err := m.number(group)
	return m.value(n, py.None), err
}

func (m match) group(c call) (v py.Value, err error) {
	if len(c.Pos) == 0 {
		return m.value(0, py.None), nil
	}
	items := make(py.Tuple, len(c.Pos))
	for i, group := range c.Pos {
		if items[i], err = m.GetItem(c.in, group); err != nil || len(items) == 1 {
			return items[i], err
		}
	}
	return items, nil
}

func (m match) groupDict(c call) (py.Value, error) {
	d, otherwise := py.NewDict(), py.Value(py.None)
	err := c.unpack("default?", &otherwise)
	for i, name := range m.Regexp.Names {
		if name != "" {
			d.SetStr(name, m.value(i, otherwise))
		}
	}
	return d, err
}

func spanMethod(result func(start, end py.Int) py.Value) method[match] {
	return func(m match, c call) (py.Value, error) {
		group := py.Value(py.Int(0))
		if err := c.unpack("group?", &group); err != nil {
			return nil, err
		}
		n, err := m.number(group)
		start, end := m.Span(n)
		return result(py.Int(start), py.Int(end)), err
	}
}

func matchMembers() py.Members {
	return merge(lacking("Match", "lastgroup pos endpos"), methods[match]{
		"group":     match.group,
		"groupdict": match.groupDict,
		"start":     spanMethod(func(start, _ py.Int) py.Value { return start }),
		"end":       spanMethod(func(_, end py.Int) py.Value { return end }),
		"span":      spanMethod(func(start, end py.Int) py.Value { return py.Tuple{start, end} }),
		"groups": func(m match, c call) (py.Value, error) {
			otherwise := py.Value(py.None)
			err := c.unpack("default?", &otherwise)
			return m.groups(otherwise), err
		},
		"expand": func(m match, c call) (py.Value, error) {
			var template py.Value
			if err := c.unpack("template", &template); err != nil {
				return nil, err
			}
			s, err := m.replacement(c.in, template)
			return textAs(m.isBytes(), s), err
		},
	}.members(), getters[match]{
		"string": func(m match) py.Value { return textAs(m.isBytes(), m.Subject()) },
		"lastindex": func(m match) py.Value {
			if n := m.LastGroup(); n > 0 {
				return py.Int(n)
			}
			return py.None
		},
		"re": func(m match) py.Value { return pattern{m.Regexp} },
	}.members())
}
