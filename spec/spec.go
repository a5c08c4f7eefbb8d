package spec

import (
	"cmp"
	"slices"
	"strings"
)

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

// IsEmpty reports whether s constrains nothing, as nil does.
func (s *Spec) IsEmpty() bool {
	return s == nil || s.Name == "" && s.Namespace == "" && s.Hash == "" && s.Arch == Arch{} &&
		len(s.Versions)+len(s.Variants)+len(s.Flags)+len(s.Edges) == 0
}

// WithName returns a shallow copy of s under another name.
func (s *Spec) WithName(name string) *Spec {
	var named Spec
	if s != nil {
		named = *s
	}
	named.Name = name
	return &named
}

// String returns the spec in Spack's canonical spelling, which leaves out the
// namespace of a named spec.
func (s *Spec) String() string {
	if s == nil {
		return ""
	}
	return strings.TrimSpace(s.nodeString(s.Name) + s.edgesString())
}

// Qualified is String with the namespaces that s and its dependencies state.
func (s *Spec) Qualified() string { return s.qualified().String() }

// qualified returns a copy of s in which namespaces are part of the names.
func (s *Spec) qualified() *Spec {
	if s == nil {
		return nil
	}
	out := *s
	if s.Name != "" && s.Namespace != "" {
		out.Name = s.Namespace + "." + s.Name
	}
	out.Edges = slices.Clone(s.Edges)
	for i, e := range s.Edges {
		out.Edges[i].Spec = e.Spec.qualified()
	}
	return &out
}

// MarshalText returns the spec as String does.
func (s *Spec) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a spec as Parse does.
func (s *Spec) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*s = *parsed
	}
	return err
}

func (s *Spec) nodeString(name string) string {
	text := name
	if len(s.Versions) > 0 {
		text += "@" + s.Versions.String()
	}
	text += s.Flags.String() + s.Variants.String()
	if name == "" {
		text += option("namespace", s.Namespace)
	}
	text += s.Arch.options()
	if s.Hash != "" {
		if strings.ContainsAny(text, " =") || strings.Contains(text, "@git.") {
			text += " " // or the hash would be read as the end of a value or a ref
		}
		text += "/" + s.Hash
	}
	return strings.TrimSpace(text)
}

// edgesString returns the % edges and then the ^ edges, each after a space.
func (s *Spec) edgesString() string {
	var direct, transitive strings.Builder
	byName := func(a, b Edge) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) }
	for _, e := range slices.SortedStableFunc(slices.Values(s.Edges), byName) {
		if e.Direct {
			direct.WriteString(" " + e.String())
		} else {
			transitive.WriteString(" " + e.String() + e.Spec.edgesString())
		}
	}
	return direct.String() + transitive.String()
}

// String returns the edge and its dependency, without the edges of that.
func (e Edge) String() string {
	sigil := "^"
	name := e.Spec.Name
	if e.Direct {
		sigil = "%"
		name = legacyCompilerName(name)
	}
	if e.Propagate {
		sigil += "%"
	}
	attributes := option("deptypes", e.Types.String())
	if !e.When.IsEmpty() {
		attributes = " when=" + enclose(e.When.String()) + attributes
	}
	node := e.Spec.nodeString(name)
	switch virtuals := strings.Join(e.Virtuals, ","); {
	case name == "":
		attributes += option("virtuals", virtuals)
		if node == "" || isWordByte(node[0]) {
			node = strings.TrimSpace("* " + node) // or key=value would name a provider
		}
	case virtuals != "":
		node = virtuals + "=" + node
	}
	if attributes != "" {
		sigil += "[" + attributes[1:] + "] "
	}
	return sigil + node
}

// compilerAliases pairs the names that follow "%" in Spack 0.x with their packages.
var compilerAliases = [...]struct{ legacy, name string }{
	{"arm", "acfl"},
	{"clang", "llvm"},
	{"intel", "intel-oneapi-compilers-classic"},
	{"oneapi", "intel-oneapi-compilers"},
	{"rocmcc", "llvm-amdgpu"},
}

func legacyCompilerName(name string) string {
	for _, alias := range compilerAliases {
		if alias.name == name {
			return alias.legacy
		}
	}
	return name
}

// compilerPackage returns the package that a name stands for after "%".
func compilerPackage(name string) string {
	for _, alias := range compilerAliases {
		if alias.legacy == name {
			return alias.name
		}
	}
	return name
}
