package resolve

import (
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
	"rcache/spec"
)

// A variant is all the definitions of one name on a node.
type variant struct {
	name        string
	definitions []*recipe.Variant
	// active says which definition counts, for a built node. It is nil until
	// the node's edges are there.
	active []lit
	// defined and single say that some definition counts, and one that takes a single value.
	defined, single lit
	// defaults replace those of the definitions.
	defaults []string
	values   []*value
	oneValue exclusion
}

// A value is one that a variant may have.
type value struct {
	text string
	on   lit
	// allowed and isDefault follow the definition that counts.
	allowed, isDefault lit
	// setters are the constraints that ask for it, which make it free of cost.
	setters []lit
}

// isImplicit reports whether every package has the variant as soon as a spec sets it.
func isImplicit(name string) bool { return name == "commit" || name == spec.DevPathVariant }

func (n *node) variant(name string) *variant {
	for _, v := range n.variants {
		if v.name == name {
			return v
		}
	}
	return nil
}

// defines reports whether n's recipe has a variant.
func (n *node) defines(name string) bool {
	v := n.variant(name)
	return v != nil && len(v.definitions) > 0
}

// permits reports whether n's recipe has a variant, and some definition allows each of its values.
func (n *node) permits(want spec.Variant) bool {
	return n.defines(want.Name) && n.variant(want.Name).permitsAll(want.Values)
}

func takesAnyValue(d *recipe.Variant) bool {
	return d.Kind != spec.Bool && (d.Accepts != nil || len(d.Values) == 0)
}

func permits(d *recipe.Variant, text string) bool {
	switch {
	case d.Kind == spec.Bool:
		return text == "true" || text == "false"
	case slices.ContainsFunc(d.Values, func(v recipe.Value) bool { return v.Value == text }):
		return true
	case takesAnyValue(d):
		return d.Accepts == nil || slices.Contains(d.Default, text) || d.Accepts(text)
	}
	return false
}

func (v *variant) permits(text string) bool {
	return slices.ContainsFunc(v.definitions, func(d *recipe.Variant) bool { return permits(d, text) })
}

func (v *variant) permitsAll(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !v.permits(text) })
}

func (v *variant) mayBeMulti() bool {
	return slices.ContainsFunc(v.definitions, func(d *recipe.Variant) bool { return d.Kind == spec.Multi })
}

func (v *variant) value(text string) *value {
	for _, x := range v.values {
		if x.text == text {
			return x
		}
	}
	return nil
}

// declareVariants gives n a literal for each value that its recipe lists.
func (p *problem) declareVariants(n *node) {
	if n.recipe == nil {
		return
	}
	for i := range n.recipe.Variants {
		d := &n.recipe.Variants[i]
		v := n.variant(d.Name)
		if v == nil {
			v = &variant{name: d.Name}
			n.variants = append(n.variants, v)
		}
		if d.When.IsEmpty() {
			v.definitions = v.definitions[:0] // It hides all before it.
		}
		v.definitions = append(v.definitions, d)
	}
	for _, v := range n.variants {
		v.defaults = p.preferredValues(n, v)
		if n.build == no {
			continue
		}
		for _, text := range v.defaults {
			p.valueOf(n, v.name, text)
		}
		for _, d := range v.definitions {
			for _, text := range d.Default {
				p.valueOf(n, v.name, text)
			}
			for _, listed := range d.Values {
				p.valueOf(n, v.name, listed.Value)
			}
			if d.Kind == spec.Bool {
				p.valueOf(n, v.name, "true")
				p.valueOf(n, v.name, "false")
			}
		}
	}
}

// preferredValues returns the values that a root or packages.yaml makes the default.
func (p *problem) preferredValues(n *node, v *variant) (values []string) {
	for _, s := range p.asked[n.name] {
		// A request for another build of a compiler's package does not make that compiler a worse one.
		if asked, ok := s.Variants.Get(v.name); ok && n.compiler == nil {
			values = append(values, asked.Values...)
		}
	}
	if values != nil {
		return values
	}
	preferences := p.Packages[n.name].Variants
	if len(preferences) == 0 {
		preferences = p.All.Variants
	}
	if preferred, ok := preferences.Get(v.name); ok && v.permitsAll(preferred.Values) {
		return preferred.Values
	}
	return nil
}

// valueOf returns a value of a variant; its literal is false if n cannot have it.
func (p *problem) valueOf(n *node, name, text string) *value {
	v := n.variant(name)
	if v == nil {
		v = &variant{name: name, active: []lit{}, defined: no, single: n.build}
		n.variants = append(n.variants, v)
	}
	if x := v.value(text); x != nil {
		return x
	}
	x := &value{text: text, allowed: no, isDefault: no}
	v.values = append(v.values, x)
	var having []lit
	for _, o := range n.options {
		if have, _ := o.node.Variants.Get(name); slices.Contains(have.Values, text) {
			having = append(having, o.on)
		}
	}
	if n.build == no || !v.permits(text) && !isImplicit(name) {
		x.on = p.anyOf(having)
		return x
	}
	x.on = p.newLit()
	for _, on := range having {
		p.add(on.Not(), x.on)
	}
	p.needsOne(nil, x.on, append(having, n.build))
	if v.active != nil {
		p.constrainValue(n, v, x)
	}
	return x
}

// ifBuilt returns the guard for a rule on literals that imply that n is present.
func (n *node) ifBuilt() lit {
	if len(n.options) == 0 {
		return yes
	}
	return n.build
}

