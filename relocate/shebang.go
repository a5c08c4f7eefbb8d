package relocate

import (
	"bytes"
	"path"
	"strings"
)

// longestShebang is what every Linux reads of a #! line. Kernels from 5.1 read
// 255 bytes, but the nodes that share a tree do not always share a kernel.
const longestShebang = 127

// launcher starts a #! line of any length, and runs the command that follows it on that line. The
// kernel may cut the line off anywhere after the launcher, as env takes the rest for a comment.
const launcher = `#!/usr/bin/env -S /bin/sh -c 'read -r _l<"$0";eval "${_l#*#[:]}"' #:`

// shebangSpan returns the #! line that head starts with, or nil.
func shebangSpan(head []byte) *Span {
	const longestLine = 16 << 10
	if !bytes.HasPrefix(head, []byte("#!")) {
		return nil
	}
	head = head[:min(len(head), longestLine)]
	span := &Span{Kind: Shebang}
	line, rest, _ := bytes.Cut(head, []byte("\n"))
	if second := lineAfterSbang(line, rest); second != nil {
		span.Kind = Sbang
		line = head[:len(line)+1+len(second)]
	}
	if len(line) == longestLine || bytes.IndexByte(line, 0) >= 0 {
		return nil
	}
	span.Text = bytes.Clone(line)
	return span
}

// phpEnd closes the tag in which Spack hides the #! line of a PHP script.
const phpEnd = "\n ?>"

// lineAfterSbang returns a script's own #! line if first starts Spack's launcher, or else nil.
func lineAfterSbang(first, rest []byte) []byte {
	isShell := bytes.HasPrefix(first, []byte("#!/bin/sh /")) || bytes.HasPrefix(first, []byte("#!/bin/bash /"))
	if !isShell || !bytes.HasSuffix(first, []byte("/bin/sbang")) {
		return nil
	}
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	mark, _, found := bytes.Cut(line, []byte("!"))
	switch {
	case !found:
	case string(mark) == "#", string(mark) == "--", string(mark) == "//":
		return line
	case string(mark) == "<?php #" && bytes.HasPrefix(rest[len(line):], []byte(phpEnd)):
		return rest[:len(line)+len(phpEnd)]
	}
	return nil
}

// commandOf returns the range of a span that holds the interpreter and its arguments.
func commandOf(span *Span) (start, end int) {
	text := bytes.TrimSuffix(span.Text, []byte(phpEnd))
	start = bytes.IndexByte(text, '\n') + 1
	return start + bytes.IndexByte(text[start:], '!') + 1, len(text)
}

// interpreterEnd returns where the interpreter's path ends in what follows "#!".
func interpreterEnd(line []byte) int {
	start := len(line) - len(bytes.TrimLeft(line, " \t"))
	if n := bytes.IndexAny(line[start:], " \t"); n >= 0 {
		return start + n
	}
	return len(line)
}

// fitShebang returns a line that runs a script as head+rest would on a kernel with no limits. head is
// "#!" and the interpreter, whose path may hold blanks. It stays one line, because scripts count theirs:
// Python reads the encoding from the second, and installers cut their payload off by number.
func (m Move) fitShebang(head, rest string) string {
	interpreter := strings.TrimLeft(strings.TrimPrefix(head, "#!"), " \t")
	if len(head)+len(rest) <= longestShebang && !strings.ContainsAny(interpreter, " \t") {
		return head + rest
	}
	// Like the kernel, pass all that follows the interpreter as one argument.
	argument := strings.Trim(rest, " \t")
	if m.TwoLineShebangs {
		return twoLineShebang(interpreter, argument)
	}
	// Perl and Ruby would take a dash after a blank for one of their switches.
	command := strings.ReplaceAll(execCommand(interpreter, argument), " -", " ''-")
	return launcher + command + switchComment(interpreter, argument)
}

func execCommand(interpreter, argument string) string {
	command := "exec " + shellQuote(interpreter)
	if argument != "" {
		command += " " + shellQuote(argument)
	}
	return command + ` "$0" "$@"`
}

// switchComment repeats the switches of Perl and Ruby in the form in which those two read them from
// the first line themselves, as they do when they are started as "perl SCRIPT".
func switchComment(interpreter, argument string) string {
	program := path.Base(interpreter)
	for argument != "" {
		if strings.HasPrefix(program, "perl") || strings.HasPrefix(program, "ruby") {
			return " #" + program[:len("perl")] + " " + argument
		}
		// A program such as env has the interpreter among its arguments.
		var word string
		word, argument, _ = strings.Cut(argument, " ")
		program = path.Base(word)
	}
	return ""
}

// twoLineShebang hides the command on a second line, behind the language's own comment mark.
func twoLineShebang(interpreter, argument string) string {
	const start = `#!/usr/bin/env -S /bin/sh -c '{ read -r _l;read -r _l;}<"$0";eval "${_l#*!}"`
	language := path.Base(interpreter)
	if language == "env" && argument != "" {
		language = path.Base(argument)
	}
	language = language[:min(nameRest([]byte(language)), 32)]
	first := start + " #" + language + "'\n"
	command := execCommand(interpreter, argument)
	switch {
	case strings.HasPrefix(language, "lua"):
		return first + "--!" + command
	case strings.HasPrefix(language, "node"):
		return first + "//!" + command
	case strings.HasPrefix(language, "php"):
		return first + "<?php #!" + command + " #?>"
	}
	return first + "#!" + command
}

func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
