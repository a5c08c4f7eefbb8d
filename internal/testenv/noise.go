package testenv

import "math/rand/v2"

// Noise returns bytes that do not compress. The same seed gives the same bytes.
func Noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}
