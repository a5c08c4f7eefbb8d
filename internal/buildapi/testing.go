package buildapi

import (
	"path/filepath"

	"rcache/internal/python/interp"
	"rcache/spec"
)

func testFunctions() functions {
	return functions{
		"execute_install_time_tests": runChecks("install"),
		"execute_build_time_tests":   runChecks("build"),
		"cache_extra_test_sources":   withEffects("cache_extra_test_sources", cacheTestSources),
		"install_test_root": ofNode(func(s *Session, node *spec.Node) (interp.Value, error) {
			return s.testRoot(node), nil
		}),
	}
}

func (s *Session) testRoot(node *spec.Node) interp.Str { return s.below(node, metadataFolder, "test") }

// runChecks returns the callback that runs a builder's checks of a phase, if tests are wanted.
func runChecks(phase string) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		var builder interp.Value
		if err := in.Unpack("phase checks", a, "builder", &builder); err != nil {
			return nil, err
		}
		if wanted, err := attr(in, builder, "pkg", "run_tests"); err != nil || wanted != interp.True {
			return interp.None, err
		}
		checks, err := session(in).firstOf(builder, phase+"_time_test_callbacks")
		for _, check := range checks {
			if _, err := in.CallMethod(builder, check); err != nil {
				return nil, err
			}
		}
		return interp.None, err
	}
}

// cacheTestSources keeps files of the source in the prefix, for the tests of the installed package.
func cacheTestSources(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var pkg, sources interp.Value
	if err := in.Unpack("cache_extra_test_sources", a, "pkg", &pkg, "srcs", &sources); err != nil {
		return nil, err
	}
	node, err := nodeOf(in, pkg)
	if err != nil {
		return nil, err
	}
	names, err := Texts(in, sources)
	if err != nil {
		return nil, err
	}
	s := session(in)
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return nil, raise(in, "InstallError", "the test source %s is not a path within the source folder", name)
		}
		source, target := filepath.Join(s.Source, name), filepath.Join(string(s.testRoot(node)), name)
		if IsDir(source) {
			err = copier{install: true}.tree(source, target)
		} else if err = makeParent(target); err == nil {
			_, err = copier{}.file(source, target)
		}
		if err != nil {
			return nil, err
		}
	}
	return interp.None, nil
}
