package prebuilt

import (
	"fmt"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
)

// keepAdmitted adds what the recipes say of licences, and leaves out what the cache may not hold.
func (p *spackPush) keepAdmitted(packages []buildcache.Package) ([]buildcache.Package, error) {
	recipes, absent, err := p.recipesAtHand()
	if err != nil {
		return nil, err
	}
	reporter := p.w.Progress()
	packages = slices.DeleteFunc(packages, func(pkg buildcache.Package) bool {
		closed := !p.to.Admits(pkg.Node.Name, false)
		if closed {
			reporter.Printf("%s: %s cannot keep it to the readers that its permissions name, so it is left out; "+
				"--private pushes it anyway", pkg.Node.Short(), p.to.Cache)
		}
		return closed
	})
	takesAll := p.to.Private
	if recipes == nil && absent == "" {
		if !takesAll {
			reporter.Notef("no recipes are at hand to say what may be redistributed, so all is pushed; " +
				"--repo names them")
		}
		return packages, nil
	}
	var kept []buildcache.Package
	var unknown []string
	for _, pkg := range packages {
		err := describeLicence(recipes, &pkg)
		switch {
		case takesAll:
		case err != nil && absent != "":
			unknown = append(unknown, pkg.Node.Short())
		case err != nil:
			reporter.Warnf("%s is pushed unchecked for the right to redistribute it: %v", pkg.Node.Short(), err)
		case pkg.Private:
			reporter.Printf("%s: its recipe forbids redistribution, so it is left out; --private pushes it anyway",
				pkg.Node.Short())
			continue
		}
		kept = append(kept, pkg)
	}
	if len(unknown) > 0 {
		const notCloned = "nothing was pushed: the recipes of %s are not cloned, and may forbid to redistribute %s\n" +
			"`rcache repo update` clones them, and --private pushes without asking"
		return nil, fmt.Errorf(notCloned, absent, strings.Join(unknown, ", "))
	}
	return kept, nil
}

func describeLicence(recipes *repo.Stack, pkg *buildcache.Package) error {
	if recipes == nil {
		return recipe.ErrNotFound
	}
	r, err := recipe.Of(recipes, pkg.Node)
	if err != nil {
		return err
	}
	_, redistributable := r.Redistributable(pkg.Node)
	pkg.License = r.LicenseFor(pkg.Node)
	pkg.Private = !redistributable
	return nil
}

// recipesAtHand opens the repositories that need no clone, or returns nil if there are none, as a push
// is no reason to make one. absent names one that the user has named and that is not here, if there is any.
func (p *spackPush) recipesAtHand() (recipes *repo.Stack, absent string, err error) {
	list := p.w.Repos()
	named, err := list.Named()
	if err != nil {
		return nil, "", err
	}
	all, err := list.All()
	if err != nil {
		return nil, "", err
	}
	var dirs []string
	for _, r := range all {
		if list.IsAtHand(r) {
			dirs = append(dirs, list.DirsOf(r)...)
		} else if len(named) > 0 {
			absent = list.Clone(r).String()
		}
	}
	if len(dirs) == 0 {
		return nil, absent, nil
	}
	recipes, err = p.w.OpenRecipes(dirs, "")
	return recipes, absent, err
}
