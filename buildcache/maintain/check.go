package maintain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/internal/parallel"
	"rcache/verify"
)

// VerifyOptions tune [Verify]. The zero value reads every byte of every entry.
type VerifyOptions struct {
	Only  []buildcache.Ref // if not nil, the entries to check, in place of all and the index
	Quick bool             // check the sizes of blobs, and read none

	// Part says that the cache is a part of another, as a bundle is: it has no
	// index, and dependencies may be elsewhere.
	Part bool

	Repair bool
	Others buildcache.Set // where dependencies may be, and good copies for a repair
	// Readers is as in [buildcache.Publisher], for what a repair writes.
	Readers func(name string) cache.Readers

	Progress func(bytes int64) // is told of each step's bytes, from any goroutine
}

// A Condition is the verdict on an entry or an index file.
type Condition string

// The conditions that [Verify] finds.
const (
	Sound      Condition = "ok"
	Withdrawal Condition = "withdrawn"
	Repaired   Condition = "repaired"
	Damaged    Condition = "damaged"    // an object is missing or changed
	Untrusted  Condition = "untrusted"  // the cache's policy refuses its signers
	Incomplete Condition = "incomplete" // something that it needs to run is missing or withdrawn
	Mismatched Condition = "mismatched" // it was built against another build of something that it needs
	Unlisted   Condition = "stale"      // a hint, a delta or an index file is wrong
	Unread     Condition = "unread"     // it could not be checked
)

// IsFault reports whether something is still wrong.
func (c Condition) IsFault() bool { return c != Sound && c != Withdrawal && c != Repaired }

// A Verdict is the outcome of checking an entry, or an index file if Ref is empty.
type Verdict struct {
	buildcache.Ref
	Location  string    `json:"location"`
	Condition Condition `json:"status"`
	Faults    []string  `json:"faults,omitempty"` // also those that were repaired
}

// Verify checks a cache's signatures, blobs, dependencies, hints and index. It returns
// a verdict for each entry and for each wrong index file, and an error only if
// the cache cannot be listed. A repair deletes no entry and lowers no revision.
//
// Entries of the foreign format are checked if they are named, or if the cache has no
// others. They are never repaired.
func Verify(ctx context.Context, c *buildcache.Cache, o VerifyOptions) ([]Verdict, error) {
	k := &checker{VerifyOptions: o, cache: c, place: placeOf(c), orForeign: o.Only != nil}
	k.Others = slices.DeleteFunc(slices.Clone(o.Others), func(other *buildcache.Cache) bool {
		return other.String() == c.String()
	})
	if o.Only != nil {
		return k.checkAll(ctx, o.Only), ctx.Err()
	}
	listed, listErr := k.place.List(ctx, "", "")
	if len(listed) == 0 {
		if listErr != nil {
			return nil, listErr
		}
		verdicts, err := k.checkOtherFormats(ctx)
		if len(verdicts) > 0 || err != nil {
			return verdicts, err
		}
	}
	slices.SortFunc(listed, func(a, b layout.Listed) int { return a.Compare(b.Ref) })
	refs := make([]buildcache.Ref, len(listed))
	for i, l := range listed {
		refs[i] = buildcache.Ref(l.Ref)
	}
	verdicts := k.checkAll(ctx, refs)
	if o.Part || ctx.Err() != nil {
		return verdicts, ctx.Err()
	}
	ofIndex, err := k.checkIndex(ctx)
	return append(verdicts, ofIndex...), errors.Join(listErr, err)
}

type checker struct {
	VerifyOptions
	cache *buildcache.Cache
	place layout.Place

	// orForeign lets the foreign format answer for an absent pointer. For one that was listed, that would hide a fault.
	orForeign bool
}

