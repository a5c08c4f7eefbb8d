package relocate

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"strings"
)

// Linkage is what an ELF file asks of the dynamic loader.
type Linkage struct {
	Class       elf.Class
	Machine     elf.Machine
	Interpreter string
	Soname      string
	Needed      []string
	RPath       []string            // searched before LD_LIBRARY_PATH
	RunPath     []string            // searched after it; hides RPath
	Versions    map[string][]string // the symbol versions needed of each soname
}

// ReadLinkage returns nil for anything but a dynamically linked ELF file.
func ReadLinkage(content io.ReaderAt) *Linkage {
	linkage, _ := readELF(content)
	return linkage
}

// isLoadableELF tells programs and libraries from object files and all else.
func isLoadableELF(head []byte) bool {
	if len(head) < elf.EI_NIDENT+2 || !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return false
	}
	kind := elf.Type(binary.LittleEndian.Uint16(head[elf.EI_NIDENT:]))
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		kind = elf.Type(binary.BigEndian.Uint16(head[elf.EI_NIDENT:]))
	}
	return kind == elf.ET_EXEC || kind == elf.ET_DYN
}

const (
	longestELFString = 1 << 20
	mostELFRecords   = 1 << 14
)

// An image reads an ELF file as the loader does, by its program headers.
// debug/elf's own look-ups need section headers, which can be stripped, and
// read the whole string table, which has megabytes in a C++ library.
type image struct {
	*elf.File
	content io.ReaderAt
	dynamic []elf.Dyn64
	strings int64 // offset of the dynamic string table
}

// openImage returns nil for anything but a dynamically linked ELF file.
func openImage(content io.ReaderAt) *image {
	file, err := elf.NewFile(content)
	if err != nil {
		return nil
	}
	img := &image{File: file, content: content}
	img.dynamic = img.dynamicEntries()
	table := img.dynamicValue(elf.DT_STRTAB)
	if img.strings = img.offsetOf(table); table == 0 || img.strings < 0 {
		return nil
	}
	return img
}

// dynamicValue returns 0 for a tag that is absent.
func (img *image) dynamicValue(tag elf.DynTag) (value uint64) {
	for _, e := range img.dynamic {
		if elf.DynTag(e.Tag) == tag {
			value = e.Val
		}
	}
	return value
}

// readELF also returns the strings that may hold a path. A static, truncated
// or debug-only file has none, and is relocated as plain binary data.
func readELF(content io.ReaderAt) (*Linkage, []Span) {
	img := openImage(content)
	if img == nil {
		return nil, nil
	}
	linkage := &Linkage{Class: img.Class, Machine: img.Machine}
	var spans []Span
	read := func(kind SpanKind, offset int64) string {
		text := img.stringAt(offset)
		spans = append(spans, Span{Kind: kind, Offset: offset, Text: text})
		return string(text)
	}
	if interp := img.segment(elf.PT_INTERP); interp != nil {
		linkage.Interpreter = read(Interpreter, int64(interp.Off))
	}
	for _, e := range img.dynamic {
		at := img.strings + int64(e.Val)
		switch elf.DynTag(e.Tag) {
		case elf.DT_NEEDED:
			linkage.Needed = append(linkage.Needed, read(Needed, at))
		case elf.DT_SONAME:
			linkage.Soname = read(Needed, at)
		case elf.DT_RPATH:
			linkage.RPath = strings.Split(read(RPath, at), ":")
		case elf.DT_RUNPATH:
			linkage.RunPath = strings.Split(read(RunPath, at), ":")
		case elf.DT_VERNEED:
			linkage.Versions = img.neededVersions(img.offsetOf(e.Val))
		default:
		}
	}
	return linkage, spans
}

func (img *image) segment(kind elf.ProgType) *elf.Prog {
	for _, p := range img.Progs {
		if p.Type == kind && p.Filesz > 0 {
			return p
		}
	}
	return nil
}

// offsetOf returns -1 for an address that has no bytes in the file.
func (img *image) offsetOf(address uint64) int64 {
	for _, p := range img.Progs {
		if p.Type == elf.PT_LOAD && p.Vaddr <= address && address-p.Vaddr < p.Filesz {
			return int64(p.Off + address - p.Vaddr)
		}
	}
	return -1
}

func (img *image) dynamicEntries() []elf.Dyn64 {
	segment := img.segment(elf.PT_DYNAMIC)
	if segment == nil {
		return nil
	}
	r := bufio.NewReader(segment.Open())
	var entries []elf.Dyn64
	for len(entries) < mostELFRecords {
		var entry elf.Dyn64
		var err error
		if img.Class == elf.ELFCLASS64 {
			err = binary.Read(r, img.ByteOrder, &entry)
		} else {
			var narrow elf.Dyn32
			err = binary.Read(r, img.ByteOrder, &narrow)
			entry = elf.Dyn64{Tag: int64(narrow.Tag), Val: uint64(narrow.Val)}
		}
		if err != nil || elf.DynTag(entry.Tag) == elf.DT_NULL {
			break
		}
		entries = append(entries, entry)
	}
	return entries
}

// stringAt returns nil for a string with no end.
func (img *image) stringAt(offset int64) []byte {
	text, err := bufio.NewReaderSize(io.NewSectionReader(img.content, offset, longestELFString), 512).ReadBytes(0)
	if err != nil {
		return nil
	}
	return text[:len(text)-1]
}

// neededVersions walks the two linked lists of GNU symbol versioning, whose
// records are alike in both classes.
func (img *image) neededVersions(offset int64) map[string][]string {
	type library struct {
		Version, Count    uint16
		File, First, Next uint32
	}
	type version struct {
		Hash         uint32
		Flags, Index uint16
		Name, Next   uint32
	}
	const recordSize = 16
	record := func(at int64) io.Reader { return io.NewSectionReader(img.content, at, recordSize) }

	versions := map[string][]string{}
	budget := mostELFRecords
	for lib := (library{}); budget > 0 && binary.Read(record(offset), img.ByteOrder, &lib) == nil; budget-- {
		soname := string(img.stringAt(img.strings + int64(lib.File)))
		at := offset + int64(lib.First)
		for v := (version{}); lib.Count > 0 && binary.Read(record(at), img.ByteOrder, &v) == nil; lib.Count-- {
			if elf.DynamicVersionFlag(v.Flags)&elf.VER_FLG_WEAK == 0 {
				versions[soname] = append(versions[soname], string(img.stringAt(img.strings+int64(v.Name))))
			}
			at += int64(v.Next)
			budget--
		}
		if lib.Next == 0 {
			break
		}
		offset += int64(lib.Next)
	}
	return versions
}
