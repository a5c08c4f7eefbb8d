package buildcache_test

import (
	"bytes"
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

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

func TestEntriesBehaveAlikeOnEveryBackend(t *testing.T) {
	cases := map[string]func(entrytest.Fixture){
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
		t.Run("directory/"+name, func(t *testing.T) { run(entrytest.New(t, t.TempDir())) })
	}
	t.Run("s3", func(t *testing.T) {
		testenv.StartMinIO(t).Setenv(t)
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				run(entrytest.New(t, "s3://"+testenv.Bucket+"/"+strings.ReplaceAll(name, " ", "-")))
			})
		}
	})
}

func anyChangedObjectIsRefused(f entrytest.Fixture) {
	pkg := f.Tree("pkg@1", "content")
	for i := range 400 { // enough for the member table and the inputs to get objects of their own
		f.Check(os.WriteFile(fmt.Sprint(pkg.Dir, "/", i), fmt.Append(nil, i), 0o644))
		pkg.Inputs = append(pkg.Inputs, buildcache.Input{Label: "file", Value: verify.Sum(fmt.Append(nil, i)).String()})
	}
	entry := f.Publish(pkg)
	keys := []string{entrytest.PointerKey(entry.Ref)}
	for _, blob := range entry.Blobs {
		if blob.Data == nil {
			keys = append(keys, layout.BlobKey(blob.Digest))
		}
	}
	if len(keys) != 4 {
		f.Fatalf("the entry has the objects %q", keys)
	}
	for _, key := range keys {
		good := f.Read(key)
		bad := [][]byte{good[:len(good)-1], {}}
		for _, at := range []int{0, 3, len(good) / 2, len(good) - 9, len(good) - 1} {
			changed := bytes.Clone(good)
			changed[at] ^= 1
			bad = append(bad, changed)
		}
		for i, data := range bad {
			f.Write(key, data)
			if _, err := f.Install(
				entry.Ref,
			); err == nil || !strings.Contains(err.Error(), "pkg@1") ||
				!strings.Contains(err.Error(), key) {
				f.Errorf("fault %d in %s: %v", i, key, err)
			}
		}
		f.Write(key, good)
	}
	if got, err := f.Install(entry.Ref); got != "content" || err != nil {
		f.Errorf("restored: %q, %v", got, err)
	}
}

func onlySignedBytesAreBelieved(f entrytest.Fixture) {
	pkg := f.Tree("pkg@1", "content")
	pkg.License = strings.Repeat("MIT OR ", 15_000) + "MIT"
	entry, other := f.Publish(pkg), f.Publish(f.Tree("pkg@1 +other", "other"))
	if got, err := f.Entry(f.Context(), entry.Ref); err != nil || got.License != pkg.License {
		f.Fatalf("a manifest with a line of 100 kB: %v", err)
	}
	var signed layout.Pointer
	f.Check(json.Unmarshal(entry.Pointer, &signed))
	encode := func(p layout.Pointer) []byte { data, _ := json.Marshal(p); return data }
	stranger, _ := verify.GenerateKey()
	byStranger := entrytest.Sign(&entry.Manifest, stranger)
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"text after the pointer": {append(bytes.Clone(entry.Pointer), `{"payload":""}`...), buildcache.ErrDamaged},
		"text after the manifest": {
			encode(layout.Pointer{Payload: append(bytes.Clone(signed.Payload), ' '), Signatures: signed.Signatures}),
			verify.ErrBadSignature,
		},
		"no signature":           {encode(layout.Pointer{Payload: signed.Payload}), verify.ErrUnsigned},
		"a stranger's signature": {byStranger, verify.ErrUnknownKey},
		"another hash's pointer": {other.Pointer, buildcache.ErrDamaged},
	} {
		f.Write(entrytest.PointerKey(entry.Ref), c.data)
		if _, err := f.Install(entry.Ref); !errors.Is(err, c.want) {
			f.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}

	f.Resign(entry, func(m *buildcache.Manifest) { m.Requires = []string{"future"} })
	if _, err := f.Install(entry.Ref); !errors.Is(err, errors.ErrUnsupported) {
		f.Errorf("an unknown required feature: %v", err)
	}
	f.Resign(entry, func(m *buildcache.Manifest) { m.Withdrawn, m.Blobs = "miscompiled", nil })
	if _, err := f.Install(entry.Ref); err == nil || !strings.Contains(err.Error(), "miscompiled") {
		f.Errorf("a withdrawal: %v", err)
	}
	extended := append([]byte(`{"future":[1],`), signed.Payload[1:]...)
	signature, _ := f.Key.Sign(extended)
	f.Write(
		entrytest.PointerKey(entry.Ref),
		encode(layout.Pointer{Payload: extended, Signatures: []verify.Signature{signature}}),
	)
	if _, err := f.Install(entry.Ref); err != nil {
		f.Errorf("an unknown field: %v", err)
	}
}