// constrainVariants says which definitions count and what they allow.
func (p *problem) constrainVariants(n *node) {
	if n.build == no {
		return
	}
	for _, v := range n.variants {
		if v.active != nil {
			continue
		}
		active := make([]lit, len(v.definitions))
		v.defined, v.single = no, no
		for i, d := range slices.Backward(v.definitions) {
			holds := p.condition(n, n.build, d.When)
			active[i] = p.and(holds, v.defined.Not())
			v.defined = p.or(v.defined, holds)
			if d.When.IsEmpty() {
				v.defined = n.build
			}
			if d.Kind != spec.Multi && v.mayBeMulti() {
				v.single = p.or(v.single, active[i])
			}
		}
		if !v.mayBeMulti() {
			v.single = n.ifBuilt()
		}
		v.active = active
		for _, x := range v.values {
			if v.permits(x.text) {
				p.constrainValue(n, v, x)
			}
		}
		for i, d := range v.definitions {
			p.constrainDefinition(n, v, d, active[i])
		}
	}
}

func (p *problem) constrainValue(n *node, v *variant, x *value) {
	if v.single != no {
		p.exclude(&v.oneValue, v.single, x.on)
	}
	if len(v.definitions) == 0 {
		return
	}
	x.allowed = p.whenActive(v, func(d *recipe.Variant) bool { return permits(d, x.text) })
	x.isDefault = p.whenActive(v, func(d *recipe.Variant) bool {
		return v.defaults == nil && slices.Contains(d.Default, x.text) || slices.Contains(v.defaults, x.text)
	})
	if x.allowed != n.build {
		last := v.definitions[len(v.definitions)-1]
		p.addFor(&cause{last.Pos, func() string { return describeConditionalVariant(n, v, x.text) }},
			x.on.Not(), n.ifBuilt().Not(), x.allowed)
	}
	if !v.mayBeMulti() {
		return
	}
	for _, other := range v.values {
		if other == x {
			break
		}
		if x.text == "none" || other.text == "none" {
			p.add(n.ifBuilt().Not(), x.on.Not(), other.on.Not())
		}
	}
}

// whenActive returns the literal for "the definition that counts passes the test".
func (p *problem) whenActive(v *variant, test func(*recipe.Variant) bool) lit {
	ways := make([]lit, 0, 4)
	for i, d := range v.definitions {
		if test(d) {
			ways = append(ways, v.active[i])
		}
	}
	if len(ways) == len(v.definitions) {
		return v.defined
	}
	return p.anyOf(ways)
}

func (p *problem) constrainDefinition(n *node, v *variant, d *recipe.Variant, active lit) {
	if active == no {
		return
	}
	if !takesAnyValue(d) {
		p.needsOne(nil, active, v.lits())
	}
	p.constrainConditionalValues(n, v, d, active)
	if len(d.DisjointSets) < 2 {
		return
	}
	why := because(d.Pos, "%s takes the values of %s from only one of %v", n.name, v.name, d.DisjointSets)
	sets := exclusion{why: why}
	for _, set := range d.DisjointSets {
		p.exclude(&sets, active, p.anyOf(mapped(set, func(text string) lit { return p.valueOf(n, v.name, text).on })))
	}
}

func (p *problem) constrainConditionalValues(n *node, v *variant, d *recipe.Variant, active lit) {
	for _, listed := range d.Values {
		if listed.When.IsEmpty() {
			continue
		}
		var ways []lit
		for _, other := range d.Values {
			if other.Value == listed.Value {
				ways = append(ways, p.condition(n, n.build, other.When))
			}
		}
		chosen := p.and(active, v.value(listed.Value).on)
		p.needsOne(because(d.Pos, "%s has %s=%s only when %s", n.name, v.name, listed.Value, listed.When), chosen, ways)
		if len(ways) == 1 {
			p.markSet(chosen, n, listed.When)
		}
	}
}

func (v *variant) lits() []lit { return mapped(v.values, func(x *value) lit { return x.on }) }

// closeVariant states the rules that rest on all values and setters being known.
func (p *problem) closeVariant(n *node, v *variant) {
	for _, x := range v.values {
		if isImplicit(v.name) {
			p.needsOne(nil, p.and(x.on, n.ifBuilt()), x.setters)
		}
	}
	for i, d := range v.definitions {
		if takesAnyValue(d) {
			p.needsOne(nil, v.active[i], v.lits())
		}
		if !d.Sticky {
			continue
		}
		why := because(d.Pos, "%s keeps the default of its sticky variant %s unless a spec sets it", n.name, v.name)
		for _, x := range v.values {
			p.needsOne(why, p.and(v.active[i], x.isDefault), append(v.setters(), x.on))
		}
	}
}

func (v *variant) setters() (all []lit) {
	for _, x := range v.values {
		all = append(all, x.setters...)
	}
	return all
}

// chosen returns the definition that counts in a model, or nil, and the values.
func (v *variant) chosen(m sat.Model) (d *recipe.Variant, values []string) {
	if i := slices.IndexFunc(v.active, m.Holds); i >= 0 {
		d = v.definitions[i]
	}
	for _, x := range v.values {
		if m.Holds(x.on) {
			values = append(values, x.text)
		}
	}
	return d, values
}

// invalidChoice returns a clause against the values of n that a validator refuses, or nil.
func invalidChoice(n *node, m sat.Model) (*cause, []lit) {
	for _, v := range n.variants {
		if !v.mayBeMulti() {
			continue
		}
		d, values := v.chosen(m)
		if d == nil || d.Validate == nil || len(values) == 0 {
			continue
		}
		slices.Sort(values)
		if err := d.Validate(values); err != nil {
			clause := []lit{v.active[slices.Index(v.definitions, d)].Not()}
			for _, on := range v.lits() {
				if m.Holds(on) {
					on = on.Not()
				}
				clause = append(clause, on)
			}
			return because(d.Pos, "%s refuses %s=%s: %v", n.name, v.name, strings.Join(values, ","), err), clause
		}
	}
	return nil, nil
}
