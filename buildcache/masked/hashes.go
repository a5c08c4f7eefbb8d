package masked

import (
	"context"
	"encoding/binary"
	"io"
	"runtime"

	"rcache/internal/parallel"
	"rcache/relocate"
)

// hashLength is how much of a hash the folder of a prefix has. It fills one word.
const hashLength = 8

// Naming returns the members that hold the start of one of the hashes outside any mask: in their
// name, target or content, or in compressed data. An install under another hash would leave it there.
// It also returns those in which such an install could change more than the prefixes.
func (t *Tree) Naming(ctx context.Context, hashes []string) ([]string, error) {
	wanted := newHashSet(hashes)
	decompressor, err := relocate.NewScanner(nil)
	if err != nil {
		return nil, err
	}
	numbers := make([]int, len(t.table.Members))
	for i := range numbers {
		numbers[i] = i + 1
	}
	found := make([]bool, len(numbers))
	err = parallel.ForEach(ctx, runtime.GOMAXPROCS(0), numbers, func(_ context.Context, number int) error {
		finder := &hashFinder{wanted: wanted}
		_, _ = io.WriteString(finder, t.table.Members[number-1].Name+"/") // it cannot fail
		err := t.read(number, func(content *io.SectionReader) error {
			if t.mayShareHash(number, content, wanted) {
				finder.found = true
				return nil
			}
			decompressor.Decompress(finder, content, content.Size())
			return copyUnmasked(finder, content, t.masks[number], func(mask) { finder.last = 0 })
		})
		found[number-1] = finder.found
		return err
	})
	var paths []string
	for _, number := range numbers {
		if found[number-1] {
			paths = append(paths, t.table.Path(number))
		}
	}
	return paths, err
}

// A hashSet holds the starts of hashes as words.
type hashSet struct {
	words map[uint64]bool
	// likely turns nearly every other word away without a look into the map.
	likely [1 << 16]bool
}

// lowerCase is the bit that makes a letter small, in each byte of a word. The digits have it already.
// Builds do write hashes in capitals, as in the include guard that is made from a path.
const lowerCase = 0x2020202020202020

func newHashSet(hashes []string) *hashSet {
	set := &hashSet{words: map[uint64]bool{}}
	for _, hash := range hashes {
		if len(hash) >= hashLength {
			word := binary.BigEndian.Uint64([]byte(hash)) | lowerCase
			set.words[word] = true
			set.likely[scatter(word)] = true
		}
	}
	return set
}

// ends reports whether a path ends in one of the hashes, as the folder of a prefix has it.
func (s *hashSet) ends(path string) bool {
	if len(path) < hashLength {
		return false
	}
	return s.words[binary.BigEndian.Uint64([]byte(path[len(path)-hashLength:]))|lowerCase]
}

func scatter(word uint64) uint16 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint16(word * goldenRatio >> 48)
}

// A hashFinder looks for hashes in what is written to it. It skips zero bytes, so it finds them in wide characters too.
type hashFinder struct {
	wanted *hashSet
	last   uint64 // the bytes that were written last
	found  bool
}

func (f *hashFinder) Write(data []byte) (int, error) {
	last := f.last
	for _, c := range data {
		if c == 0 {
			continue
		}
		last = last<<8 | uint64(c)
		word := last | lowerCase
		if f.wanted.likely[scatter(word)] && f.wanted.words[word] {
			f.found = true
		}
	}
	f.last = last
	return len(data), nil
}
