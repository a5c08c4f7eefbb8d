package serve

import (
	"errors"

	"rcache/buildcache/front"
	"rcache/cache"
)

// errRestricted is the answer for what only some users may read. The server has
// no login, so it would hand that to anyone who reaches its port.
var errRestricted = errors.New("its permissions restrict who may read it")

// checkOpen refuses an object that one of the stores keeps to some readers. It also refuses the
// entries of a restricted package, as their archives may be older than that, or in a remote store.
func (o Options) checkOpen(key string, stores ...cache.Store) error {
	if o.Private {
		return nil
	}
	if ref, isPointer := front.RefOfKey(key); isPointer && o.Readers != nil && o.Readers(ref.Name).Restricted() {
		return errRestricted
	}
	for _, store := range stores {
		if cache.ReadersOf(store, key).Restricted() {
			return errRestricted
		}
	}
	return nil
}
