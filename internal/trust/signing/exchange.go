package signing

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/disk/limited"
	"rcache/internal/workspace"
	"rcache/verify"
)

// An Exported is a manifest and its signatures, in files that cosign reads.
type Exported struct {
	buildcache.Ref
	Manifest   string   `json:"manifest"`
	Signatures []string `json:"signatures"`
}

// Export writes to dir the manifests that Sign would sign, and the signatures that they have.
func Export(ctx context.Context, w *workspace.Workspace, args []string, dir string, o Options) ([]Exported, error) {
	entries, refused := toSign(ctx, w, args, o)
	var results []Exported
	for _, e := range entries {
		result, err := exportEntry(e, dir)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, refused
}

func exportEntry(e *buildcache.Entry, dir string) (Exported, error) {
	stem := filepath.Join(dir, e.Folder())
	result := Exported{Ref: e.Ref, Manifest: stem + ".json", Signatures: []string{}}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return result, err
	}
	if err := os.WriteFile(result.Manifest, e.Payload(), 0o666); err != nil {
		return result, err
	}
	for _, s := range e.Signatures() {
		if strings.Trim(string(s.KeyID), "0123456789abcdef") != "" {
			continue // no key's id, and unfit for a file's name
		}
		file := stem + "." + s.KeyID.Short() + ".sig"
		content := base64.StdEncoding.AppendEncode(nil, s.Sig)
		if s.Keyless() {
			file = stem + "." + s.KeyID.Short() + ".sigstore.json"
			content = s.Bundle
		}
		if err := os.WriteFile(file, content, 0o666); err != nil {
			return result, err
		}
		result.Signatures = append(result.Signatures, file)
	}
	return result, nil
}

// Add stores in the first cache what cosign made of an exported manifest.
func Add(ctx context.Context, w *workspace.Workspace, manifestFile, signatureFile string) (Result, error) {
	c, err := firstCache(w)
	if err != nil {
		return Result{}, err
	}
	manifest, err := limited.ReadFile(manifestFile, limited.Text)
	if err != nil {
		return Result{}, err
	}
	if _, err := maintain.RefInManifest(manifest); err != nil {
		return Result{}, fmt.Errorf("%s: %w; `rcache signature export` writes one", manifestFile, err)
	}
	text, err := limited.ReadFile(signatureFile, limited.Text)
	if err != nil {
		return Result{}, err
	}
	signature, err := verify.ParseSignature(text, manifest, c.Policy.Keys())
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", signatureFile, err)
	}
	e, err := maintain.AddSignature(ctx, c, manifest, signature)
	if err != nil {
		return Result{}, err
	}
	return Result{e.Ref, verify.Sum(e.Payload()), signature.KeyID, true}, nil
}
