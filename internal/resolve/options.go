package resolve

import (
	"cmp"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/spec/target"
)

// An option is a way to have a node without building it: an external, or a
// node that a lock or a cache holds.
type option struct {
	on       lit
	external *External
	// node is nil for an external until its recipe is loaded.
	node   *spec.Node
	pinned bool
}

func (o *option) isExternal() bool { return o.external != nil || o.node.External != nil }

func (o *option) version() spec.Version {
	if o.external == nil {
		return o.node.Version
	}
	version, _ := o.external.Spec.Versions.Single()
	return version
}

// is reports whether the option stands for a hashed node.
func (o *option) is(n *spec.Node) bool {
	if e := o.external; e != nil {
		return n.External != nil && n.Version.Equal(o.version()) &&
			n.External.Prefix == e.Location.Prefix && slices.Equal(n.External.Modules, e.Location.Modules)
	}
	return o.node.Hash == n.Hash
}

func (p *problem) optionsFor(name string) []option {
	options := externalOptions(p.externals[name])
	known := func(n *spec.Node) int {
		return slices.IndexFunc(options, func(o option) bool { return o.is(n) })
	}
	for _, n := range p.pinned[name] {
		if i := known(n); i >= 0 {
			options[i].node, options[i].pinned = n, true
		} else {
			options = append(options, option{node: n, pinned: true})
		}
	}
	// A runtime is cheap to build, and has to suit the compiler at hand.
	if p.Reusable == nil || p.isRuntime(name) {
		return options
	}
	byHash := func(a, b *spec.Node) int { return strings.Compare(a.Hash, b.Hash) }
	for _, n := range slices.SortedFunc(slices.Values(p.Reusable(name)), byHash) {
		if n.External == nil && p.runsHere(n) && known(n) < 0 {
			options = append(options, option{node: n})
		}
	}
	return options
}

func externalOptions(externals []External) []option {
	options := make([]option, len(externals))
	for i := range externals {
		options[i].external = &externals[i]
	}
	return options
}

// runsHere reports whether a binary suits the machine. Where libc is a node,
// its version decides rather than the name of the OS.
func (p *problem) runsHere(n *spec.Node) bool {
	built, _ := target.Lookup(n.Arch.Target)
	_, developed := n.Variants.Get("dev_path")
	if developed || n.Arch.Platform != p.arch.Platform ||
		!slices.ContainsFunc(p.targets, func(t *target.Target) bool { return t.Runs(built) }) {
		return false
	}
	for _, d := range n.Deps {
		if p.Libc != nil && slices.Contains(d.Virtuals, libcVirtual) {
			host, _ := p.Libc.Spec.Versions.Single()
			return d.Node.Name == p.Libc.Spec.Name && d.Node.Version.Compare(host) <= 0
		}
	}
	return n.Arch.OS == p.arch.OS
}

// offer makes a present node one of the options, or else built.
func (p *problem) offer(n *node, options []option, buildable bool) {
	count := len(options)
	if buildable {
		count++
	}
	var why *cause
	if count == 0 {
		why = &cause{say: func() string { return p.describeMissing(n.name) }}
	}
	ways := p.pick(why, n.present.on, count)
	for i, o := range options {
		o.on = ways[i]
		n.options = append(n.options, &o)
	}
	if buildable {
		n.build = ways[count-1]
	}
}

// detect looks for externals for a node that has nothing else to be.
func (p *problem) detect(n *node) {
	if n.build != no || len(n.options) > 0 || n.detected {
		return
	}
	n.detected = true
	var found []External
	if p.Detect != nil {
		found = p.Detect(n.name)
	}
	p.offer(n, externalOptions(found), false)
}

// completeOptions finishes the externals of n, now that its recipe is loaded.
func (p *problem) completeOptions(n *node) {
	p.detect(n)
	for _, o := range n.options {
		if o.node == nil {
			o.node = p.externalNode(*o.external, n.recipe)
		}
	}
	if n.build == no {
		return
	}
	if section := p.notBuildable(n.recipe); section != "" {
		p.addFor(&cause{inConfig(), func() string { return describeUnbuildable(n, section) }}, n.build.Not())
	}
}

