package buildcache

import (
	"errors"
	"fmt"
	"strings"

	"rcache/cache"
)

var (
	// ErrDamaged marks an entry whose stored objects are not what was pushed.
	ErrDamaged = errors.New("the entry is damaged")
	// ErrOtherInputs marks two builds that were made from different inputs, where only one set of inputs will do.
	ErrOtherInputs = errors.New("a hash names one set of inputs")
)

func damaged(cause error) error {
	return fmt.Errorf("%w: %w; repair it by pushing or building it again", ErrDamaged, cause)
}

// An EntryError says which object of which entry is at fault.
type EntryError struct {
	Ref      Ref
	Location string
	Err      error
}

func (e *EntryError) Error() string {
	if _, namesLocation := errors.AsType[*cache.Error](e.Err); namesLocation {
		return fmt.Sprintf("%s: %v", e.Ref, e.Err)
	}
	return fmt.Sprintf("%s: %s: %v", e.Ref, e.Location, e.Err)
}

// Unwrap returns the cause.
func (e *EntryError) Unwrap() error { return e.Err }

// A MissingError reports packages that no cache has. It matches cache.ErrNotFound.
type MissingError struct {
	Wanted []string
	Caches Set
	Passed []error // why entries that came close will not do

	unnamed int // further ones that were passed over
}

func (e *MissingError) Error() string {
	text := fmt.Sprintf("no entry for %s in %s", strings.Join(e.Wanted, ", "), e.Caches)
	for _, reason := range e.Passed {
		text += "\n  " + reason.Error()
	}
	if e.unnamed > 0 {
		text += fmt.Sprintf("\n  and %d more", e.unnamed)
	}
	return text
}

// Is reports whether target is cache.ErrNotFound.
func (e *MissingError) Is(target error) bool { return target == cache.ErrNotFound }

// pass notes why an entry will not do.
func (e *MissingError) pass(ref Ref, reason error) {
	const mostReasons = 10
	if len(e.Passed) == mostReasons {
		e.unnamed++
		return
	}
	e.Passed = append(e.Passed, fmt.Errorf("%s: %w", ref, reason))
}

// A BaseError reports an entry that a bundle holds only as a delta, which the receiver could not use.
// It matches [ErrDamaged], as another cache may have the entry whole.
type BaseError struct {
	Ref      Ref
	Location string // of the bundle
	Base     Ref
	Err      error // why the base did not serve; nil if there was none
}

var errNeedsWhole = errors.New("it must be copied to a cache before it can be used in this way")

func (e *BaseError) Error() string {
	text := fmt.Sprintf("%s: %s holds only its differences from %s", e.Ref, e.Location, e.Base)
	if e.Err == nil {
		return text + ", which is neither installed nor in a cache"
	}
	if errors.Is(e.Err, errNeedsWhole) {
		return text + ", and " + e.Err.Error()
	}
	return fmt.Sprintf("%s, and they do not apply: %v", text, e.Err)
}

// Is reports whether target is [ErrDamaged].
func (e *BaseError) Is(target error) bool { return target == ErrDamaged }

// A FitError reports an entry that cannot move to paths as long as those asked for.
type FitError struct {
	Ref    Ref
	Place  string // what has no room
	Excess int    // how much shorter the new paths must be
}

func (e *FitError) Error() string {
	return fmt.Sprintf("%s: the new prefix is %d characters too long for %s", e.Ref, e.Excess, e.Place)
}
