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
	padded := map[int]string{}
	for span, sites := range f.groups {
		if span != nil {
			var err error
			if edits, err = m.addSpan(edits, span, sites, f); err != nil {
				return nil, err
			}
			continue
		}
		prefix := sites[0].Prefix()
		from, to := m.From[prefix], m.To[prefix]
		if f.Kind == Binary {
			if len(to) > len(from) {
				if f.inDebug(sites[0]) {
					continue
				}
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
			if free = site.Offset() + int64(len(m.From[site.Prefix()])); free < 0 {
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
func (m Move) substitute(text []byte, base int64, sites []Site) string {
	var edits Edits
	for _, site := range sites {
		edits = edits.add(site.Offset()-base, m.From[site.Prefix()], m.To[site.Prefix()])
	}
	return edits.String(string(text))
}

func (m Move) addSpan(edits Edits, span *Span, sites []Site, f *File) (Edits, error) {
	switch span.Kind {
	case RPath, RunPath, Needed, Interpreter:
		return m.addELFString(edits, span, sites, f.CannotGrow)
	case Shebang, Sbang:
		text, err := m.rewriteShebang(span, sites, f.Kind)
		return edits.add(span.Offset, string(span.Text), text), err
	}
	return nil, fmt.Errorf("unknown kind of span %q in the relocation plan", span.Kind)
}

func (m Move) addELFString(edits Edits, span *Span, sites []Site, cannotGrow string) (Edits, error) {
	text := m.substitute(span.Text, span.Offset, sites)
	fitted, excess := span.fit(text, int(sites[0].Offset()-span.Offset))
	switch {
	case excess == 0:
		return edits.add(span.Offset, string(span.Text), fitted), nil
	case m.Grow && cannotGrow == "":
		blanking := Edit{Offset: span.Offset, Length: len(span.Text), Text: span.blank(), Old: string(span.Text), outgrown: text}
		blanking.shift = edits.shiftBefore(len(edits))
		return append(edits, blanking), nil
	}
	place := "ELF " + string(span.Kind)
	if m.Grow {
		place += " (which cannot grow, as " + cannotGrow + ")"
	}
	return nil, &FitError{Place: place, Excess: m.excessEach(excess, sites)}
}

func (m Move) rewriteShebang(span *Span, sites []Site, kind Kind) (string, error) {
	start, end := commandOf(span)
	part := func(from, to int) string {
		within := slices.DeleteFunc(slices.Clone(sites), func(site Site) bool {
			at := int(site.Offset() - span.Offset)
			return at < from || at >= to
		})
		return m.substitute(span.Text[from:to], span.Offset+int64(from), within)
	}
	arguments := start + interpreterEnd(span.Text[start:end])
	head, rest := "#!"+part(start, arguments), part(arguments, end)
	text := fitShebang(head, rest)
	if bytes.HasSuffix(span.Text, []byte(phpEnd)) {
		text += "\n" // the script goes on right after the tag
	}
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
