package buildapi

import (
	"path/filepath"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/spec"
)

// metadataFolder is where a prefix holds what is about the package and not part of it.
const metadataFolder = ".spack"

// A concretePackage is a package together with its node.
type concretePackage struct {
	*Session
	self interp.Value
	node *spec.Node
}

func packageProperty(get func(concretePackage) (interp.Value, error)) interp.Value {
	return interp.Getter(func(in *interp.Interp, self interp.Value) (interp.Value, error) {
		node, err := nodeOf(in, self)
		if err != nil {
			return nil, err
		}
		return get(concretePackage{session(in), self, node})
	})
}

// packageDefault is a packageProperty that a recipe may also assign to.
func packageDefault(get func(concretePackage) (interp.Value, error)) interp.Value {
	return &overridable{packageProperty(get)}
}

type overridable struct{ property interp.Value }

func (*overridable) Type() *interp.Class { return forwardType }

func (o *overridable) Get(in *interp.Interp, self interp.Value, owner *interp.Class) (interp.Value, error) {
	return in.Bind(o.property, self, owner)
}

func packageMembers() interp.Members {
	nothing := interp.Method(func(*interp.Interp, interp.Value, interp.Args) (interp.Value, error) {
		return interp.None, nil
	})
	tester := interp.NewRecord(recordType, interp.Members{"phase_tests": interp.NewBuiltin("phase_tests", phaseTests)})
	return interp.Members{
		"parallel":               interp.True,
		"transitive_rpaths":      interp.True,
		"run_tests":              interp.False,
		"test_requires_compiler": interp.False,
		"keep_werror":            interp.None,
		"sanity_check_is_file":   interp.NewList(),
		"sanity_check_is_dir":    interp.NewList(),
		"flag_handler":           flagRoutes()["inject_flags"],

		"setup_run_environment":           nothing,
		"setup_dependent_run_environment": nothing,
		"setup_dependent_package":         nothing,
		"do_fetch":                        nothing,
		"do_stage":                        interp.Method(doStage),
		"flags_to_build_system_args":      interp.Method(refuseBuildSystemFlags),

		"_if_make_target_execute":  ifTarget("make", "GNUmakefile", "makefile", "Makefile"),
		"_if_ninja_target_execute": ifTarget("ninja", "build.ninja"),
		"test_suite":               packageDefault(concretePackage.testSuite),
		"tester":                   tester,

		"stage": packageDefault(concretePackage.stage),
		"home": packageDefault(func(p concretePackage) (interp.Value, error) {
			return p.in.GetAttr(p.self, "prefix")
		}),
		"compiler": packageDefault(concretePackage.compiler),
		"command":  packageDefault(concretePackage.command),
		"libs":     packageDefault(concretePackage.libs),
		"headers":  packageDefault(concretePackage.headers),
		"metadata_dir": packageDefault(func(p concretePackage) (interp.Value, error) {
			return p.below(p.node, metadataFolder), nil
		}),
		"rpath": packageDefault(func(p concretePackage) (interp.Value, error) {
			return interp.StrList(p.rpath()), nil
		}),
		"rpath_args": packageDefault(func(p concretePackage) (interp.Value, error) {
			return interp.Str("-Wl,-rpath," + strings.Join(p.rpath(), " -Wl,-rpath,")), nil
		}),
		"cmake_prefix_paths": packageDefault(func(p concretePackage) (interp.Value, error) {
			return interp.NewList(p.Prefix(p.Location(p.node))), nil
		}),
		"global_license_dir":  packageDefault(concretePackage.licenseFolder),
		"global_license_file": packageDefault(concretePackage.licenseFile),
		"builder": packageDefault(func(p concretePackage) (interp.Value, error) {
			return p.builderObject(p.node)
		}),
	}
}

// Location returns a node's prefix.
func (s *Session) Location(node *spec.Node) string {
	switch {
	case node.External != nil && node.External.Prefix != "":
		return node.External.Prefix
	case s.PrefixOf == nil:
		return ""
	default:
		return s.PrefixOf(node)
	}
}

func (s *Session) below(node *spec.Node, path ...string) interp.Str {
	return interp.Str(filepath.Join(s.Location(node), filepath.Join(path...)))
}

func (p concretePackage) command() (interp.Value, error) {
	home, err := text(p.in, p.self, "home")
	if err != nil {
		return nil, err
	}
	program := filepath.Join(home, "bin", p.node.Name)
	if !world.IsExecutable(program) {
		return nil, interp.RuntimeError.Errorf("%s has no command: %s is not a program", p.node.Name, program)
	}
	return newExecutable(program), nil
}

// libs finds the library that is named after the package.
func (p concretePackage) libs() (interp.Value, error) {
	home, err := text(p.in, p.self, "home")
	if err != nil {
		return nil, err
	}
	name := "lib" + strings.ReplaceAll(strings.TrimPrefix(p.node.Name, "lib"), "-", "?")
	suffixes := []string{librarySuffix(true), librarySuffix(false)}
	if shared, ok := p.node.Variants.Get("shared"); ok && shared.Kind == spec.Bool {
		suffixes = []string{librarySuffix(shared.Enabled())}
	}
	if found := librariesIn(p.in, home, []string{name}, anyDepth, suffixes...); len(found) > 0 {
		return newFileList(libraryListType, found), nil
	}
	return nil, raise(p.in, "NoLibrariesError", "%s has no library %s under %s", p.node.Name, name, home)
}

func (p concretePackage) headers() (interp.Value, error) {
	home, err := text(p.in, p.self, "home")
	if err != nil {
		return nil, err
	}
	include := filepath.Join(home, "include")
	if found := headersIn(p.in, include, []string{"*"}, anyDepth); len(found) > 0 {
		return newFileList(headerListType, found), nil
	}
	return nil, raise(p.in, "NoHeadersError", "%s has no headers under %s", p.node.Name, include)
}

