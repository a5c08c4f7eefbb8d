package build

import (
	"context"

	"rcache/spec"
)

// splice publishes a spliced node, once its build spec and its dependencies have entries.
func (b *Builder) splice(ctx context.Context, node *spec.Node) (Outcome, error) {
	release, err := b.acquire(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer release()
	entry, err := b.splicer().Splice(ctx, b.destination(node).Publisher, node, b.supersedes(node))
	if err != nil {
		return Outcome{}, err
	}
	b.found.record(node.Hash, sighting{entry: entry})
	return Outcome{Ref: entry.Ref, Status: Spliced, Entry: entry, From: new(entry.MadeBy().Ref)}, nil
}
