// Package stage gets what a package's build needs, and lays out its source tree.
package stage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/spec"
)

// SourceDir is the folder of a stage that holds the source tree.
const SourceDir = "spack-src"

// A Stager prepares stages. It is safe for concurrent use.
type Stager struct {
	fetcher *fetch.Fetcher
	recipes recipe.Finder
	readers func(pkg string) cache.Readers
}

// New returns a Stager. readers says who may read the downloads of a package.
func New(fetcher *fetch.Fetcher, recipes recipe.Finder, readers func(pkg string) cache.Readers) *Stager {
	return &Stager{fetcher, recipes, readers}
}

// Needs are the inputs of one package's source tree.
type Needs struct {
	// Code is nil for a package that has none, or that is built in a user's folder.
	Code      *fetch.Source
	Resources []recipe.Resource // in the order placed, each with its Source.Name
	Patches   []recipe.Patch    // in the order applied
	// PatchesWait says that the patches are left to [ApplyDue].
	PatchesWait bool
}

// NeedsOf returns the inputs of n, a node under roots. A dependent there may own a patch of n.
func NeedsOf(recipes recipe.Finder, n *spec.Node, roots ...*spec.Node) (Needs, error) {
	if n.External != nil {
		return Needs{}, nil
	}
	r, err := recipe.Of(recipes, n)
	if err != nil {
		return Needs{}, err
	}
	needs := Needs{Resources: r.ResourcesFor(n), PatchesWait: r.StagesItself && n.DevPath() == ""}
	if r.HasCode && n.DevPath() == "" {
		code, err := r.SourceFor(n)
		if err != nil {
			return Needs{}, err
		}
		needs.Code = new(AtCommitOf(n, code))
	}
	for i, resource := range needs.Resources {
		needs.Resources[i].Source = ResourceSource(n, resource)
	}
	needs.Patches, err = recipe.PatchesFor(recipes, n, roots...)
	return needs, err
}

// AtCommitOf returns the source of n's code at the commit to which n is pinned, if it is.
func AtCommitOf(n *spec.Node, code fetch.Source) fetch.Source {
	if commit, ok := n.Variants.Get("commit"); ok && code.Kind == fetch.Git && len(commit.Values) == 1 {
		code.Commit = commit.Values[0]
	}
	return code
}

// ResourceSource returns the source of a resource of n, whose version is part of its readable name.
func ResourceSource(n *spec.Node, resource recipe.Resource) fetch.Source {
	resource.Source.Name = fetch.ReadableName(n.Name, resource.Name, n.Version.String())
	return resource.PinnedBy(n).Source
}

// Sources returns all that must be fetched: the code, the resources and the patches that have URLs.
func (n Needs) Sources() []fetch.Source {
	var sources []fetch.Source
	if n.Code != nil {
		sources = append(sources, *n.Code)
	}
	for _, resource := range n.Resources {
		sources = append(sources, resource.Source)
	}
	for _, p := range n.Patches {
		if p.URL != "" {
			sources = append(sources, PatchSource(p))
		}
	}
	return sources
}

// PatchSource returns the source of a patch that has a URL.
func PatchSource(p recipe.Patch) fetch.Source {
	return fetch.PatchSource(p.Owner, p.URL, p.SHA256, p.ArchiveSHA256)
}

// Fetch brings all that node needs into the download cache, and names all that is missing.
func (s *Stager) Fetch(ctx context.Context, node *spec.Node, roots ...*spec.Node) error {
	needs, err := NeedsOf(s.recipes, node, roots...)
	if err == nil {
		_, err = s.fetchAll(ctx, node, needs)
	}
	return err
}

// fetchAll returns the files of needs.Sources, in their order.
func (s *Stager) fetchAll(ctx context.Context, node *spec.Node, needs Needs) ([]string, error) {
	sources := needs.Sources()
	files, errs := parallel.Attempt(len(sources), sources, func(src fetch.Source) (string, error) {
		src.Readers = s.readers(node.Name)
		return s.get(ctx, src)
	})
	return files, errors.Join(errs...)
}

