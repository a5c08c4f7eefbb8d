package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
	"rcache/spec"
)

// An Environment is a folder with a spack.yaml, a spack.lock or both.
type Environment struct {
	// Specs are the roots, with definitions and matrices expanded, each once.
	Specs []*spec.Spec
	// Groups divide the roots, and a spec may be in several. Each group follows those that it needs.
	Groups []Group
	// Included are the folders of include_concrete, whose locked roots it has too.
	Included []string
	// Lock is the path of spack.lock, which need not exist.
	Lock string
	// LockOnly says that there is no spack.yaml, so that the lock's roots are the environment's.
	LockOnly bool
}

// maxRoots bounds what matrices can multiply to.
const maxRoots = 100_000

// manifest reads the scope that an environment's spack.yaml holds.
func (r *reader) manifest(dir string) *value {
	path := filepath.Join(dir, "spack.yaml")
	if !disk.Resolves(path) && !disk.Resolves(filepath.Join(dir, "spack.lock")) {
		r.check(fmt.Errorf("%s is not an environment: -e takes a folder with a spack.yaml or a spack.lock", dir))
		return nil
	}
	file := r.file(path)
	r.only(file, "spack")
	return r.singleFile(file.get("spack"), "specs", "include_concrete")
}

func (r *reader) environment(top *value) *Environment {
	if r.options.Environment == "" {
		return nil
	}
	dir := r.absolute(r.options.Environment)
	env := &Environment{
		Lock:     filepath.Join(dir, "spack.lock"),
		Included: each(r.oneOrMore(top.get("include_concrete")), r.path),
		LockOnly: !disk.Resolves(filepath.Join(dir, "spack.yaml")),
	}
	lists := specLists{reader: r, defined: map[string][]*value{}, open: map[string]bool{}}
	for _, definition := range r.list(top.get("definitions")) {
		lists.define(definition)
	}
	env.Groups = lists.groups(top)
	for _, group := range env.Groups {
		env.Specs = append(env.Specs, group.Specs...)
	}
	env.Specs = distinct(env.Specs)
	return env
}

func distinct(specs []*spec.Spec) []*spec.Spec {
	seen := map[string]bool{}
	return slices.DeleteFunc(specs, func(s *spec.Spec) bool {
		text := s.Qualified()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// specLists expands the references and matrices in lists of specs.
type specLists struct {
	*reader
	defined map[string][]*value
	open    map[string]bool // the definitions being expanded
}

type listedSpec struct {
	spec   *spec.Spec
	origin *value
}

func (l specLists) define(definition *value) {
	holds := l.holds(definition.get("when"))
	for _, e := range l.entries(definition) {
		if e.key == "when" {
			continue
		}
		items := l.defined[e.key] // a name is defined even if no condition holds
		if holds {
			items = append(items, l.list(e.value)...)
		}
		l.defined[e.key] = items
	}
}

func (l specLists) roots(items []*value) (specs []*spec.Spec) {
	for _, root := range l.expand(items, "") {
		if root.spec.Name == "" && root.spec.Hash == "" {
			l.fail(root.origin, "the spec %q names no package", root.spec)
		}
		specs = append(specs, root.spec)
	}
	return distinct(specs)
}

// expand turns items into specs. sigil is the "^" or "%" of the reference that led here.
func (l specLists) expand(items []*value, sigil string) []listedSpec {
	var specs []listedSpec
	for _, item := range items {
		switch {
		case l.err != nil:
			return nil
		case item.is(mapping):
			specs = append(specs, l.matrix(item, sigil)...)
		case strings.HasPrefix(l.text(item), "$"):
			specs = append(specs, l.reference(item, sigil)...)
		default:
			specs = append(specs, listedSpec{l.parse(item, sigil+item.text), item})
		}
		if len(specs) > maxRoots {
			l.fail(item, "this list has more than %d specs", maxRoots)
		}
	}
	return specs
}

func (l specLists) reference(item *value, sigil string) []listedSpec {
	name := strings.TrimLeft(item.text[1:], "^%")
	items, defined := l.defined[name]
	switch {
	case !defined:
		l.fail(item, "$%s is not among the definitions", name)
	case l.open[name]:
		l.fail(item, "$%s is defined by itself", name)
	default:
		l.open[name] = true
		defer delete(l.open, name)
		return l.expand(items, cmp.Or(strings.TrimSuffix(item.text[1:], name), sigil))
	}
	return nil
}

// matrix combines one spec of each row in every way, and drops what an item of exclude matches.
func (l specLists) matrix(item *value, sigil string) []listedSpec {
	l.only(item, "matrix", "exclude")
	product := []listedSpec{{&spec.Spec{}, item}}
	for _, row := range l.list(l.need(item, "matrix")) {
		product = l.multiply(product, l.expand(l.oneOrMore(row), ""))
	}
	excluded := l.expand(l.list(item.get("exclude")), "")
	product = slices.DeleteFunc(product, func(s listedSpec) bool {
		return slices.ContainsFunc(excluded, func(x listedSpec) bool { return s.spec.Satisfies(x.spec) })
	})
	if sigil != "" {
		for i, s := range product {
			product[i].spec = l.parse(item, sigil+s.spec.Qualified())
		}
	}
	return product
}

func (l specLists) multiply(left, right []listedSpec) []listedSpec {
	if len(left)*len(right) > maxRoots {
		l.fail(left[0].origin, "this matrix has more than %d specs", maxRoots)
		return nil
	}
	var product []listedSpec
	for _, a := range left {
		for _, b := range right {
			both, err := a.spec.Constrain(b.spec)
			if err != nil {
				l.fail(b.origin, "cannot combine %q with %q: %w", a.spec, b.spec, err)
				return nil
			}
			product = append(product, listedSpec{both, a.origin})
		}
	}
	return product
}
