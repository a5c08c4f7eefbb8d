package relocate

import (
	"bytes"
	"cmp"
	"debug/elf"
	"io"
	"slices"
	"strconv"
	"strings"
)

const archiveMagic = "!<arch>\n"

// debugRanges returns the parts of a binary file that hold sites and only record
// the build. Without it, nothing that was built with -g could move to a longer prefix.
func debugRanges(content io.ReaderAt, size int64, sites []Site) (ranges [][2]int64) {
	head := make([]byte, 17)
	_, _ = content.ReadAt(head, 0)
	switch {
	case isCheckedBytecode(head):
		return [][2]int64{{0, size}}
	case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
		ranges = debugSections(content, extent{0, size}, sites)
	case bytes.HasPrefix(head, []byte(archiveMagic)):
		for _, member := range archiveMembers(content) {
			if holdsSite(sites, member.offset, member.end()) {
				ranges = append(ranges, debugSections(content, member, sites)...)
			}
		}
	}
	slices.SortFunc(ranges, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	return ranges
}

// isCheckedBytecode knows a .pyc file, from Python 3.7 on, that is used only while
// its source is unchanged. Python corrects the source's path in it as it loads it.
func isCheckedBytecode(head []byte) bool {
	const byTime, byCheckedHash, code = "\r\n\x00\x00\x00\x00", "\r\n\x03\x00\x00\x00", 'c'
	flags := string(head[2:8])
	return (flags == byTime || flags == byCheckedHash) && head[16]&0x7f == code
}

// debugSections looks at the ELF file that lies in a part of content.
func debugSections(content io.ReaderAt, part extent, sites []Site) (ranges [][2]int64) {
	file, err := elf.NewFile(io.NewSectionReader(content, part.offset, part.size))
	if err != nil {
		return nil
	}
	for _, s := range file.Sections {
		e := sectionExtent(s)
		e.offset += part.offset
		isNote := s.Name == ".strtab" || s.Name == ".comment" || s.Name == ".GCC.command.line"
		isDebug := isNote || strings.HasPrefix(s.Name, ".debug_")
		if isDebug && s.Flags&elf.SHF_ALLOC == 0 && holdsSite(sites, e.offset, e.end()) {
			ranges = append(ranges, [2]int64{e.offset, e.end()})
		}
	}
	return ranges
}

// archiveMembers lists the contents of a static library, as far as it can be read.
func archiveMembers(content io.ReaderAt) (members []extent) {
	header := make([]byte, 60)
	for at := int64(len(archiveMagic)); ; {
		n, _ := content.ReadAt(header, at)
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 63)
		if n < len(header) || err != nil {
			return members
		}
		member := extent{at + int64(len(header)), int64(size)}
		members = append(members, member)
		at = alignUp(member.end(), 2)
	}
}
