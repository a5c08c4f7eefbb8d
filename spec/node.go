package spec

import (
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// A Node is a package with everything decided. Nodes that share a dependency
// point to one Node. Fill in the fields, call [HashNodes], and then leave them alone.
type Node struct {
	Name        string
	Namespace   string
	Version     Version
	Arch        Arch
	Variants    Variants // sorted; without patches
	Flags       Flags
	Patches     []string // sha256 of each patch, in the order applied
	External    *External
	Deps        []Dep
	PackageHash string
	Hash        string // the DAG hash; "" until HashNodes

	// ResourceCommits pins the resources that a recipe takes from a git branch or tag. Spack passes over it.
	ResourceCommits map[string]string

	heritage heritage
}

// heritage is what a file said about a node that only matters for writing it back.
type heritage struct {
	format    int             // the spec format first written, if older than ours
	compiler  *Spec           // the compiler attribute of those formats
	target    json.RawMessage // the description of a vendor's CPU, as its writer knew it
	buildSpec *Node           // what a spliced node was built as
}

// A Dep is an edge of a concrete graph. A node has one Dep for each node that it uses.
type Dep struct {
	Node     *Node
	Types    DepTypes
	Virtuals []string // what Node provides along this edge, sorted
}

// External locates a package that is installed by other means.
type External struct {
	Prefix  string
	Modules []string
	// Attributes is extra_attributes of packages.yaml, in the types that
	// encoding/json gives: map[string]any, []any, string, bool, json.Number.
	Attributes map[string]any
}

// Compiler returns the path of an external compiler for "c", "cxx" or "fortran", or "".
func (e *External) Compiler(language string) string {
	if e == nil {
		return ""
	}
	compilers, _ := e.Attributes["compilers"].(map[string]any)
	path, _ := compilers[language].(string)
	return path
}

// DevPathVariant names the folder of a package that is built from a user's working copy.
const DevPathVariant = "dev_path"

// DevPath returns the user's folder in which the node is built, or "" if it is built from its recipe's source.
func (n *Node) DevPath() string {
	if v, ok := n.Variants.Get(DevPathVariant); ok && len(v.Values) == 1 {
		return v.Values[0]
	}
	return ""
}

// LegacyCompiler returns the compiler of a node that names one but has no edge to it, and otherwise nil.
// Spack 0.x wrote such nodes, and an external is one if its compiler is not configured.
func (n *Node) LegacyCompiler() *Spec { return n.heritage.compiler }

// SetLegacyCompiler names the compiler of a node that has no edge to it. It enters the hash.
func (n *Node) SetLegacyCompiler(compiler *Spec) { n.heritage.compiler = compiler }

// Short returns name@version/hash with seven characters of the hash, for messages.
func (n *Node) Short() string {
	return strings.TrimSuffix(n.Name+"@"+n.Version.String()+"/"+abbreviate(n.Hash), "/")
}

// String returns the node without its dependencies, as a spec.
func (n *Node) String() string {
	return n.Name + "@" + n.Version.String() + n.Flags.String() + n.allVariants().String() + n.Arch.options()
}

// Spec returns the constraints that n meets exactly, without its dependencies and hash.
func (n *Node) Spec() *Spec {
	return &Spec{
		Name: n.Name, Namespace: n.Namespace, Versions: Exactly(n.Version),
		Variants: n.allVariants(), Flags: n.Flags, Arch: n.Arch,
	}
}

// allVariants adds the variant under which Spack shows patches.
func (n *Node) allVariants() Variants {
	if len(n.Patches) == 0 {
		return n.Variants
	}
	return n.Variants.With(MultiVariant(patchesVariant, n.Patches...))
}

// A Provides function reports whether a node provides a virtual in one of the given versions.
type Provides func(n *Node, virtual string, versions VersionList) bool

// Satisfies reports whether the graph under n matches s; a nil s matches all.
// An edge of s may name a virtual that an edge of the graph carries, and then
// any version of that virtual will do.
func (n *Node) Satisfies(s *Spec) bool { return n.SatisfiesWith(s, nil) }

// Matches is Satisfies for a user's request. It fails where the answer depends on
// the version of a virtual, which only the provider's recipe knows.
func (n *Node) Matches(s *Spec) (bool, error) {
	if !n.Satisfies(s) {
		return false, nil
	}
	var doubt error
	isCertain := n.SatisfiesWith(s, func(provider *Node, virtual string, _ VersionList) bool {
		doubt = fmt.Errorf("%s: only a recipe knows which versions of %s a package provides; "+
			"leave that version out, or name the provider, such as ^%s", s, virtual, provider.Name)
		return false
	})
	if isCertain {
		return true, nil
	}
	return false, doubt
}

// SatisfiesWith is Satisfies for a caller that has recipes, and so can also
// judge the versions of a virtual ("^mpi@3:") and a virtual as the root.
func (n *Node) SatisfiesWith(s *Spec, provides Provides) bool {
	switch {
	case s == nil:
		return true
	case s.Name == "" || s.Name == n.Name:
		return s.Versions.Contains(n.Version) && n.meets(s, provides)
	}
	return provides != nil && provides(n, s.Name, s.Versions) && n.meets(s, provides)
}

// meets checks all of s but its name and versions.
func (n *Node) meets(s *Spec, provides Provides) bool {
	_, sameNamespace := agree(n.Namespace, s.Namespace)
	return sameNamespace && strings.HasPrefix(n.Hash, s.Hash) && n.Arch.Satisfies(s.Arch) &&
		n.Flags.satisfies(s.Flags) && all(s.Variants, n.hasVariant) &&
		all(s.Edges, func(e Edge) bool { return n.hasEdge(e, provides) })
}

func (n *Node) hasVariant(want Variant) bool {
	if want.Propagate {
		return all(PostOrder(AllTypes, n), func(m *Node) bool {
			have, ok := m.Variants.Get(want.Name)
			return !ok || have.Satisfies(want)
		})
	}
	variants := n.Variants
	if want.Name == patchesVariant {
		variants = n.allVariants()
	}
	have, ok := variants.Get(want.Name)
	return ok && have.Satisfies(want)
}

func (n *Node) hasEdge(want Edge, provides Provides) bool {
	if !n.SatisfiesWith(want.When, provides) {
		return true
	}
	if compiler := n.heritage.compiler; want.Direct && compiler != nil {
		// Such a compiler does not say what it compiled, and every one has C.
		if want.Spec.Name == "c" || compiler.Satisfies(want.Spec) {
			return true
		}
	}
	matches := func(d Dep) bool { return d.matches(want, provides) }
	if want.Direct {
		return slices.ContainsFunc(n.Deps, matches)
	}
	return n.findDep(matches) != nil
}

func (d Dep) matches(want Edge, provides Provides) bool {
	if d.Types&want.Types != want.Types || !containsAll(d.Virtuals, want.Virtuals) {
		return false
	}
	s := want.Spec
	if s.Name == d.Node.Name || !slices.Contains(d.Virtuals, s.Name) {
		return (s.Name == d.Node.Name || s.Name == "") && d.Node.SatisfiesWith(s, provides)
	}
	hasVersion := provides == nil || len(s.Versions) == 0 || provides(d.Node, s.Name, s.Versions)
	return hasVersion && d.Node.meets(s, provides)
}
