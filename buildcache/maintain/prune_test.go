package maintain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/buildcache/internal/layout"
)

var everything = PruneOptions{Retention: Retention{MaxSize: new(int64(0))}}

func prune(f entrytest.Fixture, o PruneOptions) (removed []string) {
	f.Helper()
	pruned, err := Prune(f.Context(), f.Cache, o)
	f.Check(err)
	for _, r := range pruned.Removed {
		removed = append(removed, r.Name)
	}
	slices.Sort(removed)
	return removed
}

// mustHold checks that the cache has exactly these packages, whole and with all that they need.
func mustHold(f entrytest.Fixture, names ...string) {
	f.Helper()
	verdicts, err := Verify(f.Context(), f.Cache, VerifyOptions{})
	f.Check(err)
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
		f := entrytest.New(t, t.TempDir())
		pkg := f.Tree("pkg@1", "content")
		if reusesOrphan {
			f.Check(f.Store.Delete(t.Context(), entrytest.PointerKey(f.Publish(pkg).Ref)))
		}
		f.At("put", layout.EntriesFolder, func() { prune(f, everything) }).Publish(pkg)
		mustHold(f, "pkg")
	}
}

func TestPruneSparesAnOrphanThatACopyFindsPresent(t *testing.T) {
	f, from := entrytest.New(t, t.TempDir()), entrytest.New(t, t.TempDir())
	f.Policy = from.Policy
	pkg := from.Tree("pkg@1", "content")
	entry := from.Publish(pkg)
	f.Check(f.Store.Delete(t.Context(), entrytest.PointerKey(f.Publish(pkg).Ref)))
	interrupted := f.At("put", layout.EntriesFolder, func() { prune(f, everything) }).Cache
	to := &buildcache.Publisher{Cache: interrupted}
	outcomes, err := Copy(t.Context(), to, []*buildcache.Entry{entry}, CopyOptions{})
	if f.Check(err); outcomes[0].Bytes != 0 {
		t.Errorf("the blob was sent again: %+v", outcomes)
	}
	mustHold(f, "pkg")
}

func TestPruneSparesWhatIsPushedAfterItHasChosen(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	lib, again := f.Tree("lib@1", "lib"), f.Tree("again@1", "again")
	for _, pkg := range []buildcache.Package{lib, again, f.Tree("old@1", "old")} {
		f.Publish(pkg)
	}
	pushMore := func() {
		f.Publish(again)
		f.Publish(f.Needing("app@1", lib))
	}
	removed := prune(f.At("put", layout.LeasesFolder, pushMore), everything)
	if !slices.Equal(removed, []string{"old"}) {
		t.Errorf("removed %q", removed)
	}
	mustHold(f, "again", "app", "lib")
}

func TestPushOfOtherBytesWaitsForThePruneOfItsEntry(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	f.Publish(f.Tree("pkg@1", "old"))
	f.Warn = nil
	var pushing sync.WaitGroup
	prune(f.At("delete", layout.EntriesFolder, func() {
		// The prune goes on once the push has looked at a marker twice, or has ended without waiting.
		proceed := make(chan struct{})
		signal := sync.OnceFunc(func() { close(proceed) })
		var looked sync.Map
		pusher := f.Through(entrytest.WatchedStore{Store: f.Store, Before: func(_, key string) error {
			if _, again := looked.LoadOrStore(key, true); again && strings.HasPrefix(key, layout.DeletingFolder) {
				signal()
			}
			return nil
		}})
		pushing.Go(func() { defer signal(); pusher.Publish(f.Tree("pkg@1", "new")) })
		<-proceed
	}), everything)
	pushing.Wait()
	mustHold(f, "pkg")
}

func TestOnePruneDoesNotClearTheMarkersOfAnother(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	f.Publish(f.Tree("pkg@1", "content"))
	f.Warn = nil
	prune(f.At("delete", layout.EntriesFolder, func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var tries atomic.Int64
		second := f.Through(entrytest.WatchedStore{Store: f.Store, Before: func(op, key string) error {
			if op == "put" && tries.Add(1) == 3 {
				cancel()
			}
			if op != "get" && op != "list" && !strings.HasPrefix(key, layout.LeasesFolder) {
				t.Errorf("the second prune went on to %s %s", op, key)
			}
			return nil
		}})
		if _, err := Prune(ctx, second.Cache, everything); !errors.Is(err, context.Canceled) {
			t.Errorf("the second prune did not wait: %v", err)
		}
	}), everything)
	mustHold(f)
}

func TestPruneClearsWhatKilledWritersLeft(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	entry := f.Publish(f.Tree("pkg@1", "content"))
	past := time.Now().Add(-time.Second)
	for _, key := range []string{
		layout.LeasesFolder + "a.json",
		layout.SigningFolder + "b.json",
		layout.BuildingFolder + "c.json",
		layout.MarkerKey(layout.Guard(entry.Hash)),
	} {
		expired := layout.Lease{Expires: past, Blobs: guardsOf(entry), Prune: true}
		f.Check(layout.PutJSON(t.Context(), f.Place(), key, expired))
	}
	f.Check(f.Store.Delete(t.Context(), layout.BlobKey(entry.Blobs[buildcache.ArchiveBlob].Digest)))
	prune(f, everything)
	left, err := f.Place().ListKeys(t.Context(), "")
	if f.Check(err); len(left) != 1 {
		t.Errorf("left: %v", left)
	}
}

