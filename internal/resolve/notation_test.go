package resolve_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

// A site is repositories and configuration, written one statement to a line:
//
//	package NAME VERSION... [| legacy] [| bundle] [| broken] [| git VERSION]
//	  variant +NAME | variant NAME=DEFAULT [| of A B C] [| multi] [| sticky] [| sets A,B C]
//	  depends SPEC [| type build,run] [| extends] [| patch NAME]
//	  provides VIRTUAL..., conflicts SPEC, requires SPEC; SPEC [| any], patch NAME [| absent]
//	external SPEC [| compiles c cxx] [| cflags FLAGS] [| at PREFIX] [| id ID] [| needs ID]
//	providers VIRTUAL NAME...
//	config SECTION require|prefer|conflict|variants|version SPEC, config SECTION unbuildable
//
// The version 1.0! is preferred, and 1.0? deprecated.
// Directives also take "| when SPEC" and "| msg TEXT". In "of", A?SPEC is a conditional value.
type site struct {
	recipes map[string]*recipe.Recipe
	broken  map[string]bool
	options resolve.Options

	mu     sync.Mutex
	loaded map[string]bool
}

func (s *site) Recipe(name string) (*recipe.Recipe, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded[name] = true
	switch {
	case s.broken[name]:
		return nil, fmt.Errorf("%s: invalid syntax", name)
	case s.recipes[name] == nil:
		return nil, fmt.Errorf("%w for %s", recipe.ErrNotFound, name)
	}
	return s.recipes[name], nil
}

func (s *site) Has(name string) bool { return s.recipes[name] != nil }

func (s *site) Names() []string { return slices.Sorted(maps.Keys(s.recipes)) }

