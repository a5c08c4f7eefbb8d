package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/archive"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/spec"
)

// A Verdict sums up the state of an installed package.
type Verdict string

// The verdicts.
const (
	Sound     Verdict = "ok"
	Repaired  Verdict = "repaired"
	Damaged   Verdict = "damaged"
	Absent    Verdict = "missing"
	Untrusted Verdict = "untrusted"
	Withdrawn Verdict = "withdrawn"
	// Mismatched is for a package that was built against a dependency from other inputs.
	Mismatched Verdict = "mismatched"
)

// A Finding is the outcome of verifying one package.
type Finding struct {
	buildcache.Ref
	Prefix  string               `json:"prefix"`
	Status  Verdict              `json:"status"`
	Problem string               `json:"error,omitempty"`
	Files   []archive.Difference `json:"files,omitempty"`

	// Bytecode is as in [archive.Checked]: what Python has written since the install.
	Bytecode []string `json:"bytecode,omitempty"`

	node    *spec.Node
	record  *record             // nil for a package that has none
	receipt *buildcache.Receipt // set once its signatures have passed
}

// Failed reports whether something is still wrong with the package.
func (f Finding) Failed() bool { return f.Status != Sound && f.Status != Repaired }

// A Verifier checks installed packages against what was signed. The installer's
// caches tell of withdrawals, and serve repairs.
type Verifier struct {
	*Installer
	Trust func(pointer []byte, ref buildcache.Ref) (*buildcache.Manifest, error)

	unreachable sync.Once
}

// IsTree reports whether dir is an install tree.
func IsTree(dir string) bool { return disk.Exists(filepath.Join(dir, recordsFolder)) }

// Verify checks the packages that match any of wanted, or all, and all that they need.
func (v *Verifier) Verify(ctx context.Context, wanted []*spec.Spec) ([]Finding, error) {
	// Verify takes no lock, so a failure counts only if the tree has stood still around it.
	const mostRounds = 50
	v.Borrowed = BorrowedBy(v.Root)
	subjects, err := v.subjects(wanted)
	if err != nil {
		return nil, err
	}
	examined := map[state]Finding{}
	for round := 1; ; round++ {
		findings, err := v.examineAll(ctx, subjects, examined)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(findings, Finding.Failed) || round == mostRounds {
			confirmSound(findings)
			return findings, nil
		}
		later, err := v.subjects(wanted)
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(subjects, later, func(a, b Finding) bool { return a.state() == b.state() }) {
			confirmSound(findings)
			return findings, nil
		}
		subjects = later
	}
}

// A state tells a subject from what another process may put in its place.
type state struct {
	prefix, record string
	status         Verdict
	installed      int64
}

func (f Finding) state() state {
	s := state{prefix: f.Prefix, status: f.Status}
	if f.record != nil {
		s.record = f.record.dir
		s.installed = f.record.Installed.UnixNano()
	}
	return s
}

func confirmSound(findings []Finding) {
	var sound []*record
	for _, f := range findings {
		if f.Status == Sound && f.record.inDoubt() {
			sound = append(sound, f.record)
		}
	}
	confirm(sound)
}

// examineAll reads the files of those subjects that are not in examined, and adds them there.
func (v *Verifier) examineAll(ctx context.Context, subjects []Finding, examined map[state]Finding) ([]Finding, error) {
	findings, _ := parallel.Attempt(parallelPulls, subjects, func(f Finding) (Finding, error) {
		if known, ok := examined[f.state()]; ok {
			return known, nil
		}
		if f.Status == Sound {
			f.conclude(v.examine(ctx, &f))
		}
		return f, nil
	})
	beside := &builds{}
	for i, f := range findings {
		examined[subjects[i].state()] = f
		if f.record != nil && f.Status != Absent {
			beside.add(f.Hash, f.node, f.record.build())
		}
	}
	findings, _ = parallel.Attempt(parallelPulls, findings, func(f Finding) (Finding, error) {
		if f.Status != Sound || f.node == nil {
			return f, nil
		}
		if err := beside.check(&f.receipt.Manifest, f.node, f.receipt.Blob); err != nil {
			f.conclude(Mismatched, err)
		}
		return f, nil
	})
	return findings, ctx.Err()
}

func (f *Finding) conclude(status Verdict, reason error) {
	f.Status = status
	if reason != nil {
		f.Problem = reason.Error()
	}
}

