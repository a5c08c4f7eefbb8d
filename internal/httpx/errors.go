package httpx

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"

	"rcache/internal/text/redact"
)

// The kinds of failure that a server can cause. Package cache exports and explains them.
var (
	ErrNotFound      = errors.New("not found")
	ErrDenied        = errors.New("access denied")
	ErrUnreachable   = errors.New("unreachable")
	ErrMisconfigured = errors.New("misconfigured")
)

// Marks that only [Server.Retry] reads.
var (
	errFinal = errors.New("final")
	errStale = errors.New("stale")
)

// A markedError also matches its mark, but shows only the text of its cause.
type markedError struct {
	error
	mark error
}

func (e markedError) Unwrap() []error { return []error{e.error, e.mark} }

// Passing marks a failure as [ErrUnreachable], which another try may not meet.
func Passing(err error) error { return markedError{err, ErrUnreachable} }

// Final marks a failure that is not to be tried again, whatever its kind.
func Final(err error) error { return markedError{err, errFinal} }

// Stale marks a refusal that is no outage but deserves another try, as with renewed credentials.
func Stale(err error) error { return markedError{err, errStale} }

// Misconfigured marks a failure as [ErrMisconfigured].
func Misconfigured(err error) error { return markedError{err, ErrMisconfigured} }

// Curable reports whether another try may end otherwise than with err.
func Curable(err error) bool {
	if errors.Is(err, errFinal) {
		return false
	}
	return errors.Is(err, ErrUnreachable) || errors.Is(err, errStale)
}

// StatusKind sorts an HTTP status into a kind of failure, or nil.
func StatusKind(status int) error {
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return ErrDenied
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return ErrUnreachable
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return nil
	}
	if status >= 499 { // Some proxies answer 499 when they lose the server behind them.
		return ErrUnreachable
	}
	return nil
}

// NoAnswer describes the error of a request or a transfer that got no whole
// answer. The result names no URL, as that may hold a secret. It is
// [ErrUnreachable], unless it is [ErrMisconfigured].
func NoAnswer(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
		if asked, parseErr := url.Parse(failed.URL); parseErr == nil {
			err = silentHostError{err, asked.Host}
		}
	}
	err = redact.Error(err) // The error for a malformed redirect quotes its URL.
	switch {
	case errors.Is(err, ErrMisconfigured):
		return err
	case isLasting(err):
		return Final(Passing(err))
	}
	return Passing(err)
}

// A silentHostError remembers which host gave no answer. After a redirect, or on
// the way to credentials, that is another one than the store's.
type silentHostError struct {
	error
	host string
}

func (e silentHostError) Unwrap() error { return e.error }

// isLasting reports whether a connection failed for a reason that seconds do not cure.
func isLasting(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return true // The server refused the TLS handshake.
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return badCertificate || errors.Is(err, http.ErrSchemeMismatch)
}
