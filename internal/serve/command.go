package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/mirror"
	"rcache/internal/workspace"
)

// Settings say where to listen, and what to pull through.
type Settings struct {
	Listen                        string // HOST:PORT, or a port on loopback
	TLSCert, TLSKey               string
	UpstreamCache, UpstreamMirror string
	UpstreamSources               bool // the URLs of the recipes
	Private                       bool // serve restricted packages, and the home's own cache beyond loopback
}

// Run answers until ctx ends. It tells ready its URL once it listens.
func Run(ctx context.Context, w *workspace.Workspace, o Settings, ready func(url string) error) error {
	if len(w.Options.Caches) > 1 || len(w.Options.Mirrors) > 1 {
		return errors.New("serve takes one --cache and one --mirror; " +
			"put another behind them with --upstream-cache or --upstream-mirror")
	}
	if w.Options.Offline && o.UpstreamSources {
		return errors.New("--offline and --upstream-sources contradict each other; give one of them")
	}
	options := Options{Readers: w.Config.Readers, Private: o.Private, Warn: w.Progress().Warn}
	if err := openCache(ctx, w, o, &options); err != nil {
		return err
	}
	if err := openMirror(ctx, w, o, &options); err != nil {
		return err
	}
	address, err := o.address()
	if err != nil {
		return err
	}
	if c := options.Cache; c != nil && !o.Private && w.IsHomeCache(c) && !address.IP.IsLoopback() {
		return errors.New("the home's own cache may hold what its recipes forbid to redistribute; " +
			"to serve it beyond this machine, give --private")
	}
	listener, url, err := o.listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := ready(url); err != nil {
		return err
	}
	return New(ctx, options).Serve(ctx, listener)
}

const loopback = "127.0.0.1"

func (o Settings) address() (*net.TCPAddr, error) {
	text := o.Listen
	if !strings.Contains(text, ":") {
		text = loopback + ":" + text
	}
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, fmt.Errorf("--listen %s: give PORT or HOST:PORT: %w", o.Listen, err)
	}
	return address, nil
}

func (o Settings) listen(address *net.TCPAddr) (listener net.Listener, url string, err error) {
	var secure *tls.Config
	if o.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
		if err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, "", fmt.Errorf("%w; give --listen another port", err)
	}
	host, _, _ := net.SplitHostPort(o.Listen) // as given, since a certificate may name it
	if address.IP == nil || address.IP.IsUnspecified() {
		host, _ = os.Hostname()
	}
	url = "://" + net.JoinHostPort(cmp.Or(host, loopback), fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	if secure != nil {
		return tls.NewListener(listener, secure), "https" + url, nil
	}
	return listener, "http" + url, nil
}

// openCache takes the first cache, unless only a mirror was named.
func openCache(ctx context.Context, w *workspace.Workspace, o Settings, options *Options) error {
	if len(w.Options.Caches) == 0 && len(w.Options.Mirrors) > 0 && o.UpstreamCache == "" {
		return nil
	}
	c, err := w.OpenCache(w.CacheLocations()[0])
	if err != nil {
		return err
	}
	options.Cache = c
	w.Progress().Printf("serving the cache %s", c)
	if o.UpstreamCache != "" {
		if options.UpstreamCache, err = w.OpenStore(o.UpstreamCache); err != nil {
			return err
		}
		return (&buildcache.Publisher{Cache: c, Unsigned: true}).Check(ctx)
	}
	if w.IsHomeCache(c) {
		return nil // the first build makes it
	}
	return checkReadable(ctx, c.Store, buildcache.Landmark)
}

func openMirror(ctx context.Context, w *workspace.Workspace, o Settings, options *Options) (err error) {
	pulls := o.UpstreamMirror != "" || o.UpstreamSources
	if len(w.Options.Mirrors) == 0 {
		if pulls {
			return errors.New("name the mirror that keeps what is pulled, with --mirror")
		}
		return nil
	}
	if options.Mirror, err = w.OpenStore(w.Options.Mirrors[0]); err != nil {
		return err
	}
	w.Progress().Printf("serving the mirror %s", options.Mirror.Location(""))
	if o.UpstreamSources {
		if options.FetchSource, err = sourceFetcher(ctx, w, options.Mirror, o.Private); err != nil {
			return err
		}
	}
	if o.UpstreamMirror != "" {
		options.UpstreamMirror, err = w.OpenStore(o.UpstreamMirror)
	}
	if pulls {
		return err
	}
	return checkReadable(ctx, options.Mirror, "_source-cache/archive/any")
}

// checkReadable finds a misspelt folder or wrong credentials before a client does. The key need not exist.
func checkReadable(ctx context.Context, store cache.Store, key string) error {
	if _, isFolder := store.(*cache.Dir); isFolder {
		_, err := os.ReadDir(store.Location(""))
		return err
	}
	body, err := store.Get(ctx, key, 0, 0)
	if err == nil {
		return body.Close()
	}
	if errors.Is(err, cache.ErrNotFound) {
		return nil
	}
	return err
}

// sourceFetcher returns what adds to a mirror the file of any recipe, or of the environment, by its key.
func sourceFetcher(
	ctx context.Context, w *workspace.Workspace, store cache.Store, private bool,
) (func(context.Context, string) error, error) {
	plan, err := mirror.ForRequest(ctx, w, mirror.Request{All: true, Selection: mirror.Selection{SkipUnstable: true}})
	if err != nil {
		return nil, err
	}
	items := map[string]mirror.Item{}
	for _, item := range plan.Items {
		if paths, err := item.Source.Paths(); err == nil && item.Err == nil && item.Skip == "" {
			items[paths.Object] = item
		}
	}
	w.Progress().Printf("files that the recipes can supply: %d", len(items))
	options := w.FetchOptions()
	options.Mirrors = nil // one of them may be this very server
	// A client with the same home has locked the file that it asks for.
	options.CacheDir = filepath.Join(options.CacheDir, ".serve")
	fetcher, err := fetch.New(options)
	return func(ctx context.Context, key string) error {
		item, ok := items[key]
		if !ok {
			return cache.ErrNotFound
		}
		if !private && w.Config.Readers(item.Package).Restricted() {
			return errRestricted
		}
		to := mirror.New(w, store, fetcher)
		to.Private = private
		files, err := to.Create(ctx, &mirror.List{Items: []mirror.Item{item}})
		if err == nil {
			err = mirror.Faults(files)
		}
		if err != nil {
			return errors.New(err.Error()) // upstream's "not found" is a fault to report, not a miss
		}
		return nil
	}, err
}
