package steady

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"

	"rcache/buildcache/masked"
	"rcache/relocate"
)

// A linkedFile is an ELF file with a GNU build id. The linker makes that a digest of the whole file, RPATH included.
type linkedFile struct {
	path     string
	idOffset int64
	order    binary.ByteOrder
	sites    *relocate.File // nil if it names no prefix

	// debugName is that of the file to which its debug information was moved, or "".
	// A debugger refuses that file unless it has the checksum that stands at checksumOffset.
	debugName      string
	checksumOffset int64
}

func (f *fixer) noteBuildID(path string, content *io.SectionReader) {
	const headerSize, idSizeField = 16, 4 // three words, and the name GNU
	file, err := elf.NewFile(content)
	if err != nil {
		return
	}
	if file.Section(".gnu_debugaltlink") != nil {
		f.namesBuildIDs = true
	}
	note, noteOffset := smallSection(file, ".note.gnu.build-id")
	if len(note) <= headerSize || len(note) > headerSize+sha256.Size {
		return
	}
	id := note[headerSize:]
	if int(file.ByteOrder.Uint32(note[idSizeField:])) != len(id) {
		return
	}
	linked := linkedFile{path: path, idOffset: noteOffset + headerSize, order: file.ByteOrder}
	if link, linkOffset := smallSection(file, ".gnu_debuglink"); len(link) > crc32.Size {
		name, _, _ := bytes.Cut(link, []byte{0})
		linked.debugName = string(name)
		linked.checksumOffset = linkOffset + int64(len(link)-crc32.Size)
	}
	f.byBuildID[string(id)] = append(f.byBuildID[string(id)], linked)
}

// smallSection returns the content of a section and where that is stored, or nil if it cannot be changed in place.
func smallSection(file *elf.File, name string) (content []byte, offset int64) {
	const largest = 4 << 10
	section := file.Section(name)
	if section == nil || section.Flags&elf.SHF_COMPRESSED != 0 || section.Size > largest {
		return nil, 0
	}
	content, err := section.Data() // it fails for a section that takes no room in the file
	if err != nil {
		return nil, 0
	}
	return content, int64(section.Offset) //nolint:gosec // it has been read there
}

func (f *fixer) renewBuildIDs() error {
	if f.namesBuildIDs || !f.HasCompiler {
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
func (f *fixer) renewBuildID(files []linkedFile, size int) (err error) {
	for i := range files {
		if files[i].sites, err = f.sitesOf(files[i].path); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(files, func(file linkedFile) bool { return file.sites != nil }) {
		return nil
	}
	if err := f.writeBuildID(files, make([]byte, size)); err != nil {
		return err
	}
	hash := sha256.New()
	for _, file := range files {
		err := read(file.path, func(content *io.SectionReader) error {
			sum, err := masked.Sum(content, file.sites, f.Prefixes)
			hash.Write(sum[:])
			return err
		})
		if err != nil {
			return err
		}
	}
	return f.writeBuildID(files, hash.Sum(nil)[:size])
}

// writeBuildID also keeps the files' links to their debug information good.
func (f *fixer) writeBuildID(files []linkedFile, id []byte) error {
	for _, file := range files {
		if err := f.overwrite(file.path, id, file.idOffset); err != nil {
			return err
		}
	}
	for _, file := range files {
		i := slices.IndexFunc(files, func(other linkedFile) bool {
			return other.path != file.path && filepath.Base(other.path) == file.debugName
		})
		if i < 0 {
			continue
		}
		checksum, err := f.lastingChecksum(files[i])
		if err != nil {
			return err
		}
		field := make([]byte, crc32.Size)
		file.order.PutUint32(field, checksum)
		if err := f.overwrite(file.path, field, file.checksumOffset); err != nil {
			return err
		}
	}
	return nil
}

// lastingChecksum returns 0 for a file that every install changes, as no checksum would be right.
func (f *fixer) lastingChecksum(file linkedFile) (uint32, error) {
	isMoved := func(site relocate.Site) bool { return f.Prefixes[site.Prefix()].Label != StageLabel }
	if file.sites != nil && slices.ContainsFunc(file.sites.Sites, isMoved) {
		return 0, nil
	}
	checksum := crc32.NewIEEE()
	err := read(file.path, func(content *io.SectionReader) error {
		_, err := io.Copy(checksum, content)
		return err
	})
	return checksum.Sum32(), err
}
