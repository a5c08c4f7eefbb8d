package stdlib

import py "rcache/internal/python/interp"

// Lacks returns the name for which v is the stand-in, if it came from [Missing].
func Lacks(v py.Value) (name string, ok bool) {
	m, ok := v.(missing)
	return string(m), ok
}
