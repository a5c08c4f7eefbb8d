package sbom

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/provenance"
	"rcache/cache"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/internal/plan"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/trust"
	"rcache/internal/workspace"
	"rcache/spec"
)

const entriesAtOnce = 32

// A catalogue is where the signed facts about packages are read: caches, or an install tree.
type catalogue struct {
	roots []*spec.Node
	// describe returns cache.ErrNotFound for a node that the catalogue lacks.
	describe func(*spec.Node) (Package, error)
}

func openCatalogue(ctx context.Context, w *workspace.Workspace, args []string, installed bool) (catalogue, error) {
	named, err := plan.Selection(w, args)
	switch {
	case err != nil:
		return catalogue{}, err
	case installed:
		return treeCatalogue(w, named.Nodes, named.Specs)
	case named.IsEmpty():
		return catalogue{}, errors.New("name the packages, give an environment with -e, " +
			"or take the install tree with --installed")
	}
	return cacheCatalogue(ctx, w, named.Nodes, named.Specs)
}

func cacheCatalogue(
	ctx context.Context, w *workspace.Workspace, roots []*spec.Node, specs []*spec.Spec,
) (catalogue, error) {
	caches, err := w.Caches()
	if err != nil {
		return catalogue{}, err
	}
	for _, want := range specs {
		node, err := plan.NewestGraph(ctx, caches, want)
		if err != nil {
			return catalogue{}, err
		}
		roots = append(roots, node)
	}
	return catalogue{roots, func(n *spec.Node) (Package, error) {
		entry, err := caches.Entry(ctx, buildcache.RefOf(n))
		if err != nil {
			return Package{Node: n}, err
		}
		return describeEntry(ctx, n, entry)
	}}, nil
}

func describeEntry(ctx context.Context, n *spec.Node, entry *buildcache.Entry) (Package, error) {
	text, err := entry.Blob(ctx, buildcache.ProvenanceBlob)
	if err != nil {
		return Package{Node: n}, err
	}
	return describe(n, &entry.Manifest, text)
}

func treeCatalogue(w *workspace.Workspace, roots []*spec.Node, specs []*spec.Spec) (catalogue, error) {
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
	return catalogue{roots, func(n *spec.Node) (Package, error) {
		installed, ok := byHash[n.Hash]
		if !ok {
			return Package{Node: n}, fmt.Errorf("%s: %w in %s", n.Short(), cache.ErrNotFound, w.Config.Root)
		}
		return describeInstalled(n, installed, check)
	}}, nil
}

func describeInstalled(n *spec.Node, installed tree.Installed, check trust.InstalledCheck) (Package, error) {
	pointer, err := installed.Pointer()
	if err != nil {
		return Package{Node: n}, fmt.Errorf("%s: %w", installed.Prefix, err)
	}
	manifest, err := check(pointer, buildcache.RefOf(n))
	if err != nil {
		return Package{Node: n}, fmt.Errorf("%s: %w", installed.Prefix, err)
	}
	receipt, err := installed.Receipt()
	if err != nil {
		return Package{Node: n}, err
	}
	receipt.Manifest = *manifest
	text, err := receipt.Blob(buildcache.ProvenanceBlob)
	if err != nil {
		return Package{Node: n}, fmt.Errorf("%s: its provenance is damaged: %w", manifest.Ref, err)
	}
	return describe(n, manifest, text)
}

// describe joins a package's verified manifest with the text of its provenance, which may be nil.
func describe(n *spec.Node, manifest *buildcache.Manifest, text []byte) (Package, error) {
	statement, err := provenance.Parse(text, manifest.Blobs[buildcache.ArchiveBlob].Digest)
	if err != nil {
		err = fmt.Errorf("%s: %w", manifest.Ref, err)
	}
	return Package{Node: n, Manifest: manifest, Provenance: statement}, err
}

