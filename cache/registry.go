package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"rcache/internal/httpx"
)

const (
	largestManifest = 4 << 20   // what the specification has every registry accept
	largestTagList  = 256 << 20 // some registries send all tags as one page
	mostTagPages    = 100_000

	dockerManifestType = "application/vnd.docker.distribution.manifest.v2+json"
	dockerIndexType    = "application/vnd.docker.distribution.manifest.list.v2+json"
)

// OCIOptions overrides Docker's credentials for one registry.
type OCIOptions struct {
	Username, Password string // a mirror's access_pair
}

// A Registry reads and writes one repository of an OCI registry by tags and digests, for
// layouts other than a [Store]'s. It retries as a remote store does, and its
// errors are of type [*Error].
type Registry struct {
	repo   *remote.Repository
	server server
}

// RegistryOf returns the repository behind a store that [Open] returned for an
// oci: or oci+http: URL, and otherwise nil.
func RegistryOf(s Store) *Registry {
	if s := ociStoreOf(s); s != nil {
		return s.Registry
	}
	return nil
}

func openRegistry(u *url.URL, opts Options) (*Registry, error) {
	if u.User != nil || u.RawQuery != "" {
		const advice = "use `docker login`, or access_pair in mirrors.yaml"
		return nil, errors.New("the URL takes no credentials or parameters; " + advice)
	}
	ref := registry.Reference{Registry: u.Host, Repository: strings.Trim(u.Path, "/")}
	if ref.Validate() != nil {
		const rule = "a repository's name has lower-case letters, digits and . _ - /"
		return nil, fmt.Errorf("write %s://HOST/REPOSITORY, with no tag; %s", u.Scheme, rule)
	}
	web := opts.network().Client()
	web.Transport = registryTransport{web.Transport}
	client := &auth.Client{
		Client:     web,
		Cache:      auth.NewCache(),
		Credential: opts.OCI.credential,
		ClientID:   httpx.UserAgent,
	}
	client.SetUserAgent(httpx.UserAgent)
	repo := &remote.Repository{
		Client: client, Reference: ref, PlainHTTP: u.Scheme == "oci+http",
		ManifestMediaTypes: []string{
			oci.MediaTypeImageManifest, dockerManifestType, oci.MediaTypeImageIndex, dockerIndexType,
		},
		MaxMetadataBytes: largestTagList,
		TagListMaxPages:  mostTagPages,
	}
	// No manifest of ours has a subject, so the client need not read one before it deletes it.
	return &Registry{repo: repo}, repo.SetReferrersCapability(true)
}

// credential runs each time that the registry asks, so a renewed login is seen.
func (o OCIOptions) credential(ctx context.Context, host string) (auth.Credential, error) {
	if o.Password != "" {
		return auth.Credential{Username: o.Username, Password: o.Password}, nil
	}
	var logins *credentials.DynamicStore
	var err error
	if file := os.Getenv("REGISTRY_AUTH_FILE"); file != "" {
		logins, err = credentials.NewStore(file, credentials.StoreOptions{})
	} else if os.Getenv("DOCKER_CONFIG")+os.Getenv("HOME") == "" {
		return auth.EmptyCredential, nil
	} else {
		logins, err = credentials.NewStoreFromDocker(credentials.StoreOptions{})
	}
	if err != nil {
		return auth.EmptyCredential, credentialsError{err}
	}
	found, err := credentials.Credential(logins)(ctx, host)
	if err != nil {
		// The library quotes a malformed login, which is a secret.
		reason, _, _ := strings.Cut(err.Error(), "'")
		err = fmt.Errorf("get the login for %s by %s: %s", host, logins.ConfigPath(), reason)
		return auth.EmptyCredential, credentialsError{err}
	}
	return found, nil
}

// String returns the repository's URL.
func (r *Registry) String() string {
	scheme := "oci://"
	if r.repo.PlainHTTP {
		scheme = "oci+http://"
	}
	return scheme + r.repo.Reference.String()
}

// Tags returns all tags, sorted. A repository that does not exist yet has none.
func (r *Registry) Tags(ctx context.Context) ([]string, error) {
	tags := map[string]bool{}
	var last string
	err := r.server.retrySteps(ctx, "list", r.String(), func(progress func()) error {
		err := r.repo.Tags(ctx, last, func(page []string) error {
			for _, last = range page {
				if !tags[last] {
					tags[last] = true
					progress()
				}
			}
			return nil
		})
		if len(tags) == 0 && isUnknownRepository(err) {
			return nil
		}
		return r.fail(ctx, "list", r.String(), err)
	})
	return slices.Sorted(maps.Keys(tags)), err
}

// Manifest returns the image manifest that a tag names.
func (r *Registry) Manifest(ctx context.Context, tag string) (m oci.Manifest, err error) {
	err = r.server.retry(ctx, "read", r.String()+":"+tag, func() error {
		m, _, err = r.manifest(ctx, tag)
		return r.fail(ctx, "read", r.String()+":"+tag, err)
	})
	return m, err
}

func (r *Registry) manifest(ctx context.Context, tag string) (m oci.Manifest, self oci.Descriptor, err error) {
	data, self, err := r.document(ctx, tag)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	return m, self, err
}

// Blob streams a part of a blob as [Store.Get] does. It does not check the
// bytes against the digest, which is written as "sha256:HEX".
func (r *Registry) Blob(ctx context.Context, blobDigest string, offset, length int64) (io.ReadCloser, error) {
	location := r.String() + "@" + blobDigest
	return r.server.resume(ctx, location, offset, length, func(offset, length int64) (io.ReadCloser, error) {
		return r.blob(ctx, location, digest.Digest(blobDigest), offset, length)
	})
}

// blob makes its own request, since the library reaches an offset only by a second one.
func (r *Registry) blob(
	ctx context.Context, location string, d digest.Digest, offset, length int64,
) (io.ReadCloser, error) {
	if err := d.Validate(); err != nil {
		return nil, &Error{"read", location, nil, err}
	}
	ref := r.repo.Reference
	u := url.URL{Scheme: "https", Host: ref.Host(), Path: "/v2/" + ref.Repository + "/blobs/" + d.String()}
	if r.repo.PlainHTTP {
		u.Scheme = "http"
	}
	scoped := auth.AppendRepositoryScope(ctx, ref, auth.ActionPull)
	req, err := http.NewRequestWithContext(scoped, http.MethodGet, u.String(), http.NoBody)
	if err != nil {
		return nil, &Error{"read", location, nil, err}
	}
	setRange(req.Header, offset, length)
	resp, err := r.repo.Client.Do(req)
	if err != nil {
		return nil, r.fail(ctx, "read", location, err)
	}
	if resp.StatusCode == http.StatusUnauthorized {
		httpx.Discard(resp)
		return nil, &Error{"read", location, ErrDenied, errors.New("HTTP 401; " + r.loginAdvice())}
	}
	if err := refusal("read", location, resp); err != nil {
		return nil, err
	}
	part, err := responseBody(ctx, location, resp, offset, length)
	if b, ok := part.(*body); ok {
		b.version = d.String()
	}
	return part, err
}
