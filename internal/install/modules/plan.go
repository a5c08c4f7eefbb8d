// Package modules writes Tcl and Lmod module files for installed packages, as
// Spack's modules.yaml describes them. It reads no recipe.
package modules

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/runenv"
	"rcache/internal/config"
	"rcache/internal/install/tree"
	"rcache/internal/progress"
	"rcache/spec"
)

// A Generator writes one kind of module file for one module set.
type Generator struct {
	Kind   string // config.Tcl or config.Lmod
	Set    *config.ModuleSet
	Layout tree.Layout

	// Providers has the names of packages that are known to provide each virtual.
	Providers map[string][]string
	// InView, if set, turns prefixes into their places in a view.
	InView   *strings.Replacer
	Progress *progress.Reporter
	// For a tree that is to be used elsewhere, Seen gives a text the paths of that place,
	// and Readable gives operations the paths that the scripts have now.
	Seen     func(string) string
	Readable func(runenv.Ops) runenv.Ops

	config.Modules
	modules map[string]*Module // by hash, the excluded ones too
}

// A Module is the module file of one package.
type Module struct {
	buildcache.Ref
	Kind    string `json:"kind"`
	UseName string `json:"module"`     // what to load
	Dir     string `json:"modulepath"` // where to look for it
	Path    string `json:"path"`

	pkg      tree.Installed
	rule     config.ModuleRule
	place    place
	excluded bool
	hidden   bool
}

// IsEntry reports whether users must put the module's folder on MODULEPATH, as no other module opens it.
func (m *Module) IsEntry() bool { return m.place.folder == "" || m.place.folder == coreFolder }

// plan names the modules of packages and of all that they need.
func (g *Generator) plan(packages []tree.Installed) ([]*Module, error) {
	g.Modules, g.modules = g.Set.Kinds[g.Kind], map[string]*Module{}
	packages, err := tree.WithDependencies(packages, spec.Link|spec.Run)
	if err != nil {
		return nil, err
	}
	levels, err := g.newHierarchy(packages)
	if err != nil {
		return nil, err
	}
	var planned []*Module
	byPath := map[string]*Module{}
	for _, p := range append(packages, levels.compilersBeyond(packages)...) {
		m := &Module{Ref: p.Ref(), Kind: g.Kind, pkg: p, rule: g.ruleFor(p.Node), place: levels.place(p.Node)}
		g.modules[m.Hash] = m
		if m.excluded = g.excludes(m); m.excluded {
			continue
		}
		if err := g.name(m); err != nil {
			return nil, fmt.Errorf("modules.yaml: %w", err)
		}
		if other := byPath[m.Path]; other != nil {
			return nil, fmt.Errorf("%s and %s would both be the module %s; "+
				"in modules.yaml, raise hash_length, add a suffix or exclude one", other.Ref, m.Ref, m.UseName)
		}
		byPath[m.Path] = m
		planned = append(planned, m)
	}
	for _, m := range planned {
		for _, dir := range g.foldersOf(m.Path) {
			if other := byPath[dir]; other != nil {
				return nil, fmt.Errorf("the module %s of %s is also the folder of the module %s; "+
					"change a projection in modules.yaml", other.UseName, other.Ref, m.UseName)
			}
		}
	}
	return planned, nil
}

func (g *Generator) excludes(m *Module) bool {
	node := m.pkg.Node
	switch {
	case slices.ContainsFunc(g.Include, node.Satisfies):
		return false
	case slices.ContainsFunc(g.Exclude, node.Satisfies):
		return true
	case len(m.place.provides) > 0: // without it, those built on it are out of reach
		return false
	case node.External != nil && len(node.External.Modules) == 0 && runenv.IsSystemPath(m.pkg.Prefix):
		return true // it would change nothing
	}
	return g.ExcludeImplicits && !m.pkg.Explicit
}

// ruleFor adds up the rules that match.
func (g *Generator) ruleFor(node *spec.Node) (sum config.ModuleRule) {
	for _, rule := range g.Rules {
		if !node.Satisfies(rule.When) {
			continue
		}
		if rule.Override {
			sum = config.ModuleRule{}
		}
		sum = config.ModuleRule{
			Autoload:         cmp.Or(rule.Autoload, sum.Autoload),
			Prerequisites:    cmp.Or(rule.Prerequisites, sum.Prerequisites),
			Conflicts:        slices.Concat(sum.Conflicts, rule.Conflicts),
			Load:             slices.Concat(sum.Load, rule.Load),
			ExcludeVariables: slices.Concat(sum.ExcludeVariables, rule.ExcludeVariables),
			Suffixes:         slices.Concat(sum.Suffixes, rule.Suffixes),
			Environment:      slices.Concat(sum.Environment, rule.Environment),
		}
	}
	return sum
}

func (g *Generator) name(m *Module) error {
	node := m.pkg.Node
	projection, arch, extension := "{name}/{version}-{compiler.name}-{compiler.version}", "{architecture}", ""
	if g.Kind == config.Lmod {
		projection, arch, extension = "{name}/{version}", "{platform}-{os}-{target.family}", ".lua"
	}
	parts := []string{cmp.Or(g.Projections.For(node), projection)}
	for _, suffix := range m.rule.Suffixes {
		if contains(node, suffix.When) && !slices.Contains(parts[1:], suffix.Text) {
			parts = append(parts, suffix.Text)
		}
	}
	length := min(g.HashLength, len(node.Hash))
	if m.hidden = g.HideImplicits && !m.pkg.Explicit && len(m.place.provides) == 0; m.hidden {
		length = 7 // nobody types it, and it keeps two builds apart
	}
	if length > 0 {
		parts = append(parts, node.Hash[:length])
	}
	name, err := node.Format(strings.Join(parts, "-"), nil)
	if err != nil {
		return err
	}
	if m.UseName = filepath.Clean(plain(name)); !filepath.IsLocal(m.UseName) || m.UseName == "." {
		return fmt.Errorf("the module name %q of %s leaves the folder of modules", name, m.Ref)
	}
	if arch, _ = node.Format(arch, nil); !g.Set.ArchFolder {
		arch = ""
	}
	m.place.top = filepath.Join(g.Root, plain(arch))
	m.Dir = filepath.Join(m.place.top, m.place.folder)
	m.Path = filepath.Join(m.Dir, m.UseName+extension)
	return nil
}

