package maintain

import (
	"context"
	"fmt"

	"rcache/buildcache"
	"rcache/spec"
	"rcache/verify"
)

// A closure is what a check keeps of an entry to judge it beside the others.
type closure struct {
	needs []buildcache.Ref // to run
	build build

	// isPlain says that the entry and all that it was built with have the inputs
	// that their hashes name. A closure of plain entries always belongs together.
	isPlain bool
}

// A build tells one entry of a hash from another.
type build struct {
	inputs  string
	archive verify.Digest
}

func buildOf(e *buildcache.Entry) build {
	return build{e.InputDigest, e.Blobs[buildcache.ArchiveBlob].Digest}
}

func (r *report) readClosure(ctx context.Context, e *buildcache.Entry) {
	if e.Withdrawn != "" {
		return
	}
	node, err := e.Node(ctx)
	if err != nil {
		r.blame(err)
		return
	}
	r.closure = closure{
		needs:   refsOf(spec.Link|spec.Run, node.Direct(spec.Link|spec.Run)...),
		build:   buildOf(e),
		isPlain: e.InputDigest == "" || e.InputDigest == node.PackageHash && len(e.DependencyInputs) == 0,
	}
}

// A need is what was found of a dependency.
type need struct {
	build
	isPlain bool
	brought bool // a repair has copied it here
	err     error
}

// checkClosures finds the entries that cannot be installed for want of another, or with the one that is there.
func (k *checker) checkClosures(ctx context.Context, reports []*report) {
	needs := map[string]need{}
	for _, r := range reports {
		if r.Condition != Withdrawal { // a damaged one has its own verdict
			needs[r.Hash] = need{build: r.build, isPlain: r.isPlain}
		}
	}
	for _, r := range reports {
		allPlain := r.isPlain
		for _, ref := range r.needs {
			if _, known := needs[ref.Hash]; !known && !k.Part {
				needs[ref.Hash] = k.findNeed(ctx, ref)
			}
			r.noteNeed(ref, needs[ref.Hash])
			allPlain = allPlain && needs[ref.Hash].isPlain
		}
		if len(r.needs) == 0 || allPlain {
			continue
		}
		if err := k.checkBuiltWith(ctx, r.Ref, needs); err != nil {
			r.blame(err)
		}
	}
}

func (r *report) noteNeed(ref buildcache.Ref, found need) {
	switch {
	case found.err != nil:
		r.fault(Incomplete, fmt.Sprintf("%s: it needs %s: %v", r.Ref, ref, found.err))
	case found.brought:
		r.Faults = append(r.Faults, fmt.Sprintf("%s: it needs %s, which was missing", r.Ref, ref))
		if r.Condition == Sound {
			r.Condition = Repaired
		}
	}
}

// findNeed looks for a dependency here and in the other caches. A repair copies it here.
func (k *checker) findNeed(ctx context.Context, ref buildcache.Ref) need {
	e, err := append(buildcache.Set{k.cache}, k.Others...).Entry(ctx, ref)
	switch {
	case err != nil:
		return need{err: err}
	case e.Withdrawn != "":
		return need{err: fmt.Errorf("that was withdrawn: %s", e.Withdrawn)}
	case e.Cache == k.cache || !k.Repair || e.Private || e.IsForeign():
		return need{build: buildOf(e)}
	}
	_, err = k.bring(ctx, e, false)
	return need{build: buildOf(e), brought: err == nil, err: err}
}

func (k *checker) checkBuiltWith(ctx context.Context, ref buildcache.Ref, needs map[string]need) error {
	e, err := k.cache.Entry(ctx, ref)
	if err != nil {
		return nil //nolint:nilerr // its verdict says why, unless it has been pruned since
	}
	node, err := e.Node(ctx)
	if err != nil {
		return err
	}
	inputsOf := func(hash string) (string, verify.Digest) { return needs[hash].inputs, needs[hash].archive }
	return e.CheckBuiltWith(node, inputsOf, func(role buildcache.BlobRole) ([]byte, error) { return e.Blob(ctx, role) })
}
