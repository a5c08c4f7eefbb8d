package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Constrain returns the spec that asks for all that s and t do, or an error
// naming the clash. Either may be nil, and the result may be one of them.
func (s *Spec) Constrain(t *Spec) (*Spec, error) {
	switch {
	case t == nil, s != nil && t.IsEmpty():
		return s, nil
	case s.IsEmpty():
		return t, nil
	}
	both := *s
	if err := both.constrainIdentity(t); err != nil {
		return nil, err
	}
	var ok bool
	both.Versions, ok = s.Versions.Intersect(t.Versions)
	if !ok {
		return nil, clash("@"+s.Versions.String(), "@"+t.Versions.String())
	}
	both.Arch, ok = s.Arch.constrain(t.Arch)
	if !ok {
		return nil, clash(s.Arch.options()[1:], t.Arch.options()[1:])
	}
	var err error
	if both.Variants, err = s.Variants.constrain(t.Variants); err != nil {
		return nil, err
	}
	both.Flags = s.Flags.constrain(t.Flags)
	if len(t.Edges) > 0 {
		both.Edges = slices.Clone(s.Edges)
	}
	for _, e := range t.Edges {
		if err := both.addEdge(e); err != nil {
			return nil, err
		}
	}
	return &both, nil
}

func (s *Spec) constrainIdentity(t *Spec) error {
	name, ok := agree(s.Name, t.Name)
	if !ok {
		return clash(s.Name, t.Name)
	}
	namespace, ok := agree(s.Namespace, t.Namespace)
	if !ok {
		return clash("namespace="+s.Namespace, "namespace="+t.Namespace)
	}
	if !strings.HasPrefix(s.Hash, t.Hash) && !strings.HasPrefix(t.Hash, s.Hash) {
		return clash("/"+s.Hash, "/"+t.Hash)
	}
	s.Name = name
	s.Namespace = namespace
	s.Hash = max(s.Hash, t.Hash)
	return nil
}

// addEdge merges e into an edge to the same dependency, or appends it. It changes s.Edges in place.
func (s *Spec) addEdge(e Edge) error {
	i := slices.IndexFunc(s.Edges, e.sameDependency)
	if i < 0 {
		s.Edges = append(s.Edges, e)
		return nil
	}
	old := &s.Edges[i]
	merged, err := old.Spec.Constrain(e.Spec)
	if err != nil {
		return fmt.Errorf("dependency %s: %w", e.Spec.Name, err)
	}
	old.Spec = merged
	old.Types |= e.Types
	old.Virtuals = sortedSet(old.Virtuals, e.Virtuals)
	old.Direct = old.Direct || e.Direct
	old.Propagate = old.Propagate || e.Propagate
	return nil
}

// sameDependency reports whether two edges must lead to one node and can be written as one.
// A build tool and a library of one name can be different nodes.
func (e Edge) sameDependency(f Edge) bool {
	if e.Spec.Name == "" || e.Spec.Name != f.Spec.Name || e.When.String() != f.When.String() {
		return false
	}
	if e.Direct != f.Direct && len(e.Spec.Edges)+len(f.Spec.Edges) > 0 { // a % edge cannot carry edges
		return false
	}
	return e.Types == 0 || f.Types == 0 || e.Types.Has(f.Types) || e.Types.Has(Link|Run) && f.Types.Has(Link|Run)
}

// Intersects reports whether something could match both s and t.
func (s *Spec) Intersects(t *Spec) bool {
	if s != nil && t != nil && !s.Versions.Intersects(t.Versions) {
		return false // the usual answer, found without allocating
	}
	_, err := s.Constrain(t)
	return err == nil
}

// Satisfies reports whether all that matches s also matches t. It goes by
// names alone, and knows only the virtuals that the edges of s name. As in
// Spack, a spec with no name or namespace satisfies any.
func (s *Spec) Satisfies(t *Spec) bool {
	if t.IsEmpty() {
		return true
	}
	s = cmp.Or(s, &Spec{})
	_, sameName := agree(s.Name, t.Name)
	_, sameNamespace := agree(s.Namespace, t.Namespace)
	return sameName && sameNamespace && strings.HasPrefix(s.Hash, t.Hash) &&
		s.Versions.Satisfies(t.Versions) && s.Arch.Satisfies(t.Arch) && s.Flags.satisfies(t.Flags) &&
		all(t.Variants, s.hasVariant) && all(t.Edges, s.hasEdge)
}

func (s *Spec) hasVariant(want Variant) bool {
	have, ok := s.Variants.Get(want.Name)
	return ok && have.Satisfies(want) && (want.Propagate || !have.Propagate)
}

func (s *Spec) hasEdge(want Edge) bool {
	if !s.Intersects(want.When) {
		return true
	}
	return slices.ContainsFunc(s.Edges, func(have Edge) bool {
		dependency := want.Spec
		if slices.Contains(have.Virtuals, dependency.Name) && len(dependency.Versions) == 0 {
			dependency = dependency.WithName("")
		}
		return (have.Direct || !want.Direct) && have.Types&want.Types == want.Types &&
			(have.Spec.Name != "" || dependency.Name == "") && containsAll(have.Virtuals, want.Virtuals) &&
			want.When.Satisfies(have.When) && have.Spec.Satisfies(dependency)
	})
}
