package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"rcache/internal/httpx"
	"rcache/internal/text/redact"
)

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
		return login.asError(op, location)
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
		noTLS := errors.New("the registry has no TLS; if that is meant, write oci+http://")
		return &Error{op, location, ErrUnreachable, httpx.Final(noTLS)}
	case broken, badSource, ctx.Err() != nil, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return transportError(ctx, op, location, err)
	}
	return &Error{op, location, nil, redact.Error(err)}
}

var lostUploadCodes = []string{
	errcode.ErrorCodeManifestBlobUnknown, errcode.ErrorCodeBlobUnknown, errcode.ErrorCodeBlobUploadUnknown,
}

// explain leaves out the answer's URL, which may be a signed one.
func (r *Registry) explain(answer *errcode.ErrorResponse) (kind, cause error) {
	kind = httpx.StatusKind(answer.StatusCode)
	cause = describeRefusal(answer)
	switch {
	case hasCode(answer, lostUploadCodes...):
		kind = ErrUnreachable // the registry has lost an upload, or does not see it yet
	case isOverQuota(answer):
		kind = ErrFull
	case answer.StatusCode == http.StatusMethodNotAllowed:
		kind = ErrReadOnly
	case answer.StatusCode == http.StatusUnauthorized && !r.isOwnURL(answer.URL):
		// A token service refuses outright only a login that is wrong, or that it insists on.
		cause = httpx.Misconfigured(fmt.Errorf("%w; %s", cause, r.loginAdvice()))
	case errors.Is(kind, ErrDenied):
		cause = fmt.Errorf("%w; %s", cause, r.loginAdvice())
	case errors.Is(kind, ErrNotFound): // of an upload or a listing, not of an object
		kind = nil
		cause = fmt.Errorf("%w; check that this is a registry, and that it has the repository", cause)
	}
	return kind, cause
}

// isOverQuota goes by the words of a denial, as the specification has no code for it.
func isOverQuota(answer *errcode.ErrorResponse) bool {
	text := strings.ToLower(describeRefusal(answer).Error())
	namesQuota := strings.Contains(text, "quota") || strings.Contains(text, "exceed the configured upper limit")
	status := answer.StatusCode
	return status == http.StatusInsufficientStorage || status == http.StatusForbidden && namesQuota
}

func (r *Registry) isOwnURL(u *url.URL) bool {
	return strings.HasPrefix(u.Path, "/v2/"+r.repo.Reference.Repository+"/")
}

func (r *Registry) loginAdvice() string {
	return "run `docker login " + r.repo.Reference.Registry + "`, or set access_pair in mirrors.yaml"
}

// describeRefusal includes the detail, which is often all that names the cause.
func describeRefusal(answer *errcode.ErrorResponse) error {
	if len(answer.Errors) == 0 {
		return fmt.Errorf("HTTP %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	first := answer.Errors[0]
	text := first.Message
	if first.Detail != nil {
		detail, _ := json.Marshal(first.Detail) // It was JSON before.
		text += ": " + strings.Trim(string(detail), `"`)
	}
	return fmt.Errorf("%.400s (%.50s)", redact.Text(text), first.Code)
}

// isUnknownRepository reports whether a listing was refused because nothing was pushed yet.
// Harbor has a code of its own for that. It uses it for a missing project too, which is a mistake to report.
func isUnknownRepository(err error) bool {
	answer, ok := errors.AsType[*errcode.ErrorResponse](err)
	if !ok || len(answer.Errors) == 0 {
		return false
	}
	lacksProject := strings.HasPrefix(answer.Errors[0].Message, "project ")
	return hasCode(err, errcode.ErrorCodeNameUnknown) || hasCode(err, "NOT_FOUND") && !lacksProject
}

// registryTransport checks that the answer to a listing is one. The client takes
// any other JSON for an empty listing, after which a prune would delete everything.
type registryTransport struct{ http.RoundTripper }

func (t registryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK || !strings.HasSuffix(req.URL.Path, "/tags/list") {
		return resp, err
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(io.LimitReader(resp.Body, largestTagList))
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(page, []byte(`"tags"`)) {
		return nil, fmt.Errorf("%s answers a listing with something other than tags", req.URL.Host)
	}
	resp.Body = io.NopCloser(bytes.NewReader(page))
	return resp, nil
}
