package urlversion

import (
	"strings"
	"sync"
)

// A class is a set of kinds of character.
type class uint8

const (
	letter class = 1 << iota
	digit
	plus
	dot
	dash
	underscore

	word      = letter | plus
	alnum     = letter | digit
	separator = dot | dash | underscore
)

func classOf(c byte) class {
	switch {
	case c|0x20 >= 'a' && c|0x20 <= 'z':
		return letter
	case c >= '0' && c <= '9':
		return digit
	case c == '+':
		return plus
	case c == '.':
		return dot
	case c == '-':
		return dash
	case c == '_':
		return underscore
	}
	return 0
}

// span returns the length of the longest prefix of s within a class.
func span(s string, c class) int {
	for i := range len(s) {
		if classOf(s[i])&c == 0 {
			return i
		}
	}
	return len(s)
}

// A shape is a way to write a file name: a name, perhaps one joining character
// and a marker letter, and a version that starts with a digit.
type shape struct {
	name     class
	nameless bool  // the name may be empty
	joint    class // 0 for none
	marker   byte  // may precede the version
	version  class
}

// shapes run from the least to the most ambiguous; the first that fits decides.
var shapes = [...]shape{
	{name: word | separator, joint: separator, marker: 'v', version: digit | separator}, // zlib-1.2.11
	{nameless: true, marker: 'v', version: digit | separator},                           // v1.2.11

	// One kind of separator throughout, and no digit in the name.
	{name: word, nameless: true, version: alnum},
	{name: word | dash, nameless: true, version: alnum | dash},
	{name: word | underscore, nameless: true, version: alnum | underscore},
	{name: word | dot, nameless: true, version: alnum | dot},

	// One kind of separator in the name and another in the version.
	{name: word | digit | dash, joint: dash, marker: 'v', version: alnum | dot}, // hdf5-1.8.0a
	{name: word | digit | dash, joint: dash, marker: 'v', version: alnum | underscore},
	{name: word | digit | underscore, joint: underscore, marker: 'v', version: alnum | dot},
	{name: word | digit | underscore, joint: dot, marker: 'v', version: alnum | dot},
	{name: word | digit, joint: underscore, marker: 'r', version: alnum | dash},

	// Mixed separators.
	{name: word | digit | dash, joint: dash, marker: 'v', version: alnum | dot | dash}, // hdf5-1.8-rc1
	{nameless: true, marker: 'v', version: alnum | dot | dash},
	{name: word, marker: 'v', version: alnum | dot | dash},
	{name: word | digit | underscore, joint: dash, marker: 'v', version: alnum | dot},
	{name: word | digit | dot, joint: underscore, marker: 'v', version: alnum | dot | dash},
	{name: word | digit | dash, joint: dash, marker: 'v', version: alnum | dot | underscore},
	{name: word | digit | dot | underscore, joint: dash, marker: 'v', version: alnum | dot},
	{name: word | dash, version: alnum | dot | underscore},
	{name: word | digit | dash | underscore, joint: dash, marker: 'v', version: alnum | dot},
}

// match returns where the version starts, given the longest name that fits.
func (s shape) match(stem string) (int, bool) {
	for n := span(stem, s.name); n > 0 || n == 0 && s.nameless; n-- {
		rest := stem[n:]
		if s.joint != 0 {
			if rest == "" || classOf(rest[0])&s.joint == 0 {
				continue
			}
			rest = rest[1:]
		}
		if rest != "" && rest[0] == s.marker {
			rest = rest[1:]
		}
		if rest != "" && classOf(rest[0]) == digit && span(rest, s.version) == len(rest) {
			return len(stem) - len(rest), true
		}
	}
	return 0, false
}

const (
	cpuWords = "ia32 intel amd64 linux64 x64 64bit x86_64|x86-64 i586_64 x86 i386|i686 ppc64le|ppc64 " +
		"armv7l|armv6l|armv64|arm7l|arm6l|arm64"
	// withAnything stands for "with" and any words after it.
	withAnything = "with*"
)

// noiseAfterVersion lists what may follow a version in a file name, from the
// end inwards. Each item is a set of spellings, and is removed at most once.
var noiseAfterVersion = sync.OnceValue(func() [][]string {
	return wordSets("Install|install all code Sources|sources|Source|source file full single " + withAnything +
		" rock src_0|src public bin binary run Universal|universal jar complete dynamic oss gem tar sh" +
		" release bin stable Final|final rel orig dist + gpl " + cpuWords + " cpp gtk incubating" +
		" Linux_64|linux_64|Linux|linux LINUX Unix|unix|Unx|unx ~sunos ~macosx|~macos ~osx" +
		" Darwin64|darwin64|Darwin|darwin Apple|apple Windows|windows Win64|win64|Win32|win32|Win|win" +
		" Cygwin64|cygwin64|Cygwin32|cygwin32|Cygwin|cygwin Mingw|mingw centos " + cpuWords + "|armv|arm")
})

// noiseAfterName lists, in the same way, what may follow a name.
var noiseAfterName = sync.OnceValue(func() [][]string {
	return wordSets("install Src|src opensources|opensource|openSources|openSource|Sources|sources|Source|source" +
		" Software release snapshot distrib everywhere latest Linux64|Linux x86_64 0+bzr gpl")
})

func wordSets(list string) (sets [][]string) {
	for item := range strings.FieldsSeq(list) {
		sets = append(sets, strings.Split(item, "|"))
	}
	return sets
}

func trimWords(s string, sets [][]string) string {
	for _, spellings := range sets {
		for _, w := range spellings {
			if n := suffixLength(s, w); n > 0 {
				s = trimSeparator(s[:len(s)-n])
				break
			}
		}
	}
	return s
}

// suffixLength returns how much of the end of s is the word w, or 0.
// A word that starts with "~" matches in any case.
func suffixLength(s, w string) int {
	switch {
	case w == withAnything:
		tail := len(s)
		for tail > 0 && classOf(s[tail-1])&(letter|dash|underscore) != 0 {
			tail--
		}
		if at := strings.Index(s[tail:], "with"); at >= 0 && tail+at+len("with") < len(s) {
			return len(s) - tail - at
		}
	case w[0] == '~':
		if n := len(w) - 1; n <= len(s) && strings.EqualFold(s[len(s)-n:], w[1:]) {
			return n
		}
	case strings.HasSuffix(s, w):
		return len(w)
	}
	return 0
}

// trimWheelTags removes the interpreter and platform tags of a Python wheel.
func trimWheelTags(s string) string {
	for _, tag := range [...]string{"-py2", "-py3", "-cp2", "-cp3"} {
		if before, _, ok := strings.Cut(s, tag); ok {
			s = trimSeparator(before)
		}
	}
	return s
}

func trimSeparator(s string) string {
	if s != "" && classOf(s[len(s)-1])&separator != 0 {
		return s[:len(s)-1]
	}
	return s
}
