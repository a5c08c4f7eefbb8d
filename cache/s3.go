package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
)

// s3Store keeps objects under a prefix of a bucket.
type s3Store struct {
	core      *minio.Core
	bucket    string
	prefix    string // empty, or ends in a slash
	server    string // "?endpoint=...", if the URL chose the server
	anonymous bool
	transfers chan struct{} // bounds the parts in flight over all uploads
}

func (s *s3Store) Location(key string) string {
	return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix+key, "/") + s.server
}

func (s *s3Store) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := checkKey(s, "read", key); err != nil {
		return nil, err
	}
	var opts minio.GetObjectOptions
	if byteRange := rangeHeader(offset, length); byteRange != "" {
		opts.Set("Range", byteRange)
	}
	r, _, header, err := s.core.GetObject(ctx, s.bucket, s.prefix+key, opts)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	}
	if err != nil {
		return nil, s.fail(ctx, "read", key, err)
	}
	return newBody(ctx, s.Location(key), r, header, offset, length)
}

func (s *s3Store) Stat(ctx context.Context, key string) (Info, error) {
	if err := checkKey(s, "stat", key); err != nil {
		return Info{}, err
	}
	object, err := s.core.StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
	if err != nil {
		return Info{}, s.fail(ctx, "stat", key, err)
	}
	return Info{key, object.Size, object.LastModified}, nil
}

func (s *s3Store) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if !validPrefix(prefix) {
			yield(Info{}, &Error{"list", keyAsGiven(s, prefix), ErrInvalidKey, nil})
			return
		}
		opts := minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true, FetchOwner: new(false)}
		for object := range s.core.ListObjectsIter(ctx, s.bucket, opts) {
			if object.Err != nil {
				yield(Info{}, s.fail(ctx, "list", prefix, object.Err))
				return
			}
			// Other tools leave keys that end in a slash to stand for folders.
			key := strings.TrimPrefix(object.Key, s.prefix)
			if validKey(key) && !yield(Info{key, object.Size, object.LastModified}, nil) {
				return
			}
		}
		if err := ctx.Err(); err != nil { // the client ends a cancelled listing silently
			yield(Info{}, s.fail(ctx, "list", prefix, err))
		}
	}
}

func (s *s3Store) Delete(ctx context.Context, key string) error {
	if err := checkKey(s, "delete", key); err != nil {
		return err
	}
	err := s.fail(ctx, "delete", key, s.core.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{}))
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// fail sorts the client's error into a kind. It returns nil for nil.
func (s *s3Store) fail(ctx context.Context, op, key string, err error) error {
	if err == nil {
		return nil
	}
	location := s.Location(key)
	if _, ok := errors.AsType[credentialsError](err); ok {
		return &Error{op, location, ErrDenied, err}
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
	kind, cause = statusKind(answer.StatusCode), fmt.Errorf("%.200s (%s)", strings.TrimRight(message, ".\r"), answer.Code)
	switch answer.Code {
	case minio.NoSuchKey:
		return ErrNotFound, nil
	case minio.NoSuchBucket: // a mistake to report, not an empty store
		return nil, fmt.Errorf("%s has no bucket %q; create it, or check the name and AWS_ENDPOINT_URL", s.core.EndpointURL(), s.bucket)
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed, minio.InvalidRegion:
		return nil, fmt.Errorf("%w; set AWS_REGION, or add ?region=%s to the URL", cause, answer.Region)
	case "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired":
		kind = ErrDenied
	case "RequestTimeout", "InternalError", "SlowDown", "OperationAborted", "IncompleteBody":
		kind = ErrUnreachable
	}
	switch {
	case errors.Is(kind, ErrDenied) && s.anonymous:
		cause = errors.New("no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	case errors.Is(kind, ErrDenied):
		cause = fmt.Errorf("%w; check the credentials and the bucket's policy", cause)
	}
	return kind, cause
}
