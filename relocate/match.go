package relocate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Prefix is a path to look for.
type Prefix struct {
	Path string // absolute, with no slash at its end

	// Unique says that the path cannot occur by chance, as when it ends in a
	// hash. Any other is passed over where it is plainly part of another name.
	Unique bool
}

// A Scanner finds prefixes in files. It is safe for concurrent use.
type Scanner struct {
	prefixes     []Prefix
	longestFirst []int
	reach        int // how far from its start a match can look

	// starts has a bit for the two bytes after each prefix's first slash. It
	// turns away nearly every slash without a comparison.
	starts [1 << 16 / 8]byte
}

// context is how far a match looks beyond either end of its prefix.
const context = 256

// NewScanner returns a scanner for prefixes. Where several match, the longest wins.
func NewScanner(prefixes []Prefix) (*Scanner, error) {
	s := &Scanner{prefixes: prefixes}
	for i, p := range prefixes {
		if len(p.Path) < 3 || p.Path[0] != '/' || strings.HasSuffix(p.Path, "/") {
			return nil, fmt.Errorf("%q cannot be relocated: a prefix is an absolute path of at least 3 characters with no final slash", p.Path)
		}
		s.longestFirst = append(s.longestFirst, i)
		s.reach = max(s.reach, len(p.Path)+context)
		s.starts[int(p.Path[1])<<5|int(p.Path[2]>>3)] |= 1 << (p.Path[2] & 7)
	}
	slices.SortStableFunc(s.longestFirst, func(a, b int) int {
		return cmp.Compare(len(prefixes[b].Path), len(prefixes[a].Path))
	})
	return s, nil
}

// A hit is a possible site. Whether it counts depends on the kind of the file,
// which is known only when all of it has been seen.
type hit struct {
	offset           int64
	prefix           int
	inText, inBinary bool
}

// find returns the hits that start in data[from:to]. data starts at base in its file.
func (s *Scanner) find(data []byte, from, to int, base int64) []hit {
	var hits []hit
	to = min(to, len(data)-2)
	for at := from; at < to; at++ {
		skip := bytes.IndexByte(data[at:to], '/')
		if skip < 0 {
			break
		}
		at += skip
		if s.starts[int(data[at+1])<<5|int(data[at+2]>>3)]&(1<<(data[at+2]&7)) != 0 {
			var certain int
			hits, certain = s.appendHitsAt(hits, data, at, base)
			at += max(0, certain-1)
		}
	}
	return hits
}

// appendHitsAt also returns the length of a hit that counts in any kind of file, or 0.
func (s *Scanner) appendHitsAt(hits []hit, data []byte, at int, base int64) ([]hit, int) {
	for _, i := range s.longestFirst {
		p := s.prefixes[i]
		end := at + len(p.Path)
		if end > len(data) || string(data[at:end]) != p.Path {
			continue
		}
		before, after := data[max(0, at-context):at], data[end:min(len(data), end+context)]
		h := hit{
			offset:   base + int64(at),
			prefix:   i,
			inText:   p.Unique || !endsInsidePath(before) && nameRest(after) == 0,
			inBinary: p.Unique || !continuesCString(after),
		}
		hits = append(hits, h)
		if h.inText && h.inBinary {
			return hits, len(p.Path)
		}
	}
	return hits, 0
}

// sites returns the hits that count in a file of the given kind.
func (s *Scanner) sites(hits []hit, kind Kind) []Site {
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.offset, b.offset) })
	var sites []Site
	var free int64
	for _, h := range hits {
		if counts := h.inText && kind != Binary || h.inBinary && kind == Binary; counts && h.offset >= free {
			sites = append(sites, Site{h.offset, int64(h.prefix)})
			free = h.offset + int64(len(s.prefixes[h.prefix].Path))
		}
	}
	return sites
}

func isNameByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.' || c == '+'
}

// endsInsidePath tells "/home" and ".." from "-L" and "X=".
func endsInsidePath(before []byte) bool {
	start := len(before)
	for start > 0 && isNameByte(before[start-1]) {
		start--
	}
	word := string(before[start:])
	return word == "." || word == ".." || word != "" && start > 0 && before[start-1] == '/'
}

// nameRest returns how many bytes of after go on with a file name. A full stop
// that ends a sentence does not.
func nameRest(after []byte) int {
	n := 0
	for n < len(after) && isNameByte(after[n]) {
		n++
	}
	return len(bytes.TrimRight(after[:n], "."))
}

// continuesCString reports whether after goes on with a short name up to a
// slash, colon or NUL. Go and Rust put strings end to end, so letters alone
// after a prefix do not show that it is part of a longer name.
func continuesCString(after []byte) bool {
	const longestName = 24
	n := nameRest(after)
	return 0 < n && n <= longestName && n < len(after) && strings.IndexByte("/:\x00", after[n]) >= 0
}
