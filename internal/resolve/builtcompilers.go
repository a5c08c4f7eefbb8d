package resolve

import (
	"maps"
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// This file says which compilers a search knows, and which others it is asked for.

// A compiler is an external that names its programs, or a finished node whose recipe provides a language.
type compiler struct {
	description string
	languages   []string
	flags       spec.Flags // for all that it builds
	// isLastResort is set for one that is not configured.
	isLastResort bool
}

func (c *compiler) compiles(language string) bool { return slices.Contains(c.languages, language) }

// compilerOf returns nil for an option that is no compiler.
func (w *world) compilerOf(o option) *compiler {
	if o.external == nil {
		if !w.isBuiltCompiler(o.node) {
			return nil
		}
		lacks := func(language string) bool { return !recipe.Provides(w.recipes)(o.node, language, nil) }
		description := o.node.Name + "@" + o.node.Version.String()
		return &compiler{description: description, languages: slices.DeleteFunc(languages(), lacks), isLastResort: true}
	}
	location := &o.external.Location
	if !isCompiler(location) {
		return nil
	}
	lacks := func(language string) bool { return location.Compiler(language) == "" }
	return &compiler{
		description:  o.external.Spec.String(),
		languages:    slices.DeleteFunc(languages(), lacks),
		flags:        configuredFlags(location),
		isLastResort: w.isFallback(o.external),
	}
}

func (w *world) isBuiltCompiler(n *spec.Node) bool {
	return slices.ContainsFunc(w.builtCompilers, func(built *spec.Node) bool { return built.Hash == n.Hash })
}

// addBuiltCompiler offers a hashed node, and what it needs to run.
func (w *world) addBuiltCompiler(n *spec.Node) error {
	w.builtCompilers = append(w.builtCompilers, n)
	for _, needed := range spec.PostOrder(spec.Link|spec.Run, n) {
		if needed.External == nil && (needed == n || !w.isRuntime(needed.Name)) {
			w.withCompilers[needed.Name] = append(w.withCompilers[needed.Name], needed)
		}
	}
	return w.addCompiler(n.Name, func(*recipe.Recipe) *spec.Node { return n })
}

// lacksCompiler reports whether a spec names a package that can compile, and no known compiler matches it.
func (w *world) lacksCompiler(want *spec.Spec) bool {
	if slices.ContainsFunc(w.compilers, func(n *spec.Node) bool { return n.Satisfies(want) }) {
		return false
	}
	r, err := w.recipes.Recipe(want.Name)
	if err != nil || w.notBuildable(r) != "" {
		return false
	}
	return slices.ContainsFunc(r.Provides, func(p recipe.Provision) bool {
		return slices.ContainsFunc(p.Virtuals, func(v *spec.Spec) bool { return isLanguage(v.Name) })
	})
}

// waive has constraints count as met that ask for compilers which are being resolved. Those cannot build themselves.
func (w *world) waive(compilers []*spec.Spec) {
	w.waived = compilers
	if len(compilers) == 0 {
		return
	}
	namesWaived := func(r recipe.Requirement) bool { return slices.ContainsFunc(r.Specs, w.isWaived) }
	w.Packages = maps.Clone(w.Packages)
	for _, language := range languages() {
		if section, ok := w.Packages[language]; ok {
			section.Require = slices.DeleteFunc(slices.Clone(section.Require), namesWaived)
			w.Packages[language] = section
		}
	}
}

func (w *world) isWaived(want *spec.Spec) bool {
	return slices.ContainsFunc(w.waived, func(s *spec.Spec) bool { return mayBe(s, want) }) && w.lacksCompiler(want)
}

// noteEdges remembers what a constraint names after %.
func (p *problem) noteEdges(why *cause, s *spec.Spec) {
	if s == nil {
		return
	}
	for _, e := range s.Edges {
		if e.Direct {
			p.askedFor[why] = appendNew(p.askedFor[why], e.Spec)
		} else {
			p.noteEdges(why, e.Spec)
		}
	}
}

// wantedCompilers lists those that the causes of a clash ask for, and that could be built.
func (p *problem) wantedCompilers(causes []*cause) (wanted []*spec.Spec) {
	for _, why := range causes {
		for _, want := range p.askedFor[why] {
			isListed := slices.ContainsFunc(wanted, func(s *spec.Spec) bool { return s.String() == want.String() })
			if want.Name != "" && !isListed && p.lacksCompiler(want) && !p.isWaived(want) {
				wanted = append(wanted, want)
			}
		}
	}
	return wanted
}

// preferredCompilers lists what the preferences of the configuration name for a language, or after %.
func (o *Options) preferredCompilers() (preferred []*spec.Spec) {
	addEdges := func(section Package) {
		for _, r := range section.Prefer {
			for _, e := range r.Specs[0].Edges {
				if e.Direct {
					preferred = append(preferred, e.Spec)
				}
			}
		}
	}
	addEdges(o.All)
	for _, name := range slices.Sorted(maps.Keys(o.Packages)) {
		addEdges(o.Packages[name])
	}
	for _, language := range languages() {
		for _, r := range o.Packages[language].Prefer {
			preferred = append(preferred, r.Specs[0])
		}
	}
	return slices.DeleteFunc(preferred, func(s *spec.Spec) bool { return s.Name == "" })
}

// hasFinished reports whether a node of a lock or a cache matches a spec, and is no external.
func (o *Options) hasFinished(want *spec.Spec) bool {
	finished := spec.PostOrder(spec.AllTypes, o.Pinned...)
	if o.Reusable != nil {
		finished = append(finished, o.Reusable(want.Name)...)
	}
	return slices.ContainsFunc(finished, func(n *spec.Node) bool { return n.External == nil && n.Satisfies(want) })
}
