// Package relocate moves an installed tree to another prefix.
//
// It works in two steps that may run on different machines. A [Scanner] finds,
// once, every place where a file names a prefix, and describes it as a [File].
// A [Move] turns that description into [Edits], which are applied while the
// file is written, so that nothing is read twice.
package relocate

// A Kind says how a file takes a path of another length.
type Kind string

// The kinds of file.
const (
	Text   Kind = "text"   // has no NUL byte; its length may change
	Binary Kind = "binary" // every offset must stay
	Link   Kind = "link"   // the target of a symbolic link
)

// A File says where one file names prefixes.
type File struct {
	Kind  Kind   `json:"kind"`
	Sites []Site `json:"sites"`           // ascending, not overlapping
	Spans []Span `json:"spans,omitempty"` // ascending, not overlapping
}

// A Site is a prefix in a file: its offset, then its position in the list that
// the Scanner was given.
type Site [2]int64

// Offset is where the prefix starts.
func (s Site) Offset() int64 { return s[0] }

// Prefix is the position of the prefix in the Scanner's list.
func (s Site) Prefix() int { return int(s[1]) }

// A SpanKind names a structure that is rewritten as a whole.
type SpanKind string

// The kinds of span. All but Shebang are NUL-terminated strings of an ELF file.
const (
	RPath       SpanKind = "rpath"
	RunPath     SpanKind = "runpath"
	Needed      SpanKind = "needed"
	Interpreter SpanKind = "interpreter"
	Shebang     SpanKind = "shebang"
)

// A Span is a structure that holds one or more sites.
type Span struct {
	Kind   SpanKind `json:"kind"`
	Offset int64    `json:"offset"`
	Text   []byte   `json:"text"` // without its terminator
}

func (s Span) end() int64 { return s.Offset + int64(len(s.Text)) }

// FixedSites returns the sites whose replacement can be no longer than the
// prefix itself: those in binary data of unknown structure.
func (f *File) FixedSites() []Site {
	if f.Kind != Binary {
		return nil
	}
	var fixed []Site
	for span, sites := range f.groups {
		if span == nil {
			fixed = append(fixed, sites...)
		}
	}
	return fixed
}

// groups yields, in file order, each span with its sites, and each other site
// alone with a nil span.
func (f *File) groups(yield func(*Span, []Site) bool) {
	spans := f.Spans
	for sites := f.Sites; len(sites) > 0; {
		for len(spans) > 0 && spans[0].end() <= sites[0].Offset() {
			spans = spans[1:]
		}
		var span *Span
		n := 1
		if len(spans) > 0 && spans[0].Offset <= sites[0].Offset() {
			span = &spans[0]
			for n < len(sites) && sites[n].Offset() < span.end() {
				n++
			}
		}
		if !yield(span, sites[:n]) {
			return
		}
		sites = sites[n:]
	}
}
