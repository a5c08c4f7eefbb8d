package buildapi

import (
	"slices"

	"rcache/internal/python/interp"
)

// A Definition is a member of a class as it was written, with the package or builder that is its self.
type Definition struct{ Member, Self interp.Value }

// Definition finds what a name means on b.Package or b.Object, through the adapter and without
// running anything. Member is nil if the class has no such name.
func (b *Builder) Definition(self interp.Value, name string) Definition {
	switch member := self.Type().Lookup(name).(type) {
	case packageMember:
		return b.Definition(b.Package, name)
	case stockMember:
		if !b.shares(name) {
			return Definition{}
		}
		return Definition{b.stock.Lookup(name), b.Object}
	default:
		return Definition{member, self}
	}
}

// Callbacks returns the run_before and run_after functions that a build of the given phases calls.
func (b *Builder) Callbacks(phases []string) ([]Definition, error) {
	var called []Definition
	for _, owner := range b.callbackOwners() {
		for _, c := range callbacks(nil).collect(owner.Type()) {
			applies, err := c.appliesTo(b.in, owner)
			if err != nil {
				return nil, err
			}
			if applies && slices.Contains(phases, c.phase) {
				called = append(called, Definition{c.fn, owner})
			}
		}
	}
	return called, nil
}

// callbackOwners are the package and then the builder. A recipe with a builder class of its own has
// left the build to that class, so its package's callbacks do not count.
func (b *Builder) callbackOwners() []interp.Value {
	if b.stock == nil {
		return []interp.Value{b.Object}
	}
	return []interp.Value{b.Package, b.Object}
}

func (c callback) appliesTo(in *interp.Interp, owner interp.Value) (bool, error) {
	if c.when == interp.None {
		return true, nil
	}
	return satisfies(in, owner, c.when)
}
