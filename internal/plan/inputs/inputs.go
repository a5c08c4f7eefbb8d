// Package inputs lists everything outside a node's own spec that can reach its
// build. The digest of that list is the node's package hash. docs/hashing.md
// gives the rules.
package inputs

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/spec"
)

const (
	// scheme numbers the rules by which inputs are listed and digested.
	scheme = "2"
	// epoch numbers rcache's own build logic. Raise it when a change to rcache
	// alters what a build produces: everything is then built again.
	epoch = "3"

	// EpochLabel is the label of the epoch among the inputs.
	EpochLabel  = "epoch"
	schemeLabel = "scheme"
	hooksLabel  = "hooks"
)

// An Input is one thing that reaches a build. Value is a digest or a short
// text. Neither field holds a path of this machine.
type Input struct {
	Label string
	Value string
}

// A List is the inputs of one node, in a fixed order.
type List []Input

// Digest returns the digest of l as Spack spells a package_hash: 56 characters of base32.
func (l List) Digest() string {
	var e encoder
	for _, in := range l {
		e.text(in.Label, in.Value)
	}
	sum := sha256.Sum256(e.out)
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))
}

// IsCode reports whether an input reaches a build only by way of what the recipes' code does.
func (in Input) IsCode() bool {
	kind, _, _ := strings.Cut(in.Label, " ")
	return slices.Contains([]string{schemeLabel, "code", hooksLabel, "extends"}, kind)
}

// IsFile reports whether an input is a file beside a recipe.
func (in Input) IsFile() bool { return strings.HasPrefix(in.Label, "file ") }

// ByLabel returns the values of l by their labels, as a lock records them.
func (l List) ByLabel() map[string]string {
	values := make(map[string]string, len(l))
	for _, in := range l {
		values[in.Label] = in.Value
	}
	return values
}

// HooksSince returns the digest of the code that a package runs in the builds of its dependents, and
// whether that differs from a record of its inputs. A record under another scheme cannot tell.
func (l List) HooksSince(recorded map[string]string) (digest string, changed bool) {
	if i := slices.IndexFunc(l, func(in Input) bool { return in.Label == hooksLabel }); i >= 0 {
		digest = l[i].Value
	}
	return cmp.Or(digest, "none"), recorded[schemeLabel] == scheme && recorded[hooksLabel] != digest
}

// HasOtherSources reports whether today's recipe gives a node another source or resource than a record of its inputs.
// It is false where that cannot be told.
func HasOtherSources(recipes recipe.Finder, n *spec.Node, recorded map[string]string) bool {
	if n.External != nil || recorded[schemeLabel] != scheme {
		return false
	}
	r, err := recipe.Of(recipes, n)
	if err != nil {
		return false
	}
	today, err := sourceInputs(r, n)
	return err == nil && slices.ContainsFunc(today, func(in Input) bool { return recorded[in.Label] != in.Value })
}

// Settings returns the configuration that changes the build of a node, by name.
type Settings func(*spec.Node) map[string]string

// Collect returns the inputs of every node under roots, or else why a node has none. Pass all the
// roots that were resolved together, since one may patch a dependency of another. Git references
// must be pinned already. settings may be nil, and is called from several goroutines.
func Collect(
	recipes recipe.Finder, settings Settings, roots ...*spec.Node,
) (map[*spec.Node]List, map[*spec.Node]error) {
	return CollectPart(recipes, settings, roots, roots)
}

// CollectPart is Collect for some roots only. whole has them, and the others that may patch their dependencies.
func CollectPart(
	recipes recipe.Finder, settings Settings, roots, whole []*spec.Node,
) (map[*spec.Node]List, map[*spec.Node]error) {
	c := &collector{recipes: recipes, settings: settings, dependents: map[*spec.Node][]*spec.Node{}}
	nodes := spec.PostOrder(spec.AllTypes, roots...)
	for _, n := range spec.PostOrder(spec.AllTypes, whole...) {
		for _, d := range n.Deps {
			c.dependents[d.Node] = append(c.dependents[d.Node], n)
		}
	}
	lists, errs := parallel.Attempt(runtime.GOMAXPROCS(0), nodes, c.collect)
	byNode := make(map[*spec.Node]List, len(nodes))
	faults := map[*spec.Node]error{}
	for i, n := range nodes {
		if errs[i] != nil {
			faults[n] = fmt.Errorf("hashing %s@%s: %w", n.Name, n.Version, errs[i])
		} else {
			byNode[n] = lists[i]
		}
	}
	return byNode, faults
}

type collector struct {
	recipes    recipe.Finder
	settings   Settings
	dependents map[*spec.Node][]*spec.Node
	modules    parallel.Memo[moduleKey, *module]
}

type moduleKey struct{ name, path string }

func (c *collector) collect(n *spec.Node) (List, error) {
	list := List{{schemeLabel, scheme}, {EpochLabel, epoch}}
	r, err := recipe.Of(c.recipes, n)
	if n.External != nil && errors.Is(err, recipe.ErrNotFound) {
		return list, nil
	} else if err != nil {
		return nil, err
	}
	holds := func(when *spec.Spec) bool { return n.SatisfiesWith(when, recipe.Provides(c.recipes)) }
	code, err := c.program(r, holds)
	if err != nil {
		return nil, err
	}
	// An external is not built, but its code runs in the builds of its dependents.
	list = slices.Concat(list, code.inputs(), extendees(r, holds), c.settingInputs(n))
	if n.External != nil {
		return list, nil
	}
	patches, err := recipe.PatchesFrom(c.recipes, n, c.dependents[n])
	if err != nil {
		return nil, err
	}
	sources, err := sourceInputs(r, n)
	if err != nil {
		return nil, err
	}
	files, err := fileInputs(r, code)
	return slices.Concat(list, sources, patchInputs(patches), files), err
}

func (c *collector) program(r *recipe.Recipe, holds func(*spec.Spec) bool) (*program, error) {
	modules := make([]*module, len(r.Files))
	for i, f := range r.Files {
		var err error
		modules[i], err = c.modules.Try(moduleKey{f.Module, f.Path}, func() (*module, error) { return parseModule(f) })
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(modules, func(a, b *module) int { return cmp.Compare(a.name, b.name) })
	return newProgram(modules, holds), nil
}

// extendees covers what a spec does not record: which dependencies are extended.
func extendees(r *recipe.Recipe, holds func(*spec.Spec) bool) List {
	var names []string
	for _, d := range r.Dependencies {
		if d.Extends && holds(d.When) && !slices.Contains(names, d.Spec.Name) {
			names = append(names, d.Spec.Name)
		}
	}
	if names == nil {
		return nil
	}
	return List{{"extends", strings.Join(names, " ")}}
}

func (c *collector) settingInputs(n *spec.Node) (list List) {
	if c.settings == nil {
		return nil
	}
	for name, value := range c.settings(n) {
		list = append(list, Input{"setting " + name, value})
	}
	slices.SortFunc(list, func(a, b Input) int { return cmp.Compare(a.Label, b.Label) })
	return list
}
