package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rcache/cache"
	"rcache/spec"
)

// watchedStore calls before ahead of each request, which an error stops.
type watchedStore struct {
	cache.Store
	before func(op, key string) error
}

func (s watchedStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := s.before("get", key); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, key, offset, length)
}

func (s watchedStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	return hookedStore{s.Store, func(key string) error { return s.before("put", key) }}.Put(ctx, key, src, size)
}

func (s watchedStore) Delete(ctx context.Context, key string) error {
	if err := s.before("delete", key); err != nil {
		return err
	}
	return s.Store.Delete(ctx, key)
}

// List fails after its first object, as a listing of several pages can.
func (s watchedStore) List(ctx context.Context, prefix string) iter.Seq2[cache.Info, error] {
	return func(yield func(cache.Info, error) bool) {
		err := s.before("list", prefix)
		for info, listErr := range s.Store.List(ctx, prefix) {
			if !yield(info, listErr) {
				return
			}
			if err != nil {
				break
			}
		}
		if err != nil {
			yield(cache.Info{}, err)
		}
	}
}

// at runs interlude once, just before the first request of that kind under prefix.
func (f fixture) at(op, prefix string, interlude func()) fixture {
	once := sync.OnceFunc(interlude)
	return f.through(watchedStore{f.Store, func(seen, key string) error {
		if seen == op && strings.HasPrefix(key, prefix) {
			once()
		}
		return nil
	}})
}

// needing returns a package that needs others to run.
func (f fixture) needing(text string, needs ...Package) Package {
	pkg := f.tree(text, text)
	for _, needed := range needs {
		pkg.Node.Deps = append(pkg.Node.Deps, spec.Dep{Node: needed.Node, Types: spec.Run})
	}
	pkg.Node.Hash = ""
	spec.HashNodes(pkg.Node)
	return pkg
}

var everything = PruneOptions{Retention: Retention{MaxSize: new(int64(0))}}

func (f fixture) prune(o PruneOptions) (removed []string) {
	f.Helper()
	pruned, err := f.Prune(f.Context(), o)
	f.check(err)
	for _, r := range pruned.Removed {
		removed = append(removed, r.Name)
	}
	slices.Sort(removed)
	return removed
}

// mustHold checks that the cache has exactly these packages, whole and with all that they need.
func (f fixture) mustHold(names ...string) {
	f.Helper()
	verdicts, err := f.Verify(f.Context(), VerifyOptions{})
	f.check(err)
	var held []string
	for _, v := range verdicts {
		if held = append(held, v.Name); v.Condition != Sound {
			f.Errorf("%s: %v", v.Condition, v.Faults)
		}
	}
	if !slices.Equal(held, names) {
		f.Errorf("the cache holds %q, not %q", held, names)
	}
}

func TestPruneSparesThePushThatIsBetweenItsBlobAndItsPointer(t *testing.T) {
	for _, reusesOrphan := range []bool{false, true} {
		f := newFixture(t, t.TempDir())
		pkg := f.tree("pkg@1", "content")
		if reusesOrphan {
			f.check(f.Store.Delete(t.Context(), f.push(pkg).pointerKey()))
		}
		f.at("put", entriesFolder, func() { f.prune(everything) }).push(pkg)
		f.mustHold("pkg")
	}
}

func TestPruneSparesAnOrphanThatACopyFindsPresent(t *testing.T) {
	f, from := newFixture(t, t.TempDir()), newFixture(t, t.TempDir())
	f.Policy = from.Policy
	pkg := from.tree("pkg@1", "content")
	entry := from.push(pkg)
	f.check(f.Store.Delete(t.Context(), f.push(pkg).pointerKey()))
	outcomes, err := f.at("put", entriesFolder, func() { f.prune(everything) }).Copy(t.Context(), []*Entry{entry}, CopyOptions{})
	if f.check(err); outcomes[0].Bytes != 0 {
		t.Errorf("the blob was sent again: %+v", outcomes)
	}
	f.mustHold("pkg")
}

func TestPruneSparesWhatIsPushedAfterItHasChosen(t *testing.T) {
	f := newFixture(t, t.TempDir())
	lib, again := f.tree("lib@1", "lib"), f.tree("again@1", "again")
	for _, pkg := range []Package{lib, again, f.tree("old@1", "old")} {
		f.push(pkg)
	}
	removed := f.at("put", leasesFolder, func() { f.push(again); f.push(f.needing("app@1", lib)) }).prune(everything)
	if !slices.Equal(removed, []string{"old"}) {
		t.Errorf("removed %q", removed)
	}
	f.mustHold("again", "app", "lib")
}

