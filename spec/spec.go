package spec

// A Spec is a set of constraints on a package and its dependencies. Every
// field may be empty, and the zero Spec constrains nothing.
type Spec struct {
	Name      string // "" in an anonymous spec such as "@1.2 +mpi"
	Namespace string
	Versions  VersionList
	Variants  Variants // with patches, commit and dev_path, when they are set
	Flags     Flags
	Arch      Arch
	Hash      string // a prefix of a DAG hash
	Edges     []Edge // the ^ and % constraints, in the order written
}

// An Edge constrains a dependency. The ^ edges all hang on the root; a % edge
// hangs on the root or on the ^ dependency that it follows.
type Edge struct {
	Spec      *Spec
	Direct    bool     // written with %: a direct dependency. Otherwise ^: at any depth.
	Propagate bool     // written with %%: also a preference for the nodes below
	Types     DepTypes // 0 for any
	Virtuals  []string // sorted
	When      *Spec    // the edge counts only if its parent satisfies this; nil for always
}

// Arch says where a package runs. In a Spec any field may be empty, and Target
// may be a list of ranges such as "x86_64_v3:,aarch64:".
type Arch struct {
	Platform string
	OS       string
	Target   string
}

// A Dialect is one of the meanings that Spack has given to "%".
type Dialect uint8

const (
	// Current is the syntax of Spack 1.x: "%gcc +bar" sets +bar on gcc.
	Current Dialect = iota
	// Legacy is the syntax of Spack 0.x: "%" takes a name and a version only,
	// and later options belong to the package. The compiler becomes a direct
	// edge under its package's name, as in Current.
	Legacy
)

// DepTypes is a set of the ways in which a dependency is used.
type DepTypes uint8

// The dependency types.
const (
	Build DepTypes = 1 << iota
	Link
	Run
	Test

	AllTypes = Build | Link | Run | Test
)

// A VariantKind says what sort of value a variant holds.
type VariantKind uint8

// The kinds of variant. In a Spec, "k=v" is Multi and not Exact, since only
// the recipe knows the kind; in a Node the kind is the recipe's.
const (
	Bool VariantKind = iota
	Single
	Multi
)

// A Variant is a build option with its values.
type Variant struct {
	Name      string
	Values    []string // sorted; "true" or "false" for a Bool
	Kind      VariantKind
	Exact     bool // these values and no others: ":=", and always so for Bool and Single
	Propagate bool // "++", "~~" or "==": also set on dependencies that have the variant
}

// Variants is a list of variants, sorted by name.
type Variants []Variant

// A Flag is one word of compiler flags, such as -O3 in cflags.
type Flag struct {
	Name      string // one of FlagNames
	Value     string
	Propagate bool // written with "=="
}

// Flags is a list of flags, sorted by name and otherwise in the order given.
type Flags []Flag
