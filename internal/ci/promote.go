package ci

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/build"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/verify"
)

// manifestOf names one build of an entry's hash, whoever has signed it.
func manifestOf(e *buildcache.Entry) verify.Digest { return verify.Sum(e.Payload()) }

// stagedAs describes the entry that a build has pushed to the staging cache.
func stagedAs(built build.Outcome) *Staged {
	entry := built.Entry
	staged := &Staged{Manifest: manifestOf(entry), BuiltWith: map[string]verify.Digest{}}
	for _, used := range built.Used {
		if used.Cache == entry.Cache {
			staged.BuiltWith[used.Hash] = manifestOf(used)
		}
	}
	return staged
}

// A promotion signs what a run's jobs have staged, and nothing else, into the release cache.
type promotion struct {
	staging *buildcache.Cache
	release *buildcache.Publisher

	jobs     int
	progress *progress.Reporter
}

// promote signs and copies each entry that is as its job has reported it, and records the
// outcomes for [Run.Results]. With no failure, it empties the run's staging cache.
func (p promotion) promote(ctx context.Context, r *Run) error {
	var report Report
	var planned Packages
	for i, result := range r.reported(nil) {
		if result.Staged != nil && result.Status.IsNewEntry() {
			report.Results = append(report.Results, result)
			planned = append(planned, r.Plan[i])
		}
	}
	signed, byHash := p.signReported(ctx, report, planned)
	var options maintain.CopyOptions
	options.Jobs = p.jobs
	outcomes, err := maintain.Copy(ctx, p.release, signed, options)
	if len(outcomes) < len(signed) {
		return err
	}
	for _, outcome := range outcomes {
		switch outcome.Status {
		case maintain.CopyFailed:
			byHash[outcome.Hash].refuse(outcome.Error)
		case maintain.CopySuperseded:
			p.yield(ctx, byHash[outcome.Hash], planned)
		}
	}
	failed := Failures(report.Results) != nil
	if failed {
		err = nil // the report has each cause
	}
	_, finishErr := p.release.Finish(ctx, nil, options.Transfer)
	if err == nil && finishErr == nil && !failed {
		p.emptyStaging(ctx)
	}
	return errors.Join(err, finishErr, r.WriteReport(&Job{Name: finishJob}, report))
}

// signReported returns the staged entries that may be promoted, with the release's
// signature, and the report's results by hash. It refuses the others in the report.
func (p promotion) signReported(
	ctx context.Context, report Report, planned Packages,
) ([]*buildcache.Entry, map[string]*Result) {
	const parallelLookups = 32
	entries, errs := parallel.Attempt(parallelLookups, planned, func(pkg *Package) (*buildcache.Entry, error) {
		result, _ := report.find(pkg.Hash)
		return p.find(ctx, pkg, result.Staged)
	})
	var signed []*buildcache.Entry
	byHash := map[string]*Result{}
	for i, entry := range entries {
		result := &report.Results[i]
		err := errs[i]
		if err == nil {
			err = checkBuiltWith(result.Staged, byHash)
		}
		if err == nil && p.release.Signer != nil {
			entry, err = maintain.Countersign(entry, p.release.Signer)
		}
		byHash[result.Hash] = result
		if err != nil {
			result.refuse(err.Error())
			continue
		}
		result.Promoted = true
		signed = append(signed, entry)
	}
	return signed, byHash
}

const notPromoted = "it was built but not promoted: "

func (r *Result) refuse(reason string) {
	r.Status = build.Failed
	r.Promoted = false
	r.Error = notPromoted + reason
	r.Log = ""
}

// find returns the entry that has the reported manifest.
func (p promotion) find(ctx context.Context, planned *Package, reported *Staged) (*buildcache.Entry, error) {
	entry, err := p.staging.Entry(ctx, planned.Ref)
	if errors.Is(err, cache.ErrNotFound) { // the last job may be running for the second time
		released, _ := p.release.Cache.Entry(ctx, planned.Ref)
		if released != nil && manifestOf(released) == reported.Manifest {
			return released, nil
		}
	}
	// A splice has the inputs of its build spec's entry, which need not be today's.
	isSplice := planned.Node.BuildSpec() != nil
	switch {
	case err != nil:
		return nil, err
	case manifestOf(entry) != reported.Manifest:
		return nil, fmt.Errorf("%s has the manifest %s, and its job reported %s",
			p.staging, manifestOf(entry), reported.Manifest)
	case entry.InputDigest != planned.InputDigest && !isSplice || entry.Withdrawn != "":
		return nil, errors.New("its manifest is not that of a build from the planned inputs")
	}
	return entry, nil
}

func checkBuiltWith(staged *Staged, earlier map[string]*Result) error {
	for _, hash := range slices.Sorted(maps.Keys(staged.BuiltWith)) {
		switch dep := earlier[hash]; {
		case dep == nil:
			return fmt.Errorf("it was built with /%.7s, which no job of this run has reported", hash)
		case dep.Staged.Manifest != staged.BuiltWith[hash]:
			return fmt.Errorf("it was built with another %s than the one that was reported", dep.Ref)
		case !dep.Promoted:
			return fmt.Errorf("it was built with %s, which was not", dep.Ref)
		}
	}
	return nil
}

// yield settles a package for which the release cache has got a later entry during the run.
func (p promotion) yield(ctx context.Context, result *Result, planned Packages) {
	inputs := planned[slices.IndexFunc(planned, func(p *Package) bool { return p.Hash == result.Hash })].InputDigest
	result.Promoted = false
	later, err := p.release.Cache.Entry(ctx, result.Ref)
	if err != nil || later.Withdrawn != "" || later.InputDigest != inputs {
		result.refuse(fmt.Sprintf("%s has a later entry, which is withdrawn or has other inputs", p.release.Cache))
	}
}

// emptyStaging only warns of a failure, since nothing reads another run's folder.
func (p promotion) emptyStaging(ctx context.Context) {
	const parallelDeletes = 32
	var deleting errgroup.Group
	deleting.SetLimit(parallel.Width(parallelDeletes))
	for info, err := range p.staging.Store.List(ctx, "") {
		deleting.Go(func() error {
			if err != nil {
				return err
			}
			return p.staging.Store.Delete(ctx, info.Key)
		})
	}
	if err := deleting.Wait(); err != nil {
		p.progress.Warnf("%s is no longer needed, but stays: %v", p.staging, err)
	}
}
