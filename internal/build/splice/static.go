package splice

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// This file finds the code of a static library in other packages' files, where no splice can replace it.

// archives are the marks by which the code of a package's static libraries is known.
type archives struct {
	first     string                // the path of one of them
	functions map[function]string   // the archive that has each
	stretches map[uint64][]*stretch // by their first bytes
	// hasNoMachineCode says that a member is for link-time optimization, and so leaves no such marks.
	hasNoMachineCode bool
}

// A function is told from another of its name by its size.
type function struct {
	name string
	size uint64
}

// A stretch is machine code that a link does not change. It shows a function in a file that is stripped.
type stretch struct {
	code []byte
	function
	archive string
}

const (
	// Shorter code is too likely to come from another source as well.
	shortestStretch = 64
	longestStretch  = 256
	// A linker may rewrite the instructions around an address.
	relaxedBytes = 16
)

func (c *contents) addArchive(dir, name string) {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return
	}
	defer file.Close()
	for member := range archiveMembers(file) {
		if c.archives == nil {
			c.archives = &archives{first: name, functions: map[function]string{}, stretches: map[uint64][]*stretch{}}
		}
		if parsed, err := elf.NewFile(member); err == nil {
			c.archives.add(parsed, name)
		} else if isBitcode(member) {
			c.archives.hasNoMachineCode = true
		}
	}
}

func isBitcode(member io.ReaderAt) bool {
	const magic = "BC\xc0\xde"
	head := make([]byte, len(magic))
	size, _ := member.ReadAt(head, 0) // a shorter member is something else
	return string(head[:size]) == magic
}

// archiveMembers yields the members of a file in the format of ar, and none for any other.
func archiveMembers(file io.ReaderAt) iter.Seq[*io.SectionReader] {
	const magic, headerSize, sizeStart, sizeEnd = "!<arch>\n", 60, 48, 58
	return func(yield func(*io.SectionReader) bool) {
		header := make([]byte, headerSize)
		if n, _ := file.ReadAt(header[:len(magic)], 0); string(header[:n]) != magic {
			return
		}
		for at := int64(len(magic)); ; {
			if n, _ := file.ReadAt(header, at); n < headerSize {
				return
			}
			size, err := strconv.ParseInt(strings.TrimSpace(string(header[sizeStart:sizeEnd])), 10, 64)
			if err != nil || size < 0 || !yield(io.NewSectionReader(file, at+headerSize, size)) {
				return
			}
			at += headerSize + size + size%2
		}
	}
}

// add takes the global functions of one member. Weak ones are inline code, which every user has its own copy of.
func (a *archives) add(member *elf.File, archive string) {
	symbols, _ := member.Symbols() // a member may have none
	code := map[elf.SectionIndex][]byte{}
	for _, s := range symbols {
		a.hasNoMachineCode = a.hasNoMachineCode || s.Name == "__gnu_lto_slim"
		isGlobalFunction := elf.ST_TYPE(s.Info) == elf.STT_FUNC && elf.ST_BIND(s.Info) == elf.STB_GLOBAL
		isDefined := s.Section != elf.SHN_UNDEF && int(s.Section) < len(member.Sections)
		if !isGlobalFunction || !isDefined || s.Name == "main" {
			continue
		}
		f := function{s.Name, s.Size}
		a.functions[f] = archive
		if code[s.Section] == nil {
			code[s.Section], _ = member.Sections[s.Section].Data() // what cannot be read gives no stretch
		}
		section := code[s.Section]
		if s.Size < shortestStretch || s.Value > uint64(len(section)) || s.Size > uint64(len(section))-s.Value {
			continue
		}
		start, end := longestFixedRange(s.Value, s.Value+s.Size, relocatedOffsets(member, s.Section))
		if end-start >= shortestStretch {
			found := &stretch{slices.Clone(section[start:min(end, start+longestStretch)]), f, archive}
			key := binary.LittleEndian.Uint64(found.code)
			a.stretches[key] = append(a.stretches[key], found)
		}
	}
}

