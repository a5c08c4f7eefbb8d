// Package recipe is the plain Go model of a loaded recipe: what its directives
// declared, with no Python left in it.
//
// A Recipe is shared and must not be changed once it is loaded. Throughout, a
// When is an anonymous spec that is tested against the recipe's own node, and
// nil means always. Lists hold inherited directives first, then the recipe's
// own, each in the order declared.
package recipe

import (
	"errors"
	"fmt"

	"rcache/fetch"
	"rcache/spec"
)

// ErrNotFound is wrapped by the error for a name that no repository has.
var ErrNotFound = errors.New("no recipe")

// A Finder looks recipes up.
type Finder interface {
	// Recipe returns the recipe for "name" or "namespace.name". It may be
	// called from several goroutines, and often for the same name.
	Recipe(name string) (*Recipe, error)
}

// A Recipe describes how one package can be built.
type Recipe struct {
	Name      string
	Namespace string
	// Dir is the folder that holds package.py, or "" for an embedded recipe.
	Dir string
	// Dialect is the syntax in which the recipe's specs were read. A Legacy
	// recipe with code that declares no language still gets a compiler.
	Dialect spec.Dialect

	Description string
	Homepage    string
	Maintainers []string
	Tags        []string

	// HasCode is false for a bundle, which has nothing to fetch.
	HasCode        bool
	ManualDownload bool
	// StagesItself says that it has a do_stage of its own, which must run before its patches.
	StagesItself bool

	// Versions holds each version once; a redeclaration replaces the earlier one.
	Versions []Version
	// Variants holds every definition. Of several with one name, the last whose
	// condition holds is the one that counts.
	Variants     []Variant
	Dependencies []Dependency
	Provides     []Provision
	Conflicts    []Conflict
	Requirements []Requirement
	Patches      []Patch
	Resources    []Resource
	Licenses     []License
	Restrictions []Restriction

	// Files are the Python sources that define the recipe: its own package.py
	// first, then its base classes and the repository modules that it imports.
	Files []File

	// Source says where the code of a version comes from, declared or not. It
	// may run the recipe's url_for_version, and may be called from several
	// goroutines. It is not called when HasCode is false.
	Source func(spec.Version) (fetch.Source, error)

	// NodeSource is Source for a known node, by which a recipe may choose its git submodules and sparse paths.
	NodeSource func(*spec.Node) (fetch.Source, error)

	// Runtime runs the recipe's runtime_constraints for one compiler, an
	// external or installed node of this package. It is nil if there is none.
	Runtime func(compiler *spec.Node) ([]RuntimeRule, error)
}

// A Pos is the place of a directive, or of a setting in a configuration file.
type Pos struct {
	File string
	Line int
}

// String returns file:line, or just the file if the line is unknown.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A File is one Python source of a recipe.
type File struct {
	// Module is the dotted Python name, which does not depend on where the
	// repository is kept.
	Module string
	// Path is the file on disk, or its name in the embedded repository.
	Path     string
	Embedded bool
	Content  []byte
}

// A Version is a version() directive. Recipe.Source gives its fetch arguments.
type Version struct {
	Version    spec.Version
	Preferred  bool
	Deprecated bool
	Pos        Pos
}

// A Variant is one definition of a build option.
type Variant struct {
	Name        string
	Description string
	Kind        spec.VariantKind
	// Default has one value unless Kind is Multi; booleans are "true" and "false".
	Default []string
	// DefaultText is the default of a Bool as it was written, if that was text such as "False".
	DefaultText string
	// Values lists what is allowed. It is empty for a Bool, and for a variant
	// that takes any value that Accepts does.
	Values []Value
	// Accepts is the predicate given as values=, or nil. It may be called from
	// several goroutines.
	Accepts func(value string) bool
	// Validate is validator=, which judges a multi-valued choice as a whole, or nil.
	Validate func(values []string) error
	// DisjointSets, if any, are the groups of Values that cannot be mixed.
	DisjointSets [][]string
	// Sticky keeps the default unless a spec asks for another value.
	Sticky bool
	When   *spec.Spec
	Pos    Pos
}

// A Value is an allowed value of a variant. One declared with
// conditional(when=False) is left out.
type Value struct {
	Value string
	When  *spec.Spec
}

// A Dependency is a depends_on() or extends() directive.
type Dependency struct {
	Spec    *spec.Spec
	Types   spec.DepTypes
	Extends bool
	// Patches apply to the dependency, against which their When is tested.
	Patches []Patch
	When    *spec.Spec
	Pos     Pos
}

// A Provision is a provides() directive. A dependent that needs several of its
// virtuals takes all of them from this package, or none.
type Provision struct {
	Virtuals []*spec.Spec
	When     *spec.Spec
	Pos      Pos
}

// A Conflict forbids nodes that match both Spec and When.
type Conflict struct {
	Spec    *spec.Spec
	When    *spec.Spec
	Message string
	Pos     Pos
}

// A Requirement is a requires() directive, or an item of "require" in
// packages.yaml. Earlier Specs are preferred.
type Requirement struct {
	Specs []*spec.Spec
	// AnyOf lets several of Specs hold; otherwise exactly one must.
	AnyOf   bool
	When    *spec.Spec
	Message string
	Pos     Pos
}

// A Patch is a patch() directive. It has a URL or a Name, never both.
type Patch struct {
	// Owner is the package whose class declared the patch.
	Owner string
	// Order rises with each patch that Owner declares.
	Order int

	URL string
	// ArchiveSHA256 is the digest of the download, if that is compressed.
	ArchiveSHA256 string

	// Name is a local file as the recipe spells it, and Path where it was
	// found. Path and SHA256 are "" if the file is absent.
	Name string
	Path string

	SHA256     string
	Level      int
	WorkingDir string
	Reverse    bool
	When       *spec.Spec
	Pos        Pos
}

// A Resource is an extra source that is placed in the unpacked code.
type Resource struct {
	Name        string
	Source      fetch.Source
	Destination string
	// Placement is empty for the default, the resource's own top folder.
	Placement []Placement
	When      *spec.Spec
	Pos       Pos
}

// A Placement copies From, a path in a resource ("" for all of it), to To under
// the resource's destination.
type Placement struct {
	From, To string
}

// A License is a license() directive.
type License struct {
	SPDX string
	When *spec.Spec
	Pos  Pos
}

// A Restriction is a redistribute() directive.
type Restriction struct {
	NoSource bool
	NoBinary bool
	When     *spec.Spec
	Pos      Pos
}

// A RuntimeRule is one call that a compiler's runtime_constraints makes on its
// recorder: pkg("*").depends_on(Spec, when=, type=), pkg(Package).requires(Spec, when=)
// or pkg("*").propagate(Spec, when=).
type RuntimeRule struct {
	// Package is "" for a dependency that every matching node gets, and "*" for a
	// bound on the compilers of what such a node depends on.
	Package string
	Spec    *spec.Spec
	Types   spec.DepTypes
	When    *spec.Spec
	Pos     Pos
}
