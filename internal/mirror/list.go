// Package mirror decides which files a source mirror needs, fills one, and checks one.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/internal/build/downloads/locked"
	"rcache/internal/build/stage"
	"rcache/internal/recipe"
	"rcache/internal/text/suggest"
	"rcache/spec"
)

// AllVersions is the Selection.Versions that takes every version that a spec allows.
const AllVersions = -1

// A Selection narrows or widens what is mirrored of the packages asked for.
type Selection struct {
	// Versions is how many versions of each spec to take, best first. 0 means 1.
	Versions int
	Exclude  []*spec.Spec
	// Preferred, if set, returns the versions of a package that come before the recipe's choice, best first.
	Preferred func(name string) []spec.VersionList
	// Private includes what recipes forbid to redistribute.
	Private bool
	// SkipUnstable leaves out what may change upstream, such as a branch.
	SkipUnstable bool
}

// A Role says what a file is to its package.
type Role string

// The roles of a file.
const (
	Code     Role = "source"
	Resource Role = "resource"
	Patch    Role = "patch"
	Include  Role = "include"  // configuration, which belongs to no package
	Locked   Role = "locked"   // what a lock file in the source names
	Recorded Role = "recorded" // what a build has downloaded, or the record of that
)

// An Item is one file that a package needs, or the reason why none can be named.
type Item struct {
	Package, Version string
	Role             Role
	Source           fetch.Source
	// FollowsRef marks a git source whose recipe gives no commit, though a lock may.
	FollowsRef bool
	URL        string // for people, if the source has none
	Skip       string // why the file is left out
	Err        error
}

// A Build is one version of a package, with what can change the lock files in its sources.
type Build struct {
	Package, Version string
	Ecosystems       []locked.Ecosystem
	Patches          []recipe.Patch
}

// A List is the files of a mirror. Packages may share a file.
type List struct {
	Items []Item
	// Builds have what leads to more files: the lock files in their sources, and records of their downloads.
	Builds   []Build
	Warnings []string
}

// Recipes loads many recipes at once, and calls visit from several goroutines.
type Recipes interface {
	LoadAll(ctx context.Context, names []string, visit func(i int, r *recipe.Recipe, err error)) error
	Names() []string
	// Published returns the full name of a repository's own recipe, where rcache builds by another.
	Published(name string) (string, bool)
}

// ForSpecs lists the files of named packages, without a solve: it takes every resource
// and patch that some build within a spec could need.
func ForSpecs(ctx context.Context, recipes Recipes, specs []*spec.Spec, sel Selection) (*List, error) {
	names := make([]string, len(specs))
	for i, s := range specs {
		if s.Name == "" {
			return nil, fmt.Errorf("%q names no package", s)
		}
		names[i] = s.Name
		if s.Namespace != "" {
			names[i] = s.Namespace + "." + s.Name
		} else if published, ok := recipes.Published(s.Name); ok {
			names[i] = published
		}
	}
	parts := make([]List, len(specs))
	err := recipes.LoadAll(ctx, names, func(i int, r *recipe.Recipe, err error) {
		if errors.Is(err, recipe.ErrNotFound) && !slices.Contains(recipes.Names(), specs[i].Name) {
			err = fmt.Errorf("%w%s", err, suggest.Hint(specs[i].Name, recipes.Names()))
		}
		if !sel.Excludes(specs[i]) {
			parts[i].addSpec(r, err, specs[i], sel)
		}
	})
	list := &List{}
	for i := range parts {
		list.Add(&parts[i])
	}
	return list, err
}

// AddIncludes adds the remote includes of a configuration, without which it cannot be read offline.
func (l *List) AddIncludes(sources []fetch.Source) {
	for _, src := range sources {
		l.Items = append(l.Items, Item{Role: Include, Source: src, FollowsRef: followsRef(src)})
	}
}

func followsRef(src fetch.Source) bool { return src.Kind == fetch.Git && src.Commit == "" }

