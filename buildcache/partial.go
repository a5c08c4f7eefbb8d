package buildcache

import (
	"context"
	"io"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/overlap"
)

// A partial is the way that needs no delta. It takes from a base the frames
// whose files the two have in common, and the rest from the entry's archive.
type partial struct {
	entry     *Entry
	base      side
	baseTable *archive.Table
	plan      *overlap.Plan
}

func newPartial(e *Entry, table *archive.Table, base side, baseTable *archive.Table) (*partial, error) {
	plan, err := overlap.New(baseTable, table)
	return &partial{entry: e, base: base, baseTable: baseTable, plan: plan}, err
}

// partialWay returns the way from the neighbour that has most of the entry's frames, or nil if none pays.
func (r *receiver) partialWay(ctx context.Context, table *archive.Table, neighbours []side) way {
	var best *partial
	for _, base := range neighbours {
		baseTable, err := tableOf(ctx, base)
		if err != nil {
			continue
		}
		found, err := newPartial(r.entry, table, base, baseTable)
		if err == nil && (best == nil || found.plan.Download() < best.plan.Download()) {
			best = found
		}
	}
	isCheap := func() bool { return best.plan.Download() < largestShare(table.StoredSize()) }
	if best == nil || !isCheap() || !r.pays(ctx, best) {
		return nil
	}
	if best.avoidAltered(ctx, r.cores()) != nil || !isCheap() {
		return nil
	}
	return best
}

// avoidAltered fetches those frames too whose files have changed since they were installed.
func (p *partial) avoidAltered(ctx context.Context, jobs int) error {
	if _, isInstalled := p.base.(installedSide); !isInstalled {
		return nil
	}
	files, err := p.base.files(ctx, p.baseTable)
	if err != nil {
		return err
	}
	defer files.Close()
	p.plan.Avoid(jobs, func(member int) bool { return p.baseTable.CheckFile(ctx, files, member) != nil })
	return ctx.Err()
}

func (p *partial) supply(ctx context.Context, use func(archive.Supply) error) error {
	files, err := p.base.files(ctx, p.baseTable)
	if err != nil {
		return err
	}
	defer files.Close()
	return p.plan.Supply(ctx, files, p.entry.openArchive, use)
}

func (p *partial) unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	return p.supply(ctx, func(s archive.Supply) error { return archive.UnpackSupply(ctx, table, s, dir, o) })
}

func (p *partial) repack(ctx context.Context, table *archive.Table, w io.Writer, jobs int) error {
	return p.supply(ctx, func(s archive.Supply) error { return archive.Repack(ctx, table, s, w, jobs) })
}

func (p *partial) effort() effort {
	e := effortOver(p.base)
	e.download += p.plan.Download()
	return e
}
