package archive

import (
	"crypto/sha256"
	"hash"
)

// A piece is a member's header with up to pieceSize of content, or further content.
type piece struct {
	*source
	index int64
}

func (p piece) extent() (offset, size int64) {
	offset = p.index * pieceSize
	return offset, min(pieceSize, p.Size-offset)
}

// split readies the source to be hashed piece by piece, and returns how many it has.
func (s *source) split() int64 {
	pieces := max(1, (s.Size+pieceSize-1)/pieceSize)
	s.pending.Store(pieces)
	if pieces > 1 {
		s.digests = make([]byte, pieces*sha256.Size)
	}
	return pieces
}

// hash may be called for the pieces of a file in any order and at once.
// The last call sets [Member.SHA256], and its caller finishes the file.
func (p piece) hash(content []byte) (last bool) {
	sum := sha256.Sum256(content)
	if p.Size <= pieceSize {
		p.SHA256 = sum
	} else {
		copy(p.digests[p.index*sha256.Size:], sum[:])
	}
	if last = p.pending.Add(-1) == 0; last && p.Size > pieceSize {
		p.SHA256, p.digests = sha256.Sum256(p.digests), nil
	}
	return last
}

// A pieceHasher computes [Member.SHA256] of a stream.
type pieceHasher struct {
	piece   hash.Hash
	digests []byte // of the pieces before it
	size    int64
}

func (h *pieceHasher) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if h.size == 0 {
			h.piece = sha256.New()
		} else if h.size%pieceSize == 0 {
			h.digests = h.piece.Sum(h.digests)
			h.piece.Reset()
		}
		n, _ := h.piece.Write(rest[:min(int64(len(rest)), pieceSize-h.size%pieceSize)])
		rest, h.size = rest[n:], h.size+int64(n)
	}
	return len(data), nil
}

func (h *pieceHasher) sum() [sha256.Size]byte {
	switch {
	case h.size == 0:
		return sha256.Sum256(nil)
	case h.size <= pieceSize:
		return [sha256.Size]byte(h.piece.Sum(nil))
	}
	return sha256.Sum256(h.piece.Sum(h.digests))
}
