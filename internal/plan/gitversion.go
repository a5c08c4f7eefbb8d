package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"rcache/internal/recipe"
	"rcache/internal/workspace"
	"rcache/spec"
)

// PlaceGitVersions returns specs in which each git ref says what version it
// counts as, so that the conditions of recipes can be judged.
func PlaceGitVersions(
	ctx context.Context, w *workspace.Workspace, recipes recipe.Finder, specs []*spec.Spec,
) ([]*spec.Spec, error) {
	specs = slices.Clone(specs)
	for i, s := range specs {
		placed := *s
		if ref, _ := s.Versions.Concrete(); ref.IsBareRef() {
			version, err := placeGitVersion(ctx, w, recipes, s.Name, ref)
			if err != nil {
				return nil, fmt.Errorf("cannot tell what version %s@%s is: %w\n  To state it, write @%[2]s=VERSION",
					s.Name, ref, err)
			}
			placed.Versions = spec.Exactly(version)
		}
		placed.Edges = slices.Clone(s.Edges)
		for j, edge := range s.Edges {
			dependency, err := PlaceGitVersions(ctx, w, recipes, []*spec.Spec{edge.Spec})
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
func placeGitVersion(
	ctx context.Context, w *workspace.Workspace, recipes recipe.Finder, name string, ref spec.Version,
) (spec.Version, error) {
	r, err := recipes.Recipe(name)
	if err != nil {
		return ref, err
	}
	declared := map[string]string{} // the recipe's versions, by the tags that they may have
	for _, known := range r.Versions {
		version := known.Version.String()
		declared[version] = version
		declared["v"+version] = version
	}
	if version := declared[ref.GitRef()]; version != "" {
		return spec.ParseVersion(ref.String() + "=" + version)
	}
	semantic := regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	versionOf := func(tag string) string { return cmp.Or(declared[tag], semantic.FindString(tag)) }
	source, err := r.Source(ref)
	if err != nil {
		return ref, err
	}
	fetcher, err := w.Fetcher()
	if err != nil {
		return ref, err
	}
	tag, distance, err := fetcher.NearestTag(ctx, source, func(tag string) bool { return versionOf(tag) != "" })
	if err != nil {
		return ref, err
	}
	version := cmp.Or(versionOf(tag), "0")
	if distance > 0 {
		version += fmt.Sprint("-git.", distance)
	}
	return spec.ParseVersion(ref.String() + "=" + version)
}
