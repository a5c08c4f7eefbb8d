package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// A location is one place that may have a file.
type location struct {
	name string // without secrets
	host string // "" for this machine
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
	name   string
	locate func(key string) location
}

func (f *Fetcher) openMirror(m Mirror) (mirror, error) {
	scheme, _, _ := strings.Cut(m.URL, "://")
	if scheme != "http" && scheme != "https" && scheme != "ftp" {
		store, err := cache.Open(m.URL, cache.Options{S3: m.S3})
		return mirror{Redact(m.URL), func(key string) location { return inStore(store, key) }}, err
	}
	base, err := parseURL(m.URL)
	return mirror{Redact(m.URL), func(key string) location {
		u := *base
		u.Path, u.RawPath = path.Join("/", u.Path, key), ""
		return f.onServer(&u, credentials{trusted: true})
	}}, err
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
		return f.onServer(u, creds), nil
	case "file":
		root, key = path.Split(strings.TrimPrefix(u.Host, "localhost") + u.Path)
	case "s3":
		root, key = "s3://"+u.Host, strings.TrimPrefix(u.Path, "/")
	default:
		return location{}, errors.New("only file:, http:, https:, ftp: and s3: URLs can be downloaded")
	}
	store, err := cache.Open(root, cache.Options{})
	if err != nil {
		return location{}, err
	}
	return inStore(store, key), nil
}

func (f *Fetcher) onServer(u *url.URL, creds credentials) location {
	return location{Redact(u.String()), u.Host, func(ctx context.Context, offset int64) (*reply, error) {
		if u.Scheme == "ftp" {
			return f.openFTP(ctx, u, creds, offset)
		}
		return f.openHTTP(ctx, u, creds, offset)
	}}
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

// parseURL is url.Parse with errors that do not repeat the URL, which may hold a password.
func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	return u, nil
}

func isLocal(address string) bool {
	return strings.HasPrefix(address, "file:") || strings.HasPrefix(address, "/")
}

const (
	// maxStalls is how many tries in a row may bring no new byte.
	maxStalls  = 3
	retryPause = 200 * time.Millisecond
)

// download fills part from a location and checks its digest. It goes on for as
// long as each try gets further than the last.
func (f *Fetcher) download(ctx context.Context, part *partial, at location) error {
	if err := cmp.Or(ctx.Err(), part.broken); err != nil {
		return err
	}
	release, err := f.hosts.acquire(ctx, at.host)
	if err != nil {
		return err
	}
	defer release()
	inherited := part.size() > 0
	for stalls, furthest := 0, part.size(); ; {
		err := transfer(ctx, part, at)
		if errors.Is(err, ErrWrongContent) {
			part.reset()
			if inherited { // The bytes from elsewhere may be the wrong ones.
				inherited, furthest = false, 0
				continue
			}
		}
		f.hosts.note(at.host, err)
		if _, again := errors.AsType[passing](err); !again || part.broken != nil {
			return err
		}
		if part.size() > furthest && !part.want.IsZero() {
			stalls, furthest = 0, part.size()
		} else if stalls++; stalls == maxStalls {
			return err
		}
		if err := parallel.Sleep(ctx, time.Duration(stalls*stalls)*retryPause); err != nil {
			return err
		}
	}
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
		err = passing{shortRead(part.size(), body.total, err)}
	case !part.want.IsZero():
		if mismatch, ok := errors.AsType[*verify.MismatchError](part.hasher.Check(part.want)); ok {
			err = wrongDigest(mismatch)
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
	return fmt.Errorf("%w: the transfer ended after %s bytes: %w", ErrShortRead, count, cmp.Or(cause, io.ErrUnexpectedEOF))
}

// hosts limits the transfers from each host, and remembers those that do not answer.
type hosts struct {
	limit int
	mu    sync.Mutex
	state map[string]*host
}

type host struct {
	slots     chan struct{}
	downUntil time.Time
	cause     error
}

func newHost(limit int) *host { return &host{slots: make(chan struct{}, limit)} }

// downFor is how long a host is passed over after a connection to it timed out.
const downFor = time.Minute

func (hs *hosts) acquire(ctx context.Context, name string) (release func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	hs.mu.Lock()
	h := hs.state[name]
	if h == nil {
		h = newHost(hs.limit)
		hs.state[name] = h
	}
	hs.mu.Unlock()
	select {
	case h.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if time.Now().Before(h.downUntil) {
		<-h.slots
		return nil, h.cause
	}
	return func() { <-h.slots }, nil
}

func (hs *hosts) note(name string, err error) {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && op.Timeout() && name != "" {
		hs.mu.Lock()
		defer hs.mu.Unlock()
		hs.state[name].downUntil, hs.state[name].cause = time.Now().Add(downFor), err
	}
}

// dial returns a connection that fails once it has been idle for too long.
func (f *Fetcher) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: f.opts.IdleTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return idleConn{conn, f.opts.IdleTimeout}, nil
}

type idleConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write also extends the deadline of a Read that is waiting for the answer.
func (c idleConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
