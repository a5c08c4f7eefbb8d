package wrapper

import (
	"path"
	"slices"
	"strings"
)

// arguments is a command line with its search paths taken out.
type arguments struct {
	include, systemInclude, library, rpath []string
	rest                                   []string
}

// A scanner sorts words into arguments.
type scanner struct {
	arguments
	rawLinker bool     // words are the linker's own, not a compiler driver's
	unwanted  string   // a linker option to drop
	keep      []string // patterns of words that are never replaced
	replace   []string // "old|new" prefixes

	words []string
	// pendingRPath holds a -rpath, as it was spelt, until its folder comes, which
	// may be in a later -Wl or -Xlinker.
	pendingRPath []string
}

func (s scanner) scan(words []string) arguments {
	s.words = words
	for len(s.words) > 0 {
		s.word(s.replaced(s.next()))
	}
	s.rest = append(s.rest, s.pendingRPath...) // the linker will complain
	return s.arguments
}

func (s *scanner) next() string {
	word := s.words[0]
	s.words = s.words[1:]
	return word
}

func (s *scanner) replaced(word string) string {
	for _, pattern := range s.keep {
		if matches, _ := path.Match(pattern, word); matches {
			return word
		}
	}
	for _, rule := range s.replace {
		old, replacement, _ := strings.Cut(rule, "|")
		if tail, ok := strings.CutPrefix(word, old); ok {
			word = replacement + tail
		}
	}
	return word
}

func (s *scanner) word(word string) {
	switch {
	case word == "" || word == s.unwanted:
	case s.rawLinker:
		if s.pendingRPath != nil || !s.searchPath(word, "-L", &s.library) {
			s.linkerOption(word)
		}
	case word == "-Xlinker" && len(s.words) > 0:
		s.linkerOption(s.next(), word)
	case takesValue(word) && len(s.words) > 0:
		s.rest = append(s.rest, word, s.next())
	case strings.HasPrefix(word, "-Wl,"):
		s.linkerList(strings.Split(word, ",")[1:])
	case s.searchPath(word, "-I", &s.include):
	case s.searchPath(word, "-isystem", &s.systemInclude):
	case s.searchPath(word, "-L", &s.library):
	default:
		s.rest = append(s.rest, word)
	}
}

// takesValue reports whether the word after option belongs to it, however much
// that may look like an option of ours.
func takesValue(option string) bool {
	switch option {
	case "-o", "-D", "-MF", "-MT", "-MQ", "-mllvm", "-isystem-after",
		"-Xclang", "-Xassembler", "-Xpreprocessor", "-Xcompiler", "-Xoffload-linker":
		return true
	}
	return strings.HasPrefix(option, "-Xarch_")
}

// searchPath takes "-Idir" or "-I dir", and reports whether word was one.
func (s *scanner) searchPath(word, option string, dirs *[]string) bool {
	dir, ok := strings.CutPrefix(word, option)
	if !ok || (dir == "" && len(s.words) == 0) {
		return false
	}
	if dir == "" {
		dir = s.next()
	}
	*dirs = append(*dirs, dir)
	return true
}

// linkerList keeps together what is left of one -Wl word.
func (s *scanner) linkerList(options []string) {
	options = slices.DeleteFunc(options, func(option string) bool { return s.takeLinkerOption(option, "-Wl,"+option) })
	if len(options) > 0 {
		s.rest = append(s.rest, "-Wl,"+strings.Join(options, ","))
	}
}

func (s *scanner) linkerOption(option string, lead ...string) {
	spelling := slices.Concat(lead, []string{option})
	if !s.takeLinkerOption(option, spelling...) {
		s.rest = append(s.rest, spelling...)
	}
}

// takeLinkerOption reports whether option was an rpath, or is to be dropped. An
// rpath that lists several folders stays whole: CMake pads it with colons, and
// looks for that very text when it installs.
func (s *scanner) takeLinkerOption(option string, spelling ...string) bool {
	name, dir, joined := strings.Cut(option, "=")
	switch {
	case s.pendingRPath != nil:
		s.pendingRPath = nil
		s.rpath = append(s.rpath, option)
	case name != "-rpath" && name != "--rpath":
		return option == s.unwanted
	case joined:
		s.rpath = append(s.rpath, dir)
	default:
		s.pendingRPath = spelling
	}
	return true
}
