package buildcache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/spec"
	"rcache/verify"
)

// CopyOptions tune [Cache.Copy]. The zero value is safe.
type CopyOptions struct {
	Private bool // also copy what its recipe forbids to redistribute
	DryRun  bool // write nothing

	// Complete refuses an entry that needs another to run which is neither being copied nor in the destination.
	Complete bool

	// Force replaces an untrusted entry that claims to be the later one, and a
	// trusted one by a later one that the destination's policy refuses.
	Force bool

	Progress func(bytes int64) // is told of each step's bytes, from any goroutine

	// mending says that the destination's entry is broken: its blobs prove nothing, and any build of its revision is better.
	mending bool
}

// A CopyStatus says what became of an entry in a copy.
type CopyStatus string

// The outcomes of copying an entry.
const (
	CopyWritten    CopyStatus = "copied"
	CopyPresent    CopyStatus = "present"
	CopySigned     CopyStatus = "signed"     // it was there, and gained signatures
	CopySuperseded CopyStatus = "superseded" // the destination has a later one, which stays
	CopyPrivate    CopyStatus = "private"    // it was left out
	CopyFailed     CopyStatus = "failed"
)

// Copied is the outcome of copying one entry.
type Copied struct {
	Ref
	Revision  int        `json:"revision"`
	Withdrawn string     `json:"withdrawn,omitempty"`
	Status    CopyStatus `json:"status"`
	Bytes     int64      `json:"bytes"` // of the blobs that were sent
	Error     string     `json:"error,omitempty"`
}

// Copy brings entries of other caches here byte for byte, such as those that
// [Set.Select] returns. It sends only the blobs that are missing, verifies them
// on the way, and never replaces an entry by an earlier one. An entry appears
// only after those of the others that it needs to run.
//
// One that fails does not stop the rest: the error then comes with all outcomes.
func (c *Cache) Copy(ctx context.Context, entries []*Entry, o CopyOptions) ([]Copied, error) {
	const entriesPerLease = 1000
	k := &copier{to: c, CopyOptions: o, byHash: map[string]*copyJob{}, room: semaphore.NewWeighted(spoolRoom)}
	var outcomes []Copied
	var errs []error
	for batch := range slices.Chunk(k.plan(ctx, entries), entriesPerLease) {
		if err := k.run(ctx, batch); err != nil {
			return outcomes, errors.Join(append(errs, fmt.Errorf("copy to %s: %w", c, err))...)
		}
		for _, job := range batch {
			outcomes, errs = append(outcomes, job.outcome), append(errs, job.err)
		}
	}
	if !o.DryRun {
		errs = append(errs, k.renewIndex(ctx, outcomes))
	}
	return outcomes, errors.Join(errs...)
}

// spoolRoom bounds the bytes in temporary files. Two blobs of any size always fit.
const spoolRoom = 2 << 30

type copier struct {
	CopyOptions
	to      *Cache
	byHash  map[string]*copyJob
	room    *semaphore.Weighted
	sent    parallel.Memo[string, error] // by a blob's key, how sending it went
	present parallel.Memo[string, error] // by hash, the answer for its pointer
}

type copyJob struct {
	entry   *Entry
	needs   []Ref // to run, directly or not
	outcome Copied
	err     error
	done    chan struct{}
}

// plan returns a job for each hash, dependencies first.
func (k *copier) plan(ctx context.Context, entries []*Entry) []*copyJob {
	all, _ := each(entries, func(e *Entry) (*copyJob, error) {
		job := &copyJob{entry: e, outcome: Copied{Ref: e.Ref, Revision: e.Revision, Withdrawn: e.Withdrawn}, done: make(chan struct{})}
		job.needs, job.err = e.dependencies(ctx, spec.Link|spec.Run)
		return job, nil
	})
	var jobs []*copyJob
	for _, job := range all {
		if k.byHash[job.entry.Hash] == nil {
			k.byHash[job.entry.Hash], jobs = job, append(jobs, job)
		}
	}
	slices.SortStableFunc(jobs, func(a, b *copyJob) int { return cmp.Compare(len(a.needs), len(b.needs)) })
	return jobs
}

