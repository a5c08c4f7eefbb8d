package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A parser reads the diffs of a patch, and passes over whatever text surrounds them.
type parser struct {
	lines []string // each with a line break
	next  int
	// indent is the white space before each line of the present diff.
	indent string
	// stripCR is set for a diff whose header ends in CR LF: then an editor
	// has changed the whole patch, and the file's own lines do not end so.
	stripCR bool
}

type syntax struct{ unified, contextRange, normal, commit *regexp.Regexp }

var patterns = sync.OnceValue(func() syntax {
	const span = `(\d{1,9})(?:,(\d{1,9}))?`
	return syntax{
		unified:      regexp.MustCompile(`^@@ -` + span + ` ?\+` + span + ` ?@`),
		contextRange: regexp.MustCompile(`^(?:\*\*\*|---) ` + span + `(?: [*-]+)?\s*$`),
		normal:       regexp.MustCompile(`^` + span + `([acd])` + span + `\s*$`),
		commit:       regexp.MustCompile(`^(?:From|commit) [0-9a-f]{40}\b`),
	}
})

func parse(text string) ([]*diff, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if text == "" {
		return nil, nil
	}
	p := &parser{lines: slices.Collect(strings.Lines(strings.TrimSuffix(text, "\n") + "\n"))}
	var diffs []*diff
	for p.next < len(p.lines) {
		d, err := p.diff()
		if err != nil {
			return nil, fmt.Errorf("line %d is malformed: %w", min(p.next, len(p.lines)), err)
		} else if d != nil {
			diffs = append(diffs, d)
		}
	}
	if len(diffs) == 0 {
		return nil, errors.New("it holds no diff")
	}
	return diffs, nil
}

// peek returns the line that lies ahead lines after the next, or "" past the end.
func (p *parser) peek(ahead int) string {
	if p.next+ahead >= len(p.lines) {
		return ""
	}
	text := strings.TrimPrefix(p.lines[p.next+ahead], p.indent)
	if body, ok := strings.CutSuffix(text, "\r\n"); ok && p.stripCR {
		return body + "\n"
	}
	return text
}

// diff reads the next diff, or returns nil if only other text is left.
func (p *parser) diff() (*diff, error) {
	d, h := &diff{}, header{}
	p.stripCR = false
	for ; p.next < len(p.lines); p.next++ {
		raw := p.lines[p.next]
		text := strings.TrimLeft(raw, " \t")
		p.indent = raw[:len(raw)-len(text)]
		if read := p.hunkReader(d, h); read != nil {
			h.name(d)
			return d, p.hunks(d, read)
		}
		isCommit := patterns().commit.MatchString(text)
		if d.changesWithoutHunks() && (isCommit || strings.HasPrefix(text, "diff --git ")) {
			break
		}
		d.startsCommit = d.startsCommit || isCommit
		if h.read(d, strings.TrimRight(text, "\r\n")) {
			d.line, p.stripCR = p.next+1, strings.HasSuffix(text, "\r\n")
		}
	}
	if d.changesWithoutHunks() {
		return d, nil
	}
	return nil, nil
}

func (d *diff) changesWithoutHunks() bool {
	return d.git && (d.rename || d.copy || d.binary || d.from.absent || d.to.absent || d.from.mode != d.to.mode)
}

// hunkReader returns the function that reads the hunk that starts here, or nil if none does.
func (p *parser) hunkReader(d *diff, h header) func() (*hunk, error) {
	text := p.peek(0)
	switch {
	case h == header{} && !d.git && d.index == "":
		return nil
	case strings.HasPrefix(text, "@@ -"):
		return p.unifiedHunk
	case strings.HasPrefix(text, "********") && strings.HasPrefix(p.peek(1), "*** "):
		p.stripCR = strings.HasSuffix(p.lines[p.next+1], "\r\n")
		return p.contextHunk
	case patterns().normal.MatchString(text) && isNormalChange(p.peek(1)):
		p.stripCR = strings.HasSuffix(p.lines[p.next], "\r\n")
		return p.normalHunk
	}
	return nil
}

func (p *parser) hunks(d *diff, read func() (*hunk, error)) error {
	for {
		start := p.next + 1
		h, err := read()
		if err != nil {
			return err
		}
		if h == nil {
			break
		}
		if !slices.ContainsFunc(h.lines, func(l line) bool { return l.mark != kept }) {
			return errors.New("the hunk changes nothing")
		}
		h.line = start
		d.hunks = append(d.hunks, *h)
	}
	first := d.hunks[0]
	d.from.settle(first)
	d.to.settle(first.reversed())
	return nil
}

