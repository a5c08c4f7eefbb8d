package relocate

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// A Move takes each prefix in From, the paths that the Scanner was given, to
// the path at the same position in To.
type Move struct {
	From, To []string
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
	var edits Edits
	padded := map[int]string{}
	for span, sites := range f.groups {
		if span != nil {
			text, err := m.rewrite(span, sites, f.Kind)
			if err != nil {
				return nil, err
			}
			edits = edits.add(span.Offset, string(span.Text), text)
			continue
		}
		prefix := sites[0].Prefix()
		from, to := m.From[prefix], m.To[prefix]
		if f.Kind == Binary {
			if len(to) > len(from) {
				return nil, &FitError{Place: "string in binary data", Excess: len(to) - len(from)}
			}
			if padded[prefix] == "" {
				padded[prefix] = strings.Repeat("/", len(from)-len(to)) + to
			}
			to = padded[prefix]
		}
		edits = edits.add(sites[0].Offset(), from, to)
	}
	return edits, nil
}

// check refuses a plan that would index out of range, since plans are read from caches.
func (m Move) check(f *File) error {
	if f.Kind != Text && f.Kind != Binary && f.Kind != Link {
		return fmt.Errorf("unknown kind of file %q in the relocation plan", f.Kind)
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
			free = site.Offset() + int64(len(m.From[site.Prefix()]))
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
	edits, err := m.Edits(f)
	if err != nil {
		return "", err
	}
	return edits.String(text), nil
}

// substitute replaces the sites in text, which starts at base.
func (m Move) substitute(text []byte, base int64, sites []Site) string {
	var edits Edits
	for _, site := range sites {
		edits = edits.add(site.Offset()-base, m.From[site.Prefix()], m.To[site.Prefix()])
	}
	return edits.String(string(text))
}

func (m Move) rewrite(span *Span, sites []Site, kind Kind) (string, error) {
	switch span.Kind {
	case RPath, RunPath, Needed, Interpreter:
		return m.rewriteELFString(span, sites)
	case Shebang:
		return m.rewriteShebang(span, sites, kind)
	}
	return "", fmt.Errorf("unknown kind of span %q in the relocation plan", span.Kind)
}

// rewriteELFString keeps the string's size and its last path element, which
// the linker may have given to a symbol as its name.
func (m Move) rewriteELFString(span *Span, sites []Site) (string, error) {
	text := m.substitute(span.Text, span.Offset, sites)
	tail := string(span.Text[bytes.LastIndexByte(span.Text, '/')+1:])
	spare := len(span.Text) - len(text)
	needed := len(tail) + 1
	if spare >= needed {
		return text + strings.Repeat("\x00", spare-len(tail)) + tail, nil
	}
	if strings.HasSuffix(text, tail) {
		needed = 0
	}
	if spare >= needed {
		at := sites[0].Offset() - span.Offset
		return text[:at] + strings.Repeat("/", spare) + text[at:], nil
	}
	return "", &FitError{Place: "ELF " + string(span.Kind), Excess: m.excessEach(needed-spare, sites)}
}

func (m Move) rewriteShebang(span *Span, sites []Site, kind Kind) (string, error) {
	end := interpreterEnd(span.Text)
	inHead := 0
	for inHead < len(sites) && sites[inHead].Offset() < span.Offset+int64(end) {
		inHead++
	}
	head := m.substitute(span.Text[:end], span.Offset, sites[:inHead])
	rest := m.substitute(span.Text[end:], span.Offset+int64(end), sites[inHead:])
	text := fitShebang(head, rest)
	if kind != Binary {
		return text, nil
	}
	// A script with a binary payload, such as a zip application, keeps its offsets.
	if len(text) > len(span.Text) {
		text = head + rest
	}
	if len(text) > len(span.Text) {
		return "", &FitError{Place: "#! line before binary data", Excess: m.excessEach(len(text)-len(span.Text), sites)}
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
