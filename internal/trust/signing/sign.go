// Package signing has the commands that add, export and show the signatures of entries.
package signing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/parallel"
	"rcache/internal/plan"
	"rcache/internal/upkeep"
	"rcache/internal/workspace"
	"rcache/verify"
)

// entriesAtOnce is how many entries are read or signed at once.
const entriesAtOnce = 32

// Options say which entries of the first cache may be signed, beside those that specs name.
type Options struct {
	All    bool // every entry of the cache
	NoDeps bool // not what the named entries need to run

	SignedBy []string // public keys; if given, only what they signed
	Unsigned bool     // whatever the cache holds
}

// subjects opens the entries that args or the environment name, and then their
// dependencies as far as the caches have them. It returns all that it can open.
func subjects(
	ctx context.Context, w *workspace.Workspace, caches buildcache.Set, args []string, o Options,
) ([]*buildcache.Entry, error) {
	if o.All && (len(args) > 0 || w.Config.Environment != nil) {
		return nil, errors.New("--all takes no specs and no environment")
	}
	named, err := plan.Selection(w, args)
	if err != nil {
		return nil, err
	}
	if o.All {
		listed, err := caches.List(ctx, nil)
		if err != nil {
			return nil, err
		}
		if len(listed) == 0 {
			return nil, fmt.Errorf("no entries in %s", caches)
		}
		named.Refs = upkeep.Refs(listed)
	}
	if named.IsEmpty() {
		return nil, errors.New("name the packages, give an environment with -e, or take every entry with --all")
	}
	named.NoDeps = o.NoDeps || o.All
	named.BuildDeps = named.Nodes != nil
	named.Partial = true
	entries, err := maintain.Select(ctx, caches, named)
	return slices.DeleteFunc(entries, func(e *buildcache.Entry) bool {
		if e.IsForeign() {
			w.Progress().Notef("%s is in Spack's format, which has no sigstore signatures", e.Ref)
		}
		return e.IsForeign()
	}), err
}

// toSign opens the entries that a signer may vouch for: those that someone whom
// it trusts has signed. Otherwise whoever can write to a cache would have its key.
func toSign(
	ctx context.Context, w *workspace.Workspace, args []string, o Options, own ...*verify.PublicKey,
) ([]*buildcache.Entry, error) {
	c, err := firstCache(w)
	if err != nil {
		return nil, err
	}
	policy, err := o.policy(c.Policy, own)
	if err != nil {
		return nil, err
	}
	entries, err := subjects(ctx, w, buildcache.Set{workspace.WithPolicy(c, policy)}, args, o)
	if errors.Is(err, verify.ErrUnsigned) || errors.Is(err, verify.ErrUnknownKey) {
		err = fmt.Errorf("%w\nOnly what a trusted key has signed is taken: --signed-by names a builder's key, "+
			"and --unsigned takes whatever the cache holds", err)
	}
	return entries, err
}

// policy returns whose word a signer takes, given the cache's policy and the signer's own keys.
func (o Options) policy(ofCache verify.Policy, own []*verify.PublicKey) (verify.Policy, error) {
	policy := ofCache.AnySigner()
	if len(o.SignedBy) > 0 {
		policy = verify.Policy{Revoked: policy.Revoked}
	}
	if o.Unsigned {
		policy = verify.Policy{Trusted: policy.Keys(), Revoked: policy.Revoked}
	}
	policy.AllowUnsigned = o.Unsigned
	for _, ref := range o.SignedBy {
		keys, err := verify.LoadPublicKeys(ref)
		if err != nil {
			return policy, err
		}
		policy = policy.Accepting(keys...)
	}
	return policy.Accepting(own...), nil
}

func firstCache(w *workspace.Workspace) (*buildcache.Cache, error) {
	if len(w.Options.Caches) > 1 {
		return nil, errors.New("signatures are kept in one cache; give --cache once")
	}
	return w.OpenCache(w.CacheLocations()[0])
}

// A Result is an entry that has a signer's signature.
type Result struct {
	buildcache.Ref
	Manifest verify.Digest `json:"manifest"`
	Signer   verify.KeyID  `json:"signer"`
	Fresh    bool          `json:"fresh"` // false if it had it already
}

// Sign adds the signature of key, or of the home's key, to entries of the first cache.
// It signs all that it may, and then reports the rest.
func Sign(ctx context.Context, w *workspace.Workspace, args []string, key string, o Options) ([]Result, error) {
	signer, err := w.Keyring().Signer(key, false)
	if err != nil {
		return nil, err
	}
	entries, refused := toSign(ctx, w, args, o, signer.Public())
	signed, errs := parallel.Attempt(entriesAtOnce, entries, func(e *buildcache.Entry) (*buildcache.Entry, error) {
		return maintain.Sign(ctx, e, signer)
	})
	var results []Result
	var faults []error
	for i, e := range signed {
		if errs[i] == nil {
			results = append(results, Result{e.Ref, verify.Sum(e.Payload()), signer.Public().ID(), e != entries[i]})
		} else if !slices.ContainsFunc(faults, func(known error) bool { return known.Error() == errs[i].Error() }) {
			faults = append(faults, errs[i])
		}
	}
	err = errors.Join(refused, errors.Join(faults...))
	if err == nil && len(results) == 0 {
		err = errors.New("nothing was signed; `rcache copy` converts entries from Spack's format, and signs them")
	}
	return results, err
}
