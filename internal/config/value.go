package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"rcache/internal/recipe"
)

type kind uint8

const (
	scalar kind = iota
	sequence
	mapping
)

// A value is a piece of YAML that remembers its spelling and its place. Values
// are never changed, so merged trees share them. nil is null, or absent.
type value struct {
	kind    kind
	text    string // as typed, so that 1.10 is not 1.1
	tag     string // the type that YAML gives the text, such as !!bool
	items   []*value
	entries []entry
	pos     recipe.Pos
	size    int // how many values it holds once aliases are expanded
}

type entry struct {
	key string
	// mode is the mark after the key: ":" replaces what lower scopes say, "+"
	// goes before it and "-" after it.
	mode  string
	value *value
	pos   recipe.Pos
}

// maxValues bounds what a few nested aliases can expand to.
const maxValues = 1_000_000

func (v *value) is(k kind) bool { return v != nil && v.kind == k }
func (v *value) isBool() bool   { return v != nil && v.tag == "!!bool" }

func (v *value) index(key string) int {
	if v == nil {
		return -1
	}
	return slices.IndexFunc(v.entries, func(e entry) bool { return e.key == key })
}

func (v *value) get(key string) *value {
	if i := v.index(key); i >= 0 {
		return v.entries[i].value
	}
	return nil
}

func (v *value) equal(w *value) bool {
	if v == nil || w == nil {
		return v == w
	}
	return v.kind == w.kind && v.text == w.text && slices.EqualFunc(v.items, w.items, (*value).equal) &&
		len(v.entries) == len(w.entries) &&
		!slices.ContainsFunc(v.entries, func(e entry) bool { return !e.value.equal(w.get(e.key)) })
}

// itemsNotIn returns the items of v that the list other lacks.
func (v *value) itemsNotIn(other *value) []*value {
	inOther := func(item *value) bool { return slices.ContainsFunc(other.items, item.equal) }
	return slices.DeleteFunc(slices.Clone(v.items), inOther)
}

// merge lays high over low as Spack does: mappings key by key, and lists with high's items first.
func merge(low, high *value, mode string) *value {
	switch {
	case mode == ":" || low == nil:
		return high
	case high == nil:
		return low
	case low.kind != high.kind:
		return high
	}
	merged := *high
	switch {
	case high.kind == mapping:
		merged.entries = mergeEntries(low, high)
	case high.kind == sequence:
		kept := low.itemsNotIn(high)
		merged.items = slices.Concat(high.items, kept)
		if mode == "-" {
			merged.items = slices.Concat(kept, high.items)
		}
	case mode == "+":
		merged.text = high.text + low.text
	case mode == "-":
		merged.text = low.text + high.text
	}
	return &merged
}

func mergeEntries(low, high *value) []entry {
	entries := slices.Clone(high.entries)
	for _, e := range low.entries {
		if i := high.index(e.key); i >= 0 {
			entries[i].value = merge(e.value, entries[i].value, entries[i].mode)
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

// parseYAML reads the one document of a file.
func parseYAML(file string, data []byte) (*value, error) {
	var document yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF) && document.IsZero():
			return nil, nil
		case errors.Is(err, io.EOF):
			c := converter{file, max(maxValues, len(data)), map[*yaml.Node]*value{}}
			return c.convert(document.Content[0])
		case err != nil:
			return nil, syntaxError(file, err)
		case next.Content[0].ShortTag() == "!!null":
		case !document.IsZero():
			pos := recipe.Pos{File: file, Line: next.Line}
			return nil, fmt.Errorf("%s: a second document starts here; remove the --- and merge the two", pos)
		default:
			document = next
		}
	}
}

func syntaxError(file string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasSuffix(message, "cannot start any token") {
		message += `; indent with spaces, and quote a spec that starts with "@" or "%"`
	}
	if located, ok := strings.CutPrefix(message, "line "); ok {
		return fmt.Errorf("%s:%s", file, located)
	}
	return fmt.Errorf("%s: %s", file, message)
}

type converter struct {
	file    string
	limit   int                   // on values, which a file without aliases cannot reach
	anchors map[*yaml.Node]*value // those that are complete
}

func (c *converter) convert(n *yaml.Node) (v *value, err error) {
	pos := recipe.Pos{File: c.file, Line: n.Line}
	switch {
	case n.Kind == yaml.AliasNode:
		v, ok := c.anchors[n.Alias]
		if !ok {
			return nil, fmt.Errorf("%s: *%s is used inside its own anchor", pos, n.Value)
		}
		return v, nil
	case n.Kind == yaml.MappingNode:
		v = &value{kind: mapping, pos: pos, size: 1}
		err = c.addEntries(v, n.Content)
	case n.Kind == yaml.SequenceNode:
		v = &value{kind: sequence, pos: pos, size: 1}
		err = c.addItems(v, n.Content)
	case n.ShortTag() != "!!null":
		v = &value{text: n.Value, tag: n.ShortTag(), pos: pos, size: 1}
	}
	if n.Anchor != "" {
		c.anchors[n] = v
	}
	return v, err
}

func (c *converter) child(parent *value, n *yaml.Node) (*value, error) {
	v, err := c.convert(n)
	if v != nil && err == nil {
		parent.size += v.size
		if parent.size > c.limit {
			err = fmt.Errorf("%s: aliases expand to more than %d values", parent.pos, c.limit)
		}
	}
	return v, err
}

func (c *converter) addItems(list *value, nodes []*yaml.Node) error {
	for _, n := range nodes {
		item, err := c.child(list, n)
		if err != nil {
			return err
		}
		if item != nil {
			list.items = append(list.items, item)
		}
	}
	return nil
}

func (c *converter) addEntries(m *value, pairs []*yaml.Node) error {
	var inherited []*value
	lines := map[string]int{} // on which each key is set
	for pair := range slices.Chunk(pairs, 2) {
		key, err := c.convert(pair[0])
		if err != nil || !key.is(scalar) {
			return fmt.Errorf("%s:%d: a key must be plain text", c.file, pair[0].Line)
		}
		e := newEntry(key)
		if e.value, err = c.child(m, pair[1]); err != nil {
			return err
		}
		switch line, set := lines[e.key]; {
		case key.tag == "!!merge" && e.value != nil:
			inherited = append(append(inherited, e.value), e.value.items...)
		case set:
			return fmt.Errorf("%s: %s is already set on line %d", e.pos, e.key, line)
		default:
			m.entries = append(m.entries, e)
			lines[e.key] = e.pos.Line
		}
	}
	for _, parent := range inherited {
		for _, e := range parent.entries {
			if m.index(e.key) < 0 {
				m.entries = append(m.entries, e)
			}
		}
	}
	return nil
}

func newEntry(key *value) entry {
	e := entry{key: key.text, pos: key.pos}
	if last := len(e.key) - 1; last > 0 && strings.ContainsAny(e.key[last:], ":+-") && !strings.Contains(e.key, "@") {
		e.key, e.mode = e.key[:last], e.key[last:]
	}
	return e
}
