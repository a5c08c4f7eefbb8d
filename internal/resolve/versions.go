package resolve

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/spec"
)

// addVersions gives n the versions that it can be built at or that its options have.
func (p *problem) addVersions(n *node) {
	ranked, deprecated := p.rankVersions(n)
	n.likelyVersion = likelyVersion(ranked, n.wishes)
	if n.build != no {
		n.versions = slices.Concat(ranked, mapped(deprecated, versionOf))
		slices.Reverse(n.versions) // nearly sorted
	}
	buildable := len(n.versions)
	for _, o := range n.options {
		n.versions = append(n.versions, o.version())
	}
	slices.SortStableFunc(n.versions, spec.Version.Compare)
	n.versions = slices.CompactFunc(n.versions, spec.Version.Equal)

	n.atLeast = make([]lit, len(n.versions)+1)
	n.atLeast[0], n.atLeast[len(n.versions)] = n.present.on, no
	for i := 1; i < len(n.versions); i++ {
		n.atLeast[i] = p.newLit()
		p.add(n.atLeast[i].Not(), n.atLeast[i-1])
	}
	for _, o := range n.options {
		p.add(o.on.Not(), p.hasVersion(n, o.version()))
	}
	p.rankOptions(n, len(ranked))
	if n.build == no {
		return
	}
	if buildable == 0 {
		p.addFor(because(recipe.Pos{}, "the recipe of %s declares no version to build", n.name), n.build.Not())
		return
	}
	p.rankBuilds(n, ranked, deprecated)
}

func versionOf(v recipe.Version) spec.Version { return v.Version }

// placeRefs finds out what versions the bare git refs in n's section of packages.yaml count as.
func (p *problem) placeRefs(n *node) error {
	if p.PlaceRef == nil || n.build == no {
		return nil
	}
	settings := p.Packages[n.name]
	lists := slices.Clip(settings.Versions)
	for _, requirement := range settings.Require {
		for _, s := range requirement.Specs {
			lists = append(lists, s.Versions)
		}
	}
	for _, list := range lists {
		ref, _ := list.Concrete()
		if !ref.IsBareRef() {
			continue
		}
		version, err := p.PlaceRef(n.name, ref)
		if err != nil {
			return err
		}
		if n.placed == nil {
			n.placed = map[spec.Version]spec.Version{}
		}
		n.placed[ref] = version
	}
	return nil
}

// rankVersions lists the versions to build, best first, and the deprecated
// ones. As in Spack, a version that is preferred twice takes up two ranks.
func (p *problem) rankVersions(n *node) (ranked []spec.Version, deprecated []recipe.Version) {
	if n.recipe == nil {
		return nil, nil
	}
	declared := make([]spec.Version, 0, len(n.recipe.Versions))
	for _, v := range n.recipe.VersionsByPreference() {
		if v.Deprecated {
			deprecated = append(deprecated, v)
		}
		if !v.Deprecated || p.Deprecated {
			declared = append(declared, v.Version)
		}
	}
	undeclared := func(specs []*spec.Spec) {
		for _, s := range specs {
			v, exact := s.Versions.Concrete()
			if exact && !slices.ContainsFunc(ranked, v.Equal) &&
				!slices.ContainsFunc(n.recipe.Versions, func(d recipe.Version) bool { return d.Version.Equal(v) }) {
				ranked = append(ranked, v)
			}
		}
	}
	settings := p.Packages[n.name]
	undeclared(p.asked[n.name])
	ranked = append(ranked, preferredVersions(settings.Versions, declared)...)
	for _, requirement := range settings.Require {
		undeclared(requirement.Specs)
	}
	for i, v := range ranked {
		ranked[i] = cmp.Or(n.placed[v], v)
	}
	var ofCompilers []spec.Version
	for _, rule := range p.runtimes[n.name] {
		if v, ok := rule.Spec.Versions.Single(); ok {
			ofCompilers = append(ofCompilers, v)
		}
	}
	return slices.Concat(ranked, declared, newestFirst(ofCompilers)), deprecated
}

func preferredVersions(preferences []spec.VersionList, declared []spec.Version) (preferred []spec.Version) {
	for _, list := range preferences {
		matches := slices.DeleteFunc(slices.Clone(declared), func(v spec.Version) bool { return !list.Contains(v) })
		if v, exact := list.Concrete(); exact && v.GitRef() != "" {
			matches = append(matches, v)
		}
		for _, v := range newestFirst(matches) {
			preferred = appendNew(preferred, v)
		}
	}
	return preferred
}

