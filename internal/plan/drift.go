package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/plan/inputs"
	"rcache/internal/plan/reuse"
	"rcache/spec"
)

// IsOwnHash reports whether rcache computed a node's package hash, which then is the
// digest of its inputs. A hash that Spack computed says nothing about those.
func (p *Plan) IsOwnHash(n *spec.Node) bool { return p.PackageInputs[n.PackageHash] != nil }

// Today returns the digest of the inputs that today's recipes give a node, or "" if they cannot be read.
func (p *Plan) Today(n *spec.Node) string {
	n = n.BuiltAs()
	if p.unreadable[n] != nil {
		return ""
	}
	return p.Inputs[n].Digest()
}

// Drift says how today's recipes differ from the inputs that a node's hash names, or returns nil if they do not.
// Under a hash of Spack's, the inputs are those of the entry that stands, which may be nil.
func (p *Plan) Drift(n *spec.Node, standing *buildcache.Entry) error {
	if isSpliced(n) {
		return nil // a splice needs no recipe, and its build spec answers for itself
	}
	if err := p.unreadable[n]; err != nil {
		return err
	}
	today := p.Today(n)
	switch {
	case p.IsOwnHash(n) && today != n.PackageHash:
		return fmt.Errorf("%s changed", changedLabels(p.PackageInputs[n.PackageHash], p.Inputs[n]))
	case p.IsOwnHash(n), standing == nil, standing.InputDigest == "", standing.InputDigest == today:
		return nil
	}
	return fmt.Errorf("its entry in %s was built from other inputs", standing.Cache)
}

// changedLabels names the first few inputs that differ.
func changedLabels(recorded map[string]string, today inputs.List) string {
	const mostNamed = 3
	if len(recorded) == 0 {
		return "its inputs"
	}
	current := today.ByLabel()
	if recorded[inputs.EpochLabel] != current[inputs.EpochLabel] {
		return "rcache's own build logic"
	}
	var changed []string
	for _, label := range slices.Concat(slices.Collect(maps.Keys(recorded)), slices.Collect(maps.Keys(current))) {
		if recorded[label] != current[label] {
			changed = append(changed, label)
		}
	}
	slices.Sort(changed)
	changed = slices.Compact(changed)
	if len(changed) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(changed[:mostNamed], ", "), len(changed)-mostNamed)
	}
	return strings.Join(changed, ", ")
}

// recordKnownInputs keeps what a lock, or a cache, says that the nodes with a hash were made of.
func (p *Plan) recordKnownInputs(ctx context.Context, locked *spec.Lock, pool *reuse.Pool) error {
	p.PackageInputs = map[string]map[string]string{}
	for _, n := range spec.PostOrder(spec.AllTypes, p.Nodes()...) {
		if known := locked.PackageInputs[n.PackageHash]; known != nil {
			p.PackageInputs[n.PackageHash] = known
			continue
		}
		if n.Hash == "" || !pool.HasOwnHash(n) || p.Today(n) == n.PackageHash {
			continue
		}
		// It is reused though stale. If no entry tells its inputs, the record still says whose the hash is.
		p.PackageInputs[n.PackageHash] = map[string]string{}
		if entry := pool.Entry(n); entry != nil {
			if err := RecordEntryInputs(ctx, &p.Lock, n, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// RecordEntryInputs adds to a lock what an entry of n was built from, if the package hash of n was made of that.
func RecordEntryInputs(ctx context.Context, lock *spec.Lock, n *spec.Node, entry *buildcache.Entry) error {
	recorded, err := entry.Inputs(ctx)
	list := make(inputs.List, len(recorded))
	for i, in := range recorded {
		list[i] = inputs.Input(in)
	}
	recordInputs(lock, n, list)
	return err
}

// recordInputs adds a list to a lock if the package hash of n was made of it.
func recordInputs(lock *spec.Lock, n *spec.Node, list inputs.List) {
	if lock.PackageInputs == nil {
		lock.PackageInputs = map[string]map[string]string{}
	}
	if list.Digest() == n.PackageHash {
		lock.PackageInputs[n.PackageHash] = list.ByLabel()
	}
}

// addDriftedHooks covers the one way in which a drifted package reaches the builds of others: they get
// its locked binary, but run today's code of its hooks. That code then counts among their inputs, so a
// new dependent gets a hash of its own, and a locked one has drifted too.
func (p *Plan) addDriftedHooks() {
	drifted := map[*spec.Node]string{}
	for n, list := range p.Inputs {
		if hooks, changed := list.HooksSince(p.PackageInputs[n.PackageHash]); changed && n.Hash != "" {
			drifted[n] = hooks
		}
	}
	if len(drifted) == 0 {
		return
	}
	for n, list := range p.Inputs {
		for _, dep := range spec.Distinct(UsedToBuild(n)) {
			if hooks, changed := drifted[dep]; changed {
				list = append(list, inputs.Input{Label: "hooks of " + dep.Name, Value: hooks})
			}
		}
		p.Inputs[n] = list
	}
}

// UsedToBuild lists a node's direct dependencies and all that those need to run.
// A spliced node is made of its build spec too.
func UsedToBuild(n *spec.Node) []*spec.Node {
	used := spec.PostOrder(spec.Link|spec.Run, n.Direct(spec.AllTypes)...)
	if isSpliced(n) {
		used = append(used, n.BuildSpec())
	}
	return used
}

// LeanLock returns the plan's lock with only those records of inputs that today's recipes cannot give again.
func (p *Plan) LeanLock() *spec.Lock {
	lean := &spec.Lock{Roots: p.Roots, PackageInputs: map[string]map[string]string{}}
	for _, n := range spec.WithBuildSpecs(p.Nodes()...) {
		mayLosePatches := len(p.beside) > 0 && len(n.Patches) > 0 // the lock lacks the roots beside it
		if p.IsOwnHash(n) && (p.Today(n) != n.PackageHash || mayLosePatches) {
			lean.PackageInputs[n.PackageHash] = p.PackageInputs[n.PackageHash]
		}
	}
	return lean
}
