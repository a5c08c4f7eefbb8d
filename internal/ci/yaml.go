package ci

import (
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"

	"rcache/internal/text/yamltext"
)

// A Document is a pipeline or a workflow: a mapping that keeps the order of its keys.
type Document struct{ node *yaml.Node }

func mapping() Document { return Document{&yaml.Node{Kind: yaml.MappingNode}} }

// with sets a key, in its old place if it has one. A value that is nil or an empty mapping is left out.
func (d Document) with(key string, value *yaml.Node) Document {
	if value == nil || value.Kind == yaml.MappingNode && len(value.Content) == 0 {
		return d
	}
	if old := d.get(key); old != nil {
		d.node.Content[slices.Index(d.node.Content, old)] = value
	} else {
		d.node.Content = append(d.node.Content, text(key), value)
	}
	return d
}

func (d Document) withText(key, value string) Document { return d.with(key, text(value)) }

// withAll sets all the keys of a mapping, which may be nil.
func (d Document) withAll(other *yaml.Node) Document {
	if other != nil {
		for pair := range slices.Chunk(other.Content, 2) {
			d.with(pair[0].Value, pair[1])
		}
	}
	return d
}

func (d Document) get(key string) *yaml.Node {
	if d.node != nil {
		for pair := range slices.Chunk(d.node.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	}
	return nil
}

// scalar lets the encoder quote what any version of YAML would take for another type.
func scalar[T string | bool | int](value T) *yaml.Node {
	var n yaml.Node
	_ = n.Encode(value) // these types always encode
	return &n
}

func text(value string) *yaml.Node { return scalar(value) }

func list(items ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode, Content: items} }

// texts returns nil for no values.
func texts(values ...string) *yaml.Node {
	if len(values) == 0 {
		return nil
	}
	n := list()
	for _, value := range values {
		n.Content = append(n.Content, text(value))
	}
	return n
}

// variablesWhere returns the variables whose values are, or are not, GitHub's expressions.
func variablesWhere(variables map[string]string, expressions bool) Document {
	d := mapping()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if isExpression(variables[name]) == expressions {
			d.withText(name, variables[name])
		}
	}
	return d
}

// YAML returns the document as its engine reads it.
func (d Document) YAML() ([]byte, error) { return yamltext.Marshal(d.node) }

// MarshalJSON returns the same document as JSON.
func (d Document) MarshalJSON() ([]byte, error) {
	var plain map[string]any
	if err := d.node.Decode(&plain); err != nil {
		return nil, err
	}
	return json.Marshal(plain)
}
