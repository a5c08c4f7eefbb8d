package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rcache/buildcache/spackcache"
	"rcache/internal/config"
	"rcache/verify"
)

// binaryMirrors lists the mirrors of mirrors.yaml that may hold binaries, but for those of a kind that rcache cannot read.
func (w *Workspace) binaryMirrors() []string {
	var locations []string
	for _, m := range w.Config.Mirrors {
		if m.Binary {
			if _, err := w.OpenStore(m.Fetch.URL); err == nil {
				locations = append(locations, m.Fetch.URL)
			}
		}
	}
	return locations
}

// mirrorPolicies has each `signed: false` of mirrors.yaml.
func (w *Workspace) mirrorPolicies() []config.Policy {
	var policies []config.Policy
	for _, m := range w.Config.Mirrors {
		if m.Unsigned {
			for _, url := range slices.Compact([]string{m.Fetch.URL, m.Push.URL}) {
				policies = append(policies, config.Policy{At: m.At, Cache: url, Unsigned: true})
			}
		}
	}
	return policies
}

// An OfferedKey is a public key that a Spack cache holds.
type OfferedKey struct {
	Fingerprint verify.KeyID `json:"fingerprint"`
	Owner       string       `json:"owner,omitempty"` // as the key claims
	Cache       string       `json:"cache"`
	Trusted     bool         `json:"trusted"`

	key *verify.PublicKey
}

// FetchKeys returns the keys that the caches offer. Given fingerprints, it trusts
// those keys and returns them alone. It fails if there is none to return.
func (w *Workspace) FetchKeys(ctx context.Context, fingerprints []string) ([]OfferedKey, error) {
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	var offered []OfferedKey
	for _, c := range caches {
		keys, err := spackcache.OfferedKeys(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			trusted := slices.ContainsFunc(c.Policy.Keys(), func(known *verify.PublicKey) bool { return known.ID() == key.ID() })
			offered = append(offered, OfferedKey{key.Fingerprint(), key.Owner(), c.String(), trusted, key})
		}
	}
	if len(offered) == 0 {
		return nil, fmt.Errorf("no OpenPGP key in %s; get the public key from whoever signs, and run `rcache key trust FILE`", caches)
	}
	if len(fingerprints) == 0 {
		return offered, nil
	}
	var chosen []OfferedKey
	var keys []*verify.PublicKey
	for _, text := range fingerprints {
		want, whole := verify.ParseFingerprint(text)
		i := slices.IndexFunc(offered, func(o OfferedKey) bool { return o.Fingerprint == want })
		if !whole {
			return nil, fmt.Errorf("%q is not a fingerprint; give all 40 digits, as a shorter id can be forged", text)
		} else if i < 0 {
			return nil, fmt.Errorf("no key in %s has the fingerprint %s", caches, strings.ToUpper(string(want)))
		}
		offered[i].Trusted = true
		chosen, keys = append(chosen, offered[i]), append(keys, offered[i].key)
	}
	return chosen, w.Keyring().Trust(keys...)
}