func TestPruneKeepsTheLatestThatFitWithTheirDependencies(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	lib := f.Tree("lib@1", "lib")
	sizes := map[string]int64{}
	pushes := []buildcache.Package{lib, f.Tree("old@1", "old"), f.Tree("recent@1", "recent"), f.Needing("app@1", lib)}
	for i, pkg := range pushes {
		e := f.Publish(pkg)
		sizes[e.Name] = int64(len(e.Pointer)) + e.Blobs[buildcache.ArchiveBlob].Size
		pushed := time.Now().Add(time.Duration(i-10) * time.Hour)
		f.Check(os.Chtimes(f.Store.Location(entrytest.PointerKey(e.Ref)), pushed, pushed))
	}
	for limit, want := range map[int64]string{
		sizes["app"] + sizes["lib"]:                                  "[old recent]",
		sizes["app"] + sizes["lib"] + sizes["recent"]:                "[old]",
		sizes["app"] + sizes["lib"] + sizes["recent"] + sizes["old"]: "[]",
		sizes["recent"]: "[app lib old]",
	} {
		if got := fmt.Sprint(prune(f, PruneOptions{Retention: Retention{MaxSize: &limit}, DryRun: true})); got != want {
			t.Errorf("within %d bytes of %v, it removes %s, not %s", limit, sizes, got, want)
		}
	}
}

func TestPruneShrinksAShardedIndex(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	kept := f.Tree("pkg@0", "kept")
	template := f.Publish(kept)
	f.PlantPointers("0", layout.ShardLimit)
	f.Check(f.Place().IndexPushed(t.Context(), layout.Ref(template.Ref), nil))
	listed, err := f.List(t.Context(), "pkg", "")
	f.Check(err)
	for _, l := range listed[1:] { // as a prune that was killed before it reached the index
		f.Check(os.Remove(f.Store.Location(entrytest.PointerKey(l.Ref))))
	}
	prune(f, PruneOptions{})
	if shards, err := f.Place().ListKeys(t.Context(), layout.IndexFolder+"shards/"); len(shards) > 0 || err != nil {
		t.Errorf("%d shards are left: %v", len(shards), err)
	}
	mustHold(f, "pkg")
}

func TestCopyUpdatesTheIndexOnceForAllEntriesOfAName(t *testing.T) {
	f, from := entrytest.New(t, t.TempDir()), entrytest.New(t, t.TempDir())
	f.Policy = from.Policy
	var entries []*buildcache.Entry
	for i := range 20 {
		entries = append(entries, from.Publish(from.Tree(fmt.Sprint("pkg@", i), "content")))
	}
	var writes atomic.Int64
	counted := f.Through(entrytest.HookedStore{Store: f.Store, Before: func(key string) error {
		if strings.HasPrefix(key, layout.IndexFolder) {
			writes.Add(1)
		}
		return nil
	}})
	_, err := Copy(t.Context(), &buildcache.Publisher{Cache: counted.Cache}, entries, CopyOptions{})
	if f.Check(err); writes.Load() != 2 {
		t.Errorf("%d index files were written; want the package's and the list of names", writes.Load())
	}
	mustHold(f, slices.Repeat([]string{"pkg"}, 20)...)
}

func TestCrowdedNameIsListedInFullWhenItsIndexIsBehind(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	remote := f.Through(entrytest.HookedStore{Store: f.Store, Before: func(string) error { return nil }})
	f.Publish(f.Tree("pkg@0", "first"))
	for round := 1; round <= 2; round++ {
		f.PlantPointers(fmt.Sprint(round), layout.ShardLimit)
		for _, state := range []string{"behind", "mended"} {
			listed, err := remote.List(t.Context(), "pkg", "")
			if len(listed) != 1+round*layout.ShardLimit || err != nil {
				t.Errorf("round %d, index %s: %d listed, %v", round, state, len(listed), err)
			}
			f.Check(f.Place().RebuildPackageIndex(t.Context(), "pkg"))
		}
	}
}

func TestPruneSparesWhatIsPushedAgainBetweenItsListingAndItsReading(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	pkg := f.Tree("pkg@1", "content")
	longAgo := time.Now().Add(-48 * time.Hour)
	f.Check(os.Chtimes(f.Store.Location(entrytest.PointerKey(f.Publish(pkg).Ref)), longAgo, longAgo))
	recent := PruneOptions{Retention: Retention{Since: longAgo.Add(time.Hour)}}
	prune(f.At("get", layout.EntriesFolder, func() { f.Publish(pkg) }), recent)
	mustHold(f, "pkg")
}
