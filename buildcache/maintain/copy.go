package maintain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/buildcache/claim"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// CopyOptions tune [Copy]. The zero value is safe.
type CopyOptions struct {
	// Its Force also replaces an untrusted entry that claims to be the later one,
	// and a trusted one by a later one that the destination's policy refuses.
	buildcache.ConvertOptions

	// Complete refuses an entry that needs another to run which is neither being copied nor in the destination.
	Complete bool

	// Bases are what the copy may make entries from, beside the destination's own.
	Bases buildcache.Bases

	// mending says that the destination's entry is broken: its blobs
	// prove nothing, and any build of its revision is better.
	mending bool
}

// Why [Copy] may refuse an entry.
var (
	ErrNeedsForce = errors.New("only a forced copy replaces it")
	ErrIncomplete = errors.New("copy that first")
)

// A CopyStatus says what became of an entry in a copy.
type CopyStatus string

// The outcomes of copying an entry.
const (
	CopyWritten    CopyStatus = "copied"
	CopyPresent    CopyStatus = "present"
	CopySigned     CopyStatus = "signed"     // it was there, and gained signatures
	CopySuperseded CopyStatus = "superseded" // the destination has one that stays in its place
	CopyPrivate    CopyStatus = "private"    // it was left out
	CopyFailed     CopyStatus = "failed"
)

// Copied is the outcome of copying one entry.
type Copied struct {
	buildcache.Ref
	Revision  int        `json:"revision"`
	Withdrawn string     `json:"withdrawn,omitempty"`
	Status    CopyStatus `json:"status"`
	Bytes     int64      `json:"bytes"` // of the blobs that were sent
	Error     string     `json:"error,omitempty"`
}

// Copy brings entries of other caches, such as those that [Select] returns, to a publisher's cache.
// Within rcache's format they arrive byte for byte, so the publisher needs a signer only to convert.
// Copy sends only the blobs that are missing, makes them from deltas where that is quicker, verifies them on the
// way, and never replaces an entry by an earlier one.
// An entry appears only after those of the others that it needs to run.
//
// One that fails does not stop the rest: the error then comes with all outcomes.
// But if a bundle's delta has no intact base, nothing is copied.
// Call the publisher's Finish after the last copy, unless that was a dry run.
func Copy(ctx context.Context, to *buildcache.Publisher, entries []*buildcache.Entry, o CopyOptions) ([]Copied, error) {
	const entriesPerLease = 1000
	c := &copier{
		CopyOptions: o,
		to:          to,
		place:       placeOf(to.Cache),
		byHash:      map[string]*copyJob{},
		byArchive:   map[verify.Digest]*copyJob{},
		room:        semaphore.NewWeighted(spoolRoom),
		converting:  semaphore.NewWeighted(parallelConversions),
	}
	c.Bases.Destination = to.Cache
	c.Bases.Jobs = o.Jobs
	jobs := c.order(ctx, entries)
	if err := c.checkBases(ctx, jobs); err != nil {
		return nil, err
	}
	var outcomes []Copied
	var errs []error
	for batch := range slices.Chunk(jobs, entriesPerLease) {
		if err := c.run(ctx, batch); err != nil {
			errs = append(errs, fmt.Errorf("copy to %s: %w", to.Cache, err))
			return outcomes, errors.Join(errs...)
		}
		for _, job := range batch {
			outcomes = append(outcomes, job.outcome)
			errs = append(errs, job.err)
		}
	}
	if !o.DryRun {
		errs = append(errs, c.renewIndex(ctx, jobs))
	}
	return outcomes, errors.Join(errs...)
}

const (
	// spoolRoom bounds the bytes in temporary files. Two blobs of any size always fit.
	spoolRoom = 2 << 30
	// parallelConversions is few, as each unpacks a whole tree.
	parallelConversions = 8
)

