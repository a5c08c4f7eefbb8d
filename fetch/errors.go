package fetch

import (
	"errors"
	"fmt"
	"strings"

	"rcache/verify"
)

// The kinds of failure that callers tell apart with errors.Is. A file that is
// simply absent gives cache.ErrNotFound.
var (
	ErrNoDigest     = errors.New("no digest to check it against")
	ErrWrongContent = errors.New("wrong content")
	ErrShortRead    = errors.New("short read")
	ErrOffline      = errors.New("not tried, as this run is offline")
)

// An Error says that no place had a good copy of a source.
type Error struct {
	Name     string
	Attempts []Attempt
	// Advice is what the recipe tells its users to do, if anything.
	Advice string
}

// An Attempt is one place that was tried.
type Attempt struct {
	Location string // without secrets
	Err      error
	mirror   string // the mirror that holds Location, if one does
}

func (a Attempt) String() string { return a.Location + ": " + a.Err.Error() }

func (e *Error) Error() string {
	lines := []string{"cannot fetch " + e.Name + ":"}
	for _, a := range e.Attempts {
		lines = append(lines, a.String())
	}
	switch {
	case e.Advice != "":
		lines = append(lines, e.Advice)
	case errors.Is(e, ErrWrongContent):
		lines = append(lines, "Nothing was kept. "+
			"Use a mirror that has the right file, or correct the recipe if you trust this one.")
	default:
		lines = append(lines, "Use a mirror that has the file, or try again where upstream can be reached.")
	}
	return strings.Join(lines, "\n  ")
}

// Unwrap returns the error of each attempt.
func (e *Error) Unwrap() []error {
	errs := make([]error, len(e.Attempts))
	for i, a := range e.Attempts {
		errs[i] = a.Err
	}
	return errs
}

func wrongDigest(m *verify.MismatchError) error {
	return fmt.Errorf("%w: the recipe's digest is %s, but these %d bytes have %s",
		ErrWrongContent, m.Want, m.Size, m.Got)
}
