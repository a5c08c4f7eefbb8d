package buildcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

// A fixture is an empty cache that trusts its key.
type fixture struct {
	*testing.T
	*Cache
	key *verify.PrivateKey
}

func (f fixture) check(errs ...error) {
	f.Helper()
	if err := errors.Join(errs...); err != nil {
		f.Fatal(err)
	}
}

func newFixture(t *testing.T, location string) fixture {
	store, err := cache.Open(location, cache.Options{})
	key, keyErr := verify.GenerateKey()
	f := fixture{T: t, key: key}
	f.check(err, keyErr)
	f.Cache = &Cache{Store: store, Policy: verify.Policy{Trusted: []*verify.PublicKey{key.Public()}}, Warn: func(err error) { t.Error(err) }}
	return f
}

// through returns the same cache, reached through a wrapper of its store.
func (f fixture) through(store cache.Store) fixture {
	f.Cache = &Cache{Store: store, Policy: f.Policy, Warn: f.Warn}
	return f
}

// tree returns a package with one file, which names its prefix.
func (f fixture) tree(text, content string) Package {
	s, dir := spec.MustParse(text), f.TempDir()
	version, _ := s.Versions.Single()
	node := &spec.Node{Name: s.Name, Version: version, Variants: s.Variants, Arch: spec.Arch{Platform: "linux", OS: "any", Target: "x86_64"}}
	spec.HashNodes(node)
	f.check(os.WriteFile(dir+"/file", []byte(dir+" "+content), 0o644))
	return Package{Dir: dir, Node: node, InputDigest: "inputs"}
}

func (f fixture) push(pkg Package) *Entry {
	f.Helper()
	pushed, err := f.Push(f.Context(), pkg, f.key, Transfer{})
	f.check(err)
	return pushed.Entry
}

// install returns the content of the package's file, after the prefix.
func (f fixture) install(ref Ref) (string, error) {
	dir := f.TempDir()
	entry, err := f.Entry(f.Context(), ref)
	if err != nil {
		return "", err
	}
	pull, err := entry.Prepare(f.Context(), func(Prefix) string { return dir })
	if err != nil {
		return "", err
	}
	if err := pull.Unpack(f.Context(), dir, Transfer{}); err != nil {
		return "", err
	}
	data, err := os.ReadFile(dir + "/file")
	content, relocated := strings.CutPrefix(string(data), dir+" ")
	if !relocated {
		f.Errorf("not relocated: %q", data)
	}
	return content, err
}

func (f fixture) read(key string) []byte {
	f.Helper()
	data, err := cache.ReadAll(f.Context(), f.Store, key, 1<<20)
	f.check(err)
	return data
}

// resign changes an entry's manifest as a holder of the key could.
func (f fixture) resign(e *Entry, change func(*Manifest)) {
	m := e.Manifest
	change(&m)
	signed, err := signManifest(&m, f.key)
	f.check(err, f.put(f.Context(), e.pointerKey(), signed))
}

// hookedStore calls before ahead of each write, which an error stops.
type hookedStore struct {
	cache.Store
	before func(key string) error
}

func (s hookedStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	if err := s.before(key); err != nil {
		return err
	}
	return s.Store.Put(ctx, key, src, size)
}

func TestEntriesBehaveAlikeOnEveryBackend(t *testing.T) {
	cases := map[string]func(fixture){
		"any changed object is refused":        anyChangedObjectIsRefused,
		"only signed bytes are believed":       onlySignedBytesAreBelieved,
		"either of two racing pushes is whole": eitherRacingPushIsWhole,
		"a stopped push publishes nothing":     stoppedPushPublishesNothing,
		"a push repairs and supersedes":        pushRepairsAndSupersedes,
		"parallel pushes are all listed":       parallelPushesAreAllListed,
		"a push waits for a prune":             pushWaitsForPrune,
		"the newest match is chosen":           newestMatchIsChosen,
	}
	for name, run := range cases {
		t.Run("directory/"+name, func(t *testing.T) { run(newFixture(t, t.TempDir())) })
	}
	t.Run("s3", func(t *testing.T) {
		testenv.StartMinIO(t).Setenv(t)
		for name, run := range cases {
			t.Run(name, func(t *testing.T) { run(newFixture(t, "s3://"+testenv.Bucket+"/"+strings.ReplaceAll(name, " ", "-"))) })
		}
	})
}

