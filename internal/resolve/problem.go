package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
	"rcache/spec"
	"rcache/spec/target"
)

// A problem is one set of roots, written as a formula.
//
// The formula starts with the roots alone. Each package that it names is a
// stub, which may be anything and costs nothing, until its recipe is expanded
// into clauses. A best answer that holds no stub is therefore also the best
// answer to the whole repository, most of which is never loaded.
type problem struct {
	*world
	formula
	scope

	arch    spec.Arch
	targets []*target.Target // best first
	// olderTargetsMatter says that a clash was about targets, so that scope.olderTargets might help.
	olderTargetsMatter bool
	targetMatches      map[[2]string]bool

	roots []*root
	// requests are the causes for the parts of the root specs, and detours
	// those that say a ^ dependency has to be reached from its root.
	requests, detours []*cause
	// asked holds, by name, every node of the root specs.
	asked       map[string][]*spec.Spec
	asksForHash bool
	// askedFor holds, by constraint, what that names after % or for a language. Some are compilers.
	askedFor map[*cause][]*spec.Spec

	nodes       []*node
	families    map[string][]*node
	virtuals    map[string]*virtual // nil for a name that is known not to be one
	virtualList []*virtual
	// pairs holds, for two virtuals, the uses of each node that may depend on both.
	pairs          map[[2]string][][2]lit
	rootProvisions []rootProvision
	rivals         []rivalry
	spreads        map[string]*spread
	ceilings       []ceiling
	patchDemands   []patchDemand
	// externalNodes has nil for an external whose dependencies are being looked up.
	externalNodes map[*External]*spec.Node
	preferred     []lit // room for each solver in turn
	costs         objective

	// queue holds the stubs that are to be expanded before the next search.
	queue []*node
	// exhausted is set once no stub is left.
	exhausted bool
	// err is the first failure to read the repositories.
	err error
}

// A scope widens a problem.
type scope struct {
	// optionalRoots asks only for the largest set of roots that can be met.
	optionalRoots bool
	// olderTargets lets nodes be built for the ancestors of the default target.
	olderTargets bool
}

// A node is a place in the graph for one package. A package has several if it
// is a build tool, and one more for each of its compilers.
type node struct {
	name string
	id   int
	// spare is set for a build tool's nodes after the first.
	spare bool
	// runtime is set for what compilers add to a build.
	runtime bool
	// compiler is set for a node that is one compiler and nothing else.
	compiler *compiler
	// asLibrary holds for a compiler that is a root, or that something links to or runs.
	// It is set only if the compiler has libraries of its own.
	asLibrary lit

	present *support
	root    lit
	// A present node is either built or one of its options.
	build    lit
	options  []*option
	detected bool

	queued  bool
	loadErr error
	// ready is set once the recipe is expanded; until then, waiting collects
	// the work that needs it.
	ready   bool
	waiting []func()
	// wishes are what its likely dependents ask of a stub.
	wishes        []*spec.Spec
	likelyVersion spec.Version

	recipe *recipe.Recipe // nil if there is none
	// placed holds the versions that the bare git refs of packages.yaml count as.
	placed map[spec.Version]spec.Version
	// versions ascend, and atLeast[i] says that the node has versions[i] or a later one.
	versions     []spec.Version
	atLeast      []lit
	versionCosts []sat.Ladder
	variants     []*variant
	flags        []*flagGroup
	flagTests    []flagTest
	compiledBy   []compilation
	targets      []lit // by problem.targets
	uses         []*use
	edges        []*edge
	incoming     []*edge
	together     []jointProvision
	// mentioned are the ^ dependencies of a root, which its conditions see as edges.
	mentioned []way
}

func newProblem(w *world, roots []*spec.Spec, s scope) *problem {
	p := &problem{
		world:         w,
		formula:       formula{gates: make(map[uint64]lit, 1024)},
		scope:         s,
		arch:          w.Arch,
		targetMatches: map[[2]string]bool{},
		asked:         map[string][]*spec.Spec{},
		askedFor:      map[*cause][]*spec.Spec{},
		families:      map[string][]*node{},
		virtuals:      map[string]*virtual{},
		pairs:         map[[2]string][][2]lit{},
		spreads:       map[string]*spread{},
		externalNodes: map[*External]*spec.Node{},
	}
	for i := range w.ceilingRules {
		p.ceilings = append(p.ceilings, ceiling{RuntimeRule: &w.ceilingRules[i]})
	}
	for _, root := range roots {
		p.noteAsked(root)
	}
	p.chooseTargets(roots)
	// Compilers come first, so that conditions on them are constants from then on.
	for _, name := range w.compilerNames {
		for _, n := range p.family(name) {
			if n.compiler != nil {
				p.enqueue(n)
			}
		}
	}
	for _, root := range roots {
		p.addRoot(root)
	}
	return p
}

func (p *problem) noteAsked(s *spec.Spec) {
	p.asked[s.Name] = append(p.asked[s.Name], s)
	p.asksForHash = p.asksForHash || s.Hash != ""
	if spec.IsName(s.Arch.OS) {
		p.arch.OS = s.Arch.OS
	}
	for _, e := range s.Edges {
		p.noteAsked(e.Spec)
	}
}

