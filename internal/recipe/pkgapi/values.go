package pkgapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

func isFalse(v interp.Value) bool { return v == interp.False }

func strOrNone(s string) interp.Value {
	if s == "" {
		return interp.None
	}
	return interp.Str(s)
}

// text is str(v), but "" for None or nil.
func text(in *interp.Interp, v interp.Value) (string, error) {
	if interp.IsNone(v) {
		return "", nil
	}
	return in.ToStr(v)
}

// oneOrMany reads a str, or an iterable of them. None and False give nothing.
func oneOrMany(in *interp.Interp, v interp.Value) ([]string, error) {
	if interp.IsNone(v) || isFalse(v) {
		return nil, nil
	}
	if s, ok := interp.AsStr(v); ok {
		return []string{s}, nil
	}
	return in.Strings(v)
}

// query declares a method with no arguments that cannot fail.
func query[T interp.Value](get func(T) interp.Value) interp.Value {
	return interp.Method(func(_ *interp.Interp, self T, _ interp.Args) (interp.Value, error) { return get(self), nil })
}

// unary declares a method with one argument.
func unary[T interp.Value](
	name, param string, fn func(*interp.Interp, T, interp.Value) (interp.Value, error),
) interp.Value {
	return interp.Method(func(in *interp.Interp, self T, a interp.Args) (interp.Value, error) {
		var arg interp.Value
		if err := in.Unpack(name, a, param, &arg); err != nil {
			return nil, err
		}
		return fn(in, self, arg)
	})
}

// equality answers == and != for values that have no order.
func equality(op syntax.Op, equal bool) interp.Value {
	if op != syntax.Eq && op != syntax.NotEq {
		return interp.NotImplemented
	}
	return interp.Bool(equal == (op == syntax.Eq))
}

// fromData converts decoded JSON or YAML.
func fromData(data any) interp.Value {
	switch d := data.(type) {
	case nil:
		return interp.None
	case bool:
		return interp.Bool(d)
	case int:
		return interp.Int(d)
	case float64:
		return interp.Float(d)
	case json.Number:
		if i, err := d.Int64(); err == nil {
			return interp.Int(i)
		}
		f, _ := d.Float64() // out of range gives an infinity, as in Python
		return interp.Float(f)
	case []any:
		list := interp.NewList()
		for _, item := range d {
			list.Items = append(list.Items, fromData(item))
		}
		return list
	case map[string]any:
		dict := interp.NewDict()
		for _, key := range slices.Sorted(maps.Keys(d)) {
			dict.SetStr(key, fromData(d[key]))
		}
		return dict
	}
	return interp.Str(fmt.Sprint(data))
}

// isWord reports whether a list of words, separated by spaces, has one.
func isWord(word, list string) bool {
	for w := range strings.FieldsSeq(list) {
		if w == word {
			return true
		}
	}
	return false
}

// toData is the reverse of fromData. What is no dict, list, tuple or bool becomes text.
func toData(in *interp.Interp, v interp.Value) (data any, err error) {
	switch v := v.(type) {
	case interp.Bool:
		return bool(v), nil
	case *interp.List:
		return toData(in, interp.Tuple(v.Items))
	case interp.Tuple:
		items := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			items[i], err = toData(in, v[i])
		}
		return items, err
	case *interp.Dict:
		entries := map[string]any{}
		for key, value := range v.All() {
			name, err := in.ToStr(key)
			if err != nil {
				return nil, err
			}
			if entries[name], err = toData(in, value); err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return text(in, v)
}
