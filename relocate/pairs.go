package relocate

// A pairSet finds any of a few pairs of bytes in one pass. A pass of bytes.IndexByte for each would stop
// at every lone first byte, and on data that does not compress that takes longer than hashing it.
//
// Each pair gets one of eight bits. Two bytes match if the tables give them a bit in common. More
// than eight pairs share bits and so match a few others too, which the caller must turn away.
type pairSet struct {
	first, second [256]byte
	// halves has the same for the low and the high four bits of the first byte, and then of the
	// second. Vector instructions look 32 bytes up at once in tables of that size.
	halves [4][16]byte
	count  int
}

func (s *pairSet) add(first, second byte) {
	if s.matches(first, second) {
		return
	}
	bit := byte(1) << (s.count % 8)
	s.count++
	s.first[first] |= bit
	s.second[second] |= bit
	for i, half := range [...]byte{first & 15, first >> 4, second & 15, second >> 4} {
		s.halves[i][half] |= bit
	}
}

func (s *pairSet) matches(first, second byte) bool { return s.first[first]&s.second[second] != 0 }

// next returns where the next pair starts in data, at or after from, or -1.
func (s *pairSet) next(data []byte, from int) int {
	for at := from; at+1 < len(data); at++ {
		at += s.skip(data[at:])
		if at+1 < len(data) && s.matches(data[at], data[at+1]) {
			return at
		}
	}
	return -1
}
