package delta

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	magic       = "rcdelta1"
	largestHead = 1 << 30 // stored or decoded; the same goes for each blob
)

// A head is the start of a delta.
type head struct {
	prefixes []string          // what each of the base's prefixes becomes in the reference, or ""
	sources  []int             // the members of the base that make up the reference
	shunned  []int             // the members of the base that the receiver may not have intact
	blobs    map[string][]byte // by role, as [MakeFile] writes them
}

// Both are safe for concurrent use, and cannot fail with these options.
var (
	plainEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(mostMakers),
			zstd.WithWindowSize(batchSize), zstd.WithLowerEncoderMem(true))
		return e
	})
	headDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestHead))
		return d
	})
)

func (h *head) encode() []byte {
	var fields encoder
	fields.count(len(h.prefixes))
	for _, path := range h.prefixes {
		fields.bytes([]byte(path))
	}
	fields.members(h.sources)
	fields.members(h.shunned)
	fields.count(len(h.blobs))
	for _, role := range slices.Sorted(maps.Keys(h.blobs)) {
		fields.bytes([]byte(role))
		fields.bytes(h.blobs[role])
	}
	stored := plainEncoder().EncodeAll(fields, nil)
	return append(binary.LittleEndian.AppendUint32([]byte(magic), uint32(len(stored))), stored...)
}

// readHead reads no byte past the head, and also returns its size.
func readHead(from io.Reader) (*head, int64, error) {
	const sizeField = 4
	start, err := readExactly(from, int64(len(magic)+sizeField))
	if err != nil {
		return nil, 0, err
	}
	if string(start[:len(magic)]) != magic {
		return nil, 0, fmt.Errorf("it starts with %q, so it is no delta that this release reads", start[:len(magic)])
	}
	size := int64(binary.LittleEndian.Uint32(start[len(magic):]))
	if size > largestHead {
		return nil, 0, errMalformed
	}
	stored, err := readExactly(from, size)
	if err != nil {
		return nil, 0, err
	}
	decoded, err := headDecoder().DecodeAll(stored, nil)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", errMalformed, err)
	}
	h, err := decodeHead(decoded)
	return h, int64(len(start)) + size, err
}

func decodeHead(data []byte) (*head, error) {
	const mostPrefixes, mostBlobs, longestPath = 1 << 20, 256, 4096
	fields := &decoder{rest: data}
	h := &head{blobs: map[string][]byte{}}
	for range fields.number(mostPrefixes) {
		path := fields.bytes()
		if fields.err != nil || len(path) > longestPath {
			return nil, errMalformed
		}
		h.prefixes = append(h.prefixes, string(path))
	}
	h.sources = fields.members()
	h.shunned = fields.members()
	for range fields.number(mostBlobs) {
		role := string(fields.bytes())
		h.blobs[role] = fields.bytes()
	}
	return h, fields.finish()
}
