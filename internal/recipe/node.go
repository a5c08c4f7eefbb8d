package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/spec"
)

// Of returns the recipe of a node. A node from a lock may name a namespace that
// is not configured here, and then gets the first recipe with its name.
func Of(recipes Finder, n *spec.Node) (*Recipe, error) {
	r, err := recipes.Recipe(n.Name)
	if err != nil || n.Namespace == "" || n.Namespace == r.Namespace {
		return r, err
	}
	exact, err := recipes.Recipe(n.Namespace + "." + n.Name)
	if errors.Is(err, ErrNotFound) {
		return r, nil
	}
	return exact, err
}

// Provides returns the function with which spec.Node.SatisfiesWith judges
// virtuals. A node without a recipe provides nothing by it.
func Provides(recipes Finder) spec.Provides {
	return func(n *spec.Node, virtual string, versions spec.VersionList) bool {
		r, err := Of(recipes, n)
		if err != nil {
			return false
		}
		return slices.ContainsFunc(r.Provides, func(p Provision) bool {
			return slices.ContainsFunc(p.Virtuals, func(v *spec.Spec) bool {
				return v.Name == virtual && v.Versions.Intersects(versions)
			}) && n.Satisfies(p.When)
		})
	}
}

// PatchesFor returns the patches that apply to n, in the order in which they
// are applied: its own, and those that its dependents under roots put on it,
// sorted by owner and then as declared. Equal bytes apply once. It fails if one
// of them is a local file that is absent.
func PatchesFor(recipes Finder, n *spec.Node, roots ...*spec.Node) ([]Patch, error) {
	var dependents []*spec.Node
	for _, parent := range spec.PostOrder(spec.AllTypes, roots...) {
		if slices.ContainsFunc(parent.Deps, func(d spec.Dep) bool { return d.Node == n }) {
			dependents = append(dependents, parent)
		}
	}
	return PatchesFrom(recipes, n, dependents)
}

// PatchesFrom is PatchesFor for a caller that knows the direct dependents of n.
func PatchesFrom(recipes Finder, n *spec.Node, dependents []*spec.Node) ([]Patch, error) {
	if n.External != nil {
		return nil, nil
	}
	own, err := Of(recipes, n)
	if err != nil {
		return nil, err
	}
	provides := Provides(recipes)
	var patches []Patch
	take := func(candidates []Patch) {
		for _, p := range candidates {
			if n.SatisfiesWith(p.When, provides) {
				patches = append(patches, p)
			}
		}
	}
	take(own.Patches)
	for _, parent := range dependents {
		r, err := Of(recipes, parent)
		if errors.Is(err, ErrNotFound) {
			continue // A reused dependent may have outlived its recipe.
		} else if err != nil {
			return nil, err
		}
		for _, d := range r.Dependencies {
			if len(d.Patches) > 0 && d.Spec.Name == n.Name && parent.SatisfiesWith(d.When, provides) {
				take(d.Patches)
			}
		}
	}
	return inOrder(n, patches)
}

func inOrder(n *spec.Node, patches []Patch) ([]Patch, error) {
	slices.SortStableFunc(patches, func(a, b Patch) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Order, b.Order))
	})
	var distinct []Patch
	for _, p := range patches {
		if p.SHA256 == "" {
			return nil, fmt.Errorf("%s@%s needs the patch %s, which is not beside the recipe of %s (%s); "+
				"put the file there or choose a version that does not need it",
				n.Name, n.Version, p.Name, p.Owner, p.Pos)
		}
		if !slices.ContainsFunc(distinct, func(q Patch) bool { return q.SHA256 == p.SHA256 }) {
			distinct = append(distinct, p)
		}
	}
	return distinct, nil
}

// ResourcesFor returns the resources that apply to n in the order in which they
// are placed: shorter destinations first, as one may lie inside another.
func (r *Recipe) ResourcesFor(n *spec.Node) []Resource {
	var resources []Resource
	for _, res := range r.Resources {
		if n.Satisfies(res.When) {
			resources = append(resources, res.PinnedBy(n))
		}
	}
	slices.SortStableFunc(resources, func(a, b Resource) int {
		return cmp.Compare(len(a.Destination), len(b.Destination))
	})
	return resources
}

// PinKey returns the key of a resource in [spec.Node.ResourceCommits], or "" unless it is a git branch or tag.
func (res Resource) PinKey() string {
	if res.Source.Kind != fetch.Git || res.Source.Commit != "" {
		return ""
	}
	repository := strings.TrimSuffix(path.Base(fetch.Redact(res.Source.URL())), ".git")
	return strings.TrimSpace(res.Name+" "+repository) + "@" + cmp.Or(res.Source.Tag, res.Source.Branch, "HEAD")
}

// PinnedBy returns the resource at the commit to which n pins it, if it does.
func (res Resource) PinnedBy(n *spec.Node) Resource {
	if key := res.PinKey(); key != "" {
		res.Source.Commit = n.ResourceCommits[key]
	}
	return res
}

// MovingResources returns those resources of n that are git branches or tags, as the recipe names them.
func (r *Recipe) MovingResources(n *spec.Node) []Resource {
	return slices.DeleteFunc(slices.Clone(r.Resources), func(res Resource) bool {
		return res.PinKey() == "" || !n.Satisfies(res.When)
	})
}

// LicenseFor returns the SPDX expression that covers n, or "" if none is declared.
func (r *Recipe) LicenseFor(n *spec.Node) string {
	for _, l := range slices.Backward(r.Licenses) {
		if n.Satisfies(l.When) {
			return l.SPDX
		}
	}
	return ""
}

// Redistributable reports whether the source and the binary of n may be passed
// on. For the source it is enough that n has a version.
func (r *Recipe) Redistributable(n *spec.Node) (source, binary bool) {
	source, binary = true, true
	for _, rule := range r.Restrictions {
		if n.Satisfies(rule.When) {
			source = source && !rule.NoSource
			binary = binary && !rule.NoBinary
		}
	}
	return source, binary
}

// VersionsByPreference returns the declared versions, the default choice first.
func (r *Recipe) VersionsByPreference() []Version {
	type ranked struct {
		*Version
		class int
	}
	order := make([]ranked, len(r.Versions))
	for i := range order {
		v := &r.Versions[i]
		order[i].Version = v
		for _, worse := range []bool{!v.Preferred, v.Deprecated, v.Version.IsDevelop(), v.Version.IsPrerelease()} {
			if order[i].class *= 2; worse {
				order[i].class++
			}
		}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.class, b.class), b.Version.Version.Compare(a.Version.Version))
	})
	versions := make([]Version, len(order))
	for i, v := range order {
		versions[i] = *v.Version
	}
	return versions
}

// SourceFor says where the code of a node comes from.
func (r *Recipe) SourceFor(n *spec.Node) (fetch.Source, error) {
	if r.NodeSource == nil {
		return r.Source(n.Version)
	}
	return r.NodeSource(n)
}