func TestPushOfOtherBytesWaitsForThePruneOfItsEntry(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.push(f.tree("pkg@1", "old"))
	f.Warn = nil
	var pushing sync.WaitGroup
	f.at("delete", entriesFolder, func() {
		// The prune goes on once the push has looked at a marker twice, or has ended without waiting.
		proceed := make(chan struct{})
		signal := sync.OnceFunc(func() { close(proceed) })
		var looked sync.Map
		pusher := f.through(watchedStore{f.Store, func(_, key string) error {
			if _, again := looked.LoadOrStore(key, true); again && strings.HasPrefix(key, deletingFolder) {
				signal()
			}
			return nil
		}})
		pushing.Go(func() { defer signal(); pusher.push(f.tree("pkg@1", "new")) })
		<-proceed
	}).prune(everything)
	pushing.Wait()
	f.mustHold("pkg")
}

func TestOnePruneDoesNotClearTheMarkersOfAnother(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.push(f.tree("pkg@1", "content"))
	f.Warn = nil
	f.at("delete", entriesFolder, func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var tries atomic.Int64
		second := f.through(watchedStore{f.Store, func(op, key string) error {
			if op == "put" && tries.Add(1) == 3 {
				cancel()
			}
			if op != "get" && op != "list" && !strings.HasPrefix(key, leasesFolder) {
				t.Errorf("the second prune went on to %s %s", op, key)
			}
			return nil
		}})
		if _, err := second.Prune(ctx, everything); !errors.Is(err, context.Canceled) {
			t.Errorf("the second prune did not wait: %v", err)
		}
	}).prune(everything)
	f.mustHold()
}

// Each request in turn fails, together with all later ones as after a kill, or alone.
func TestPruneLeavesEveryEntryWholeWhereverItFails(t *testing.T) {
	template := newFixture(t, t.TempDir())
	lib := template.tree("lib@1", "lib")
	kept := template.tree("kept@1", "kept")
	for _, pkg := range []Package{lib, template.needing("app@1", lib), kept} {
		template.push(pkg)
	}
	o := PruneOptions{Retention: Retention{Locked: []*spec.Node{kept.Node}}}
	for _, killed := range []bool{false, true} {
		for allowed, finished := int64(0), false; !finished; allowed++ {
			f := newFixture(t, t.TempDir())
			f.Policy = template.Policy
			f.check(os.CopyFS(f.String(), os.DirFS(template.String())))
			var count, deletes atomic.Int64
			var unread atomic.Bool
			_, err := f.through(watchedStore{f.Store, func(op, key string) error {
				if n := count.Add(1); n == allowed+1 || killed && n > allowed {
					unread.Store(unread.Load() || deletes.Load() == 0 && (op == "get" || op == "list"))
					return &cache.Error{Op: op, Location: key, Kind: cache.ErrUnreachable}
				}
				if op == "delete" && (strings.HasPrefix(key, entriesFolder) || strings.HasPrefix(key, blobsFolder)) {
					deletes.Add(1)
				}
				return nil
			}}).Prune(t.Context(), o)
			if unread.Load() && (err == nil || deletes.Load() > 0) {
				t.Errorf("request %d was a failed read, and yet: %d deletes, error %v", allowed, deletes.Load(), err)
			}
			finished = count.Load() <= allowed
			listed, err := f.List(t.Context(), "", "")
			f.check(err)
			refs := []Ref{RefOf(kept.Node)}
			for _, l := range listed {
				refs = append(refs, l.Ref)
			}
			entries, err := Set{f.Cache}.Select(t.Context(), Selection{Refs: refs})
			for f.check(err); len(entries) > 0; entries = entries[1:] {
				f.check(entries[0].CheckPresent(t.Context()))
			}
		}
	}
}

func TestPruneClearsWhatKilledWritersLeft(t *testing.T) {
	f := newFixture(t, t.TempDir())
	entry := f.push(f.tree("pkg@1", "content"))
	past := time.Now().Add(-time.Second)
	for _, key := range []string{leasesFolder + "a.json", signingFolder + "b.json", buildingFolder + "c.json", markerKey(entryGuard(entry.Hash))} {
		f.check(putJSON(t.Context(), f.Cache, key, lease{Expires: past, Blobs: entry.guards(), Prune: true}))
	}
	f.check(f.Store.Delete(t.Context(), blobKey(entry.Blobs[ArchiveBlob].Digest)))
	f.prune(everything)
	left, err := f.listKeys(t.Context(), "")
	if f.check(err); len(left) != 1 {
		t.Errorf("left: %v", left)
	}
}

