package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

var scaleEntries = flag.Int("scale.entries", 100_000, "the size of BenchmarkLargeCache; a tenth share one name")

const crowdedRecipe = `class Crowded(Package):
    has_code = False
    version("1.0")

    def install(self, spec, prefix):
        touch(prefix.file)
`

// A largeCache has a built entry of the package "crowded" among made-up ones.
type largeCache struct {
	*site
	location string
	hash     string // of the built entry
	runs     int
}

// newLargeCache makes entries that are signed and can be installed. They share
// an archive, and each has a blob of its own. The other names have 100 each.
func newLargeCache(s *site, location string, entries, crowded int) *largeCache {
	s.write("repo/repo.yaml", []byte("repo: {namespace: demo}\n"))
	s.write("repo/packages/crowded/package.py", []byte(crowdedRecipe))
	s.write("data/file", []byte("content"))
	s.must("build", "--repo", "repo", "--cache", "template", "crowded")
	key := testenv.Must(verify.LoadPrivateKey(filepath.Join(s.dir, "home", "keys", "signing.key")))
	from := buildcache.Set{
		{
			Store:  testenv.Must(cache.OpenDir(filepath.Join(s.dir, "template"))),
			Policy: verify.Policy{Trusted: []*verify.PublicKey{key.Public()}},
		},
	}
	selection := maintain.Selection{Specs: []*spec.Spec{spec.MustParse("crowded")}}
	template := testenv.Must(maintain.Select(s.Context(), from, selection))[0]
	node := testenv.Must(template.Node(s.Context()))

	put := objectWriter(s.Context(), location)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range entries - 1 {
		group.Go(func() error {
			made := *node
			if made.Hash, made.Version = "", spec.MustVersion(fmt.Sprint("0.", i)); i >= crowded-1 {
				made.Name = fmt.Sprint("other", i/100)
			}
			spec.HashNodes(&made)
			e, note := madeUpEntry(template, &made, key)
			for _, o := range maintain.Objects(e) {
				if o.Role == "note" {
					o.Data = note
				}
				if o.Data != nil {
					if err := put(o.Key, o.Data); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		s.Fatal(err)
	}
	s.must("copy", "template", location)
	s.must("prune", location) // writes the index
	return &largeCache{site: s, location: location, hash: template.Hash}
}

// objectWriter fills a folder without waiting for the disk, with files that are a day old.
func objectWriter(ctx context.Context, location string) func(key string, data []byte) error {
	store := testenv.Must(cache.Open(location, cache.Options{}))
	yesterday := time.Now().Add(-24 * time.Hour)
	return func(key string, data []byte) error {
		if _, isFolder := store.(*cache.Dir); !isFolder {
			return store.Put(ctx, key, bytes.NewReader(data), int64(len(data)))
		}
		path := store.Location(key)
		return errors.Join(
			os.MkdirAll(filepath.Dir(path), 0o777),
			os.WriteFile(path, data, 0o666),
			os.Chtimes(path, yesterday, yesterday),
		)
	}
}

var graphEncoder = sync.OnceValue(func() *zstd.Encoder { return testenv.Must(zstd.NewWriter(nil)) })

func madeUpEntry(template *buildcache.Entry, node *spec.Node, key verify.Signer) (e *buildcache.Entry, note []byte) {
	graph, note := graphEncoder().EncodeAll(testenv.Must(json.Marshal(node)), nil), []byte(node.Hash)
	e = &buildcache.Entry{Manifest: template.Manifest}
	e.Ref, e.Blobs = buildcache.RefOf(node), maps.Clone(template.Blobs)
	e.Blobs[buildcache.SpecBlob] = buildcache.Blob{Digest: verify.Sum(graph), Size: int64(len(graph)), Data: graph}
	e.Blobs["note"] = buildcache.Blob{Digest: verify.Sum(note), Size: int64(len(note))}
	payload := testenv.Must(json.Marshal(e.Manifest))
	e.Pointer = testenv.Must(json.Marshal(struct {
		Payload    []byte             `json:"payload"`
		Signatures []verify.Signature `json:"signatures"`
	}{payload, []verify.Signature{testenv.Must(key.Sign(payload))}}))
	return e, note
}

var scaleCommands = []string{"push", "install-by-hash", "install-by-name", "list", "resolve"}

// do runs one of scaleCommands, and checks its answer.
func (c *largeCache) do(command string) {
	c.runs++
	root := filepath.Join(c.dir, "trees", c.hash, filepath.Base(c.location), strconv.Itoa(c.runs))
	args, want := map[string][]string{
		"push":            {"push", "--prefix", "data", fmt.Sprint("crowded@0.0.", c.runs)},
		"install-by-hash": {"install", "--root", root, "/" + c.hash},
		"install-by-name": {"install", "--root", root, "crowded"},
		"list":            {"list", "crowded"},
		"resolve":         {"resolve", "--repo", "repo", "crowded"},
	}[command], c.hash
	if command == "push" {
		want = `"crowded"`
	}
	if out := c.must(append(args, "--json", "--cache", c.location)...); !strings.Contains(out, want) {
		c.Fatalf("%s did not give %s:\n%.1000s", command, want, out)
	}
}

func TestRequestsDoNotGrowWithTheCache(t *testing.T) {
	server := testenv.StartMinIO(t)
	server.Setenv(t)
	s := newSite(t)
	s.env = append(s.env, server.Env()...)
	const overOnePage = 1100
	small := newLargeCache(s, "s3://"+testenv.Bucket+"/small", 100, 10)
	large := newLargeCache(s, "s3://"+testenv.Bucket+"/large", overOnePage+100, overOnePage)
	proxy := testenv.StartProxy(t, server.Endpoint, testenv.Faults{})
	s.env = append(s.env, "AWS_ENDPOINT_URL="+proxy.URL)
	compare := func(command string) {
		small.do(command)
		few := proxy.TakeRequests()
		large.do(command)
		if many := proxy.TakeRequests(); len(many) > len(few) || len(few) == 0 {
			t.Errorf(
				"%s in a small cache:\n%s\nand in a large one:\n%s",
				command,
				strings.Join(few, "\n"),
				strings.Join(many, "\n"),
			)
		}
	}
	compare("push")
	compare("install-by-hash")
	s.write("data/noise", noise("crowded", 200<<10)) // enough to look for the base of a delta
	compare("push")
}

// BenchmarkLargeCache times each command in a cache of 100 entries and in a large
// one, by turns. The times are medians, and ratio is large over small.
func BenchmarkLargeCache(b *testing.B) {
	b.Run("folder", func(b *testing.B) {
		s := newSite(b)
		benchmarkCaches(b, s, s.dir, nil)
	})
	b.Run("minio", func(b *testing.B) {
		server := testenv.StartMinIO(b)
		server.Setenv(b)
		s := newSite(b)
		s.env = append(s.env, server.Env()...)
		benchmarkCaches(b, s, "s3://"+testenv.Bucket, testenv.StartProxy(b, server.Endpoint, testenv.Faults{}))
	})
}

func benchmarkCaches(b *testing.B, s *site, base string, counter *testenv.Proxy) {
	caches := map[string]*largeCache{
		"small": newLargeCache(s, base+"/small", 100, 10),
		"large": newLargeCache(s, base+"/large", *scaleEntries, *scaleEntries/10),
	}
	for _, command := range scaleCommands {
		b.Run(command, func(b *testing.B) {
			s.TB = b
			times := map[string][]float64{}
			for b.Loop() {
				for size, c := range caches {
					start := time.Now()
					c.do(command)
					times[size] = append(times[size], time.Since(start).Seconds()*1000)
				}
			}
			median := func(size string) float64 { return slices.Sorted(slices.Values(times[size]))[len(times[size])/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median("large")/median("small"), "ratio")
			for size, c := range caches {
				if b.ReportMetric(median(size), "ms-"+size); counter != nil {
					direct := s.env
					s.env = append(slices.Clip(direct), "AWS_ENDPOINT_URL="+counter.URL)
					c.do(command)
					s.env = direct
					b.ReportMetric(float64(len(counter.TakeRequests())), "requests-"+size)
				}
			}
		})
	}
	// Each prune runs once: the first has nothing to remove, and the second a tenth.
	s.TB = b
	large := caches["large"]
	prune := func(rule ...string) {
		var before, after syscall.Rusage
		start, beforeErr := time.Now(), syscall.Getrusage(syscall.RUSAGE_CHILDREN, &before)
		removed := strings.Count(s.must(append([]string{"prune", large.location}, rule...)...), "\n")
		if err := errors.Join(beforeErr, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &after)); err != nil {
			b.Fatal(err)
		}
		used := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
		b.Logf("prune of %d entries: %v, and %v of CPU time", removed, time.Since(start), used)
	}
	prune("--older-than", "30d")
	var size int64
	store := testenv.Must(cache.Open(large.location, cache.Options{}))
	for info, err := range store.List(b.Context(), "rcache/v1/entries/") {
		size += testenv.Must(info, err).Size
	}
	prune("--max-size", fmt.Sprint(size/10*9, "B"))
}