// Provenance returns the verified statements of the packages that args or the environment name.
func Provenance(
	ctx context.Context, w *workspace.Workspace, args []string, installed bool,
) ([]*provenance.Statement, error) {
	c, err := openCatalogue(ctx, w, args, installed)
	if err != nil {
		return nil, err
	}
	var statements []*provenance.Statement
	packages, errs := parallel.Attempt(entriesAtOnce, spec.Distinct(c.roots), c.describe)
	for i, p := range packages {
		if errs[i] == nil {
			statements = append(statements, p.Provenance)
		}
	}
	return statements, errors.Join(errs...)
}

// Options say what a bill of materials covers.
type Options struct {
	Installed bool // read the install tree, not the caches
	BuildDeps bool // also list what only served to build
}

// Gather lists the packages that args or the environment name, and their dependencies.
// One without an entry is listed as its dependents know it; one that fails verification is an error.
func Gather(ctx context.Context, w *workspace.Workspace, args []string, o Options) (*Bill, error) {
	c, err := openCatalogue(ctx, w, args, o.Installed)
	if err != nil {
		return nil, err
	}
	return c.gather(w, args, o)
}

// OfEntries is Gather for roots whose entries are at hand, by hash. args only name the bill.
func OfEntries(
	ctx context.Context, w *workspace.Workspace, args []string,
	roots []*spec.Node, entries map[string]*buildcache.Entry,
) (*Bill, error) {
	c := catalogue{roots, func(n *spec.Node) (Package, error) {
		if entries[n.Hash] == nil {
			return Package{Node: n}, cache.ErrNotFound
		}
		return describeEntry(ctx, n, entries[n.Hash])
	}}
	return c.gather(w, args, Options{})
}

func (c catalogue) gather(w *workspace.Workspace, args []string, o Options) (*Bill, error) {
	created, err := creationTime()
	if err != nil {
		return nil, err
	}
	bill := &Bill{Name: billName(w, args), Roots: spec.Distinct(c.roots), Types: spec.Link | spec.Run, Created: created}
	nodes := spec.PostOrder(bill.Types, c.roots...)
	if o.BuildDeps {
		bill.Types = spec.AllTypes
		nodes = spec.WithBuildSpecs(c.roots...)
	}
	var absent []string
	var faults []error
	packages, errs := parallel.Attempt(entriesAtOnce, spec.Distinct(nodes), func(n *spec.Node) (Package, error) {
		if n.External != nil || n.Name == buildapi.WrapperName {
			return Package{Node: n}, nil
		}
		return c.describe(n)
	})
	for i, p := range packages {
		if errors.Is(errs[i], cache.ErrNotFound) {
			absent = append(absent, p.Short())
		} else if !errors.Is(errs[i], provenance.ErrNone) {
			faults = append(faults, errs[i])
		}
		if p.Manifest != nil && p.Manifest.Withdrawn != "" {
			w.Progress().Warnf("%s was withdrawn: %s", p.Short(), p.Manifest.Withdrawn)
		}
		bill.Packages = append(bill.Packages, p)
	}
	if len(absent) > 0 {
		w.Progress().Warnf("listed without licence, sources and checksum, as no binary was found: %s",
			strings.Join(absent, ", "))
	}
	return bill, errors.Join(faults...)
}

func billName(w *workspace.Workspace, args []string) string {
	switch {
	case len(args) > 0:
		return strings.Join(args, " ")
	case w.Config.Environment != nil:
		return filepath.Base(filepath.Dir(w.Config.Environment.Lock))
	}
	return filepath.Base(w.Config.Root)
}

// creationTime follows SOURCE_DATE_EPOCH, so that the same packages can give the same bytes.
func creationTime() (time.Time, error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		return time.Now(), nil
	}
	seconds, err := strconv.ParseUint(epoch, 10, 37)
	if err != nil {
		return time.Time{}, fmt.Errorf("SOURCE_DATE_EPOCH=%s is not a number of seconds since 1970", epoch)
	}
	return time.Unix(int64(seconds), 0), nil
}
