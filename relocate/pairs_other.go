//go:build !amd64

package relocate

// skip returns a number of bytes at the start of data at which no pair starts.
func (s *pairSet) skip(data []byte) int {
	for at, first := range data {
		if s.first[first] != 0 {
			return at
		}
	}
	return len(data)
}