// Add appends another list.
func (l *List) Add(other *List) {
	l.Items = append(l.Items, other.Items...)
	l.Builds = append(l.Builds, other.Builds...)
	l.warn(other.Warnings...)
}

func (l *List) addSpec(r *recipe.Recipe, err error, s *spec.Spec, sel Selection) {
	var versions []spec.Version
	if err == nil {
		err = checkVariants(r, s)
	}
	if err == nil {
		versions, err = sel.VersionsOf(r, s)
	}
	if err != nil {
		l.Items = append(l.Items, Item{Package: s.Name, Role: Code, Err: err})
	}
	for _, v := range versions {
		exact := *s
		exact.Versions = spec.Exactly(v)
		if sel.Excludes(&exact) {
			continue
		}
		l.add(r, sel, variation{
			node:    &spec.Node{Name: s.Name, Version: v, Variants: s.Variants},
			source:  func() (fetch.Source, error) { return r.Source(v) },
			applies: func(when *spec.Spec) bool { return when == nil || exact.Intersects(when) },
			patchesDependency: func(d recipe.Dependency, patch recipe.Patch) bool {
				return patch.When == nil || d.Spec.Intersects(patch.When)
			},
		})
	}
}

// checkVariants refuses a misspelt variant, which no solve is there to notice.
func checkVariants(r *recipe.Recipe, s *spec.Spec) error {
	known := []string{"commit", "dev_path", "patches"}
	for _, v := range r.Variants {
		known = append(known, v.Name)
	}
	for _, v := range s.Variants {
		if !v.Propagate && !slices.Contains(known, v.Name) {
			return fmt.Errorf("the recipe has no variant %s%s", v.Name, suggest.Hint(v.Name, known))
		}
	}
	return nil
}

// VersionsOf returns the versions to mirror for a spec, the one that a build would choose first.
func (sel Selection) VersionsOf(r *recipe.Recipe, s *spec.Spec) ([]spec.Version, error) {
	var versions []spec.Version
	var known []string
	for _, v := range r.VersionsByPreference() {
		known = append(known, v.Version.String())
		if s.Versions.Contains(v.Version) {
			versions = append(versions, v.Version)
		}
	}
	if sel.Preferred != nil {
		for _, list := range slices.Backward(sel.Preferred(s.Name)) {
			others := slices.DeleteFunc(slices.Clone(versions), list.Contains)
			preferred := slices.DeleteFunc(versions, func(v spec.Version) bool { return !list.Contains(v) })
			versions = slices.Concat(preferred, others)
		}
	}
	exact, isExact := s.Versions.Concrete()
	switch {
	case isExact && (len(versions) == 0 || exact.GitRef() != ""):
		return []spec.Version{exact}, nil
	case sel.Versions == AllVersions && (len(versions) > 0 || len(s.Versions) == 0):
		return versions, nil
	case len(versions) > 0:
		return versions[:min(len(versions), max(sel.Versions, 1))], nil
	case !r.HasCode:
		return nil, nil
	case len(known) == 0:
		return nil, fmt.Errorf("the recipe of %s declares no version for this machine; try --target", s.Name)
	}
	return nil, fmt.Errorf("the recipe has no version within %s; it has %s", s, strings.Join(known, ", "))
}

// Excludes reports whether all that a spec allows is excluded.
func (sel Selection) Excludes(s *spec.Spec) bool {
	return slices.ContainsFunc(sel.Exclude, s.Satisfies)
}

