package gaps

import (
	"slices"

	"rcache/internal/python/syntax"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A vocabulary holds the names that one file may bring into being while a build runs.
type vocabulary struct {
	// members are defined in a class, set on some object, or tested for with hasattr.
	members map[string]bool
	// lent are set on another object than self, as in module.cmake = ... and spec.mpicc = ...
	lent map[string]bool
	// computes says that the file sets names that it works out.
	computes bool
}

func (c *Checker) vocabularies(node *spec.Node) (found []*vocabulary) {
	r, err := recipe.Of(c.session.Finder(), node)
	if err != nil {
		return nil // An external needs no recipe.
	}
	for _, file := range r.Files {
		if c.names[file.Path] == nil {
			c.names[file.Path] = newVocabulary()
			c.names[file.Path].read(file)
		}
		found = append(found, c.names[file.Path])
	}
	return found
}

func newVocabulary() *vocabulary {
	return &vocabulary{members: map[string]bool{}, lent: map[string]bool{}}
}

func (v *vocabulary) read(file recipe.File) {
	tree, err := syntax.Parse(file.Path, file.Content)
	if err != nil {
		return // It was parsed when the recipe loaded.
	}
	syntax.Inspect(tree, func(n syntax.Node) bool {
		for _, target := range syntax.Targets(n) {
			if attribute, ok := target.(*syntax.Attribute); ok {
				v.members[attribute.Attr] = true
				if !isName(attribute.Value, "self") {
					v.lent[attribute.Attr] = true
				}
			}
		}
		switch n := n.(type) {
		case *syntax.ClassDef:
			for name := range bindings(n.Body, false) {
				v.members[name] = true
			}
		case *syntax.Global:
			for _, name := range n.Names {
				v.lent[name] = true
			}
		case *syntax.FuncDef:
			if n.Name == "setup_dependent_package" {
				v.lendStrings(n)
			}
		case *syntax.Call:
			v.readCall(n)
		}
		return true
	})
}

func (v *vocabulary) readCall(call *syntax.Call) {
	v.computes = v.computes || isName(call.Func, "globals", "exec")
	if !isName(call.Func, "hasattr", "setattr") || len(call.Args) < 2 {
		return
	}
	if name, ok := call.Args[1].(*syntax.Str); ok {
		v.lent[name.Value] = true
	} else if isName(call.Func, "setattr") {
		v.computes = true
	}
}

func (v *vocabulary) lendStrings(n syntax.Node) {
	syntax.Inspect(n, func(n syntax.Node) bool {
		if s, ok := n.(*syntax.Str); ok {
			v.lent[s.Value] = true
		}
		return true
	})
}

func (w *walk) isLent(name string) bool {
	return slices.ContainsFunc(w.offered, func(v *vocabulary) bool { return v.lent[name] })
}

func (w *walk) isOwnMember(name string) bool {
	return slices.ContainsFunc(w.own, func(v *vocabulary) bool { return v.members[name] || v.lent[name] })
}

func isName(e syntax.Expr, names ...string) bool {
	name, ok := e.(*syntax.Name)
	return ok && slices.Contains(names, name.ID)
}

// bindings counts how often a block binds each name, with or without the functions inside it.
func bindings(body []syntax.Stmt, nested bool) map[string]int {
	count := map[string]int{}
	params := func(list syntax.Params) bool {
		for _, p := range list.All() {
			if nested {
				count[p.Name] += 2 // It has another value in each call.
			}
		}
		return nested
	}
	visit := func(n syntax.Node) bool {
		for _, name := range syntax.Binds(n) {
			count[name]++
		}
		switch n := n.(type) {
		case *syntax.FuncDef:
			return params(n.Params)
		case *syntax.Lambda:
			return params(n.Params)
		}
		return true
	}
	for _, stmt := range body {
		syntax.Inspect(stmt, visit)
	}
	return count
}
