package spec

// A VersionRange is one item of a version list: "=1.2", "1.2", "1.2:", ":3" or "1.2:3".
// Hi covers the versions that start with it, so ":1.2" holds 1.2.9.
type VersionRange struct {
	Lo, Hi Version // zero for an open end; both the same in "1.2" and "=1.2"
	Exact  bool    // the version Lo alone
}

// A VersionList is a union of ranges, sorted and disjoint. The empty list allows any version.
type VersionList []VersionRange

// ParseVersions reads what follows "@" in a spec, such as "1.2:1.4,=2.0".
func ParseVersions(text string) (VersionList, error) { panic("pending") }

// Exactly returns the list "=v".
func Exactly(v Version) VersionList { panic("pending") }

// NewRange returns the list "lo:hi"; a zero Version leaves that end open.
func NewRange(lo, hi Version) (VersionList, error) { panic("pending") }

// Contains reports whether the list allows v.
func (l VersionList) Contains(v Version) bool { panic("pending") }

// Intersects reports whether some version is in both lists.
func (l VersionList) Intersects(m VersionList) bool { panic("pending") }

// Intersect returns the versions in both lists, and false if there are none.
func (l VersionList) Intersect(m VersionList) (VersionList, bool) { panic("pending") }

// Union returns the versions in either list.
func (l VersionList) Union(m VersionList) VersionList { panic("pending") }

// Satisfies reports whether every version in l is in m.
func (l VersionList) Satisfies(m VersionList) bool { panic("pending") }

// Concrete returns v if the list is "=v" or a git version.
func (l VersionList) Concrete() (Version, bool) { panic("pending") }

// Single returns v if the list is "=v" or "v", as the version of an external is written.
func (l VersionList) Single() (Version, bool) { panic("pending") }

// String returns the list as Spack spells it, without "@"; the empty list is ":".
func (l VersionList) String() string { panic("pending") }

// Parse reads one spec. The empty string gives the spec that constrains nothing.
func Parse(text string) (*Spec, error) { panic("pending") }

// MustParse is Parse for text that is known to be valid.
func MustParse(text string) *Spec { panic("pending") }

// Parse reads one spec in dialect d.
func (d Dialect) Parse(text string) (*Spec, error) { panic("pending") }

// ParseArgs reads the specs on a command line; one spec may span several arguments.
func ParseArgs(args []string) ([]*Spec, error) { panic("pending") }

// String returns the spec in Spack's canonical spelling.
func (s *Spec) String() string { panic("pending") }

// IsEmpty reports whether s constrains nothing, as nil does.
func (s *Spec) IsEmpty() bool { panic("pending") }

// WithName returns a shallow copy of s under another name.
func (s *Spec) WithName(name string) *Spec { panic("pending") }

// Constrain returns the spec that asks for all that s and t do, or an error
// naming the clash. Either may be nil, and the result may be one of them.
func (s *Spec) Constrain(t *Spec) (*Spec, error) { panic("pending") }

// Satisfies reports whether all that matches s also matches t, going by names alone: it knows no virtuals.
func (s *Spec) Satisfies(t *Spec) bool { panic("pending") }

// Intersects reports whether something could match both s and t.
func (s *Spec) Intersects(t *Spec) bool { panic("pending") }

// ParseDepTypes reads the names build, link, run, test and all.
func ParseDepTypes(names ...string) (DepTypes, error) { panic("pending") }

// Has reports whether t holds any of the types in u.
func (t DepTypes) Has(u DepTypes) bool { return t&u != 0 }

// Names lists the types in the order build, link, run, test.
func (t DepTypes) Names() []string { panic("pending") }

// String joins the names with commas.
func (t DepTypes) String() string { panic("pending") }

// BoolVariant returns +name or ~name.
func BoolVariant(name string, on bool) Variant { panic("pending") }

// SingleVariant returns a single-valued variant, as a Node holds it.
func SingleVariant(name, value string) Variant { panic("pending") }

