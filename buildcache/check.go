package buildcache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/internal/parallel"
	"rcache/spec"
	"rcache/verify"
)

// VerifyOptions tune [Cache.Verify]. The zero value reads every byte of every entry.
type VerifyOptions struct {
	Only  []Ref // if not nil, the entries to check, in place of all and the index
	Quick bool  // check the sizes of blobs, and read none

	// Part says that the cache is a part of another, as a bundle is: it has no
	// index, and dependencies may be elsewhere.
	Part bool

	Repair bool
	Others Set // where dependencies may be, and good copies for a repair

	Progress func(bytes int64) // is told of each step's bytes, from any goroutine
}

// A Condition is the verdict on an entry or an index file.
type Condition string

// The conditions that [Cache.Verify] finds.
const (
	Sound      Condition = "ok"
	Withdrawal Condition = "withdrawn"
	Repaired   Condition = "repaired"
	Damaged    Condition = "damaged"    // an object is missing or changed
	Untrusted  Condition = "untrusted"  // the cache's policy refuses its signers
	Incomplete Condition = "incomplete" // something that it needs to run is missing or withdrawn
	Unlisted   Condition = "stale"      // a hint or an index file is wrong
	Unread     Condition = "unread"     // it could not be checked
)

// IsFault reports whether something is still wrong.
func (c Condition) IsFault() bool { return c != Sound && c != Withdrawal && c != Repaired }

// A Verdict is the outcome of checking an entry, or an index file if Ref is empty.
type Verdict struct {
	Ref
	Location  string    `json:"location"`
	Condition Condition `json:"status"`
	Faults    []string  `json:"faults,omitempty"` // also those that were repaired
}

// Verify checks signatures, blobs, dependencies, hints and the index. It returns
// a verdict for each entry and for each wrong index file, and an error only if
// the cache cannot be listed. A repair deletes no entry and lowers no revision.
//
// Entries of the foreign format are checked if they are named, or if the cache has no
// others. They are never repaired.
func (c *Cache) Verify(ctx context.Context, o VerifyOptions) ([]Verdict, error) {
	k := &checker{Cache: c, VerifyOptions: o, orForeign: o.Only != nil}
	k.Others = slices.DeleteFunc(slices.Clone(o.Others), func(other *Cache) bool { return other.String() == c.String() })
	refs := o.Only
	var listErr error
	if refs == nil {
		var listed []Listed
		if listed, listErr = c.List(ctx, "", ""); len(listed) == 0 && listErr != nil {
			return nil, listErr
		}
		if len(listed) == 0 && c.Foreign != nil {
			if verdicts, err := verifyForeign(ctx, *k); len(verdicts) > 0 || err != nil {
				return verdicts, err
			}
		}
		for _, l := range listed {
			refs = append(refs, l.Ref)
		}
	}
	verdicts := k.checkAll(ctx, refs)
	if o.Only != nil || o.Part {
		return verdicts, ctx.Err()
	}
	ofIndex, err := k.checkIndex(ctx)
	return append(verdicts, ofIndex...), cmp.Or(ctx.Err(), listErr, err)
}

type checker struct {
	*Cache
	VerifyOptions

	// orForeign lets the foreign format answer for an absent pointer. For one that was listed, that would hide a fault.
	orForeign bool
}

func (k *checker) checkAll(ctx context.Context, refs []Ref) []Verdict {
	reports, _ := each(refs, func(ref Ref) (*report, error) { return k.checkAndMend(ctx, ref), nil })
	reports = slices.DeleteFunc(reports, func(r *report) bool { return r == nil })
	if !k.Part {
		k.checkNeeds(ctx, reports)
	}
	verdicts := make([]Verdict, len(reports))
	for i, r := range reports {
		verdicts[i] = r.Verdict
	}
	return verdicts
}

type report struct {
	Verdict
	entry *Entry   // nil once it is no longer needed, or if the pointer is at fault
	bad   []Object // its blobs and hints that are
	needs []Ref

	foreign bool
}

