package workspace

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/trust/secrets"
	"rcache/verify"
)

// PushOptions say where entries go, and who signs them.
type PushOptions struct {
	To       string // "" for the first cache
	Key      string // a file, env://VARIABLE or a KMS key; "" for the home's key
	Unsigned bool   // leave the signing to `rcache sign`
	Formats  buildcache.Formats
	Private  bool // as in [buildcache.Publisher]; the home's own cache always is

	// Batch is as in [buildcache.Publisher].
	Batch bool
	// KeyOptional opens a publisher without a signer if the home has no key that will do, and makes none.
	KeyOptional bool
}

// Publisher opens the cache to push to, among the others that are read with it.
//
// Whoever signs with a key trusts it, so all those caches do. What it has signed in the
// publisher's own cache counts there, although other readers may ask for more signers.
func (w *Workspace) Publisher(o PushOptions, others []string) (*buildcache.Publisher, error) {
	if o.Unsigned && o.Key != "" {
		return nil, errors.New("--unsigned and --key contradict each other; give one of them")
	}
	to := cmp.Or(o.To, w.CacheLocations()[0])
	store, err := w.OpenStore(to)
	if err != nil {
		return nil, err
	}
	isHome := w.IsHomeCache(&buildcache.Cache{Store: store})
	signer, err := w.signerFor(o, isHome)
	if err != nil {
		return nil, err
	}
	var own []*verify.PublicKey
	if signer != nil {
		own = append(own, signer.Public())
	}
	caches, err := w.OpenCaches(append(slices.Clip(others), to), own...)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(caches, func(c *buildcache.Cache) bool { return c.String() == store.Location("") })
	caches[i] = WithPolicy(caches[i], caches[i].Policy.Accepting(own...))
	isPrivate := o.Private || isHome
	unpublished := w.secretPlaces(o.Key)
	if !isPrivate {
		unpublished.Licenses = w.Config.LicenseDir // builds may read those, and installers copy them
	}
	screen := secrets.New(unpublished)
	return &buildcache.Publisher{
		Cache:        caches[i],
		Others:       caches,
		Formats:      o.Formats,
		Signer:       signer,
		Unsigned:     o.Unsigned,
		Private:      isPrivate,
		Readers:      w.Config.Readers,
		Screen:       screen.CheckTree,
		ScreenRecord: screen.CheckRecord,
		Batch:        o.Batch,
	}, nil
}

// Secrets returns this user's keys and credentials, with the keys that a command was given.
func (w *Workspace) Secrets(keys ...string) *secrets.Set { return secrets.New(w.secretPlaces(keys...)) }

func (w *Workspace) secretPlaces(keys ...string) secrets.Options {
	settings := []string{filepath.Join(w.Home.Config, "rcache.yaml")}
	for _, scope := range w.Options.Scopes {
		settings = append(settings, filepath.Join(scope, "mirrors.yaml"))
	}
	return secrets.Options{Folder: w.Home.Keys, Keys: keys, Settings: settings}
}

func (w *Workspace) signerFor(o PushOptions, isHome bool) (verify.Signer, error) {
	switch {
	case o.Unsigned:
		return nil, nil
	case o.KeyOptional && o.Key == "":
		signer, _ := w.Keyring().Signer("", isHome) // whoever needs it opens the publisher again, and is told
		return signer, nil
	case isHome && o.Key == "":
		return w.Keyring().SignerForHome(w.progress)
	}
	return w.Keyring().Signer(o.Key, false)
}
