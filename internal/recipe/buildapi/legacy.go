package buildapi

import (
	"os"

	"rcache/internal/python/interp"
	"rcache/internal/recipe/pkgapi"
)

// legacyNames are what recipes took from the insides of Spack 0.x.
func legacyNames() map[string]pkgapi.Lazy {
	const module = "spack.build_environment."
	return map[string]pkgapi.Lazy{
		module + "dso_suffix":         constant(interp.Str("so")),
		module + "stat_suffix":        constant(interp.Str("a")),
		module + "optimization_flags": constant(interp.NewBuiltin("optimization_flags", optimizationFlags)),
		"preserve_environment":        constant(interp.NewBuiltin("preserve_environment", preserveEnvironment)),
	}
}

// legacyMembers are attributes of a package that are no longer part of the API.
func legacyMembers() interp.Members {
	return interp.Members{
		// Logs stay out of the prefix, so there is no such file.
		"install_log_path": packageDefault(func(p concretePackage) (interp.Value, error) {
			return p.below(p.node, metadataFolder, "spack-build-out.txt.gz"), nil
		}),
		"phases":                 defaultPhases{},
		"wrapped_package_object": packageDefault(func(p concretePackage) (interp.Value, error) { return p.self, nil }),
		"install_test_root": packageDefault(func(p concretePackage) (interp.Value, error) {
			return p.testRoot(p.node), nil
		}),
		"cache_extra_test_sources": packageDefault(func(p concretePackage) (interp.Value, error) {
			fn, err := p.Name("cache_extra_test_sources")
			return &interp.BoundMethod{Self: p.self, Func: fn}, err
		}),
	}
}

// defaultPhases is the phases of a base class, as in CMakePackage.phases + ["more"]. A package has none of its own.
type defaultPhases struct{}

func (defaultPhases) Type() *interp.Class { return forwardType }

func (defaultPhases) Get(in *interp.Interp, pkg interp.Value, class *interp.Class) (interp.Value, error) {
	s := session(in)
	if _, err := s.builderClasses(); err != nil {
		return nil, err
	}
	systems, err := s.firstOf(class, "default_buildsystem", "legacy_buildsystem")
	if err != nil {
		return nil, err
	}
	if pkg != nil || len(systems) == 0 || s.systems[systems[0]] == nil {
		return nil, interp.AttributeError.Errorf("'%s' has no attribute 'phases'", class.Name)
	}
	phases, err := s.firstOf(s.systems[systems[0]], "phases")
	return interp.StrList(phases), err
}

func optimizationFlags(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var compiler, cpu interp.Value
	if err := in.Unpack("optimization_flags", a, "compiler", &compiler, "target", &cpu); err != nil {
		return nil, err
	}
	return microarchitectureFlagsFromTarget(in, interp.Args{Pos: []interp.Value{cpu, compiler}})
}

// preserveEnvironment undoes what a block does to some variables.
func preserveEnvironment(in *interp.Interp, a interp.Args) (interp.Value, error) {
	names, err := in.ToStrs(a.Pos)
	if err != nil {
		return nil, err
	}
	var current interp.Args
	for _, name := range names {
		kw := interp.KwArg{Name: name, Value: interp.None}
		if value, ok := os.LookupEnv(name); ok {
			kw.Value = interp.Str(value)
		}
		current.Kw = append(current.Kw, kw)
	}
	return setEnv(in, current)
}
