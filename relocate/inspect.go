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
