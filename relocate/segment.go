package relocate

// An ELF file grows by one read-only segment at its end. Code and data, device
// code included, keep their offsets and addresses. Only tables that the loader
// finds through a header move into the segment: the dynamic strings, the
// interpreter's path, and whatever stands where the new program header must go.
//
// The program headers stay where they are if at all possible. Linux before 5.18
// tells a program that they lie at e_phoff from its first segment, whichever
// segment holds them, and so does qemu. Where they must move, the new segment
// is placed to make that true.

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
)

// An extent is a range of a file.
type extent struct{ offset, size int64 }

func (e extent) end() int64 { return e.offset + e.size }

func (e extent) overlaps(other extent) bool {
	return max(e.offset, other.offset) < min(e.end(), other.end())
}

func (e extent) holds(other extent) bool {
	return other.size > 0 && e.offset <= other.offset && other.end() <= e.end()
}

func segmentExtent(p *elf.ProgHeader) extent { return extent{int64(p.Off), int64(p.Filesz)} }

func sectionExtent(s *elf.Section) extent {
	if s.Type == elf.SHT_NOBITS || s.Type == elf.SHT_NULL {
		return extent{}
	}
	return extent{int64(s.Offset), int64(s.FileSize)}
}

// A block is a table that moves into the new segment.
type block struct {
	extent        // where it was
	kept   int64  // how many of its bytes it takes along
	added  []byte // what follows those
	align  int64
	at     int64 // its offset in the segment
}

// A growth is a planned change to one file.
type growth struct {
	*image
	layout
	size int64

	blocks       []*block
	movesHeaders bool // the program headers go to the start of the segment

	start, length int64 // of the segment in the file
	address       uint64
	page          int64

	patches []patch
	undo    []byte
}

// obstacle says why a file cannot grow, or is "".
func obstacle(content io.ReaderAt, size int64) string {
	if _, err := newGrowth(content, size); err != nil {
		return err.Error()
	}
	return ""
}

func newGrowth(content io.ReaderAt, size int64) (*growth, error) {
	img := openImage(content)
	if img == nil {
		return nil, errors.New("the file is not dynamically linked")
	}
	g := &growth{image: img, size: size}
	if !g.readLayout() || g.stringTable().size <= 0 {
		return nil, errors.New("the file has unusual headers")
	}
	parts := []extent{g.programHeaders, g.sectionHeaders, g.stringTable()}
	for _, p := range g.Progs {
		parts = append(parts, segmentExtent(&p.ProgHeader))
	}
	for _, s := range g.Sections {
		parts = append(parts, sectionExtent(s))
	}
	var end int64
	for _, part := range parts {
		if part.size != 0 && !(extent{0, size}).holds(part) || part.end() < 0 {
			return nil, errors.New("the file is cut short")
		}
		end = max(end, min(part.end(), size))
	}
	// A program that carries an archive looks for it from its own end.
	if len(g.Sections) > 0 && !isZero(content, end, size) {
		return nil, errors.New("the file has other data appended")
	}
	return g, nil
}

func (g *growth) stringTable() extent {
	return extent{g.strings, int64(g.dynamicValue(elf.DT_STRSZ))}
}

// planGrowth writes nothing. texts has the new strings, by the offset of those that they replace.
func planGrowth(content io.ReaderAt, size int64, texts map[int64]string) (*growth, error) {
	g, err := newGrowth(content, size)
	if err == nil {
		names := g.addStrings(texts)
		g.movesHeaders = !g.makeRoomForHeader()
		if err = g.place(); err == nil {
			err = g.redirect(names)
		}
	}
	if err == nil && g.Class == elf.ELFCLASS32 && max(g.address, uint64(g.start))+uint64(g.length) > math.MaxUint32 {
		err = errors.New("the file fills its address space")
	}
	if err != nil {
		return nil, fmt.Errorf("a path in its ELF headers must grow and cannot, as %w", err)
	}
	return g, nil
}

// addStrings returns, for each dynamic string that is replaced, its new index by its old one.
func (g *growth) addStrings(texts map[int64]string) map[uint64]name {
	names := map[uint64]name{}
	for _, offset := range slices.Sorted(maps.Keys(texts)) {
		text := append([]byte(texts[offset]), 0)
		if interp := g.segment(elf.PT_INTERP); interp != nil && int64(interp.Off) == offset {
			g.blocks = append(g.blocks, &block{extent: segmentExtent(&interp.ProgHeader), added: text})
			continue
		}
		table := g.evict(g.stringTable(), 1)
		names[uint64(offset-g.strings)] = name{uint64(table.kept) + uint64(len(table.added)), texts[offset]}
		table.added = append(table.added, text...)
	}
	return names
}

