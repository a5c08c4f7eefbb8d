// Package gaps finds, without building, what a build would reach for that rcache does not provide.
//
// It follows a recipe's code from its phases and callbacks, and looks up each global, import and
// attribute in the interpreter itself, so there is no second list of what exists. As in loading,
// nothing is written and no program is started.
package gaps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/pkgapi"
	"rcache/spec"
)

// A Gap is a use of something that does not exist.
type Gap struct {
	Pos  recipe.Pos
	Name string // such as "os.fork", "Spec.tree" or "some_global"
	// Fatal says that the build cannot get past it. Otherwise the code may never run, or the
	// name may come to exist.
	Fatal bool
}

func (g Gap) String() string {
	return fmt.Sprintf("%s: the recipe uses %s, which rcache does not provide", g.Pos, g.Name)
}

// A Checker checks the nodes of one graph, one at a time.
type Checker struct {
	session *buildapi.Session
	in      *interp.Interp
	names   map[string]*vocabulary // by file
}

// NewChecker takes over an interpreter, which must be one without effects.
func NewChecker(api *pkgapi.API) *Checker {
	return &Checker{session: buildapi.SessionOf(api), in: api.Interp(), names: map[string]*vocabulary{}}
}

// Check returns an error if the build of a node is sure to need what rcache lacks, and warnings
// for what it may need. Tests, and code for other platforms and specs, do not count.
func (c *Checker) Check(node *spec.Node) (warnings []Gap, err error) {
	w, err := c.newWalk(node)
	if err != nil {
		return nil, nil //nolint:nilerr // Only the build can tell whether this happens with effects too.
	}
	for _, dep := range spec.PostOrder(spec.AllTypes, node) {
		w.offered = append(w.offered, c.vocabularies(dep)...)
	}
	w.followBuild()
	var errs []error
	for _, gap := range w.sorted() {
		if gap.Fatal {
			errs = append(errs, errors.New(gap.String()))
		} else {
			warnings = append(warnings, gap)
		}
	}
	return warnings, errors.Join(errs...)
}

// A walk goes through the code of one node.
type walk struct {
	*Checker
	node    *spec.Node
	builder *buildapi.Builder
	// anySpec makes the walk take both sides of a test of the spec, except for its platform.
	anySpec bool

	own     []*vocabulary // of the recipe's files
	offered []*vocabulary // of those of the whole graph

	visited map[*interp.Function]reach
	gaps    []Gap
}

func (c *Checker) newWalk(node *spec.Node) (*walk, error) {
	c.in.ResetBudget()
	builder, err := c.session.Builder(node)
	if err != nil {
		return nil, err
	}
	if err := c.session.SetGlobals(node); err != nil {
		return nil, err
	}
	globals, err := c.session.Globals(node)
	if err != nil {
		return nil, err
	}
	for _, driver := range buildapi.Drivers() {
		globals.Set("spack_"+strings.ToLower(driver.Variable), interp.Str(""))
	}
	visited := map[*interp.Function]reach{}
	return &walk{Checker: c, node: node, builder: builder, own: c.vocabularies(node), visited: visited}, nil
}

// followBuild starts from all that a build calls. If the recipe cannot list that, the build says why.
func (w *walk) followBuild() {
	b := w.builder
	phases, _ := b.Phases()
	called, _ := b.Callbacks(phases)
	for _, name := range slices.Concat(phases, []string{"setup_build_environment"}) {
		called = append(called, b.Definition(b.Object, name))
	}
	for _, name := range []string{"do_stage", "patch", "setup_run_environment"} {
		called = append(called, b.Definition(b.Package, name))
	}
	for _, d := range called {
		w.follow(d, surely)
	}
	w.follow(b.Definition(b.Package, "flag_handler"), perhaps)
}

// sorted returns the gaps in the order of the source, one for each name on a line.
func (w *walk) sorted() []Gap {
	order := func(a, b Gap) int {
		byPlace := cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line))
		return cmp.Or(byPlace, cmp.Compare(a.Name, b.Name))
	}
	var gaps []Gap
	for _, gap := range slices.SortedFunc(slices.Values(w.gaps), order) {
		if last := len(gaps) - 1; last >= 0 && order(gaps[last], gap) == 0 {
			gaps[last].Fatal = gaps[last].Fatal || gap.Fatal
		} else {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
