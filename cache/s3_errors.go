package cache

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	"rcache/internal/httpx"
)

// fail sorts the client's error into a kind. It returns nil for nil.
func (s *s3Store) fail(ctx context.Context, op, key string, err error) error {
	if err == nil {
		return nil
	}
	location := s.Location(key)
	if failure, ok := errors.AsType[credentialsError](err); ok {
		return &Error{op, location, failure.kind(), failure}
	}
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return transportError(ctx, op, location, err)
	}
	kind, cause := s.explain(answer)
	return &Error{op, location, kind, cause}
}

func (s *s3Store) explain(answer minio.ErrorResponse) (kind, cause error) {
	message, _, _ := strings.Cut(answer.Message, "\n")
	kind, cause = httpx.StatusKind(answer.StatusCode), fmt.Errorf("%.200s (%s)", strings.TrimRight(message, ".\r"), answer.Code)
	switch answer.Code {
	case minio.NoSuchKey:
		return ErrNotFound, nil
	case minio.NoSuchBucket: // a mistake to report, not an empty store
		return ErrMisconfigured, fmt.Errorf("%s has no bucket %q; create it, or check the name and AWS_ENDPOINT_URL", s.core.EndpointURL(), s.bucket)
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed, minio.InvalidRegion:
		cause = fmt.Errorf("%w; set AWS_REGION, or add ?region=%s to the URL", cause, answer.Region)
		if s.region == "" && answer.Region != "" && answer.Code != "PermanentRedirect" {
			cause = httpx.Stale(cause) // the client has noted the right one
		}
		return nil, cause
	case "RequestTimeTooSkewed":
		return nil, fmt.Errorf("%w; set this machine's clock", cause)
	case "InvalidObjectState":
		return nil, fmt.Errorf("%w; restore it from the archive storage class", cause)
	case "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired", "InvalidAccessKeyId":
		kind = ErrDenied
		cause = httpx.Misconfigured(cause)
		if s.credentials != nil && s.credentials.rejected() {
			cause = httpx.Stale(cause)
		}
	case "SignatureDoesNotMatch":
		cause = httpx.Misconfigured(cause)
	case "RequestTimeout", "InternalError", "SlowDown", "IncompleteBody", minio.NoSuchUpload:
		kind = ErrUnreachable
	}
	switch {
	case answer.StatusCode == http.StatusConflict: // another writer of the same key
		kind = ErrUnreachable
	case errors.Is(kind, ErrDenied) && s.credentials == nil:
		cause = errors.New("no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	case errors.Is(kind, ErrDenied):
		cause = fmt.Errorf("%w; check the credentials and the bucket's policy", cause)
	}
	return kind, cause
}

// hidesMiss reports whether a denied read can only mean that the object is
// absent: S3 says so to whoever may read objects but not list them.
func (s *s3Store) hidesMiss(ctx context.Context, key string, denial error) bool {
	return isAccessDenied(denial) && s.landmark.proves(key, func(landmark string) bool {
		if _, err := s.core.StatObject(ctx, s.bucket, s.prefix+landmark, minio.StatObjectOptions{}); err != nil {
			return false
		}
		for object := range s.core.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + landmark, Recursive: true}) {
			return isAccessDenied(object.Err)
		}
		return false
	})
}

func isAccessDenied(err error) bool { return minio.ToErrorResponse(err).Code == minio.AccessDenied }

// s3Transport refuses a web page in place of a listing, which the client
// would take for an empty one.
type s3Transport struct{ http.RoundTripper }

func (t s3Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") &&
		(req.URL.Query().Has("list-type") || req.URL.Query().Has("location")) {
		resp.Body.Close()
		return nil, httpx.Final(fmt.Errorf("%s answers with a web page; the endpoint must be the server's S3 port", req.URL.Host))
	}
	return resp, err
}
