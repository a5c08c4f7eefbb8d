package serve

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/verify"
)

func start(t testing.TB, o Options) string {
	o.Warn = func(error) {}
	server := httptest.NewServer(New(t.Context(), o))
	t.Cleanup(server.Close)
	return server.URL
}

func newDir(t testing.TB) *cache.Dir { return testenv.Must(cache.OpenDir(t.TempDir())) }

func open(url string) cache.Store { return testenv.Must(cache.Open(url, cache.Options{})) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSource returns a download of several buffers, and its key in a mirror.
func newSource() (key string, data []byte) {
	data = make([]byte, 3*largestUnstreamed)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	hex := verify.Sum(data).Hex()
	return "_source-cache/archive/" + hex[:2] + "/" + hex + ".tar.gz", data
}

// upstreamOf serves data at every key, through a proxy that counts.
func upstreamOf(t *testing.T, content func() io.ReadSeeker) *testenv.Proxy {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		http.ServeContent(w, r, "", time.Time{}, content())
	}))
	t.Cleanup(server.Close)
	return testenv.StartProxy(t, server.URL, testenv.Faults{})
}

func TestRangesOfEveryKindOfStore(t *testing.T) {
	key, data := newSource()
	dir := newDir(t)
	must(t, dir.Put(t.Context(), key, bytes.NewReader(data), int64(len(data))))
	remote := open(upstreamOf(t, func() io.ReadSeeker { return bytes.NewReader(data) }).URL)
	size := len(data)
	for ranges, want := range map[string][][]byte{
		"":                             {data},
		"bytes=0-0":                    {data[:1]},
		"bytes=2000000-2000009":        {data[2000000:2000010]},
		"bytes=5-":                     {data[5:]},
		"bytes=-7":                     {data[size-7:]},
		"bytes=100-199,50-149,-20":     {data[100:200], data[50:150], data[size-20:]},
		fmt.Sprint("bytes=9-", 2*size): {data[9:]},
	} {
		for name, o := range map[string]Options{
			"folder": {Mirror: dir},
			"remote": {Mirror: remote},
			"pulled": {Mirror: newDir(t), UpstreamMirror: remote},
		} {
			req := testenv.Must(http.NewRequest(http.MethodGet, start(t, o)+"/"+key, nil))
			req.Header.Set("Range", ranges)
			resp := testenv.Must(http.DefaultClient.Do(req))
			got, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			lacking := slices.ContainsFunc(want, func(part []byte) bool { return !bytes.Contains(got, part) })
			isPage := strings.Contains(resp.Header.Get("Content-Type"), "html")
			if err != nil || lacking || len(want) == 1 && len(got) != len(want[0]) || isPage {
				t.Errorf("%s, %q: %s, %d bytes, %v", name, ranges, resp.Status, len(got), err)
			}
			if o.UpstreamMirror != nil { // the fill must end before its folder is removed
				testenv.Must(cache.ReadAll(t.Context(), open(req.URL.Scheme+"://"+req.Host), key, int64(size)))
			}
		}
	}
}

// A gatedReader stops half way until its gate is closed.
type gatedReader struct {
	io.ReadSeeker
	gate <-chan struct{}
	read int
}

func (r *gatedReader) Read(p []byte) (int, error) {
	if r.read += len(p); r.read > 2*largestUnstreamed {
		<-r.gate
	}
	return r.ReadSeeker.Read(p)
}

func TestClientsShareOneDownloadWhileItRuns(t *testing.T) {
	key, data := newSource()
	gate := make(chan struct{})
	gated := func() io.ReadSeeker { return &gatedReader{ReadSeeker: bytes.NewReader(data), gate: gate} }
	upstream := upstreamOf(t, gated)
	dir := newDir(t)
	client := open(start(t, Options{Mirror: dir, UpstreamMirror: open(upstream.URL)}))
	var begun, ended sync.WaitGroup
	for range 8 {
		begun.Add(1)
		ended.Go(func() {
			body := testenv.Must(client.Get(t.Context(), key, 0, cache.ToEnd))
			defer body.Close()
			first := testenv.Must(io.ReadAll(io.LimitReader(body, largestUnstreamed)))
			begun.Done()
			if rest, err := io.ReadAll(body); !bytes.Equal(append(first, rest...), data) {
				t.Errorf("got other bytes, %v", err)
			}
		})
	}
	begun.Wait()
	if _, err := dir.Stat(t.Context(), key); !errors.Is(err, cache.ErrNotFound) {
		t.Errorf("half of it is stored: %v", err)
	}
	close(gate)
	ended.Wait()
	if kept, err := cache.ReadAll(t.Context(), dir, key, int64(len(data))); !bytes.Equal(kept, data) {
		t.Errorf("it was not kept: %v", err)
	}
	if requests := upstream.TakeRequests(); len(requests) != 2 {
		t.Errorf("upstream got %q", requests)
	}
}

func TestWrongBytesNeverArriveWhole(t *testing.T) {
	key, data := newSource()
	data[len(data)/2]++
	upstream := upstreamOf(t, func() io.ReadSeeker { return bytes.NewReader(data) })
	dir := newDir(t)
	url := start(t, Options{Mirror: dir, UpstreamMirror: open(upstream.URL)})
	for range 2 {
		resp := testenv.Must(http.Get(url + "/" + key))
		if _, err := io.ReadAll(resp.Body); err == nil && resp.StatusCode != http.StatusBadGateway {
			t.Errorf("the whole answer was %s", resp.Status)
		}
		resp.Body.Close()
	}
	for info := range dir.List(t.Context(), "") {
		t.Errorf("kept %v", info)
	}
	if requests := upstream.TakeRequests(); len(requests) != 2 {
		t.Errorf("upstream got %q", requests)
	}
}

func FuzzRequests(f *testing.F) {
	f.Add("/-/packages", "hdf5@1.14 +mpi /abc", "0")
	f.Add("/-/entries", "^zlib %gcc a=b", "-1")
	f.Add("/rcache/v1/index/packages/~2E.json", "", "")
	f.Add("/rcache/v1/hashes/aa/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.json", "", "")
	f.Add("/_source-cache/archive/ab/abab.tar.gz", "", "")
	options := Options{Cache: &buildcache.Cache{Store: newDir(f)}, Mirror: newDir(f), Warn: func(error) {}}
	server := New(f.Context(), options)
	f.Fuzz(func(t *testing.T, path, query, from string) {
		req := httptest.NewRequest(http.MethodGet, "/", nil)
		req.URL.Path, req.Form = path, map[string][]string{"q": {query}, "from": {from}, "package": {query}}
		answer := httptest.NewRecorder()
		if server.ServeHTTP(answer, req); answer.Code >= http.StatusInternalServerError {
			t.Errorf("status %d", answer.Code)
		}
	})
}

func TestOneBadObjectUpstreamHidesNoOther(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "bad") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, "content")
	}))
	defer upstream.Close()
	server := New(t.Context(), Options{Mirror: newDir(t), UpstreamMirror: open(upstream.URL), Warn: func(error) {}})
	for i, want := range []int{http.StatusBadGateway, http.StatusOK} {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, []string{"/pkg/bad", "/pkg/good"}[i], nil))
		if answer.Code != want {
			t.Errorf("request %d got the status %d, not %d", i, answer.Code, want)
		}
	}
}
