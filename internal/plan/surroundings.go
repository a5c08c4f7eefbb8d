package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/runenv"
	"rcache/internal/host/envmodules"
	"rcache/internal/parallel"
	"rcache/internal/plan/inputs"
	"rcache/internal/text/redact"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// This file has what the configuration and the machine's modules add to a build, and so to its hash.

// Variables returns the changes with which the environment of a node's build begins:
// those of env_vars, and then those of the modules of the externals that it uses.
func Variables(ctx context.Context, w *workspace.Workspace, n *spec.Node) (runenv.Ops, error) {
	changes, err := moduleChanges(ctx, w, n)
	if errors.Is(err, errNoModules) {
		w.NoteOnce("the modules of externals are not loaded, as " + err.Error())
	} else if err != nil {
		return nil, err
	}
	return slices.Concat(configuredChanges(w), changes), nil
}

var errNoModules = errors.New("no module system is at hand")

func moduleChanges(ctx context.Context, w *workspace.Workspace, n *spec.Node) (changes runenv.Ops, err error) {
	modules := modulesOf(slices.Concat(compilersOf(n), UsedToBuild(n)))
	if len(modules) == 0 {
		return nil, nil
	}
	if w.Modules() == nil {
		return nil, errNoModules
	}
	steps, err := w.Modules().Load(ctx, modules)
	for _, step := range steps {
		changes = append(changes, step.Changes...)
	}
	return changes, err
}

func hasModules(n *spec.Node) bool { return n.External != nil && len(n.External.Modules) > 0 }

// modulesOf lists the modules of some nodes in order, each once.
func modulesOf(nodes []*spec.Node) (modules []string) {
	for _, n := range nodes {
		if !hasModules(n) {
			continue
		}
		for _, module := range n.External.Modules {
			if !slices.Contains(modules, module) {
				modules = append(modules, module)
			}
		}
	}
	return modules
}

// compilersOf returns those that a node is built with. Their modules come first, as they decide what others mean.
func compilersOf(n *spec.Node) (compilers []*spec.Node) {
	isLanguage := func(virtual string) bool { return virtual == "c" || virtual == "cxx" || virtual == "fortran" }
	for _, dep := range n.Deps {
		if slices.ContainsFunc(dep.Virtuals, isLanguage) {
			compilers = append(compilers, dep.Node)
		}
	}
	return compilers
}

// notForBuilds are the variables of env_vars that only its users get. They would
// go around the compiler wrapper and the dependencies, so Spack keeps them from builds too.
const notForBuilds = `CC CCC CFLAGS CMAKE_PREFIX_PATH CPATH CPLUS_INCLUDE_PATH CPP CPPFLAGS CXX CXXCPP CXXFLAGS
	C_INCLUDE_PATH F77 FC FCFLAGS FCLIBS FFLAGS FLIBS HOME LDFLAGS LD_LIBRARY_PATH LD_PRELOAD LD_RUN_PATH LIBRARY_PATH
	LIBS LUA_CPATH LUA_PATH MPICC MPICXX MPIF77 MPIF90 MPIFC OBJC_INCLUDE_PATH PYTHONPATH R_ENVIRON R_HOME TMPDIR`

func configuredChanges(w *workspace.Workspace) runenv.Ops {
	return slices.DeleteFunc(slices.Clone(w.Config.Variables), func(op runenv.Op) bool {
		return strings.HasSuffix(op.Name, "_ROOT") || slices.Contains(strings.Fields(notForBuilds), op.Name)
	})
}

// buildSettings returns what gives the configuration that changes how a node is built.
func (p *planner) buildSettings(ctx context.Context) inputs.Settings {
	var below modulesBelow
	return func(n *spec.Node) map[string]string {
		settings := p.configuredSettings(n)
		if n.External != nil || !below.has(n) {
			return settings
		}
		// A graph can be resolved, and its sources mirrored, where its modules are absent.
		if changes, err := moduleChanges(ctx, p.w, n); err != nil {
			settings["modules"] = "not loaded"
		} else if len(changes) > 0 {
			settings["modules"] = digestOf(changes)
		}
		return settings
	}
}

// modulesBelow tells which graphs have an external with modules, and looks at each node once.
type modulesBelow struct {
	known parallel.Memo[*spec.Node, bool]
}

func (m *modulesBelow) has(n *spec.Node) bool {
	return m.known.Get(n, func(n *spec.Node) bool {
		return hasModules(n) || slices.ContainsFunc(n.Deps, func(dep spec.Dep) bool { return m.has(dep.Node) })
	})
}

// configuredSettings leaves out where a source is fetched from, as its digest or commit is covered.
func (p *planner) configuredSettings(n *spec.Node) map[string]string {
	settings := map[string]string{}
	for name, value := range p.w.Config.Attributes[n.Name] {
		if !slices.Contains([]string{"url", "urls", "list_url", "git"}, name) {
			text, _ := json.Marshal(value) // attributes hold only JSON's types
			// Locks and entries show the settings, and a new password is no reason to build again.
			settings["package_attributes:"+name] = string(redact.Code(text))
		}
	}
	if slices.Contains(p.w.Config.Site.Unpadded, n.Name) {
		settings["unpadded"] = "true"
	}
	if n.External != nil {
		return settings
	}
	if p.w.Config.Runpath && len(compilersOf(n)) > 0 {
		settings["shared_linking"] = "runpath"
	}
	if changes := configuredChanges(p.w); len(changes) > 0 {
		settings["env_vars"] = digestOf(changes)
	}
	return settings
}

func digestOf(changes runenv.Ops) string {
	text, _ := json.Marshal(changes) // they hold only text
	return verify.Sum(redact.Code(text)).String()
}

// locateExternals gives each new external that has only modules the prefix that those tell, if they can be loaded.
func (p *planner) locateExternals(ctx context.Context, plan *Plan) {
	for _, user := range spec.PostOrder(spec.AllTypes, plan.Nodes()...) {
		for _, dep := range user.Deps {
			p.locate(ctx, dep.Node, user)
		}
	}
	for _, root := range plan.Nodes() {
		p.locate(ctx, root, root)
	}
}

// locate loads an external's modules after those of its compiler, or else after those of its user's.
// A Cray's MPI is in another folder under each.
func (p *planner) locate(ctx context.Context, n, user *spec.Node) {
	if n.Hash != "" || !hasModules(n) || n.External.Prefix != "" || p.w.Modules() == nil {
		return
	}
	before := modulesOf(n.Direct(spec.AllTypes))
	if len(before) == 0 && !slices.Contains(compilersOf(user), n) {
		before = modulesOf(compilersOf(user))
	}
	own := modulesOf([]*spec.Node{n})
	before = slices.DeleteFunc(before, func(module string) bool { return slices.Contains(own, module) })
	steps, err := p.w.Modules().Load(ctx, slices.Concat(before, own))
	if err != nil {
		p.w.NoteOnce(fmt.Sprintf("the external %s has no prefix: %v", n.Name, err))
		return
	}
	located := *n.External // the configuration shares it
	located.Prefix = envmodules.PrefixOf(steps, len(own))
	n.External = &located
}
