package relocate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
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

	plain     []string
	spellings []*spelling // one for each other encoding

	// starts has a bit for the two bytes after each prefix's first slash, in any
	// encoding. It turns away nearly every slash without a comparison.
	starts [1 << 16 / 8]byte
}

// A spelling is the prefixes in one encoding.
type spelling struct {
	Encoding
	index uint8           // of the Encoding in encodings
	lead  int             // how many bytes come before the byte that the scanner looks for
	heads []string        // the few different beginnings of the prefixes
	paths func() []string // few trees need them
}

// context is how far a match looks beyond either end of its prefix.
const context = 256

// NewScanner returns a scanner for prefixes. Where several match, the longest wins.
func NewScanner(prefixes []Prefix) (*Scanner, error) {
	s := &Scanner{prefixes: prefixes}
	var heads []string
	for i, p := range prefixes {
		if len(p.Path) < 3 || p.Path[0] != '/' || strings.HasSuffix(p.Path, "/") {
			const rule = "a prefix is an absolute path of at least 3 characters with no final slash"
			return nil, fmt.Errorf("%q cannot be relocated: %s", p.Path, rule)
		}
		s.longestFirst = append(s.longestFirst, i)
		s.plain = append(s.plain, p.Path)
		s.reach = max(s.reach, mostBytesPerCharacter*len(p.Path)+context)
		s.addStart(p.Path)
		head := firstCharacters(p.Path, 3)
		if !slices.Contains(heads, head) {
			heads = append(heads, head)
		}
	}
	slices.SortStableFunc(s.longestFirst, func(a, b int) int {
		return cmp.Compare(len(prefixes[b].Path), len(prefixes[a].Path))
	})
	for index, encoding := range encodings {
		if encoding != Plain {
			s.addSpelling(uint8(index), heads)
		}
	}
	return s, nil
}

func firstCharacters(text string, count int) string {
	for at := range text {
		if count == 0 {
			return text[:at]
		}
		count--
	}
	return text
}

// addStart takes the beginning of a path, from its slash on.
func (s *Scanner) addStart(start string) {
	s.starts[int(start[1])<<5|int(start[2]>>3)] |= 1 << (start[2] & 7)
}

func (s *Scanner) addSpelling(index uint8, heads []string) {
	encoding := encodings[index]
	encodeAll := func(paths []string) (encoded []string) {
		for _, path := range paths {
			encoded = append(encoded, encoding.encode(path))
		}
		return encoded
	}
	added := &spelling{
		Encoding: encoding,
		index:    index,
		lead:     strings.IndexAny(encoding.encode("/"), "/%"),
		heads:    encodeAll(heads),
		paths:    sync.OnceValue(func() []string { return encodeAll(s.plain) }),
	}
	for _, head := range added.heads {
		s.addStart(head[added.lead:])
	}
	s.spellings = append(s.spellings, added)
}

// A hit is a possible site. Whether it counts depends on the kind of the file,
// which is known only when all of it has been seen. It is small and holds no pointer, as there may be millions.
type hit struct {
	offset           int64
	length, prefix   int32
	spelling         uint8 // its encoding, by its position in encodings
	inText, inBinary bool
	counted          bool // the string that holds it seems to follow its own length
}

// find returns the hits whose first slash lies in data[from:to]. data starts at base in its file.
func (s *Scanner) find(data []byte, from, to int, base int64) []hit {
	var hits []hit
	to = min(to, len(data)-2) // two bytes follow each slash that counts
	percent := -1             // where the next slash of the Percent encoding is
	for at := from; at < to; at++ {
		if percent < at {
			percent = at + indexOrEnd(bytes.Index(data[at:to+2], []byte(percentSlash)), to-at)
		}
		at += indexOrEnd(bytes.IndexByte(data[at:percent], '/'), percent-at)
		if at == to {
			break
		}
		if s.starts[int(data[at+1])<<5|int(data[at+2]>>3)]&(1<<(data[at+2]&7)) == 0 {
			continue
		}
		var certain int
		hits, certain = s.appendHitsAt(hits, data, at, base, plainIndex, s.plain)
		if certain == 0 {
			hits = s.appendEncodedHits(hits, data, at, base)
		}
		at += max(0, certain-1)
	}
	return hits
}

// indexOrEnd takes the result of a search, and returns end if that found nothing.
func indexOrEnd(index, end int) int {
	if index < 0 {
		return end
	}
	return index
}