func anyChangedObjectIsRefused(f fixture) {
	pkg := f.tree("pkg@1", "content")
	for i := range 400 { // enough for the member table and the inputs to get objects of their own
		f.check(os.WriteFile(fmt.Sprint(pkg.Dir, "/", i), fmt.Append(nil, i), 0o644))
		pkg.Inputs = append(pkg.Inputs, Input{"file", verify.Sum(fmt.Append(nil, i)).String()})
	}
	entry := f.push(pkg)
	keys := []string{entry.pointerKey()}
	for _, blob := range entry.Blobs {
		if blob.Data == nil {
			keys = append(keys, blobKey(blob.Digest))
		}
	}
	if len(keys) != 4 {
		f.Fatalf("the entry has the objects %q", keys)
	}
	for _, key := range keys {
		good := f.read(key)
		bad := [][]byte{good[:len(good)-1], {}}
		for _, at := range []int{0, 3, len(good) / 2, len(good) - 9, len(good) - 1} {
			changed := bytes.Clone(good)
			changed[at] ^= 1
			bad = append(bad, changed)
		}
		for i, data := range bad {
			f.check(f.put(f.Context(), key, data))
			if _, err := f.install(entry.Ref); err == nil || !strings.Contains(err.Error(), "pkg@1") || !strings.Contains(err.Error(), key) {
				f.Errorf("fault %d in %s: %v", i, key, err)
			}
		}
		f.check(f.put(f.Context(), key, good))
	}
	if got, err := f.install(entry.Ref); got != "content" || err != nil {
		f.Errorf("restored: %q, %v", got, err)
	}
}

func onlySignedBytesAreBelieved(f fixture) {
	pkg := f.tree("pkg@1", "content")
	pkg.License = strings.Repeat("MIT OR ", 15_000) + "MIT"
	entry, other := f.push(pkg), f.push(f.tree("pkg@1 +other", "other"))
	if got, err := f.Entry(f.Context(), entry.Ref); err != nil || got.License != pkg.License {
		f.Fatalf("a manifest with a line of 100 kB: %v", err)
	}
	var signed pointer
	f.check(json.Unmarshal(entry.Pointer, &signed))
	encode := func(p pointer) []byte { data, _ := json.Marshal(p); return data }
	stranger, _ := verify.GenerateKey()
	byStranger, _ := signManifest(&entry.Manifest, stranger)
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"text after the pointer":  {append(bytes.Clone(entry.Pointer), `{"payload":""}`...), ErrDamaged},
		"text after the manifest": {encode(pointer{append(bytes.Clone(signed.Payload), ' '), signed.Signatures}), verify.ErrBadSignature},
		"no signature":            {encode(pointer{Payload: signed.Payload}), verify.ErrUnsigned},
		"a stranger's signature":  {byStranger, verify.ErrUnknownKey},
		"another hash's pointer":  {other.Pointer, ErrDamaged},
	} {
		f.check(f.put(f.Context(), entry.pointerKey(), c.data))
		if _, err := f.install(entry.Ref); !errors.Is(err, c.want) {
			f.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}

	f.resign(entry, func(m *Manifest) { m.Requires = []string{"future"} })
	if _, err := f.install(entry.Ref); !errors.Is(err, errors.ErrUnsupported) {
		f.Errorf("an unknown required feature: %v", err)
	}
	f.resign(entry, func(m *Manifest) { m.Withdrawn, m.Blobs = "miscompiled", nil })
	if _, err := f.install(entry.Ref); err == nil || !strings.Contains(err.Error(), "miscompiled") {
		f.Errorf("a withdrawal: %v", err)
	}
	extended := append([]byte(`{"future":[1],`), signed.Payload[1:]...)
	signature, _ := f.key.Sign(extended)
	f.check(f.put(f.Context(), entry.pointerKey(), encode(pointer{extended, []verify.Signature{signature}})))
	if _, err := f.install(entry.Ref); err != nil {
		f.Errorf("an unknown field: %v", err)
	}
}

