// Package relocate moves an installed tree to another prefix.
//
// It works in two steps that may run on different machines. A [Scanner] finds,
// once, every place where a file names a prefix, and describes it as a [File].
// A [Move] turns that description into [Edits], which are applied while the
// file is written, so that nothing is read twice. Only an ELF file whose paths
// have outgrown their place needs a further step, [Edits.Grow].
package relocate

import (
	"bytes"
	"slices"
	"sort"
	"strings"
)

// A Kind says how a file takes a path of another length.
type Kind string

// The kinds of file.
const (
	Text   Kind = "text"   // its length may change
	Binary Kind = "binary" // every offset must stay
	Link   Kind = "link"   // the target of a symbolic link
)

// A File says where one file names prefixes.
type File struct {
	Kind  Kind   `json:"kind"`
	Sites []Site `json:"sites"`           // ascending, not overlapping
	Spans []Span `json:"spans,omitempty"` // ascending, not overlapping

	// Encodings has, by its offset, each site that is not Plain.
	Encodings map[int64]Encoding `json:"encodings,omitempty"`

	// Debug has, ascending, the start and the end of each part that holds a site but
	// only records the build. There, a path stays as it is if the new one is longer.
	Debug [][2]int64 `json:"debug,omitempty"`

	// CannotGrow says why the ELF strings must fit where they are, if they must.
	CannotGrow string `json:"cannot_grow,omitempty"`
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

// The kinds of span. All but Shebang and Sbang are NUL-terminated strings of an ELF file.
const (
	RPath       SpanKind = "rpath"
	RunPath     SpanKind = "runpath"
	Needed      SpanKind = "needed"
	Interpreter SpanKind = "interpreter"
	Shebang     SpanKind = "shebang"
	Sbang       SpanKind = "sbang" // a long #! line, after the one with which Spack starts its launcher
)

// A Span is a structure that holds one or more sites.
type Span struct {
	Kind   SpanKind `json:"kind"`
	Offset int64    `json:"offset"`
	Text   []byte   `json:"text"` // without its terminator
}

func (s Span) end() int64 { return s.Offset + int64(len(s.Text)) }

// tail is the last path element of an ELF string. It stays in its place, since
// the linker may have given it to a symbol as its name.
func (s Span) tail() string { return string(s.Text[bytes.LastIndexByte(s.Text, '/')+1:]) }

// blank returns what overwrites an ELF string that is no longer used.
func (s Span) blank() string { return strings.Repeat("\x00", len(s.Text)-len(s.tail())) + s.tail() }

// fit returns what overwrites an ELF string to make it text, or else how much
// too long text is. Slashes may be added at the offset slash, unless that is negative.
func (s Span) fit(text string, slash int) (fitted string, excess int) {
	tail, spare := s.tail(), len(s.Text)-len(text)
	if spare > len(tail) {
		return text + strings.Repeat("\x00", spare-len(tail)) + tail, 0
	}
	if slash < 0 || !strings.HasSuffix(text, tail) {
		return "", len(tail) + 1 - spare
	}
	if spare < 0 {
		return "", -spare
	}
	return text[:slash] + strings.Repeat("/", spare) + text[slash:], 0
}

// sharesTail reports whether s ends in, or is the end of, another path. Ending
// one early would cut off the other.
func (s Span) sharesTail(spans []Span) bool {
	return slices.ContainsFunc(spans, func(other Span) bool {
		return other.end() == s.end() && other.Offset != s.Offset && bytes.IndexByte(other.Text, '/') >= 0
	})
}

// FixedSites returns the sites whose replacement can be no longer than the
// prefix itself: those in binary data of unknown structure.
func (f *File) FixedSites() []Site {
	if f.Kind != Binary {
		return nil
	}
	var fixed []Site
	for span, sites := range f.groups {
		if span == nil && !f.inDebug(sites[0]) {
			fixed = append(fixed, sites...)
		}
	}
	return fixed
}

func (f *File) inDebug(site Site) bool {
	i := sort.Search(len(f.Debug), func(i int) bool { return f.Debug[i][1] > site.Offset() })
	return i < len(f.Debug) && f.Debug[i][0] <= site.Offset()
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
