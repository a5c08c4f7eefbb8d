package workspace

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/internal/disk/limited"
	"rcache/internal/parallel"
	"rcache/verify"
)

// SignOptions say which entries of the first cache may be signed.
type SignOptions struct {
	Subjects
	SignedBy []string // public keys; if given, only what they signed
	Unsigned bool     // whatever the cache holds
}

// toSign opens the entries that a signer may vouch for: those that someone whom
// it trusts has signed. Otherwise whoever can write to a cache would have its key.
func (w *Workspace) toSign(ctx context.Context, args []string, o SignOptions, own ...*verify.PublicKey) ([]*buildcache.Entry, error) {
	c, err := w.firstCache()
	if err != nil {
		return nil, err
	}
	c.Policy = c.Policy.AnySigner()
	if len(o.SignedBy) > 0 {
		c.Policy = verify.Policy{Revoked: c.Policy.Revoked}
	}
	for _, ref := range o.SignedBy {
		keys, err := verify.LoadPublicKeys(ref)
		if err != nil {
			return nil, err
		}
		own = append(own, keys...)
	}
	if o.Unsigned {
		c.Policy = verify.Policy{Trusted: c.Policy.Keys(), Revoked: c.Policy.Revoked}
	}
	c.Policy = c.Policy.Accepting(own...)
	c.Policy.AllowUnsigned = o.Unsigned
	entries, err := w.subjects(ctx, buildcache.Set{c}, args, o.Subjects)
	if errors.Is(err, verify.ErrUnsigned) || errors.Is(err, verify.ErrUnknownKey) {
		err = fmt.Errorf("%w\nOnly what a trusted key has signed is taken: --signed-by names a builder's key, and --unsigned takes whatever the cache holds", err)
	}
	return entries, err
}

func (w *Workspace) firstCache() (*buildcache.Cache, error) {
	if len(w.Options.Caches) > 1 {
		return nil, errors.New("signatures are kept in one cache; give --cache once")
	}
	return w.openCache(w.cacheLocations()[0])
}

// A SignResult is an entry that has a signer's signature.
type SignResult struct {
	buildcache.Ref
	Manifest verify.Digest `json:"manifest"`
	Signer   verify.KeyID  `json:"signer"`
	Fresh    bool          `json:"fresh"` // false if it had it already
}

// Sign adds the signature of key, or of the home's key, to entries of the first cache.
// It signs all that it may, and then reports the rest.
func (w *Workspace) Sign(ctx context.Context, args []string, key string, o SignOptions) ([]SignResult, error) {
	signer, err := w.Signer(key, false)
	if err != nil {
		return nil, err
	}
	entries, refused := w.toSign(ctx, args, o, signer.Public())
	faults := []error{refused}
	var results []SignResult
	signed, errs := parallel.Attempt(entriesInFlight, entries, func(e *buildcache.Entry) (*buildcache.Entry, error) { return e.Sign(ctx, signer) })
	for i, e := range signed {
		if errs[i] == nil {
			results = append(results, SignResult{e.Ref, e.ManifestDigest(), signer.Public().ID(), e != entries[i]})
		} else if !slices.ContainsFunc(faults[1:], func(known error) bool { return known.Error() == errs[i].Error() }) {
			faults = append(faults, errs[i])
		}
	}
	return results, errors.Join(faults...)
}

// An ExportedManifest is a manifest and its signatures, in files that cosign reads.
type ExportedManifest struct {
	buildcache.Ref
	Manifest   string   `json:"manifest"`
	Signatures []string `json:"signatures"`
}

