package maintain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

// A faultyStore fails one request, or that and all later ones as after a kill.
type faultyStore struct {
	entrytest.WatchedStore
	fault      storeFault
	allowed    int64
	requests   atomic.Int64
	deletes    atomic.Int64 // of entries and blobs
	failedRead atomic.Bool  // before the first of those
}

type storeFault struct {
	kind    error
	lasting bool
	done    bool // The write or delete takes effect, and only its answer is lost.
}

func newFaultyStore(store cache.Store, fault storeFault, allowed int64) *faultyStore {
	s := &faultyStore{fault: fault, allowed: allowed}
	s.WatchedStore = entrytest.WatchedStore{Store: store, Before: s.admit}
	return s
}

func (s *faultyStore) admit(op, key string) error {
	n := s.requests.Add(1)
	if n <= s.allowed || n > s.allowed+1 && !s.fault.lasting {
		if op == "delete" && isEntryOrBlob(key) {
			s.deletes.Add(1)
		}
		return nil
	}
	if op != "put" && op != "delete" && s.deletes.Load() == 0 {
		s.failedRead.Store(true)
	}
	if op == "delete" && s.fault.done && n == s.allowed+1 {
		_ = s.Store.Delete(context.Background(), key)
	}
	return &cache.Error{Op: op, Location: key, Kind: s.fault.kind}
}

func (s *faultyStore) Stat(ctx context.Context, key string) (cache.Info, error) {
	if err := s.admit("stat", key); err != nil {
		return cache.Info{}, err
	}
	return s.Store.Stat(ctx, key)
}

func isEntryOrBlob(key string) bool {
	return strings.HasPrefix(key, layout.EntriesFolder) || strings.HasPrefix(key, layout.BlobsFolder)
}

func copyOf(template entrytest.Fixture) entrytest.Fixture {
	f := entrytest.New(template.T, template.TempDir())
	f.Policy = template.Policy
	f.Check(os.CopyFS(f.String(), os.DirFS(template.String())))
	return f
}

func allKeys(f entrytest.Fixture) []string {
	objects, err := f.Place().ListKeys(f.Context(), "")
	f.Check(err)
	return slices.Sorted(maps.Keys(objects))
}

// mustInstallAll checks that kept is there, and that every entry installs with all that it needs.
func mustInstallAll(f entrytest.Fixture, kept buildcache.Ref) {
	f.Helper()
	listed, err := f.List(f.Context(), "", "")
	f.Check(err)
	refs := []buildcache.Ref{kept}
	for _, l := range listed {
		refs = append(refs, l.Ref)
	}
	entries, err := Select(f.Context(), buildcache.Set{f.Cache}, Selection{Refs: refs})
	f.Check(err)
	for _, e := range entries {
		f.Check(e.CheckPresent(f.Context()))
	}
}

// expireLeases stands for the wait that follows a killed prune.
func expireLeases(f entrytest.Fixture) {
	leases, _, err := f.Place().ReadLeases(f.Context(), layout.LeasesFolder)
	f.Check(err)
	for _, lease := range leases {
		lease.Expires = time.Now().Add(-time.Second)
		f.Check(layout.PutJSON(f.Context(), f.Place(), lease.Key, lease))
	}
}

func TestPruneLosesNothingWhereverItFailsAndARerunFinishes(t *testing.T) {
	template := entrytest.New(t, t.TempDir())
	lib := template.Tree("lib@1", "lib")
	base := template.Tree("base@1", "base")
	kept := template.Needing("kept@1", base)
	for _, pkg := range []buildcache.Package{lib, template.Needing("app@1", lib), base, kept} {
		template.Publish(pkg)
	}
	template.Write(layout.BlobKey(verify.Sum([]byte("orphan"))), []byte("orphan"))
	o := PruneOptions{Retention: Retention{Locked: []*spec.Node{kept.Node}}}
	finished := copyOf(template)
	prune(finished, o)
	want := allKeys(finished)

	for name, fault := range map[string]storeFault{
		"denied":      {kind: cache.ErrDenied},
		"answer lost": {kind: cache.ErrUnreachable, done: true},
		"killed":      {kind: cache.ErrUnreachable, lasting: true},
	} {
		for allowed := int64(0); ; allowed++ {
			f := copyOf(template)
			store := newFaultyStore(f.Store, fault, allowed)
			_, err := Prune(t.Context(), f.Through(store).Cache, o)
			if store.failedRead.Load() && (err == nil || store.deletes.Load() > 0) {
				t.Errorf("%s at read %d, and yet: %d deletes, error %v", name, allowed, store.deletes.Load(), err)
			}
			mustInstallAll(f, buildcache.RefOf(kept.Node))
			expireLeases(f)
			prune(f, o)
			if got := allKeys(f); !slices.Equal(got, want) {
				t.Errorf("%s at request %d: a rerun leaves %q, not %q", name, allowed, got, want)
			}
			if store.requests.Load() <= allowed {
				break
			}
		}
	}
}

// A quotaStore takes a write only while the folder has fewer files than its limit.
type quotaStore struct {
	cache.Store
	turn  chan struct{}
	limit int
}