// relocatedOffsets lists, ascending, where a link writes into a section.
func relocatedOffsets(member *elf.File, index elf.SectionIndex) (offsets []uint64) {
	for _, section := range member.Sections {
		isTable := section.Type == elf.SHT_RELA || section.Type == elf.SHT_REL //nolint:misspell // it is ELF's name
		if !isTable || section.Info != uint32(index) || section.Entsize < 8 {
			continue
		}
		table, _ := section.Data()
		for record := range slices.Chunk(table, int(min(section.Entsize, 64))) {
			switch {
			case len(record) < 8:
			case member.Class == elf.ELFCLASS64:
				offsets = append(offsets, member.ByteOrder.Uint64(record))
			default:
				offsets = append(offsets, uint64(member.ByteOrder.Uint32(record)))
			}
		}
	}
	slices.Sort(offsets)
	return offsets
}

// longestFixedRange returns the longest part of a range that lies clear of all relocations.
func longestFixedRange(from, to uint64, relocated []uint64) (start, end uint64) {
	consider := func(partEnd uint64) {
		if partEnd > from && partEnd-from > end-start {
			start, end = from, partEnd
		}
	}
	first, _ := slices.BinarySearch(relocated, from)
	for _, offset := range relocated[first:] {
		if offset >= to {
			break
		}
		consider(offset - min(offset, relaxedBytes))
		from = offset + relaxedBytes
	}
	consider(to)
	return start, end
}

// keepPublicCode forgets the functions of the archives that the shared libraries, if there are any, do not export.
// Several packages may well have the same helpers, but a static link takes in some public function.
func (c *contents) keepPublicCode() {
	if c.archives == nil || len(c.libraries) == 0 {
		return
	}
	isPrivate := func(f function) bool {
		return !slices.ContainsFunc(c.libraries, func(o *object) bool { return o.defined[f.name] != nil })
	}
	maps.DeleteFunc(c.archives.functions, func(f function, _ string) bool { return isPrivate(f) })
	for key, stretches := range c.archives.stretches {
		c.archives.stretches[key] = slices.DeleteFunc(stretches, func(s *stretch) bool { return isPrivate(s.function) })
	}
}

// A staticSearch is what a package's files show of some archives.
type staticSearch struct {
	found       string // says which file holds which code, or is ""
	hasCode     bool
	hasStripped bool
}

// search looks through all programs and libraries in dir, static programs too.
func (a *archives) search(dir string) (result staticSearch, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, notELF := elf.Open(filepath.Join(dir, name))
		if notELF != nil {
			return nil //nolint:nilerr // most files are something else
		}
		defer file.Close()
		if file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN {
			return nil
		}
		result.hasCode = true
		result.hasStripped = result.hasStripped || file.SectionByType(elf.SHT_SYMTAB) == nil
		if function, archive := a.findIn(file); function != "" {
			result.found = fmt.Sprintf("%s holds %s from %s", name, function, archive)
			return fs.SkipAll
		}
		return nil
	})
	return result, err
}

// findIn returns a function of the archives that a file holds, or "". a may be nil.
func (a *archives) findIn(file *elf.File) (name, archive string) {
	if a == nil {
		return "", ""
	}
	symbols, err := file.Symbols()
	isStripped := err != nil
	exported, _ := file.DynamicSymbols() // a static program has none
	for _, s := range append(symbols, exported...) {
		if archive := a.functions[function{s.Name, s.Size}]; archive != "" && s.Section != elf.SHN_UNDEF {
			return s.Name, archive
		}
	}
	if !isStripped || len(a.stretches) == 0 {
		return "", ""
	}
	for _, segment := range file.Progs {
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_X == 0 {
			continue
		}
		code, _ := io.ReadAll(segment.Open()) // a part of it may show the code as well
		if found := a.stretchIn(code); found != nil {
			return found.name, found.archive
		}
	}
	return "", ""
}

func (a *archives) stretchIn(code []byte) *stretch {
	for at := 0; at+shortestStretch <= len(code); at++ {
		for _, s := range a.stretches[binary.LittleEndian.Uint64(code[at:])] {
			if bytes.HasPrefix(code[at:], s.code) {
				return s
			}
		}
	}
	return nil
}
