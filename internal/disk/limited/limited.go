// Package limited reads the files that users name, and refuses one that is far too large for its kind.
package limited

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// The largest files of each kind, in bytes.
const (
	Text = 32 << 20  // configuration, lists of specs, keys and signatures
	Lock = 256 << 20 // about 100,000 nodes
)

// ReadFile is os.ReadFile for a file or pipe of at most limit bytes.
func ReadFile(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	var content bytes.Buffer
	if size <= limit {
		content.Grow(int(size) + bytes.MinRead)
		size, err = content.ReadFrom(io.LimitReader(file, limit+1))
	}
	if size > limit {
		return nil, fmt.Errorf("%s has over %d MiB, the limit for such a file", name, limit>>20)
	}
	return content.Bytes(), err
}
