package trust

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/verify"
)

// An OfferedKey is a public key that a Spack cache holds.
type OfferedKey struct {
	Fingerprint verify.KeyID `json:"fingerprint"`
	Owner       string       `json:"owner,omitempty"` // as the key claims
	Cache       string       `json:"cache"`
	Trusted     bool         `json:"trusted"`

	key *verify.PublicKey
}

// Fetch returns the keys that the caches offer. Given fingerprints, it trusts
// those keys and returns them alone. It fails if there is none to return.
func (k Keyring) Fetch(ctx context.Context, caches buildcache.Set, fingerprints []string) ([]OfferedKey, error) {
	offered, err := offeredKeys(ctx, caches)
	if err != nil || len(fingerprints) == 0 {
		return offered, err
	}
	var chosen []OfferedKey
	var keys []*verify.PublicKey
	for _, text := range fingerprints {
		want, isWhole := verify.ParseFingerprint(text)
		if !isWhole {
			return nil, fmt.Errorf("%q is not a fingerprint; give all 40 digits, as a shorter id can be forged", text)
		}
		i := slices.IndexFunc(offered, func(o OfferedKey) bool { return o.Fingerprint == want })
		if i < 0 {
			return nil, fmt.Errorf("no key in %s has the fingerprint %s", caches, strings.ToUpper(string(want)))
		}
		offered[i].Trusted = true
		chosen = append(chosen, offered[i])
		keys = append(keys, offered[i].key)
	}
	return chosen, k.Trust(keys...)
}

func offeredKeys(ctx context.Context, caches buildcache.Set) ([]OfferedKey, error) {
	var offered []OfferedKey
	for _, c := range caches {
		keys, err := spackcache.OfferedKeys(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			isKey := func(known *verify.PublicKey) bool { return known.ID() == key.ID() }
			trusted := slices.ContainsFunc(c.Policy.Keys(), isKey)
			offered = append(offered, OfferedKey{key.Fingerprint(), key.Owner(), c.String(), trusted, key})
		}
	}
	if len(offered) == 0 {
		return nil, fmt.Errorf("no OpenPGP key in %s; get the public key from whoever signs, "+
			"and run `rcache key trust FILE`", caches)
	}
	return offered, nil
}
