package relocate

import "golang.org/x/sys/cpu"

// skip returns a number of bytes at the start of data at which no pair starts.
func (s *pairSet) skip(data []byte) int {
	const vectorSize = 32
	if len(data) <= vectorSize || !cpu.X86.HasAVX2 {
		return 0
	}
	return skipVectors(&s.halves, data)
}

// skipVectors stops at the first place where the halves match, or where 32 bytes or fewer are left.
//
//go:noescape
func skipVectors(halves *[4][16]byte, data []byte) int
