package cache_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rcache/cache"
	"rcache/internal/testenv"
)

// forEachBackend runs test with a way to spell the location of a store on a server.
func forEachBackend(t *testing.T, test func(t *testing.T, locate func(server string) string)) {
	testenv.ClearAWS(t)
	dockerConfig(t, "{}")
	registry := strings.NewReplacer("https:", "oci:", "http:", "oci+http:")
	for name, locate := range map[string]func(string) string{
		"web":      func(server string) string { return server + "/cache" },
		"S3":       func(server string) string { return bucketURL + "?region=here&endpoint=" + server },
		"registry": func(server string) string { return registry.Replace(server) + "/cache" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, locate)
		})
	}
}

// serveTLS returns a server's URL and the file of its certificate.
func serveTLS(t *testing.T, handler http.HandlerFunc) (url, certificate string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	certificate = filepath.Join(t.TempDir(), "site.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	must(t, os.WriteFile(certificate, text, 0o600))
	return server.URL, certificate
}

func statWith(t *testing.T, location string, opts cache.Options) error {
	_, err := testenv.Must(cache.Open(location, opts)).Stat(t.Context(), "x")
	return err
}

func TestSiteCertificatesServeEveryBackend(t *testing.T) {
	forEachBackend(t, func(t *testing.T, locate func(string) string) {
		tokens, certificate := serveTLS(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"token": "granted"}`)
		})
		server, _ := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/v2/") && r.Header.Get("Authorization") != "Bearer granted" {
				w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer realm=%q", tokens))
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			w.WriteHeader(http.StatusNotFound)
		})
		for opts, want := range map[cache.Options]error{
			{}:                          cache.ErrUnreachable,
			{Certificates: certificate}: cache.ErrNotFound,
			{Certificates: filepath.Dir(certificate)}: cache.ErrNotFound,
			{InsecureTLS: true}:                       cache.ErrNotFound,
			{Certificates: certificate + ".absent"}:   cache.ErrMisconfigured,
		} {
			if err := statWith(t, locate(server), opts); !errors.Is(err, want) {
				t.Errorf("with %+v: got %v, want %v", opts, err, want)
			}
		}
	})
}

func TestIdleTimeoutServesEveryBackend(t *testing.T) {
	forEachBackend(t, func(t *testing.T, locate func(string) string) {
		server := serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
			if n > 1 {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			select {
			case <-r.Context().Done():
			case <-time.After(30 * time.Second):
				t.Error("the store is still waiting")
			}
		})
		wantError(t, statWith(t, locate(server), cache.Options{IdleTimeout: time.Second}), cache.ErrNotFound, "")
	})
}

func TestDeadServerIsGivenUpOnByAllStores(t *testing.T) {
	forEachBackend(t, func(t *testing.T, locate func(string) string) {
		var requests atomic.Int32
		location := locate(serve(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		}))
		wantError(t, statWith(t, location, cache.Options{}), cache.ErrUnreachable, "")
		requests.Store(0)
		_, err := read(t, open(t, location), "other")
		wantError(t, err, cache.ErrUnreachable, "not asked again")
		if _, typed := errors.AsType[*cache.Error](err); !typed || requests.Load() > 0 {
			t.Errorf("%d more requests gave a %T", requests.Load(), err)
		}
	})
}

func TestOneBadObjectIsNoOutage(t *testing.T) {
	forEachBackend(t, func(t *testing.T, locate func(string) string) {
		store := open(t, locate(serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/bad") {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			w.WriteHeader(http.StatusNotFound)
		})))
		_, err := read(t, store, "bad")
		wantError(t, err, cache.ErrUnreachable, "bad")
		_, err = read(t, store, "other")
		wantError(t, err, cache.ErrNotFound, "other")
	})
}
