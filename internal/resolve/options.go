package resolve

import (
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
	return o.external.version()
}

// standsFor reports whether an option stands for a finished node.
func (p *problem) standsFor(o *option, n *spec.Node) bool {
	switch {
	case o.external == nil:
		return n.Hash != "" && o.node.Hash == n.Hash
	case n.Hash == "":
		return p.externalNodes[o.external] == n
	}
	return p.describes(o.external, n)
}

func (p *problem) optionsFor(name string) []option {
	options := externalOptions(p.externals[name])
	known := func(n *spec.Node) int {
		return slices.IndexFunc(options, func(o option) bool { return p.standsFor(&o, n) })
	}
	for _, n := range p.pinned[name] {
		if i := known(n); i >= 0 {
			options[i].node = n
			options[i].pinned = true
		} else {
			options = append(options, option{node: n, pinned: true})
		}
	}
	for _, n := range p.withCompilers[name] {
		if known(n) < 0 {
			options = append(options, option{node: n})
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

func externalOptions(externals []*External) []option {
	return mapped(externals, func(e *External) option { return option{external: e} })
}

// runsHere reports whether a binary suits the machine. Where libc is a node,
// its version decides rather than the name of the OS.
func (p *problem) runsHere(n *spec.Node) bool {
	built, _ := target.Lookup(n.Arch.Target)
	if n.DevPath() != "" || n.Arch.Platform != p.arch.Platform || !p.hostRuns(built) ||
		!slices.ContainsFunc(p.targets, func(t *target.Target) bool { return t.Runs(built) }) {
		return false
	}
	for _, d := range n.Deps {
		if p.Libc != nil && slices.Contains(d.Virtuals, libcVirtual) {
			return d.Node.Name == p.Libc.Spec.Name && d.Node.Version.Compare(p.Libc.version()) <= 0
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
	var found []*External
	if p.Detect != nil {
		found = mapped(p.Detect(n.name), func(e External) *External { return &e })
	}
	p.offer(n, externalOptions(found), false)
}

// completeOptions finishes the externals of n, now that its recipe is loaded.
func (p *problem) completeOptions(n *node) error {
	p.detect(n)
	for _, o := range n.options {
		if o.node != nil {
			continue
		}
		made, err := p.externalNode(o.external)
		if err != nil {
			return err
		}
		o.node = made
	}
	if n.build == no {
		return nil
	}
	if section := p.notBuildable(n.recipe); section != "" {
		p.addFor(&cause{inConfig(), func() string { return describeUnbuildable(n, section) }}, n.build.Not())
	}
	return nil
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

// addReusedEdges makes an option bring along what it links to and runs. Its
// runtimes stay out of the search, so that new nodes can have newer ones.
func (p *problem) addReusedEdges(n *node) {
	for _, o := range n.options {
		for _, d := range o.node.Deps {
			switch name := d.Node.Name; {
			case !d.Types.Has(spec.Link|spec.Run) || p.isLibc(name):
			case p.isRuntime(name) && n.compiler != nil: // what it compiles does not load its libraries
			case p.isRuntime(name):
				p.needRuntime(o, d.Node)
			default:
				p.addReusedEdge(n, o, d)
			}
		}
	}
}

// needRuntime keeps the graph's runtime, if it has one, fit for an option that was built with the given one.
func (p *problem) needRuntime(o *option, runtime *spec.Node) {
	versions, _ := spec.NewRange(runtime.Version, spec.Version{}) // An open range is never empty.
	why := because(recipe.Pos{}, "%s needs %s@%s", o.node.Short(), runtime.Name, versions)
	for _, n := range p.family(runtime.Name) {
		guard := p.and(o.on, n.present.on)
		p.impose(why, guard, n, &spec.Spec{Versions: versions}, imposed)
		if compilerFor(o.node, "fortran") != nil {
			p.later(n, func() { p.keepFortranABI(guard, n, o, runtime) })
		}
	}
}

// keepFortranABI has new Fortran code use the same release of the Fortran library as an option
// does. The recipe of n, the graph's runtime, says which of its versions provide that.
func (p *problem) keepFortranABI(guard lit, n *node, o *option, runtime *spec.Node) {
	if n.recipe == nil {
		return
	}
	for _, provision := range n.recipe.Provides {
		library := provision.Virtuals[0]
		if len(library.Versions) == 0 || provision.When.IsEmpty() || !runtime.Satisfies(provision.When) {
			continue
		}
		why := because(provision.Pos, "%s uses %s, so other Fortran code must too", o.node.Short(), library)
		p.impose(why, p.and(guard, p.virtual("fortran").used.on), n, provision.When, imposed)
	}
}

func (p *problem) addReusedEdge(n *node, o *option, d spec.Dep) {
	// That a cache has no way out of a clash goes without saying, unless its node was asked for.
	var why *cause
	if n.build == no || p.asksForHash || o.external != nil {
		why = &cause{say: func() string { return o.node.Short() + " was built with " + d.Node.Short() }}
	}
	guard := o.on
	if n.compiler != nil && !d.Types.Has(spec.Run) {
		// As in Spack, a compiler that only compiles does not force its libraries on the graph.
		if n.asLibrary == no {
			n.asLibrary = p.newLit()
		}
		guard = p.and(guard, n.asLibrary)
	}
	var ways []lit
	for _, child := range p.family(d.Node.Name) {
		p.detect(child)
		i := slices.IndexFunc(child.options, func(c *option) bool { return p.standsFor(c, d.Node) })
		if i < 0 {
			continue
		}
		on := p.and(guard, child.options[i].on)
		ways = append(ways, on)
		p.connect(n, way{child, on}, on)
		for _, name := range d.Virtuals {
			if v := p.virtual(name); v != nil && !isLanguage(name) && v.providedBy(child) != no {
				p.feed(nil, v.used, on)
				p.addFor(why, on.Not(), v.providedBy(child))
			}
		}
	}
	p.needsOne(why, guard, ways)
}

// noteUseAsLibrary makes n.asLibrary hold when it must.
func (p *problem) noteUseAsLibrary(n *node) {
	if n.asLibrary == no {
		return
	}
	p.add(n.root.Not(), n.asLibrary)
	for _, e := range n.incoming {
		p.add(e.runtime.Not(), n.asLibrary)
	}
}
