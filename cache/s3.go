package cache

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
)

// s3Store keeps objects under a prefix of a bucket.
type s3Store struct {
	bucket      string
	prefix      string         // empty, or ends in a slash
	endpoint    string         // "?endpoint=...", if the URL chose the server
	credentials *s3Credentials // nil for anonymous access
	landmark    landmark
	server      server
	transfers   chan struct{} // bounds the parts in flight over all uploads

	host          string
	clientOptions minio.Options
	core          atomic.Pointer[minio.Core] // is replaced when the bucket turns out to be in another region
	located       sync.Once
}

func (s *s3Store) client() *minio.Core { return s.core.Load() }

// useRegion makes the client for a region. For "", the client asks the server.
func (s *s3Store) useRegion(region string) error {
	opts := s.clientOptions
	opts.Region = region
	core, err := minio.NewCore(s.host, &opts)
	if err != nil {
		return err
	}
	s.core.Store(core)
	return nil
}

// begin lets one request find the bucket's region, which the client would ask
// for in each of those that start together.
func (s *s3Store) begin(ctx context.Context, op, key string) (err error) {
	s.located.Do(func() { _, err = s.client().GetBucketLocation(ctx, s.bucket) })
	return s.fail(ctx, op, key, err)
}

func (s *s3Store) check(ctx context.Context, op, key string) error {
	if err := checkKey(s, op, key); err != nil {
		return err
	}
	return s.begin(ctx, op, key)
}

func (s *s3Store) Location(key string) string {
	return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix+key, "/") + s.endpoint
}

func (s *s3Store) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := s.check(ctx, "read", key); err != nil {
		return nil, err
	}
	return s.get(ctx, "read", key, offset, length)
}

func (s *s3Store) get(ctx context.Context, op, key string, offset, length int64) (io.ReadCloser, error) {
	var opts minio.GetObjectOptions
	if byteRange := rangeHeader(offset, length); byteRange != "" {
		opts.Set("Range", byteRange)
	}
	r, object, header, err := s.client().GetObject(ctx, s.bucket, s.prefix+key, opts)
	switch {
	case minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return http.NoBody, nil
	case s.hidesMiss(ctx, key, err):
		return nil, &Error{op, s.Location(key), ErrNotFound, nil}
	case err != nil:
		return nil, s.fail(ctx, op, key, err)
	case object.Size == 0 && header.Get("ETag") == `""`: // how SeaweedFS serves a folder
		r.Close()
		return nil, &Error{op, s.Location(key), ErrNotFound, nil}
	}
	return newBody(ctx, s.Location(key), r, header, offset, length)
}

func (s *s3Store) Stat(ctx context.Context, key string) (Info, error) {
	if err := s.check(ctx, "stat", key); err != nil {
		return Info{}, err
	}
	object, err := s.client().StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
	status := minio.ToErrorResponse(err).StatusCode
	if status == http.StatusBadRequest || status == http.StatusForbidden {
		// The answer to HEAD has no body, and so gives no reason.
		r, reason := s.get(ctx, "stat", key, 0, 1)
		if reason != nil {
			return Info{}, reason
		}
		r.Close()
		object, err = s.client().StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
	}
	if err != nil {
		return Info{}, s.fail(ctx, "stat", key, err)
	}
	return Info{key, object.Size, object.LastModified}, nil
}

// List goes on after the last key when a page fails, or a long listing might never end.
func (s *s3Store) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if !validPrefix(prefix) {
			yield(Info{}, &Error{"list", keyAsGiven(s, prefix), ErrInvalidKey, nil})
			return
		}
		opts := minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true, FetchOwner: new(false)}
		var furthest string
		err := s.server.retrySteps(ctx, "list", s.Location(prefix), func(progress func()) error {
			if err := s.begin(ctx, "list", prefix); err != nil {
				return err
			}
			for object := range s.client().ListObjectsIter(ctx, s.bucket, opts) {
				if object.Err != nil {
					return s.fail(ctx, "list", prefix, object.Err)
				}
				if object.Key > furthest { // a server that starts again makes no progress
					furthest = object.Key
					progress()
				}
				opts.StartAfter = object.Key
				// Other tools leave keys that end in a slash to stand for folders.
				key := strings.TrimPrefix(object.Key, s.prefix)
				if validKey(key) && !yield(Info{key, object.Size, object.LastModified}, nil) {
					return nil
				}
			}
			return s.fail(ctx, "list", prefix, ctx.Err()) // the client ends a cancelled listing silently
		})
		if err != nil {
			yield(Info{}, err)
		}
	}
}

func (s *s3Store) Delete(ctx context.Context, key string) error {
	if err := s.check(ctx, "delete", key); err != nil {
		return err
	}
	err := s.client().RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{})
	if minio.ToErrorResponse(err).Code == "200 OK" { // the client knows only 204 for success
		return nil
	}
	err = s.fail(ctx, "delete", key, err)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