// get accepts a whole checkout for a sparse one, which is all that a mirror made without a solve may have.
func (s *Stager) get(ctx context.Context, src fetch.Source) (string, error) {
	file, err := s.fetcher.Get(ctx, src)
	if err != nil && len(src.SparsePaths) > 0 {
		src.SparsePaths = nil
		if whole, wholeErr := s.fetcher.Get(ctx, src); wholeErr == nil {
			return whole, nil
		}
	}
	return file, err
}

// Prepare makes SourceDir in dir anew: it unpacks the node's code, places its
// resources and applies its patch directives. If it fails, there is no SourceDir.
// A node with a dev_path gets those in that folder, once.
//
// The code's own file is there too, under its [fetch.Source.FileName]: inside
// SourceDir if it is not expanded, and otherwise as a link beside it. The file of
// the Nth resource, counting from 1, is linked in resources/N.
func (s *Stager) Prepare(ctx context.Context, dir string, node *spec.Node, roots ...*spec.Node) error {
	needs, err := NeedsOf(s.recipes, node, roots...)
	if err != nil {
		return err
	}
	files, err := s.fetchAll(ctx, node, needs)
	if err != nil {
		return err
	}
	final := filepath.Join(dir, SourceDir)
	scratch := filepath.Join(dir, ".preparing")
	leftovers := []string{scratch}
	if node.DevPath() == "" {
		leftovers = append(leftovers, final)
	}
	for _, leftover := range leftovers {
		if err := os.RemoveAll(leftover); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(scratch, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if folder := node.DevPath(); folder != "" {
		return prepareDeveloped(ctx, assembly{scratch: scratch, tree: folder, files: files}, needs)
	}
	// The time of a new folder is that of the file system's clock.
	started, err := os.Stat(scratch)
	if err != nil {
		return err
	}
	a := assembly{scratch: scratch, tree: filepath.Join(scratch, SourceDir), files: files}
	if err := a.run(ctx, needs); err != nil {
		return err
	}
	if err := settle(a.tree, started.ModTime()); err != nil {
		return err
	}
	if err := leaveDue(dir, a.due); err != nil {
		return err
	}
	if needs.Code != nil {
		if needs.Code.Expands() {
			link(files[0], filepath.Join(dir, needs.Code.FileName()))
		}
		files = files[1:]
	}
	for i, resource := range needs.Resources {
		link(files[i], filepath.Join(dir, "resources", strconv.Itoa(i+1), resource.Source.FileName()))
	}
	return os.Rename(a.tree, final)
}

// link shows a download in the stage. Few recipes look for it, so a name that cannot be made is no reason to stop.
func link(file, name string) {
	if os.MkdirAll(filepath.Dir(name), 0o777) == nil {
		_ = os.Symlink(file, name)
	}
}

// An assembly builds one source tree.
type assembly struct {
	scratch, tree string
	files         []string // the fetched files that are still to be used
	due           []Patch
}

func (a *assembly) run(ctx context.Context, needs Needs) error {
	if needs.Code == nil {
		if err := os.Mkdir(a.tree, 0o777); err != nil {
			return err
		}
	} else if _, err := a.expandNext(ctx, *needs.Code, a.tree); err != nil {
		return err
	}
	return a.complete(ctx, needs)
}

// complete adds the resources and the patches to the code.
func (a *assembly) complete(ctx context.Context, needs Needs) error {
	for _, resource := range needs.Resources {
		if err := a.addResource(ctx, resource); err != nil {
			return fmt.Errorf("resource %s (%s): %w", resource.Name, resource.Pos, err)
		}
	}
	for _, p := range needs.Patches {
		var download string
		if p.URL != "" {
			download = a.nextFile()
		}
		ready, err := ReadPatch(ctx, p, download, a.scratch)
		if err != nil {
			return err
		}
		if needs.PatchesWait {
			a.due = append(a.due, ready)
		} else if err := ready.Apply(a.tree); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembly) nextFile() string {
	file := a.files[0]
	a.files = a.files[1:]
	return file
}

func (a *assembly) expandNext(ctx context.Context, src fetch.Source, dir string) (top string, err error) {
	return expand(ctx, src, a.nextFile(), dir)
}

func expand(ctx context.Context, src fetch.Source, file, dir string) (top string, err error) {
	if top, err = src.Expand(ctx, file, dir); err != nil {
		return "", fmt.Errorf("unpacking %s: %w", fetch.Redact(src.URL()), err)
	}
	return top, nil
}
