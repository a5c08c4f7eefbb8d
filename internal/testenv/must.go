package testenv

// Must returns value, and panics on an error. It keeps the set-up of a test short.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
