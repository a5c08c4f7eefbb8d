package cache

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	"rcache/internal/httpx"
	"rcache/internal/text/redact"
)

// fail sorts the client's error into a kind. It returns nil for nil.
func (s *s3Store) fail(ctx context.Context, op, key string, err error) error {
	if err == nil {
		return nil
	}
	location := s.Location(key)
	if failure, ok := errors.AsType[credentialsError](err); ok {
		return failure.asError(op, location)
	}
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return transportError(ctx, op, location, err)
	}
	message, _, _ := strings.Cut(answer.Message, "\n")
	cause := fmt.Errorf("%.200s (%s)", redact.Text(strings.TrimRight(message, ".\r")), answer.Code)
	if isWrongRegion(answer) {
		return &Error{op, location, nil, s.followRegion(answer.Region, cause)}
	}
	kind, cause := s.explain(answer, cause)
	return &Error{op, location, kind, cause}
}

func isWrongRegion(answer minio.ErrorResponse) bool {
	switch answer.Code {
	case minio.AuthorizationHeaderMalformed, minio.InvalidRegion, "IllegalLocationConstraintException":
		return true
	}
	// The answer to HEAD has no body, and so no code.
	return answer.StatusCode == http.StatusMovedPermanently || answer.StatusCode == http.StatusTemporaryRedirect
}

// followRegion turns to the region that a refusal names, and asks for another try there.
func (s *s3Store) followRegion(region string, refusal error) error {
	if region == "" {
		return httpx.Misconfigured(fmt.Errorf("%w; check the endpoint, and set AWS_REGION to the bucket's", refusal))
	}
	if err := s.useRegion(region); err != nil {
		return err
	}
	return httpx.Stale(httpx.Misconfigured(fmt.Errorf("%w; use an endpoint in the region %s", refusal, region)))
}

// explain returns the kind of a refusal, and its cause with advice.
func (s *s3Store) explain(answer minio.ErrorResponse, refusal error) (kind, cause error) {
	const checkCredentials = "%w; check the credentials and the bucket's policy"
	switch answer.Code {
	case minio.NoSuchKey:
		return ErrNotFound, nil
	case minio.NoSuchBucket: // This is a mistake to report, not an empty store.
		const advice = "create it, or check the name and AWS_ENDPOINT_URL"
		return ErrMisconfigured, fmt.Errorf("%s has no bucket %q; %s", s.client().EndpointURL(), s.bucket, advice)
	case "RequestTimeTooSkewed":
		return ErrMisconfigured, fmt.Errorf("%w; set this machine's clock", refusal)
	case "InvalidObjectState":
		return nil, fmt.Errorf("%w; restore it from the archive storage class", refusal)
	case "SignatureDoesNotMatch":
		return ErrDenied, httpx.Misconfigured(fmt.Errorf(checkCredentials, refusal))
	case "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired", "InvalidAccessKeyId":
		if s.credentials == nil {
			return ErrDenied, errNoAWSCredentials
		}
		cause = httpx.Misconfigured(fmt.Errorf(checkCredentials, refusal))
		if s.credentials.rejected() {
			cause = httpx.Stale(cause)
		}
		return ErrDenied, cause
	case "QuotaExceeded", "XMinioAdminBucketQuotaExceeded", "XMinioStorageFull":
		return ErrFull, refusal
	case "RequestTimeout", "InternalError", "SlowDown", "IncompleteBody", minio.NoSuchUpload:
		return ErrUnreachable, refusal
	}
	kind = httpx.StatusKind(answer.StatusCode)
	switch {
	case answer.StatusCode == http.StatusInsufficientStorage:
		return ErrFull, refusal
	case answer.StatusCode == http.StatusConflict: // Another writer has the same key.
		return ErrUnreachable, refusal
	case errors.Is(kind, ErrDenied) && s.credentials == nil:
		return kind, errNoAWSCredentials
	case errors.Is(kind, ErrDenied):
		return kind, fmt.Errorf(checkCredentials, refusal)
	}
	return kind, refusal
}

var errNoAWSCredentials = errors.New(
	"no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")

// hidesMiss reports whether a denied read can only mean that the object is
// absent: S3 says so to whoever may read objects but not list them.
func (s *s3Store) hidesMiss(ctx context.Context, key string, denial error) bool {
	return isAccessDenied(denial) && s.landmark.proves(key, func(landmark string) bool {
		if _, err := s.client().StatObject(ctx, s.bucket, s.prefix+landmark, minio.StatObjectOptions{}); err != nil {
			return false
		}
		listing := minio.ListObjectsOptions{Prefix: s.prefix + landmark, Recursive: true}
		for object := range s.client().ListObjectsIter(ctx, s.bucket, listing) {
			return isAccessDenied(object.Err)
		}
		return false
	})
}

func isAccessDenied(err error) bool { return minio.ToErrorResponse(err).Code == minio.AccessDenied }

// s3Transport checks that the answer to a listing is one. The client takes any
// other document for an empty listing, after which a prune would delete everything.
type s3Transport struct{ http.RoundTripper }

func (t s3Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK || req.URL.RawQuery == "" {
		return resp, err
	}
	query := req.URL.Query()
	if !query.Has("list-type") && !query.Has("location") {
		return resp, nil
	}
	root, err := peekRootElement(resp)
	switch {
	case root == "ListBucketResult" || root == "LocationConstraint" && query.Has("location"):
		return resp, nil
	case root == "Error": // A server sends the status before it knows the outcome.
		resp.StatusCode = http.StatusInternalServerError
		return resp, nil
	case strings.EqualFold(root, "html") || root == "" && strings.Contains(resp.Header.Get("Content-Type"), "html"):
		err = httpx.Final(fmt.Errorf("%s answers with a web page; the endpoint must be its S3 port", req.URL.Host))
	case query.Has("location"):
		return resp, nil
	case err == nil:
		err = fmt.Errorf("%s answers a listing with the document <%.50s>", req.URL.Host, root)
	}
	resp.Body.Close()
	return nil, err
}

// peekRootElement returns the name of the first XML element of a body, and leaves the body to be read whole.
func peekRootElement(resp *http.Response) (string, error) {
	var start bytes.Buffer
	decoder := xml.NewDecoder(io.TeeReader(io.LimitReader(resp.Body, 1<<20), &start))
	resp.Body = readCloser{io.MultiReader(&start, resp.Body), resp.Body}
	for {
		token, err := decoder.Token()
		if err != nil {
			return "", fmt.Errorf("the listing is not XML: %w", err)
		}
		if element, ok := token.(xml.StartElement); ok {
			return element.Name.Local, nil
		}
	}
}
