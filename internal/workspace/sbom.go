package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/sbom"
	"rcache/spec"
)

// A catalogue is where the signed facts about packages are read: caches, or an install tree.
type catalogue struct {
	roots []*spec.Node
	// describe returns cache.ErrNotFound for a node that the catalogue lacks.
	describe func(*spec.Node) (sbom.Package, error)
}

func (w *Workspace) catalogue(ctx context.Context, args []string, installed bool) (catalogue, error) {
	named, err := w.selection(args)
	switch {
	case err != nil:
		return catalogue{}, err
	case installed:
		return w.treeCatalogue(named.Nodes, named.Specs)
	case namesNothing(named):
		return catalogue{}, errors.New("name the packages, give an environment with -e, or take the install tree with --installed")
	}
	return w.cacheCatalogue(ctx, named.Nodes, named.Specs)
}

func (w *Workspace) cacheCatalogue(ctx context.Context, roots []*spec.Node, specs []*spec.Spec) (catalogue, error) {
	caches, err := w.Caches()
	if err != nil {
		return catalogue{}, err
	}
	for _, want := range specs {
		entry, err := caches.Newest(ctx, want, func(*buildcache.Manifest) error { return nil })
		if err != nil {
			return catalogue{}, err
		}
		node, err := entry.Node(ctx)
		if err != nil {
			return catalogue{}, err
		}
		roots = append(roots, node)
	}
	return catalogue{roots, func(n *spec.Node) (sbom.Package, error) {
		entry, err := caches.Entry(ctx, buildcache.RefOf(n))
		if err != nil {
			return sbom.Package{Node: n}, err
		}
		provenance, err := entry.Provenance(ctx)
		return sbom.Package{Node: n, Manifest: &entry.Manifest, Provenance: provenance}, err
	}}, nil
}

func (w *Workspace) treeCatalogue(roots []*spec.Node, specs []*spec.Spec) (catalogue, error) {
	check, err := w.InstalledCheck()
	if err != nil {
		return catalogue{}, err
	}
	all, err := tree.Find(w.Config.Root, &spec.Spec{})
	if err != nil {
		return catalogue{}, err
	}
	byHash := map[string]tree.Installed{}
	for _, i := range all {
		byHash[i.Node.Hash] = i
	}
	if len(roots)+len(specs) == 0 {
		specs = []*spec.Spec{nil}
	}
	for _, want := range specs {
		before := len(roots)
		for _, i := range all {
			if i.Node.Satisfies(want) {
				roots = append(roots, i.Node)
			}
		}
		if len(roots) == before && want == nil {
			return catalogue{}, fmt.Errorf("nothing is installed in %s; name another tree with --root", w.Config.Root)
		} else if len(roots) == before {
			return catalogue{}, fmt.Errorf("%s is not installed in %s", want, w.Config.Root)
		}
	}
	return catalogue{roots, func(n *spec.Node) (p sbom.Package, err error) {
		p.Node = n
		i, ok := byHash[n.Hash]
		if !ok {
			return p, fmt.Errorf("%s: %w in %s", n.Short(), cache.ErrNotFound, w.Config.Root)
		}
		pointer, err := i.Pointer()
		if err == nil {
			p.Manifest, err = check(pointer, buildcache.RefOf(n))
		}
		if err != nil {
			return p, fmt.Errorf("%s: %w", i.Prefix, err)
		}
		receipt, err := i.Receipt()
		if err == nil {
			p.Provenance, err = p.Manifest.ReadProvenance(func() ([]byte, error) { return receipt.Stored(buildcache.ProvenanceBlob) })
		}
		return p, err
	}}, nil
}

// Provenance returns the verified statements of the packages that args or the environment name.
func (w *Workspace) Provenance(ctx context.Context, args []string, installed bool) ([]*buildcache.Provenance, error) {
	c, err := w.catalogue(ctx, args, installed)
	if err != nil {
		return nil, err
	}
	var statements []*buildcache.Provenance
	packages, errs := parallel.Attempt(entriesInFlight, spec.Distinct(c.roots), c.describe)
	for i, p := range packages {
		if errs[i] == nil {
			statements = append(statements, p.Provenance)
		}
	}
	return statements, errors.Join(errs...)
}

// BillOptions say what a bill of materials covers.
type BillOptions struct {
	Installed bool // read the install tree, not the caches
	BuildDeps bool // also list what only served to build
}

// Bill lists the packages that args or the environment name, and their dependencies.
// One without an entry is listed as its dependents know it; one that fails verification is an error.
func (w *Workspace) Bill(ctx context.Context, args []string, o BillOptions) (*sbom.Bill, error) {
	c, err := w.catalogue(ctx, args, o.Installed)
	if err != nil {
		return nil, err
	}
	bill := &sbom.Bill{Name: w.billName(args), Roots: spec.Distinct(c.roots), Types: spec.Link | spec.Run, Created: time.Now()}
	if o.BuildDeps {
		bill.Types = spec.AllTypes
	}
	var absent []string
	var faults []error
	packages, errs := parallel.Attempt(entriesInFlight, spec.Distinct(spec.PostOrder(bill.Types, c.roots...)), func(n *spec.Node) (sbom.Package, error) {
		if n.External != nil || n.Name == buildapi.WrapperName {
			return sbom.Package{Node: n}, nil
		}
		return c.describe(n)
	})
	for i, p := range packages {
		if errors.Is(errs[i], cache.ErrNotFound) {
			absent = append(absent, p.Short())
		} else if !errors.Is(errs[i], buildcache.ErrNoProvenance) {
			faults = append(faults, errs[i])
		}
		if p.Manifest != nil && p.Manifest.Withdrawn != "" {
			w.Progress().Warnf("%s was withdrawn: %s", p.Short(), p.Manifest.Withdrawn)
		}
		bill.Packages = append(bill.Packages, p)
	}
	if len(absent) > 0 {
		w.Progress().Warnf("listed without licence, sources and checksum, as no binary was found: %s", strings.Join(absent, ", "))
	}
	return bill, errors.Join(faults...)
}

func (w *Workspace) billName(args []string) string {
	switch {
	case len(args) > 0:
		return strings.Join(args, " ")
	case w.Config.Environment != nil:
		return filepath.Base(filepath.Dir(w.Config.Environment.Lock))
	}
	return filepath.Base(w.Config.Root)
}
