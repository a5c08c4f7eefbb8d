package cache_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rcache/cache"
)

// serve gives each request to handle with its number, counted from 1.
func serve(t *testing.T, handle func(n int32, w http.ResponseWriter, r *http.Request)) string {
	var count atomic.Int32
	counting := func(w http.ResponseWriter, r *http.Request) { handle(count.Add(1), w, r) }
	server := httptest.NewServer(http.HandlerFunc(counting))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWebServerServesADirectoryStore(t *testing.T) {
	dir := t.TempDir()
	const key = "gtk+/a b%20?x#y"
	must(t, put(t, open(t, dir), key, "0123456789"))
	for _, ranges := range []bool{true, false} {
		store := open(t, serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
			if !ranges {
				r.Header.Del("Range")
			}
			http.StripPrefix("/base", http.FileServer(http.Dir(dir))).ServeHTTP(w, r)
		})+"/base/")
		for span, want := range map[[2]int64]string{
			{0, cache.ToEnd}: "0123456789",
			{7, cache.ToEnd}: "789",
			{2, 3}:           "234",
			{2, 0}:           "",
			{8, 9}:           "89",
			{20, 1}:          "",
		} {
			r, err := store.Get(t.Context(), key, span[0], span[1])
			must(t, err)
			if got, err := io.ReadAll(r); string(got) != want || err != nil {
				t.Errorf("ranges %v: %v gave %q, %v", ranges, span, got, err)
			}
			r.Close()
		}
		if info, err := store.Stat(t.Context(), key); info.Size != 10 || info.ModTime.IsZero() {
			t.Errorf("stat gave %v, %v", info, err)
		}
		wantError(t, put(t, store, "x", ""), cache.ErrReadOnly, "/base/x")
		wantError(t, store.Delete(t.Context(), "x"), cache.ErrReadOnly, "/base/x")
		var listErr error
		for _, listErr = range store.List(t.Context(), "") {
			break
		}
		wantError(t, listErr, cache.ErrNoListing, "/base")
	}
}

func TestMissDenialAndOutageStayApart(t *testing.T) {
	kinds := map[int]error{
		404: cache.ErrNotFound,
		401: cache.ErrDenied,
		403: cache.ErrDenied,
		407: cache.ErrDenied,
		503: cache.ErrUnreachable,
	}
	for status, kind := range kinds {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			store := open(t, serve(t, func(n int32, w http.ResponseWriter, _ *http.Request) {
				if n > 1 && status != 503 {
					t.Error("a final answer was asked for again")
				}
				w.WriteHeader(status)
			}))
			_, err := read(t, store, "x")
			for _, other := range kinds {
				if errors.Is(err, other) != errors.Is(kind, other) {
					t.Errorf("got %v, want only %v", err, kind)
				}
			}
		})
	}
}

func TestBrokenReadResumes(t *testing.T) {
	text := strings.Repeat("0123456789", 100)
	// flaky answers 503 once, and then cuts each transfer after 150 bytes.
	flaky := func(etag func(n int32) string) cache.Store {
		return open(t, serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			w.Header().Set("ETag", etag(n))
			http.ServeContent(cutWriter{w, 150}, r, "", time.Time{}, strings.NewReader(text))
		}))
	}
	r, err := flaky(func(int32) string { return `"same"` }).Get(t.Context(), "x", 5, 990)
	must(t, err)
	defer r.Close()
	if got, err := io.ReadAll(r); string(got) != text[5:995] || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	_, err = read(t, flaky(func(n int32) string { return fmt.Sprintf(`"%d"`, n) }), "x")
	wantError(t, err, cache.ErrUnreachable, "was replaced")
}

type cutWriter struct {
	http.ResponseWriter
	most int
}

func (w cutWriter) Write(p []byte) (int, error) {
	return w.ResponseWriter.Write(p[:min(len(p), w.most)])
}

func TestSecretsDoNotFollowARedirect(t *testing.T) {
	other := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "seen:", r.Header.Get("Authorization"), r.Header.Get("Referer"), r.URL.RawQuery)
	})
	origin := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" || r.URL.RawQuery != "token=secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.Path == "/loop" {
			http.Redirect(w, r, r.RequestURI, http.StatusFound)
		} else {
			http.Redirect(w, r, other, http.StatusFound)
		}
	})
	store := open(t, strings.Replace(origin, "//", "//me:secret@", 1)+"?token=secret")
	if got, err := read(t, store, "x"); got != "seen:" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := read(t, store, "loop"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got error %v", err)
	}
}

func TestCompressedObjectsArriveAsStored(t *testing.T) {
	store := open(t, serve(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip") // as some servers label any .tar.gz
		fmt.Fprint(w, "as stored")
	}))
	if got, err := read(t, store, "x.tar.gz"); got != "as stored" {
		t.Errorf("got %q, %v", got, err)
	}
}