// subjects lists what to examine. It gets by with any part of a record that can be read.
func (v *Verifier) subjects(wanted []*spec.Spec) ([]Finding, error) {
	folders, err := recordNames(v.Root)
	if err != nil {
		return nil, err
	}
	recorded := map[string]Finding{}
	var findings []Finding
	for _, folder := range folders {
		f, exists := v.identify(folder)
		if !exists {
			continue
		}
		recorded[folder] = f
		if len(wanted) == 0 || slices.ContainsFunc(wanted, f.matches) {
			findings = append(findings, f)
		}
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.matches(want) }) {
			return nil, fmt.Errorf("%s is not installed in %s", want, v.Root)
		}
	}
	listed := map[string]bool{}
	var graphs []*spec.Node
	for _, f := range findings {
		listed[filepath.Base(f.Prefix)] = true
		if f.node != nil {
			graphs = append(graphs, f.node)
		}
	}
	for _, node := range spec.PostOrder(spec.Link|spec.Run, graphs...) {
		ref := buildcache.RefOf(node)
		if node.External != nil || listed[ref.Folder()] {
			continue
		}
		listed[ref.Folder()] = true
		f, ok := recorded[ref.Folder()]
		if !ok {
			f = Finding{Ref: ref, Prefix: v.Prefix(ref), Status: Absent}
			f.Problem = "another package needs it, and it is not installed"
		}
		if !ok && v.Borrowed.Has(node) {
			if disk.Resolves(f.Prefix) {
				continue // whoever keeps the upstream verifies it
			}
			f.Problem = vanishedError(ref, f.Prefix).Error()
		}
		findings = append(findings, f)
	}
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Prefix, b.Prefix) })
	return findings, nil
}

func (f Finding) matches(want *spec.Spec) bool {
	if f.node == nil {
		return (&spec.Node{Name: f.Name, Version: f.Version, Hash: f.Hash}).Satisfies(want)
	}
	return f.node.Satisfies(want)
}

// identify reports false for a package that is only on its way in or out.
func (v *Verifier) identify(folder string) (Finding, bool) {
	c := change{v.Root, folder}
	f := Finding{Prefix: c.prefix(), Status: Sound}
	r, err := readRecord(v.Root, folder)
	if r == nil || r.Folder() != folder {
		present, _ := c.hasPrefix()
		if !present && (c.hasRemovedPrefix() || !disk.Exists(c.record())) {
			return f, false
		}
		switch {
		case err != nil:
			f.conclude(Damaged, err)
		case present:
			f.conclude(Damaged, fmt.Errorf("its record %s is damaged", c.record()))
		default:
			f.conclude(Absent, errors.New("its prefix is gone; if that is meant, `rcache clean` forgets it"))
		}
		r, _ = c.loadRecord()
	}
	if r == nil || r.Folder() != folder {
		r = c.guessRecord()
	}
	f.Ref = r.Ref
	f.record = r
	f.node, _ = r.graph() // examine reports a graph that is damaged
	return f, true
}

// examine returns the verdict and its reason, and fills in the files that differ.
func (v *Verifier) examine(ctx context.Context, f *Finding) (Verdict, error) {
	r := f.record
	pointer, err := r.pointer()
	if err != nil {
		return Damaged, err
	}
	current := v.current(ctx, f.Ref)
	if current != nil && current.Withdrawn != "" && current.Revision >= r.Revision {
		return Withdrawn, fmt.Errorf("it was withdrawn from %s: %s", current.Cache, current.Withdrawn)
	}
	manifest, err := v.Trust(pointer, f.Ref)
	if errors.Is(err, buildcache.ErrDamaged) {
		return Damaged, fmt.Errorf("%s is damaged", filepath.Join(r.dir, pointerFile))
	}
	if err != nil {
		return Untrusted, err
	}
	f.receipt = &buildcache.Receipt{Manifest: *manifest, Dir: r.dir, Targets: r.Targets}
	checked, err := f.receipt.Check(ctx, f.Prefix, v.Jobs)
	if err != nil {
		return Damaged, err
	}
	f.Files = checked.Differences
	f.Bytecode = checked.Bytecode
	if len(f.Files) > 0 {
		return Damaged, errors.New("its files are not those that were installed")
	}
	return v.checkTargets(f.receipt, r)
}

// checkTargets finds a tree that was moved, whose files still name the old place.
func (v *Verifier) checkTargets(receipt *buildcache.Receipt, r *record) (Verdict, error) {
	for i, p := range receipt.Prefixes {
		if p.Role != buildcache.OwnPrefix && p.Role != buildcache.DependencyPrefix {
			continue
		}
		then := r.Targets[i]
		now := v.target(r.Ref, r, p)
		sameName := filepath.Base(then) == filepath.Base(now)
		same := then == now || sameName && SamePlace(filepath.Dir(then), filepath.Dir(now))
		if !same && receipt.NamesPrefixes() {
			return Damaged, fmt.Errorf("its files were relocated for %s, not %s", then, now)
		}
	}
	return Sound, nil
}

// SamePlace reports whether two paths lead to one place.
func SamePlace(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// current returns the caches' entry for ref, or nil.
func (v *Verifier) current(ctx context.Context, ref buildcache.Ref) *buildcache.Entry {
	entry, err := v.Caches.Entry(ctx, ref)
	_, fromStore := errors.AsType[*cache.Error](err)
	if fromStore && !errors.Is(err, cache.ErrNotFound) && ctx.Err() == nil {
		v.unreachable.Do(func() { v.Progress.Warnf("cannot ask for withdrawals: %v", err) })
	}
	return entry
}
