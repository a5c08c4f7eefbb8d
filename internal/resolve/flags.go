package resolve

import (
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/spec"
)

// A flagGroup is the flags of one kind that some spec asks for.
type flagGroup struct {
	flags spec.Flags
	// set holds for a built node that has them.
	set *support
}

func unpropagated(flags spec.Flags) spec.Flags {
	return mapped(flags, func(f spec.Flag) spec.Flag { return spec.Flag{Name: f.Name, Value: f.Value} })
}

func (p *problem) flagGroup(n *node, flags spec.Flags) *flagGroup {
	flags = unpropagated(flags)
	for _, g := range n.flags {
		if slices.Equal(g.flags, flags) {
			return g
		}
	}
	g := &flagGroup{flags, p.newSupport()}
	p.add(g.set.on.Not(), n.build)
	n.flags = append(n.flags, g)
	return g
}

func (p *problem) hasFlags(n *node, flags spec.Flags, m mode) lit {
	g := p.flagGroup(n, flags)
	return p.where(n, g.set.on, func(o *option) bool {
		return m.has(lenient) && o.isExternal() || o.node.Satisfies(&spec.Spec{Flags: g.flags})
	})
}

// propagateFlags gives the flags that are written with == to all that n links
// to or runs, except where a root spec gives flags of the same kind.
func (p *problem) propagateFlags(guard lit, source *node, flags spec.Flags) {
	var passed spec.Flags
	for _, f := range flags {
		if f.Propagate {
			passed = append(passed, spec.Flag{Name: f.Name, Value: f.Value})
		}
	}
	if passed == nil {
		return
	}
	want := &spec.Spec{Flags: passed}
	why := because(recipe.Pos{}, "%s is propagated from %s", want, source.name)
	p.spreadFrom(source, guard, source.name+" "+want.String(), &spread{
		follow: func(e *edge) lit { return e.runtime },
		visit: func(n *node, reached lit) {
			kept := slices.DeleteFunc(slices.Clone(passed), func(f spec.Flag) bool {
				return slices.ContainsFunc(p.asked[n.name], func(s *spec.Spec) bool { return len(s.Flags.Get(f.Name)) > 0 })
			})
			if n != source && !n.runtime {
				compiled := p.where(n, p.compiled(n), func(o *option) bool { return len(compilersOf(o.node)) > 0 })
				p.impose(why, p.and(reached, compiled), n, &spec.Spec{Flags: kept}, lenient)
			}
		},
	})
}

// flags puts a compiler's own flags first and those of a root spec last, where they win.
func (x *extractor) flags(n *node, made *spec.Node) spec.Flags {
	var flags, asked spec.Flags
	for _, compiler := range compilersOf(made) {
		configured, _ := compiler.External.Attributes["flags"].(map[string]any)
		for _, name := range spec.FlagNames() {
			text, _ := configured[name].(string)
			for word := range strings.FieldsSeq(text) {
				flags = append(flags, spec.Flag{Name: name, Value: word})
			}
		}
	}
	for _, g := range n.flags {
		switch {
		case !x.model.Holds(g.set.on):
		case slices.ContainsFunc(x.asked[n.name], func(s *spec.Spec) bool { return slices.Equal(unpropagated(s.Flags), g.flags) }):
			asked = append(asked, g.flags...)
		default:
			flags = append(flags, g.flags...)
		}
	}
	flags = append(flags, asked...)
	slices.SortStableFunc(flags, func(a, b spec.Flag) int { return strings.Compare(a.Name, b.Name) })
	return flags
}
