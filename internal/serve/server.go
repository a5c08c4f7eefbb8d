// Package serve is a read-only HTTP front for a binary cache and a source
// mirror, with a page for people. One URL serves as --cache and as --mirror.
package serve

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/front"
	"rcache/cache"
)

// Options say what is served. Cache or Mirror may be nil.
type Options struct {
	Cache  *buildcache.Cache
	Mirror cache.Store

	// What they lack is taken from these, if set, and kept.
	UpstreamCache, UpstreamMirror cache.Store
	// FetchSource, if set, is the last resort for a key that Mirror lacks. It
	// stores the file there, or fails with cache.ErrNotFound.
	FetchSource func(ctx context.Context, key string) error

	// Readers, if set, returns who may read a package. One that is restricted is served only if Private is set.
	Readers func(pkg string) cache.Readers
	Private bool

	Warn func(error)
}

// A Server is an [http.Handler].
type Server struct {
	options  Options
	routes   http.Handler
	binaries *binaries
	sources  *sources
	metrics  *metrics
	warn     func(error)
}

// pagePolicy lets the page load nothing but its own files.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
	"img-src data:; base-uri 'none'"

//go:embed page
var pageFiles embed.FS

// New returns a server. What it does in the background ends with ctx.
func New(ctx context.Context, o Options) *Server {
	s := &Server{options: o, metrics: newMetrics(), warn: o.Warn}
	if o.Cache != nil {
		s.binaries = newBinaries(s.newShelf(ctx, o.Cache.Store, o.UpstreamCache), o.Cache.Policy)
		s.binaries.readers = o.Readers
	}
	if o.Mirror != nil {
		s.sources = &sources{shelf: s.newShelf(ctx, o.Mirror, o.UpstreamMirror), fetch: o.FetchSource}
	}
	mux := http.NewServeMux()
	files := map[string]string{"/{$}": "index.html", "/-/page.js": "page.js", "/-/page.css": "page.css"}
	for pattern, name := range files {
		mux.Handle("GET "+pattern, s.route("page", func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Content-Security-Policy", pagePolicy)
			http.ServeFileFS(w, r, pageFiles, "page/"+name)
			return nil
		}))
	}
	mux.Handle("GET /-/packages", s.route("page", s.servePackages))
	mux.Handle("GET /-/entries", s.route("page", s.serveEntries))
	mux.Handle("GET /metrics", s.route("metrics", s.serveMetrics))
	binaries := s.route("cache", s.serveBinary)
	sources := s.route("mirror", s.serveSource)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		if inCache(keyOf(r)) {
			binaries(w, r)
		} else {
			sources(w, r)
		}
	})
	s.routes = mux
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Serve answers on listener until ctx ends, and then lets transfers end for a few seconds.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(warnings(s.warn), "", 0),
	}
	if s.binaries != nil && s.binaries.upstream == nil {
		s.binaries.catalog.look() // so that the first visitor need not wait for the listing
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // clients resume what is cut off
	return server.Close()
}

type warnings func(error)

func (warn warnings) Write(line []byte) (int, error) {
	warn(errors.New(strings.TrimSpace(string(line))))
	return len(line), nil
}

func keyOf(r *http.Request) string { return strings.TrimPrefix(r.URL.Path, "/") }

// inCache also lets through Spack's layouts, which a cache may hold beside its own.
func inCache(key string) bool {
	top, _, _ := strings.Cut(key, "/")
	return front.OwnsKey(key) || top == "v3" || top == "blobs" || top == "build_cache"
}

// isPlain keeps out hidden files, such as those of unfinished writes.
func isPlain(key string) bool {
	return fs.ValidPath(key) && strings.Contains(key, "/") && !strings.Contains("/"+key, "/.")
}

func (s *Server) serveBinary(w http.ResponseWriter, r *http.Request) error {
	if s.binaries == nil || !isPlain(keyOf(r)) {
		return cache.ErrNotFound
	}
	if err := s.options.checkOpen(keyOf(r), s.options.Cache.Store, s.options.UpstreamCache); err != nil {
		return err
	}
	return s.binaries.serve(w, r, keyOf(r))
}

func (s *Server) serveSource(w http.ResponseWriter, r *http.Request) error {
	if s.sources == nil || !isPlain(keyOf(r)) {
		return cache.ErrNotFound
	}
	if err := s.options.checkOpen(keyOf(r), s.options.Mirror, s.options.UpstreamMirror); err != nil {
		return err
	}
	return s.sources.serve(w, r, keyOf(r))
}

// A badRequest is told to the client. Other errors name places that are not its business.
type badRequest struct{ error }

// route counts the requests of a handler, which returns an error only if it has written nothing.
func (s *Server) route(area string, handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(plain http.ResponseWriter, r *http.Request) {
		w, done := s.metrics.observe(area, plain)
		defer done()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		err := handle(w, r)
		bad, isBad := errors.AsType[badRequest](err)
		switch {
		case err == nil:
		case isBad:
			http.Error(w, bad.Error(), http.StatusBadRequest)
		case errors.Is(err, cache.ErrNotFound), errors.Is(err, cache.ErrInvalidKey):
			http.Error(w, "not found", http.StatusNotFound)
		case errors.Is(err, errRestricted):
			http.Error(w, err.Error(), http.StatusForbidden)
		case r.Context().Err() != nil:
			w.WriteHeader(statusClientGone)
		default:
			s.warn(fmt.Errorf("%q: %w", r.URL.Path, err))
			http.Error(w, "the server could not read its store; its messages say why", http.StatusBadGateway)
		}
	}
}