// externalNode gives an external the variants that it states and, if it has a
// recipe, the defaults of the others.
func (w *world) externalNode(e External, r *recipe.Recipe) *spec.Node {
	host, _ := target.Lookup(w.Arch.Target)
	version, _ := e.Spec.Versions.Single()
	n := &spec.Node{
		Name:      e.Spec.Name,
		Namespace: e.Spec.Namespace,
		Version:   version,
		Flags:     e.Spec.Flags,
		External:  &e.Location,
		Arch: spec.Arch{
			Platform: cmp.Or(e.Spec.Arch.Platform, w.Arch.Platform),
			OS:       cmp.Or(e.Spec.Arch.OS, w.Arch.OS),
			Target:   cmp.Or(e.Spec.Arch.Target, soleTarget(w.Packages[e.Spec.Name]), soleTarget(w.All), host.Family().Name),
		},
	}
	var definitions []recipe.Variant
	if r != nil {
		n.Namespace, definitions = cmp.Or(n.Namespace, r.Namespace), r.Variants
	}
	for _, v := range e.Spec.Variants {
		if v.Kind != spec.Bool && len(v.Values) == 1 && !slices.ContainsFunc(definitions, func(d recipe.Variant) bool {
			return d.Name == v.Name && d.Kind == spec.Multi
		}) {
			v.Kind = spec.Single
		}
		n.Variants = n.Variants.With(concreteVariant(v.Name, v.Kind, v.Values))
	}
	for grown := true; grown; {
		grown = false
		for _, d := range slices.Backward(definitions) {
			if _, has := n.Variants.Get(d.Name); !has && n.Satisfies(d.When) {
				n.Variants, grown = n.Variants.With(concreteVariant(d.Name, d.Kind, d.Default)), true
			}
		}
	}
	return n
}

// soleTarget returns the one target that a section requires, or "". Spack gives it
// to externals, and reuses nothing that depends on one with another.
func soleTarget(section Package) string {
	var names []string
	for _, r := range section.Require {
		if len(r.Specs) == 1 && r.When.IsEmpty() {
			if t, known := target.Lookup(r.Specs[0].Arch.Target); known {
				names = append(names, t.Name)
			}
		}
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

func concreteVariant(name string, kind spec.VariantKind, values []string) spec.Variant {
	switch {
	case kind == spec.Multi || len(values) != 1:
		return spec.MultiVariant(name, values...)
	case kind == spec.Bool:
		return spec.BoolVariant(name, values[0] == "true")
	}
	return spec.SingleVariant(name, values[0])
}

// where returns the literal for "n is built and built holds, or it is an option that fits".
func (p *problem) where(n *node, built lit, fits func(*option) bool) lit {
	if len(n.options) == 0 {
		return built
	}
	var ways []lit
	for _, o := range n.options {
		if fits(o) {
			ways = append(ways, o.on)
		}
	}
	if len(ways) == len(n.options) && (built == yes || n.build == no) {
		return yes
	}
	return p.anyOf(append(ways, p.and(n.build, built)))
}

// addReusedEdges makes a reused node bring along what it links to and runs. Its
// runtimes stay out of the search, so that new nodes can have newer ones.
func (p *problem) addReusedEdges(n *node) {
	for _, o := range n.options {
		for _, d := range o.node.Deps {
			switch name := d.Node.Name; {
			case !d.Types.Has(spec.Link|spec.Run) || p.isLibc(name):
			case p.isRuntime(name):
				p.needRuntime(o, d.Node)
			default:
				p.addReusedEdge(n, o, d)
			}
		}
	}
}

func (p *problem) needRuntime(o *option, runtime *spec.Node) {
	versions, _ := spec.NewRange(runtime.Version, spec.Version{}) // An open range is never empty.
	why := because(recipe.Pos{}, "%s needs %s@%s", o.node.Short(), runtime.Name, versions)
	for _, n := range p.family(runtime.Name) {
		p.impose(why, p.and(o.on, n.present.on), n, &spec.Spec{Versions: versions}, lenient)
	}
}

func (p *problem) addReusedEdge(n *node, o *option, d spec.Dep) {
	// That a cache has no way out of a clash goes without saying, unless its node was asked for.
	var why *cause
	if n.build == no || p.asksForHash {
		why = &cause{say: func() string { return o.node.Short() + " was built with " + d.Node.Short() }}
	}
	var ways []lit
	for _, child := range p.family(d.Node.Name) {
		p.detect(child)
		i := slices.IndexFunc(child.options, func(c *option) bool { return c.is(d.Node) })
		if i < 0 {
			continue
		}
		on := p.and(o.on, child.options[i].on)
		ways = append(ways, on)
		p.connect(n, way{child, on}, on)
		for _, name := range d.Virtuals {
			if v := p.virtual(name); v != nil && !isLanguage(name) && v.providedBy(child) != no {
				p.feed(nil, v.used, on)
				p.addFor(why, on.Not(), v.providedBy(child))
			}
		}
	}
	p.needsOne(why, o.on, ways)
}