func eitherRacingPushIsWhole(f fixture) {
	slow, fast := f.tree("pkg@1", "slow"), f.tree("pkg@1", "fast")
	ref := RefOf(slow.Node)
	f.through(hookedStore{f.Store, func(key string) error {
		if key == ref.pointerKey() {
			f.push(fast)
			if got, err := f.install(ref); got != "fast" || err != nil {
				f.Errorf("between the pointers: %q, %v", got, err)
			}
		}
		return nil
	}}).push(slow)
	if got, err := f.install(ref); got != "slow" || err != nil {
		f.Errorf("after both: %q, %v", got, err)
	}
}

// Each write in turn is the last that reaches the store, as after a kill.
func stoppedPushPublishesNothing(f fixture) {
	old := f.push(f.tree("replaced@1", "old"))
	for allowed, finished := int64(0), false; !finished; allowed++ {
		for _, pkg := range []Package{f.tree(fmt.Sprint("new@", allowed), "new"), f.tree("replaced@1", "new")} {
			var writes atomic.Int64
			stopped := f.through(hookedStore{f.Store, func(string) error {
				if writes.Add(1) > allowed {
					return io.ErrClosedPipe
				}
				return nil
			}})
			stopped.Warn = nil
			_, pushErr := stopped.Push(f.Context(), pkg, f.key, Transfer{})
			got, err := f.install(RefOf(pkg.Node))
			listed, listErr := f.List(f.Context(), "", pkg.Node.Hash)
			f.check(listErr)
			switch finished = pushErr == nil; {
			case finished && got == "new" && len(listed) == 1:
			case !finished && pkg.Node.Name == old.Name && got == "old":
			case !finished && pkg.Node.Name != old.Name && errors.Is(err, cache.ErrNotFound) && len(listed) == 0:
			default:
				f.Fatalf("%s after %d writes: push %v; install %q, %v; listed %v", pkg.Node.Name, allowed, pushErr, got, err, listed)
			}
		}
	}
}

func pushRepairsAndSupersedes(f fixture) {
	pkg := f.tree("pkg@1", "content")
	entry := f.push(pkg)
	f.check(f.Store.Delete(f.Context(), blobKey(entry.Blobs[ArchiveBlob].Digest)))
	if err := entry.CheckPresent(f.Context()); !errors.Is(err, ErrDamaged) || errors.Is(err, cache.ErrNotFound) {
		f.Errorf("a lost blob: %v", err)
	}
	revisions := []int{entry.Revision, f.push(pkg).Revision}
	f.check(entry.CheckPresent(f.Context()))
	pkg.InputDigest = "fixed"
	revisions = append(revisions, f.push(pkg).Revision, f.push(pkg).Revision)
	pkg.Supersede = true
	if revisions = append(revisions, f.push(pkg).Revision); !slices.Equal(revisions, []int{1, 1, 2, 2, 3}) {
		f.Errorf("revisions %v", revisions)
	}
}

func parallelPushesAreAllListed(f fixture) {
	var group sync.WaitGroup
	for i := range 16 {
		pkg := f.tree(fmt.Sprintf("pkg%d@%d", i%3, i), "content")
		group.Go(func() {
			if _, err := f.Push(f.Context(), pkg, f.key, Transfer{}); err != nil {
				f.Error(err)
			}
		})
	}
	group.Wait()
	listed, err := f.List(f.Context(), "", "")
	indexed, indexErr := f.readIndex(f.Context(), "")
	f.check(err, indexErr)
	if len(listed) != 16 || len(indexed) != 16 {
		f.Errorf("%d listed and %d indexed, of 16", len(listed), len(indexed))
	}
}

