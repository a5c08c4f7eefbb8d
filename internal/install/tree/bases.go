package tree

import (
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/internal/parallel"
)

// BasesIn returns what finds the packages of a name in some trees, as [buildcache.Bases] asks. It reads each
// tree's listing once, and passes over all that it cannot read: without a base, a package is fetched whole.
func BasesIn(roots ...string) func(name string) []buildcache.InstalledBase {
	listings := sync.OnceValue(func() map[string][]string {
		folders := map[string][]string{}
		for _, root := range roots {
			folders[root], _ = recordNames(root)
		}
		return folders
	})
	var byName parallel.Memo[string, []buildcache.InstalledBase]
	return func(name string) []buildcache.InstalledBase {
		return byName.Get(name, func(name string) []buildcache.InstalledBase { return basesOf(name, listings()) })
	}
}

func basesOf(name string, foldersByRoot map[string][]string) []buildcache.InstalledBase {
	var records []*record
	for root, folders := range foldersByRoot {
		for _, folder := range folders {
			if !strings.HasPrefix(folder, name+"-") {
				continue
			}
			if r, _ := readRecord(root, folder); r != nil && r.Name == name {
				records = append(records, r)
			}
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return b.Installed.Compare(a.Installed) })
	bases := make([]buildcache.InstalledBase, len(records))
	for i, r := range records {
		bases[i] = buildcache.InstalledBase{Archive: r.Archive, Prefix: r.prefix(), Receipt: r.receipt}
	}
	return bases
}

// findBases returns what the installer can make packages from.
func (in *Installer) findBases() *buildcache.Bases {
	return &buildcache.Bases{
		Installed: BasesIn(in.roots()...),
		Caches:    slices.Concat(in.Caches, in.AlsoBases),
		Jobs:      in.Jobs,
	}
}
