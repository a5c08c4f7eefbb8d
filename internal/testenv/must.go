package testenv

import "errors"

// Must returns value, and panics on an error. It keeps the set-up of a test short.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A Failer is a test, or one case of a property test.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

// Check ends the test if any of the steps of its set-up has failed.
func Check(t Failer, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
