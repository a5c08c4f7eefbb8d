package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/build"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/verify"
)

// StagedAs describes the entry that a build has pushed to the staging cache.
func StagedAs(built build.Outcome) *Staged {
	entry := built.Entry
	staged := &Staged{Manifest: entry.ManifestDigest(), BuiltWith: map[string]verify.Digest{}}
	for _, used := range built.Used {
		if used.Cache == entry.Cache {
			staged.BuiltWith[used.Hash] = used.ManifestDigest()
		}
	}
	return staged
}

// A Promotion signs what a run's jobs have staged, and nothing else, into the release cache.
type Promotion struct {
	Staging *buildcache.Cache
	Release *build.Destination

	Jobs     int
	Progress *progress.Reporter
}

// Promote signs and copies each entry that is as its job has reported it, and records the
// outcomes for [Run.Results]. With no failure, it empties the run's staging cache.
func (p Promotion) Promote(ctx context.Context, r *Run) error {
	const parallelLookups = 32
	var report Report
	var planned Plan
	for i, result := range r.reported(nil) {
		if result.Staged != nil && result.Status == build.Built {
			report.Results, planned = append(report.Results, result), append(planned, r.Plan[i])
		}
	}
	entries, errs := parallel.Attempt(parallelLookups, planned, func(pkg *Package) (*buildcache.Entry, error) {
		result, _ := report.find(pkg.Hash)
		return p.find(ctx, pkg, result.Staged)
	})

	var signed []*buildcache.Entry
	byHash := map[string]*Result{}
	for i := range report.Results {
		result := &report.Results[i]
		err := cmp.Or(errs[i], checkBuiltWith(result.Staged, byHash))
		if err == nil {
			entries[i], err = p.sign(entries[i])
		}
		if byHash[result.Hash], result.Promoted = result, true; err != nil {
			result.refuse(err.Error())
		} else {
			signed = append(signed, entries[i])
		}
	}
	// Whether a package may be redistributed was decided when it was staged.
	outcomes, err := p.Release.Push.Copy(ctx, signed, buildcache.CopyOptions{Private: true})
	if len(outcomes) < len(signed) {
		return err
	}
	for _, outcome := range outcomes {
		switch outcome.Status {
		case buildcache.CopyFailed:
			byHash[outcome.Hash].refuse(outcome.Error)
		case buildcache.CopySuperseded:
			p.yield(ctx, byHash[outcome.Hash], planned)
		}
	}
	failed := Failures(report.Results) != nil
	if failed {
		err = nil // the report has each cause
	}
	promoted := slices.DeleteFunc(signed, func(e *buildcache.Entry) bool { return !byHash[e.Hash].Promoted })
	if err = errors.Join(err, p.Release.Finish(ctx, promoted, p.Jobs, p.Progress)); err == nil && !failed {
		p.emptyStaging(ctx)
	}
	return errors.Join(err, r.WriteReport(&Job{Name: finishJob}, report))
}

const notPromoted = "it was built but not promoted: "

func (r *Result) refuse(reason string) {
	r.Status, r.Promoted, r.Error, r.Log = build.Failed, false, notPromoted+reason, ""
}

// find returns the entry that has the reported manifest.
func (p Promotion) find(ctx context.Context, planned *Package, reported *Staged) (*buildcache.Entry, error) {
	entry, err := p.Staging.Entry(ctx, planned.Ref)
	if errors.Is(err, cache.ErrNotFound) { // the last job may be running for the second time
		if released, _ := p.Release.Push.Entry(ctx, planned.Ref); released != nil && released.ManifestDigest() == reported.Manifest {
			return released, nil
		}
	}
	switch {
	case err != nil:
		return nil, err
	case entry.ManifestDigest() != reported.Manifest:
		return nil, fmt.Errorf("%s has the manifest %s, and its job reported %s", p.Staging, entry.ManifestDigest(), reported.Manifest)
	case entry.InputDigest != planned.InputDigest || entry.Withdrawn != "":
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

func (p Promotion) sign(entry *buildcache.Entry) (*buildcache.Entry, error) {
	signer, err := p.Release.Signer()
	if err != nil || signer == nil {
		return entry, err
	}
	return entry.Countersigned(signer)
}

// yield settles a package for which the release cache has got a later entry during the run.
func (p Promotion) yield(ctx context.Context, result *Result, planned Plan) {
	inputs := planned[slices.IndexFunc(planned, func(p *Package) bool { return p.Hash == result.Hash })].InputDigest
	result.Promoted = false
	if later, err := p.Release.Push.Entry(ctx, result.Ref); err != nil || later.Withdrawn != "" || later.InputDigest != inputs {
		result.refuse(fmt.Sprintf("%s has a later entry, which is withdrawn or has other inputs", p.Release.Push))
	}
}

// emptyStaging only warns of a failure, since nothing reads another run's folder.
func (p Promotion) emptyStaging(ctx context.Context) {
	const parallelDeletes = 32
	var deleting errgroup.Group
	deleting.SetLimit(parallelDeletes)
	for info, err := range p.Staging.Store.List(ctx, "") {
		deleting.Go(func() error {
			if err != nil {
				return err
			}
			return p.Staging.Store.Delete(ctx, info.Key)
		})
	}
	if err := deleting.Wait(); err != nil {
		p.Progress.Warnf("%s is no longer needed, but stays: %v", p.Staging, err)
	}
}
