package relocate

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Move takes each prefix in From, the paths that the Scanner was given, to
// the path at the same position in To.
type Move struct {
	From, To []string

	// Grow lets an RPATH, a RUNPATH, a needed library or an interpreter outgrow
	// its place. The caller must then follow [Edits.Apply] with [Edits.Grow].
	Grow bool

	// TwoLineShebangs gives a long #! line the form that the first release wrote.
	// It serves to check the trees that that release installed.
	TwoLineShebangs bool
}

// A FitError reports new paths that are too long for a place of fixed size.
type FitError struct {
	Place  string // such as "rpath"
	Excess int    // shorten every new path by this much, and they fit
}

func (e *FitError) Error() string {
	return fmt.Sprintf("the new path is %d characters too long for the %s", e.Excess, e.Place)
}

var errPlan = errors.New("the relocation plan does not agree with itself")

// Edits returns the changes that move one file, or a *FitError.
func (m Move) Edits(f *File) (Edits, error) {
	if err := m.check(f); err != nil {
		return nil, err
	}
	edits := make(Edits, 0, len(f.Sites))
	spelt := map[spelledPrefix]replacement{}
	for span, sites := range f.groups {
		if span != nil {
			var err error
			if edits, err = m.addSpan(edits, span, sites, f); err != nil {
				return nil, err
			}
			continue
		}
		site := sites[0]
		key := spelledPrefix{site.Prefix(), f.Encodings[site.Offset()]}
		r, known := spelt[key]
		if !known {
			r = m.replacementAt(f, site)
			if f.Kind == Binary && len(r.to) < len(r.from) {
				r.to = key.encoding.pad(r.to, len(r.from))
			}
			spelt[key] = r
		}
		if f.Kind == Binary && len(r.to) > len(r.from) {
			if f.inDebug(site) {
				continue
			}
			excess := (len(r.to) - len(r.from)) / key.encoding.unit()
			return nil, &FitError{Place: "string in binary data", Excess: excess}
		}
		edits = edits.add(site.Offset(), r.from, r.to)
	}
	return edits, nil
}

// A spelledPrefix is a position in a Move's lists, and an encoding.
type spelledPrefix struct {
	prefix   int
	encoding Encoding
}

// A replacement is an old and a new path, as a file spells them.
type replacement struct{ from, to string }

func (m Move) replacementAt(f *File, site Site) replacement {
	encoding := f.Encodings[site.Offset()]
	return replacement{encoding.encode(m.From[site.Prefix()]), encoding.encode(m.To[site.Prefix()])}
}

// check refuses a plan that would index out of range, since plans are read from caches.
func (m Move) check(f *File) error {
	if f.Kind != Text && f.Kind != Binary && f.Kind != Link {
		return fmt.Errorf("unknown kind of file %q in the relocation plan", f.Kind)
	}
	for _, encoding := range f.Encodings {
		if encoding == Plain || !slices.Contains(encodings[:], encoding) {
			return fmt.Errorf("unknown encoding %q in the relocation plan", encoding)
		}
	}
	var free int64
	for span, sites := range f.groups {
		if span != nil && span.Offset < free {
			return errPlan
		}
		for _, site := range sites {
			if site.Offset() < free || site.Prefix() < 0 || site.Prefix() >= min(len(m.From), len(m.To)) {
				return errPlan
			}
			free = site.Offset() + int64(len(m.replacementAt(f, site).from))
			if free < 0 {
				return errPlan
			}
		}
		if span != nil {
			if free > span.end() {
				return errPlan
			}
			free = span.end()
		}
	}
	return nil
}

// Text returns text, which was scanned as f, with its prefixes replaced. f may be nil.
func (m Move) Text(text string, f *File) (string, error) {
	if f == nil {
		return text, nil
	}
	m.Grow = false
	edits, err := m.Edits(f)
	if err != nil {
		return "", err
	}
	return edits.String(text), nil
}

// substitute replaces the sites in text, which starts at base.
func (m Move) substitute(f *File, text []byte, base int64, sites []Site) string {
	var edits Edits
	for _, site := range sites {
		r := m.replacementAt(f, site)
		edits = edits.add(site.Offset()-base, r.from, r.to)
	}
	return edits.String(string(text))
}

func (m Move) addSpan(edits Edits, span *Span, sites []Site, f *File) (Edits, error) {
	switch span.Kind {
	case RPath, RunPath, Needed, Interpreter:
		return m.addELFString(edits, span, sites, f)
	case Shebang, Sbang:
		text, err := m.rewriteShebang(span, sites, f)
		return edits.add(span.Offset, string(span.Text), text), err
	}
	return nil, fmt.Errorf("unknown kind of span %q in the relocation plan", span.Kind)
}

func (m Move) addELFString(edits Edits, span *Span, sites []Site, f *File) (Edits, error) {
	text := m.substitute(f, span.Text, span.Offset, sites)
	fitted, excess := span.fit(text, int(sites[0].Offset()-span.Offset))
	switch {
	case excess == 0:
		return edits.add(span.Offset, string(span.Text), fitted), nil
	case m.Grow && f.CannotGrow == "":
		blanking := Edit{Offset: span.Offset, Length: len(span.Text), Text: span.blank(), Old: string(span.Text)}
		blanking.outgrown = text
		blanking.shift = edits.shiftBefore(len(edits))
		return append(edits, blanking), nil
	}
	place := "ELF " + string(span.Kind)
	if m.Grow {
		place += " (which cannot grow, as " + f.CannotGrow + ")"
	}
	return nil, &FitError{Place: place, Excess: m.excessEach(excess, sites)}
}

func (m Move) rewriteShebang(span *Span, sites []Site, f *File) (string, error) {
	start, end := commandOf(span)
	part := func(from, to int) string {
		within := slices.DeleteFunc(slices.Clone(sites), func(site Site) bool {
			at := int(site.Offset() - span.Offset)
			return at < from || at >= to
		})
		return m.substitute(f, span.Text[from:to], span.Offset+int64(from), within)
	}
	arguments := start + interpreterEnd(span.Text[start:end])
	head, rest := "#!"+part(start, arguments), part(arguments, end)
	text := m.fitShebang(head, rest)
	if bytes.HasSuffix(span.Text, []byte(phpEnd)) {
		text += "\n" // the script goes on right after the tag
	}
	if f.Kind != Binary {
		return text, nil
	}
	// A script with a binary payload, such as a zip application, keeps its offsets.
	if len(text) > len(span.Text) {
		text = head + rest
	}
	if len(text) > len(span.Text) {
		excess := m.excessEach(len(text)-len(span.Text), sites)
		return "", &FitError{Place: "#! line before binary data", Excess: excess}
	}
	return text + strings.Repeat(" ", len(span.Text)-len(text)), nil
}

// excessEach shares an excess out among the sites that move.
func (m Move) excessEach(excess int, sites []Site) int {
	moved := 0
	for _, site := range sites {
		if m.From[site.Prefix()] != m.To[site.Prefix()] {
			moved++
		}
	}
	moved = max(moved, 1)
	return (excess + moved - 1) / moved
}
