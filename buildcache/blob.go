package buildcache

import (
	"fmt"
	"sync"

	json "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/zstd"

	"rcache/verify"
)

const (
	largestInlineBlob = 8 << 10
	largestBlob       = 1 << 30 // other than the archive, stored or decoded
)

// Both are safe for concurrent use, and cannot fail with these options.
var (
	blobEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	})
	blobDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestBlob))
		return d
	})
)

// encodeBlob returns the descriptor of content and its stored bytes.
func encodeBlob(content []byte) (Blob, []byte) {
	stored := blobEncoder().EncodeAll(content, make([]byte, 0, len(content)))
	blob := Blob{Digest: verify.Sum(stored), Size: int64(len(stored))}
	if len(stored) <= largestInlineBlob {
		blob.Data = stored
	}
	return blob, stored
}

// DecodeBlob returns the content of a blob other than the archive.
func DecodeBlob(stored []byte) ([]byte, error) {
	content, err := blobDecoder().DecodeAll(stored, nil)
	if err != nil {
		return nil, fmt.Errorf("decompress: %w", err)
	}
	return content, nil
}

// decodeJSON reads a stored blob into value.
func decodeJSON[T any](stored []byte, value *T) error {
	text, err := DecodeBlob(stored)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
