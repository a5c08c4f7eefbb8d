package build

import (
	"errors"
	"fmt"

	"rcache/buildcache"
	"rcache/internal/build/audit"
	"rcache/internal/host"
	"rcache/internal/host/linkcheck"
	"rcache/internal/install/tree"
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
	for _, finding := range audit.Libraries(needs, declared) {
		b.progress.Warnf("%s %s", node.Short(), finding)
	}
	var errs []error
	for _, finding := range audit.Symbols(needs, b.siteSymbols) {
		errs = append(errs, fmt.Errorf("the site could not run it, as it %s; "+
			"build on a system with the site's C library", finding))
	}
	return errors.Join(errs...)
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
