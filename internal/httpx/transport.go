// Package httpx is how rcache talks to servers: one transport, one policy for
// trying again, and one way to give up on a server. Stores and downloads share it.
package httpx

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"rcache/internal/parallel"
)

const (
	// UserAgent names this program to servers.
	UserAgent = "rcache"
	// MaxRedirects ends a loop of redirects.
	MaxRedirects = 20

	defaultDialTimeout = 15 * time.Second
	defaultIdleTimeout = time.Minute
	longestRetryAfter  = 30 * time.Second
	maxIdleConnections = 64 // to one host
)

// Options configure connections. The zero value is ready to use.
type Options struct {
	// Authorities is a PEM file that is trusted in place of the system's authorities.
	Authorities string
	// Certificates is a PEM file, or a folder of them, that is trusted as well.
	Certificates string
	// InsecureTLS accepts any certificate.
	InsecureTLS bool
	// IdleTimeout ends a connection, or the try to make one, that makes no progress.
	IdleTimeout time.Duration
	// ConnectionsPerHost limits the connections to one host. Zero sets no limit.
	ConnectionsPerHost int
}

// transports holds a *transport for each Options, so that all stores of a
// process share their connections and read certificates once.
var transports sync.Map

// Transport returns the process's transport for these options. It reads no file before its first request.
func (o Options) Transport() http.RoundTripper {
	shared, _ := transports.LoadOrStore(o, &transport{opts: o})
	return shared.(*transport)
}

// Client returns a client that follows redirects, but takes no login to another scheme, host or port.
func (o Options) Client() *http.Client {
	return &http.Client{Transport: o.Transport(), CheckRedirect: keepSecretsAtOrigin}
}

// keepSecretsAtOrigin is stricter than net/http, which ignores scheme and port.
func keepSecretsAtOrigin(req *http.Request, via []*http.Request) error {
	if len(via) >= MaxRedirects {
		return Final(errors.New("too many redirects"))
	}
	req.Header.Del("Referer")
	first := via[0].URL
	if req.URL.Scheme != first.Scheme || req.URL.Host != first.Host {
		req.Header.Del("Authorization")
	}
	return nil
}

type transport struct {
	opts Options

	prepared       sync.Once
	usual, patient *http.Transport
	badAuthorities error
}

func (t *transport) prepare() {
	config := &tls.Config{InsecureSkipVerify: t.opts.InsecureTLS} //nolint:gosec // Only if the user asks.
	config.RootCAs, t.badAuthorities = t.opts.trustedAuthorities()
	t.usual = t.opts.connectionPool(config)
	t.patient = t.usual
	if t.opts.idleTimeout() < defaultIdleTimeout {
		slower := t.opts
		slower.IdleTimeout = defaultIdleTimeout
		t.patient = slower.connectionPool(config)
	}
}

func (o Options) connectionPool(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         o.Dial,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: o.dialTimeout(),
		MaxConnsPerHost:     o.ConnectionsPerHost,
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     o.idleTimeout() / 2,
		WriteBufferSize:     64 << 10,
		// Servers label a tar.gz as gzip-encoded, and decoding it would change its digest.
		DisableCompression: true,
	}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.prepared.Do(t.prepare)
	if err := t.checkScheme(req.URL.Scheme); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	pool := t.usual
	if req.Context().Value(patienceKey{}) != nil {
		pool = t.patient
	}
	resp, err := pool.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// The refusal is held back here because the S3 and registry clients drop its headers.
	if pause := retryAfter(resp); pause > 0 {
		_ = parallel.Sleep(req.Context(), pause) // The answer stands either way.
	}
	return resp, nil
}

func (t *transport) checkScheme(scheme string) error {
	switch {
	case scheme != "http" && scheme != "https":
		return Final(fmt.Errorf("a web server cannot redirect to a %s: URL", scheme))
	case scheme == "https" && t.badAuthorities != nil:
		return Misconfigured(fmt.Errorf("reading certificates: %w", t.badAuthorities))
	}
	return nil
}

// retryAfter returns how long a server that refuses a request wants to be left alone.
func retryAfter(resp *http.Response) time.Duration {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	pause := time.Duration(seconds) * time.Second
	if err != nil || pause > longestRetryAfter {
		return 0
	}
	return pause
}

type patienceKey struct{}

// Patiently returns a context whose requests wait at least a minute for an
// answer, as a server may be silent for long while it stores a large upload.
func Patiently(ctx context.Context) context.Context {
	return context.WithValue(ctx, patienceKey{}, true)
}

// Discard closes a response. It reads a short body first, so that the connection can serve again.
func Discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	resp.Body.Close()
}

func (o Options) dialTimeout() time.Duration { return cmp.Or(o.IdleTimeout, defaultDialTimeout) }
func (o Options) idleTimeout() time.Duration { return cmp.Or(o.IdleTimeout, defaultIdleTimeout) }

// Dial returns a connection that fails once no byte has moved either way for the idle timeout.
func (o Options) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: o.dialTimeout()}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return idleConn{conn, o.idleTimeout()}, nil
}

type idleConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleConn) Read(p []byte) (int, error) {
	c.extendDeadline()
	return c.Conn.Read(p)
}

// Write also extends the deadline of a Read that is waiting for the answer.
func (c idleConn) Write(p []byte) (int, error) {
	c.extendDeadline()
	return c.Conn.Write(p)
}

func (c idleConn) extendDeadline() {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // The Read or Write reports a closed connection.
}
