package pkgapi

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
)

// currentNames are the exports of spack.package.
const currentNames = `
	build_system can_splice conditional conflicts default_args depends_on extends license maintainers patch
	provides redistribute requires resource variant version when
	all_deptypes any_combination_of auto_or_any_combination_of disjoint_sets
	Package PackageBase Prefix Spec Version ver Dict List Optional ClassProperty classproperty dedupe memoized tty
	CompilerError InstallError NoHeadersError NoLibrariesError ProcessError SkipTest SpackError
	host_platform join_url kernel_version macos_version substitute_version_in_url

	BaseBuilder Builder BuilderWithDefaults GenericBuilder create_builder register_builder
	on_package_attributes run_after run_before execute_install_time_tests filter_compiler_wrappers
	build_system_flags env_flags inject_flags compiler_spec microarchitecture_flags microarchitecture_flags_from_target
	Executable MakeExecutable which which_string determine_number_of_jobs get_effective_jobs get_cmake_prefix_path
	EnvironmentModifications ModuleChangePropagator env environment_modifications_for_specs set_env
	filter_system_paths is_system_path get_path_args_from_module_line module_command get_user spack_script

	FileFilter FileList HeaderList LibraryList LinkTree ancestor can_access cd change_sed_delimiter copy copy_tree
	filter_file find find_all_headers find_all_libraries find_first find_headers find_libraries find_system_libraries
	force_remove force_symlink install install_tree is_exe join_path keep_modification_time library_extensions
	makedirs mkdir mkdirp move path_contains_subdirectory pwd readlink remove remove_directory_contents
	remove_linked_tree removedirs rename rmtree safe_remove set_executable set_install_permissions symlink touch
	working_dir shared_library_suffix static_library_suffix
	bash_completion_path fish_completion_path zsh_completion_path
	filter_shebang has_shebang sbang_install_path sbang_shebang_line

	cache_extra_test_sources check_outputs compare_output compare_output_file compile_c_and_execute find_required_file
	get_escaped_text_output install_test_root make_package_test_rpath test_part

	CompilerPropertyDetector find_compilers delete_needed_from_elf delete_rpath get_elf_compat libc_from_dynamic_linker
	parse_dynamic_linker parse_elf LC_ID_DYLIB MachO apply_macos_rpath_fixups fix_darwin_install_name
	HKEY WindowsRegistryView windows_sfn`

// legacyNames are what Spack 0.x exported besides.
const legacyNames = `
	chdir environ getcwd chgrp chmod_x copy_mode is_nonsymlink_exe_with_shebang remove_dead_links remove_if_dead_link
	temporary_dir touchp traverse_tree unset_executable_mode visit_directory_tree file_command mime_type
	flatten_dependencies install_dependency_symlinks
	CommandNotFoundError DependencyConflictError ExternalPackageError InstallLockError InvalidSpecDetected
	UpstreamPackageError`

// legacyBases lists, a line for each module of BuildSystems, the names that Spack 0.x exported from it.
const legacyBases = `
	aspell_dict AspellDictPackage
	autotools AutotoolsPackage
	bundle BundlePackage
	cached_cmake CachedCMakePackage cmake_cache_filepath cmake_cache_option cmake_cache_path cmake_cache_string
	cargo CargoPackage
	cmake CMakePackage generator
	compiler CompilerPackage
	cuda CudaPackage
	gnu GNUMirrorPackage
	go GoPackage
	intel IntelPackage
	lua LuaPackage
	makefile MakefilePackage
	maven MavenPackage
	meson MesonPackage
	msbuild MSBuildPackage
	nmake NMakePackage
	octave OctavePackage
	oneapi INTEL_MATH_LIBRARIES IntelOneApiLibraryPackage IntelOneApiLibraryPackageWithSdk
	oneapi IntelOneApiPackage IntelOneApiStaticLibraryList
	perl PerlPackage
	python PythonExtension PythonPackage
	qmake QMakePackage
	r RPackage
	racket RacketPackage
	rocm ROCmPackage
	ruby RubyPackage
	scons SConsPackage
	sip SIPPackage
	sourceforge SourceforgePackage
	sourceware SourcewarePackage
	waf WafPackage
	xorg XorgPackage`

