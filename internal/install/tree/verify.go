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

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/buildcache/archive"
	"rcache/cache"
	"rcache/internal/disk"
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
)

// A Finding is the outcome of verifying one package.
type Finding struct {
	buildcache.Ref
	Prefix  string               `json:"prefix"`
	Status  Verdict              `json:"status"`
	Problem string               `json:"error,omitempty"`
	Files   []archive.Difference `json:"files,omitempty"`

	node     *spec.Node
	explicit bool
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
	findings, err := v.subjects(wanted)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(parallelPulls)
	for i := range findings {
		if f := &findings[i]; f.Status == Sound {
			group.Go(func() error {
				var err error
				if f.Status, err = v.examine(ctx, f); err != nil {
					f.Problem = err.Error()
				}
				return ctx.Err()
			})
		}
	}
	return findings, group.Wait()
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
		f := v.identify(folder)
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
			f = Finding{Ref: ref, Prefix: v.Prefix(ref), Status: Absent, Problem: "another package needs it, and it is not installed"}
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

func (v *Verifier) identify(folder string) Finding {
	dir := filepath.Join(v.Root, recordsFolder, folder)
	f := Finding{Prefix: filepath.Join(v.Root, folder), Status: Sound}
	r := record{Explicit: true} // if in doubt, keep it from gc
	data, _ := os.ReadFile(filepath.Join(dir, recordFile))
	if json.Unmarshal(data, &r) != nil || r.Folder() != folder {
		f.Status, f.Problem, r.Ref = Damaged, "its record "+dir+" is damaged", buildcache.Ref{}
		pointer, _ := os.ReadFile(filepath.Join(dir, pointerFile))
		if m, err := buildcache.ClaimedManifest(pointer); err == nil && m.Folder() == folder {
			r.Ref = m.Ref
		}
	}
	if !disk.Exists(f.Prefix) {
		f.Status, f.Problem = Absent, "its prefix is gone; if that is meant, `rcache clean` forgets it"
	}
	installed, _ := r.open(v.Root, folder) // examine reports a graph that is damaged
	f.Ref, f.node, f.explicit = r.Ref, installed.Node, r.Explicit
	return f
}

// examine returns the verdict and its reason, and fills in the files that differ.
func (v *Verifier) examine(ctx context.Context, f *Finding) (Verdict, error) {
	r, err := readRecord(v.Root, f.Folder())
	if r == nil {
		return Absent, cmp.Or(err, errUninstalled)
	}
	pointer, err := os.ReadFile(v.pointerPath(f.Ref))
	if err != nil {
		return Damaged, err
	}
	current := v.current(ctx, f.Ref)
	if current != nil && current.Withdrawn != "" && current.Revision >= r.Revision {
		return Withdrawn, fmt.Errorf("it was withdrawn from %s: %s", current.Cache, current.Withdrawn)
	}
	manifest, err := v.Trust(pointer, f.Ref)
	if errors.Is(err, buildcache.ErrDamaged) {
		return Damaged, fmt.Errorf("%s is damaged", v.pointerPath(f.Ref))
	}
	if err != nil {
		return Untrusted, err
	}
	receipt := buildcache.Receipt{Manifest: *manifest, Dir: v.path(recordsFolder, f.Ref), Targets: r.Targets}
	if f.Files, err = receipt.Check(ctx, f.Prefix, v.Jobs); err != nil {
		return Damaged, err
	}
	if len(f.Files) > 0 {
		return Damaged, errors.New("its files are not those that were installed")
	}
	return v.checkTargets(&receipt, r)
}

// checkTargets finds a tree that was moved, whose files still name the old place.
func (v *Verifier) checkTargets(receipt *buildcache.Receipt, r *record) (Verdict, error) {
	for i, p := range receipt.Prefixes {
		if p.Role != buildcache.OwnPrefix && p.Role != buildcache.DependencyPrefix {
			continue
		}
		then, now := r.Targets[i], v.target(r.Ref, r, p)
		same := then == now || filepath.Base(then) == filepath.Base(now) && SamePlace(filepath.Dir(then), filepath.Dir(now))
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
	if _, stored := errors.AsType[*cache.Error](err); stored && !errors.Is(err, cache.ErrNotFound) && ctx.Err() == nil {
		v.unreachable.Do(func() { v.Progress.Warnf("cannot ask for withdrawals: %v", err) })
	}
	return entry
}

// Repair is Verify that installs each failed package again.
func (v *Verifier) Repair(ctx context.Context, wanted []*spec.Spec) ([]Finding, error) {
	findings, err := v.Verify(ctx, wanted)
	if err != nil {
		return nil, err
	}
	v.mend(ctx, findings)
	// A graph that could not be read before may name more that is missing.
	more, err := v.subjects(wanted)
	more = slices.DeleteFunc(more, func(f Finding) bool {
		return f.Status != Absent || slices.ContainsFunc(findings, func(known Finding) bool { return known.Prefix == f.Prefix })
	})
	v.mend(ctx, more)
	return append(findings, more...), cmp.Or(err, ctx.Err())
}

func (v *Verifier) mend(ctx context.Context, findings []Finding) {
	for i := range findings {
		f := &findings[i]
		if !f.Failed() {
			continue
		}
		if err := v.reinstall(ctx, f); err != nil {
			f.Problem += "; not repaired: " + err.Error()
		} else {
			f.Status = Repaired
		}
	}
}

func (v *Verifier) reinstall(ctx context.Context, f *Finding) error {
	switch {
	case f.Status == Withdrawn:
		return errors.New("uninstall it, or install another")
	case f.Hash == "":
		return errors.New("nothing says which package it was; install it again")
	}
	entry, err := v.Caches.Entry(ctx, f.Ref)
	if err != nil {
		return err
	}
	return v.Install(ctx, []*Item{{Entry: entry, Explicit: f.explicit, Replace: true}})
}
