package inputs

import (
	"crypto/sha256"
	"slices"
	"strings"

	"rcache/internal/python/syntax"
	"rcache/spec"
)

// directiveMember returns the attribute in which a package keeps what a
// directive declared, or "" if name is not a directive.
func directiveMember(name string) string {
	switch name {
	case "version", "variant", "resource", "license":
		return name + "s"
	case "build_system":
		return "variants"
	case "depends_on", "extends":
		return "dependencies"
	case "patch":
		return "patches"
	case "provides":
		return "provided"
	case "requires":
		return "requirements"
	case "conflicts", "maintainers", "redistribute", "can_splice":
		return name
	}
	return ""
}

// metadata are the members that describe a package or say where its source is.
// The source itself is an input.
var metadata = []string{
	"homepage", "maintainers", "tags",
	"url", "urls", "url_for_version", "list_url", "list_depth", "fetch_options", "manual_download", "download_instr",
	"git", "hg", "svn", "cvs", "pypi", "cran", "bioc",
	"gnu_mirror_path", "sourceforge_mirror_path", "sourceware_mirror_path", "xorg_mirror_path",
}

// mutators are the methods and functions that change a value in place.
var mutators = []string{
	"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse",
	"setdefault", "sort", "update", "next", "setattr", "delattr",
}

// cutter cuts one module into pieces.
type cutter struct {
	pieces []piece
	// own are the functions that the module defines or takes from a repository;
	// one named like a directive is not that directive.
	own map[string]bool
	// mutating are the module's functions that may change a value in place.
	mutating map[string]bool
	// declarationReads is what the module's declarations read.
	declarationReads map[symbol]bool
	buffer           encoder
}

// site is a statement of a module or class. One with no stmt opens or closes a class.
type site struct {
	stmt    syntax.Stmt
	opens   *syntax.ClassDef
	inClass bool
}

func cut(tree *syntax.Module) []piece {
	c := &cutter{own: map[string]bool{}, mutating: map[string]bool{}, declarationReads: map[symbol]bool{}}
	sites := c.survey(nil, tree.Body, false)
	whole := make([]piece, len(sites))
	declarations := make([]declaration, len(sites))
	for i, s := range sites {
		whole[i] = c.encode(s, nil)
		declarations[i] = declaration{cutter: c, inClass: s.inClass}
		if whole[i].optional = s.stmt != nil && declarations[i].accepts(s.stmt); whole[i].optional {
			for _, read := range whole[i].reads {
				c.declarationReads[read] = true
			}
		}
	}
	for i, s := range sites {
		c.add(s, whole[i], &declarations[i])
	}
	return c.pieces
}

// survey lists the sites of a body and notes the functions that it defines.
func (c *cutter) survey(sites []site, body []syntax.Stmt, inClass bool) []site {
	for _, s := range body {
		switch s := s.(type) {
		case *syntax.ClassDef:
			sites = c.survey(append(sites, site{opens: s, inClass: inClass}), s.Body, true)
			sites = append(sites, site{})
			continue
		case *syntax.FuncDef:
			c.own[s.Name] = c.own[s.Name] || !inClass
			c.mutating[s.Name] = c.mutating[s.Name] || !inClass && c.mutates(s)
		case *syntax.ImportFrom:
			for _, alias := range s.Names {
				c.own[alias.AsName] = true
				isRecipe := strings.HasPrefix(s.Module, "spack_repo.") || strings.HasPrefix(s.Module, "spack.pkg.")
				c.own[alias.Name] = s.Level > 0 || isRecipe
			}
		}
		if !isInert(s) {
			sites = append(sites, site{stmt: s, inClass: inClass})
		}
	}
	return sites
}

func (c *cutter) encode(s site, omit func(syntax.Stmt) bool) piece {
	e := &c.buffer
	*e = encoder{out: e.out[:0], reads: e.reads[:0], inClass: s.inClass, omit: omit}
	switch {
	case s.stmt != nil:
		e.stmt(s.stmt)
	case s.opens != nil:
		e.classHeader(s.opens)
	}
	return piece{digest: sha256.Sum256(e.out), reads: slices.Clone(e.reads)}
}

// add appends the pieces for one site.
func (c *cutter) add(s site, whole piece, d *declaration) {
	// A name that no declaration uses may be there for rcache or for other packages to read.
	unused := func(temporary symbol) bool { return !c.declarationReads[temporary] }
	if whole.optional && !slices.ContainsFunc(d.temporaries, unused) {
		whole.binds = d.binds
		c.pieces = append(c.pieces, whole)
		return
	}
	whole.optional = false
	switch stmt := s.stmt.(type) {
	case *syntax.FuncDef:
		whole.defines = symbol{global, stmt.Name}
		if s.inClass {
			whole.defines.kind = member
			whole.isHook = isHook(stmt.Name)
		}
		if s.inClass && !c.own["when"] {
			whole.when = condition(stmt)
		}
	case *syntax.If, *syntax.For, *syntax.With, *syntax.Try:
		// The block is hashed without its directives, and once more in full if they are read.
		c.pieces = append(c.pieces, c.encode(s, func(inner syntax.Stmt) bool {
			d := declaration{cutter: c, inClass: s.inClass}
			if !d.accepts(inner) || d.temporaries != nil || d.jumps {
				return false
			}
			whole.binds = append(whole.binds, d.binds...)
			return true
		}))
		whole.optional = true
	}
	c.pieces = append(c.pieces, whole)
}