// submodules are the modules that recipes reach as attributes of their parents, without importing them.
const submodules = `
	spack.build_environment spack.build_systems spack.builder spack.compiler spack.compilers spack.config
	spack.directives spack.error spack.hooks spack.hooks.sbang spack.install_test spack.llnl
	spack.operating_systems spack.package spack.package_base spack.paths spack.pkg spack.platforms
	spack.platforms.cray spack.spec spack.store spack.url spack.variant spack.version spack.util spack.util.elf
	spack.util.environment spack.util.executable spack.util.libc spack.util.prefix spack.util.url
	llnl.util llnl.util.filesystem llnl.util.lang llnl.util.symlink llnl.util.tty archspec.cpu`

// fillModule sets up one of Spack's own modules. Names have moved between them
// from release to release, so each module offers all of them.
func (a *API) fillModule(_ *interp.Interp, m *interp.Module) error {
	m.Fallback = func(_ *interp.Interp, name string) (interp.Value, error) { return a.attribute(m.Name, name) }
	switch m.Name {
	case currentAPI:
		a.export(m, currentNames)
		offerLegacyBases(m)
	case legacyAPI:
		a.export(m, currentNames+legacyNames)
		exportLegacyBases(m)
	case "llnl.util.filesystem", "spack.directives", "spack.util.executable":
		a.export(m, currentNames+legacyNames)
	default:
		// Submodules such as spack.version must not hide the directives of the same name.
		m.Set("__all__", interp.Tuple{})
	}
	return nil
}

func (a *API) export(m *interp.Module, names string) {
	for name := range strings.FieldsSeq(names) {
		m.SetLazy(name, func(*interp.Interp) (interp.Value, error) { return a.attribute(m.Name, name) })
	}
}

// legacyBaseModules returns the module of each name in legacyBases.
var legacyBaseModules = sync.OnceValue(func() map[string]string {
	modules := map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(legacyBases)) {
		words := strings.Fields(line)
		for _, name := range words[1:] {
			modules[name] = BuildSystems + "." + words[0]
		}
	}
	return modules
})

// offerLegacyBases lets a recipe import by name what Spack 0.x had in a module. An import of * does not bring those.
func offerLegacyBases(m *interp.Module) {
	others := m.Fallback
	m.Fallback = func(in *interp.Interp, name string) (interp.Value, error) {
		if module := legacyBaseModules()[name]; module != "" {
			return importName(in, module, name)
		}
		return others(in, name)
	}
}

func exportLegacyBases(m *interp.Module) {
	for _, name := range slices.Sorted(maps.Keys(legacyBaseModules())) {
		m.SetLazy(name, func(in *interp.Interp) (interp.Value, error) {
			return importName(in, legacyBaseModules()[name], name)
		})
	}
	for _, name := range []string{"spack", "llnl"} {
		m.SetLazy(name, func(in *interp.Interp) (interp.Value, error) { return in.Import(name) })
	}
}

func importName(in *interp.Interp, module, name string) (interp.Value, error) {
	defer of(in).aside()()
	return in.ImportAttr(module, name)
}

// attribute finds a name in one of Spack's own modules.
func (a *API) attribute(module, name string) (interp.Value, error) {
	if strings.HasPrefix(name, "__") {
		return nil, nil
	}
	full := module + "." + name
	if within(full, "spack.llnl") && full != "spack.llnl" {
		full = strings.TrimPrefix(full, "spack.")
	}
	if isWord(full, submodules) {
		return a.in.Import(full)
	}
	for _, key := range [...]string{full, name} {
		if v, err := a.lookup(key); v != nil || err != nil {
			return v, err
		}
	}
	if strings.HasSuffix(name, "Error") {
		// Nothing here raises it, but recipes may raise, catch and extend it.
		a.values[name] = interp.NewType(name, spackError)
		return a.values[name], nil
	}
	return stdlib.Missing(full), nil
}
