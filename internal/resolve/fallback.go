package resolve

import (
	"maps"
	"slices"

	"rcache/spec"
)

// HasCompiler reports whether some external is a compiler.
func (o *Options) HasCompiler() bool {
	for _, p := range o.Packages {
		if slices.ContainsFunc(p.Externals, func(e External) bool { return isCompiler(&e.Location) }) {
			return true
		}
	}
	return false
}

// AddExternals leaves the choice among them to the usual rules.
func (o *Options) AddExternals(externals []External) {
	packages := make(map[string]Package, len(o.Packages))
	maps.Copy(packages, o.Packages)
	for _, e := range externals {
		p := packages[e.Spec.Name]
		p.Externals = append(slices.Clip(p.Externals), e)
		packages[e.Spec.Name] = p
	}
	o.Packages = packages
}

// AddCompilers makes externals of compilers that were found. Unless a version is preferred
// already, the first of a package is, since that is what its plain name runs.
func (o *Options) AddCompilers(compilers []External) {
	o.AddExternals(compilers)
	for _, e := range compilers {
		if p := o.Packages[e.Spec.Name]; len(p.Versions) == 0 {
			p.Versions = []spec.VersionList{e.Spec.Versions}
			o.Packages[e.Spec.Name] = p
		}
	}
}

// usefulFallbacks returns the fallback compilers that add something: a package of which no compiler
// is declared, or a language that none compiles.
func (o *Options) usefulFallbacks() []External {
	declared := map[string]bool{} // by the names of packages and of languages
	for name, p := range o.Packages {
		for _, e := range p.Externals {
			for _, language := range languages() {
				if e.Location.Compiler(language) != "" {
					declared[name] = true
					declared[language] = true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(o.FallbackCompilers()), func(e External) bool {
		isNew := func(language string) bool { return !declared[language] && e.Location.Compiler(language) != "" }
		return declared[e.Spec.Name] && !slices.ContainsFunc(languages(), isNew)
	})
}

// isFallback reports whether an external is one of the fallback compilers.
func (w *world) isFallback(e *External) bool {
	return slices.ContainsFunc(w.fallbacks, func(fallback External) bool { return fallback.Spec == e.Spec })
}