// MultiVariant returns a multi-valued variant with exactly these values, as a Node holds it.
func MultiVariant(name string, values ...string) Variant { panic("pending") }

// Enabled reports whether v is a boolean variant that is on.
func (v Variant) Enabled() bool { panic("pending") }

// Satisfies reports whether v has the values that w asks for.
func (v Variant) Satisfies(w Variant) bool { panic("pending") }

// String returns the variant as it is written in a spec.
func (v Variant) String() string { panic("pending") }

// Get finds a variant by name.
func (vs Variants) Get(name string) (Variant, bool) { panic("pending") }

// With returns a copy of the list in which v is set.
func (vs Variants) With(v Variant) Variants { panic("pending") }

// FlagNames lists the kinds of compiler flag, sorted.
func FlagNames() []string { panic("pending") }

// Get returns the words of one kind of flag.
func (fs Flags) Get(name string) []string { panic("pending") }

// Satisfies reports whether a lies within b.
func (a Arch) Satisfies(b Arch) bool { panic("pending") }

// String returns platform-os-target.
func (a Arch) String() string { panic("pending") }

// Compiler returns the path of an external compiler for "c", "cxx" or "fortran", or "".
func (e *External) Compiler(language string) string { panic("pending") }

// Satisfies reports whether the graph under n matches s; a nil s matches all.
// An edge of s may name a virtual that an edge of the graph carries.
func (n *Node) Satisfies(s *Spec) bool { panic("pending") }

// A Provides function reports whether a node provides a virtual in one of the given versions.
type Provides func(n *Node, virtual string, versions VersionList) bool

// SatisfiesWith is Satisfies for a caller that has recipes, and so can also
// judge the versions of a virtual ("^mpi@3:") and a virtual as the root.
func (n *Node) SatisfiesWith(s *Spec, provides Provides) bool { panic("pending") }

// Direct returns the direct dependencies that have any of the types, sorted by name.
func (n *Node) Direct(types DepTypes) []*Node { panic("pending") }

// Find returns what spec[name] gives in a recipe: n itself, or the nearest
// dependency with that name or providing that virtual. It returns nil for none.
func (n *Node) Find(name string) *Node { panic("pending") }

// PostOrder lists the roots and all that they reach along edges with any of
// the types, each once and after its dependencies.
func PostOrder(types DepTypes, roots ...*Node) []*Node { panic("pending") }

// TopoOrder lists the same nodes as PostOrder, each before its dependencies and otherwise breadth first.
func TopoOrder(types DepTypes, roots ...*Node) []*Node { panic("pending") }

// Runtime lists n and all that it needs to run, dependencies first.
func (n *Node) Runtime() []*Node { return PostOrder(Link|Run, n) }

// HashNodes sets Hash on every node under the roots that has none.
func HashNodes(roots ...*Node) { panic("pending") }

// Short returns name@version/hash with seven characters of the hash, for messages.
func (n *Node) Short() string { panic("pending") }

// String returns the node without its dependencies, as a spec.
func (n *Node) String() string { panic("pending") }

// Spec returns the constraints that n meets exactly, without its dependencies and hash.
func (n *Node) Spec() *Spec { panic("pending") }

// Tree draws the graphs under the roots, a line for each node.
func Tree(roots ...*Node) string { panic("pending") }

// MarshalJSON writes the hashed graph under n as Spack's spec.json, version 5.
func (n *Node) MarshalJSON() ([]byte, error) { panic("pending") }

// UnmarshalJSON reads a spec.json of version 3 to 5. Nodes keep the hashes that it states.
func (n *Node) UnmarshalJSON(data []byte) error { panic("pending") }

// ParseLock reads a spack.lock of version 4 to 6. Nodes keep the hashes that it states.
func ParseLock(data []byte) (*Lock, error) { panic("pending") }

// MarshalJSON writes a spack.lock of version 6.
func (l *Lock) MarshalJSON() ([]byte, error) { panic("pending") }

// Nodes returns the node of each root.
func (l *Lock) Nodes() []*Node { panic("pending") }