// warnOfUnknownVersions names the preferences for the new nodes of an answer that match no version at all.
func (w *world) warnOfUnknownVersions(roots []*spec.Node) {
	judged := map[string]bool{}
	for _, n := range spec.PostOrder(spec.AllTypes, roots...) {
		settings := w.Packages[n.Name]
		if n.Hash != "" || len(settings.VersionsAt) == 0 || judged[n.Name] {
			continue
		}
		judged[n.Name] = true
		known := append(mapped(w.externals[n.Name], (*External).version), n.Version)
		if r, err := recipe.Of(w.recipes, n); err == nil {
			known = append(known, mapped(r.Versions, versionOf)...)
		}
		for _, list := range settings.Versions {
			pos, stated := settings.VersionsAt[list.String()]
			if stated && preferredVersions([]spec.VersionList{list}, known) == nil {
				w.Warn(fmt.Errorf("%s: the preference for %s@%s has no effect, as there is no such version",
					pos, n.Name, list))
			}
		}
	}
}

func newestFirst(versions []spec.Version) []spec.Version {
	slices.SortStableFunc(versions, func(a, b spec.Version) int { return b.Compare(a) })
	return slices.CompactFunc(versions, spec.Version.Equal)
}

func (n *node) versionIndex(v spec.Version) int {
	i, _ := slices.BinarySearchFunc(n.versions, v, spec.Version.Compare)
	return i
}

func (p *problem) hasVersion(n *node, v spec.Version) lit {
	i := n.versionIndex(v)
	return p.and(n.atLeast[i], n.atLeast[i+1].Not())
}

// versionIn returns the literal for "n has one of these versions".
func (p *problem) versionIn(n *node, list spec.VersionList) lit {
	in := no
	for from := 0; from < len(n.versions); from++ {
		to := from
		for to < len(n.versions) && list.Contains(n.versions[to]) {
			to++
		}
		switch {
		case to-from == len(n.versions):
			return yes
		case to > from:
			in = p.or(in, p.and(n.atLeast[from], n.atLeast[to].Not()))
		}
		from = to
	}
	return in
}

// suitCommit keeps a built node whose commit is set, while guard holds, to the versions that can be at that commit.
func (p *problem) suitCommit(guard lit, n *node, commit string) {
	if n.build == no {
		return
	}
	why := because(recipe.Pos{}, "%s can have commit=%s only at a version from git that names no other", n.name, commit)
	var fitting []lit
	for i := 0; n.recipe.HasCode && i < len(n.versions); i++ {
		source, err := n.recipe.Source(n.versions[i])
		if err == nil && source.Kind == fetch.Git && (source.Commit == "" || source.Commit == commit) {
			fitting = append(fitting, p.hasVersion(n, n.versions[i]))
		}
	}
	p.needsOne(why, p.and(guard, n.build), fitting)
}

// rankBuilds charges for the rank of the version that is built.
func (p *problem) rankBuilds(n *node, ranked []spec.Version, deprecated []recipe.Version) {
	const unranked = math.MaxInt
	ranks := slices.Repeat([]int{unranked}, len(n.versions))
	for rank, v := range slices.Backward(ranked) {
		ranks[n.versionIndex(v)] = rank
	}
	var outdated []lit
	why := &cause{say: func() string { return describeDeprecated(n, ranked) }}
	for _, d := range deprecated {
		if p.Deprecated {
			outdated = append(outdated, p.hasVersion(n, d.Version))
			continue
		}
		i := n.versionIndex(d.Version)
		ranks[i] = len(ranked)
		why.pos.File = d.Pos.File
		p.addFor(why, n.build.Not(), n.atLeast[i].Not(), n.atLeast[i+1])
	}
	p.chargeIf(n.band()+deprecatedVersions, p.and(n.build, p.anyOf(outdated)))

	ladder, rung := p.rungs(slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank == unranked }))
	atLeastRank := func(rank int) lit {
		if rank == unranked {
			return no
		}
		return rung(rank)
	}
	// A bound on the version gives a bound on the rank at once, with no search.
	bestFrom := slices.Clone(ranks)
	for i := len(ranks) - 2; i >= 0; i-- {
		bestFrom[i] = min(bestFrom[i], bestFrom[i+1])
	}
	bestUpTo := unranked
	for i, rank := range ranks {
		bestUpTo = min(bestUpTo, rank)
		p.add(n.build.Not(), n.atLeast[i+1], atLeastRank(bestUpTo))
		p.add(n.build.Not(), n.atLeast[i].Not(), atLeastRank(bestFrom[i]))
		if rank > max(bestUpTo, bestFrom[i]) {
			p.add(n.build.Not(), n.atLeast[i].Not(), n.atLeast[i+1], atLeastRank(rank))
		}
	}
	p.chargeVersion(n, n.band(), ladder)
}

// rankOptions ranks what needs no build after all that does: the preferred, then the newest.
func (p *problem) rankOptions(n *node, firstRank int) {
	if len(n.options) == 0 {
		return
	}
	var all []spec.Version
	for _, member := range p.families[n.name] {
		all = append(all, mapped(member.options, (*option).version)...)
	}
	all = slices.Concat(preferredVersions(p.Packages[n.name].Versions, all), newestFirst(all))
	p.chargeVersion(n, reused, p.ladder(mapped(n.options, func(o *option) price {
		return price{o.on, firstRank + slices.IndexFunc(all, o.version().Equal)}
	})))
}
