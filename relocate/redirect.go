package relocate

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
)

// A layout says where an ELF file has its headers, which debug/elf keeps to itself.
// The two classes differ mostly in the size of a word, so fields are found by that.
type layout struct {
	word                           int64
	programHeaders, sectionHeaders extent
}

// The offsets of e_phoff and e_phnum.
func (l layout) programHeadersField() int64 { return 24 + l.word }
func (l layout) programCountField() int64   { return 32 + 3*l.word }

func (l layout) programHeaderSize() int64 { return 8 + 6*l.word }
func (l layout) sectionHeaderSize() int64 { return 16 + 6*l.word }

func (g *growth) readLayout() bool {
	g.word = 4
	if g.Class == elf.ELFCLASS64 {
		g.word = 8
	}
	g.programHeaders.offset = int64(g.numberAt(g.programHeadersField(), g.word))
	g.programHeaders.size = int64(len(g.Progs)) * g.programHeaderSize()
	g.sectionHeaders.offset = int64(g.numberAt(g.programHeadersField()+g.word, g.word))
	g.sectionHeaders.size = int64(len(g.Sections)) * g.sectionHeaderSize()
	programSize := g.numberAt(g.programCountField()-2, 2)
	sectionSize := g.numberAt(g.programCountField()+2, 2)
	return len(g.Progs) < mostELFRecords && int64(programSize) == g.programHeaderSize() &&
		(len(g.Sections) == 0 || int64(sectionSize) == g.sectionHeaderSize())
}

// numberAt returns 0 beyond the end of the file.
func (g *growth) numberAt(offset, size int64) uint64 {
	data := make([]byte, size)
	_, _ = g.content.ReadAt(data, offset)
	return g.decode(data)
}

func (g *growth) decode(data []byte) uint64 {
	switch len(data) {
	case 2:
		return uint64(g.ByteOrder.Uint16(data))
	case 4:
		return uint64(g.ByteOrder.Uint32(data))
	}
	return g.ByteOrder.Uint64(data)
}

// set plans to write numbers of one size, one after the other.
func (g *growth) set(offset, size int64, numbers ...uint64) {
	var data []byte
	for _, n := range numbers {
		switch size {
		case 2:
			data, _ = binary.Append(data, g.ByteOrder, uint16(n))
		case 4:
			data, _ = binary.Append(data, g.ByteOrder, uint32(n))
		default:
			data, _ = binary.Append(data, g.ByteOrder, n)
		}
	}
	g.patches = append(g.patches, patch{offset, data})
}

// moved returns the new address, offset and size of a range of the file, if it moves.
func (g *growth) moved(e extent) (address, offset, size uint64, ok bool) {
	b := g.blockOf(e)
	if b == nil {
		return 0, 0, 0, false
	}
	at := b.at + e.offset - b.offset
	if e.offset == b.offset && b.added != nil {
		e.size = b.kept + int64(len(b.added))
	}
	return g.address + uint64(at), uint64(g.start + at), uint64(e.size), true
}

// redirect plans the changes to all that names a moved table or a replaced string, and their undoing.
func (g *growth) redirect(names map[uint64]name) error {
	g.redirectDynamic(names)
	if err := g.redirectSections(); err != nil {
		return err
	}
	g.set(g.programCountField(), 2, uint64(len(g.Progs)+1))
	if g.movesHeaders {
		g.set(g.programHeadersField(), g.word, uint64(g.start))
	}

	places := make([]extent, len(g.patches))
	for i, p := range g.patches {
		places[i] = extent{p.offset, int64(len(p.data))}
	}
	if !g.movesHeaders {
		places = append(places, extent{g.programHeaders.offset, g.programHeaders.size + g.programHeaderSize()})
	}
	overwritten := make([]patch, len(places))
	for i, place := range places {
		overwritten[i] = patch{place.offset, make([]byte, place.size)}
		if n, err := g.content.ReadAt(overwritten[i].data, place.offset); int64(n) < place.size {
			return err
		}
	}
	g.undo = undoRecord(overwritten, g.size)
	g.length += int64(len(g.undo))

	// The program headers come last, as they state the length.
	if !g.movesHeaders {
		g.patches = append(g.patches, patch{g.programHeaders.offset, g.newProgramHeaders()})
	}
	return nil
}