func TestPruneKeepsTheLatestThatFitWithTheirDependencies(t *testing.T) {
	f := newFixture(t, t.TempDir())
	lib := f.tree("lib@1", "lib")
	sizes := map[string]int64{}
	for i, pkg := range []Package{lib, f.tree("old@1", "old"), f.tree("recent@1", "recent"), f.needing("app@1", lib)} {
		e := f.push(pkg)
		sizes[e.Name] = int64(len(e.Pointer)) + e.Blobs[ArchiveBlob].Size
		pushed := time.Now().Add(time.Duration(i-10) * time.Hour)
		f.check(os.Chtimes(f.Store.Location(e.pointerKey()), pushed, pushed))
	}
	for limit, want := range map[int64]string{
		sizes["app"] + sizes["lib"]:                                  "[old recent]",
		sizes["app"] + sizes["lib"] + sizes["recent"]:                "[old]",
		sizes["app"] + sizes["lib"] + sizes["recent"] + sizes["old"]: "[]",
		sizes["recent"]: "[app lib old]",
	} {
		if got := fmt.Sprint(f.prune(PruneOptions{Retention: Retention{MaxSize: &limit}, DryRun: true})); got != want {
			t.Errorf("within %d bytes of %v, it removes %s, not %s", limit, sizes, got, want)
		}
	}
}

func TestPruneShrinksAShardedIndex(t *testing.T) {
	f := newFixture(t, t.TempDir())
	kept := f.tree("pkg@0", "kept")
	template := f.push(kept)
	f.plantPointers("0", shardLimit)
	f.check(f.renewIndex(t.Context(), template.Ref))
	listed, err := f.List(t.Context(), "pkg", "")
	f.check(err)
	for _, l := range listed[1:] { // as a prune that was killed before it reached the index
		f.check(os.Remove(f.Store.Location(l.pointerKey())))
	}
	f.prune(PruneOptions{})
	if shards, err := f.listKeys(t.Context(), shardFolder("pkg")); len(shards) > 0 || err != nil {
		t.Errorf("%d shards are left: %v", len(shards), err)
	}
	f.mustHold("pkg")
}

func TestCopyUpdatesTheIndexOnceForAllEntriesOfAName(t *testing.T) {
	f, from := newFixture(t, t.TempDir()), newFixture(t, t.TempDir())
	f.Policy = from.Policy
	var entries []*Entry
	for i := range 20 {
		entries = append(entries, from.push(from.tree(fmt.Sprint("pkg@", i), "content")))
	}
	var writes atomic.Int64
	_, err := f.through(hookedStore{f.Store, func(key string) error {
		if strings.HasPrefix(key, indexFolder) {
			writes.Add(1)
		}
		return nil
	}}).Copy(t.Context(), entries, CopyOptions{})
	if f.check(err); writes.Load() != 2 {
		t.Errorf("%d index files were written; want the package's and the list of names", writes.Load())
	}
	f.mustHold(slices.Repeat([]string{"pkg"}, 20)...)
}

func TestCrowdedNameIsListedInFullWhenItsIndexIsBehind(t *testing.T) {
	f := newFixture(t, t.TempDir())
	remote := f.through(hookedStore{f.Store, func(string) error { return nil }})
	f.push(f.tree("pkg@0", "first"))
	for round := 1; round <= 2; round++ {
		f.plantPointers(fmt.Sprint(round), shardLimit)
		for _, state := range []string{"behind", "mended"} {
			if listed, err := remote.List(t.Context(), "pkg", ""); len(listed) != 1+round*shardLimit || err != nil {
				t.Errorf("round %d, index %s: %d listed, %v", round, state, len(listed), err)
			}
			f.check(f.rebuildPackageIndex(t.Context(), "pkg"))
		}
	}
}

// plantPointers adds empty pointers of pkg, which only a listing takes for entries.
func (f fixture) plantPointers(major string, count int) {
	for i := range count {
		node := &spec.Node{Name: "pkg", Version: spec.MustVersion(fmt.Sprint(major, ".", i))}
		spec.HashNodes(node)
		f.check(os.WriteFile(f.Store.Location(RefOf(node).pointerKey()), nil, 0o644))
	}
}

func TestPruneSparesWhatIsPushedAgainBetweenItsListingAndItsReading(t *testing.T) {
	f := newFixture(t, t.TempDir())
	pkg := f.tree("pkg@1", "content")
	longAgo := time.Now().Add(-48 * time.Hour)
	f.check(os.Chtimes(f.Store.Location(f.push(pkg).pointerKey()), longAgo, longAgo))
	f.at("get", entriesFolder, func() { f.push(pkg) }).prune(PruneOptions{Retention: Retention{Since: longAgo.Add(time.Hour)}})
	f.mustHold("pkg")
}
