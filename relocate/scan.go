package relocate

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
)

// A Scan gathers what is found in one file, whose content is handed to it in
// parts. That lets whoever reads the file for another reason scan it for free.
type Scan struct {
	scanner    *Scanner
	content    io.ReaderAt
	size       int64
	executable bool
	decoded    io.Writer // if set, it gets the content of compressed data

	mu               sync.Mutex
	hits             []hit
	binary           bool
	isELF            bool
	shebang          *Span
	startsCompressed bool
}

// Start begins the scan of a file. Little is read from content: the bytes
// around the seams between parts, and the structures of an ELF file.
func (s *Scanner) Start(content io.ReaderAt, size int64, executable bool) *Scan {
	return &Scan{scanner: s, content: content, size: size, executable: executable}
}

// MinPart is the least length of a part other than the last.
const MinPart = 64 << 10

// Add scans the part of the file that starts at offset. Parts may come in any
// order and at once, and must cover the file exactly.
func (s *Scan) Add(part []byte, offset int64) error {
	// A match near an edge needs bytes of the neighbour, so each seam is scanned apart.
	from, to := 0, len(part)
	var seamHits []hit
	if offset > 0 {
		from = context
		var err error
		if seamHits, err = s.findAtSeam(offset); err != nil {
			return err
		}
	}
	if offset+int64(len(part)) < s.size {
		to -= s.scanner.reach
	}
	hits := s.scanner.find(part, from, to, offset)
	binary := bytes.IndexByte(part, 0) >= 0

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hits == nil && seamHits == nil {
		s.hits = hits // most files are one part, and need no copy
	} else {
		s.hits = append(append(s.hits, seamHits...), hits...)
	}
	s.binary = s.binary || binary
	if offset == 0 {
		s.isELF = isLoadableELF(part)
		s.startsCompressed = formatAt(part) != nil
		if s.executable {
			s.shebang = shebangSpan(part)
		}
	}
	return nil
}

func (s *Scan) findAtSeam(seam int64) ([]hit, error) {
	reach := s.scanner.reach
	start := seam - int64(reach+context)
	window := make([]byte, min(s.size, seam+int64(context+reach))-start)
	if n, err := s.content.ReadAt(window, start); n < len(window) {
		return nil, err
	}
	return s.scanner.find(window, context, context+reach+context, start), nil
}

// Finish ends the scan, once every part has been added. The File is nil if the
// content names no prefix, and the Linkage is nil unless it is a dynamically
// linked ELF file.
func (s *Scan) Finish() (*File, *Linkage) {
	var linkage *Linkage
	var spans []Span
	if s.isELF {
		linkage, spans = readELF(s.content)
	}
	if s.shebang != nil {
		spans = []Span{*s.shebang}
	}
	kind := Text
	if s.binary || slices.ContainsFunc(s.hits, func(h hit) bool { return h.counted }) {
		kind = Binary
	}
	file := describe(s.hits, kind)
	if file == nil {
		return nil, linkage
	}
	if s.isWideText(file) {
		file.Kind = Text
	}
	file.Spans = spansWithSites(spans, file.Sites)
	if s.isELF && file.Spans != nil {
		file.CannotGrow = obstacle(s.content, s.size)
	}
	if file.FixedSites() != nil {
		file.Debug = debugRanges(s.content, s.size, file.Sites)
	}
	return file, linkage
}

// isWideText reports whether a file, for all its NUL bytes, is text in UTF-16 or UTF-32.
func (s *Scan) isWideText(file *File) bool {
	const longestText, byteOrderMark = 16 << 20, "\ufeff"
	encoding := file.Encodings[file.Sites[0].Offset()]
	unit := encoding.unit()
	if unit == 1 || s.size > longestText || s.size%int64(unit) != 0 {
		return false
	}
	content := bufio.NewReader(io.NewSectionReader(s.content, 0, s.size))
	character, _ := content.Peek(unit)
	if string(character) != encoding.encode(byteOrderMark) {
		return false
	}
	nul := make([]byte, unit)
	for len(character) == unit && !bytes.Equal(character, nul) {
		_, _ = content.Discard(unit) // it is buffered
		character, _ = content.Peek(unit)
	}
	return len(character) == 0
}

// holdsSite reports whether a site starts in a range. sites ascend.
func holdsSite(sites []Site, from, to int64) bool {
	compare := func(s Site, at int64) int { return cmp.Compare(s.Offset(), at) }
	next, _ := slices.BinarySearchFunc(sites, from, compare)
	return next < len(sites) && sites[next].Offset() < to
}

// spansWithSites orders the spans and drops those that hold no site or lie in
// another: a linker stores equal strings, and equal tails, once.
func spansWithSites(spans []Span, sites []Site) []Span {
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Offset, b.Offset) })
	var kept []Span
	for i, span := range spans {
		repeated := i > 0 && spans[i-1].Offset == span.Offset
		if !repeated && holdsSite(sites, span.Offset, span.end()) && !span.sharesTail(spans) {
			kept = append(kept, span)
		}
	}
	return kept
}

// Text scans a link's target or another short text. The result is nil if it
// names no prefix.
func (s *Scanner) Text(text string, kind Kind) *File {
	return describe(s.find([]byte(text), 0, len(text), 0), kind)
}