func (s *site) Providers(virtual string) (names []string, _ error) {
	for _, name := range s.Names() {
		for _, provision := range s.recipes[name].Provides {
			if slices.ContainsFunc(provision.Virtuals, func(v *spec.Spec) bool { return v.Name == virtual }) {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(names), nil
}

type statement struct {
	words   []string
	options map[string]string
	pos     recipe.Pos
	dialect spec.Dialect
}

func (st statement) has(option string) bool {
	_, ok := st.options[option]
	return ok
}

func (st statement) parse(text string) *spec.Spec {
	s, err := st.dialect.Parse(text)
	if err != nil {
		panic(err)
	}
	return s
}

func (st statement) rest(from int) string { return strings.Join(st.words[from:], " ") }

func (st statement) when() *spec.Spec {
	if !st.has("when") {
		return nil
	}
	return st.parse(st.options["when"])
}

func (st statement) requirement(from int) recipe.Requirement {
	r := recipe.Requirement{AnyOf: st.has("any"), When: st.when(), Message: st.options["msg"], Pos: st.pos}
	for text := range strings.SplitSeq(st.rest(from), ";") {
		r.Specs = append(r.Specs, st.parse(text))
	}
	return r
}

func (st statement) patch(owner, name string) recipe.Patch {
	p := recipe.Patch{Owner: owner, Order: st.pos.Line, Name: name, Pos: st.pos}
	if !st.has("absent") {
		p.SHA256 = digest(name)
	}
	return p
}

func digest(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

func newSite(text string) *site {
	s := &site{recipes: map[string]*recipe.Recipe{}, broken: map[string]bool{}, loaded: map[string]bool{}}
	s.options = resolve.Options{
		Arch:      spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64_v3"},
		Packages:  map[string]resolve.Package{},
		Providers: map[string][]string{},
	}
	current := &recipe.Recipe{}
	for i, line := range strings.Split(text, "\n") {
		parts := strings.Split(line, "|")
		pos := recipe.Pos{File: "site", Line: i}
		st := statement{strings.Fields(parts[0]), map[string]string{}, pos, current.Dialect}
		for _, part := range parts[1:] {
			key, value, _ := strings.Cut(strings.TrimSpace(part), " ")
			st.options[key] = value
		}
		switch {
		case len(st.words) == 0:
		case st.words[0] == "package":
			current = s.addPackage(st)
		case !s.configure(st):
			addDirective(current, st)
		}
	}
	return s
}

func (s *site) addPackage(st statement) *recipe.Recipe {
	r := &recipe.Recipe{Name: st.words[1], Namespace: "test", HasCode: !st.has("bundle")}
	if st.has("legacy") {
		r.Dialect = spec.Legacy
	}
	for _, word := range st.words[2:] {
		r.Versions = append(r.Versions, recipe.Version{
			Version:    spec.MustVersion(strings.TrimRight(word, "!?")),
			Preferred:  strings.HasSuffix(word, "!"),
			Deprecated: strings.HasSuffix(word, "?"),
			Pos:        st.pos,
		})
	}
	r.Source = func(v spec.Version) (fetch.Source, error) {
		if v.String() == st.options["git"] {
			return fetch.Source{Kind: fetch.Git}, nil
		}
		return fetch.Source{Kind: fetch.Download}, nil
	}
	if st.has("runtime") {
		r.Runtime = func(compiler *spec.Node) ([]recipe.RuntimeRule, error) {
			name := st.options["runtime"]
			version := compiler.Version.String()
			used := compiler.Name + "@=" + version
			return []recipe.RuntimeRule{
				{Spec: st.parse(name + "@" + version + ":"), Types: spec.Link, When: st.parse("%" + used)},
				{Package: "*", Spec: st.parse(compiler.Name + "@:" + version), When: st.parse("%" + used)},
				{Package: name, Spec: st.parse("@=" + version), When: st.parse("%" + used)},
			}, nil
		}
	}
	s.recipes[r.Name], s.broken[r.Name] = r, st.has("broken")
	return r
}

func addDirective(r *recipe.Recipe, st statement) {
	switch st.words[0] {
	case "variant":
		r.Variants = append(r.Variants, parseVariant(st))
	case "depends":
		d := recipe.Dependency{Spec: st.parse(st.rest(1)), Types: spec.Build | spec.Link, When: st.when(), Pos: st.pos}
		d.Extends = st.has("extends")
		if st.has("type") {
			d.Types, _ = spec.ParseDepTypes(strings.Split(st.options["type"], ",")...)
		}
		if st.has("patch") {
			d.Patches = []recipe.Patch{st.patch(r.Name, st.options["patch"])}
		}
		r.Dependencies = append(r.Dependencies, d)
	case "provides":
		provision := recipe.Provision{When: st.when(), Pos: st.pos}
		for _, word := range st.words[1:] {
			provision.Virtuals = append(provision.Virtuals, st.parse(word))
		}
		r.Provides = append(r.Provides, provision)
	case "conflicts":
		c := recipe.Conflict{Spec: st.parse(st.rest(1)), When: st.when(), Message: st.options["msg"], Pos: st.pos}
		r.Conflicts = append(r.Conflicts, c)
	case "requires":
		r.Requirements = append(r.Requirements, st.requirement(1))
	case "patch":
		p := st.patch(r.Name, st.words[1])
		p.When = st.when()
		r.Patches = append(r.Patches, p)
	default:
		panic("unknown statement " + st.words[0])
	}
}

func parseVariant(st statement) recipe.Variant {
	given := st.parse(st.words[1]).Variants[0]
	v := recipe.Variant{Name: given.Name, Kind: given.Kind, Default: given.Values, When: st.when(), Pos: st.pos}
	v.Sticky = st.has("sticky")
	if v.Kind == spec.Multi && !st.has("multi") {
		v.Kind = spec.Single
	}
	for word := range strings.FieldsSeq(st.options["of"]) {
		text, when, conditional := strings.Cut(word, "?")
		v.Values = append(v.Values, recipe.Value{Value: text})
		if conditional {
			v.Values[len(v.Values)-1].When = st.parse(when)
		}
	}
	for set := range strings.FieldsSeq(st.options["sets"]) {
		v.DisjointSets = append(v.DisjointSets, strings.Split(set, ","))
	}
	if st.has("digits") {
		v.Accepts = func(text string) bool { return strings.Trim(text, "0123456789") == "" }
	}
	if st.has("pairs") {
		v.Validate = func(values []string) error {
			if len(values)%2 == 1 {
				return fmt.Errorf("%d is odd", len(values))
			}
			return nil
		}
	}
	return v
}

func (s *site) configure(st statement) bool {
	st.dialect = spec.Current
	switch st.words[0] {
	case "external":
		e := resolve.External{Spec: st.parse(st.rest(1)), Pos: st.pos}
		e.Location.Prefix = cmp.Or(st.options["at"], "/opt/"+e.Spec.Name+"-"+e.Spec.Versions.String())
		e.ID = st.options["id"]
		if st.has("needs") {
			e.Dependencies = []resolve.ExternalDependency{{ID: st.options["needs"]}}
		}
		compilers := map[string]any{}
		for language := range strings.FieldsSeq(st.options["compiles"]) {
			compilers[language] = e.Location.Prefix + "/bin/" + language
		}
		flags := map[string]any{"cflags": st.options["cflags"]}
		e.Location.Attributes = map[string]any{"compilers": compilers, "flags": flags}
		if st.has("libc") {
			s.options.Libc = &e
			break
		}
		s.edit(e.Spec.Name, func(p *resolve.Package) { p.Externals = append(p.Externals, e) })
	case "providers":
		s.options.Providers[st.words[1]] = st.words[2:]
	case "config":
		s.edit(st.words[1], func(p *resolve.Package) {
			switch st.words[2] {
			case "require":
				p.Require = append(p.Require, st.requirement(3))
			case "prefer":
				p.Prefer = append(p.Prefer, st.requirement(3))
			case "conflict":
				p.Conflict = append(p.Conflict, st.requirement(3))
			case "variants":
				p.Variants = st.parse(st.rest(3)).Variants
			case "version":
				p.Versions = append(p.Versions, st.parse(st.rest(3)).Versions)
			case "unbuildable":
				p.Buildable = new(false)
			}
		})
	default:
		return false
	}
	return true
}

func (s *site) edit(section string, change func(*resolve.Package)) {
	if section == "all" {
		change(&s.options.All)
		return
	}
	p := s.options.Packages[section]
	change(&p)
	s.options.Packages[section] = p
}

// resolve takes specs that are separated by semicolons, and checks any answer.
func (s *site) resolve(t *testing.T, request string) ([]*spec.Node, error) {
	t.Helper()
	roots := statement{words: []string{request}}.requirement(0).Specs
	nodes, err := resolve.Resolve(t.Context(), s, roots, s.options)
	if err == nil {
		for _, fault := range check(s, s.options, roots, nodes) {
			t.Errorf("%s: %s\n%s", request, fault, spec.Tree(nodes...))
		}
	}
	return nodes, err
}
