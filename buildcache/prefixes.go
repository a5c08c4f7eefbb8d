package buildcache

import (
	"path/filepath"
	"slices"

	"rcache/spec"
)

// PrefixesOf lists the paths of a graph that its root's files may name: its own,
// its dependencies' and those of externals and their compilers. locate returns
// where a package that is not external was installed, or "" if it was not.
func PrefixesOf(root *spec.Node, locate func(*spec.Node) string) []Prefix {
	var prefixes []Prefix
	for _, node := range spec.TopoOrder(spec.AllTypes, root) {
		ref := RefOf(node)
		switch {
		case node == root:
			prefixes = append(prefixes, Prefix{Role: OwnPrefix, Path: locate(node), Ref: ref})
		case node.External != nil:
			prefixes = append(prefixes, Prefix{Role: ExternalPrefix, Path: node.External.Prefix, Ref: ref})
			for _, language := range []string{"c", "cxx", "fortran"} {
				prefixes = append(prefixes, Prefix{Role: CompilerPrefix, Path: node.External.Compiler(language), Ref: ref, Language: language})
			}
		default:
			prefixes = append(prefixes, Prefix{Role: DependencyPrefix, Path: locate(node), Ref: ref})
		}
	}
	return Mappable(prefixes)
}

// Mappable tidies paths, and drops those that are relative or, like /usr, name
// too much else to be mapped as one package.
func Mappable(prefixes []Prefix) []Prefix {
	for i := range prefixes {
		prefixes[i].Path = filepath.Clean(prefixes[i].Path)
	}
	return slices.DeleteFunc(prefixes, func(p Prefix) bool {
		return !filepath.IsAbs(p.Path) || len(p.Path) < len("/ab") || IsSystemPrefix(p.Path)
	})
}

// IsSystemPrefix reports whether a prefix holds so much that its path is not
// looked for in a package, and so cannot be replaced.
func IsSystemPrefix(path string) bool {
	return slices.Contains([]string{"/", "/usr", "/usr/local"}, filepath.Clean(path))
}
