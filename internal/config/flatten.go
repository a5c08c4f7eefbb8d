package config

import (
	"go.yaml.in/yaml/v3"

	"rcache/internal/text/yamltext"
)

// PortableSections are those that say what to build, and how to offer it.
// The others hold this machine's folders, servers and credentials.
var PortableSections = [...]string{"packages", "concretizer", "toolchains", "compilers", "modules"}

// Flatten merges all scopes and includes, and returns the file of each portable section that is set, by its name.
func Flatten(o Options) (map[string][]byte, error) {
	r := &reader{options: o}
	top := r.scopes(&Config{})
	files := map[string][]byte{}
	for _, section := range PortableSections {
		// The first release refuses a bundle with modules, so those go along only if they are set.
		if top.get(section) == nil || section == "modules" && top.get(section).equal(defaults().get(section)) {
			continue
		}
		text, err := yamltext.Marshal(map[string]*yaml.Node{section: r.flat(top.get(section), section)})
		r.check(err)
		files[section+".yaml"] = text
	}
	return files, r.err
}

// flat spells a value as it was typed. The prefix of an external is worked out, as it may depend on its file's place.
func (r *reader) flat(v *value, within string) *yaml.Node {
	switch {
	case v == nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	case v.kind == sequence:
		items := each(v.items, func(item *value) *yaml.Node { return r.flat(item, within) })
		return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
	case v.kind == mapping:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, e := range v.entries {
			if e.key == "roots" && e.value.is(mapping) {
				continue // the folders of module files are this machine's
			}
			flat := r.flat(e.value, e.key)
			if within == "externals" && e.key == "prefix" {
				flat = textNode(r.path(e.value))
			}
			node.Content = append(node.Content, textNode(e.key), flat)
		}
		return node
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: v.tag, Value: v.text}
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