func (r *report) fault(condition Condition, text string) {
	if !r.Condition.IsFault() || condition == Damaged {
		r.Condition = condition
	}
	r.Faults = append(r.Faults, text)
}

// blame records an error, and whether it is the entry's or that of the way to it.
func (r *report) blame(err error) {
	_, ofStore := errors.AsType[*cache.Error](err)
	switch {
	case errors.Is(err, ErrDamaged), errors.Is(err, verify.ErrBadSignature):
		r.fault(Damaged, err.Error())
	case ofStore, errors.Is(err, errors.ErrUnsupported):
		r.fault(Unread, err.Error())
	default:
		r.fault(Untrusted, err.Error())
	}
}

// checkAndMend returns nil for an entry that was pruned meanwhile.
func (k *checker) checkAndMend(ctx context.Context, ref Ref) *report {
	r := k.check(ctx, ref)
	if r != nil && r.entry != nil && len(r.bad) > 0 {
		// A push or a prune may have replaced the entry while it was being read.
		if now, err := k.readStated(ctx, ref); errors.Is(err, cache.ErrNotFound) || err == nil && !bytes.Equal(now.pointer, r.entry.Pointer) {
			r = k.check(ctx, ref)
		}
	}
	if r == nil {
		return nil
	}
	if k.Repair && !r.foreign && r.Condition.IsFault() && r.Condition != Unread {
		if err := k.mend(ctx, r); err != nil {
			r.Faults = append(r.Faults, fmt.Sprintf("%s: not repaired: %v", ref, err))
		} else if after := k.check(ctx, ref); after != nil && !after.Condition.IsFault() {
			r.Condition, r.needs = Repaired, after.needs
		}
	}
	r.entry = nil
	return r
}

func (k *checker) check(ctx context.Context, ref Ref) *report {
	r := &report{Verdict: Verdict{Ref: ref, Location: k.Store.Location(ref.pointerKey()), Condition: Sound}}
	found, err := k.readStated(ctx, ref)
	if isAbsent(err) && k.orForeign && k.checkForeign(ctx, r) {
		return r
	}
	if errors.Is(err, cache.ErrNotFound) {
		if k.Only != nil || k.canList(ctx, ref) {
			return nil
		}
		r.fault(Unlisted, fmt.Sprintf("%s: the index names it, and %s is missing", ref, r.Location))
		return r
	}
	if err != nil {
		r.blame(err)
		return r
	}
	if found.distrust != nil {
		r.blame(&EntryError{ref, r.Location, found.distrust})
		return r
	}
	r.entry = found.entry(k.Cache)
	if found.Withdrawn != "" {
		r.Condition = Withdrawal
	}
	if len(k.Policy.Quorums) > 0 {
		if _, err := OpenPointer(found.pointer, ref, k.Policy); err != nil {
			r.blame(&EntryError{ref, r.Location, err})
		}
	}
	k.checkObjects(ctx, r)
	if r.Condition != Damaged {
		if r.needs, err = r.entry.dependencies(ctx, spec.Link|spec.Run); err != nil {
			r.blame(err)
		}
	}
	return r
}

func (k *checker) canList(ctx context.Context, ref Ref) bool {
	_, err := k.listKeys(ctx, ref.pointerKey())
	return err == nil
}

func (k *checker) checkObjects(ctx context.Context, r *report) {
	e := r.entry
	for _, o := range e.blobObjects() {
		if err := k.checkBlob(ctx, e, o); err != nil {
			r.blame(err)
			r.bad = append(r.bad, o)
		}
	}
	for role, blob := range e.Blobs {
		if blob.Data != nil {
			if _, err := e.storedBlob(ctx, role); err != nil {
				r.blame(err)
			}
		}
	}
	for _, hint := range e.hints() {
		if k.Part && hint.Key != e.hashKey() {
			continue
		}
		named, err := readJSON[Ref](ctx, k.Cache, hint.Key)
		if errors.Is(err, cache.ErrUnreachable) {
			r.blame(err)
		} else if err != nil || named.pointerKey() != e.pointerKey() {
			r.fault(Unlisted, fmt.Sprintf("%s: its hint %s is missing or wrong", e.Ref, k.Store.Location(hint.Key)))
			r.bad = append(r.bad, hint)
		}
	}
}