type copier struct {
	CopyOptions
	to    *buildcache.Publisher
	place layout.Place

	byHash     map[string]*copyJob
	byArchive  map[verify.Digest]*copyJob // the first job that brings it
	room       *semaphore.Weighted
	converting *semaphore.Weighted
	sent       parallel.Memo[string, error] // by a blob's key, how sending it went
	sentDeltas parallel.Memo[string, error] // the same for deltas, which may be left out
	present    parallel.Memo[string, error] // by hash, the answer for its pointer
}

type copyJob struct {
	entry   *buildcache.Entry
	needs   []buildcache.Ref // to run, directly or not
	asBytes bool             // it arrives byte for byte, in rcache's format

	updated  time.Time // when it was built, if it has a delta
	position int       // in the order of the jobs

	outcome Copied
	err     error
	done    chan struct{}
}

// order returns a job for each hash, dependencies first.
func (c *copier) order(ctx context.Context, entries []*buildcache.Entry) []*copyJob {
	all, _ := layout.Each(entries, func(e *buildcache.Entry) (*copyJob, error) {
		job := &copyJob{entry: e, done: make(chan struct{})}
		job.outcome = Copied{Ref: e.Ref, Revision: e.Revision, Withdrawn: e.Withdrawn}
		job.asBytes = !e.IsForeign() && c.admits(e) && c.to.WritesOwn(ctx, e.Ref)
		if len(e.Deltas()) > 0 {
			job.updated = e.Built
		}
		job.needs, job.err = runNeeds(ctx, e)
		return job, nil
	})
	var jobs []*copyJob
	for _, job := range all {
		if c.byHash[job.entry.Hash] == nil {
			c.byHash[job.entry.Hash] = job
			jobs = append(jobs, job)
		}
	}
	// An entry needs all that its dependencies need, and those too.
	// Among equals, the base of a delta comes before it.
	slices.SortStableFunc(jobs, func(a, b *copyJob) int {
		return cmp.Or(cmp.Compare(len(a.needs), len(b.needs)), a.updated.Compare(b.updated))
	})
	for i, job := range slices.Backward(jobs) {
		job.position = i
		if archive, has := job.entry.Blobs[buildcache.ArchiveBlob]; has && job.asBytes {
			c.byArchive[archive.Digest] = job
		}
	}
	return jobs
}

func (c *copier) admits(e *buildcache.Entry) bool {
	return e.Withdrawn != "" || c.to.Admits(e.Name, e.Private)
}

// run copies a batch under one lease. Its error is one that all entries would meet.
func (c *copier) run(ctx context.Context, batch []*copyJob) error {
	var lease *layout.Lease
	if !c.DryRun {
		var err error
		lease, err = c.takeLease(ctx, batch)
		if err != nil {
			return err
		}
		defer lease.Release(ctx)
		c.sent.Clear() // what an earlier lease covered may be gone
		c.sentDeltas.Clear()
	}
	const jobsAtOnce = layout.Requests / 2 // each makes several requests
	parallel.Attempt(jobsAtOnce, batch, func(job *copyJob) (struct{}, error) {
		defer close(job.done)
		if job.err == nil {
			job.outcome.Status, job.err = c.copy(ctx, job, lease)
		}
		if job.err != nil {
			job.outcome.Status = CopyFailed
			job.outcome.Error = job.err.Error()
		}
		return struct{}{}, nil
	})
	return ctx.Err()
}

func (c *copier) takeLease(ctx context.Context, batch []*copyJob) (*layout.Lease, error) {
	var guards []verify.Digest
	var needed []string
	for _, job := range batch {
		if !job.asBytes {
			continue
		}
		guards = append(guards, guardsOf(job.entry)...)
		for _, ref := range job.needs {
			needed = append(needed, ref.Hash)
		}
	}
	return c.place.TakeLease(ctx, guards, needed...)
}