func eitherRacingPushIsWhole(f entrytest.Fixture) {
	slow, fast := f.Tree("pkg@1", "slow"), f.Tree("pkg@1", "fast")
	ref := buildcache.RefOf(slow.Node)
	f.Through(entrytest.HookedStore{Store: f.Store, Before: func(key string) error {
		if key == entrytest.PointerKey(ref) {
			f.Publish(fast)
			if got, err := f.Install(ref); got != "fast" || err != nil {
				f.Errorf("between the pointers: %q, %v", got, err)
			}
		}
		return nil
	}}).Publish(slow)
	if got, err := f.Install(ref); got != "slow" || err != nil {
		f.Errorf("after both: %q, %v", got, err)
	}
}

// Each write in turn is the last that reaches the store, as after a kill.
func stoppedPushPublishesNothing(f entrytest.Fixture) {
	old := f.Publish(f.Tree("replaced@1", "old"))
	for allowed, finished := int64(0), false; !finished; allowed++ {
		added := f.Tree(fmt.Sprint("new@", allowed), "new")
		for _, pkg := range []buildcache.Package{added, f.Tree("replaced@1", "new")} {
			var writes atomic.Int64
			stopped := f.Through(entrytest.HookedStore{Store: f.Store, Before: func(string) error {
				if writes.Add(1) > allowed {
					return io.ErrClosedPipe
				}
				return nil
			}})
			stopped.Warn = nil
			_, pushErr := stopped.Push(f.Context(), pkg, f.Key, buildcache.Transfer{})
			got, err := f.Install(buildcache.RefOf(pkg.Node))
			listed, listErr := f.List(f.Context(), "", pkg.Node.Hash)
			f.Check(listErr)
			switch finished = pushErr == nil; {
			case finished && got == "new" && len(listed) == 1:
			case !finished && pkg.Node.Name == old.Name && got == "old":
			case !finished && pkg.Node.Name != old.Name && errors.Is(err, cache.ErrNotFound) && len(listed) == 0:
			default:
				f.Fatalf(
					"%s after %d writes: push %v; install %q, %v; listed %v",
					pkg.Node.Name,
					allowed,
					pushErr,
					got,
					err,
					listed,
				)
			}
		}
	}
}

func pushRepairsAndSupersedes(f entrytest.Fixture) {
	pkg := f.Tree("pkg@1", "content")
	entry := f.Publish(pkg)
	f.Check(f.Store.Delete(f.Context(), layout.BlobKey(entry.Blobs[buildcache.ArchiveBlob].Digest)))
	if err := entry.CheckPresent(
		f.Context(),
	); !errors.Is(err, buildcache.ErrDamaged) ||
		errors.Is(err, cache.ErrNotFound) {
		f.Errorf("a lost blob: %v", err)
	}
	revisions := []int{entry.Revision, f.Publish(pkg).Revision}
	f.Check(entry.CheckPresent(f.Context()))
	pkg.Supersede = true
	revisions = append(revisions, f.Publish(pkg).Revision, f.Publish(pkg).Revision)
	pkg.Supersede = false
	revisions = append(revisions, f.Publish(pkg).Revision)
	if !slices.Equal(revisions, []int{1, 1, 2, 3, 3}) {
		f.Errorf("revisions %v", revisions)
	}
}

func parallelPushesAreAllListed(f entrytest.Fixture) {
	var group sync.WaitGroup
	for i := range 16 {
		pkg := f.Tree(fmt.Sprintf("pkg%d@%d", i%3, i), "content")
		group.Go(func() {
			if _, err := f.Push(f.Context(), pkg, f.Key, buildcache.Transfer{}); err != nil {
				f.Error(err)
			}
		})
	}
	group.Wait()
	listed, err := f.List(f.Context(), "", "")
	indexed, indexErr := f.Place().ReadIndex(f.Context(), "")
	f.Check(err, indexErr)
	if len(listed) != 16 || len(indexed) != 16 {
		f.Errorf("%d listed and %d indexed, of 16", len(listed), len(indexed))
	}
}

func pushWaitsForPrune(f entrytest.Fixture) {
	pkg := f.Tree("pkg@1", "content")
	digest := f.Publish(pkg).Blobs[buildcache.ArchiveBlob].Digest
	expires := time.Now().Add(300 * time.Millisecond)
	f.Check(
		layout.PutJSON(
			f.Context(),
			f.Place(),
			layout.Folder+"deleting/"+digest.Hex()+layout.Suffix,
			layout.DeleteMarker{Expires: expires},
		),
	)
	leases := func() (n int) {
		for range f.Store.List(f.Context(), layout.Folder+"leases/") {
			n++
		}
		return n
	}
	f.Through(entrytest.HookedStore{Store: f.Store, Before: func(key string) error {
		if key == layout.BlobKey(digest) && (time.Now().Before(expires) || leases() != 1) {
			f.Error("the blob was written while a prune could delete it")
		}
		return nil
	}}).Publish(pkg)
	if leases() != 0 {
		f.Error("the lease was not given up")
	}
}

