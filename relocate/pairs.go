package relocate

import "encoding/binary"

// A pairSet finds any of a few pairs of bytes in one pass. A pass of bytes.IndexByte for each would stop
// at every lone first byte, and on data that does not compress that takes longer than hashing it.
// It has 1 at the index of each pair, and 0 elsewhere.
type pairSet [1 << 16]uint8

func (s *pairSet) add(first, second byte) { s[binary.LittleEndian.Uint16([]byte{first, second})] = 1 }

// count returns 1 if data starts with one of the pairs, and otherwise 0.
func (s *pairSet) count(data []byte) uint8 { return s[binary.LittleEndian.Uint16(data)] }

// next returns where the next pair starts in data, at or after from, or -1.
func (s *pairSet) next(data []byte, from int) int {
	at := from
	// Pairs are rare, so eight places share one branch.
	for ; at < len(data)-8; at += 8 {
		block := data[at : at+9 : at+9]
		front := s.count(block[0:]) + s.count(block[1:]) + s.count(block[2:]) + s.count(block[3:])
		back := s.count(block[4:]) + s.count(block[5:]) + s.count(block[6:]) + s.count(block[7:])
		if front+back > 0 {
			break
		}
	}
	for ; at < len(data)-1; at++ {
		if s.count(data[at:]) > 0 {
			return at
		}
	}
	return -1
}
