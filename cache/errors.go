package cache

import (
	"errors"

	"rcache/internal/httpx"
)

// The kinds of failure that callers tell apart with [errors.Is].
var (
	ErrNotFound   = httpx.ErrNotFound
	ErrDenied     = httpx.ErrDenied
	ErrReadOnly   = errors.New("the store is read-only")
	ErrFull       = errors.New("the store is full") // or over its quota
	ErrNoListing  = errors.New("the store cannot be listed")
	ErrInvalidKey = errors.New("the key is not a plain relative path")
	ErrTooLarge   = errors.New("the object is too large")

	// ErrUnreachable means that a later try may work. Once a server has failed
	// for some seconds and answers nothing else either, all stores of the process
	// give this error for it at once, for up to two minutes.
	ErrUnreachable = httpx.ErrUnreachable

	// ErrMisconfigured means that a store cannot be opened or logged in to as it
	// is configured. That is neither a miss nor an outage, so do not carry on
	// without the store. Credentials that a server rejects give ErrDenied as well.
	ErrMisconfigured = httpx.ErrMisconfigured
)

// An Error is a failed operation on a [Store].
type Error struct {
	Op       string // "read", "stat", "write", "list", "delete" or "link"
	Location string // without secrets
	Kind     error  // one of this package's Err values, or nil
	Err      error  // the cause, or nil if Kind says it all
}

func (e *Error) Error() string {
	text := e.Op + " " + e.Location
	for _, err := range e.Unwrap() {
		text += ": " + err.Error()
	}
	return text
}

// Unwrap returns the kind and the cause.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, err := range []error{e.Kind, e.Err} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}
