package tree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/spec"
)

// A Chooser finds the entries that a machine can run. It reads no recipe and no archive.
type Chooser struct {
	Caches  buildcache.Set
	Machine Machine

	// Root, if set, is a tree whose packages will do where no cache has them, as with a bundle of changes.
	Root string
	// Present, if set, reports the dependencies that another tool has installed. They need no entry and give no item.
	Present func(buildcache.Ref) bool
	// Borrow, if set, returns those of some nodes that an upstream has. They too need no entry and give no item.
	Borrow func([]*spec.Node) Borrowed
	// Externals, if set, must have what the entries need.
	Externals *Externals
	// Replace, if set, may splice the roots once they are chosen. It returns the entries that no cache has.
	Replace func(context.Context, []*spec.Node) ([]*spec.Node, map[string]*buildcache.Entry, error)
	// Force turns a lack of symbol versions or externals into a warning.
	Force bool
	// Progress hears of what was passed over or let through.
	Progress *progress.Reporter

	entries parallel.Memo[string, *buildcache.Entry] // by hash
}

// A Choice is some roots with all that they need to run.
type Choice struct {
	Roots    []*spec.Node
	Items    []*Item // dependencies first
	Borrowed Borrowed
	// Mapped has the local prefix of each external that is to be moved, by the builder's.
	Mapped map[string]string
}

type entriesByHash = map[string]*buildcache.Entry

// A fault is a reason why an entry would not run.
type fault struct {
	entry *buildcache.Entry
	err   error
	minor bool // it may well run all the same
}

func (f fault) String() string { return fmt.Sprintf("%s: %v", f.entry.Ref, f.err) }

// Newest chooses, for each spec, the newest entry that the machine can run with
// all its dependencies. An error names all that is missing, for all specs.
func (c *Chooser) Newest(ctx context.Context, specs []*spec.Spec) (*Choice, error) {
	roots, errs := parallel.Attempt(parallelPulls, specs, func(want *spec.Spec) (*spec.Node, error) {
		return c.newest(ctx, want)
	})
	if err := errors.Join(errs...); err != nil {
		_, more := c.lookUp(ctx, slices.DeleteFunc(roots, func(n *spec.Node) bool { return n == nil }))
		return nil, errors.Join(err, more)
	}
	return c.Exactly(ctx, roots, nil)
}

func (c *Chooser) newest(ctx context.Context, want *spec.Spec) (*spec.Node, error) {
	var passed []fault
	// Judging by the manifest alone is free, and mostly enough.
	pick := func(judge func(*buildcache.Manifest) error) (*spec.Node, error) {
		passed = nil
		entry, err := c.Caches.Newest(ctx, want, func(m *buildcache.Manifest) error {
			err := c.ownFault(want, m)
			if err == nil && m.Withdrawn == "" {
				err = judge(m)
			}
			if err != nil && !c.Machine.differsFrom(m) {
				passed = append(passed, fault{entry: &buildcache.Entry{Manifest: *m}, err: err})
			}
			return err
		})
		if missing, ok := errors.AsType[*buildcache.MissingError](err); ok && len(missing.Passed) == 0 {
			return c.newestInstalled(want, err)
		} else if err != nil {
			return nil, err
		}
		var node *spec.Node
		err = c.Caches.UseSound(ctx, entry, func(e *buildcache.Entry) (err error) {
			c.entries.Set(e.Hash, e)
			node, err = e.Node(ctx)
			return err
		})
		return node, err
	}
	node, err := pick(func(*buildcache.Manifest) error { return nil })
	if err == nil && c.graphFault(ctx, want, node) != nil {
		node, err = pick(func(m *buildcache.Manifest) error { return c.candidateFault(ctx, want, m.Ref) })
	}
	if err != nil && slices.ContainsFunc(passed, func(f fault) bool { return errors.Is(f.err, ErrLacking) }) {
		return nil, lackingError{err}
	}
	if err == nil && len(passed) > 0 && !passed[0].entry.Version.Equal(node.Version) {
		c.Progress.Notef("passed over %s", passed[0])
	}
	return node, err
}

// ownFault judges one candidate for want by its manifest.
func (c *Chooser) ownFault(want *spec.Spec, m *buildcache.Manifest) error {
	if want.Hash != "" { // there is no other to choose, so Exactly is the judge
		return nil
	}
	// Whoever names a target may be filling a tree for other nodes.
	if err := c.Machine.cpuFault(m); err != nil && want.Arch.Target == "" {
		return fmt.Errorf("%w; add target=%s to take it anyway", err, m.Target)
	}
	if err := c.Machine.libcFault(m); err != nil && !c.Force && !c.isInstalled(m.Ref) {
		return lackingError{err}
	}
	return nil
}

// candidateFault leaves an entry that cannot be read for Exactly to report.
func (c *Chooser) candidateFault(ctx context.Context, want *spec.Spec, ref buildcache.Ref) error {
	var fault error
	if entry, err := c.entry(ctx, ref); err == nil {
		if node, err := entry.Node(ctx); err == nil {
			fault = c.graphFault(ctx, want, node)
		}
	}
	return fault
}

