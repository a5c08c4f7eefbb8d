package image

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/internal/workspace"
)

func isInRegistry(location string) bool {
	return strings.HasPrefix(location, "oci:") || strings.HasPrefix(location, "oci+http:")
}

// A repository is one of a registry, with the tag or the digest of an image in it.
type repository struct {
	*cache.Registry
	name registry.Reference
}

func openRepository(w *workspace.Workspace, location string) (*repository, error) {
	scheme, rest, _ := strings.Cut(location, ":")
	name, err := registry.ParseReference(strings.TrimPrefix(rest, "//"))
	if err != nil {
		// The library quotes the text, which may hold a password.
		return nil, fmt.Errorf("write an image as %s://HOST/REPOSITORY:TAG, in lower case and with no login", scheme)
	}
	name.Reference = name.ReferenceOrDefault()
	store, err := w.OpenStore(scheme + "://" + name.Registry + "/" + name.Repository)
	if err != nil {
		return nil, err
	}
	return &repository{cache.RegistryOf(cache.ForWriting(store)), name}, nil
}

// push uploads the layers that the registry lacks. The tag comes last, so it never names an image that is not signed.
func (m *making) push(ctx context.Context, to *repository, image *container, config, manifest []byte, r *Result) error {
	const uploadsAtOnce = 8
	sent, errs := parallel.Attempt(uploadsAtOnce, image.layers, func(l layer) (isSent bool, err error) {
		err = withFile(l.path, func(file *os.File) (err error) {
			isSent, err = to.PutBlob(ctx, l.Descriptor, file)
			return err
		})
		return isSent, err
	})
	for i, l := range image.layers {
		if errs[i] != nil {
			return errs[i]
		}
		if sent[i] {
			r.Sent++
			r.SentSize += l.Size
		}
	}
	if _, err := to.putSmall(ctx, oci.MediaTypeImageConfig, config); err != nil {
		return err
	}
	self := digest.FromBytes(manifest)
	bill, err := to.putSmall(ctx, "text/spdx+json", m.bill)
	if err != nil {
		return err
	}
	if err := to.attach(ctx, companionTag(self, "sbom"), bill); err != nil {
		return err
	}
	if m.signer != nil {
		if err := m.pushSignature(ctx, to, self); err != nil {
			return err
		}
	}
	return to.PutManifest(ctx, to.name.Reference, manifest)
}

func (r *repository) putSmall(ctx context.Context, mediaType string, data []byte) (oci.Descriptor, error) {
	blob := content.NewDescriptorFromBytes(mediaType, data)
	_, err := r.PutBlob(ctx, blob, bytes.NewReader(data))
	return blob, err
}

// companionTag is where cosign looks for what belongs to an image.
func companionTag(image digest.Digest, kind string) string {
	return fmt.Sprintf("%s-%s.%s", image.Algorithm(), image.Encoded(), kind)
}

// attach tags an image whose layers are documents.
func (r *repository) attach(ctx context.Context, tag string, documents ...oci.Descriptor) error {
	config := oci.Image{RootFS: oci.RootFS{Type: "layers"}}
	for _, document := range documents {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, document.Digest)
	}
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return r.PutImage(ctx, tag, text, documents...)
}

// These are from cosign's specification of signatures.
const (
	claimType           = "application/vnd.dev.cosign.simplesigning.v1+json"
	signatureAnnotation = "dev.cosignproject.cosign/signature"
	claimFormat         = `{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},` +
		`"type":"cosign container image signature"},"optional":null}`
)

// pushSignature keeps those of other keys.
func (m *making) pushSignature(ctx context.Context, to *repository, image digest.Digest) error {
	tag := companionTag(image, "sig")
	earlier, err := to.Manifest(ctx, tag)
	if err != nil && !errors.Is(err, cache.ErrNotFound) {
		return err
	}
	claim := fmt.Appendf(nil, claimFormat, to.name.Registry+"/"+to.name.Repository, image)
	isOurs := func(signature oci.Descriptor) bool {
		signed, _ := base64.StdEncoding.DecodeString(signature.Annotations[signatureAnnotation])
		return signature.Digest == digest.FromBytes(claim) && m.signer.Public().Signed(claim, signed)
	}
	if slices.ContainsFunc(earlier.Layers, isOurs) {
		return nil
	}
	signed, err := m.signer.Sign(claim)
	if err != nil {
		return err
	}
	signature, err := to.putSmall(ctx, claimType, claim)
	if err != nil {
		return err
	}
	signature.Annotations = map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(signed.Sig)}
	return to.attach(ctx, tag, append(earlier.Layers, signature)...)
}