func pushWaitsForPrune(f fixture) {
	pkg := f.tree("pkg@1", "content")
	digest := f.push(pkg).Blobs[ArchiveBlob].Digest
	expires := time.Now().Add(300 * time.Millisecond)
	f.check(putJSON(f.Context(), f.Cache, topFolder+"deleting/"+digest.Hex()+jsonSuffix, deleteMarker{expires}))
	leases := func() (n int) {
		for range f.Store.List(f.Context(), topFolder+"leases/") {
			n++
		}
		return n
	}
	f.through(hookedStore{f.Store, func(key string) error {
		if key == blobKey(digest) && (time.Now().Before(expires) || leases() != 1) {
			f.Error("the blob was written while a prune could delete it")
		}
		return nil
	}}).push(pkg)
	if leases() != 0 {
		f.Error("the lease was not given up")
	}
}

func newestMatchIsChosen(f fixture) {
	for _, text := range []string{"pkg@develop", "pkg@1.10 +a", "pkg@1.9 +a +b", "pkg@2.0rc1", "pkg@git.feature/x=1.0", "pkg-two@3"} {
		f.push(f.tree(text, text))
	}
	last := f.push(f.tree("pkg@1.10 ~a", "pkg@1.10 ~a"))
	for want, content := range map[string]string{
		"pkg": "pkg@1.10 ~a", "pkg+a": "pkg@1.10 +a", "pkg+b": "pkg@1.9 +a +b", "pkg@develop": "pkg@develop",
		"pkg@:1.1": "pkg@git.feature/x=1.0", "/" + last.Hash: "pkg@1.10 ~a", "/" + last.Hash[:5]: "pkg@1.10 ~a", "pkg+c": "",
	} {
		entry, err := Set{f.Cache}.Newest(f.Context(), spec.MustParse(want), func(*Manifest) error { return nil })
		if content == "" && errors.Is(err, cache.ErrNotFound) {
			continue
		}
		f.check(err)
		if got, err := f.install(entry.Ref); got != content || err != nil {
			f.Errorf("%s gave %q, %v; want %q", want, got, err, content)
		}
	}
}

func TestWebServerIsListedByTheIndexHoweverManyEntriesShareAName(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, dir)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	store, err := cache.Open(server.URL, cache.Options{})
	f.check(err)
	web := f.through(store)

	f.push(f.tree("pkg@0", "first"))
	for i := range shardLimit {
		node := &spec.Node{Name: "pkg", Version: spec.MustVersion(fmt.Sprint("0.", i))}
		spec.HashNodes(node)
		f.check(os.WriteFile(filepath.Join(dir, RefOf(node).pointerKey()), nil, 0o644))
	}
	f.push(f.tree("pkg@1", "splits the index"))
	var indexWrites atomic.Int64
	last := f.through(hookedStore{f.Store, func(key string) error {
		if strings.HasPrefix(key, indexFolder) {
			indexWrites.Add(1)
		}
		return nil
	}}).push(f.tree("pkg@2", "last"))
	if indexWrites.Load() != 1 {
		t.Errorf("one push wrote %d index files", indexWrites.Load())
	}
	if listed, err := web.List(t.Context(), "", ""); len(listed) != shardLimit+3 || err != nil {
		t.Errorf("%d listed: %v", len(listed), err)
	}
	for _, want := range []string{"pkg", "/" + last.Hash, "/" + last.Hash[:8]} {
		entry, err := Set{web.Cache}.Newest(t.Context(), spec.MustParse(want), func(*Manifest) error { return nil })
		f.check(err)
		if got, err := web.install(entry.Ref); got != "last" || err != nil {
			t.Errorf("%s gave %q, %v", want, got, err)
		}
	}
}

func TestTooLongAPrefixIsRefusedFromThePointerAlone(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, dir)
	pkg := f.tree("pkg@1", "\x00")
	entry := f.push(pkg)
	f.check(os.RemoveAll(filepath.Join(dir, topFolder, "blobs")))
	_, err := entry.Prepare(t.Context(), func(Prefix) string { return pkg.Dir + "/x" })
	if misfit, ok := errors.AsType[*FitError](err); !ok || misfit.Excess != 2 {
		t.Errorf("got %v; want an excess of 2", err)
	}
}
