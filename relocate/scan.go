package relocate

import (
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

	mu      sync.Mutex
	hits    []hit
	binary  bool
	isELF   bool
	shebang *Span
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
	var hits []hit
	if offset > 0 {
		from = context
		var err error
		if hits, err = s.findAtSeam(offset); err != nil {
			return err
		}
	}
	if offset+int64(len(part)) < s.size {
		to -= s.scanner.reach
	}
	hits = append(hits, s.scanner.find(part, from, to, offset)...)
	binary := bytes.IndexByte(part, 0) >= 0

	s.mu.Lock()
	defer s.mu.Unlock()
	s.hits = append(s.hits, hits...)
	s.binary = s.binary || binary
	if offset == 0 {
		s.isELF = isLoadableELF(part)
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
	file := &File{Kind: Text}
	if s.binary {
		file.Kind = Binary
	}
	if file.Sites = s.scanner.sites(s.hits, file.Kind); len(file.Sites) == 0 {
		return nil, linkage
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

// holdsSite reports whether a site starts in a range. sites ascend.
func holdsSite(sites []Site, from, to int64) bool {
	next, _ := slices.BinarySearchFunc(sites, from, func(s Site, at int64) int { return cmp.Compare(s.Offset(), at) })
	return next < len(sites) && sites[next].Offset() < to
}

// spansWithSites orders the spans and drops those that hold no site or lie in
// another: a linker stores equal strings, and equal tails, once.
func spansWithSites(spans []Span, sites []Site) []Span {
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Offset, b.Offset) })
	var kept []Span
	for i, span := range spans {
		if holdsSite(sites, span.Offset, span.end()) && !span.sharesTail(spans) && (i == 0 || spans[i-1].Offset != span.Offset) {
			kept = append(kept, span)
		}
	}
	return kept
}

// Text scans a link's target or another short text. The result is nil if it
// names no prefix.
func (s *Scanner) Text(text string, kind Kind) *File {
	sites := s.sites(s.find([]byte(text), 0, len(text), 0), kind)
	if len(sites) == 0 {
		return nil
	}
	return &File{Kind: kind, Sites: sites}
}