func (g *growth) newProgramHeaders() []byte {
	var headers []elf.ProgHeader
	afterLoads := 0
	for i, p := range g.Progs {
		h := p.ProgHeader
		switch address, offset, size, moves := g.moved(segmentExtent(&h)); {
		case h.Type == elf.PT_LOAD:
			afterLoads = i + 1
		case h.Type == elf.PT_PHDR:
			h.Filesz = uint64(g.programHeaders.size + g.programHeaderSize())
			h.Memsz = h.Filesz
			if g.movesHeaders {
				h.Vaddr, h.Paddr, h.Off = g.address, g.address, uint64(g.start)
			}
		case moves:
			h.Vaddr, h.Paddr, h.Off, h.Filesz, h.Memsz = address, address, offset, size, size
		}
		headers = append(headers, h)
	}
	headers = slices.Insert(headers, afterLoads, elf.ProgHeader{
		Type: elf.PT_LOAD, Flags: elf.PF_R, Off: uint64(g.start), Vaddr: g.address, Paddr: g.address,
		Filesz: uint64(g.length), Memsz: uint64(g.length), Align: uint64(g.page),
	})
	var table []byte
	for _, h := range headers {
		if g.Class == elf.ELFCLASS64 {
			table, _ = binary.Append(table, g.ByteOrder, elf.Prog64{
				Type: uint32(h.Type), Flags: uint32(h.Flags), Off: h.Off,
				Vaddr: h.Vaddr, Paddr: h.Paddr,
				Filesz: h.Filesz, Memsz: h.Memsz, Align: h.Align,
			})
			continue
		}
		table, _ = binary.Append(table, g.ByteOrder, elf.Prog32{
			Type: uint32(h.Type), Flags: uint32(h.Flags), Off: uint32(h.Off),
			Vaddr: uint32(h.Vaddr), Paddr: uint32(h.Paddr),
			Filesz: uint32(h.Filesz), Memsz: uint32(h.Memsz), Align: uint32(h.Align),
		})
	}
	return table
}

func (g *growth) redirectDynamic(names map[uint64]name) {
	for i, e := range g.dynamic {
		value := int64(g.segment(elf.PT_DYNAMIC).Off) + (2*int64(i)+1)*g.word
		switch elf.DynTag(e.Tag) {
		case elf.DT_NEEDED, elf.DT_SONAME, elf.DT_RPATH, elf.DT_RUNPATH, elf.DT_AUXILIARY, elf.DT_FILTER:
			if n, replaced := names[e.Val]; replaced {
				g.set(value, g.word, n.index)
			}
		case elf.DT_STRTAB, elf.DT_SYMTAB, elf.DT_HASH, elf.DT_GNU_HASH:
			if address, _, _, moves := g.moved(extent{g.offsetOf(e.Val), 1}); moves {
				g.set(value, g.word, address)
			}
		case elf.DT_STRSZ:
			if _, _, size, moves := g.moved(g.stringTable()); moves {
				g.set(value, g.word, size)
			}
		case elf.DT_VERNEED:
			g.redirectNeededVersions(g.offsetOf(e.Val), names)
		case elf.DT_VERDEF:
			g.redirectBaseVersion(g.offsetOf(e.Val), names)
		default:
		}
	}
}

// redirectNeededVersions matters because the loader finds the library of each record by its name.
func (g *growth) redirectNeededVersions(record int64, names map[uint64]name) {
	const fileField, nextField = 4, 12
	for range min(g.dynamicValue(elf.DT_VERNEEDNUM), mostELFRecords) {
		if n, replaced := names[g.numberAt(record+fileField, 4)]; replaced {
			g.set(record+fileField, 4, n.index)
		}
		record += int64(g.numberAt(record+nextField, 4))
	}
}

// redirectBaseVersion renames the first version that a library defines, which is its soname.
func (g *growth) redirectBaseVersion(record int64, names map[uint64]name) {
	const hashField, namesField = 8, 12
	first := record + int64(g.numberAt(record+namesField, 4))
	if n, replaced := names[g.numberAt(first, 4)]; replaced {
		g.set(first, 4, n.index)
		g.set(record+hashField, 4, uint64(sysvHash(n.text)))
	}
}

func sysvHash(text string) (hash uint32) {
	for _, c := range []byte(text) {
		hash = hash<<4 + uint32(c)
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	return hash
}

// redirectSections is for tools. The loader reads neither section headers nor the full symbol table.
func (g *growth) redirectSections() error {
	shifts := map[uint64]uint64{}
	for i, s := range g.Sections {
		if address, offset, size, moves := g.moved(sectionExtent(s)); moves {
			g.set(g.sectionHeaders.offset+int64(i)*g.sectionHeaderSize()+8+g.word, g.word, address, offset, size)
			shifts[uint64(i)] = address - s.Addr
		}
	}
	return g.eachSymbol(elf.SHT_SYMTAB, func(s symbol) {
		if shift, moves := shifts[s.section]; moves {
			g.set(s.valueField, g.word, s.value+shift)
		}
	})
}

type symbol struct {
	valueField           int64 // its offset in the file
	section, value, size uint64
}

// eachSymbol streams a symbol table, if the file has one of that kind.
func (g *growth) eachSymbol(kind elf.SectionType, visit func(symbol)) error {
	table := g.SectionByType(kind)
	if table == nil {
		return nil
	}
	size, sectionField := int64(elf.Sym64Size), 6
	if g.Class == elf.ELFCLASS32 {
		size, sectionField = elf.Sym32Size, 14
	}
	e, data := sectionExtent(table), make([]byte, size)
	symbols := bufio.NewReaderSize(io.NewSectionReader(g.content, e.offset, e.size), MinPart)
	for at := e.offset; at+size <= e.end(); at += size {
		if _, err := io.ReadFull(symbols, data); err != nil {
			return err
		}
		visit(symbol{
			valueField: at + g.word,
			section:    g.decode(data[sectionField:][:2]),
			value:      g.decode(data[g.word:][:g.word]),
			size:       g.decode(data[2*g.word:][:g.word]),
		})
	}
	return nil
}
