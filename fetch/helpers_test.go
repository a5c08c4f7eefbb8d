package fetch_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"rcache/fetch"
	"rcache/internal/testenv"
	"rcache/verify"
)

// content is long enough to cut, and differs all along.
func content() string {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func download(body string, urls ...string) fetch.Source {
	return fetch.Source{
		Kind:      fetch.Download,
		Name:      "pkg/pkg-1",
		URLs:      urls,
		Digest:    verify.Sum([]byte(body)).Hex(),
		Extension: "tar.gz",
	}
}

// A site is a fetcher with a download cache of its own.
type site struct {
	*fetch.Fetcher
	cache    string
	mu       sync.Mutex
	warnings string
}

func newSite(t *testing.T, opts fetch.Options) *site {
	s := &site{cache: opts.CacheDir}
	if s.cache == "" {
		s.cache = t.TempDir()
	}
	opts.CacheDir, opts.Warn = s.cache, func(fault error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings += fault.Error() + "\n"
	}
	s.Fetcher = testenv.Must(fetch.New(opts))
	return s
}

func (s *site) wantBody(t *testing.T, src fetch.Source, want string) {
	t.Helper()
	name, err := s.Get(t.Context(), src)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(testenv.Must(os.ReadFile(name))); got != want {
		t.Fatalf("got %d bytes, want %d", len(got), len(want))
	}
}

func (s *site) wantError(t *testing.T, src fetch.Source, parts ...string) string {
	t.Helper()
	_, err := s.Get(t.Context(), src)
	if err == nil {
		t.Fatal("the fetch succeeded")
	}
	wantParts(t, err.Error(), parts...)
	return err.Error()
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func filesIn(dir string) (names []string) {
	testenv.Must(0, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name[len(dir)+1:])
		}
		return err
	}))
	return names
}

func writeFile(name, text string) {
	testenv.Must(0, os.MkdirAll(filepath.Dir(name), 0o755))
	testenv.Must(0, os.WriteFile(name, []byte(text), 0o644))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func redirect(url string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, url, http.StatusFound) }
}
