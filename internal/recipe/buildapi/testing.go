package buildapi

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/spec"
)

func testFunctions() functions {
	return functions{
		"execute_install_time_tests": runChecks("install"),
		"execute_build_time_tests":   runChecks("build"),
		"cache_extra_test_sources":   withEffects("cache_extra_test_sources", cacheTestSources),
		"test_part":                  withEffects("test_part", newTestPart),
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
		checks, err := in.LookupAttr(builder, phase+"_time_test_callbacks")
		if checks == nil {
			return interp.None, err
		}
		return phaseTests(in, interp.Args{Pos: []interp.Value{builder, interp.Str(phase), checks}})
	}
}

// phaseTests runs the named methods, each of the builder or else of the package.
func phaseTests(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var builder, names interp.Value
	err := in.Unpack("phase_tests", a, "builder", &builder, "phase_name", new(string), "method_names", &names)
	if err != nil {
		return nil, err
	}
	checks, err := Texts(in, names)
	for _, name := range checks {
		check, err := in.LookupAttr(builder, name)
		if check == nil && err == nil {
			check, err = attr(in, builder, "pkg", name)
		}
		if err == nil {
			_, err = in.Call(check)
		}
		if err != nil && !session(in).raised(err, "SkipTest") {
			return nil, err
		}
	}
	return interp.None, err
}

// testSuite gives tests fresh copies of the cached sources and of the folder "test" beside the recipe.
func (p concretePackage) testSuite() (interp.Value, error) {
	if err := p.in.RequireEffects("test_suite"); err != nil {
		return nil, err
	}
	recipeFolder, err := text(p.in, p.self, "package_dir")
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(p.Stage, "tests")
	suite := interp.NewRecord(recordType, interp.Members{"stage": p.Prefix(folder)})
	sources := map[string]string{"cache": string(p.testRoot(p.node)), "data": filepath.Join(recipeFolder, "test")}
	for kind, source := range sources {
		target := filepath.Join(folder, kind)
		suite.Attrs.SetStr("current_test_"+kind+"_dir", p.Prefix(target))
		if !world.IsDir(source) || world.IsDir(target) {
			continue
		}
		if err := (copier{install: true}).tree(source, target); err != nil {
			return nil, err
		}
	}
	return suite, nil
}

// A TestOutcome is the result of a test_ method, or of a test_part within one.
type TestOutcome struct {
	Name    string     `json:"name"`
	Status  TestStatus `json:"status"`
	Message string     `json:"message,omitempty"`
}

// A TestStatus says how a test ended.
type TestStatus string

// The ends of a test.
const (
	Passed  TestStatus = "passed"
	Skipped TestStatus = "skipped"
	Failed  TestStatus = "failed"
)

// A testPart is a block whose failure is recorded, and does not end the test around it.
type testPart struct {
	name       string
	folder     *scope
	firstInner int // where the outcomes of the parts within this one start
}

func newTestPart(in *interp.Interp, a interp.Args) (interp.Value, error) {
	part, folder := &testPart{}, interp.Path(".")
	err := in.Unpack("test_part", a, "pkg", new(interp.Value), "test_name", &part.name, "purpose", new(interp.Value),
		"work_dir?", &folder, "verbose?", new(bool))
	part.folder = inFolder(string(folder), true)
	return part, err
}

func (*testPart) Type() *interp.Class { return scopeType }

func (p *testPart) Enter(in *interp.Interp) (interp.Value, error) {
	_, _ = fmt.Fprintln(in.Stderr, "==>", p.name)
	p.firstInner = len(session(in).outcomes)
	return p.folder.Enter(in)
}

func (p *testPart) Exit(in *interp.Interp, exc *interp.Exception) (bool, error) {
	s := session(in)
	outcome := TestOutcome{Name: p.name, Status: Passed}
	switch {
	case exc != nil && s.raised(exc, "SkipTest"):
		outcome.Status, outcome.Message = Skipped, exc.Message()
	case exc != nil:
		outcome.Status, outcome.Message = Failed, exc.Error()
	case len(s.outcomes) > p.firstInner:
		return true, p.folder.leave(false) // its parts speak for it
	}
	s.outcomes = append(s.outcomes, outcome)
	return true, p.folder.leave(false)
}

// RunTests calls each test_ method of an installed package, in the order of their names.
func (s *Session) RunTests(node *spec.Node) error {
	pkg, err := s.Package(node)
	if err != nil {
		return err
	}
	var names []string
	for _, class := range pkg.Type().MRO {
		if class.Node == nil {
			continue
		}
		for key, member := range class.Attrs.All() {
			if name, _ := interp.AsStr(key); strings.HasPrefix(name, "test_") && interp.IsCallable(member) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		part := &testPart{name: name, folder: inFolder(filepath.Join(s.Stage, "tests"), true)}
		if _, err := part.Enter(s.in); err != nil {
			return err
		}
		var raised *interp.Exception
		if _, err := s.in.CallMethod(pkg, name); err != nil {
			raised = interp.AsException(err)
		}
		if _, err := part.Exit(s.in, raised); err != nil {
			return err
		}
	}
	return nil
}

// TestOutcomes returns the results of the tests that have run.
func (s *Session) TestOutcomes() []TestOutcome { return s.outcomes }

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
		if world.IsDir(source) {
			err = copier{install: true}.tree(source, target)
		} else if err = makeParent(target); err == nil {
			err = copier{}.file(source, target)
		}
		if err != nil {
			return nil, err
		}
	}
	return interp.None, nil
}
