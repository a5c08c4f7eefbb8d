package buildcache

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

func TestListingBlobsSavesRequestsAndHidesNoLoss(t *testing.T) {
	server := testenv.StartMinIO(t)
	server.Setenv(t)
	proxy := testenv.StartProxy(t, server.Endpoint, testenv.Faults{})
	t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
	c := &Cache{Store: testenv.Must(cache.Open("s3://"+testenv.Bucket, cache.Options{}))}
	tree := t.TempDir()
	if err := os.WriteFile(filepath.Join(tree, "file"), []byte("content"), 0o666); err != nil {
		t.Fatal(err)
	}
	node := &spec.Node{Name: "zlib", Version: testenv.Must(spec.ParseVersion("1"))}
	entry := testenv.Must(
		c.Push(t.Context(), Package{Dir: tree, Node: node}, testenv.Must(verify.GenerateKey()), Transfer{}),
	).Entry
	check := func() error {
		return ownContent{}.checkPresent(t.Context(), entry, c.listBlobs(t.Context(), 500))
	}

	proxy.TakeRequests()
	if err, requests := check(), proxy.TakeRequests(); err != nil ||
		slices.ContainsFunc(requests, func(r string) bool { return strings.HasPrefix(r, "HEAD") }) {
		t.Fatalf("%v, after %q", err, requests)
	}
	archive := layout.BlobKey(entry.Blobs[ArchiveBlob].Digest)
	if err := errors.Join(c.place().Put(t.Context(), archive, []byte("cut")), check()); !errors.Is(err, ErrDamaged) {
		t.Errorf("a short archive: %v", err)
	}
	if err := errors.Join(c.Store.Delete(t.Context(), archive), check()); !errors.Is(err, ErrDamaged) {
		t.Errorf("a lost archive: %v", err)
	}
}
