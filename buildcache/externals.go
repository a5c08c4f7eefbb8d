package buildcache

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/host/linkcheck"
	"rcache/spec"
)

// An ExternalLibrary is a shared library that a package takes from an external.
type ExternalLibrary struct {
	Prefix  string   `json:"prefix"` // of the external
	Soname  string   `json:"soname"`
	Path    string   `json:"path"`              // below the prefix
	Symbols []string `json:"symbols,omitempty"` // those that the package imports from it
}

// ExternalLibraries returns what the package took from its externals when it
// was pushed. recorded is false if the entry does not say.
func (e *Entry) ExternalLibraries(ctx context.Context) (libraries []ExternalLibrary, recorded bool, err error) {
	_, recorded = e.Blobs[ExternalsBlob]
	err = readBlob(ctx, e, ExternalsBlob, &libraries)
	return libraries, recorded, err
}

// linkablePrefixes lists the externals whose libraries a package may need:
// those that it runs with, and compilers and tools that stand apart from the system.
func linkablePrefixes(root *spec.Node) []string {
	isLinkable := func(n *spec.Node) bool {
		return n.External != nil && n.External.Prefix != "" && n.Name != "glibc" && n.Name != "musl"
	}
	var prefixes []string
	for _, n := range spec.PostOrder(spec.Link|spec.Run, root) {
		if isLinkable(n) {
			prefixes = append(prefixes, filepath.Clean(n.External.Prefix))
		}
	}
	for _, n := range root.Direct(spec.AllTypes) {
		if isLinkable(n) && !IsSystemPrefix(n.External.Prefix) {
			prefixes = append(prefixes, filepath.Clean(n.External.Prefix))
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// externalLibraries lists the libraries that the tree finds in its externals, so that
// a site can tell whether its own will do. It returns nil if there are no externals.
func (d *draft) externalLibraries(pkg Package) ([]ExternalLibrary, error) {
	externals := linkablePrefixes(d.node)
	if len(externals) == 0 {
		return nil, nil
	}
	dir, err := filepath.Abs(pkg.Dir)
	if err != nil {
		return nil, err
	}
	owners := append([]string{dir}, externals...)
	var search linkcheck.Search
	for _, p := range pkg.Prefixes {
		if p.Role == DependencyPrefix {
			owners = append(owners, p.Path)
			search.Inherited = append(search.Inherited, p.Path+"/lib", p.Path+"/lib64")
		}
	}
	for _, prefix := range externals {
		multiarch, _ := filepath.Glob(filepath.Join(prefix, "lib/*-linux-*"))
		search.System = append(search.System, multiarch...)
		search.System = append(search.System, filepath.Join(prefix, "lib64"), filepath.Join(prefix, "lib"))
	}
	needs, err := search.Tree(dir)
	if err != nil {
		return nil, err
	}
	users := map[string][]linkcheck.Need{} // by the library's path
	for _, need := range needs {
		_, isOutside := d.Needs[need.Soname]
		if isOutside && !linkcheck.IsLibc(need.Soname) && slices.Contains(externals, ownerOf(need.Path, owners)) {
			users[need.Path] = append(users[need.Path], need)
		}
	}
	libraries := []ExternalLibrary{}
	for _, path := range slices.Sorted(maps.Keys(users)) {
		library := ExternalLibrary{Prefix: ownerOf(path, owners), Soname: users[path][0].Soname}
		library.Path = strings.TrimPrefix(path[len(library.Prefix):], "/")
		if !IsSystemPrefix(library.Prefix) {
			library.Symbols = importedFrom(path, dir, users[path])
		}
		libraries = append(libraries, library)
	}
	return libraries, nil
}

// ownerOf returns the longest prefix that holds path, or "".
func ownerOf(path string, prefixes []string) (owner string) {
	for _, prefix := range prefixes {
		if len(prefix) > len(owner) && strings.HasPrefix(path, strings.TrimSuffix(prefix, "/")+"/") {
			owner = prefix
		}
	}
	return owner
}

// importedFrom lists the symbols of a library that some files under dir import.
func importedFrom(library, dir string, users []linkcheck.Need) []string {
	defined := linkcheck.ReadSymbols(library).Defined
	used := map[string]bool{}
	for _, need := range users {
		for _, name := range linkcheck.ReadSymbols(filepath.Join(dir, need.File)).Imported {
			if defined[name] {
				used[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(used))
}
