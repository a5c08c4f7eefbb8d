package cache

import "golang.org/x/sync/singleflight"

// A landmark is an object that a store is known to have; see [Options].
type landmark struct {
	key    string
	probes singleflight.Group
}

// proves runs a probe of the landmark for a read of key that was denied. Reads
// that are denied together share one, but no verdict is kept: access may end.
func (l *landmark) proves(key string, probe func(landmark string) bool) bool {
	if l.key == "" || l.key == key {
		return false
	}
	verdict, _, _ := l.probes.Do("", func() (any, error) { return probe(l.key), nil })
	return verdict.(bool)
}