// A name is a string that was added to the dynamic string table.
type name struct {
	index uint64
	text  string
}

func (g *growth) blockOf(e extent) *block {
	for _, b := range g.blocks {
		if b.holds(e) {
			return b
		}
	}
	return nil
}

func (g *growth) evict(e extent, align uint64) *block {
	if b := g.blockOf(e); b != nil {
		return b
	}
	g.blocks = append(g.blocks, &block{extent: e, kept: e.size, align: int64(min(align, smallestPage))})
	return g.blocks[len(g.blocks)-1]
}

// makeRoomForHeader clears the place after the last program header, if it can.
func (g *growth) makeRoomForHeader() bool {
	room := extent{g.programHeaders.end(), g.programHeaderSize()}
	grown := extent{g.programHeaders.offset, g.programHeaders.size + room.size}
	mapped := slices.ContainsFunc(g.Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && segmentExtent(&p.ProgHeader).holds(grown)
	})
	// Without sections, nothing tells code from padding.
	if !mapped || len(g.Sections) == 0 || room.overlaps(g.sectionHeaders) {
		return false
	}
	needed := len(g.blocks)
	for _, p := range g.Progs {
		if e := segmentExtent(&p.ProgHeader); e.overlaps(room) && (p.Type == elf.PT_INTERP || p.Type == elf.PT_NOTE) {
			g.evict(e, p.Align)
		}
	}
	for _, s := range g.Sections {
		e := sectionExtent(s)
		if !e.overlaps(room) || g.blockOf(e) != nil {
			continue
		}
		if s.Type != elf.SHT_HASH && s.Type != elf.SHT_GNU_HASH && s.Type != elf.SHT_DYNSYM && e != g.stringTable() {
			g.blocks = g.blocks[:needed]
			return false
		}
		g.evict(e, s.Addralign)
	}
	return true
}

const (
	smallestPage = 4 << 10
	largestPage  = 64 << 10

	// widestGap is how much of a file, or of its address space, is left empty to
	// keep offsets and addresses in step where no loader demands it. Older
	// releases of ldconfig expect it of the dynamic strings.
	widestGap = 4 << 20
)

func alignUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// place lays the segment out, all but its undo record.
func (g *growth) place() error {
	if g.movesHeaders {
		g.length = g.programHeaders.size + g.programHeaderSize()
	}
	for _, b := range g.blocks {
		b.at = alignUp(g.length, max(b.align, 1))
		g.length = b.at + b.kept + int64(len(b.added))
	}

	// eu-elflint takes a relocation to be as long as its symbol, and would see one reach into the segment.
	var largestSymbol uint64
	measure := func(s symbol) { largestSymbol = max(largestSymbol, min(s.size, uint64(g.size))) }
	if err := g.eachSymbol(elf.SHT_DYNSYM, measure); err != nil {
		return err
	}
	first := g.Progs[slices.IndexFunc(g.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })]
	base := first.Vaddr - first.Off
	var imageSize int64
	g.page = smallestPage
	for _, p := range g.Progs {
		if p.Type == elf.PT_LOAD {
			imageSize = max(imageSize, int64(p.Vaddr-base+max(p.Memsz, p.Filesz+largestSymbol)))
			g.page = max(g.page, int64(min(p.Align, largestPage)))
		}
	}
	// The segment shares no page with another, whose end the loader may fill with zeros.
	inFile, inImage := alignUp(g.size, g.page), alignUp(imageSize, g.page)
	isProgram := g.Type == elf.ET_EXEC || g.segment(elf.PT_INTERP) != nil
	if g.movesHeaders && isProgram || max(inFile-inImage, inImage-inFile) <= widestGap {
		inFile = max(inFile, inImage)
		inImage = inFile
	}
	g.start, g.address = inFile, base+uint64(inImage)
	return nil
}

// write changes the headers last, since the tables that make way for them are copied first.
func (g *growth) write(file io.WriterAt) error {
	var parts []io.Reader
	var filled int64
	add := func(r io.Reader, size int64) { parts, filled = append(parts, r), filled+size }
	addBytes := func(data []byte) { add(bytes.NewReader(data), int64(len(data))) }
	if g.movesHeaders {
		addBytes(g.newProgramHeaders())
	}
	for _, b := range g.blocks {
		addBytes(make([]byte, b.at-filled))
		add(io.NewSectionReader(g.content, b.offset, b.kept), b.kept)
		addBytes(b.added)
	}
	addBytes(g.undo)
	if _, err := io.Copy(io.NewOffsetWriter(file, g.start), io.MultiReader(parts...)); err != nil {
		return err
	}
	return writePatches(file, g.patches)
}
