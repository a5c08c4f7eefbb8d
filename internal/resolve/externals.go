package resolve

import (
	"cmp"
	"fmt"
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/spec/target"
)

// An External is a package that is installed by other means. One whose
// attributes name compilers provides those languages.
type External struct {
	// Spec has a name and a single version. Its edges name the other externals that it was built with.
	Spec     *spec.Spec
	Location spec.External
	// ID, if set, lets the Dependencies of others name it.
	ID string
	// Dependencies take the place of edges in Spec.
	Dependencies []ExternalDependency
	Pos          recipe.Pos
}

// An ExternalDependency names another external by its ID, or else by a spec that only it matches.
type ExternalDependency struct {
	ID   string
	Spec *spec.Spec
	// Types and Virtuals follow from the dependent's recipe unless they are set.
	Types    spec.DepTypes
	Virtuals []string

	// direct is set for one that is written with %.
	direct bool
}

// dependencies returns what e depends on, in whichever way it says so.
func (e *External) dependencies() []ExternalDependency {
	all := slices.Clip(e.Dependencies)
	for _, edge := range e.Spec.Edges {
		d := ExternalDependency{Spec: edge.Spec, Types: edge.Types, Virtuals: edge.Virtuals, direct: edge.Direct}
		all = append(all, d)
	}
	return all
}

func (e *External) version() spec.Version {
	version, _ := e.Spec.Versions.Single()
	return version
}

func samePlace(a, b *spec.External) bool {
	return a.Prefix == b.Prefix && slices.Equal(a.Modules, b.Modules)
}

// mayBeSamePlace allows for a node whose prefix was found from its modules.
func mayBeSamePlace(a, b *spec.External) bool {
	lacksPrefix := len(a.Modules) > 0 && (a.Prefix == "" || b.Prefix == "")
	return samePlace(a, b) || lacksPrefix && slices.Equal(a.Modules, b.Modules)
}

func (w *world) addExternal(e External) error {
	name := e.Spec.Name
	if _, ok := e.Spec.Versions.Single(); !ok {
		return fmt.Errorf("%s: the external %s needs one version, as in %s@1.2", e.Pos, e.Spec, name)
	}
	i := slices.IndexFunc(w.externals[name], func(other *External) bool {
		return samePlace(&other.Location, &e.Location) && other.Spec.String() == e.Spec.String()
	})
	if i >= 0 {
		return w.addID(e, w.externals[name][i])
	}
	w.externals[name] = append(w.externals[name], &e)
	if err := w.addID(e, &e); err != nil {
		return err
	}
	if !isCompiler(&e.Location) {
		return nil
	}
	return w.addCompiler(name, func(r *recipe.Recipe) *spec.Node { return w.loneNode(&e, r) })
}

// addID lets the ID of e name kept, which is e or an equal external from a higher scope.
func (w *world) addID(e External, kept *External) error {
	if e.ID == "" {
		return nil
	}
	if other := w.externalsByID[e.ID]; other != nil && other != kept {
		return fmt.Errorf("%s: the id %s already names the external %s (%s)", e.Pos, e.ID, other.Spec, other.Pos)
	}
	w.externalsByID[e.ID] = kept
	return nil
}

// describes reports whether n, a node of a lock or a cache, is e as it is configured today.
func (p *problem) describes(e *External, n *spec.Node) bool {
	if n.External == nil || !n.Version.Equal(e.version()) || !mayBeSamePlace(n.External, &e.Location) {
		return false
	}
	for _, stated := range e.Spec.Variants {
		if have, ok := n.Variants.Get(stated.Name); ok && !have.Satisfies(stated) {
			return false
		}
	}
	if !n.Satisfies(&spec.Spec{Flags: e.Spec.Flags, Arch: e.Spec.Arch}) {
		return false
	}
	if len(e.dependencies()) == 0 {
		return true
	}
	today, err := p.externalNode(e)
	return err == nil && hasDependenciesOf(n, today)
}

// hasDependenciesOf reports whether n has all the dependencies of an external.
func hasDependenciesOf(n, external *spec.Node) bool {
	for _, want := range external.Deps {
		found := slices.ContainsFunc(n.Deps, func(have spec.Dep) bool {
			return have.Node.Name == want.Node.Name && have.Node.Version.Equal(want.Node.Version) &&
				have.Node.External != nil && mayBeSamePlace(have.Node.External, want.Node.External)
		})
		if !found {
			return false
		}
	}
	return n.LegacyCompiler().String() == external.LegacyCompiler().String()
}

