package stdlib

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	json "github.com/go-json-experiment/json/v1"

	py "rcache/internal/python/interp"
)

var jsonDecodeError = py.NewType("json.JSONDecodeError", py.ValueError)

func defineJSON(m module) {
	m.classes(jsonDecodeError)
	m.functions(functions{
		"loads": unary("s", loadJSON),
		"dumps": dumpJSON,
		"load": unary("fp", func(c call, f py.Value) (py.Value, error) {
			text, err := c.in.CallMethod(f, "read")
			if err != nil {
				return nil, err
			}
			return loadJSON(c, text)
		}),
		"dump": func(c call) (py.Value, error) {
			var f py.Value
			own, c := c.divide([]int{1}, "fp")
			if err := own.unpack("fp", &f); err != nil {
				return nil, err
			}
			text, err := dumpJSON(c)
			if err != nil {
				return nil, err
			}
			_, err = c.in.CallMethod(f, "write", text)
			return nil, err
		},
	})
}

func loadJSON(c call, source py.Value) (py.Value, error) {
	text, _, err := textOrBytes(source)
	if err != nil {
		return nil, err
	}
	if err := c.in.Alloc(len(text), valueSize); err != nil {
		return nil, err
	}
	// This checks the syntax and bounds the nesting.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, jsonDecodeError.Errorf("%v", err)
	}
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	return decodeJSON(c.in, d)
}

// decodeJSON reads tokens, which keeps the order of keys. It returns io.EOF for a closing bracket.
func decodeJSON(in *py.Interp, d *json.Decoder) (py.Value, error) {
	token, err := d.Token()
	switch t := token.(type) {
	case string:
		return py.Str(t), nil
	case bool:
		return py.Bool(t), nil
	case json.Number:
		if strings.ContainsAny(string(t), ".eE") {
			return in.Call(py.FloatType, py.Str(t))
		}
		return in.Call(py.IntType, py.Str(t))
	case json.Delim:
		if t == ']' || t == '}' {
			return nil, io.EOF
		}
		return decodeContainer(in, d, t == '{')
	}
	return py.None, err
}

func decodeContainer(in *py.Interp, d *json.Decoder, isObject bool) (py.Value, error) {
	var items []py.Value
	for {
		v, err := decodeJSON(in, d)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		items = append(items, v)
	}
	if !isObject {
		return py.NewList(items...), nil
	}
	object := py.NewDict()
	for pair := range slices.Chunk(items, 2) {
		object.SetStr(string(pair[0].(py.Str)), pair[1])
	}
	return object, nil
}

// jsonWriter writes JSON as Python lays it out.
type jsonWriter struct {
	strings.Builder
	in                *py.Interp
	indent            *string
	comma, colon      string
	sortKeys, inASCII bool
	convert           py.Value
}

func dumpJSON(c call) (py.Value, error) {
	w := &jsonWriter{in: c.in, comma: ", ", colon: ": ", inASCII: true}
	var v, indent py.Value
	var separators []string
	if err := c.unpack("obj", &v, "*", nil, "indent?", &indent, "separators?", &separators, "sort_keys?", &w.sortKeys,
		"ensure_ascii?", &w.inASCII, "default?", &w.convert); err != nil {
		return nil, err
	}
	const maxIndent = 1 << 10
	if width, ok := py.AsInt(indent); ok {
		indent = py.Str(strings.Repeat(" ", min(max(width, 0), maxIndent)))
	}
	if text, ok := py.AsStr(indent); ok {
		w.indent, w.comma = &text, ","
	}
	if len(separators) == 2 {
		w.comma, w.colon = separators[0], separators[1]
	}
	err := w.value(v, 0)
	return py.Str(w.String()), err
}

func (w *jsonWriter) value(v py.Value, depth int) error {
	if depth == maxNesting {
		return py.ValueError.Errorf("Circular reference detected")
	}
	if text, ok := py.AsStr(v); ok {
		return w.text(text)
	}
	if items, ok := py.AsItems(v); ok {
		return w.container("[]", len(items), depth, func(i int) error { return w.value(items[i], depth+1) })
	}
	if d, ok := py.Unwrap(v).(*py.Dict); ok {
		return w.object(d, depth)
	}
	text, err := w.scalar(v)
	if err != nil && !py.IsNone(w.convert) {
		if v, err = w.in.Call(w.convert, v); err == nil {
			return w.value(v, depth+1)
		}
	}
	w.WriteString(text)
	return err
}

func (w *jsonWriter) scalar(v py.Value) (string, error) {
	switch v := py.Unwrap(v).(type) {
	case py.Str:
		return string(v), nil
	case py.Bool:
		return fmt.Sprint(bool(v)), nil
	case py.Int, *py.BigInt, py.Float:
		text, err := w.in.Repr(v)
		return strings.NewReplacer("inf", "Infinity", "nan", "NaN").Replace(text), err
	}
	if py.IsNone(v) {
		return "null", nil
	}
	return "", py.TypeError.Errorf("Object of type %s is not JSON serializable", py.TypeName(v))
}

func (w *jsonWriter) object(d *py.Dict, depth int) error {
	collected, err := w.in.Collect(d)
	keys := py.NewList(collected...)
	if err == nil && w.sortKeys {
		_, err = w.in.CallMethod(keys, "sort")
	}
	if err != nil {
		return err
	}
	return w.container("{}", len(keys.Items), depth, func(i int) error {
		name, err := w.scalar(keys.Items[i])
		if err != nil {
			return err
		}
		v, err := w.in.GetItem(d, keys.Items[i])
		if err != nil {
			return err
		}
		if err := w.text(name); err != nil {
			return err
		}
		w.WriteString(w.colon)
		return w.value(v, depth+1)
	})
}

func (w *jsonWriter) container(brackets string, n, depth int, item func(int) error) error {
	w.WriteByte(brackets[0])
	for i := range n {
		if i > 0 {
			w.WriteString(w.comma)
		}
		if err := w.newLine(depth + 1); err != nil {
			return err
		}
		if err := item(i); err != nil {
			return err
		}
	}
	if n > 0 {
		if err := w.newLine(depth); err != nil {
			return err
		}
	}
	return w.WriteByte(brackets[1])
}

func (w *jsonWriter) newLine(depth int) error {
	if w.indent == nil {
		return w.in.Step(1)
	}
	if err := spend(w.in, 1, depth, len(*w.indent)); err != nil {
		return err
	}
	w.WriteString("\n" + strings.Repeat(*w.indent, depth))
	return nil
}

func (w *jsonWriter) text(s string) error {
	w.WriteByte('"')
	for _, r := range s {
		switch i := strings.IndexRune("\"\\\b\f\n\r\t", r); {
		case i >= 0:
			w.WriteString(`\` + `"\bfnrt`[i:i+1])
		case r < ' ' || w.inASCII && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(w, `\u%04x`, unit)
			}
		default:
			w.WriteRune(r)
		}
	}
	w.WriteByte('"')
	return w.in.Alloc(len(s), 1)
}
