package steady

import (
	"crypto/sha256"
	"debug/elf"
	"io"
	"slices"

	"rcache/buildcache/masked"
	"rcache/internal/disk"
	"rcache/relocate"
)

// A buildID is where a file has its GNU build id. The linker makes that a digest of the whole file, RPATH included.
type buildID struct {
	path   string
	offset int64
}

func (f *fixer) noteBuildID(path string, content io.ReaderAt) {
	const headerSize, idSizeField = 16, 4 // three words, and the name GNU
	file, err := elf.NewFile(content)
	if err != nil {
		return
	}
	section := file.Section(".note.gnu.build-id")
	if section == nil || section.Type != elf.SHT_NOTE || section.Flags&elf.SHF_COMPRESSED != 0 {
		return
	}
	if section.Size <= headerSize || section.Size > headerSize+sha256.Size {
		return
	}
	note, err := section.Data()
	if err != nil {
		return
	}
	id := note[headerSize:]
	if int(file.ByteOrder.Uint32(note[idSizeField:])) == len(id) {
		f.byBuildID[string(id)] = append(f.byBuildID[string(id)], buildID{path, int64(section.Offset) + headerSize})
	}
}

func (f *fixer) renewBuildIDs() error {
	if f.filesDebugByID {
		return nil
	}
	for id, files := range f.byBuildID {
		if err := f.renewBuildID(files, len(id)); err != nil {
			return err
		}
	}
	return nil
}

// renewBuildID gives files that share an id, as a library and its debug information do, a digest of all
// of them with the prefixes masked. If none names a prefix, they may be copies of the system's, and keep it.
func (f *fixer) renewBuildID(files []buildID, size int) error {
	sites := make([]*relocate.File, len(files))
	for i, file := range files {
		var err error
		if sites[i], err = f.sitesOf(file.path); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(sites, func(s *relocate.File) bool { return s != nil }) {
		return nil
	}
	if err := writeBuildID(files, make([]byte, size)); err != nil {
		return err
	}
	hash := sha256.New()
	for i, file := range files {
		err := read(file.path, func(content *io.SectionReader) error {
			sum, err := masked.Sum(content, sites[i], f.prefixes)
			hash.Write(sum[:])
			return err
		})
		if err != nil {
			return err
		}
	}
	return writeBuildID(files, hash.Sum(nil)[:size])
}

func writeBuildID(files []buildID, id []byte) error {
	for _, file := range files {
		if err := disk.Overwrite(file.path, id, file.offset); err != nil {
			return err
		}
	}
	return nil
}
