// Package regex matches regular expressions in the dialect of Python's re
// module, by translating them for a backtracking engine.
package regex

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Flags are the flags of Python's re module, with the same values.
type Flags int

// The flags.
const (
	IgnoreCase Flags = 2
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32
	Verbose    Flags = 64
	ASCII      Flags = 256

	// Bytes makes each byte of the pattern and of a text one character. It implies ASCII.
	Bytes Flags = 1 << 16
)

// timeout ends one search that backtracks without end.
const timeout = 10 * time.Second

// Error reports a malformed pattern or replacement.
type Error struct{ Msg string }

func (e *Error) Error() string { return e.Msg }

// Anchor says where a match must lie.
type Anchor int

// The anchors, for Python's search, match and fullmatch.
const (
	Anywhere Anchor = iota
	AtStart
	Whole
	advancing // anywhere, but not empty at the start
)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	Pattern string
	Flags   Flags
	// Names holds the name of each group, or "". Group 0 is the whole match.
	Names []string

	closed  []int // the groups in the order of their closing parentheses
	engines [advancing + 1]func() (*regexp2.Regexp, error)
}

// Compile compiles a pattern. Any error is an *Error.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	t := &translator{src: characters(pattern, flags).runes, flags: flags, names: []string{""}, atom: -1}
	if err := t.translate(); err != nil {
		return nil, &Error{fmt.Sprintf("%v at position %d of the pattern %q", err, t.pos, pattern)}
	}
	re := &Regexp{Pattern: pattern, Flags: t.flags, Names: t.names, closed: t.closed}
	body := "(?" + engineFlags(t.flags, 0) + ":" + string(t.out) + ")"
	expressions := []string{Anywhere: body, AtStart: `\G` + body, Whole: `\G` + body + `\z`, advancing: body + `(?!\G)`}
	for anchor, expr := range expressions {
		re.engines[anchor] = sync.OnceValues(func() (*regexp2.Regexp, error) {
			engine, err := regexp2.Compile(expr)
			if err != nil {
				return nil, &Error{fmt.Sprintf("bad pattern %q: %v", pattern, err)}
			}
			engine.MatchTimeout = timeout
			return engine, nil
		})
	}
	_, err := re.engines[Anywhere]()
	return re, err
}

// Escape returns a pattern that matches s literally.
func Escape(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

// text is a string as the engine sees it.
type text struct {
	s     string
	runes []rune
	// offsets has the byte offset of each character and of the end, unless all take one byte.
	offsets []int
}

// characters decodes s. A byte that is not UTF-8 becomes a character of its own,
// so that a search and replace leaves it as it was.
func characters(s string, flags Flags) *text {
	t := &text{s: s, runes: make([]rune, 0, len(s))}
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf && flags&Bytes == 0 {
			if r, size = utf8.DecodeRuneInString(s[i:]); size == 1 {
				r = strayBytes + rune(s[i])
			}
		}
		if size > 1 && t.offsets == nil {
			for j := range i + 1 {
				t.offsets = append(t.offsets, j)
			}
		}
		t.runes = append(t.runes, r)
		if i += size; t.offsets != nil {
			t.offsets = append(t.offsets, i)
		}
	}
	return t
}

// strayBytes is where in a private-use plane the bytes that are not UTF-8 go.
const strayBytes = 0x10FE00

func (t *text) slice(start, end int) string {
	if t.offsets != nil {
		start, end = t.offsets[start], t.offsets[end]
	}
	return t.s[start:end]
}

// Match is one match. Its positions count characters.
type Match struct {
	Regexp *Regexp
	text   *text
	spans  [][2]int
}

// Span returns where a group starts and ends, or -1, -1 if it took no part.
func (m *Match) Span(group int) (start, end int) { return m.spans[group][0], m.spans[group][1] }

// Group returns the text of a group, and whether it took part.
func (m *Match) Group(group int) (string, bool) {
	start, end := m.Span(group)
	if start < 0 {
		return "", false
	}
	return m.text.slice(start, end), true
}

// LastGroup returns the group that ended last, or 0 if none took part.
func (m *Match) LastGroup() (last int) {
	latest := 0
	for _, group := range m.Regexp.closed {
		if _, end := m.Span(group); end >= latest {
			last, latest = group, end
		}
	}
	return last
}

// Subject returns the string that was searched.
func (m *Match) Subject() string { return m.text.s }

// Find returns the first match in s, or nil.
func (re *Regexp) Find(s string) (*Match, error) { return re.FindIn(s, Anywhere, 0, len(s)) }

// FindIn returns the first match that starts at or after character from, in s cut
// off at character to, or nil.
func (re *Regexp) FindIn(s string, anchor Anchor, from, to int) (*Match, error) {
	t := characters(s, re.Flags)
	from = min(max(from, 0), len(t.runes))
	if t.runes = t.runes[:min(max(to, 0), len(t.runes))]; from > len(t.runes) {
		return nil, nil
	}
	return re.find(t, anchor, from)
}

func (re *Regexp) find(t *text, anchor Anchor, from int) (*Match, error) {
	engine, err := re.engines[anchor]()
	if err != nil {
		return nil, err
	}
	found, err := engine.FindRunesMatchStartingAt(t.runes, from)
	if err != nil {
		// The engine's message quotes the whole text.
		return nil, fmt.Errorf("the pattern %q needs more than %v or too much memory", re.Pattern, timeout)
	}
	if found == nil {
		return nil, nil
	}
	m := &Match{Regexp: re, text: t, spans: make([][2]int, len(re.Names))}
	for i := range m.spans {
		m.spans[i] = [2]int{-1, -1}
		if g := found.GroupByNumber(i); g != nil && len(g.Captures) > 0 {
			m.spans[i] = [2]int{g.RuneIndex, g.RuneIndex + g.RuneLength}
		}
	}
	return m, nil
}

// Scan calls visit with each match in s and the text since the one before, at
// most limit times unless that is 0. It returns the text after the last.
func (re *Regexp) Scan(s string, limit int, visit func(before string, m *Match) error) (rest string, err error) {
	t := characters(s, re.Flags)
	pos, anchor := 0, Anywhere
	for n := 0; limit == 0 || n < limit; n++ {
		m, err := re.find(t, anchor, pos)
		if err != nil {
			return "", err
		}
		if m == nil {
			break
		}
		start, end := m.Span(0)
		if err := visit(t.slice(pos, start), m); err != nil {
			return "", err
		}
		if pos, anchor = end, Anywhere; start == end {
			anchor = advancing
		}
	}
	return t.slice(pos, len(t.runes)), nil
}

// Replace replaces the first limit matches in s, or all if that is 0.
func (re *Regexp) Replace(s string, limit int, replacement func(*Match) (string, error)) (string, error) {
	var b strings.Builder
	rest, err := re.Scan(s, limit, func(before string, m *Match) error {
		with, err := replacement(m)
		b.WriteString(before)
		b.WriteString(with)
		return err
	})
	if b.Len() == 0 {
		return rest, err
	}
	return b.String() + rest, err
}
