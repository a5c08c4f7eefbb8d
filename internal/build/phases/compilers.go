package phases

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/build/wrapper"
	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
	"rcache/spec/target"
)

func (b *build) wrapperRoot() string { return filepath.Join(b.Stage, "wrapper") }

func (b *build) wrapperFor(node *spec.Node, driver buildapi.Driver) string {
	family := ""
	if compiler := buildapi.Compiler(node, driver.Language); compiler != nil {
		family = compiler.Name
	}
	return filepath.Join(b.wrapperRoot(), wrapper.Link(family, driver.Language))
}

func (b *build) wrapperLanguages() (map[string]string, error) {
	languages := map[string]string{}
	for _, folder := range b.wrapperFolders {
		links, err := world.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, link := range links {
			language := wrapper.Language(link.Name)
			if !link.Type.IsDir() && buildapi.Compiler(b.root, language) != nil {
				languages[filepath.Join(folder, link.Name)] = language
			}
		}
	}
	return languages, nil
}

// builtCompilers returns what [Result.Compilers] holds.
func (b *build) builtCompilers() (map[string]string, error) {
	programs := map[string]string{}
	for _, driver := range buildapi.Drivers() {
		compiler := buildapi.Compiler(b.root, driver.Language)
		if compiler == nil || compiler.External != nil {
			continue
		}
		program, err := b.PackageText(compiler, driver.Attribute)
		if err != nil {
			return nil, err
		}
		if below, isInside := strings.CutPrefix(filepath.Clean(program), b.Location(compiler)+"/"); isInside {
			program = "./" + below
		}
		programs[driver.Language] = program
	}
	return programs, nil
}

func (b *build) setCompilerGlobals(node *spec.Node) error {
	globals, err := b.Globals(node)
	if err != nil {
		return err
	}
	for _, driver := range buildapi.Drivers() {
		globals.Set("spack_"+strings.ToLower(driver.Variable), interp.Str(b.wrapperFor(node, driver)))
	}
	return nil
}

// setCompilers puts the wrapper in front of the compiler of each language that the package uses.
func (b *build) setCompilers() error {
	var compilers []*spec.Node
	for _, driver := range buildapi.Drivers() {
		compiler := buildapi.Compiler(b.root, driver.Language)
		if compiler == nil {
			continue
		}
		if err := b.setDriver(driver, compiler); err != nil {
			return err
		}
		if !slices.Contains(compilers, compiler) {
			compilers = append(compilers, compiler)
		}
	}
	if compilers == nil {
		return nil
	}
	// CMake tries out the C compiler even for a project that is all C++.
	if buildapi.Compiler(b.root, "c") == nil {
		program, err := b.PackageText(compilers[0], "cc")
		if err != nil {
			return err
		}
		b.set("SPACK_CC", buildapi.Located(program))
	}
	var extra, implicit []string
	for _, compiler := range compilers {
		folders, err := b.ImplicitRPaths(compiler)
		if err != nil {
			return err
		}
		extra, implicit = append(extra, buildapi.ExtraRPaths(compiler)...), append(implicit, folders...)
	}
	b.setList("SPACK_COMPILER_EXTRA_RPATHS", extra)
	b.setList("SPACK_COMPILER_IMPLICIT_RPATHS", implicit)
	wanted, unwanted := "--disable-new-dtags", "--enable-new-dtags"
	if b.job.Runpath {
		wanted, unwanted = unwanted, wanted
	}
	b.set("SPACK_DTAGS_TO_ADD", wanted)
	b.set("SPACK_DTAGS_TO_STRIP", unwanted)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return world.Change(world.On("install", b.wrapperRoot()), func() error {
		return wrapper.Install(b.wrapperRoot(), self)
	})
}

func (b *build) setDriver(driver buildapi.Driver, compiler *spec.Node) error {
	variable := "SPACK_" + driver.Variable
	for _, setting := range [][2]string{
		{variable, driver.Attribute}, {variable + "_RPATH_ARG", "rpath_arg"}, {variable + "_LINKER_ARG", "linker_arg"},
	} {
		value, err := b.PackageText(compiler, setting[1])
		if err != nil {
			return err
		}
		if value == "" && setting[0] == variable {
			return lackOfProgram(compiler, driver)
		}
		if setting[0] == variable {
			value = buildapi.Located(value)
		}
		b.set(setting[0], value)
	}
	link := b.wrapperFor(b.root, driver)
	b.set(driver.Variable, link)
	b.steadyCompiler(driver, compiler)
	b.wrapperFolders = runenv.Unique(append(b.wrapperFolders, b.wrapperRoot(), filepath.Dir(link)))
	flags, err := b.TargetFlags(b.root.Arch.Target, compiler)
	if splitsStrings(compiler, b.root.Arch.Target) {
		flags += " -mmove-max=128 -mstore-max=128"
	}
	b.set("SPACK_TARGET_ARGS_"+strings.ToUpper(driver.Attribute), strings.TrimSpace(flags))
	return err
}

func lackOfProgram(compiler *spec.Node, driver buildapi.Driver) error {
	advice := "name one under extra_attributes:compilers in packages.yaml"
	if compiler.External == nil {
		advice = fmt.Sprintf("its recipe must return the program from _%s_path", driver.Attribute)
	}
	return fmt.Errorf("%s has no %s compiler; %s", compiler.Short(), driver.Language, advice)
}

