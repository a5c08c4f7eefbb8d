package build

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/build/audit"
	"rcache/internal/disk"
	"rcache/internal/host"
	"rcache/internal/host/linkcheck"
	"rcache/internal/install/tree"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// check warns of what may break a built package elsewhere, and fails one that the site could not run.
func (b *Builder) check(node *spec.Node, layout tree.Layout) error {
	prefix := layout.Prefix(buildcache.RefOf(node))
	declared := declaredPrefixes(node, layout)
	search := linkcheck.Search{System: host.LoaderFolders()}
	for _, p := range declared {
		search.Inherited = append(search.Inherited, p+"/lib", p+"/lib64")
	}
	needs, err := search.Tree(prefix)
	if err != nil {
		return err
	}
	for _, finding := range audit.Libraries(withoutRuntime(needs, node, layout), declared) {
		b.progress.Warnf("%s %s", node.Short(), finding)
	}
	var errs []error
	for _, finding := range audit.Symbols(needs, b.siteSymbols) {
		errs = append(errs, fmt.Errorf("the site could not run it, as it %s; "+
			"build on a system with the site's C library", finding))
	}
	return errors.Join(errs...)
}

// withoutRuntime leaves out what is found in a compiler that rcache built, if a dependency has a copy.
// GCC puts its own folder first in each RPATH, and where it is not installed the loader goes on to the copy.
func withoutRuntime(needs []linkcheck.Need, node *spec.Node, layout tree.Layout) []linkcheck.Need {
	return slices.DeleteFunc(slices.Clone(needs), func(need linkcheck.Need) bool {
		isInCompiler := func(driver buildapi.Driver) bool {
			compiler := buildapi.Compiler(node, driver.Language)
			return compiler != nil && strings.HasPrefix(need.Path, layout.Prefix(buildcache.RefOf(compiler))+"/")
		}
		hasCopy := func(dep *spec.Node) bool {
			return disk.Exists(filepath.Join(layout.Prefix(buildcache.RefOf(dep)), "lib", need.Soname))
		}
		return slices.ContainsFunc(buildapi.Drivers(), isInCompiler) &&
			slices.ContainsFunc(node.Direct(spec.Link), hasCopy)
	})
}

// declaredPrefixes leaves out the C library's, which would cover the whole system.
func declaredPrefixes(node *spec.Node, layout tree.Layout) []string {
	libc := node.Find("libc")
	var prefixes []string
	for _, n := range spec.PostOrder(spec.Link|spec.Run, node) {
		switch {
		case n.External == nil:
			prefixes = append(prefixes, layout.Prefix(buildcache.RefOf(n)))
		case n != libc:
			prefixes = append(prefixes, n.External.Prefix)
		}
	}
	return prefixes
}
