package relocate

import "io"

// Length returns how many bytes the path of a site takes in the file.
func (f *File) Length(site Site, path string) int64 {
	return int64(len(f.Encodings[site.Offset()].encode(path)))
}

// Decompress writes to w the content of each stream that [Scan.SearchCompressed] would look into,
// up to the same limit. w must not fail.
func (s *Scanner) Decompress(w io.Writer, content io.ReaderAt, size int64) {
	scan := s.Start(content, size, false)
	scan.binary = true
	scan.decoded = w
	scan.SearchCompressed()
}

// File scans all of a file, as one that is not executable. The result is nil if it names no prefix.
func (s *Scanner) File(content *io.SectionReader) (*File, error) {
	const partSize = 16 * MinPart
	scan := s.Start(content, content.Size(), false)
	buffer := make([]byte, min(partSize, content.Size()))
	for offset := int64(0); offset < content.Size(); offset += partSize {
		part := buffer[:min(partSize, content.Size()-offset)]
		if _, err := content.ReadAt(part, offset); err != nil {
			return nil, err
		}
		if err := scan.Add(part, offset); err != nil {
			return nil, err
		}
	}
	file, _ := scan.Finish()
	return file, nil
}

// ArchiveMembers returns where the content of each member of a static library starts.
func ArchiveMembers(content io.ReaderAt) (offsets []int64) {
	for _, member := range archiveMembers(content) {
		offsets = append(offsets, member.offset)
	}
	return offsets
}