func (c *copier) copy(ctx context.Context, job *copyJob, lease *layout.Lease) (CopyStatus, error) {
	if !c.admits(job.entry) {
		return CopyPrivate, nil
	}
	status := CopyPresent
	var err error
	if job.asBytes {
		status, err = c.copyBytes(ctx, job, lease)
	} else {
		err = c.awaitNeeds(job)
	}
	if err != nil || status == CopySuperseded {
		return status, err
	}

	if err := c.converting.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.converting.Release(1)
	converted, err := c.to.Convert(ctx, job.entry, c.ConvertOptions)
	job.outcome.Bytes += converted.Bytes
	switch {
	case converted.Written:
		return CopyWritten, err
	case converted.Superseded && !job.asBytes:
		return CopySuperseded, err
	}
	return status, err
}

func (c *copier) copyBytes(ctx context.Context, job *copyJob, lease *layout.Lease) (CopyStatus, error) {
	e := job.entry
	status, old, err := c.compare(ctx, e)
	if err != nil || status == CopySuperseded {
		return status, err
	}
	if c.Complete && status == CopyWritten {
		if err := c.checkNeedsPresent(ctx, job); err != nil {
			return "", err
		}
	}
	c.awaitBase(job)
	job.outcome.Bytes, err = c.sendMissing(ctx, e, status == CopyWritten)
	if err != nil {
		return "", err
	}
	if err := c.awaitNeeds(job); err != nil {
		return "", err
	}
	if job.outcome.Bytes > 0 && !c.DryRun {
		// The destination may have changed during the upload.
		status, old, err = c.compare(ctx, e)
		if err != nil {
			return "", err
		}
	}
	switch {
	case c.DryRun:
	case status == CopyWritten:
		err = claim.Replace(ctx, c.place.Store, e.Hash, e.Revision, func(ctx context.Context) error {
			return lease.Commit(ctx, layout.Ref(e.Ref), e.Pointer)
		})
	case status == CopySigned:
		err = mergeSignatures(ctx, old, e)
	}
	if job.outcome.Bytes > 0 && status != CopySuperseded {
		status = CopyWritten
	}
	return status, err
}

