package buildcache

import "rcache/relocate"

// keepStrings gives the sites of a package's own prefixes in binary data to
// vendor's prefixes of the same paths, which an install leaves as they are.
func keepStrings(files map[int]*relocate.File, prefixes []Prefix) []Prefix {
	twins := map[int]int64{}
	for i, p := range prefixes {
		if p.Role == OwnPrefix {
			twins[i] = int64(len(prefixes))
			prefixes = append(prefixes, Prefix{Role: VendorPrefix, Path: p.Path})
		}
	}
	for _, file := range files {
		fixed := file.FixedSites()
		for i, site := range file.Sites {
			if len(fixed) == 0 || site != fixed[0] {
				continue
			}
			fixed = fixed[1:]
			if twin, isOwn := twins[site.Prefix()]; isOwn {
				file.Sites[i] = relocate.Site{site.Offset(), twin}
			}
		}
	}
	return prefixes
}