// splitsStrings reports whether a compiler may copy a string as long as a padded prefix out of
// scattered vector constants, where relocation cannot find it. With narrower moves it stops at 256 bytes.
func splitsStrings(compiler *spec.Node, cpu string) bool {
	t, _ := target.Lookup(cpu)
	return t.Family().Name == "x86_64" && compiler.Satisfies(spec.MustParse("gcc@12:"))
}

func (b *build) setList(name string, folders []string) {
	b.set(name, strings.Join(runenv.Unique(folders), ":"))
}

// setFlags asks the recipe's flag_handler where each kind of the spec's compiler flags is to go.
func (b *build) setFlags() error {
	arguments := interp.NewDict()
	for _, kind := range spec.FlagNames() {
		routes, err := b.routeFlags(kind)
		if err != nil {
			return err
		}
		for i, variable := range []string{"SPACK_" + strings.ToUpper(kind), strings.ToUpper(kind)} {
			if len(routes[i]) > 0 {
				b.set(variable, strings.Join(routes[i], " "))
			}
		}
		arguments.SetStr(kind, interp.StrList(routes[2]))
	}
	if _, err := b.CallPackage(b.root, "flags_to_build_system_args", arguments); err != nil {
		return err
	}
	if err := b.setCcache(); err != nil {
		return err
	}
	// A newer compiler's new warnings should not stop an old release from building.
	keep, err := b.PackageText(b.root, "keep_werror")
	b.set("SPACK_COMPILER_FLAGS_KEEP", map[string]string{"all": "-Werror*", "specific": "-Werror-*|-Werror=*"}[keep])
	b.set("SPACK_COMPILER_FLAGS_REPLACE", "-Werror-|-Wno-error= -Werror|-Wno-error")
	return err
}

// routeFlags returns the flags for the wrapper, for the environment and for the build system.
func (b *build) routeFlags(kind string) (routes [3][]string, err error) {
	answer, err := b.CallPackage(b.root, "flag_handler", interp.Str(kind), interp.StrList(b.root.Flags.Get(kind)))
	if err != nil {
		return routes, err
	}
	parts, _ := interp.AsItems(answer)
	if len(parts) != len(routes) {
		const format = "flag_handler must return three lists of flags, not a %s of %d"
		return routes, fmt.Errorf(format, interp.TypeName(answer), len(parts))
	}
	for i, part := range parts {
		if routes[i], err = buildapi.Texts(b.Interp(), part); err != nil {
			break
		}
	}
	return routes, err
}

func (b *build) setCcache() error {
	if b.job.Ccache == "" {
		b.set("CCACHE_DISABLE", "1")
		return nil
	}
	program, err := exec.LookPath("ccache")
	if err != nil {
		return fmt.Errorf("config:ccache is on: %w", err)
	}
	b.set("SPACK_CCACHE_BINARY", program)
	b.set("CCACHE_DIR", b.job.Ccache)
	b.set("CCACHE_NOHASHDIR", "yes") // the stage is a temporary folder
	return nil
}

// setSearchPaths tells the wrapper where the headers and libraries of the link dependencies are.
func (b *build) setSearchPaths() error {
	transitive, err := b.PackageFlag(b.root, "transitive_rpaths")
	if err != nil {
		return err
	}
	own := b.Location(b.root)
	managed := []string{b.Stage, filepath.Dir(own)}
	var store, external searchPaths
	store.rpath = []string{filepath.Join(own, "lib"), filepath.Join(own, "lib64")}
	for _, dep := range b.dependencies {
		if !dep.use.has(linked) || runenv.IsSystemPath(b.Location(dep.Node)) || b.isAbsent(dep) {
			continue
		}
		paths := &external
		if dep.External == nil {
			paths = &store
			managed = append(managed, filepath.Dir(b.Location(dep.Node)))
		}
		withRPath := transitive || slices.Contains(b.root.Direct(spec.Link), dep.Node)
		if err := paths.add(b, dep.Node, withRPath); err != nil {
			return err
		}
	}
	b.setList("SPACK_MANAGED_DIRS", managed)
	store.export(b, "SPACK_STORE_")
	external.export(b, "SPACK_")
	return nil
}

type searchPaths struct{ include, link, rpath []string }

func (p *searchPaths) add(b *build, node *spec.Node, withRPath bool) error {
	headers, err := b.Folders(node, "headers")
	if err != nil {
		return err
	}
	libraries, err := b.Folders(node, "libs")
	libraries = append(libraries, b.existing(node, "lib", "lib64")...)
	p.include, p.link = append(p.include, headers...), append(p.link, libraries...)
	if withRPath {
		p.rpath = append(p.rpath, libraries...)
	}
	return err
}

func (p *searchPaths) export(b *build, prefix string) {
	b.setList(prefix+"INCLUDE_DIRS", slices.DeleteFunc(p.include, runenv.IsSystemPath))
	b.setList(prefix+"LINK_DIRS", slices.DeleteFunc(p.link, runenv.IsSystemPath))
	b.setList(prefix+"RPATH_DIRS", slices.DeleteFunc(p.rpath, runenv.IsSystemPath))
}
