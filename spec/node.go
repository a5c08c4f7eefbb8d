package spec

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

// A Lock is the content of a spack.lock.
type Lock struct {
	Roots []Root
}

// A Root is a request and the node that answers it.
type Root struct {
	Spec *Spec
	Node *Node
}
