package main

import (
	"bytes"
	"cmp"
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

var besideProgram = flag.String("beside", "", "another rcache, which the benchmarks time by turns with this one")

// contenders returns the programs to time in a round, each with the suffix of its figures. Each is first in turn.
func contenders(own string, round int) []contender {
	all := []contender{{program: own}}
	if *besideProgram != "" {
		all = append(all, contender{program: *besideProgram, suffix: "-beside"})
	}
	if round%2 == 1 {
		slices.Reverse(all)
	}
	return all
}

type contender struct{ program, suffix string }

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
	hash     string            // of the built entry
	reused   map[string]string // by program: the hash that resolve must give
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
	return &largeCache{site: s, location: location, hash: template.Hash, reused: map[string]string{}}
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

// reuseFor makes sure that the cache has a build which a program reuses, as
// two releases may give one recipe other hashes.
func (c *largeCache) reuseFor(program string) {
	c.program = program
	built := stressLines(c.must("build", "--json", "--repo", "repo", "--cache", c.location, "crowded"))
	c.reused[program] = built[0].Hash
}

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
	switch command {
	case "push":
		want = `"crowded"`
	case "resolve":
		want = cmp.Or(c.reused[c.program], c.hash)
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
	own := s.program
	for _, command := range scaleCommands {
		b.Run(command, func(b *testing.B) {
			s.TB = b
			if command == "resolve" && *besideProgram != "" {
				caches["small"].reuseFor(*besideProgram)
				caches["large"].reuseFor(*besideProgram)
			}
			times := map[string][]float64{}
			for round := 0; b.Loop(); round++ {
				for _, who := range contenders(own, round) {
					s.program = who.program
					for size, c := range caches {
						start := time.Now()
						c.do(command)
						times[size+who.suffix] = append(times[size+who.suffix], time.Since(start).Seconds()*1000)
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times["large"])/median(times["small"]), "ratio")
			for _, who := range contenders(own, 0) {
				s.program = who.program
				for size, c := range caches {
					b.ReportMetric(median(times[size+who.suffix]), "ms-"+size+who.suffix)
					if counter != nil {
						b.ReportMetric(float64(c.countRequests(command, counter)), "requests-"+size+who.suffix)
					}
				}
			}
		})
	}
	s.TB = b
	for _, who := range contenders(own, 0) {
		s.program = who.program
		caches["large"].timePrunes("prune" + who.suffix)
	}
}

func median(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

// countRequests runs a command through a proxy.
func (c *largeCache) countRequests(command string, counter *testenv.Proxy) int {
	direct := c.env
	defer func() { c.env = direct }()
	c.env = append(slices.Clip(direct), "AWS_ENDPOINT_URL="+counter.URL)
	c.do(command)
	return len(counter.TakeRequests())
}

// timePrunes runs two prunes, once each: the first has nothing to remove, and the second a tenth.
func (c *largeCache) timePrunes(title string) {
	prune := func(rule ...string) {
		var before, after syscall.Rusage
		start, beforeErr := time.Now(), syscall.Getrusage(syscall.RUSAGE_CHILDREN, &before)
		removed := strings.Count(c.must(append([]string{"prune", c.location}, rule...)...), "\n")
		if err := errors.Join(beforeErr, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &after)); err != nil {
			c.Fatal(err)
		}
		used := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
		c.Logf("%s of %d entries: %v, and %v of CPU time", title, removed, time.Since(start), used)
	}
	prune("--older-than", "30d")
	var size int64
	store := testenv.Must(cache.Open(c.location, cache.Options{}))
	for info, err := range store.List(c.Context(), "rcache/v1/entries/") {
		size += testenv.Must(info, err).Size
	}
	prune("--max-size", fmt.Sprint(size/10*9, "B"))
}
