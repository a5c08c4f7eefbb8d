package patch

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Each reader in this file returns nil if no hunk of its format comes next.

var errCounts = errors.New("the hunk's lines do not agree with the numbers in its header")

// maxLostLines is how many empty lines of context an editor may have cut from the end of a patch.
const maxLostLines = 3

func number(digits string, otherwise int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return otherwise
}

// linesBefore returns how many lines precede a range. An empty range is named by the line before it.
func linesBefore(first, count int) int {
	if count == 0 {
		return first
	}
	return max(first-1, 0)
}

// take consumes a hunk's line, whose text is given, and any note after it that it has no line break.
func (p *parser) take(mark byte, text string) line {
	if p.next++; strings.HasPrefix(p.peek(0), `\`) {
		p.next++
		text = strings.TrimSuffix(text, "\n")
	}
	return line{mark, text}
}

func (p *parser) unifiedHunk() (*hunk, error) {
	if !strings.HasPrefix(p.peek(0), "@@ -") {
		return nil, nil
	}
	m := patterns().unified.FindStringSubmatch(p.peek(0))
	if p.next++; m == nil {
		return nil, errors.New("the hunk's header cannot be read")
	}
	oldLeft, newLeft := number(m[2], 1), number(m[4], 1)
	h := &hunk{from: linesBefore(number(m[1], 0), oldLeft), to: linesBefore(number(m[3], 0), newLeft)}
	for oldLeft > 0 || newLeft > 0 {
		text := p.peek(0)
		switch {
		case text == "" && newLeft <= maxLostLines:
			text = " \n"
		case text == "":
			return nil, errors.New("the patch ends inside a hunk")
		case text[0] == '#':
			p.next++
			continue
		case text[0] == '\n' || text[0] == '\t': // An editor took the leading space.
			text = " " + text
		}
		l := p.take(text[0], text[1:])
		if l.mark != added {
			oldLeft--
		}
		if l.mark != removed {
			newLeft--
		}
		if oldLeft < 0 || newLeft < 0 || l.mark != kept && l.mark != added && l.mark != removed {
			return nil, errCounts
		}
		h.lines = append(h.lines, l)
	}
	return h, nil
}

// changed marks the lines of a context diff that are replaced by others.
const changed = '!'

func (p *parser) contextHunk() (*hunk, error) {
	if !strings.HasPrefix(p.peek(0), "********") {
		return nil, nil
	}
	p.next++
	oldFirst, oldCount, before, err := p.contextHalf(removed)
	if err != nil {
		return nil, err
	}
	newFirst, newCount, after, err := p.contextHalf(added)
	if err != nil {
		return nil, err
	}
	// A half that would be all context is left out.
	contextOf := func(half []line) []line {
		return slices.DeleteFunc(slices.Clone(half), func(l line) bool { return l.mark != kept })
	}
	if before == nil {
		before = contextOf(after)
	} else if after == nil {
		after = contextOf(before)
	}
	// A range with one number has one line, or none.
	agrees := func(half []line, count int) bool { return len(half) == count || len(half) == 0 && count == 1 }
	if !agrees(before, oldCount) || !agrees(after, newCount) {
		return nil, errCounts
	}
	h := &hunk{from: linesBefore(oldFirst, len(before)), to: linesBefore(newFirst, len(after))}
	for len(before)+len(after) > 0 {
		switch {
		case len(before) > 0 && before[0].mark != kept:
			h.lines, before = append(h.lines, before[0]), before[1:]
		case len(after) > 0 && after[0].mark != kept:
			h.lines, after = append(h.lines, after[0]), after[1:]
		case len(before) == 0 || len(after) == 0:
			return nil, errCounts
		default:
			h.lines, before, after = append(h.lines, before[0]), before[1:], after[1:]
		}
	}
	return h, nil
}

// contextHalf reads the old or the new half of a context hunk, whose changes get mark.
func (p *parser) contextHalf(mark byte) (first, count int, lines []line, err error) {
	m := patterns().contextRange.FindStringSubmatch(p.peek(0))
	if p.next++; m == nil {
		return 0, 0, nil, errCounts
	}
	first = number(m[1], 0)
	count = number(m[2], first) - max(first, 1) + 1
	start := p.next
	for len(lines) < count {
		text := p.peek(0)
		switch {
		case text == "" && count-len(lines) <= maxLostLines, text == "\n":
			text = "  \n"
		case len(text) == 2: // An editor took the trailing space.
			text = text[:1] + " \n"
		case strings.HasPrefix(text, "\t"):
			text = "  " + text
		}
		if len(text) < 3 || text[1] != ' ' && text[1] != '\t' {
			break
		}
		if text[0] != kept && text[0] != mark && text[0] != changed {
			break
		}
		l := p.take(mark, text[2:])
		if text[0] == kept {
			l.mark = kept
		}
		lines = append(lines, l)
	}
	if mark == added && !slices.ContainsFunc(lines, func(l line) bool { return l.mark != kept }) {
		// The half was left out, and this is whatever follows the hunk; or it says nothing new.
		p.next, lines = start, nil
	}
	return first, count, lines, nil
}

func (p *parser) normalHunk() (*hunk, error) {
	m := patterns().normal.FindStringSubmatch(p.peek(0))
	if m == nil {
		return nil, nil
	}
	p.next++
	h := &hunk{}
	half := func(first, last string, empty bool, prefix string, mark byte) (before int, ok bool) {
		start := number(first, 0)
		if empty {
			return start, true
		}
		for range number(last, start) - start + 1 {
			text, ok := strings.CutPrefix(p.peek(0), prefix)
			if !ok {
				return 0, false
			}
			h.lines = append(h.lines, p.take(mark, strings.TrimPrefix(text, " ")))
		}
		return linesBefore(start, 1), true
	}
	var oldOK, newOK bool
	h.from, oldOK = half(m[1], m[2], m[3] == "a", "<", removed)
	if m[3] == "c" && strings.HasPrefix(p.peek(0), "---") {
		p.next++
	}
	if h.to, newOK = half(m[4], m[5], m[3] == "d", ">", added); !oldOK || !newOK {
		return nil, errCounts
	}
	return h, nil
}