// ForNodes lists the files of concrete nodes: exactly what their builds fetch. Externals need nothing.
func ForNodes(recipes recipe.Finder, nodes []*spec.Node, sel Selection) *List {
	list, provides := &List{}, recipe.Provides(recipes)
	for _, n := range nodes {
		applies := func(when *spec.Spec) bool { return n.SatisfiesWith(when, provides) }
		if n.External != nil || slices.ContainsFunc(sel.Exclude, applies) {
			continue
		}
		r, err := recipe.Of(recipes, n)
		if err != nil {
			list.Items = append(list.Items, Item{Package: n.Name, Version: n.Version.String(), Role: Code, Err: err})
			continue
		}
		source := func() (fetch.Source, error) { return r.SourceFor(n) }
		list.add(r, sel, variation{n, source, applies, func(d recipe.Dependency, patch recipe.Patch) bool {
			return slices.ContainsFunc(n.Deps, func(dep spec.Dep) bool {
				isBuilt := dep.Node.Name == d.Spec.Name && dep.Node.External == nil
				return isBuilt && dep.Node.SatisfiesWith(patch.When, provides)
			})
		}})
	}
	return list
}

// A variation is one version of a package, with as much as is known of its options.
type variation struct {
	node              *spec.Node
	source            func() (fetch.Source, error)
	applies           func(when *spec.Spec) bool
	patchesDependency func(recipe.Dependency, recipe.Patch) bool
}

func (l *List) add(r *recipe.Recipe, sel Selection, b variation) {
	shareable, _ := r.Redistributable(b.node)
	take := func(role Role, src fetch.Source, err error) {
		item := Item{Package: b.node.Name, Version: b.node.Version.String(), Role: role, Source: src}
		item.FollowsRef = followsRef(src)
		if role == Code {
			item.Source = stage.AtCommitOf(b.node, src)
		}
		switch {
		case !shareable && !sel.Private:
			item.Skip = "the recipe forbids redistribution; --private includes it"
		case err != nil:
			item.Err = err
		case sel.SkipUnstable && !item.Source.Pinned():
			item.Skip = "it may change upstream"
		}
		l.Items = append(l.Items, item)
	}
	if r.HasCode {
		code, err := b.source()
		take(Code, code, err)
	}
	for _, resource := range r.Resources {
		if b.applies(resource.When) {
			take(Resource, stage.ResourceSource(b.node, resource), nil)
		}
	}
	build := Build{Package: b.node.Name, Version: b.node.Version.String(), Ecosystems: locked.UsedBy(r, b.applies)}
	for _, patch := range r.Patches {
		if patch.URL == "" && len(build.Ecosystems) == 0 {
			continue
		}
		// A lock lists its patches, whatever today's recipe makes of their conditions.
		if !b.applies(patch.When) && !slices.Contains(b.node.Patches, patch.SHA256) {
			continue
		}
		build.Patches = append(build.Patches, patch)
		if patch.URL != "" {
			take(Patch, stage.PatchSource(patch), nil)
		}
	}
	if shareable || sel.Private {
		l.Builds = append(l.Builds, build)
	}
	for _, d := range r.Dependencies {
		downloads := d.Types.Has(spec.Build) && slices.Contains([]string{"bazel", "maven", "gradle"}, d.Spec.Name)
		if !downloads && len(d.Patches) == 0 || !b.applies(d.When) {
			continue
		}
		if downloads {
			const undeclared = "%s may build with %s, which downloads files that no recipe declares; " +
				"the mirror has them only after --record"
			l.warn(fmt.Sprintf(undeclared, r.Name, d.Spec.Name))
		}
		for _, patch := range d.Patches {
			if patch.URL != "" && b.patchesDependency(d, patch) {
				take(Patch, stage.PatchSource(patch), nil)
			}
		}
	}
}

func (l *List) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(l.Warnings, warning) {
			l.Warnings = append(l.Warnings, warning)
		}
	}
}

// NoteOther warns of each package for which other, the same list for another
// CPU family, has files that this one lacks.
func (l *List) NoteOther(other *List, family string) {
	have := map[string]bool{}
	for _, item := range l.Items {
		paths, _ := item.Source.Paths()
		have[paths.Object] = true
	}
	for _, item := range other.Items {
		if paths, err := item.Source.Paths(); err == nil && item.Err == nil && item.Skip == "" && !have[paths.Object] {
			const uncovered = "%s has other files for %s; they are not covered without --target %[2]s"
			l.warn(fmt.Sprintf(uncovered, item.Package, family))
		}
	}
}
