// Package chunks cuts data where its content says, so that an insertion moves only the cuts next to it.
// Chunks only serve to find like places, and are never stored. Other chunks may give
// other deltas and other cuts of an archive, but every reader takes those too.
package chunks

import (
	"iter"
	"sync"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	"github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc"
	"github.com/cespare/xxhash/v2"
)

// UsualSize is about the mean. It is short because a program that was linked again differs every few hundred bytes.
const UsualSize = 192

var (
	sizes   = chunkers.ChunkerOpts{MinSize: 64, NormalSize: 128, MaxSize: 1024}
	chunker = sync.OnceValue(func() *fastcdc.FastCDC {
		c := &fastcdc.FastCDC{}
		_ = c.Setup(&sizes) // it fails only with a key
		return c
	})
)

// First returns the chunk that data starts with.
func First(data []byte) []byte { return data[:chunker().Algorithm(&sizes, data, len(data))] }

// Hash names a chunk. It is quick, and not safe against forgery.
func Hash(chunk []byte) uint64 { return xxhash.Sum64(chunk) }

// Hashes yields the offset and the hash of each chunk.
func Hashes(data []byte) iter.Seq2[int64, uint64] {
	return func(yield func(int64, uint64) bool) {
		for at := 0; at < len(data); {
			chunk := First(data[at:])
			if len(chunk) >= sizes.MinSize && !yield(int64(at), Hash(chunk)) {
				return
			}
			at += len(chunk)
		}
	}
}