// dependencies lists the entries that e reaches along edges of the types.
func (e *Entry) dependencies(ctx context.Context, types spec.DepTypes) ([]Ref, error) {
	if e.Withdrawn != "" {
		return nil, nil
	}
	node, err := e.Node(ctx)
	if err != nil {
		return nil, err
	}
	return refsOf(types, node.Direct(types)...), nil
}

// run copies a batch under one lease. Its error is one that all entries would meet.
func (k *copier) run(ctx context.Context, batch []*copyJob) error {
	var held *lease
	if !k.DryRun {
		var guards []verify.Digest
		var needs []Ref
		for _, job := range batch {
			if !k.leavesOut(job.entry) {
				guards, needs = append(guards, job.entry.guards()...), append(needs, job.needs...)
			}
		}
		var err error
		if held, err = k.to.takeLease(ctx, guards, needs...); err != nil {
			return err
		}
		defer held.release(ctx)
		k.sent.Clear() // what an earlier lease covered may be gone
	}
	var group errgroup.Group
	group.SetLimit(requests / 2)
	for _, job := range batch {
		group.Go(func() error {
			defer close(job.done)
			if job.err == nil {
				job.outcome.Status, job.err = k.copy(ctx, job, held)
			}
			if job.err != nil {
				job.outcome.Status, job.outcome.Error = CopyFailed, job.err.Error()
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in the jobs
	return ctx.Err()
}

func (k *copier) leavesOut(e *Entry) bool { return e.Private && e.Withdrawn == "" && !k.Private }

func (k *copier) copy(ctx context.Context, job *copyJob, held *lease) (CopyStatus, error) {
	e := job.entry
	if k.leavesOut(e) {
		return CopyPrivate, nil
	}
	if e.Foreign != nil {
		return "", fmt.Errorf("%s is in another format in %s, so it must be converted", e.Ref, e.Cache)
	}
	status, old, err := k.compare(ctx, e)
	if err != nil || status == CopySuperseded {
		return status, err
	}
	if k.Complete && status == CopyWritten {
		if err := k.checkNeedsPresent(ctx, job); err != nil {
			return "", err
		}
	}
	if job.outcome.Bytes, err = k.sendMissing(ctx, e, status == CopyWritten); err != nil {
		return "", err
	}
	if err := k.awaitNeeds(job); err != nil {
		return "", err
	}
	if job.outcome.Bytes > 0 && !k.DryRun { // the destination may have changed during the upload
		if status, old, err = k.compare(ctx, e); err != nil {
			return "", err
		}
	}
	switch {
	case k.DryRun:
	case status == CopyWritten:
		err = held.commit(ctx, e.Ref, e.Pointer)
	case status == CopySigned:
		_, err = old.MergeSignatures(ctx, e)
	}
	if job.outcome.Bytes > 0 && status != CopySuperseded {
		status = CopyWritten
	}
	return status, err
}

func (k *copier) checkNeedsPresent(ctx context.Context, job *copyJob) error {
	var missing []string
	for _, ref := range job.needs {
		if k.byHash[ref.Hash] != nil {
			continue
		}
		err := k.present.Get(ref.Hash, func(string) error {
			_, err := k.to.Store.Stat(ctx, ref.pointerKey())
			return err
		})
		if isAbsent(err) {
			missing = append(missing, ref.String())
		} else if err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s: it needs %s, which %s cannot give and %s lacks; copy that first, or give --deps none", job.entry.Ref, strings.Join(missing, ", "), job.entry.Cache, k.to)
	}
	return nil
}

func (k *copier) awaitNeeds(job *copyJob) error {
	for _, ref := range job.needs {
		// One that needs as much as its dependent contradicts it, and may not have been started.
		if needed := k.byHash[ref.Hash]; needed != nil && len(needed.needs) < len(job.needs) {
			if <-needed.done; needed.err != nil {
				return fmt.Errorf("%s: it needs %s, which was not copied", job.entry.Ref, ref)
			}
		}
	}
	return nil
}

// compare decides between e and what the destination has, which it returns if that is e with fewer signatures.
func (k *copier) compare(ctx context.Context, e *Entry) (CopyStatus, *Entry, error) {
	old, err := k.to.readStated(ctx, e.Ref)
	switch {
	case isAbsent(err), errors.Is(err, ErrDamaged):
		return CopyWritten, nil, nil
	case err != nil:
		return "", nil, err
	case bytes.Equal(old.pointer, e.Pointer):
		return CopyPresent, nil, nil
	}
	if same := old.entry(k.to); bytes.Equal(same.Payload(), e.Payload()) {
		if hasSignersOf(same, e) {
			return CopyPresent, nil, nil
		}
		return CopySigned, same, nil
	}
	order := compareRevisions(&e.Manifest, &old.Manifest)
	later := order > 0 || order == 0 && (k.mending || e.Built.After(old.Built))
	switch {
	case old.distrust == nil && !later:
		return CopySuperseded, nil, nil
	case k.Force:
	case old.distrust == nil:
		if _, err := OpenPointer(e.Pointer, e.Ref, k.to.Policy); err != nil {
			return "", nil, fmt.Errorf("%s: %s would not accept it, so only --force replaces the entry there: %w", e.Ref, k.to, err)
		}
	case !later && !errors.Is(old.distrust, verify.ErrRevokedKey):
		return "", nil, fmt.Errorf("%s: %s has a later entry, of revision %d, which only --force replaces; it is not trusted: %w", e.Ref, k.to, old.Revision, old.distrust)
	}
	return CopyWritten, nil, nil
}

func hasSignersOf(e, other *Entry) bool {
	p := pointer{Signatures: e.Signatures()}
	before := len(p.Signatures)
	p.merge(pointer{Signatures: other.Signatures()})
	return len(p.Signatures) == before
}

// isAbsent allows for S3, which denies a miss to those who may not list.
func isAbsent(err error) bool {
	return errors.Is(err, cache.ErrNotFound) || errors.Is(err, cache.ErrDenied)
}

// sendMissing writes the blobs and hints that the destination lacks, and returns the size of the blobs.
func (k *copier) sendMissing(ctx context.Context, e *Entry, isNew bool) (sent int64, err error) {
	for _, o := range append(e.blobObjects(), e.hints()...) {
		err := k.sent.Get(o.Key, func(string) error {
			if isBlob := o.Data == nil; (isBlob || !isNew) && !k.mending {
				if has, err := k.to.has(ctx, o); has || err != nil {
					return err
				}
			}
			return k.send(ctx, e, o, &sent)
		})
		if err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (k *copier) send(ctx context.Context, e *Entry, o Object, sent *int64) error {
	var progress func(int64)
	if o.Data == nil {
		*sent += o.Size
		progress = k.Progress
	}
	if k.DryRun {
		return nil
	}
	share := min(max(o.Size, 0), spoolRoom/2)
	if err := k.room.Acquire(ctx, share); err != nil {
		return err
	}
	defer k.room.Release(share)
	return k.to.receive(ctx, e, o, progress)
}

// has reports whether an object of that key and size is stored.
func (c *Cache) has(ctx context.Context, o Object) (bool, error) {
	info, err := c.Store.Stat(ctx, o.Key)
	if isAbsent(err) {
		return false, nil
	}
	return err == nil && (info.Size == o.Size || info.Size < 0), err
}

// renewIndex also covers the entries that were present, as a copy that was killed may have left them out of it.
func (k *copier) renewIndex(ctx context.Context, outcomes []Copied) error {
	var refs []Ref
	var withdrawn []string
	for _, o := range outcomes {
		if o.Status != CopyPrivate && o.Status != CopyFailed {
			refs = append(refs, o.Ref)
			if o.Withdrawn != "" && o.Status != CopySuperseded {
				withdrawn = append(withdrawn, o.Hash)
			}
		}
	}
	err := k.to.Index(ctx, refs)
	if err == nil && len(withdrawn) > 0 {
		err = k.to.indexWithdrawn(ctx, withdrawn)
	}
	if cache.CannotList(err) {
		k.to.warn(fmt.Errorf("a web server will not list what was copied to %s until `rcache verify --repair`: %w", k.to, err))
		return nil
	}
	return err
}
