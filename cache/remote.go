package cache

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"rcache/internal/parallel"
)

const (
	dialTimeout = 15 * time.Second
	// A transfer may take any time, but not this long without moving a byte.
	idleTimeout = time.Minute

	longestRetryAfter = 30 // seconds
)

func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: dialTimeout}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleConn{conn}, nil
		},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     idleTimeout / 2,
		TLSHandshakeTimeout: dialTimeout,
		DisableCompression:  true, // an object's bytes must arrive as they are stored
		WriteBufferSize:     64 << 10,
	}
}

// patientTransport holds back a refusal for as long as its Retry-After header
// asks, so that the next try is not too soon.
type patientTransport struct{ http.RoundTripper }

func (t patientTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return resp, err
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil && seconds <= longestRetryAfter {
		_ = parallel.Sleep(req.Context(), time.Duration(seconds)*time.Second) // the answer stands either way
	}
	return resp, nil
}

// idleConn fails once no byte has moved either way for idleTimeout.
type idleConn struct{ net.Conn }

func (c idleConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout)) // Read reports a closed connection
	return c.Conn.Read(p)
}

func (c idleConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout)) // as in Read
	return c.Conn.Write(p)
}

// statusKind sorts an HTTP status into a kind of error, or nil.
func statusKind(status int) error {
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return ErrDenied
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return ErrUnreachable
	}
	if status >= 499 && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage {
		return ErrUnreachable
	}
	return nil
}

// transportError describes a request or a transfer that got no whole answer.
func transportError(ctx context.Context, op, location string, err error) error {
	if ctx.Err() != nil {
		return &Error{op, location, nil, ctx.Err()}
	}
	if source, ok := errors.AsType[sourceError](err); ok {
		return &Error{op, location, nil, source.error}
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // its URL may be a signed one
	}
	dns, _ := errors.AsType[*net.DNSError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	if badCertificate || errors.Is(err, http.ErrSchemeMismatch) || (dns != nil && dns.IsNotFound) {
		err = finalError{err}
	}
	return &Error{op, location, ErrUnreachable, err}
}

// rangeHeader returns the Range header for a part of an object, or "" for all.
// HTTP has no empty range, so that asks for one byte.
func rangeHeader(offset, length int64) string {
	switch {
	case length >= 0:
		return fmt.Sprintf("bytes=%d-%d", offset, offset+max(length, 1)-1)
	case offset > 0:
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return ""
}

// A body is the answer to a GET.
type body struct {
	io.ReadCloser
	ctx      context.Context
	location string
	version  string // changes when the object is replaced
}

// newBody returns the wanted range of a response, also from a server that
// ignored the Range header.
func newBody(ctx context.Context, location string, r io.ReadCloser, header http.Header, offset, length int64) (io.ReadCloser, error) {
	b := &body{r, ctx, location, header.Get("ETag") + header.Get("Last-Modified")}
	switch served := header.Get("Content-Range"); {
	case served == "":
		if _, err := io.CopyN(io.Discard, b, offset); err != nil && !errors.Is(err, io.EOF) {
			r.Close()
			return nil, err
		}
	case !strings.HasPrefix(served, fmt.Sprintf("bytes %d-", offset)):
		r.Close()
		return nil, &Error{"read", location, nil, fmt.Errorf("asked for the bytes from %d, but the server sent %q", offset, served)}
	}
	b.ReadCloser = limit(r, length)
	return b, nil
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		// Flattened, since callers take io.ErrUnexpectedEOF for a short object.
		err = transportError(b.ctx, "read", b.location, errors.New("the transfer broke off: "+err.Error()))
	}
	return n, err
}