// appendEncodedHits tries the encodings in which the slash at an offset could start a prefix.
func (s *Scanner) appendEncodedHits(hits []hit, data []byte, slash int, base int64) []hit {
	var best *spelling
	for _, candidate := range s.spellings {
		start := slash - candidate.lead
		if start < 0 || !candidate.begins(data[start:]) {
			continue
		}
		// Between zeros, ASCII reads alike in both byte orders. Alignment tells them apart.
		if best == nil || (base+int64(start))%int64(candidate.unit()) == 0 {
			best = candidate
		}
	}
	if best != nil {
		hits, _ = s.appendHitsAt(hits, data, slash-best.lead, base, best.index, best.paths())
	}
	return hits
}

// begins reports whether data starts with one of the prefixes.
func (s *spelling) begins(data []byte) bool {
	starts := func(text string) bool { return len(data) >= len(text) && string(data[:len(text)]) == text }
	return slices.ContainsFunc(s.heads, starts) && slices.ContainsFunc(s.paths(), starts)
}

// appendHitsAt takes the prefixes as they are spelt in an encoding. It also returns the length of a
// hit that counts in any kind of file, or 0.
func (s *Scanner) appendHitsAt(
	hits []hit, data []byte, at int, base int64, spelling uint8, paths []string,
) ([]hit, int) {
	encoding := encodings[spelling]
	for _, i := range s.longestFirst {
		end := at + len(paths[i])
		if end > len(data) || string(data[at:end]) != paths[i] {
			continue
		}
		before := data[max(0, at-context):at]
		after := data[end:min(len(data), end+context)]
		if spelling != plainIndex {
			before = encoding.narrow(before[len(before)%encoding.unit():])
			after = encoding.narrow(after)
		}
		unique := s.prefixes[i].Unique
		h := hit{
			offset:   base + int64(at),
			length:   int32(end - at),
			prefix:   int32(i),
			spelling: spelling,
			inText:   unique || !endsInsidePath(before) && nameRest(after) == 0,
			inBinary: unique || !continuesCString(after),
			counted:  followsLength(before, end-at),
		}
		hits = append(hits, h)
		if h.inText && h.inBinary {
			return hits, end - at
		}
	}
	return hits, 0
}

// describe returns a file of the given kind with the hits that count in it, or nil if none does.
func describe(hits []hit, kind Kind) *File {
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.offset, b.offset) })
	var file *File
	var free int64
	for _, h := range hits {
		counts := h.inText && kind != Binary || h.inBinary && kind == Binary
		if !counts || h.offset < free {
			continue
		}
		if file == nil {
			file = &File{Kind: kind, Sites: make([]Site, 0, len(hits))}
		}
		file.Sites = append(file.Sites, Site{h.offset, int64(h.prefix)})
		free = h.offset + int64(h.length)
		if h.spelling == plainIndex {
			continue
		}
		if file.Encodings == nil {
			file.Encodings = map[int64]Encoding{}
		}
		file.Encodings[h.offset] = encodings[h.spelling]
	}
	return file
}

// followsLength reports whether a path that comes after before seems to be in a string whose length is
// stored in front of it. MessagePack, Protocol Buffers and PHP's serialize write such data with no NUL.
func followsLength(before []byte, pathLength int) bool {
	return followsBinaryNumber(before) || followsDecimalLength(before, pathLength)
}

// followsBinaryNumber looks for a byte that no text has, just before the word that holds the path.
func followsBinaryNumber(before []byte) bool {
	const longestLead = 16
	for lead := before[max(0, len(before)-longestLead):]; len(lead) > 0; {
		if printable := lead[len(lead)-1]; printable >= ' ' && printable < utf8.RuneSelf {
			lead = lead[:len(lead)-1]
			continue
		}
		last, size := utf8.DecodeLastRune(lead)
		isControl := last < ' ' && (last < '\a' || last > '\r') && last != '\x1b'
		// Further back, an invalid byte may be a word in Latin-1, or a character that the window cuts.
		isInvalid := last == utf8.RuneError && len(lead) >= min(len(before), longestLead)-1
		if isControl || isInvalid {
			return true
		}
		if last == '\n' {
			return false
		}
		lead = lead[:len(lead)-size]
	}
	return false
}

// followsDecimalLength knows PHP's s:12:"/path, and the 12:/path of netstrings and bencode.
func followsDecimalLength(before []byte, pathLength int) bool {
	number, found := bytes.CutSuffix(bytes.TrimSuffix(before, []byte(`"`)), []byte(":"))
	if !found {
		return false
	}
	lead := bytes.TrimRight(number, "0123456789")
	length, err := strconv.Atoi(string(number[len(lead):]))
	if err != nil || length < pathLength {
		return false
	}
	if bytes.HasSuffix(before, []byte(`"`)) {
		return bytes.HasSuffix(lead, []byte("s:"))
	}
	// A list of paths, such as /opt/python3.112:/path, has digits before a colon too.
	const longestTail = 128
	return length <= pathLength+longestTail && !endsInsidePath(number)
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