// externalNode returns the node of an external, with its dependencies.
func (p *problem) externalNode(e *External) (*spec.Node, error) {
	n, started := p.externalNodes[e]
	if n != nil {
		return n, nil
	}
	if started {
		return nil, fmt.Errorf("%s: the external %s depends on itself", e.Pos, e.Spec)
	}
	r, err := p.load(e.Spec.Name)
	if err != nil {
		return nil, err
	}
	n = p.loneNode(e, r)
	p.externalNodes[e] = nil
	for _, d := range e.dependencies() {
		if err := p.attach(n, e, r, d); err != nil {
			delete(p.externalNodes, e)
			return nil, err
		}
	}
	p.externalNodes[e] = n
	return n, nil
}

// attach gives n, the node of e, one of the dependencies that e states. r is e's recipe, or nil.
func (p *problem) attach(n *spec.Node, e *External, r *recipe.Recipe, d ExternalDependency) error {
	other, err := p.findExternal(e, d)
	if err != nil {
		return err
	}
	if other == nil {
		return noteAbsentCompiler(n, e, r, d)
	}
	child, err := p.externalNode(other)
	if err != nil {
		return err
	}
	for _, pinned := range p.pinned[child.Name] {
		if p.describes(other, pinned) {
			child = pinned
		}
	}
	dep := p.inferEdge(n, r, child, d)
	i := slices.IndexFunc(n.Deps, func(have spec.Dep) bool { return have.Node.Name == child.Name })
	switch {
	case i < 0:
		n.Deps = append(n.Deps, dep)
	case n.Deps[i].Node != child:
		return fmt.Errorf("%s: the external %s depends on two externals of %s", e.Pos, e.Spec, child.Name)
	default:
		n.Deps[i].Types |= dep.Types
		n.Deps[i].Virtuals = sortedSet(n.Deps[i].Virtuals, dep.Virtuals)
	}
	return nil
}

// findExternal returns the external that a dependency of e names, or nil if its spec matches none.
func (p *problem) findExternal(e *External, d ExternalDependency) (*External, error) {
	if d.ID != "" {
		if p.externalsByID[d.ID] == nil {
			const unknown = "%s: the external %s depends on the id %s, which no external has"
			return nil, fmt.Errorf(unknown, e.Pos, e.Spec, d.ID)
		}
		return p.externalsByID[d.ID], nil
	}
	var found *External
	for _, other := range p.externals[d.Spec.Name] {
		// Fallback compilers come and go with the request, and an external's hash must not.
		if other == e || p.isFallback(other) || !d.Spec.Versions.Contains(other.version()) {
			continue
		}
		n, err := p.externalNode(other)
		if err != nil {
			return nil, err
		}
		switch {
		case !n.Satisfies(d.Spec):
		case found == nil:
			found = other
		case !found.version().Equal(other.version()) || !samePlace(&found.Location, &other.Location):
			return nil, fmt.Errorf("%s: the external %s depends on %s, which may be %s (%s) or %s (%s); say which",
				e.Pos, e.Spec, d.Spec, found.Spec, found.Pos, other.Spec, other.Pos)
		}
	}
	return found, nil
}

// noteAbsentCompiler deals with a dependency that matches no external. A compiler need not be
// one, as it has done its work, so n only records its name. Any other is an error.
func noteAbsentCompiler(n *spec.Node, e *External, r *recipe.Recipe, d ExternalDependency) error {
	absent := fmt.Errorf("%s: the external %s depends on %s, which matches no external", e.Pos, e.Spec, d.Spec)
	isLibrary := d.Types.Has(spec.Link|spec.Run) || r != nil && slices.ContainsFunc(r.Dependencies,
		func(declared recipe.Dependency) bool { return declared.Spec.Name == d.Spec.Name })
	switch {
	case d.direct && hasOptions(d.Spec):
		return fmt.Errorf("%w; options after %%%s belong to it, so write those of %s first",
			absent, d.Spec.Name, n.Name)
	case !d.direct || isLibrary:
		return absent
	}
	compiler := &spec.Spec{Name: d.Spec.Name, Versions: d.Spec.Versions}
	if version, ok := d.Spec.Versions.Single(); ok {
		compiler.Versions = spec.Exactly(version)
	}
	if earlier := n.LegacyCompiler(); earlier != nil && earlier.String() != compiler.String() {
		return absent
	}
	n.SetLegacyCompiler(compiler)
	return nil
}