func (p concretePackage) licenseFolder() (interp.Value, error) {
	if p.Licenses == "" {
		const format = "%s needs a licence file; set config:license_dir to the folder that holds %[1]s/FILE"
		return nil, raise(p.in, "InstallError", format, p.node.Name)
	}
	return interp.Str(p.Licenses), nil
}

// licenseFile is where the site keeps the first of the recipe's license_files, or None if it names none.
func (p concretePackage) licenseFile() (interp.Value, error) {
	files, err := p.firstOf(p.self, "license_files")
	if len(files) == 0 {
		return interp.None, err
	}
	folder, err := text(p.in, p.self, "global_license_dir")
	return interp.Str(filepath.Join(folder, p.node.Name, filepath.Base(files[0]))), err
}

func (p concretePackage) rpath() []string {
	folders := []string{string(p.below(p.node, "lib")), string(p.below(p.node, "lib64"))}
	for _, name := range []string{"lib", "lib64"} {
		for _, dep := range p.node.Direct(spec.Link) {
			if folder := string(p.below(dep, name)); world.IsDir(folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// flagRoutes are the flag handlers that send all flags one way: to the wrapper, the environment or
// the build system. They are called with a package in front of (name, flags), or without.
func flagRoutes() map[string]interp.Value {
	routes := map[string]interp.Value{}
	for i, name := range []string{"inject_flags", "env_flags", "build_system_flags"} {
		routes[name] = interp.NewBuiltin(name, func(_ *interp.Interp, a interp.Args) (interp.Value, error) {
			args := allArguments(a)
			if len(args) < 2 {
				return nil, interp.TypeError.Errorf("%s() takes a name and flags", name)
			}
			routed := interp.Tuple{interp.None, interp.None, interp.None}
			routed[i] = args[len(args)-1]
			return routed, nil
		})
	}
	return routes
}

func refuseBuildSystemFlags(in *interp.Interp, pkg interp.Value, a interp.Args) (interp.Value, error) {
	var flags *interp.Dict
	if err := in.Unpack("flags_to_build_system_args", a, "flags", &flags); err != nil {
		return nil, err
	}
	for kind, words := range flags.All() {
		if n, _ := in.Len(words); n > 0 {
			const format = "the build system of %s cannot take %v as arguments"
			return nil, interp.NotImplementedError.Errorf(format, interp.TypeName(pkg), kind)
		}
	}
	return interp.None, nil
}

// stage is the package's own stage. As a sequence it holds that, and then those of the resources.
func (p concretePackage) stage() (interp.Value, error) {
	describe := func(path, source, archive string) *interp.Instance {
		stage := interp.NewRecord(recordType, interp.Members{
			"name": interp.Str(filepath.Base(path)), "path": interp.Str(path),
			"source_path": interp.Str(source), "archive_file": interp.None,
		})
		if archive != "" {
			stage.Attrs.SetStr("archive_file", interp.Str(archive))
		}
		return stage
	}
	own := describe(p.Stage, p.Source, p.Archive)
	stages := interp.Tuple{own}
	for _, resource := range p.Resources {
		folder := filepath.Dir(resource.Archive)
		stage := describe(folder, folder, resource.Archive)
		stage.Attrs.SetStr("resource", interp.NewRecord(recordType, interp.Members{"name": interp.Str(resource.Name)}))
		stages = append(stages, stage)
	}
	return &interp.Instance{Class: stageType, Base: stages, Attrs: own.Attrs}, nil
}

// doStage is what a recipe's own do_stage reaches through super(). The source is there already,
// but a recipe may refuse to be built in do_fetch.
func doStage(in *interp.Interp, pkg interp.Value, _ interp.Args) (interp.Value, error) {
	node, err := nodeOf(in, pkg)
	if err != nil {
		return nil, err
	}
	if node != session(in).Staged {
		const format = "rcache cannot stage the source of %s in another package's build"
		return nil, interp.Unsupported.Errorf(format, node.Name)
	}
	return in.CallMethod(pkg, "do_fetch", interp.False)
}

var stageType = interp.NewType("Stage", interp.TupleType)

// PackageAttr returns an attribute of a node's package.
func (s *Session) PackageAttr(node *spec.Node, name string) (interp.Value, error) {
	pkg, err := s.Package(node)
	if err != nil {
		return nil, err
	}
	return s.in.GetAttr(pkg, name)
}

// PackageText is PackageAttr for text. None gives "".
func (s *Session) PackageText(node *spec.Node, name string) (string, error) {
	v, err := s.PackageAttr(node, name)
	if err != nil {
		return "", err
	}
	return text(s.in, v)
}

// PackageFlag is PackageAttr for a truth value.
func (s *Session) PackageFlag(node *spec.Node, name string) (bool, error) {
	v, err := s.PackageAttr(node, name)
	if err != nil {
		return false, err
	}
	return s.in.Truth(v)
}

// CallPackage calls a method of a node's package.
func (s *Session) CallPackage(node *spec.Node, name string, args ...interp.Value) (interp.Value, error) {
	method, err := s.PackageAttr(node, name)
	if err != nil {
		return nil, err
	}
	return s.in.Call(method, args...)
}

// Folders returns the folders of a node's "libs" or "headers". A recipe says in several ways that it has none.
func (s *Session) Folders(node *spec.Node, list string) ([]string, error) {
	folders, err := attr(s.in, s.Spec(node), list, "directories")
	foundNone := s.raised(err, "NoLibrariesError") || s.raised(err, "NoHeadersError")
	if foundNone || interp.IsError(err, interp.AttributeError) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Texts(s.in, folders)
}