// ExportManifests writes to dir the manifests that Sign would sign, and the signatures that they have.
func (w *Workspace) ExportManifests(ctx context.Context, args []string, dir string, o SignOptions) ([]ExportedManifest, error) {
	entries, refused := w.toSign(ctx, args, o)
	var results []ExportedManifest
	for _, e := range entries {
		stem := filepath.Join(dir, e.Folder())
		result := ExportedManifest{e.Ref, stem + ".json", []string{}}
		errs := []error{os.MkdirAll(dir, 0o777), os.WriteFile(result.Manifest, e.Payload(), 0o666)}
		for _, s := range e.Signatures() {
			if strings.Trim(string(s.KeyID), "0123456789abcdef") != "" {
				continue // no key's id, and unfit for a file's name
			}
			file, content := stem+"."+s.KeyID.Short()+".sig", base64.StdEncoding.AppendEncode(nil, s.Sig)
			if s.Keyless() {
				file, content = stem+"."+s.KeyID.Short()+".sigstore.json", s.Bundle
			}
			result.Signatures, errs = append(result.Signatures, file), append(errs, os.WriteFile(file, content, 0o666))
		}
		if err := errors.Join(errs...); err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, refused
}

// AddSignature stores in the first cache what cosign made of an exported manifest.
func (w *Workspace) AddSignature(ctx context.Context, manifestFile, signatureFile string) (SignResult, error) {
	c, err := w.firstCache()
	if err != nil {
		return SignResult{}, err
	}
	manifest, err := limited.ReadFile(manifestFile, limited.Text)
	if err != nil {
		return SignResult{}, err
	}
	if _, err := buildcache.RefInManifest(manifest); err != nil {
		return SignResult{}, fmt.Errorf("%s: %w", manifestFile, err)
	}
	text, err := limited.ReadFile(signatureFile, limited.Text)
	if err != nil {
		return SignResult{}, err
	}
	signature, err := verify.ParseSignature(text, manifest, c.Policy.Keys())
	if err != nil {
		return SignResult{}, fmt.Errorf("%s: %w", signatureFile, err)
	}
	e, err := c.AddSignature(ctx, manifest, signature)
	if err != nil {
		return SignResult{}, err
	}
	return SignResult{e.Ref, e.ManifestDigest(), signature.KeyID, true}, nil
}

// A SignatureReport says who signed an entry, and what the cache's policy makes of that.
type SignatureReport struct {
	buildcache.Ref
	Cache      string          `json:"cache"`
	Manifest   verify.Digest   `json:"manifest"`
	Signatures []SignatureNote `json:"signatures"`
	Accepted   bool            `json:"accepted"`
	Error      string          `json:"error,omitempty"`
}

// A SignatureNote is the verdict on one signature.
type SignatureNote struct {
	Signer   verify.KeyID    `json:"signer"`
	Identity verify.Identity `json:"identity,omitzero"`
	Status   string          `json:"status"` // good, unknown, revoked or bad
}

// Signatures reports on the entries that args name, refused ones too.
func (w *Workspace) Signatures(ctx context.Context, args []string) ([]SignatureReport, error) {
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	// These verify nothing. They only show what the pointers claim, for the real policies to judge.
	var unjudged buildcache.Set
	for _, c := range caches {
		unjudged = append(unjudged, &buildcache.Cache{Store: c.Store, Foreign: &spackcache.Reader{}, Policy: verify.Policy{AllowUnsigned: true}, Warn: c.Warn})
	}
	entries, faults := w.subjects(ctx, unjudged, args, Subjects{All: len(args) == 0 && w.Config.Environment == nil, NoDeps: len(args) > 0})
	reports, _ := parallel.Attempt(entriesInFlight, entries, func(e *buildcache.Entry) (SignatureReport, error) {
		return judgeSignatures(e, caches[slices.Index(unjudged, e.Cache)].Policy), nil
	})
	return reports, faults
}

func judgeSignatures(e *buildcache.Entry, policy verify.Policy) SignatureReport {
	report := SignatureReport{Ref: e.Ref, Cache: e.Cache.String(), Manifest: e.ManifestDigest(), Signatures: []SignatureNote{}, Accepted: true}
	payload, signatures := e.Payload(), e.Signatures()
	if _, err := policy.Check(payload, signatures); err != nil {
		report.Accepted, report.Error = false, err.Error()
	}
	for _, s := range signatures {
		note := SignatureNote{Signer: s.KeyID, Status: "unknown"}
		if s.Keyless() {
			note.Identity = s.Identity
		}
		switch signers, err := policy.AnySigner().Check(payload, []verify.Signature{s}); {
		case errors.Is(err, verify.ErrRevokedKey):
			note.Status = "revoked"
		case errors.Is(err, verify.ErrBadSignature):
			note.Status = "bad"
		case len(signers) > 0:
			note.Status = "good"
		}
		report.Signatures = append(report.Signatures, note)
	}
	return report
}
