package relocate

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"io"
	"slices"
	"sync"
)

// SearchLimit is how much of one file is searched for compressed data, and how much of that is
// decoded; of the slow formats, xz and bzip2, it is less. It bounds the time that one file can take.
const SearchLimit = 64 << 20

// Compressed is what the compressed data of one file holds.
type Compressed struct {
	Prefixes []int // by their position in the Scanner's list
	Partial  bool  // the search stopped at SearchLimit
}

// SearchCompressed looks for prefixes in the file's gzip, zlib, zip, zstd, xz and bzip2 data, which it
// knows by content, wherever in the file that starts. Such prefixes cannot be relocated. Those that
// happen to stand there as plain bytes are no longer sites either, as an edit would break a checksum.
//
// Call it after the last [Scan.Add] and before [Scan.Finish].
func (s *Scan) SearchCompressed() Compressed {
	if !s.binary && !s.startsCompressed {
		return Compressed{}
	}
	search := searches.Get().(*search)
	defer searches.Put(search)
	search.scanner = s.scanner
	search.decoded = cmp.Or(s.decoded, io.Discard)
	search.found = Compressed{}
	search.budget = SearchLimit

	var streams []extent
	for _, part := range s.dataParts() {
		streams = append(streams, search.streamsIn(s.content, part, 0)...)
	}
	if len(streams) > 0 && len(s.hits) > 0 {
		streams = append(streams, zipMembers(s.content, s.size)...)
	}
	s.hits = slices.DeleteFunc(s.hits, func(h hit) bool {
		inside := slices.ContainsFunc(streams, func(e extent) bool { return e.holds(extent{h.offset, 1}) })
		if inside {
			search.note(h)
		}
		return inside
	})
	return search.found
}

// dataParts returns where a file may keep compressed data that matters at run time. That leaves out
// code, static libraries, and debug sections, which only record the build.
func (s *Scan) dataParts() []extent {
	head := make([]byte, len(archiveMagic))
	_, _ = s.content.ReadAt(head, 0)
	if string(head) == archiveMagic {
		return nil
	}
	if !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return []extent{{0, s.size}}
	}
	file, err := elf.NewFile(s.content)
	if err != nil {
		return nil
	}
	var parts []extent
	var end int64
	for _, section := range file.Sections {
		e := sectionExtent(section)
		end = max(end, e.end())
		if section.Name == ".rodata" || section.Name == ".data" {
			parts = append(parts, e)
		}
	}
	// Some programs carry an archive after their last section.
	return append(parts, extent{end, s.size - end})
}

// zipMembers lists the content of a zip archive, where a checksum also covers what is stored as it is.
func zipMembers(content io.ReaderAt, size int64) (members []extent) {
	archive, _ := zip.NewReader(content, size)
	if archive == nil {
		return nil
	}
	for _, member := range archive.File {
		if offset, err := member.DataOffset(); err == nil {
			members = append(members, extent{offset, int64(member.CompressedSize64)})
		}
	}
	return members
}

// A search goes through the compressed data of one file.
type search struct {
	scanner *Scanner
	found   Compressed
	decoded io.Writer
	budget  int // how many more bytes may be decoded, at a cost of 1

	decoders
	input *bufio.Reader
	// Compressed data may hold more of it, so each depth has its buffers.
	levels [2]struct{ stored, decoded []byte }
}

var searches = sync.Pool{New: func() any { return &search{input: bufio.NewReader(nil)} }}

const searchChunk = 256 << 10

func (s *search) note(h hit) {
	if h.inBinary && !slices.Contains(s.found.Prefixes, int(h.prefix)) {
		s.found.Prefixes = append(s.found.Prefixes, int(h.prefix))
	}
}

// streamsIn searches each stream that starts in a part of content, and returns where they lie.
func (s *search) streamsIn(content io.ReaderAt, part extent, depth int) (streams []extent) {
	buffer := &s.levels[depth].stored
	*buffer = slices.Grow((*buffer)[:0], searchChunk+headSize)
	end := part.offset + min(part.size, SearchLimit)
	for offset := part.offset; offset < end && !s.found.Partial; {
		chunk := (*buffer)[:min(searchChunk+headSize, part.end()-offset)]
		if _, err := content.ReadAt(chunk, offset); err != nil {
			return streams
		}
		free := offset
		for _, at := range streamStarts(chunk) {
			start := offset + int64(at)
			if start < free || at >= searchChunk {
				continue
			}
			stored := io.NewSectionReader(content, start, part.end()-start)
			size, isStream := s.decode(formatAt(chunk[at:]), stored, depth)
			if isStream {
				streams = append(streams, extent{start, size})
				free = start + size
			}
		}
		offset = max(free, offset+searchChunk)
	}
	s.found.Partial = s.found.Partial || len(streams) > 0 && part.size > SearchLimit
	return streams
}

// streamStarts returns, ascending, the offsets at which a stream seems to start.
func streamStarts(data []byte) (starts []int) {
	pairs := magics()
	for at := pairs.next(data, 0); at >= 0; at = pairs.next(data, at+1) {
		if formatAt(data[at:]) != nil && !isImageData(data[:at]) {
			starts = append(starts, at)
		}
	}
	return starts
}

// isImageData knows the pixels of a PNG image by the name of their chunk.
func isImageData(before []byte) bool { return bytes.HasSuffix(before, []byte("IDAT")) }

// decode searches the stream at the start of stored, and returns how long it is there.
func (s *search) decode(f *format, stored *io.SectionReader, depth int) (size int64, isStream bool) {
	s.input.Reset(stored)
	content, err := f.open(&s.decoders, s.input)
	if err != nil {
		return 0, false
	}
	buffer := &s.levels[depth].decoded
	*buffer = slices.Grow((*buffer)[:0], searchChunk+s.scanner.reach)
	window := (*buffer)[:0]
	decoded := 0
	for err == nil && decoded*f.cost <= s.budget {
		// A prefix may lie across two chunks, so each starts with the end of the last.
		kept := copy(window, window[max(0, len(window)-s.scanner.reach):])
		var n int
		wanted := min(searchChunk, s.budget/f.cost-decoded+1) // the last byte shows that more is left
		n, err = fill(content, window[kept:kept+wanted])
		window = window[:kept+n]
		decoded += n
		_, _ = s.decoded.Write(window[kept:]) // it must not fail
		for _, h := range s.scanner.find(window, 0, len(window), 0) {
			s.note(h)
		}
	}
	s.budget -= decoded * f.cost
	s.found.Partial = s.found.Partial || err == nil
	read, _ := stored.Seek(0, io.SeekCurrent)
	size = read - int64(s.input.Buffered())

	isBroken := err != nil && !errors.Is(err, io.EOF)
	if isBroken && (f.occursByChance || decoded == 0) {
		return 0, false
	}
	if decoded == len(window) && depth+1 < len(s.levels) {
		s.streamsIn(bytes.NewReader(window), extent{0, int64(decoded)}, depth+1)
	}
	return size, true
}

// fill is io.ReadFull that passes on the reader's own error, which tells a whole stream from a broken one.
func fill(r io.Reader, buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}
