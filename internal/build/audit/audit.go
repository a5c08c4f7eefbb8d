// Package audit looks over a built tree for what would break it at another site.
package audit

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/host/linkcheck"
)

// A Finding is one fault, with the files that have it.
type Finding = buildcache.Finding

// findings gathers files by fault.
type findings map[string][]string

func (f findings) add(fault, file string) {
	if files := f[fault]; len(files) == 0 || files[len(files)-1] != file {
		f[fault] = append(files, file)
	}
}

func (f findings) sorted() []Finding {
	var list []Finding
	for _, fault := range slices.Sorted(maps.Keys(f)) {
		list = append(list, Finding{Fault: fault, Files: f[fault]})
	}
	return list
}

// Libraries reports the needs that are met neither by the C library nor under
// one of the declared prefixes: the package's own, its dependencies' and its externals'.
func Libraries(needs []linkcheck.Need, declared []string) []Finding {
	found := findings{}
	for _, need := range needs {
		switch {
		case linkcheck.IsLibc(need.Soname):
		case need.Path == "":
			found.add("needs "+need.Soname+", which is not found", need.File)
		case !slices.ContainsFunc(declared, func(prefix string) bool { return isUnder(need.Path, prefix) }):
			found.add("needs "+need.Path+", which belongs to none of its dependencies", need.File)
		}
	}
	return found.sorted()
}

// isUnder follows links, as /lib is often a link into /usr.
func isUnder(path, prefix string) bool {
	if strings.HasPrefix(path, prefix+"/") {
		return true
	}
	resolved, _ := filepath.EvalSymlinks(path)
	resolvedPrefix, err := filepath.EvalSymlinks(prefix)
	return err == nil && strings.HasPrefix(resolved, strings.TrimSuffix(resolvedPrefix, "/")+"/")
}

// Symbols reports the symbol versions that a tree needs of a library and that
// another machine's copy, whose versions are in offered, does not define.
func Symbols(needs []linkcheck.Need, offered map[string][]string) []Finding {
	found := findings{}
	for _, need := range needs {
		for _, version := range need.Versions {
			if defined, known := offered[need.Soname]; known && !slices.Contains(defined, version) {
				found.add("needs "+version+" of "+need.Soname, need.File)
			}
		}
	}
	return found.sorted()
}
