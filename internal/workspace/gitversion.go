package workspace

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// placeGitVersions returns specs in which each git ref says what version it
// counts as, so that the conditions of recipes can be judged.
func (w *Workspace) placeGitVersions(ctx context.Context, recipes recipe.Finder, specs []*spec.Spec) ([]*spec.Spec, error) {
	specs = slices.Clone(specs)
	for i, s := range specs {
		placed := *s
		if v, _ := s.Versions.Concrete(); v.IsBareRef() {
			version, err := w.placeGitVersion(ctx, recipes, s.Name, v)
			if err != nil {
				return nil, fmt.Errorf("cannot tell what version %s@%s is: %w\n  To state it, write @%[2]s=VERSION", s.Name, v, err)
			}
			placed.Versions = spec.Exactly(version)
		}
		placed.Edges = slices.Clone(s.Edges)
		for j, edge := range s.Edges {
			dependency, err := w.placeGitVersions(ctx, recipes, []*spec.Spec{edge.Spec})
			if err != nil {
				return nil, err
			}
			placed.Edges[j].Spec = dependency[0]
		}
		specs[i] = &placed
	}
	return specs, nil
}

// placeGitVersion names a ref as Spack does: three commits after the tag v1.2 is 1.2-git.3.
func (w *Workspace) placeGitVersion(ctx context.Context, recipes recipe.Finder, name string, v spec.Version) (spec.Version, error) {
	r, err := recipes.Recipe(name)
	if err != nil {
		return v, err
	}
	semantic := regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	declared := map[string]string{}
	for _, known := range r.Versions {
		declared[known.Version.String()], declared["v"+known.Version.String()] = known.Version.String(), known.Version.String()
	}
	if version := declared[v.GitRef()]; version != "" {
		return spec.ParseVersion(v.String() + "=" + version)
	}
	versionOf := func(tag string) string { return cmp.Or(declared[tag], semantic.FindString(tag)) }
	source, err := r.Source(v)
	if err != nil {
		return v, err
	}
	fetcher, err := w.Fetcher()
	if err != nil {
		return v, err
	}
	tag, distance, err := fetcher.NearestTag(ctx, source, func(tag string) bool { return versionOf(tag) != "" })
	if err != nil {
		return v, err
	}
	version := cmp.Or(versionOf(tag), "0")
	if distance > 0 {
		version += fmt.Sprint("-git.", distance)
	}
	return spec.ParseVersion(v.String() + "=" + version)
}
