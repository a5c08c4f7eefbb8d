package serve

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
)

// TestPageTellsTheTruth takes a visitor's steps over each kind of store.
func TestPageTellsTheTruth(t *testing.T) {
	minio := testenv.StartMinIO(t)
	registry := testenv.StartRegistry(t, testenv.Deletions)
	b := startBrowser(t)
	minio.Setenv(t)
	locations := map[string]string{"Folder": t.TempDir(), "S3": "s3://" + testenv.Bucket, "OCI": registry.URL("site")}
	for name, location := range locations {
		t.Run(name, func(t *testing.T) {
			b.T = t
			s := newSite(t)
			s.cache.Store = open(location)
			hello := s.pushSamples()
			b.call("Page.navigate", parameters{"url": start(t, Options{Cache: s.cache})})
			b.awaitText("body", "Use this server")
			b.checkSearches(hello)
			b.checkCards(s)
		})
	}
}

// pushSamples returns the entry of hello.
func (s site) pushSamples() *spec.Node {
	must(s, os.Mkdir(filepath.Join(s.tree, "folder"), 0o777))
	mpi := func(isOn bool) spec.Variants { return spec.Variants{spec.BoolVariant("mpi", isOn)} }
	s.push(newNode("solver", "2", mpi(true)), "", s.key)
	yanked := s.push(newNode("solver", "1", mpi(false)), "", s.key)
	publisher := &buildcache.Publisher{Cache: s.cache, Signer: s.key}
	testenv.Must(publisher.Withdraw(s.Context(), buildcache.RefOf(yanked), "wrong sums"))
	s.push(newNode("rocblas", "6", spec.MustParse("amdgpu_target=gfx90a:xnack+").Variants), "", s.key)
	s.push(newNode("netcdf-c", "4", mpi(false)), "", s.key)
	s.push(newNode("netcdf-fortran", "4", mpi(true)), "", s.key)

	tuned := newNode("twin", "1", nil)
	tuned.Flags = spec.MustParse("cflags=-O3").Flags
	s.push(tuned, "", s.key)
	patched := newNode("twin", "1", nil)
	patched.Patches = []string{strings.Repeat("ab", 32)}
	s.push(patched, "", s.key)
	return s.push(newNode("hello", "1", nil, newNode("compiler-wrapper", "1", nil), yanked), "", s.key)
}

func (b *browser) checkSearches(hello *spec.Node) {
	b.search("solver")
	b.awaitText("article:nth-of-type(2) .tag.bad", "Withdrawn")
	b.awaitCount("article:nth-of-type(2) :is(.good, .command)", 0)
	b.await(`!document.querySelector("article:nth-of-type(2)").innerText.includes("Built")`)
	b.await(`document.querySelector("nav .count").innerText == "1"`)
	b.search("solver +mpi")
	b.awaitCount("article", 1)

	b.search("rocblas amdgpu_target=gfx90a:xnack+")
	b.awaitText("article", "xnack+")
	b.search("netcdf +mpi")
	b.awaitText("h2", "netcdf-fortran")
	b.awaitCount("nav li", 1)

	b.search("solver@@1")
	b.awaitText("#problem", "solver@@1")
	b.awaitCount("article", 0)
	b.search(hello.Hash[:7])
	b.awaitText("#found", "type /"+hello.Hash[:7])
}

func (b *browser) checkCards(s site) {
	b.search("twin")
	b.awaitText("article", "cflags=-O3", "abababa")

	b.search("hello")
	b.awaitText(".dependencies li", "compiler-wrapper@1 not in this cache", "solver@1 withdrawn")
	b.awaitCount(".dependencies a", 1)
	b.await(`/installed, 1 file\n/.test(details.innerText)`)
	b.awaitText(".trust", "key "+s.key.Public().ID().Short(), "rcache key trust")

	// Back leads from a search to the entry that was open before it.
	b.click(".dependencies a")
	b.awaitText("article", "wrong sums")
	b.search("rocblas")
	b.awaitText("h2", "rocblas")
	b.eval("history.back()")
	b.awaitText("article", "wrong sums")
}

func TestPageSaysWhatIsWrongAndTriesAgain(t *testing.T) {
	minio := testenv.StartMinIO(t)
	registry := testenv.StartRegistry(t)
	b := startBrowser(t)
	minio.Setenv(t)
	beforeS3 := testenv.StartProxy(t, minio.Endpoint, testenv.Faults{})
	t.Setenv("AWS_ENDPOINT_URL", beforeS3.URL)
	beforeRegistry := testenv.StartProxy(t, "http://"+registry.Host, testenv.Faults{})

	visit := func(store cache.Store) *testenv.Proxy {
		s := newSite(t)
		s.cache.Store = store
		s.push(newNode("hello", "1", nil), "", s.key)
		front := testenv.StartProxy(t, start(t, Options{Cache: s.cache}), testenv.Faults{})
		b.call("Page.navigate", parameters{"url": front.URL + "/#q=hello"})
		b.awaitText("article", front.URL)
		return front
	}
	// A search while something is broken shows a message and no cards. Once it is mended, the button brings them back.
	searches := 0
	expect := func(message string, mend func()) {
		t.Helper()
		searches++
		b.search("hello"[:2+searches%2])
		b.awaitText("#trouble", message)
		b.awaitCount("article, nav li", 0)
		mend()
		b.await(`(document.querySelector("#trouble:not([hidden]):not(.waiting) #retry")?.click(), trouble.hidden)`)
		b.awaitText("article", "hello/")
	}
	pause := func(p *testenv.Proxy) (resume func()) {
		resumed := make(chan struct{})
		p.Set(testenv.Faults{Intercept: func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			select {
			case <-resumed:
				server.ServeHTTP(w, r)
			case <-r.Context().Done():
			}
		}})
		return func() { close(resumed) }
	}

	folder := filepath.Join(t.TempDir(), "cache")
	front := visit(open(folder))
	front.Set(testenv.Faults{Resets: 1})
	expect("cannot be reached", func() { front.Set(testenv.Faults{}) })
	expect("Waiting for the server", pause(front))
	must(t, os.Rename(folder, folder+"-moved"))
	expect("could not read its store", func() { must(t, os.Rename(folder+"-moved", folder)) })

	for location, proxy := range map[string]*testenv.Proxy{
		"s3://" + testenv.Bucket: beforeS3, "oci+" + beforeRegistry.URL + "/site": beforeRegistry,
	} {
		visit(open(location))
		expect("Waiting for the server", pause(proxy))
		refuse := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadRequest) }
		proxy.Set(testenv.Faults{Intercept: refuse})
		b.search("/")
		b.search("hello ")
		b.awaitText("#trouble, article", "messages say why")
		b.awaitCount(".command", 0)
	}
}