// hasOptions reports whether s has variants, flags or an architecture.
func hasOptions(s *spec.Spec) bool {
	return len(s.Variants) > 0 || len(s.Flags) > 0 || s.Arch != spec.Arch{}
}

// inferEdge returns the edge from the external n to child. What d leaves unsaid follows from n's recipe, or nil.
func (p *problem) inferEdge(n *spec.Node, r *recipe.Recipe, child *spec.Node, d ExternalDependency) spec.Dep {
	var types spec.DepTypes
	var virtuals []string
	for i := 0; r != nil && i < len(r.Dependencies); i++ {
		declared := &r.Dependencies[i]
		switch name := declared.Spec.Name; {
		case !n.Satisfies(declared.When):
		case name == child.Name:
			types |= declared.Types &^ spec.Test
		case p.externalProvides(child, name):
			types |= declared.Types &^ spec.Test
			virtuals = append(virtuals, name)
		}
	}
	if types == 0 {
		lacks := func(language string) bool { return child.External.Compiler(language) == "" }
		virtuals = slices.DeleteFunc(languages(), lacks)
	}
	if len(d.Virtuals) > 0 {
		virtuals = d.Virtuals
	}
	usual := spec.Build | spec.Link
	if slices.ContainsFunc(virtuals, isLanguage) {
		usual = spec.Build
	}
	return spec.Dep{Node: child, Types: cmp.Or(d.Types, types, usual), Virtuals: sortedSet(virtuals)}
}

func (p *problem) externalProvides(n *spec.Node, virtual string) bool {
	switch {
	case isLanguage(virtual):
		return n.External.Compiler(virtual) != ""
	case !p.recipes.Has(n.Name):
		return slices.Contains(p.Providers[virtual], n.Name)
	}
	return recipe.Provides(p.recipes)(n, virtual, nil)
}

func sortedSet(lists ...[]string) []string {
	set := slices.Concat(lists...)
	slices.Sort(set)
	return slices.Compact(set)
}

// loneNode returns an external without its dependencies. It has the variants that it states
// and, if it has a recipe, the defaults of the others.
func (w *world) loneNode(e *External, r *recipe.Recipe) *spec.Node {
	host, _ := target.Lookup(w.Arch.Target)
	required := cmp.Or(soleTarget(w.Packages[e.Spec.Name]), soleTarget(w.All))
	n := &spec.Node{
		Name:      e.Spec.Name,
		Namespace: e.Spec.Namespace,
		Version:   e.version(),
		Flags:     e.Spec.Flags,
		External:  new(e.Location),
		Arch: spec.Arch{
			Platform: cmp.Or(e.Spec.Arch.Platform, w.Arch.Platform),
			OS:       cmp.Or(e.Spec.Arch.OS, w.Arch.OS),
			Target:   cmp.Or(e.Spec.Arch.Target, required, host.Family().Name),
		},
	}
	var definitions []recipe.Variant
	if r != nil {
		n.Namespace = cmp.Or(n.Namespace, r.Namespace)
		definitions = r.Variants
	}
	for _, v := range e.Spec.Variants {
		isMulti := func(d recipe.Variant) bool { return d.Name == v.Name && d.Kind == spec.Multi }
		if v.Kind != spec.Bool && len(v.Values) == 1 && !slices.ContainsFunc(definitions, isMulti) {
			v.Kind = spec.Single
		}
		n.Variants = n.Variants.With(concreteVariant(v.Name, v.Kind, v.Values))
	}
	for grown := !w.BareExternals; grown; {
		grown = false
		for _, d := range slices.Backward(definitions) {
			if _, has := n.Variants.Get(d.Name); !has && n.Satisfies(d.When) {
				n.Variants = n.Variants.With(concreteVariant(d.Name, d.Kind, d.Default))
				grown = true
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
