package inputs

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"rcache/internal/python/syntax"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A file of Python is cut into pieces, one for each statement of the module or
// of a class. Most are always hashed. A piece that only declares something (a
// directive, an address, a table of versions) is hashed only if hashed code can
// read what it binds, and a @when method only if its condition holds.

// symbol is something that code can read.
type symbol struct {
	kind symbolKind
	name string
}

type symbolKind uint8

const (
	global   symbolKind = iota // a name in some module
	member                     // an attribute of a package or builder
	fileName                   // the last element of a path in a string
)

// everything is read by code that uses reflection.
var everything = symbol{global, "*"}

// anyPatch is read by code that looks for patches with a wildcard.
var anyPatch = symbol{fileName, "*"}

type piece struct {
	digest [sha256.Size]byte
	reads  []symbol
	// optional pieces are hashed only if one of binds is read.
	optional bool
	binds    []symbol
	// when holds the readings of a method's condition in each dialect.
	when []*spec.Spec
	// defines is the function or method that the piece is, if any.
	defines symbol
	// isHook says that the builds of dependents run it.
	isHook bool
}

func (p *piece) always() bool { return !p.optional && p.when == nil }

// module is one file in pieces.
type module struct {
	name   string
	pieces []piece
	// reads is what the pieces that are always hashed read.
	reads map[symbol]bool
}

func parseModule(f recipe.File) (*module, error) {
	tree, err := syntax.Parse(f.Path, f.Content)
	if err != nil {
		return nil, err
	}
	m := &module{name: f.Module, pieces: cut(tree), reads: map[symbol]bool{}}
	for i := range m.pieces {
		if p := &m.pieces[i]; p.always() {
			for _, s := range p.reads {
				m.reads[s] = true
			}
		}
	}
	return m, nil
}

// program is the code that can reach the build of one node.
type program struct {
	modules []*module
	// chosen are the pieces that are hashed for this node though not for all, and
	// chosenReads what they read.
	chosen      map[*piece]bool
	chosenReads map[symbol]bool
}

// newProgram chooses pieces until no more is read. holds judges a @when condition.
func newProgram(modules []*module, holds func(*spec.Spec) bool) *program {
	g := &program{modules: modules, chosen: map[*piece]bool{}, chosenReads: map[symbol]bool{}}
	g.choose(func(p *piece) bool { return slices.ContainsFunc(p.when, holds) })
	for more := true; more; {
		all := g.reads(everything)
		more = g.choose(func(p *piece) bool { return p.optional && (all || slices.ContainsFunc(p.binds, g.reads)) })
	}
	return g
}

func (g *program) choose(needed func(*piece) bool) (found bool) {
	for _, m := range g.modules {
		for i := range m.pieces {
			if p := &m.pieces[i]; !g.hashes(p) && needed(p) {
				found, g.chosen[p] = true, true
				for _, s := range p.reads {
					g.chosenReads[s] = true
				}
			}
		}
	}
	return found
}

func (g *program) hashes(p *piece) bool { return p.always() || g.chosen[p] }

// reads reports whether hashed code can read s.
func (g *program) reads(s symbol) bool {
	return g.chosenReads[s] || slices.ContainsFunc(g.modules, func(m *module) bool { return m.reads[s] })
}

// mentions reports whether any code, hashed or not, can read s.
func (g *program) mentions(s symbol) bool {
	return slices.ContainsFunc(g.modules, func(m *module) bool {
		return slices.ContainsFunc(m.pieces, func(p piece) bool { return slices.Contains(p.reads, s) })
	})
}

func (g *program) inputs() List {
	list := make(List, 0, len(g.modules))
	for _, m := range g.modules {
		h := sha256.New()
		for i := range m.pieces {
			if p := &m.pieces[i]; g.hashes(p) {
				h.Write(p.digest[:])
			}
		}
		list = append(list, Input{Label: "code " + m.name, Value: hex.EncodeToString(h.Sum(nil))})
	}
	if hooks := g.hooks(); hooks != "" {
		list = append(list, Input{Label: hooksLabel, Value: hooks})
	}
	return list
}

// hooks returns the digest of the hooks and of the functions that those call, or "" if there are none.
func (g *program) hooks() string {
	taken := map[*piece]bool{}
	called := map[symbol]bool{}
	h := sha256.New()
	for more := true; more; {
		more = false
		for _, m := range g.modules {
			for i := range m.pieces {
				p := &m.pieces[i]
				if p.defines.name == "" || !p.isHook && !called[p.defines] || taken[p] || !g.hashes(p) {
					continue
				}
				more = true
				taken[p] = true
				h.Write(p.digest[:])
				for _, s := range p.reads {
					called[s] = true
				}
			}
		}
	}
	if len(taken) == 0 {
		return ""
	}
	return hex.EncodeToString(h.Sum(nil))
}

// isHook reports a method that Spack's API calls for a dependent, or that says where a dependent finds the package.
func isHook(name string) bool {
	places := []string{"libs", "headers", "command", "home", "setup_run_environment"}
	return strings.Contains(name, "dependent_") || slices.Contains(places, name) ||
		strings.HasSuffix(name, "_libs") || strings.HasSuffix(name, "_headers")
}
