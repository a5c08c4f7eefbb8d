package masked

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"
)

// This file says where two files differ, as a hint at the cause.

func describeBytes(before, after []byte) string {
	at := firstDifference(before, after)
	switch {
	case bytes.Equal(before, after):
		return "it names other prefixes"
	case bytes.IndexByte(before, 0) < 0 && bytes.IndexByte(after, 0) < 0:
		line := bytes.Count(before[:at], []byte("\n")) + 1
		return fmt.Sprintf("line %d: %q, now %q", line, textAround(before, at), textAround(after, at))
	}
	if sections := describeSections(before, after); sections != "" {
		return sections
	}
	return fmt.Sprintf("byte %d%s", at, describeText(before, after))
}

func firstDifference(before, after []byte) int {
	at := 0
	for at < min(len(before), len(after)) && before[at] == after[at] {
		at++
	}
	return at
}

// textAround returns some of the printable characters on either side of an offset.
func textAround(data []byte, at int) []byte {
	const reach = 40
	isText := func(c byte) bool { return c == '\t' || ' ' <= c && c <= '~' }
	start, end := at, at
	for start > max(0, at-reach) && isText(data[start-1]) {
		start--
	}
	for end < min(len(data), at+reach) && isText(data[end]) {
		end++
	}
	return data[start:end]
}

// describeText quotes the strings in which binary data first differs, if it does so in strings.
func describeText(before, after []byte) string {
	const shortestString = 8
	at := firstDifference(before, after)
	old, current := textAround(before, at), textAround(after, at)
	if min(len(old), len(current)) < shortestString {
		return ""
	}
	return fmt.Sprintf(": %q, now %q", old, current)
}

// describeSections returns "" unless both are ELF files with a section that differs.
func describeSections(before, after []byte) string {
	const mostNamed = 4
	_, old := sectionsOf(before)
	order, current := sectionsOf(after)
	var names []string
	var text string
	for _, name := range order {
		if old == nil || bytes.Equal(old[name], current[name]) {
			continue
		}
		names = append(names, name)
		if text == "" && name != ".note.gnu.build-id" {
			text = describeText(old[name], current[name])
		}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], fmt.Sprintf("%d more", len(names)-mostNamed))
	}
	if names == nil {
		return ""
	}
	return "in " + strings.Join(names, ", ") + text
}

// sectionsOf returns the stored bytes of the sections of an ELF file by name, or nothing for another file.
func sectionsOf(data []byte) (order []string, sections map[string][]byte) {
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, nil
	}
	sections = map[string][]byte{}
	size := uint64(len(data))
	for _, s := range file.Sections {
		if s.Type != elf.SHT_NOBITS && s.Offset <= size && s.FileSize <= size-s.Offset {
			order = append(order, s.Name)
			sections[s.Name] = data[s.Offset:][:s.FileSize]
		}
	}
	return order, sections
}
