package resolve

import (
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/spec"
)

// A flagGroup is the flags that some spec asks for.
type flagGroup struct {
	flags spec.Flags
	// set holds for a built node that has them.
	set *support
	// sole is set for flags that a root gives or propagates. They allow no other such flags of their kind.
	sole bool
}

// A flagTest is a condition on one flag of a built node, wherever that comes from.
type flagTest struct {
	flag  spec.Flag
	holds *support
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
	g := &flagGroup{flags: flags, set: p.newSupport()}
	p.add(g.set.on.Not(), n.build)
	n.flags = append(n.flags, g)
	for _, t := range n.flagTests {
		if slices.Contains(flags, t.flag) {
			p.feed(nil, t.holds, g.set.on)
		}
	}
	if p.isAsked(n, g) {
		p.makeSole(n, g)
	}
	return g
}

// isAsked reports whether a root spec gives n these flags.
func (p *problem) isAsked(n *node, g *flagGroup) bool {
	return slices.ContainsFunc(p.asked[n.name], func(s *spec.Spec) bool {
		return slices.Equal(unpropagated(s.Flags), g.flags)
	})
}

// makeSole keeps two roots that differ in their flags from sharing a node that has the flags of both.
func (p *problem) makeSole(n *node, g *flagGroup) {
	if g.sole {
		return
	}
	for _, other := range n.flags {
		differ := func(f spec.Flag) bool {
			theirs := other.flags.Get(f.Name)
			return len(theirs) > 0 && !slices.Equal(theirs, g.flags.Get(f.Name))
		}
		if other.sole && slices.ContainsFunc(g.flags, differ) {
			why := because(recipe.Pos{}, "%s cannot have both%sand %s", n.name, other.flags, &spec.Spec{Flags: g.flags})
			p.addFor(why, g.set.on.Not(), other.set.on.Not())
		}
	}
	g.sole = true
}

// testFlag returns the literal for "n is built with this flag".
func (p *problem) testFlag(n *node, flag spec.Flag) lit {
	for _, t := range n.flagTests {
		if t.flag == flag {
			return t.holds.on
		}
	}
	holds := p.newSupport()
	p.add(holds.on.Not(), n.build)
	n.flagTests = append(n.flagTests, flagTest{flag, holds})
	for _, g := range n.flags {
		if slices.Contains(g.flags, flag) {
			p.feed(nil, holds, g.set.on)
		}
	}
	p.later(n, func() {
		for _, language := range languages() {
			for _, e := range n.edges {
				if e.child.compiler != nil && slices.Contains(e.child.compiler.flags, flag) {
					p.feed(nil, holds, n.via(language, e.child))
				}
			}
		}
	})
	return holds.on
}

// configuredFlags returns the flags that a compiler gives all that it builds.
func configuredFlags(compiler *spec.External) (flags spec.Flags) {
	configured, _ := compiler.Attributes["flags"].(map[string]any)
	for _, name := range spec.FlagNames() {
		text, _ := configured[name].(string)
		for word := range strings.FieldsSeq(text) {
			flags = append(flags, spec.Flag{Name: name, Value: word})
		}
	}
	return flags
}

// hasFlags returns the literal for "n has these flags".
func (p *problem) hasFlags(n *node, flags spec.Flags, m mode) lit {
	flags = unpropagated(flags)
	var built lit
	if m.has(imposed) {
		built = p.flagGroup(n, flags).set.on
	} else {
		built = p.allOf(mapped(flags, func(f spec.Flag) lit { return p.testFlag(n, f) }))
	}
	return p.where(n, built, func(o *option) bool {
		return !slices.ContainsFunc(flags, func(f spec.Flag) bool {
			have := o.node.Flags.Get(f.Name)
			unstated := m.has(anyBuild) && o.isExternal() && len(have) == 0
			return !unstated && !slices.Contains(have, f.Value)
		})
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
		follow: linksOrRuns,
		visit: func(n *node, reached lit) {
			kept := slices.DeleteFunc(slices.Clone(passed), func(f spec.Flag) bool {
				hasKind := func(s *spec.Spec) bool { return len(s.Flags.Get(f.Name)) > 0 }
				return slices.ContainsFunc(p.asked[n.name], hasKind)
			})
			if n == source || n.runtime || len(kept) == 0 {
				return
			}
			compiled := p.where(n, p.compiled(n), func(o *option) bool {
				return !o.isExternal() && len(compilersOf(o.node)) > 0
			})
			p.makeSole(n, p.flagGroup(n, kept))
			p.impose(why, p.and(reached, compiled), n, &spec.Spec{Flags: kept}, imposed)
		},
	})
}

// flags puts a compiler's own flags first and those of a root spec last, where they win.
func (x *extractor) flags(n *node, made *spec.Node) spec.Flags {
	var flags, asked spec.Flags
	for _, compiler := range compilersOf(made) {
		if compiler.External != nil {
			flags = append(flags, configuredFlags(compiler.External)...)
		}
	}
	for _, g := range n.flags {
		switch {
		case !x.model.Holds(g.set.on):
		case x.isAsked(n, g):
			asked = append(asked, g.flags...)
		default:
			flags = append(flags, g.flags...)
		}
	}
	flags = append(flags, asked...)
	slices.SortStableFunc(flags, func(a, b spec.Flag) int { return strings.Compare(a.Name, b.Name) })
	return flags
}
