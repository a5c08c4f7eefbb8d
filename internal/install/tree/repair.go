package tree

import (
	"context"
	"errors"
	"slices"

	"rcache/spec"
)

// Repair is Verify that installs each failed package again.
func (v *Verifier) Repair(ctx context.Context, wanted []*spec.Spec) ([]Finding, error) {
	findings, err := v.Verify(ctx, wanted)
	if err != nil {
		return nil, err
	}
	v.mend(ctx, findings)
	// A graph that could not be read before may name more that is missing.
	more, err := v.subjects(wanted)
	if err != nil {
		return findings, err
	}
	more = slices.DeleteFunc(more, func(f Finding) bool {
		isKnown := slices.ContainsFunc(findings, func(known Finding) bool { return known.Prefix == f.Prefix })
		return f.Status != Absent || isKnown
	})
	v.mend(ctx, more)
	return append(findings, more...), ctx.Err()
}

func (v *Verifier) mend(ctx context.Context, findings []Finding) {
	for i := range findings {
		f := &findings[i]
		if !f.Failed() {
			continue
		}
		if err := v.reinstall(ctx, f); err != nil {
			f.Problem += "; not repaired: " + err.Error()
		} else {
			f.Status = Repaired
		}
	}
}

func (v *Verifier) reinstall(ctx context.Context, f *Finding) error {
	switch {
	case f.Status == Withdrawn:
		return errors.New("uninstall it, or install another")
	case v.Borrowed[f.Folder()] != "":
		return errors.New("it is not this tree's own")
	case f.Hash == "":
		return errors.New("nothing says which package it was; install it again")
	}
	if f.Status == Mismatched {
		return v.reunite(ctx, f)
	}
	entry, err := v.Caches.Entry(ctx, f.Ref)
	if err != nil {
		return err
	}
	explicit := f.record != nil && f.record.Explicit
	return v.Install(ctx, []*Item{{Entry: entry, Explicit: explicit, Replace: true, node: f.node}})
}

// reunite installs the caches' builds of a mismatched package and of all that it needs.
func (v *Verifier) reunite(ctx context.Context, f *Finding) error {
	items, err := v.Closure(ctx, []*spec.Node{f.node}, nil)
	if err != nil {
		return err
	}
	for _, item := range items {
		item.Explicit = false // each keeps its mark
	}
	return v.Install(ctx, items)
}