func (s quotaStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if keys, _ := cache.Keys(ctx, s.Store, "", nil); len(keys) >= s.limit {
		return &cache.Error{Op: "write", Location: key, Kind: cache.ErrFull}
	}
	return s.Store.Put(ctx, key, src, size)
}

func TestFullCacheCanBePruned(t *testing.T) {
	template := entrytest.New(t, t.TempDir())
	kept := template.Tree("pkg@0", "kept")
	template.Publish(kept)
	for i := range 12 {
		template.Publish(template.Tree(fmt.Sprint("pkg@1.", i), "content"))
	}
	leased := template.Publish(template.Tree("pkg@2", "in use"))
	testenv.Must(template.Place().TakeLease(t.Context(), guardsOf(leased)))
	for _, room := range []int{-20, 0, 1, 6} {
		f := copyOf(template)
		full := quotaStore{f.Store, make(chan struct{}, 1), len(allKeys(f)) + room}
		prune(f.Through(full), PruneOptions{Retention: Retention{Locked: []*spec.Node{kept.Node}}})
		mustHold(f, "pkg", "pkg")
	}
}

// A hidingStore leaves a key out of listings, or denies that it exists when it is read.
type hidingStore struct {
	cache.Store
	unlisted, unread string
}

func (s hidingStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if key == s.unread {
		return nil, &cache.Error{Op: "read", Location: key, Kind: cache.ErrNotFound}
	}
	return s.Store.Get(ctx, key, offset, length)
}

func (s hidingStore) List(ctx context.Context, prefix string) iter.Seq2[cache.Info, error] {
	return func(yield func(cache.Info, error) bool) {
		for info, err := range s.Store.List(ctx, prefix) {
			if (err != nil || info.Key != s.unlisted) && !yield(info, err) {
				return
			}
		}
	}
}

func TestPruneStopsAtAnyDoubt(t *testing.T) {
	template := entrytest.New(t, t.TempDir())
	lib := template.Tree("lib@1", "lib")
	app := template.Needing("app@1", lib)
	template.Publish(lib)
	template.Publish(template.Tree("old@1", "old"))
	entry := template.Publish(app)
	pointer := entrytest.PointerKey(entry.Ref)
	for want, spoil := range map[string]func(f entrytest.Fixture) cache.Store{
		"listing is incomplete": func(f entrytest.Fixture) cache.Store {
			return hidingStore{Store: f.Store, unlisted: pointer}
		},
		"listed, but cannot be found": func(f entrytest.Fixture) cache.Store {
			f.Check(os.RemoveAll(f.Store.Location(layout.IndexFolder)))
			return hidingStore{Store: f.Store, unread: pointer}
		},
		"looks like an entry": func(f entrytest.Fixture) cache.Store {
			f.Check(os.Rename(f.Store.Location(pointer), f.Store.Location(pointer+".bak")))
			return f.Store
		},
		"absent or empty": func(f entrytest.Fixture) cache.Store {
			f.Check(os.RemoveAll(f.Store.Location(layout.EntriesFolder)))
			return f.Store
		},
		"are a link to those of": func(f entrytest.Fixture) cache.Store {
			blobs := f.Store.Location(layout.BlobsFolder)
			f.Check(os.RemoveAll(blobs))
			f.Check(os.Symlink(copyOf(template).Store.Location(layout.BlobsFolder), blobs))
			return f.Store
		},
		"what it depends on": func(f entrytest.Fixture) cache.Store {
			f.Key = template.Key
			f.Resign(entry, func(m *buildcache.Manifest) {
				m.Blobs = maps.Clone(m.Blobs)
				m.Blobs[buildcache.SpecBlob] = buildcache.Blob{Digest: verify.Sum([]byte("lost")), Size: 4}
			})
			return f.Store
		},
	} {
		f := copyOf(template)
		store := spoil(f)
		before := allKeys(f)
		keep := Retention{Locked: []*spec.Node{app.Node}}
		_, err := Prune(t.Context(), f.Through(store).Cache, PruneOptions{Retention: keep})
		if err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(allKeys(f), before) {
			t.Errorf("want %q and no change; got %v, and %d of %d objects", want, err, len(allKeys(f)), len(before))
		}
	}
}

func TestPruneDeletesOnlyWhatRcacheWrote(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	f.Publish(f.Tree("pkg@1", "content"))
	longAgo := time.Now().AddDate(-1, 0, 0)
	var foreign []string
	for _, folder := range []string{
		layout.Folder, layout.EntriesFolder + "pkg/", layout.BlobsFolder + "ab/", layout.LeasesFolder,
		layout.DeletingFolder, layout.SigningFolder, layout.BuildingFolder, layout.IndexFolder + "shards/pkg/",
	} {
		for _, name := range []string{"README", "notes.json"} {
			f.Write(folder+name, []byte("{}"))
			f.Check(os.Chtimes(f.Store.Location(folder+name), longAgo, longAgo))
			foreign = append(foreign, f.Store.Location(folder+name))
		}
	}
	if removed := prune(f, everything); len(removed) != 1 {
		t.Errorf("removed %q", removed)
	}
	for _, name := range foreign {
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is gone", testenv.Must(filepath.Rel(f.String(), name)))
		}
	}
}
