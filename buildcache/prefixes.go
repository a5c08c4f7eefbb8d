package buildcache

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/spec"
)

// A Prefix is a path that a package's files name.
type Prefix struct {
	Role PrefixRole `json:"role"`
	Path string     `json:"path"`
	Ref

	// A compiler has a Language. If Path is a wrapper that existed only during
	// the build, Program is the compiler behind it.
	Language string `json:"language,omitempty"`
	Program  string `json:"program,omitempty"`

	// FixedLength says that the path lies in binary data, so that no longer one can replace it.
	FixedLength bool `json:"fixed_length,omitempty"`

	// In a derived entry, Path is as it stands in the archive, and so may be that of another hash than Ref's.
	// Unique says that it ends in that hash. After a splice, BuiltAs is the hash that it has in the build spec,
	// and Now is the prefix of an external that has taken its place.
	Unique  bool   `json:"unique,omitempty"`
	BuiltAs string `json:"built_as,omitempty"`
	Now     string `json:"now,omitempty"`
}

// Place returns the prefix of an external as the entry's graph has it.
func (p Prefix) Place() string { return cmp.Or(p.Now, p.Path) }

// isUnique reports whether the path ends in a hash, and so cannot occur by chance.
func (p Prefix) isUnique() bool {
	return p.Unique || p.Hash != "" && (path.Base(p.Path) == p.Folder() || strings.HasSuffix(p.Path, p.Hash))
}

// IsBuiltCompiler reports whether Program is relative to the prefix of a compiler that is no external.
func (p Prefix) IsBuiltCompiler() bool { return strings.HasPrefix(p.Program, "./") }

// A PrefixRole says whose a Prefix is.
type PrefixRole string

// The roles of a prefix.
const (
	OwnPrefix        PrefixRole = "package"
	DependencyPrefix PrefixRole = "dependency"
	RootPrefix       PrefixRole = "root"
	ExternalPrefix   PrefixRole = "external"
	CompilerPrefix   PrefixRole = "compiler"
	VendorPrefix     PrefixRole = "vendor"
	PaddingPrefix    PrefixRole = "padding"
)

// isLeftover reports whether a path of this role is only looked for to be reported.
func (r PrefixRole) isLeftover() bool { return r == VendorPrefix || r == PaddingPrefix }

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
				program := node.External.Compiler(language)
				prefixes = append(prefixes, Prefix{Role: CompilerPrefix, Path: program, Ref: ref, Language: language})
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
