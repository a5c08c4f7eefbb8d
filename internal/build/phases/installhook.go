package phases

import (
	"errors"
	"path/filepath"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
)

// installHook is the method that Spack calls after each install from a cache.
const installHook = "_post_buildcache_install_hook"

// runInstallHook runs the hook once for all sites, as an install reads no recipe. What it writes is relocated
// like any other file. Spack's builds do not run it, so a hook that fails does not fail the build.
func (b *build) runInstallHook(result *Result) error {
	if b.builder.Package.Type().Lookup(installHook) == nil {
		return nil
	}
	_, err := b.CallPackage(b.root, installHook)
	if _, isRecipes := errors.AsType[*interp.Exception](err); isRecipes {
		result.InstallHook = true
		result.Warnings = append(result.Warnings, "its recipe's after-install hook failed: "+err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	return b.widenSpecsFiles()
}

// multiarchSpecs has GCC's driver look last in Debian's folders for the start files and the headers of the C library.
// A folder that a site lacks would draw a warning, so the usual one then stands in its place.
const multiarchSpecs = `
*md_startfile_prefix_1:
/usr/lib/MULTIARCH/

*cpp:
+ %{!nostdinc:-idirafter %:if-exists-else(%R/usr/include/MULTIARCH %R/usr/include)}

`

// widenSpecsFiles does for any site what a compiler's hook does for the one where it runs. A GCC that was
// built on Red Hat or SUSE does not know where Debian and Ubuntu keep the C library.
func (b *build) widenSpecsFiles() error {
	pattern := filepath.Join("lib*", "gcc", "*-linux-gnu", "*", "specs")
	prefix := b.Location(b.root)
	files, err := stdlib.Glob(b.Interp(), prefix, pattern)
	if err != nil {
		return err
	}
	for _, below := range files {
		file := filepath.Join(prefix, below)
		triple := filepath.Base(filepath.Dir(filepath.Dir(file)))
		processor, _, _ := strings.Cut(triple, "-")
		specs, err := world.ReadFile(file)
		if err != nil {
			return err
		}
		specs = strings.TrimRight(specs, "\n") + "\n"
		specs += strings.ReplaceAll(multiarchSpecs, "MULTIARCH", processor+"-linux-gnu")
		if err := world.WriteFile(file, specs, 0o644); err != nil {
			return err
		}
	}
	return nil
}
