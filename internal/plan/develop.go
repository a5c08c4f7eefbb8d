package plan

import (
	"fmt"
	"maps"
	"slices"

	"rcache/internal/config"
	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

// requireDeveloped returns packages with a requirement for each one that is developed.
func requireDeveloped(packages map[string]resolve.Package, developed []config.Developed) map[string]resolve.Package {
	if len(developed) == 0 {
		return packages
	}
	all := map[string]resolve.Package{}
	maps.Copy(all, packages)
	for _, d := range developed {
		section := all[d.Spec.Name]
		requirement := recipe.Requirement{Specs: []*spec.Spec{d.Spec}, Pos: d.At}
		section.Require = append(slices.Clip(section.Require), requirement)
		all[d.Spec.Name] = section
	}
	return all
}

// checkDeveloped refuses a lock from before a develop setting, with which the user's folder would not be built.
func (p *Plan) checkDeveloped(developed []config.Developed) error {
	for _, d := range developed {
		for _, n := range spec.PostOrder(spec.AllTypes, p.Nodes()...) {
			if n.Name == d.Spec.Name && !n.Satisfies(d.Spec) {
				const format = "%s: %s is to be developed, and the lock has %s; run `rcache resolve -e ENV --update %s`"
				return fmt.Errorf(format, d.At, d.Spec, n.Short(), n.Name)
			}
		}
	}
	return nil
}
