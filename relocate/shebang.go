package relocate

import (
	"bytes"
	"path"
	"strings"
)

// longestShebang is what every Linux reads of a #! line. Kernels from 5.1 read
// 255 bytes, but the nodes that share a tree do not always share a kernel.
const longestShebang = 127

// launcher runs the command that follows the first "!" on the script's second line.
const launcher = `#!/usr/bin/env -S /bin/sh -c '{ read -r _l;read -r _l;}<"$0";eval "${_l#*!}"`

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
		span.Kind, line = Sbang, head[:len(line)+1+len(second)]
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
	switch mark, _, found := bytes.Cut(line, []byte("!")); {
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

// fitShebang returns lines that run a script as head+rest would on a kernel
// with no limits. head is "#!" and the interpreter, whose path may hold blanks.
func fitShebang(head, rest string) string {
	interpreter := strings.TrimLeft(strings.TrimPrefix(head, "#!"), " \t")
	if len(head)+len(rest) <= longestShebang && !strings.ContainsAny(interpreter, " \t") {
		return head + rest
	}
	command := "exec " + shellQuote(interpreter)
	language := path.Base(interpreter)
	// Like the kernel, pass all that follows the interpreter as one argument.
	if argument := strings.Trim(rest, " \t"); argument != "" {
		command += " " + shellQuote(argument)
		if language == "env" {
			language = path.Base(argument)
		}
	}
	command += ` "$0" "$@"`

	// Perl and Ruby hand a script back unless its first line names them.
	language = language[:min(nameRest([]byte(language)), 32)]
	first := launcher + " #" + language + "'\n"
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
