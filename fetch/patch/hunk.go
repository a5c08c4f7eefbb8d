package patch

import (
	"fmt"
	"slices"
	"strings"
)

// maxFuzz is how many lines of context at each end of a hunk may differ from the file.
const maxFuzz = 2

// The marks of a hunk's lines.
const (
	kept    = ' '
	removed = '-'
	added   = '+'
)

type line struct {
	mark byte
	text string // with its line break, if it has one
}

// A hunk is one run of changes with its context.
type hunk struct {
	line int // where it starts in the patch
	// from and to count the lines that come before it in the old and the new file.
	from, to int
	lines    []line
}

func (h hunk) reversed() hunk {
	h.from, h.to, h.lines = h.to, h.from, slices.Clone(h.lines)
	for i, l := range h.lines {
		switch l.mark {
		case removed:
			h.lines[i].mark = added
		case added:
			h.lines[i].mark = removed
		}
	}
	return h
}

// A pattern is the text that a hunk expects.
type pattern struct {
	lines             []string
	leading, trailing int // how many lines at each end are context
	at                int
}

func (h hunk) pattern() pattern {
	p := pattern{at: h.from, leading: -1}
	for _, l := range h.lines {
		if l.mark == kept {
			p.trailing++
		} else {
			if p.leading < 0 {
				p.leading = p.trailing
			}
			p.trailing = 0
		}
		if l.mark != added {
			p.lines = append(p.lines, l.text)
		}
	}
	return p
}

// An editor applies hunks to a file from its top down.
type editor struct {
	old   []string
	done  int // how many old lines are dealt with
	shift int // how far the last hunk was from its stated place
	out   strings.Builder
}

func applyHunks(content string, hunks []hunk) (string, error) {
	e := &editor{old: slices.Collect(strings.Lines(content))}
	for i, h := range hunks {
		at, problem := e.locate(h, i == 0)
		if problem == "" && !e.edit(h, at) {
			problem = "overlaps the hunk before it"
		}
		if problem != "" {
			return "", fmt.Errorf("hunk %d (line %d of the patch, for line %d) %s", i+1, h.line, h.from+1, problem)
		}
	}
	e.copyTo(len(e.old))
	return e.out.String(), nil
}

// locate returns the index of the old line at which a hunk starts, or why there is none.
func (e *editor) locate(h hunk, first bool) (at int, problem string) {
	p := h.pattern()
	for fuzz := range min(maxFuzz, max(p.leading, p.trailing)) + 1 {
		if at, ok := e.find(p, fuzz); ok {
			e.shift = at - p.at
			return at, ""
		}
		if first {
			if _, ok := e.find(h.reversed().pattern(), fuzz); ok {
				return 0, "is applied already, or the patch is reversed"
			}
		}
	}
	hasCR := func(lines []string) bool { return len(lines) > 0 && strings.HasSuffix(lines[0], "\r\n") }
	if hasCR(p.lines) != hasCR(e.old) {
		return 0, "does not match the file, which has other line endings"
	}
	return 0, "does not match the file"
}

// find looks for a pattern, nearest to its expected place first. Fuzz wears down
// the longer context first. While one context is the shorter, the hunk was cut
// off by an end of the file, and may only match there.
func (e *editor) find(p pattern, fuzz int) (at int, ok bool) {
	guess := p.at + e.shift
	if len(p.lines) == 0 {
		return guess, guess >= 0
	}
	context := max(p.leading, p.trailing) - fuzz
	skipTop, skipBottom := p.leading-context, p.trailing-context
	matches := func(at int) bool {
		top, bottom := max(skipTop, 0), len(p.lines)-max(skipBottom, 0)
		return at >= 0 && at+bottom <= len(e.old) && slices.Equal(e.old[at+top:at+bottom], p.lines[top:bottom])
	}
	switch {
	case skipTop < 0 && p.at == 0:
		return 0, e.done <= p.leading && matches(0)
	case skipBottom < 0:
		at = len(e.old) - len(p.lines)
		return at, at >= e.done && matches(at)
	}
	guess = max(0, min(guess, len(e.old)))
	for distance := 0; guess+distance <= len(e.old) || guess-distance >= e.done; distance++ {
		if matches(guess + distance) {
			return guess + distance, true
		}
		if guess-distance >= e.done && matches(guess-distance) {
			return guess - distance, true
		}
	}
	return 0, false
}

// edit makes a hunk's changes. Context is taken from the file, not from the hunk.
func (e *editor) edit(h hunk, at int) bool {
	for _, l := range h.lines {
		if l.mark != kept {
			if at < e.done {
				return false
			}
			e.copyTo(at)
		}
		switch l.mark {
		case added:
			e.write(l.text)
		case removed:
			e.done++
			at++
		default:
			at++
		}
	}
	return true
}

func (e *editor) copyTo(end int) {
	for ; e.done < min(end, len(e.old)); e.done++ {
		e.write(e.old[e.done])
	}
	e.done = max(e.done, end)
}

// write adds a line, first ending the last one if it lacks its line break.
func (e *editor) write(text string) {
	if e.out.Len() > 0 && !strings.HasSuffix(e.out.String(), "\n") {
		e.out.WriteByte('\n')
	}
	e.out.WriteString(text)
}
