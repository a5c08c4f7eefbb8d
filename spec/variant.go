package spec

import (
	"fmt"
	"slices"
	"strings"
)

// A VariantKind says what sort of value a variant holds.
type VariantKind uint8

// The kinds of variant. In a Spec, "k=v" is Multi and not Exact, since only
// the recipe knows the kind; in a Node the kind is the recipe's.
const (
	Bool VariantKind = iota
	Single
	Multi
)

// A Variant is a build option with its values.
type Variant struct {
	Name      string
	Values    []string // sorted; "true" or "false" for a Bool; none for "k=*"
	Kind      VariantKind
	Exact     bool // these values and no others: ":=", and always so for Bool and Single
	Propagate bool // "++", "~~" or "==": also set on dependencies that have the variant
}

// Variants is a list of variants, sorted by name.
type Variants []Variant

// patchesVariant names the variant whose values are digests, matched by prefix.
const patchesVariant = "patches"

// Every boolean variant shares these.
var valuesOn, valuesOff = []string{"true"}, []string{"false"}

// BoolVariant returns +name or ~name.
func BoolVariant(name string, on bool) Variant {
	v := Variant{Name: name, Values: valuesOff, Kind: Bool, Exact: true}
	if on {
		v.Values = valuesOn
	}
	return v
}

// SingleVariant returns a single-valued variant, as a Node holds it.
func SingleVariant(name, value string) Variant {
	return Variant{Name: name, Values: []string{value}, Kind: Single, Exact: true}
}

// MultiVariant returns a multi-valued variant with exactly these values, as a Node holds it.
func MultiVariant(name string, values ...string) Variant {
	return Variant{Name: name, Values: sortedSet(values), Kind: Multi, Exact: true}
}

// sortedSet returns the distinct items of the lists, sorted, in a new slice.
func sortedSet(lists ...[]string) []string {
	set := slices.Concat(lists...)
	slices.Sort(set)
	return slices.Compact(set)
}

func containsAll(have, want []string) bool {
	return all(want, func(item string) bool { return slices.Contains(have, item) })
}

// Enabled reports whether v is a boolean variant that is on.
func (v Variant) Enabled() bool { return v.Kind == Bool && slices.Equal(v.Values, valuesOn) }

// Satisfies reports whether v has the values that w asks for.
func (v Variant) Satisfies(w Variant) bool {
	if v.Name != w.Name || w.Exact && (!v.Exact || len(v.Values) != len(w.Values)) {
		return false
	}
	if v.Name != patchesVariant {
		return containsAll(v.Values, w.Values)
	}
	return all(w.Values, func(prefix string) bool {
		return slices.ContainsFunc(v.Values, func(digest string) bool { return strings.HasPrefix(digest, prefix) })
	})
}

func (v Variant) intersects(w Variant) bool {
	return !v.Exact && !w.Exact || v.Exact && v.Satisfies(w) || w.Exact && w.Satisfies(v)
}

func (v Variant) constrain(w Variant) (Variant, error) {
	switch {
	case !v.intersects(w):
		return v, clash(v.String(), w.String())
	case !v.Exact && !w.Exact:
		v.Values = sortedSet(v.Values, w.Values)
	case !v.Exact || !v.Satisfies(w):
		v.Values = w.Values
		v.Exact = true
	}
	v.Kind = min(v.Kind, w.Kind)
	v.Propagate = v.Propagate && w.Propagate
	return v, nil
}

// String returns the variant as it is written in a spec.
func (v Variant) String() string {
	repeat := 1
	if v.Propagate {
		repeat = 2
	}
	switch {
	case v.Enabled():
		return strings.Repeat("+", repeat) + v.Name
	case v.Kind == Bool:
		return strings.Repeat("~", repeat) + v.Name
	}
	operator := strings.Repeat("=", repeat)
	values := v.Values
	if v.Kind == Multi && v.Exact {
		operator = ":" + operator
	}
	switch {
	case len(values) == 0:
		values = []string{"*"}
	case v.Name == patchesVariant && v.Exact:
		values = slices.Clone(values)
		for i := range values {
			values[i] = abbreviate(values[i])
		}
	}
	return v.Name + operator + quote(strings.Join(values, ","))
}

func abbreviate(digest string) string { return digest[:min(len(digest), 7)] }

// quote protects a value that a shell or the parser could misread.
func quote(value string) string {
	plain := func(c byte) bool { return isRefByte(c) || c == ',' }
	if value != "" && skip(value, 0, plain) == len(value) {
		return value
	}
	return enclose(value)
}

func enclose(value string) string {
	if strings.Contains(value, "'") {
		return `"` + strings.ReplaceAll(value, `"`, `\"`) + `"`
	}
	return "'" + value + "'"
}

func (vs Variants) index(name string) (int, bool) {
	return slices.BinarySearchFunc(vs, name, func(v Variant, name string) int { return strings.Compare(v.Name, name) })
}

// Get finds a variant by name.
func (vs Variants) Get(name string) (Variant, bool) {
	if i, ok := vs.index(name); ok {
		return vs[i], true
	}
	return Variant{}, false
}

// With returns a copy of the list in which v is set.
func (vs Variants) With(v Variant) Variants {
	i, found := vs.index(v.Name)
	rest := vs[i:]
	if found {
		rest = rest[1:]
	}
	return slices.Concat(vs[:i], Variants{v}, rest)
}

// String returns the boolean variants, then the others, each of those after a space.
func (vs Variants) String() string {
	var switches, pairs strings.Builder
	for _, v := range vs {
		if v.Kind == Bool {
			switches.WriteString(v.String())
		} else {
			pairs.WriteString(" " + v.String())
		}
	}
	return switches.String() + pairs.String()
}

func (vs Variants) constrain(ws Variants) (Variants, error) {
	if len(vs) == 0 {
		return ws, nil
	}
	for _, w := range ws {
		if v, ok := vs.Get(w.Name); ok {
			var err error
			if w, err = v.constrain(w); err != nil {
				return nil, err
			}
		}
		vs = vs.With(w)
	}
	return vs, nil
}

func clash(a, b string) error { return fmt.Errorf("%s and %s cannot both hold", a, b) }
