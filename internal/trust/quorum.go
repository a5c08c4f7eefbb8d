package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/config"
	"rcache/verify"
	"rcache/verify/keyless"
)

// Quorum reads the keys and the trusted root of a policy that lists its signers.
func Quorum(p config.Policy) (verify.Quorum, error) {
	q := verify.Quorum{Threshold: p.Signers.Threshold, Source: p.At.String()}
	listed, err := listedKeys(p)
	if err != nil {
		return q, err
	}
	for _, e := range listed {
		if !slices.ContainsFunc(q.Keys, func(k *verify.PublicKey) bool { return k.ID() == e.ID }) {
			q.Keys = append(q.Keys, e.key)
		}
	}
	if len(p.Signers.Identities) > 0 {
		authority, err := keyless.Load(p.Signers.TrustedRoot)
		if err != nil {
			return q, fmt.Errorf("%s: %w", p.At, err)
		}
		for _, who := range p.Signers.Identities {
			identity := verify.TrustedIdentity{Identity: who.Identity, Pattern: who.Pattern, Authority: authority}
			q.Identities = append(q.Identities, identity)
		}
	}
	if signers := len(q.Keys) + len(q.Identities); signers < q.Threshold {
		return q, fmt.Errorf("%s: no entry can meet a threshold of %d, as the different signers listed are %d",
			p.At, q.Threshold, signers)
	}
	return q, nil
}

func listedKeys(p config.Policy) (entries []Entry, err error) {
	for _, location := range p.Signers.Keys {
		files := []string{location}
		if info, err := os.Stat(location); err == nil && info.IsDir() {
			if files, err = filesIn("", files); err != nil {
				return nil, fmt.Errorf("%s: %w", p.At, err)
			}
			files = slices.DeleteFunc(files, func(file string) bool { return !holdsPublicKeys(file) })
		}
		for _, file := range files {
			keys, err := verify.LoadPublicKeys(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.At, err)
			}
			for _, key := range keys {
				entries = append(entries, Entry{ID: key.ID(), Status: Listed, File: file, key: key})
			}
		}
	}
	return entries, nil
}

func holdsPublicKeys(file string) bool {
	return slices.Contains([]string{".pub", ".pem", ".asc", ".gpg"}, filepath.Ext(file))
}

// ListWithPolicies is List and then the other signers that policies list. Of the
// identities, only those with an exact subject have an id.
func (k Keyring) ListWithPolicies() ([]Entry, error) {
	entries, err := k.List()
	if err != nil {
		return nil, err
	}
	for _, p := range k.Site.Policies {
		if p.Signers == nil {
			continue
		}
		listed, err := listedKeys(p)
		if err != nil {
			return nil, err
		}
		for _, who := range p.Signers.Identities {
			if who.Pattern == nil {
				listed = append(listed, Entry{ID: who.ID(), Status: Listed, File: p.At.File})
			}
		}
		for _, e := range listed {
			if !slices.ContainsFunc(entries, func(known Entry) bool { return known.ID == e.ID }) {
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}
