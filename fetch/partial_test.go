package fetch_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rcache/fetch"
	"rcache/internal/testenv"
)

// On another node, flock may succeed although a download holds it. Removing the lock's file has the same effect.
func TestTwoNodesShareADownloadCacheWithoutLocks(t *testing.T) {
	body := content()
	for _, keep := range []bool{true, false} {
		first := newSite(t, fetch.Options{})
		second := newSite(t, fetch.Options{CacheDir: first.cache})
		var requests atomic.Int32
		var src fetch.Source
		src = download(body, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) > 1 {
				http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
				return
			}
			// The second node does all of its work in the middle of the first one's transfer.
			fmt.Fprint(w, body[:1000])
			w.(http.Flusher).Flush()
			for _, name := range testenv.Must(filepath.Glob(first.cache + "/.partial/*")) {
				if filepath.Ext(name) == "" {
					os.Remove(name)
				}
			}
			wantWhole(t, second, src, keep, body)
			fmt.Fprint(w, body[1000:])
		}))
		wantWhole(t, first, src, keep, body)
		if left := filesIn(first.cache + "/.partial"); left != nil || first.warnings+second.warnings != "" {
			t.Errorf("left %q, and warned: %s%s", left, first.warnings, second.warnings)
		}
	}
}

func wantWhole(t *testing.T, s *site, src fetch.Source, keep bool, want string) {
	if keep {
		if _, err := s.Get(t.Context(), src); err != nil {
			t.Error(err)
		}
	}
	file, err := s.Open(t.Context(), src)
	if err != nil {
		t.Error(err)
		return
	}
	defer file.Close()
	if got, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size)); string(got) != want {
		t.Errorf("got %d of %d bytes, %v", len(got), len(want), err)
	}
}
