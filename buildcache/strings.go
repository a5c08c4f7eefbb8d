package buildcache

import (
	"context"
	"slices"

	"rcache/relocate"
)

// keepStrings gives the sites of a package's own prefixes in binary data to
// vendor's prefixes of the same paths, which an install leaves as they are.
func keepStrings(plan map[int]*relocate.File, prefixes []Prefix) []Prefix {
	kept := map[int]int64{}
	for i, p := range prefixes {
		if p.Role == OwnPrefix {
			kept[i] = int64(len(prefixes))
			prefixes = append(prefixes, Prefix{Role: VendorPrefix, Path: p.Path})
		}
	}
	for _, file := range plan {
		fixed := file.FixedSites()
		for i, site := range file.Sites {
			if len(fixed) == 0 || site != fixed[0] {
				continue
			}
			fixed = fixed[1:]
			if twin, own := kept[site.Prefix()]; own {
				file.Sites[i] = relocate.Site{site.Offset(), twin}
			}
		}
	}
	return prefixes
}

// Holders lists, by path, the files that name each of an entry's own prefixes:
// all of them, and those that keep it from becoming longer.
func (e *Entry) Holders(ctx context.Context) (all, fixed map[string][]string, err error) {
	p, err := e.Prepare(ctx, func(p Prefix) string { return p.Path })
	if err != nil {
		return nil, nil, err
	}
	var planned plan
	if err := decodeJSON(e, PlanBlob, p.Stored[PlanBlob], &planned); err != nil {
		return nil, nil, err
	}
	all, fixed = map[string][]string{}, map[string][]string{}
	note := func(files map[string][]string, member int, sites []relocate.Site) {
		for i, prefix := range e.Prefixes {
			if prefix.Role == OwnPrefix && slices.ContainsFunc(sites, func(s relocate.Site) bool { return s.Prefix() == i }) {
				files[prefix.Path] = append(files[prefix.Path], p.table.Path(member))
			}
		}
	}
	for _, f := range planned.Files {
		note(all, f.Member, f.Sites)
		note(fixed, f.Member, f.FixedSites())
	}
	return all, fixed, nil
}