// graphFault judges a candidate for want by its dependencies and externals.
func (c *Chooser) graphFault(ctx context.Context, want *spec.Spec, root *spec.Node) error {
	if want.Hash != "" {
		return nil
	}
	// What is missing or damaged is no reason to take an older version, and Exactly reports it.
	entries, _ := c.lookUp(ctx, []*spec.Node{root})
	faults, _, _ := c.judge(ctx, []*spec.Node{root}, entries)
	faults = slices.DeleteFunc(faults, c.tolerates)
	lacking := len(faults)
	for _, e := range sortedEntries(entries) {
		wrongCPU := c.Machine.cpuFault(&e.Manifest)
		if e.Withdrawn != "" {
			faults = append(faults, fault{entry: e, err: fmt.Errorf("it was withdrawn: %s", e.Withdrawn)})
		} else if wrongCPU != nil && want.Arch.Target == "" && !c.isInstalled(e.Ref) {
			faults = append(faults, fault{entry: e, err: wrongCPU})
		}
	}
	var reasons []string
	for _, f := range faults {
		if f.entry.Hash == root.Hash {
			reasons = append(reasons, f.err.Error())
		} else {
			reasons = append(reasons, "its dependency "+f.String())
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	err := errors.New(strings.Join(reasons, "\n    "))
	if lacking == len(faults) {
		return lackingError{err}
	}
	return err
}

// Exactly chooses the given roots. known holds entries already at hand, by hash.
// A newer CPU level than this machine's is only a warning, as other nodes may share the tree.
func (c *Chooser) Exactly(ctx context.Context, roots []*spec.Node, known entriesByHash) (*Choice, error) {
	for _, entry := range known {
		c.entries.Set(entry.Hash, entry)
	}
	roots, err := c.replace(ctx, roots)
	if err != nil {
		return nil, err
	}
	entries, missing := c.lookUp(ctx, roots)
	faults, mapping, err := c.judge(ctx, roots, entries)
	var refusals []string
	for _, f := range faults {
		if !c.tolerates(f) {
			refusals = append(refusals, f.String())
		}
	}
	if len(refusals) > 0 {
		refusal := errors.New("the machine lacks what these packages need:\n  " + strings.Join(refusals, "\n  "))
		err = errors.Join(err, lackingError{refusal})
	}
	if err := errors.Join(missing, err); err != nil {
		return nil, err
	}
	if err := c.Externals.checkAllUsed(roots); err != nil {
		return nil, err
	}
	for _, f := range faults {
		c.Progress.Warnf("%s", f)
	}
	c.noteCPU(entries)
	for _, root := range roots {
		if built := root.BuildSpec(); built != nil && !c.isInstalled(buildcache.RefOf(root)) {
			c.Progress.Notef("%s is spliced: it was built as /%.7s, with other dependencies", root.Short(), built.Hash)
		}
	}
	choice := &Choice{Roots: roots, Borrowed: c.borrowed(roots), Mapped: map[string]string{}}
	for _, m := range mapping {
		choice.Mapped[m.from] = m.to
		if m.inferred {
			c.Progress.Notef("using %s for the external %s, which was in %s", m.to, m.name, m.from)
		}
	}
	for _, node := range c.needed(roots) {
		item := &Item{Entry: entries[node.Hash], Explicit: isAmong(node, roots), node: node}
		choice.Items = append(choice.Items, item)
	}
	return choice, nil
}

func (c *Chooser) replace(ctx context.Context, roots []*spec.Node) ([]*spec.Node, error) {
	if c.Replace == nil {
		return roots, nil
	}
	roots, made, err := c.Replace(ctx, roots)
	for hash, entry := range made {
		c.entries.Set(hash, entry)
	}
	return roots, err
}

// ErrLacking marks a refusal that Force would lift, as the machine lacks symbol versions or externals.
var ErrLacking = errors.New("the machine lacks what a package needs")

type lackingError struct{ error }

func (e lackingError) Unwrap() []error { return []error{e.error, ErrLacking} }

func (c *Chooser) noteCPU(entries entriesByHash) {
	for _, e := range sortedEntries(entries) {
		if err := c.Machine.cpuFault(&e.Manifest); err != nil && e.Withdrawn == "" && !c.isInstalled(e.Ref) {
			c.Progress.Warnf("%s will not run on this machine: %v", e.Ref, err)
			return
		}
	}
}

// judge lists what the C library and the externals lack for some entries.
func (c *Chooser) judge(ctx context.Context, roots []*spec.Node, entries entriesByHash) ([]fault, []mapping, error) {
	var faults []fault
	var users []*dependent
	for _, node := range RunNodes(roots) {
		e := entries[node.Hash]
		if e == nil || e.Withdrawn != "" {
			continue
		}
		if err := c.Machine.libcFault(&e.Manifest); err != nil && !bringsLibc(node) {
			faults = append(faults, fault{entry: e, err: err})
		}
		users = append(users, &dependent{node: node, entry: e, forOtherMachine: c.Machine.differsFrom(&e.Manifest)})
	}
	if c.Externals == nil {
		return faults, nil, nil
	}
	more, mapping, err := c.Externals.place(ctx, c.Root, users)
	return append(faults, more...), mapping, err
}

// bringsLibc reports a package that runs with a C library from a cache.
func bringsLibc(n *spec.Node) bool {
	libc := n.Find("libc")
	return libc != nil && libc.External == nil
}

// tolerates lets through what was installed in spite of a fault, unless it is to be replaced.
func (c *Chooser) tolerates(f fault) bool {
	_, demanded := errors.AsType[givenError](f.err)
	return f.minor || c.Force || !demanded && c.isInstalled(f.entry.Ref)
}

func sortedEntries(entries entriesByHash) []*buildcache.Entry {
	return slices.SortedFunc(maps.Values(entries), func(a, b *buildcache.Entry) int {
		return strings.Compare(a.Name+a.Hash, b.Name+b.Hash)
	})
}