// family returns the nodes of a package, as stubs if it is new.
func (p *problem) family(name string) []*node {
	if members, ok := p.families[name]; ok {
		return members
	}
	var members []*node
	var others []option
	for _, o := range p.optionsFor(name) {
		compiler := p.compilerOf(o)
		if compiler == nil {
			others = append(others, o)
			continue
		}
		n := p.newNode(name, []option{o}, false)
		n.compiler = compiler
		members = append(members, n)
	}
	buildable := p.recipes.Has(name) && !p.isLibc(name)
	copies := p.copies(name)
	if !buildable {
		copies = min(copies, max(len(others), 1-len(members)))
	}
	for i := range copies {
		n := p.newNode(name, others, buildable)
		n.spare = i > 0
		if n.spare {
			p.add(n.present.on.Not(), members[len(members)-1].present.on)
		}
		members = append(members, n)
	}
	p.families[name] = members
	present := mapped(members, func(n *node) lit { return n.present.on })
	p.chargeDuplicates(p.countingAsDuplicates(members))
	if p.NoDupes || p.MaxDupes[name] == 1 { // Each compiler has a node whatever the limit.
		p.atMostOne(because(recipe.Pos{File: "concretizer.yaml"}, "a graph may hold only one %s", name), present)
	}
	return members
}

// countingAsDuplicates returns a literal for each node of one package.
// One release of a compiler is best built by another, so a compiler does not count beside a build of its package.
func (p *problem) countingAsDuplicates(members []*node) []lit {
	isBuilt := no
	if slices.ContainsFunc(members, func(n *node) bool { return n.compiler != nil }) {
		for _, n := range members {
			isBuilt = p.or(isBuilt, n.build)
		}
	}
	return mapped(members, func(n *node) lit {
		if n.compiler == nil {
			return n.present.on
		}
		return p.and(n.present.on, isBuilt.Not())
	})
}

func (p *problem) newNode(name string, options []option, buildable bool) *node {
	n := &node{
		name: name, id: len(p.nodes), runtime: p.isRuntime(name),
		present: p.newSupport(), root: no, build: no, asLibrary: no,
	}
	p.nodes = append(p.nodes, n)
	if buildable || len(options) > 0 {
		p.offer(n, options, buildable)
	}
	return n
}

// later does work that needs n's recipe: now, or when n is expanded.
func (p *problem) later(n *node, work func()) {
	if n.ready {
		work()
	} else {
		n.waiting = append(n.waiting, work)
	}
}

func (p *problem) enqueue(n *node) {
	if !n.queued {
		n.queued = true
		p.queue = append(p.queue, n)
		p.prefetch(n.name)
	}
}

// expandAll expands the stubs, and those that they will probably need. A stub
// whose recipe or externals cannot be loaded stays one, and keeps the error.
func (p *problem) expandAll(ctx context.Context, stubs []*node) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, n := range stubs {
		p.enqueue(n)
	}
	for i := 0; i < len(p.queue); i++ {
		n := p.queue[i]
		n.loadErr = p.prepare(n)
		if n.loadErr == nil {
			p.expand(n)
		}
	}
	p.queue = p.queue[:0]
	return p.err
}

// prepare does all that can fail before a stub is expanded.
func (p *problem) prepare(n *node) error {
	var err error
	n.recipe, err = p.load(n.name)
	if err != nil {
		return err
	}
	if err := p.placeRefs(n); err != nil {
		return err
	}
	return p.completeOptions(n)
}

// load returns nil for a package without a recipe.
func (p *problem) load(name string) (*recipe.Recipe, error) {
	if namespace := p.namespaceOf(name); namespace != "" {
		return p.recipes.Recipe(namespace + "." + name)
	}
	r, err := p.recipes.Recipe(name)
	if errors.Is(err, recipe.ErrNotFound) {
		return nil, nil
	}
	return r, err
}

// namespaceOf returns the repository that a root or packages.yaml takes a package from, or "".
func (p *problem) namespaceOf(name string) string {
	for _, s := range p.asked[name] {
		if s.Namespace != "" {
			return s.Namespace
		}
	}
	for _, r := range p.Packages[name].Require {
		if len(r.Specs) == 1 && r.When.IsEmpty() && r.Specs[0].Namespace != "" {
			return r.Specs[0].Namespace
		}
	}
	return ""
}

// expand turns a stub into clauses. Literals come before the edges, whose
// conditions use them, and the rules about them after, as those may test edges.
func (p *problem) expand(n *node) {
	p.wishAsConfigured(n)
	p.addVersions(n)
	p.declareVariants(n)
	p.addTargets(n)
	if n.build != no {
		p.addDependencies(n)
	}
	p.addReusedEdges(n)
	p.keepEdgesApart(n)
	p.constrainVariants(n)
	n.compiledBy = n.compilations()
	n.ready = true
	p.addRules(n)
	p.chargeNode(n)
	for _, work := range n.waiting {
		work()
	}
	n.waiting, n.wishes = nil, nil
}

func (p *problem) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// because returns a cause with a message that is formatted only if it is shown.
func because(pos recipe.Pos, format string, args ...any) *cause {
	return &cause{pos, func() string { return fmt.Sprintf(format, args...) }}
}

// inConfig is the place of a setting whose line is not known.
func inConfig() recipe.Pos { return recipe.Pos{File: "packages.yaml"} }

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