// condition returns the readings of the spec in a method's sole decorator,
// @when("..."), or nil if there is no such thing.
func condition(def *syntax.FuncDef) (readings []*spec.Spec) {
	if len(def.Decorators) != 1 {
		return nil
	}
	call, ok := def.Decorators[0].(*syntax.Call)
	if !ok || calledName(call) != "when" || len(call.Args) != 1 {
		return nil
	}
	text, ok := call.Args[0].(*syntax.Str)
	if !ok {
		return nil
	}
	for _, dialect := range []spec.Dialect{spec.Current, spec.Legacy} {
		if s, err := dialect.Parse(text.Value); err == nil {
			readings = append(readings, s)
		}
	}
	return readings
}

// mutates reports whether running n may change a value that other code sees.
func (c *cutter) mutates(n syntax.Node) (found bool) {
	syntax.Inspect(n, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.NamedExpr, *syntax.Global, *syntax.Nonlocal, *syntax.Delete:
			found = true
		case *syntax.Assign:
			found = found || slices.ContainsFunc(n.Targets, func(t syntax.Expr) bool { return boundNames(t) == nil })
		case *syntax.AugAssign:
			found = found || boundNames(n.Target) == nil
		case *syntax.Call:
			name := calledName(n)
			if method, ok := n.Func.(*syntax.Attribute); ok {
				name = method.Attr
			}
			found = found || c.mutating[name] || slices.Contains(mutators, name)
		}
		return !found
	})
	return found
}

// boundNames returns the names in a target, or nil if it holds anything else.
func boundNames(target syntax.Expr) (names []string) {
	switch t := target.(type) {
	case *syntax.Name:
		return []string{t.ID}
	case *syntax.Tuple:
		for _, elt := range t.Elts {
			inner := boundNames(elt)
			if inner == nil {
				return nil
			}
			names = append(names, inner...)
		}
	}
	return names
}

// declaration decides whether a statement does nothing but declare, and
// gathers what it binds.
type declaration struct {
	*cutter
	inClass, inLoop bool

	binds []symbol
	// temporaries are those of binds that must serve other declarations.
	temporaries []symbol
	// jumps is set by a break or continue that leaves the statement.
	jumps bool
}

func (d *declaration) acceptsAll(blocks ...[]syntax.Stmt) bool {
	for _, block := range blocks {
		for _, s := range block {
			if !isInert(s) && !d.accepts(s) {
				return false
			}
		}
	}
	return true
}

func (d *declaration) accepts(s syntax.Stmt) bool {
	switch s := s.(type) {
	case *syntax.ExprStmt:
		return d.directive(s.Value)
	case *syntax.Assign:
		return len(s.Targets) == 1 && !d.mutates(s.Value) && d.assigns(boundNames(s.Targets[0])...)
	case *syntax.AnnAssign:
		return s.Value != nil && !d.mutates(s.Value) && d.assigns(boundNames(s.Target)...)
	case *syntax.FuncDef:
		return d.function(s)
	case *syntax.If:
		return !d.mutates(s.Test) && d.acceptsAll(s.Body, s.Else)
	case *syntax.For:
		return d.loop(s)
	case *syntax.With:
		return !slices.ContainsFunc(s.Items, d.isOtherContext) && d.acceptsAll(s.Body)
	case *syntax.Break, *syntax.Continue:
		d.jumps = d.jumps || !d.inLoop
		return true
	}
	return false
}

func (d *declaration) directive(x syntax.Expr) bool {
	call, ok := x.(*syntax.Call)
	if !ok || !d.inClass {
		return false
	}
	name := calledName(call)
	d.binds = append(d.binds, symbol{member, directiveMember(name)})
	return directiveMember(name) != "" && !d.own[name] && !d.mutates(call)
}

func (d *declaration) symbol(name string) symbol {
	if d.inClass {
		return symbol{member, name}
	}
	return symbol{global, name}
}

// assigns accepts metadata, and names that are private to the declarations: a
// module's, a loop's, and a class's that begin with an underscore.
func (d *declaration) assigns(names ...string) bool {
	for _, name := range names {
		d.binds = append(d.binds, d.symbol(name))
		switch {
		case d.inClass && slices.Contains(metadata, name):
		case !d.inClass || d.inLoop || strings.HasPrefix(name, "_") && !strings.HasSuffix(name, "__"):
			d.temporaries = append(d.temporaries, d.symbol(name))
		default:
			return false
		}
	}
	return len(names) > 0
}

func (d *declaration) function(def *syntax.FuncDef) bool {
	for _, decorator := range def.Decorators {
		name, ok := decorator.(*syntax.Name)
		if !ok || !slices.Contains([]string{"property", "classproperty", "classmethod", "staticmethod"}, name.ID) {
			return false
		}
	}
	return (!d.inClass || slices.Contains(metadata, def.Name)) && d.assigns(def.Name)
}

func (d *declaration) loop(s *syntax.For) bool {
	names := boundNames(s.Target)
	for _, name := range names {
		d.binds = append(d.binds, d.symbol(name))
	}
	outer := d.inLoop
	d.inLoop = true
	ok := names != nil && !d.mutates(s.Iter) && d.acceptsAll(s.Body)
	d.inLoop = outer
	return ok && d.acceptsAll(s.Else)
}

// isOtherContext reports whether item is anything but when() or default_args().
func (d *declaration) isOtherContext(item syntax.WithItem) bool {
	call, ok := item.Context.(*syntax.Call)
	if !ok || item.Target != nil || d.mutates(call) {
		return true
	}
	name := calledName(call)
	return name != "when" && name != "default_args" || d.own[name]
}