func newestMatchIsChosen(f entrytest.Fixture) {
	for _, text := range []string{
		"pkg@develop", "pkg@1.10 +a", "pkg@1.9 +a +b", "pkg@2.0rc1", "pkg@git.feature/x=1.0", "pkg-two@3",
	} {
		f.Publish(f.Tree(text, text))
	}
	last := f.Publish(f.Tree("pkg@1.10 ~a", "pkg@1.10 ~a"))
	for want, content := range map[string]string{
		"pkg": "pkg@1.10 ~a", "pkg+a": "pkg@1.10 +a", "pkg+b": "pkg@1.9 +a +b", "pkg@develop": "pkg@develop",
		"pkg@:1.1": "pkg@git.feature/x=1.0", "pkg+c": "",
		"/" + last.Hash: "pkg@1.10 ~a", "/" + last.Hash[:5]: "pkg@1.10 ~a",
	} {
		entry, err := buildcache.Set{f.Cache}.Newest(f.Context(), spec.MustParse(want), acceptAll)
		if content == "" && errors.Is(err, cache.ErrNotFound) {
			continue
		}
		f.Check(err)
		if got, err := f.Install(entry.Ref); got != content || err != nil {
			f.Errorf("%s gave %q, %v; want %q", want, got, err, content)
		}
	}
}

func TestWebServerIsListedByTheIndexHoweverManyEntriesShareAName(t *testing.T) {
	dir := t.TempDir()
	f := entrytest.New(t, dir)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	store, err := cache.Open(server.URL, cache.Options{})
	f.Check(err)
	web := f.Through(store)

	f.Publish(f.Tree("pkg@0", "first"))
	for i := range layout.ShardLimit {
		node := &spec.Node{Name: "pkg", Version: spec.MustVersion(fmt.Sprint("0.", i))}
		spec.HashNodes(node)
		f.Check(os.WriteFile(filepath.Join(dir, entrytest.PointerKey(buildcache.RefOf(node))), nil, 0o644))
	}
	f.Publish(f.Tree("pkg@1", "splits the index"))
	var indexWrites atomic.Int64
	last := f.Through(entrytest.HookedStore{Store: f.Store, Before: func(key string) error {
		if strings.HasPrefix(key, layout.IndexFolder) {
			indexWrites.Add(1)
		}
		return nil
	}}).Publish(f.Tree("pkg@2", "last"))
	if indexWrites.Load() != 1 {
		t.Errorf("one push wrote %d index files", indexWrites.Load())
	}
	if listed, err := web.List(t.Context(), "", ""); len(listed) != layout.ShardLimit+3 || err != nil {
		t.Errorf("%d listed: %v", len(listed), err)
	}
	for _, want := range []string{"pkg", "/" + last.Hash, "/" + last.Hash[:8]} {
		entry, err := buildcache.Set{web.Cache}.Newest(t.Context(), spec.MustParse(want), acceptAll)
		f.Check(err)
		if got, err := web.Install(entry.Ref); got != "last" || err != nil {
			t.Errorf("%s gave %q, %v", want, got, err)
		}
	}
}

func TestTooLongAPrefixIsRefusedFromThePointerAlone(t *testing.T) {
	dir := t.TempDir()
	f := entrytest.New(t, dir)
	pkg := f.Tree("pkg@1", "\x00")
	entry := f.Publish(pkg)
	f.Check(os.RemoveAll(filepath.Join(dir, layout.Folder, "blobs")))
	_, err := entry.Prepare(t.Context(), func(buildcache.Prefix) string { return pkg.Dir + "/x" })
	if misfit, ok := errors.AsType[*buildcache.FitError](err); !ok || misfit.Excess != 2 {
		t.Errorf("got %v; want an excess of 2", err)
	}
}

func FuzzOnlyTheSignedManifestIsOpened(f *testing.F) {
	key, err := verify.GenerateKey()
	if err != nil {
		f.Fatal(err)
	}
	ref := buildcache.Ref{Name: "zlib", Version: spec.MustVersion("1"), Hash: strings.Repeat("a", layout.HashLength)}
	f.Add(entrytest.Sign(&buildcache.Manifest{Kind: "rcache.entry.v1", Ref: ref, Withdrawn: "signed"}, key))
	f.Add(
		[]byte(`{"payload":"e30=","signatures":[null,{"keyid":"a","identity":{"issuer":"i"},"bundle":{},"later":1}]}`),
	)
	policy := verify.Policy{Trusted: []*verify.PublicKey{key.Public()}}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := buildcache.OpenPointer(data, ref, policy); err == nil && m.Withdrawn != "signed" {
			t.Errorf("opened %+v", m)
		}
		if p, err := layout.ParsePointer(data); err == nil {
			again, _ := p.Encode()
			if q, err := layout.ParsePointer(
				again,
			); err != nil || !bytes.Equal(p.Payload, q.Payload) ||
				len(p.Signatures) != len(q.Signatures) {
				t.Errorf("written back as %s: %v", again, err)
			}
		}
		if s, err := verify.ParseSignature(
			data,
			[]byte("never signed"),
			policy.Trusted,
		); err == nil &&
			s.Bundle == nil {
			t.Errorf("took %q for a key's signature", data)
		}
	})
}

func acceptAll(*buildcache.Manifest) error { return nil }
