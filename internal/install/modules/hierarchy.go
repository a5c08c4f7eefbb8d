package modules

import (
	"fmt"
	"path/filepath"
	"slices"

	"rcache/buildcache/runenv"
	"rcache/internal/config"
	"rcache/internal/install/tree"
	"rcache/spec"
)

const (
	compilerLevel = "compiler"
	coreFolder    = "Core"
	mostLevels    = 8 // a provider opens a folder for each subset of them
)

// A hierarchy hides Lmod modules until what they were built with is loaded. That of Tcl has no levels.
type hierarchy struct {
	config.Modules
	levels    []string
	providers map[[2]string]bool // by level and package name
}

// A place is where a module stands in a hierarchy.
type place struct {
	top, folder string
	provides    map[string]string // its folder at each level that it opens
	opens       [][]step
}

// A step is a part of a module path: a folder, or else that of whichever provider of a level is loaded.
type step struct{ folder, level string }

func (g *Generator) newHierarchy(packages []tree.Installed) (*hierarchy, error) {
	h := &hierarchy{Modules: g.Modules, providers: map[[2]string]bool{}}
	if g.Kind != config.Lmod {
		return h, nil
	}
	for _, level := range append(slices.Clone(g.Hierarchy), compilerLevel) {
		if runenv.CheckName(levelVariable(level, "NAME")) != nil {
			return nil, fmt.Errorf("modules.yaml: %q in hierarchy is not the name of a virtual package", level)
		}
		if !slices.Contains(h.levels, level) {
			h.levels = append(h.levels, level)
		}
		for _, name := range g.Providers[level] {
			h.providers[[2]string{level, name}] = true
		}
	}
	if len(h.levels) > mostLevels {
		return nil, fmt.Errorf("modules.yaml: hierarchy has more than %d levels", mostLevels)
	}
	for _, p := range packages {
		if compiler := p.Node.Compiler(); compiler != nil {
			h.providers[[2]string{compilerLevel, compiler.Name}] = true
		}
		for _, dep := range p.Node.Deps {
			for _, virtual := range dep.Virtuals {
				h.providers[[2]string{virtual, dep.Node.Name}] = true
			}
		}
	}
	return h, nil
}

// compilersBeyond returns the external compilers that need a module to open their folder, and are not among packages.
func (h *hierarchy) compilersBeyond(packages []tree.Installed) (compilers []tree.Installed) {
	if len(h.levels) == 0 {
		return nil
	}
	seen := map[string]bool{coreFolder: true}
	for _, p := range packages {
		if h.providers[[2]string{compilerLevel, p.Node.Name}] {
			seen[h.compilerFolder(p.Node)] = true
		}
	}
	for _, p := range packages {
		if c := p.Node.Compiler(); c != nil && c.External != nil && !seen[h.compilerFolder(c)] {
			seen[h.compilerFolder(c)] = true
			compilers = append(compilers, tree.Installed{Node: c, Prefix: c.External.Prefix})
		}
	}
	return compilers
}

// compilerFolder takes the system's compilers for the core unless modules.yaml names others.
func (h *hierarchy) compilerFolder(compiler *spec.Node) string {
	if compiler == nil || slices.ContainsFunc(h.CoreCompilers, compiler.Satisfies) {
		return coreFolder
	}
	isSystems := compiler.Hash == "" || compiler.External != nil && runenv.IsSystemPath(compiler.External.Prefix)
	if isSystems && len(h.CoreCompilers) == 0 {
		return coreFolder
	}
	return plain(compiler.Name + "/" + compiler.Version.String())
}

func providerFolder(n *spec.Node) string {
	return plain(fmt.Sprintf("%s/%s-%.7s", n.Name, n.Version, n.Hash))
}

// requires returns, by level, the folder of what a package was built with.
func (h *hierarchy) requires(node *spec.Node) map[string]string {
	required := map[string]string{compilerLevel: coreFolder}
	if slices.ContainsFunc(h.CoreSpecs, node.Satisfies) {
		return required
	}
	var ignored []string
	for _, filter := range h.HierarchyFilters {
		if node.Satisfies(filter.When) {
			ignored = filter.Virtuals
			break
		}
	}
	for _, n := range slices.Backward(spec.TopoOrder(spec.Link|spec.Run, node)) { // so the nearest has the last word
		if compiler := n.Compiler(); compiler != nil {
			required[compilerLevel] = h.compilerFolder(compiler)
		}
		for _, level := range h.levels {
			if level == compilerLevel || slices.Contains(ignored, level) {
				continue
			}
			if h.providers[[2]string{level, n.Name}] && !h.providers[[2]string{level, node.Name}] {
				required[level] = providerFolder(n)
			}
		}
	}
	return required
}

func (h *hierarchy) place(node *spec.Node) place {
	p := place{provides: map[string]string{}}
	if len(h.levels) == 0 {
		return p
	}
	required := h.requires(node)
	for _, level := range h.levels {
		p.folder = filepath.Join(p.folder, required[level])
		switch {
		case !h.providers[[2]string{level, node.Name}]:
		case level != compilerLevel:
			p.provides[level] = providerFolder(node)
		case h.compilerFolder(node) != coreFolder:
			p.provides[level] = h.compilerFolder(node)
		}
	}
	if len(p.provides) > 0 {
		p.opens = h.opened(node, required, p.provides)
	}
	return p
}

// opened returns the module paths that hold what was built with a provider.
func (h *hierarchy) opened(node *spec.Node, required, provided map[string]string) [][]step {
	paths := [][]step{nil}
	for _, level := range h.levels {
		choices := []step{{}, {level: level}}
		switch {
		case provided[level] != "" && level == compilerLevel:
			choices = []step{{provided[level], level}}
		case provided[level] != "":
			choices = []step{{}, {provided[level], level}}
		case level == compilerLevel && node.External != nil: // it may have served any compiler
			choices = []step{{required[level], level}, {level: level}}
		case required[level] != "":
			choices = []step{{required[level], level}}
		}
		var longer [][]step
		for _, path := range paths {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(path), choice))
			}
		}
		paths = longer
	}
	return slices.DeleteFunc(paths, func(path []step) bool {
		return !slices.ContainsFunc(path, func(s step) bool { return provided[s.level] != "" })
	})
}
