package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"rcache/internal/httpx"
	"rcache/internal/parallel"
)

const (
	minPartSize  = 16 << 20
	maxParts     = 10_000 // S3's limit
	maxTransfers = 8
	abortTimeout = 10 * time.Second

	// The request's signature covers bodies up to this size. Hashing a larger one
	// would slow both ends, and whoever reads a blob checks its digest anyway.
	maxSignedBody = 1 << 20
)

// Put streams from src, and so holds no part in memory. Bodies are plain, with
// no chunked signatures or trailers, which many servers reject.
func (s *s3Store) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	if err := s.check(ctx, "write", key); err != nil {
		return err
	}
	if size > largeUpload {
		ctx = httpx.Patiently(ctx)
	}
	if size > minPartSize {
		return s.putParts(ctx, key, src, size)
	}
	var sum string
	if size <= maxSignedBody {
		h := sha256.New()
		if _, err := io.Copy(h, newSource(ctx, src, 0, size)); err != nil {
			return s.fail(ctx, "write", key, err)
		}
		sum = hex.EncodeToString(h.Sum(nil))
	}
	// Core.PutObject wraps the body in a reader that claims to seek; with one try
	// for each request, it never has to.
	opts := minio.PutObjectOptions{DisableContentSha256: true}
	_, err := s.client().PutObject(ctx, s.bucket, s.prefix+key, newSource(ctx, src, 0, size), size, "", sum, opts)
	return s.fail(ctx, "write", key, err)
}

func (s *s3Store) putParts(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	id, err := s.client().NewMultipartUpload(ctx, s.bucket, s.prefix+key, minio.PutObjectOptions{})
	if err != nil {
		return s.fail(ctx, "write", key, err)
	}
	parts, err := s.sendParts(ctx, key, id, src, size)
	if err == nil {
		err = s.complete(ctx, key, id, parts)
	}
	if err != nil {
		// Parts cost storage until they are aborted, so this outlives an interrupt.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = s.client().AbortMultipartUpload(ctx, s.bucket, s.prefix+key, id) // err says more
	}
	return err
}

// complete tries again by itself, to spare the parts. If the upload is gone, as
// when an answer was lost, it is for the caller to start a new one.
func (s *s3Store) complete(ctx context.Context, key, id string, parts []minio.CompletePart) error {
	var gone error
	err := s.server.retry(ctx, "write", s.Location(key), func() error {
		_, err := s.client().CompleteMultipartUpload(ctx, s.bucket, s.prefix+key, id, parts, minio.PutObjectOptions{})
		if minio.ToErrorResponse(err).Code == minio.NoSuchUpload {
			gone = err
			return nil
		}
		return s.fail(ctx, "write", key, err)
	})
	if err != nil {
		return err
	}
	return s.fail(ctx, "write", key, gone)
}

func (s *s3Store) sendParts(
	ctx context.Context, key, id string, src io.ReaderAt, size int64,
) ([]minio.CompletePart, error) {
	partSize := max(minPartSize, (size+maxParts-1)/maxParts)
	parts := make([]minio.CompletePart, (size+partSize-1)/partSize)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(maxTransfers))
	for i := range parts {
		offset := int64(i) * partSize
		length := min(partSize, size-offset)
		group.Go(func() error {
			s.transfers <- struct{}{}
			defer func() { <-s.transfers }()
			// Trying again here spares the parts that have arrived.
			return s.server.retry(ctx, "write", s.Location(key), func() error {
				data := newSource(ctx, src, offset, length)
				opts := minio.PutObjectPartOptions{DisableContentSha256: true}
				part, err := s.client().PutObjectPart(ctx, s.bucket, s.prefix+key, id, i+1, data, length, opts)
				parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: part.ETag}
				return s.fail(ctx, "write", key, err)
			})
		})
	}
	return parts, group.Wait()
}
