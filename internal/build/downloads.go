package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/provenance"
	"rcache/fetch"
	"rcache/internal/build/downloads"
	"rcache/internal/build/downloads/locked"
	"rcache/internal/build/downloads/proxy"
	"rcache/internal/build/phases"
	"rcache/internal/build/replay"
	"rcache/internal/build/stage"
	"rcache/internal/host/pace"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/recipe"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file gives builds what their own tools download, and builds packages in order to record that.

// A RecordKeeper is where the records of such builds go.
type RecordKeeper interface {
	// RecordOf returns what is kept for a node's version so far, or nil.
	RecordOf(ctx context.Context, node *spec.Node) (*downloads.Record, error)
	// KeepRecord adds to that.
	KeepRecord(ctx context.Context, node *spec.Node, record *downloads.Record) error
}

// A provider has the downloads of a builder's packages.
type provider struct {
	*downloads.Supplier
	builder *Builder
	keeper  RecordKeeper // nil unless builds are recorded
	offline bool
}

func (p *provider) planOf(ctx context.Context, node *spec.Node) (downloads.Plan, error) {
	if slices.Contains(p.builder.AllowNetwork, node.Name) {
		return downloads.Plan{}, nil
	}
	r, err := recipe.Of(p.builder.Plan.Recipes, node)
	if err != nil {
		return downloads.Plan{}, err
	}
	provides := recipe.Provides(p.builder.Plan.Recipes)
	applies := func(when *spec.Spec) bool { return node.SatisfiesWith(when, provides) }
	planned := downloads.Plan{Ecosystems: locked.UsedBy(r, applies), Recording: p.keeper != nil}
	if planned.Recording {
		planned.Record, err = p.keeper.RecordOf(ctx, node)
	} else {
		planned.Record, err = p.Find(ctx, node.Name, node.Version.String(), p.builder.readers(node.Name))
	}
	return planned, err
}

// announce tells a job where its downloads will be.
func (p *provider) announce(planned downloads.Plan, job *phases.Job) {
	if planned.HasProxy() {
		job.ProxyHost = proxy.NewHost()
	}
	job.Variables = slices.Concat(job.Variables, planned.Variables(job.Stage, job.ProxyHost, job.Variables))
}

// start fetches and offers the downloads of a job whose source is staged.
func (p *provider) start(
	ctx context.Context, node *spec.Node, planned downloads.Plan, job *phases.Job,
) (*downloads.Supply, error) {
	planned.Unconfined = !p.offline && !p.builder.sandbox().HasOwnNetwork()
	supply, err := p.Start(ctx, downloads.Build{
		Plan: planned, Stage: job.Outside, Source: job.OutsidePath(job.Source), SeenAs: job.Stage,
		ProxyHost: job.ProxyHost, Readers: p.builder.readers(node.Name),
	})
	if err != nil {
		return nil, err
	}
	job.Lifeline = supply.Socket()
	return supply, nil
}

// keep stores what a build that has succeeded was answered, and returns the record as it is now.
func (p *provider) keep(
	ctx context.Context, node *spec.Node, planned downloads.Plan, outcome downloads.Outcome,
) (*downloads.Record, error) {
	if !planned.Recording || outcome.Err != nil {
		return planned.Record, outcome.Err
	}
	// Adding to an empty record drops an answer that came twice.
	added := &downloads.Record{Begun: time.Now().UTC(), Builds: []string{node.Hash}, Answers: outcome.Recorded}
	record := (&downloads.Record{}).With(planned.Record).With(added)
	return record, p.keeper.KeepRecord(ctx, node, record)
}

// withRecord adds to the facts of a build the answers that it could get.
func withRecord(facts replay.Facts, record *downloads.Record) replay.Facts {
	if record.Digest() == "" {
		return facts
	}
	return append(slices.Clip(facts), replay.Fact{Label: "the record of its downloads", Digest: record.Digest()})
}

// downloadsOf returns the downloads that an entry's provenance names.
func downloadsOf(ctx context.Context, entry *buildcache.Entry) ([]provenance.Material, error) {
	text, err := entry.Blob(ctx, buildcache.ProvenanceBlob)
	if err != nil {
		return nil, err
	}
	statement, err := provenance.Parse(text, entry.Blobs[buildcache.ArchiveBlob].Digest)
	if err != nil {
		return nil, err
	}
	materials, _ := statement.Materials()
	return slices.DeleteFunc(materials, func(m provenance.Material) bool { return m.Role != provenance.Download }), nil
}

// A Recording says which nodes of a plan to build with the network at hand.
type Recording struct {
	Nodes   []*spec.Node
	Keeper  RecordKeeper
	Fetcher *fetch.Fetcher // has the files of the keeper's records
}

// Record builds the nodes whose records the keeper lacks. It records the dependencies that it must build too.
// Whatever it builds stays in the home.
func Record(ctx context.Context, w *workspace.Workspace, resolved *plan.Plan, r Recording) error {
	wanted, err := unrecorded(ctx, r.Nodes, r.Keeper)
	if err != nil || len(wanted) == 0 {
		return err
	}
	// The mirror tells of the files that come of each build.
	b, err := New(ctx, w, resolved, Options{NoPush: true, KeepGoing: true, Report: func(Outcome) {}})
	if err != nil {
		return err
	}
	b.stager = stage.New(r.Fetcher, resolved.Recipes, w.Config.Readers)
	b.downloads = &provider{Supplier: downloads.NewSupplier(r.Fetcher), builder: b, keeper: r.Keeper}
	b.Only = wanted
	if err := b.Run(ctx); err != nil {
		return err
	}
	// What was cached has not been built, and is built now only for its record.
	if wanted, err = unrecorded(ctx, wanted, r.Keeper); err != nil {
		return err
	}
	if err := b.shareCores(); err != nil {
		return err
	}
	defer b.jobs.close()
	pace.Set(pace.Archives)
	var failures []error
	for _, node := range wanted {
		if err := b.downloads.compileForRecord(ctx, node); err != nil {
			failures = append(failures, fmt.Errorf("cannot build %s: %w", node.Short(), err))
		}
	}
	return errors.Join(failures...)
}

func unrecorded(ctx context.Context, nodes []*spec.Node, keeper RecordKeeper) (left []*spec.Node, err error) {
	for _, node := range nodes {
		if !hasEntry(node) || node.BuildSpec() != nil {
			continue
		}
		record, err := keeper.RecordOf(ctx, node)
		if err != nil {
			return nil, err
		}
		if !record.Covers(node.Hash) {
			left = append(left, node)
		}
	}
	return left, nil
}

func (p *provider) compileForRecord(ctx context.Context, node *spec.Node) error {
	release, err := p.builder.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return p.builder.Places.underFittingRoot(node, func(layout tree.Layout) error {
		release, err := p.builder.holdPrefix(ctx, node, layout)
		if err != nil {
			return err
		}
		defer release()
		made, err := p.builder.compile(ctx, node, layout, "building to record its downloads")
		if err != nil {
			return err
		}
		made.remove()
		return nil
	})
}