// contains reports whether a package or, if want has a name, any that it needs matches.
func contains(node *spec.Node, want *spec.Spec) bool {
	return node.Satisfies(want) || want.Name != "" && node.Satisfies(&spec.Spec{Edges: []spec.Edge{{Spec: want}}})
}

// plain replaces the characters to which module programs give a meaning.
func plain(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = spec.FileName(part)
	}
	return strings.Join(parts, "/")
}

// A script is what a module file does.
type script struct {
	loads, prerequisites, conflicts []string
	modulePaths                     []string // the other folders that hold its dependencies
	changes                         runenv.Ops
}

func (g *Generator) script(ctx context.Context, m *Module) (s script, err error) {
	autoloaded := g.dependencies(m, cmp.Or(m.rule.Autoload, "direct"))
	demanded := g.dependencies(m, m.rule.Prerequisites)
	for _, dependency := range slices.Concat(autoloaded, demanded) {
		// An external has only a CPU family, so its folder is seldom that of its dependents.
		isElsewhere := dependency.place.top != m.place.top && dependency.IsEntry()
		if isElsewhere && !slices.Contains(s.modulePaths, dependency.Dir) {
			s.modulePaths = append(s.modulePaths, dependency.Dir)
		}
	}
	s.loads, s.prerequisites = useNames(autoloaded), useNames(demanded)
	if external := m.pkg.Node.External; external != nil {
		s.loads = append(s.loads, external.Modules...)
	}
	s.loads = append(s.loads, m.rule.Load...)
	for _, template := range m.rule.Conflicts {
		conflict, err := g.format(m, template)
		if err != nil {
			return s, err
		}
		s.conflicts = append(s.conflicts, conflict)
	}
	s.changes, err = g.changes(ctx, m)
	return s, err
}

func useNames(modules []*Module) (names []string) {
	for _, m := range modules {
		names = append(names, m.UseName)
	}
	return names
}

func (g *Generator) dependencies(m *Module, which string) (modules []*Module) {
	var nodes []*spec.Node
	switch node := m.pkg.Node; which {
	case "run":
		nodes = node.Direct(spec.Run)
	case "direct":
		nodes = node.Direct(spec.Link | spec.Run)
	case "all":
		nodes = spec.PostOrder(spec.Link|spec.Run, node.Direct(spec.Link|spec.Run)...)
	}
	for _, node := range nodes {
		if dependency := g.modules[node.Hash]; dependency != nil && !dependency.excluded {
			modules = append(modules, dependency)
		}
	}
	return modules
}

func (g *Generator) format(m *Module, template string) (string, error) {
	text, err := m.pkg.Node.Format(template, func(n *spec.Node) string {
		switch known := g.modules[n.Hash]; {
		case known != nil:
			return known.pkg.Prefix
		case n.External != nil:
			return n.External.Prefix
		}
		return g.Layout.Prefix(buildcache.RefOf(n))
	})
	if err != nil {
		return "", fmt.Errorf("modules.yaml: %w", err)
	}
	return text, nil
}

func (g *Generator) changes(ctx context.Context, m *Module) (runenv.Ops, error) {
	ops, err := m.pkg.Environment(g.Set.Inspections)
	if err != nil {
		return nil, err
	}
	if g.Readable != nil {
		ops = g.Readable(ops)
	}
	if ops, err = ops.Settled(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Ref, err)
	}
	if g.InView != nil {
		ops = ops.Rewrite(g.InView.Replace)
	}
	if _, isCompiler := m.place.provides[compilerLevel]; isCompiler {
		for _, driver := range [][2]string{{"CC", "c"}, {"CXX", "cxx"}, {"FC", "fortran"}, {"F77", "fortran"}} {
			if program := m.pkg.Node.External.Compiler(driver[1]); program != "" {
				ops = append(ops, runenv.Op{Kind: runenv.Set, Name: driver[0], Value: program})
			}
		}
	}
	for _, op := range m.rule.Environment {
		if op.Name, err = g.variableName(m, op.Name); err != nil {
			return nil, err
		}
		if op.Value, err = g.format(m, op.Value); err != nil {
			return nil, err
		}
		ops = append(ops, op)
	}
	ops = ops.Without(m.rule.ExcludeVariables...)
	for _, name := range ops.Names() {
		if err := runenv.CheckName(name); err != nil {
			return nil, fmt.Errorf("%s: %w; list it under filter:exclude_env_vars in modules.yaml", m.Ref, err)
		}
	}
	return ops, nil
}

// variableName turns "{name}_ROOT" into "PY_NUMPY_ROOT": what is filled in is in capitals.
func (g *Generator) variableName(m *Module, template string) (name string, err error) {
	for part := range strings.SplitAfterSeq(template, "}") {
		text, field, hasField := strings.Cut(part, "{")
		if hasField {
			if field, err = g.format(m, "{"+field); err != nil {
				return "", err
			}
		}
		name += text + strings.ToUpper(field)
	}
	return strings.ReplaceAll(name, "-", "_"), nil
}