func (c *copier) checkNeedsPresent(ctx context.Context, job *copyJob) error {
	var missing []string
	for _, ref := range job.needs {
		if c.byHash[ref.Hash] != nil {
			continue
		}
		err := c.present.Get(ref.Hash, func(string) error {
			_, err := c.place.Store.Stat(ctx, pointerKey(ref))
			return err
		})
		if layout.IsAbsent(err) {
			missing = append(missing, ref.String())
		} else if err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("%s: it needs %s, which %s cannot give and %s lacks; %w",
		job.entry.Ref, strings.Join(missing, ", "), job.entry.Cache, c.place, ErrIncomplete)
}

func (c *copier) awaitNeeds(job *copyJob) error {
	for _, ref := range job.needs {
		needed := c.byHash[ref.Hash]
		// Only a job that comes earlier in the order is sure to have started. A
		// dependency that comes later has a graph that contradicts this one's.
		if needed == nil || len(needed.needs) >= len(job.needs) {
			continue
		}
		<-needed.done
		if needed.err != nil {
			return fmt.Errorf("%s: it needs %s, which was not copied", job.entry.Ref, ref)
		}
	}
	return nil
}

// compare decides between e and what the destination has, which it returns if that is e with fewer signatures.
func (c *copier) compare(ctx context.Context, e *buildcache.Entry) (CopyStatus, *buildcache.Entry, error) {
	old, err := c.to.Cache.Inspect(ctx, e.Ref)
	switch {
	case layout.IsAbsent(err), errors.Is(err, buildcache.ErrDamaged):
		return CopyWritten, nil, nil
	case err != nil:
		return "", nil, err
	case bytes.Equal(old.Pointer, e.Pointer):
		return CopyPresent, nil, nil
	}
	if pointer := pointerOf(old); bytes.Equal(pointer.Payload, e.Payload()) {
		if pointer.Merge(e.Signatures()) {
			return CopySigned, old, nil
		}
		return CopyPresent, nil, nil
	}
	replaces := e.Replaces(&old.Manifest) || c.mending && e.Revision == old.Revision && old.Withdrawn == ""
	switch {
	case old.Distrust == nil && !replaces:
		return CopySuperseded, nil, nil
	case c.Force:
	case old.Distrust == nil:
		if _, err := buildcache.OpenPointer(e.Pointer, e.Ref, c.to.Cache.Policy); err != nil {
			return "", nil, fmt.Errorf("%s: %s would not accept it, and has an entry; %w: %w",
				e.Ref, c.place, ErrNeedsForce, err)
		}
	case !replaces && !errors.Is(old.Distrust, verify.ErrRevokedKey):
		return "", nil, fmt.Errorf("%s: %s has a later entry, of revision %d, and %w; it is not trusted: %w",
			e.Ref, c.place, old.Revision, ErrNeedsForce, old.Distrust)
	}
	return CopyWritten, nil, nil
}

// sendMissing writes the blobs and hints that the destination lacks, and returns the size of the blobs.
func (c *copier) sendMissing(ctx context.Context, e *buildcache.Entry, isNew bool) (int64, error) {
	sent := c.sendDelta(ctx, e, isNew)
	for _, o := range append(blobsOf(e), hintsOf(e)...) {
		isBlob := o.Data == nil
		err := c.sent.Get(o.Key, func(string) error {
			// The hints of a new entry are quicker to write than to look for.
			if (isBlob || !isNew) && !c.mending {
				has, err := c.has(ctx, o)
				if err != nil {
					return err
				}
				if has {
					return c.restrict(e, o)
				}
			}
			if isBlob {
				sent += o.Size
			}
			// A base is worth looking for only if the archive is missing, which comes first.
			if o.Role == buildcache.ArchiveBlob {
				e = e.Using(&c.Bases)
			}
			return c.send(ctx, e, o)
		})
		if err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (c *copier) send(ctx context.Context, e *buildcache.Entry, o Object) error {
	if c.DryRun {
		return nil
	}
	if o.Data != nil {
		return c.place.Put(ctx, o.Key, o.Data)
	}
	share := min(max(o.Size, 0), spoolRoom/2)
	if err := c.room.Acquire(ctx, share); err != nil {
		return err
	}
	defer c.room.Release(share)
	return receive(ctx, c.to, e, o, c.Progress)
}

// restrict closes an archive that was stored before its package was restricted.
func (c *copier) restrict(e *buildcache.Entry, o Object) error {
	if c.DryRun || !o.holdsFiles() {
		return nil
	}
	return cache.Restrict(c.place.Store, o.Key, c.to.ArchiveReaders(e.Name, e))
}

// has reports whether the destination has an object of that key and size.
func (c *copier) has(ctx context.Context, o Object) (bool, error) {
	info, err := c.place.Store.Stat(ctx, o.Key)
	if layout.IsAbsent(err) {
		return false, nil
	}
	return err == nil && (info.Size == o.Size || info.Size < 0), err
}

// renewIndex also covers the entries that were present, as a copy that was killed may have left them out of it.
func (c *copier) renewIndex(ctx context.Context, jobs []*copyJob) error {
	var refs []layout.Ref
	var withdrawn []string
	for _, job := range jobs {
		if !job.asBytes || job.err != nil {
			continue
		}
		refs = append(refs, layout.Ref(job.entry.Ref))
		if job.entry.Withdrawn != "" && job.outcome.Status != CopySuperseded {
			withdrawn = append(withdrawn, job.entry.Hash)
		}
	}
	err := c.place.Index(ctx, refs)
	if err == nil && len(withdrawn) > 0 {
		err = c.place.IndexWithdrawn(ctx, withdrawn...)
	}
	if cache.CannotList(err) {
		c.place.Warnf("a web server will not list what was copied to %s until its index is repaired: %w", c.place, err)
		return nil
	}
	return err
}
