package regex

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Expand fills in a replacement template, in which \1 and \g<name> stand for groups.
func (m *Match) Expand(template string) (string, error) {
	var b strings.Builder
	for rest := template; ; {
		before, after, found := strings.Cut(rest, `\`)
		if b.WriteString(before); !found {
			return b.String(), nil
		}
		text, size := m.expandEscape(after)
		if size == 0 {
			return "", &Error{fmt.Sprintf(`bad escape or group \%.12s in the replacement %q`, after, template)}
		}
		b.WriteString(text)
		rest = after[size:]
	}
}

// expandEscape decodes what follows a backslash. The size is 0 if that is malformed.
func (m *Match) expandEscape(s string) (text string, size int) {
	if s == "" {
		return "", 0
	}
	if code, size := octal(s); size > 0 {
		if m.Regexp.Flags&Bytes != 0 {
			return string([]byte{byte(code)}), size
		}
		return string(code), size
	}
	switch c := rune(s[0]); {
	case isDigit(c):
		size = len(leadingDigits(s, 2))
		return m.reference(s[:size], size)
	case strings.HasPrefix(s, "g<") && strings.Contains(s, ">"):
		name, _, _ := strings.Cut(s[2:], ">")
		return m.reference(name, len("g<>")+len(name))
	case c == 'b':
		return "\b", 1
	case c == '\\':
		return `\`, 1
	case control(c) != 0:
		return string(control(c)), 1
	case isLetter(c):
		return "", 0
	}
	return `\` + s[:1], 1
}

func (m *Match) reference(name string, size int) (string, int) {
	group := groupNumber(m.Regexp.Names, name)
	if group < 0 {
		return "", 0
	}
	text, _ := m.Group(group)
	return text, size
}

// groupNumber resolves a name or a number, or returns -1.
func groupNumber(names []string, name string) int {
	if n, err := strconv.Atoi(name); err == nil && n >= 0 && n < len(names) {
		return n
	}
	if name == "" {
		return -1
	}
	return slices.Index(names, name)
}

func leadingDigits(s string, most int) string {
	return s[:min(most, len(s)-len(strings.TrimLeft(s, "0123456789")))]
}

// octal decodes an escape that begins with 0 or has three octal digits; other digits name a group.
func octal(s string) (code rune, size int) {
	for ; size < min(3, len(s)) && '0' <= s[size] && s[size] <= '7'; size++ {
		code = code*8 + rune(s[size]-'0')
	}
	if size < 3 && !strings.HasPrefix(s, "0") {
		return 0, 0
	}
	return code, size
}

// control returns the control character that \c stands for, or 0.
func control(c rune) rune {
	if i := strings.IndexRune("afnrtv", c); i >= 0 {
		return rune("\a\f\n\r\t\v"[i])
	}
	return 0
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func isLetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
