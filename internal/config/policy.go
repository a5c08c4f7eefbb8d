package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"rcache/internal/recipe"
	"rcache/verify"
)

// A Policy is what one rcache.yaml says about the signatures in a cache.
type Policy struct {
	At    recipe.Pos
	Cache string // "" for each cache on which this file has no word of its own

	// At most one of Unsigned and Signers is set. With neither, any trusted key will do.
	Unsigned bool
	Signers  *Signers
}

// Signers lists who may sign, in place of all trusted keys.
type Signers struct {
	Keys        []string // files, folders or env://VARIABLE
	Identities  []Identity
	TrustedRoot string // sigstore's, for the identities
	Threshold   int
}

// An Identity is a keyless signer. It has a Subject or a Pattern for one.
type Identity struct {
	verify.Identity
	Pattern *regexp.Regexp
}

var signerKeys = []string{"keys", "identities", "trusted_root", "threshold"}

// policies returns one policy for each cache in a file, and last the file's general one.
func (r *reader) policies(file *value) []Policy {
	policies := each(r.oneOrMore(file.get("caches")), r.cachePolicy)
	if file.index("policy") < 0 {
		return policies
	}
	general := file.get("policy")
	r.only(general, signerKeys...)
	signers := r.signers(general)
	if signers == nil {
		r.fail(cmp.Or(general, file), "policy is empty; list the signers under keys or identities")
		return policies
	}
	return append(policies, Policy{At: general.pos, Signers: signers})
}

func (r *reader) cachePolicy(v *value) Policy {
	if v == nil {
		return Policy{}
	}
	p := Policy{At: v.pos}
	url := v
	if !v.is(scalar) {
		r.only(v, append([]string{"url", "signed"}, signerKeys...)...)
		url = r.need(v, "url")
		p.Unsigned = !r.boolean(v.get("signed"), true)
		p.Signers = r.signers(v)
	}
	p.Cache = r.location(url)
	if p.Cache == "" {
		r.fail(v, "the cache's URL is empty")
	}
	if p.Unsigned && p.Signers != nil {
		r.fail(v, "signed: false contradicts keys and identities; give one or the other")
	}
	return p
}

// signers returns nil if v has none of signerKeys. One that is there but empty
// is an error, as passing over it would trust more than was meant.
func (r *reader) signers(v *value) *Signers {
	given := false
	for _, key := range signerKeys {
		given = given || v.index(key) >= 0
		if v.index(key) >= 0 && v.get(key) == nil {
			r.fail(v, "%s is empty", key)
		}
	}
	if !given {
		return nil
	}
	s := &Signers{
		Keys:        each(r.oneOrMore(v.get("keys")), r.keyLocation),
		Identities:  each(r.list(v.get("identities")), r.identity),
		TrustedRoot: r.path(v.get("trusted_root")), Threshold: 1,
	}
	if threshold := v.get("threshold"); threshold != nil {
		s.Threshold = r.number(threshold)
	}
	switch {
	case len(s.Keys)+len(s.Identities) == 0:
		r.fail(v, "list the signers under keys or identities")
	case s.Threshold < 1:
		r.fail(v.get("threshold"), "a threshold is 1 or more; signed: false accepts unsigned entries")
	case len(s.Identities) > 0 && s.TrustedRoot == "":
		r.fail(v, "identities need trusted_root, the file that names sigstore's authorities and logs")
	}
	return s
}

// keyLocation does not quote what it refuses, which may be a private key.
func (r *reader) keyLocation(v *value) string {
	if strings.Contains(r.text(v), "-----BEGIN") {
		r.fail(v, "give the key's file, not its text")
		return ""
	}
	path := r.path(v)
	if v != nil && !filepath.IsAbs(path) && !strings.HasPrefix(path, "env://") {
		r.fail(v, "expected a file or folder of public keys; `rcache key export --key KEY` writes one for a KMS key")
	}
	return path
}

func (r *reader) identity(v *value) Identity {
	if v == nil {
		return Identity{}
	}
	r.only(v, "issuer", "subject", "subject_regexp")
	id := Identity{Identity: verify.Identity{Issuer: r.text(r.need(v, "issuer")), Subject: r.text(v.get("subject"))}}
	pattern := r.text(v.get("subject_regexp"))
	if (pattern == "") == (id.Subject == "") {
		r.fail(v, "give either subject or subject_regexp")
	}
	if pattern != "" {
		// Compiled by itself first, so that a stray parenthesis cannot undo the anchors.
		if _, err := regexp.Compile(pattern); err != nil {
			r.fail(v.get("subject_regexp"), "%w", err)
			return id
		}
		id.Pattern, _ = regexp.Compile(`^(?:` + pattern + `)$`)
	}
	return id
}
