package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch"
	"rcache/internal/text/redact"
	"rcache/internal/text/suggest"
	"rcache/spec"
)

// A reader turns values into Go types. It keeps the first error and from then
// on returns harmless results, so that the code for a section reads as its schema.
type reader struct {
	options    Options
	remote     *Machine
	toolchains spec.Toolchains // nil until they are read
	err        error
	ignored    []string
	misspelt   []string
	fetched    []fetch.Source
	logins     []redact.Login
}

func (r *reader) check(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) fail(at *value, format string, args ...any) {
	r.check(fmt.Errorf("%s: %w", at.pos, fmt.Errorf(format, args...)))
}

func (r *reader) ignore(what string) {
	if !slices.Contains(r.ignored, what) {
		r.ignored = append(r.ignored, what)
	}
}

// expect reports whether v is present and of the kind. Only another kind is an error.
func (r *reader) expect(v *value, k kind) bool {
	if v != nil && v.kind != k {
		names := [...]string{scalar: "a single value", sequence: "a list", mapping: `"key: value" lines`}
		r.fail(v, "expected %s, found %s", names[k], names[v.kind])
	}
	return v.is(k)
}

func (r *reader) text(v *value) string {
	if !r.expect(v, scalar) {
		return ""
	}
	return v.text
}

func (r *reader) list(v *value) []*value {
	if !r.expect(v, sequence) {
		return nil
	}
	return v.items
}

// oneOrMore reads a list, for which a single value may stand.
func (r *reader) oneOrMore(v *value) []*value {
	if v.is(scalar) {
		return []*value{v}
	}
	return r.list(v)
}

func each[T any](values []*value, read func(*value) T) []T {
	var results []T
	for _, v := range values {
		results = append(results, read(v))
	}
	return results
}

func (r *reader) texts(v *value) []string { return each(r.oneOrMore(v), r.text) }

func (r *reader) entries(v *value) []entry {
	if !r.expect(v, mapping) {
		return nil
	}
	return v.entries
}

// only refuses a mapping with other keys, as one of them is likely a misspelling.
func (r *reader) only(v *value, keys ...string) {
	for _, e := range r.entries(v) {
		if !slices.Contains(keys, e.key) {
			r.check(fmt.Errorf("%s: unknown key %q: expected one of %s", e.pos, e.key, strings.Join(keys, ", ")))
		}
	}
}

// noteMisspelt is for a mapping in which Spack has many keys that rcache passes over, so only one
// that is close to a key in use is taken for a mistake.
func (r *reader) noteMisspelt(v *value, keys ...string) {
	for _, e := range r.entries(v) {
		if hint := suggest.Hint(e.key, keys); hint != "" && !slices.Contains(keys, e.key) {
			r.misspelt = append(r.misspelt, fmt.Sprintf("%s: %q has no effect%s", e.pos, e.key, hint))
		}
	}
}

// need returns the value of a key that the mapping v must have.
func (r *reader) need(v *value, key string) *value {
	if v.get(key) == nil {
		r.fail(v, "%s is missing", key)
	}
	return v.get(key)
}

func (r *reader) boolean(v *value, otherwise bool) bool {
	switch text := r.text(v); strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	case "":
	default:
		r.fail(v, "expected true or false, found %q", text)
	}
	return otherwise
}

// choice reads one of some words. The first is the default; "" there allows none.
func (r *reader) choice(v *value, words ...string) string {
	text := r.text(v)
	if text == "" {
		return words[0]
	}
	if !slices.Contains(words, text) {
		r.fail(v, "expected one of %s, found %q", strings.TrimPrefix(strings.Join(words, ", "), ", "), text)
	}
	return text
}

func (r *reader) number(v *value) int {
	if !r.expect(v, scalar) {
		return 0
	}
	n, err := strconv.Atoi(v.text)
	if err != nil || n < 0 {
		r.fail(v, "expected a whole number, found %q", v.text)
	}
	return n
}

// spec returns nil only for an absent value.
func (r *reader) spec(v *value) *spec.Spec {
	if v == nil {
		return nil
	}
	return r.parse(v, r.text(v))
}

func (r *reader) parse(at *value, text string) *spec.Spec {
	s, err := r.toolchains.Parse(text)
	if err != nil {
		r.fail(at, "%w", err)
		return &spec.Spec{}
	}
	return s
}

// holds evaluates a condition; an absent one is true.
func (r *reader) holds(condition *value) bool {
	if r.text(condition) == "" {
		return true
	}
	holds, err := r.options.Holds(condition.text, r.arch())
	if err != nil {
		r.fail(condition, "condition %q: %w", condition.text, err)
	}
	return holds
}

// attributes reads free-form settings into the types that encoding/json gives.
func (r *reader) attributes(v *value) map[string]any {
	attributes := map[string]any{}
	for _, e := range r.entries(v) {
		attributes[e.key] = r.attribute(e.value)
	}
	return attributes
}

func (r *reader) attribute(v *value) any {
	switch {
	case v == nil:
		return nil
	case v.kind == mapping:
		return r.attributes(v)
	case v.kind == sequence:
		return append([]any{}, each(v.items, r.attribute)...)
	case v.isBool():
		return r.boolean(v, false)
	case (v.tag == "!!int" || v.tag == "!!float") && json.Valid([]byte(v.text)):
		return json.Number(v.text)
	}
	return v.text
}
