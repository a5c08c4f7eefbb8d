package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"rcache/internal/httpx"
)

const (
	largestManifest = 4 << 20   // what the specification has every registry accept
	largestTagList  = 256 << 20 // some registries send all tags as one page
	mostTagPages    = 100_000

	dockerManifestType = "application/vnd.docker.distribution.manifest.v2+json"
)

// OCIOptions overrides Docker's credentials for one registry.
type OCIOptions struct {
	Username, Password string // a mirror's access_pair
}

// A Registry reads one repository of an OCI registry by tags and digests, for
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
		return nil, errors.New("the URL takes no credentials or parameters; use `docker login`, or access_pair in mirrors.yaml")
	}
	ref := registry.Reference{Registry: u.Host, Repository: strings.Trim(u.Path, "/")}
	if ref.Validate() != nil {
		return nil, fmt.Errorf("write %s://HOST/REPOSITORY, with no tag; a repository's name has lower-case letters, digits and . _ - /", u.Scheme)
	}
	client := &auth.Client{
		Client:     opts.network().Client(),
		Cache:      auth.NewCache(),
		Credential: opts.OCI.credential,
		ClientID:   httpx.UserAgent,
	}
	client.SetUserAgent(httpx.UserAgent)
	repo := &remote.Repository{
		Client: client, Reference: ref, PlainHTTP: u.Scheme == "oci+http",
		ManifestMediaTypes: []string{oci.MediaTypeImageManifest, dockerManifestType},
		MaxMetadataBytes:   largestTagList,
		TagListMaxPages:    mostTagPages,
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
		return auth.EmptyCredential, credentialsError{fmt.Errorf("get the login for %s by %s: %s", host, logins.ConfigPath(), reason)}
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
		if hasCode(err, errcode.ErrorCodeNameUnknown) {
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
	self, body, err := r.repo.FetchReference(ctx, tag)
	if err != nil {
		return m, self, err
	}
	defer body.Close()
	if self.Size > largestManifest {
		return m, self, fmt.Errorf("%w: its manifest has %d bytes", ErrTooLarge, self.Size)
	}
	data, err := content.ReadAll(body, self)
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
func (r *Registry) blob(ctx context.Context, location string, d digest.Digest, offset, length int64) (io.ReadCloser, error) {
	if err := d.Validate(); err != nil {
		return nil, &Error{"read", location, nil, err}
	}
	ref := r.repo.Reference
	u := url.URL{Scheme: "https", Host: ref.Host(), Path: "/v2/" + ref.Repository + "/blobs/" + d.String()}
	if r.repo.PlainHTTP {
		u.Scheme = "http"
	}
	req, err := http.NewRequestWithContext(auth.AppendRepositoryScope(ctx, ref, auth.ActionPull), http.MethodGet, u.String(), http.NoBody)
	if err != nil {
		return nil, &Error{"read", location, nil, err}
	}
	setRange(req.Header, offset, length)
	resp, err := r.repo.Client.Do(req)
	if err != nil {
		return nil, r.fail(ctx, "read", location, err)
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

func hasCode(err error, codes ...string) bool {
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		for _, reason := range answer.Errors {
			if slices.Contains(codes, reason.Code) {
				return true
			}
		}
	}
	return false
}

// fail sorts the client's error into a kind. It returns nil for nil.
func (r *Registry) fail(ctx context.Context, op, location string, err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		kind, cause := r.explain(answer)
		return &Error{op, location, kind, cause}
	}
	if login, ok := errors.AsType[credentialsError](err); ok {
		return &Error{op, location, ErrMisconfigured, login}
	}
	_, broken := errors.AsType[net.Error](err)
	_, badSource := errors.AsType[sourceError](err)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return &Error{op, location, ErrNotFound, nil}
	case errors.Is(err, errTokenExpired):
		return &Error{op, location, ErrDenied, err}
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return &Error{op, location, ErrDenied, errors.New("no credentials were found; " + r.loginAdvice())}
	case errors.Is(err, http.ErrSchemeMismatch):
		return &Error{op, location, ErrUnreachable, httpx.Final(errors.New("the registry has no TLS; if that is meant, write oci+http://"))}
	case broken, badSource, ctx.Err() != nil, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return transportError(ctx, op, location, err)
	}
	return &Error{op, location, nil, err}
}

// explain leaves out the answer's URL, which may be a signed one.
func (r *Registry) explain(answer *errcode.ErrorResponse) (kind, cause error) {
	kind, cause = httpx.StatusKind(answer.StatusCode), fmt.Errorf("HTTP %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	if len(answer.Errors) > 0 {
		cause = fmt.Errorf("%.200s (%.50s)", answer.Errors[0].Message, answer.Errors[0].Code)
	}
	switch {
	case hasCode(answer, errcode.ErrorCodeManifestBlobUnknown, errcode.ErrorCodeBlobUnknown, errcode.ErrorCodeBlobUploadUnknown):
		kind = ErrUnreachable // the registry has lost an upload, or does not see it yet
	case answer.StatusCode == http.StatusMethodNotAllowed:
		kind = ErrReadOnly
	case errors.Is(kind, ErrDenied):
		cause = fmt.Errorf("%w; %s", cause, r.loginAdvice())
	case errors.Is(kind, ErrNotFound): // of an upload or a listing, not of an object
		kind, cause = nil, fmt.Errorf("%w; check that this is a registry, and that it has the repository", cause)
	}
	return kind, cause
}

func (r *Registry) loginAdvice() string {
	return "run `docker login " + r.repo.Reference.Registry + "`, or set access_pair in mirrors.yaml"
}
