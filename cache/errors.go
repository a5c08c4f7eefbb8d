package cache

import "errors"

// The kinds of failure that callers tell apart with [errors.Is].
var (
	ErrNotFound    = errors.New("not found")
	ErrDenied      = errors.New("access denied")
	ErrReadOnly    = errors.New("the store is read-only")
	ErrUnreachable = errors.New("unreachable") // a later try may work
	ErrNoListing   = errors.New("the store cannot be listed")
	ErrInvalidKey  = errors.New("the key is not a plain relative path")
	ErrTooLarge    = errors.New("the object is too large")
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