// settle completes a side from the hunk that starts from it. A header that calls
// the file absent counts only if the hunk agrees.
func (s *side) settle(first hunk) {
	s.empty = first.from == 0 && len(first.pattern().lines) == 0
	s.absent = s.absent && s.empty
}

// A header holds the lines that name a diff's files, without their marks.
type header struct{ stars, minus, plus string }

// read takes in one line before a diff's hunks, and reports whether it names a file.
func (h *header) read(d *diff, text string) bool {
	if rest, ok := strings.CutPrefix(text, "Index:"); ok {
		d.index = strings.TrimSpace(rest)
		return true
	}
	if names, ok := strings.CutPrefix(text, "diff --git "); ok {
		*h, *d = header{}, diff{git: true, startsCommit: d.startsCommit}
		d.from.name, d.to.name = gitNames(names)
		return true
	}
	switch mark, rest, _ := strings.Cut(text, " "); mark {
	case "***":
		h.stars, h.plus = rest, ""
	case "---":
		h.minus = rest
	case "+++":
		h.plus = rest
	default:
		if d.git {
			d.readGitLine(text)
		}
		return false
	}
	return true
}

// name gives a diff the names that stand right before its hunks.
func (h header) name(d *diff) {
	from, to := h.minus, h.plus
	if h.plus == "" && h.stars != "" {
		from, to = h.stars, h.minus
	}
	d.from.readName(from)
	d.to.readName(to)
}

// readName reads a name and the time after it. A tab ends the name if there is one, or else a space.
func (s *side) readName(text string) {
	text = strings.Trim(text, " ")
	name, stamp, ok := cutQuoted(text)
	if !ok {
		if name, stamp, ok = strings.Cut(text, "\t"); !ok && text != s.name {
			name, stamp, _ = strings.Cut(text, " ")
		}
	}
	switch name = strings.TrimRight(name, " "); name {
	case "":
	case "/dev/null":
		s.absent = true // A name from the "diff --git" line stays a candidate.
	default:
		s.name, s.absent = name, s.absent || isEpoch(stamp)
	}
}

// isEpoch reports whether a time is the one that diff -N gives a missing file, in any zone.
func isEpoch(stamp string) bool {
	stamp = strings.Join(strings.Fields(stamp), " ")
	for _, layout := range []string{"2006-01-02 15:04:05 -0700", time.DateTime, time.ANSIC} {
		if t, err := time.Parse(layout, stamp); err == nil {
			return t.Sub(time.Unix(0, 0)).Abs() < 25*time.Hour
		}
	}
	return false
}

func cutQuoted(text string) (name, rest string, ok bool) {
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil || text[0] != '"' {
		return "", "", false
	}
	name, err = strconv.Unquote(quoted)
	return name, text[len(quoted):], err == nil
}

// gitNames splits the two names of a "diff --git" line. Names with spaces can be
// told apart only if they are equally long, as they are unless the file is renamed.
func gitNames(text string) (from, to string) {
	from, to, ok := cutQuoted(text)
	if middle := len(text) / 2; !ok && strings.Count(text, " ") > 1 && text[middle] == ' ' {
		from, to = text[:middle], text[middle:]
	} else if !ok {
		from, to, _ = strings.Cut(text, " ")
	}
	to = strings.TrimSpace(to)
	if name, _, ok := cutQuoted(to); ok {
		to = name
	}
	return from, to
}

func (d *diff) readGitLine(text string) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return
	}
	mode := gitMode(words[len(words)-1])
	switch start := words[0] + " " + words[1]; {
	case start == "rename from", start == "rename to":
		d.rename = true
	case start == "copy from", start == "copy to":
		d.copy = true
	case start == "GIT binary":
		d.binary = true
	case mode == 0:
	case start == "old mode":
		d.from.mode = mode
	case start == "new mode":
		d.to.mode = mode
	case start == "deleted file":
		d.from.mode, d.to.absent = mode, true
	case start == "new file":
		d.to.mode, d.from.absent = mode, true
	case words[0] == "index":
		d.from.mode, d.to.mode = mode, mode
	}
}

func gitMode(text string) fs.FileMode {
	const typeBits, symlink = 0o170000, 0o120000
	mode, err := strconv.ParseUint(text, 8, 32)
	switch {
	case err != nil || len(text) != 6:
		return 0
	case mode&typeBits == symlink:
		return fs.ModeSymlink
	}
	return fs.FileMode(mode).Perm()
}

// isNormalChange reports whether a line of a normal diff removes or adds text.
func isNormalChange(line string) bool {
	return strings.HasPrefix(line, "< ") || strings.HasPrefix(line, "> ")
}