// checkOtherFormats checks a cache that has nothing in rcache's format.
func (k checker) checkOtherFormats(ctx context.Context) ([]Verdict, error) {
	listed, faults, err := ListWhole(ctx, k.cache)
	if err != nil {
		return nil, err
	}
	k.Repair = false
	k.orForeign = true
	refs := make([]buildcache.Ref, len(listed))
	for i, l := range listed {
		refs[i] = l.Ref
	}
	verdicts := k.checkAll(ctx, refs)
	// A listing has only a fault to show for an entry that is too broken to have a name.
	for _, fault := range faults {
		verdict := Verdict{Location: k.cache.String(), Condition: Damaged, Faults: []string{fault.Error()}}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, ctx.Err()
}

func (k *checker) checkAll(ctx context.Context, refs []buildcache.Ref) []Verdict {
	reports, _ := layout.Each(refs, func(ref buildcache.Ref) (*report, error) { return k.checkAndMend(ctx, ref), nil })
	reports = slices.DeleteFunc(reports, func(r *report) bool { return r == nil })
	k.checkClosures(ctx, reports)
	verdicts := make([]Verdict, len(reports))
	for i, r := range reports {
		verdicts[i] = r.Verdict
	}
	return verdicts
}

// A report is a verdict while it is being worked out.
type report struct {
	Verdict
	entry     *buildcache.Entry // nil once it is no longer needed, or if the pointer is at fault
	bad       []Object          // the blobs and hints that are at fault
	isForeign bool

	closure // what is kept of a large cache until all entries are read
}

func (r *report) fault(condition Condition, text string) {
	if !r.Condition.IsFault() || condition == Damaged {
		r.Condition = condition
	}
	r.Faults = append(r.Faults, text)
}

// blame records an error, and whether it is the entry's or that of the way to it.
func (r *report) blame(err error) {
	_, isOfStore := errors.AsType[*cache.Error](err)
	switch {
	case errors.Is(err, buildcache.ErrDamaged), errors.Is(err, verify.ErrBadSignature):
		r.fault(Damaged, err.Error())
	case errors.Is(err, buildcache.ErrOtherInputs):
		r.fault(Mismatched, err.Error())
	case isOfStore, errors.Is(err, errors.ErrUnsupported):
		r.fault(Unread, err.Error())
	default:
		r.fault(Untrusted, err.Error())
	}
}

// checkAndMend returns nil for an entry that was pruned meanwhile.
func (k *checker) checkAndMend(ctx context.Context, ref buildcache.Ref) *report {
	r := k.check(ctx, ref)
	if r != nil && r.entry != nil && len(r.bad) > 0 && k.hasChanged(ctx, r.entry) {
		r = k.check(ctx, ref)
	}
	if r == nil {
		return nil
	}
	if k.Repair && !r.isForeign && r.Condition.IsFault() && r.Condition != Unread {
		k.repair(ctx, r)
	}
	r.entry = nil
	return r
}

// hasChanged reports whether a push or a prune has replaced an entry while it was being read.
func (k *checker) hasChanged(ctx context.Context, e *buildcache.Entry) bool {
	now, err := k.cache.Inspect(ctx, e.Ref)
	return errors.Is(err, cache.ErrNotFound) || err == nil && !bytes.Equal(now.Pointer, e.Pointer)
}

func (k *checker) check(ctx context.Context, ref buildcache.Ref) *report {
	r := &report{Verdict: Verdict{Ref: ref, Location: k.cache.Store.Location(pointerKey(ref)), Condition: Sound}}
	e, err := k.cache.Inspect(ctx, ref)
	if layout.IsAbsent(err) && k.orForeign && k.checkForeign(ctx, r) {
		return r
	}
	switch {
	case errors.Is(err, cache.ErrNotFound) && (k.Only != nil || k.canList(ctx, ref)):
		return nil
	case errors.Is(err, cache.ErrNotFound):
		r.fault(Unlisted, fmt.Sprintf("%s: the index names it, and %s is missing", ref, r.Location))
		return r
	case err != nil:
		r.blame(err)
		return r
	case e.Distrust != nil:
		r.blame(&buildcache.EntryError{Ref: ref, Location: r.Location, Err: e.Distrust})
		return r
	}
	r.entry = e
	if e.Withdrawn != "" {
		r.Condition = Withdrawal
	}
	if len(k.cache.Policy.Quorums) > 0 {
		if _, err := buildcache.OpenPointer(e.Pointer, ref, k.cache.Policy); err != nil {
			r.blame(&buildcache.EntryError{Ref: ref, Location: r.Location, Err: err})
		}
	}
	k.checkBlobs(ctx, r)
	k.checkDelta(ctx, r)
	k.checkHints(ctx, r)
	if r.Condition != Damaged {
		r.readClosure(ctx, e)
	}
	return r
}

// checkForeign fills in the report of an entry that has no pointer, and reports whether there is such an entry.
func (k *checker) checkForeign(ctx context.Context, r *report) bool {
	e, err := k.cache.Entry(ctx, r.Ref)
	if errors.Is(err, cache.ErrNotFound) {
		return false
	}
	r.isForeign = true
	r.Location = k.cache.String()
	if err == nil {
		err = k.checkBlob(ctx, e, buildcache.ArchiveBlob)
	}
	if err != nil {
		r.blame(err)
		return true
	}
	r.readClosure(ctx, e)
	return true
}

func (k *checker) canList(ctx context.Context, ref buildcache.Ref) bool {
	_, err := k.place.ListKeys(ctx, pointerKey(ref))
	return err == nil
}

func (k *checker) checkBlobs(ctx context.Context, r *report) {
	isOnlyDelta := r.entry.IsOnlyDelta(ctx)
	for _, o := range blobsOf(r.entry) {
		if isOnlyDelta && o.Role.DescribesFiles() {
			continue
		}
		if err := k.checkBlob(ctx, r.entry, o.Role); err != nil {
			r.blame(err)
			r.bad = append(r.bad, o)
		}
	}
	for role, blob := range r.entry.Blobs {
		if blob.Data == nil {
			continue
		}
		if err := r.entry.WriteBlob(ctx, io.Discard, role); err != nil {
			r.blame(err)
		}
	}
}

func (k *checker) checkBlob(ctx context.Context, e *buildcache.Entry, role buildcache.BlobRole) error {
	// A registry serves a blob that has lost its tag, but only until it next collects garbage.
	if k.Quick || cache.RegistryOf(e.Cache.Store) != nil {
		only := *e
		only.Blobs = map[buildcache.BlobRole]buildcache.Blob{role: e.Blobs[role]}
		if err := only.CheckPresent(ctx); err != nil || k.Quick {
			return err
		}
	}
	return e.WriteBlob(ctx, meter.Writer(io.Discard, k.Progress), role)
}

func (k *checker) checkHints(ctx context.Context, r *report) {
	for _, hint := range hintsOf(r.entry) {
		if k.Part && hint.Key != layout.HashKey(r.Hash) {
			continue
		}
		named, err := layout.ReadJSON[layout.Ref](ctx, k.place, hint.Key)
		if errors.Is(err, cache.ErrUnreachable) {
			r.blame(err)
		} else if err != nil || named.PointerKey() != pointerKey(r.Ref) {
			location := k.cache.Store.Location(hint.Key)
			r.fault(Unlisted, fmt.Sprintf("%s: its hint %s is missing or wrong", r.Ref, location))
			r.bad = append(r.bad, hint)
		}
	}
}

func (k *checker) checkIndex(ctx context.Context) ([]Verdict, error) {
	stale, err := k.findStaleIndex(ctx)
	if err == nil && len(stale.Keys()) > 0 && !k.Repair {
		stale, err = k.confirmStale(ctx, stale)
	}
	if cache.CannotList(err) {
		return nil, nil // the index was all that there was to go by
	}
	if err != nil {
		return nil, err
	}
	condition := Unlisted
	if k.Repair {
		err = k.place.MendIndex(ctx, stale)
		if err == nil {
			condition = Repaired
		}
	}
	var verdicts []Verdict
	for _, key := range stale.Keys() {
		location := k.cache.Store.Location(key)
		fault := location + " does not agree with the entries, so a web server lists them wrongly"
		verdicts = append(verdicts, Verdict{Location: location, Condition: condition, Faults: []string{fault}})
	}
	return verdicts, err
}

// confirmStale looks again. A push renews the index just after its pointer, so only what stays wrong counts.
func (k *checker) confirmStale(ctx context.Context, first layout.StaleIndex) (layout.StaleIndex, error) {
	if err := parallel.Sleep(ctx, 500*time.Millisecond); err != nil {
		return first, err
	}
	stale, err := k.findStaleIndex(ctx)
	stale.Packages = slices.DeleteFunc(stale.Packages, func(name string) bool {
		return !slices.Contains(first.Packages, name)
	})
	return stale, err
}

func (k *checker) findStaleIndex(ctx context.Context) (layout.StaleIndex, error) {
	listed, err := k.place.ListPointers(ctx, layout.EntriesFolder)
	if err != nil {
		return layout.StaleIndex{}, err
	}
	return k.place.CompareIndex(ctx, listed)
}
