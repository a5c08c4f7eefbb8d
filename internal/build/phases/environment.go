package phases

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

func (b *build) set(name, value string) {
	b.changes.Ops = append(b.changes.Ops, runenv.Op{Kind: runenv.Set, Name: name, Value: value})
}

func (b *build) prepend(name, path string) {
	b.changes.Ops = append(b.changes.Ops, runenv.Op{Kind: runenv.PrependPath, Name: name, Value: path})
}

// setUp gives the recipes their globals and this process the environment of the build.
func (b *build) setUp() error {
	// These come first, as they may be what puts the compiler on PATH.
	if err := buildapi.ApplyToProcess(b.Interp(), b.job.Variables); err != nil {
		return err
	}
	b.setConstants()
	for name, value := range b.job.Padding.Variables() {
		b.set(name, value)
	}
	steps := []func() error{b.setGlobals, b.setCompilers, b.setFlags, b.setSearchPaths, b.askDependencies, b.askRecipe}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	for _, folder := range b.wrapperFolders {
		b.prepend("SPACK_COMPILER_WRAPPER_PATH", folder)
		b.prepend("PATH", folder)
	}
	return buildapi.ApplyToProcess(b.Interp(), b.changes.Ops)
}

func (b *build) setGlobals() error {
	for _, node := range b.nodes() {
		if b.Location(node) == "" {
			const format = "%s has no prefix, and its modules told none; give one in packages.yaml, " +
				"or give --refresh where they can be loaded"
			return fmt.Errorf(format, node.Name)
		}
		if err := b.SetGlobals(node); err != nil {
			return err
		}
		if err := b.setCompilerGlobals(node); err != nil {
			return err
		}
	}
	for _, dep := range b.dependencies {
		for _, dependent := range b.dependents(dep.Node, spec.AllTypes) {
			globals, err := b.Globals(dependent)
			if err != nil {
				return err
			}
			if _, err := b.CallPackage(dep.Node, "setup_dependent_package", globals, b.Spec(dependent)); err != nil {
				return err
			}
		}
	}
	return nil
}

// askDependencies lets each dependency make itself known to the build.
func (b *build) askDependencies() error {
	for _, dep := range b.dependencies {
		if dep.use.has(tool | linked) {
			b.addFolders(dep.Node, "PKG_CONFIG_PATH", "lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig")
			if prefix := b.Location(dep.Node); !runenv.IsSystemPath(prefix) {
				b.prepend("CMAKE_PREFIX_PATH", prefix)
			}
			builder, err := b.Builder(dep.Node)
			if err != nil {
				return err
			}
			const method = "setup_dependent_build_environment"
			if _, err := b.Interp().CallMethod(builder.Object, method, b.changes, b.Spec(b.root)); err != nil {
				return err
			}
		}
		if dep.use.has(tool | invoked) {
			b.addFolders(dep.Node, "PATH", "bin", "bin64")
		}
		if dep.use.has(tool | invoked | loaded) {
			if err := b.addRunEnvironment(dep.Node); err != nil {
				return err
			}
		}
	}
	return nil
}

// askRecipe gives the package the last word. Its tests run it, and what they compile.
func (b *build) askRecipe() error {
	if b.job.Task != Test {
		_, err := b.Interp().CallMethod(b.builder.Object, "setup_build_environment", b.changes)
		return err
	}
	b.addFolders(b.root, "PATH", "bin", "bin64")
	b.prepend("PATH", ".")
	return b.addRunEnvironment(b.root)
}

func (b *build) addFolders(node *spec.Node, variable string, names ...string) {
	for _, folder := range b.existing(node, names...) {
		b.prepend(variable, folder)
	}
}

// existing returns those of some folders that a prefix has. The system's are left to the tools'
// own defaults: naming them would put all that they hold before the dependencies.
func (b *build) existing(node *spec.Node, names ...string) (folders []string) {
	prefix := b.Location(node)
	for _, name := range names {
		if folder := filepath.Join(prefix, name); !runenv.IsSystemPath(prefix) && world.IsDir(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// addRunEnvironment adds what a package needs in order to run during the build.
func (b *build) addRunEnvironment(node *spec.Node) error {
	changes := &buildapi.EnvChanges{}
	if err := b.addExternalExtensions(changes, node, b.nodes()); err != nil {
		return err
	}
	for _, dependent := range b.dependents(node, spec.Link|spec.Run) {
		if _, err := b.CallPackage(node, "setup_dependent_run_environment", changes, b.Spec(dependent)); err != nil {
			return err
		}
	}
	if _, err := b.CallPackage(node, "setup_run_environment", changes); err != nil {
		return err
	}
	changes.Ops = append(changes.Ops, b.configuredEnvironment(node)...)
	// A compiler's run environment names the compiler itself, which would bypass the wrapper.
	for _, driver := range buildapi.Drivers() {
		changes.Drop(driver.Variable)
	}
	b.changes.Ops = append(b.changes.Ops, changes.Ops...)
	return nil
}

// addExternalExtensions lets a package, such as Python, find the externals that extend it.
// No edge leads from them to it.
func (b *build) addExternalExtensions(changes *buildapi.EnvChanges, node *spec.Node, candidates []*spec.Node) error {
	for _, candidate := range candidates {
		if candidate.External == nil {
			continue
		}
		extends, err := b.CallPackage(candidate, "extends", b.Spec(node))
		if err == nil && extends == interp.True {
			_, err = b.CallPackage(node, "setup_dependent_run_environment", changes, b.Spec(candidate))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// configuredEnvironment reads extra_attributes:environment of an external.
func (b *build) configuredEnvironment(node *spec.Node) (ops runenv.Ops) {
	if node.External == nil {
		return nil
	}
	section, _ := node.External.Attributes["environment"].(map[string]any)
	kinds := []runenv.Kind{runenv.Set, runenv.Unset, runenv.RemovePath, runenv.PrependPath, runenv.AppendPath}
	for _, kind := range kinds {
		switch entries := section[string(kind)].(type) {
		case []any:
			for _, name := range entries {
				ops = append(ops, runenv.Op{Kind: kind, Name: fmt.Sprint(name)})
			}
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				value := b.withLogin(node.External, name, fmt.Sprint(entries[name]))
				ops = append(ops, runenv.Op{Kind: kind, Name: name, Value: value})
			}
		}
	}
	return ops
}

// withLogin gives the value of an external's variable the password that the configuration has for it, if any.
func (b *build) withLogin(external *spec.External, variable, value string) string {
	for _, login := range b.job.Logins {
		if login.Prefix == external.Prefix && login.Variable == variable && login.Hidden == value {
			return login.Whole
		}
	}
	return value
}