func (k *checker) checkBlob(ctx context.Context, e *Entry, o Object) error {
	if !k.Quick {
		return e.WriteObject(ctx, meter.Writer(io.Discard, k.Progress), o)
	}
	only := *e
	only.Blobs = map[BlobRole]Blob{o.Role: e.Blobs[o.Role]}
	return only.CheckPresent(ctx)
}

// checkNeeds finds the entries that cannot be installed for want of another.
func (k *checker) checkNeeds(ctx context.Context, reports []*report) {
	present := map[string]bool{}
	for _, r := range reports {
		present[r.Hash] = r.Condition != Withdrawal // a damaged one has its own verdict
	}
	lacks, brought := map[string]error{}, map[string]bool{}
	for _, r := range reports {
		for _, ref := range r.needs {
			if _, asked := lacks[ref.Hash]; !asked && !present[ref.Hash] {
				brought[ref.Hash], lacks[ref.Hash] = k.findNeed(ctx, ref)
			}
			if err := lacks[ref.Hash]; err != nil {
				r.fault(Incomplete, fmt.Sprintf("%s: it needs %s: %v", r.Ref, ref, err))
			} else if brought[ref.Hash] {
				r.Faults = append(r.Faults, fmt.Sprintf("%s: it needs %s, which was missing", r.Ref, ref))
				if r.Condition == Sound {
					r.Condition = Repaired
				}
			}
		}
	}
}

// findNeed looks for a dependency here and in the other caches. A repair copies it here.
func (k *checker) findNeed(ctx context.Context, ref Ref) (brought bool, err error) {
	e, err := append(Set{k.Cache}, k.Others...).Entry(ctx, ref)
	switch {
	case err != nil:
		return false, err
	case e.Withdrawn != "":
		return false, fmt.Errorf("that was withdrawn: %s", e.Withdrawn)
	case e.Cache == k.Cache || !k.Repair || e.Private:
		return false, nil
	}
	_, err = k.Copy(ctx, []*Entry{e}, CopyOptions{Progress: k.Progress})
	return err == nil, err
}

func (k *checker) checkIndex(ctx context.Context) ([]Verdict, error) {
	stale, err := k.findStaleIndex(ctx)
	if len(stale.keys()) > 0 && err == nil && !k.Repair {
		// A push renews the index just after its pointer, so only what stays wrong counts.
		first := stale
		if err = parallel.Sleep(ctx, 500*time.Millisecond); err == nil {
			stale, err = k.findStaleIndex(ctx)
		}
		stale.packages = slices.DeleteFunc(stale.packages, func(name string) bool { return !slices.Contains(first.packages, name) })
	}
	if cache.CannotList(err) {
		return nil, nil // the index was all that there was to go by
	}
	if err != nil {
		return nil, err
	}
	condition := Unlisted
	if k.Repair {
		if err = k.mendIndex(ctx, stale); err == nil {
			condition = Repaired
		}
	}
	var verdicts []Verdict
	for _, key := range stale.keys() {
		location := k.Store.Location(key)
		verdicts = append(verdicts, Verdict{Location: location, Condition: condition, Faults: []string{location + " does not agree with the entries, so a web server lists them wrongly"}})
	}
	return verdicts, err
}

func (k *checker) findStaleIndex(ctx context.Context) (staleIndex, error) {
	listed, err := k.listPointers(ctx, entriesFolder)
	if err != nil {
		return staleIndex{}, err
	}
	return k.staleIndexFiles(ctx, listed)
}
