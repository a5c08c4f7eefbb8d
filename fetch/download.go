package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"rcache/cache"
	"rcache/internal/httpx"
	"rcache/verify"
)

// A location is one place that may have a file.
type location struct {
	name   string // without secrets
	mirror string // the mirror that holds it, if one does
	// server is zero for a store, which needs no retries or has its own.
	server httpx.Server
	// open starts to read at offset, or at 0 if the place cannot skip.
	open func(ctx context.Context, offset int64) (*reply, error)
}

// A reply is a file being read.
type reply struct {
	io.ReadCloser
	offset   int64  // where in the file the body starts
	total    int64  // the size of the whole file, or 0 if it is not known
	redirect string // the URL that answered, without secrets, if it is not the one asked
}

type mirror struct {
	name  string
	find  func(key string) location
	store cache.Store // nil on a web or FTP server
}

func (m mirror) locate(key string) location {
	at := m.find(key)
	at.mirror = m.name
	return at
}

func (f *Fetcher) openMirror(m Mirror) (mirror, error) {
	ofStore := func(name string, store cache.Store) mirror {
		return mirror{name, func(key string) location { return inStore(store, key) }, store}
	}
	if m.Store != nil {
		return ofStore(m.Store.Location(""), m.Store), nil
	}
	scheme, _, _ := strings.Cut(m.URL, "://")
	if scheme != "http" && scheme != "https" && scheme != "ftp" {
		store, err := cache.Open(m.URL, f.storeOptions(m.S3))
		return ofStore(Redact(m.URL), store), err
	}
	base, err := parseURL(m.URL)
	return mirror{Redact(m.URL), func(key string) location {
		return f.onServer(below(base, key), base, credentials{trusted: true})
	}, nil}, err
}

// locate returns the location of an upstream URL.
func (f *Fetcher) locate(address string, creds credentials) (location, error) {
	u, err := parseURL(address)
	if err != nil {
		return location{}, err
	}
	var root, key string
	switch u.Scheme {
	case "http", "https", "ftp":
		return f.onServer(u, &url.URL{Scheme: u.Scheme, Host: u.Host}, creds), nil
	case "file":
		root, key = path.Split(strings.TrimPrefix(u.Host, "localhost") + u.Path)
	case "s3":
		root, key = "s3://"+u.Host, strings.TrimPrefix(u.Path, "/")
	default:
		return location{}, errors.New("only file:, http:, https:, ftp: and s3: URLs can be downloaded")
	}
	store, err := cache.Open(root, f.storeOptions(cache.S3Options{}))
	if err != nil {
		return location{}, err
	}
	return inStore(store, key), nil
}

func (f *Fetcher) storeOptions(s3 cache.S3Options) cache.Options {
	return cache.Options{
		S3:           s3,
		Certificates: f.opts.Certificates,
		InsecureTLS:  f.opts.InsecureTLS,
		IdleTimeout:  f.opts.IdleTimeout,
	}
}

// below returns the URL of key in the folder base, with its login and query.
func below(base *url.URL, key string) *url.URL {
	u := *base
	u.Path = path.Join("/", u.Path, key)
	u.RawPath = ""
	return &u
}

// onServer returns the location of u, which lies under root: a mirror, or the top of an upstream site.
func (f *Fetcher) onServer(u, root *url.URL, creds credentials) location {
	openURL := f.openHTTP
	if u.Scheme == "ftp" {
		openURL = f.openFTP
	}
	probe := func(ctx context.Context) error {
		body, err := openURL(ctx, below(root, httpx.ProbeName), creds, 0)
		if err != nil {
			return err
		}
		return body.Close()
	}
	server := httpx.Server{Host: u.Host, Root: root.Scheme + "://" + root.Host + root.Path, Probe: probe}
	open := func(ctx context.Context, offset int64) (*reply, error) { return openURL(ctx, u, creds, offset) }
	return location{name: Redact(u.String()), server: server, open: open}
}

// retry runs the tries of one transfer from a location.
func (f *Fetcher) retry(ctx context.Context, at location, try func(progress func()) error) error {
	if at.server.Host == "" {
		return try(func() {})
	}
	release, err := f.hosts.acquire(ctx, at.server.Host)
	if err != nil {
		return err
	}
	defer release()
	return at.server.RetrySteps(ctx, try)
}

func inStore(store cache.Store, key string) location {
	return location{name: store.Location(key), open: func(ctx context.Context, offset int64) (*reply, error) {
		body, err := store.Get(ctx, key, offset, cache.ToEnd)
		if errors.Is(err, cache.ErrNotFound) {
			err = cache.ErrNotFound // The attempt names the place.
		}
		return &reply{ReadCloser: body, offset: offset}, err
	}}
}

var errMalformedURL = errors.New("the URL is malformed")

// parseURL is url.Parse with errors that do not repeat the URL, which may hold a password.
func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return nil, errMalformedURL
	}
	return u, nil
}

func isLocal(address string) bool {
	return strings.HasPrefix(address, "file:") || strings.HasPrefix(address, "/")
}

// download fills part from a location and checks its digest. It goes on for as
// long as each try gets further than the last.
func (f *Fetcher) download(ctx context.Context, part *partial, at location) error {
	if err := part.usable(ctx); err != nil {
		return err
	}
	inherited := part.size() > 0
	furthest := part.size()
	return f.retry(ctx, at, func(progress func()) error {
		err := transfer(ctx, part, at)
		if inherited && errors.Is(err, ErrWrongContent) { // The bytes from elsewhere may be the wrong ones.
			inherited = false
			furthest = 0
			err = transfer(ctx, part, at)
		}
		if part.broken != nil {
			return part.broken
		}
		if part.size() > furthest && !part.want.IsZero() {
			furthest = part.size()
			progress()
		}
		return err
	})
}

func transfer(ctx context.Context, part *partial, at location) error {
	if part.want.IsZero() {
		part.reset() // Nothing would tell if two pieces did not belong together.
	}
	body, err := at.open(ctx, part.size())
	if err != nil {
		return err
	}
	defer body.Close()
	if body.offset == 0 {
		part.reset()
	}
	part.total = body.total
	_, err = io.Copy(part, body)
	switch {
	case err != nil || part.size() < body.total:
		err = httpx.Passing(shortRead(part.size(), body.total, err))
	case !part.want.IsZero():
		if mismatch, ok := errors.AsType[*verify.MismatchError](part.hasher.Check(part.want)); ok {
			err = wrongDigest(mismatch)
			part.reset()
		}
	}
	return body.explain(err)
}

// explain adds to err the URL that answered in the end.
func (r *reply) explain(err error) error {
	if err == nil || r.redirect == "" {
		return err
	}
	return fmt.Errorf("redirected to %s: %w", r.redirect, err)
}

func shortRead(got, total int64, cause error) error {
	count := fmt.Sprint(got)
	if total > 0 {
		count += fmt.Sprint(" of ", total)
	}
	if cause == nil {
		cause = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("%w: the transfer ended after %s bytes: %w", ErrShortRead, count, cause)
}
