// Package steady takes out of a freshly installed package what its tools have
// derived from the time, the user or the prefixes. docs/reuse.md lists it.
package steady

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rcache/buildcache/masked"
	"rcache/internal/disk"
	"rcache/relocate"
)

// A Build is what has installed a package.
type Build struct {
	Start    time.Time
	Prefixes []masked.Prefix // the paths that it could name
	// HasCompiler is false if all programs came ready-made, and so have the build ids that their makers know.
	HasCompiler bool
}

// StageLabel is the label of a prefix that no install changes.
const StageLabel = "stage"

// A fixer goes through one package.
type fixer struct {
	Build
	scanner *relocate.Scanner

	byBuildID map[string][]linkedFile
	records   []string
	changed   map[string]bool // by path
	// namesBuildIDs says that the package refers to files by their build ids, which must then stay.
	namesBuildIDs bool
}

// Tree changes the files under top in place.
func Tree(top string, build Build) error {
	paths := make([]relocate.Prefix, len(build.Prefixes))
	for i, prefix := range build.Prefixes {
		paths[i] = relocate.Prefix{Path: prefix.Path, Unique: true}
	}
	scanner, err := relocate.NewScanner(paths)
	if err != nil {
		return err
	}
	f := &fixer{Build: build, scanner: scanner, byBuildID: map[string][]linkedFile{}, changed: map[string]bool{}}
	if err := renamePrompt(top); err != nil {
		return err
	}
	if err := filepath.WalkDir(top, f.visit); err != nil {
		return err
	}
	if err := f.renewBuildIDs(); err != nil {
		return err
	}
	for _, record := range f.records {
		if err := f.dropStaleDigests(record); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixer) visit(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if entry.Name() == ".build-id" {
		f.namesBuildIDs = true
	}
	if !entry.Type().IsRegular() {
		return nil
	}
	if strings.HasSuffix(path, ".dist-info/RECORD") {
		f.records = append(f.records, path)
	}
	return read(path, func(content *io.SectionReader) error {
		head := make([]byte, gzipHeaderSize)
		length, _ := content.ReadAt(head, 0)
		switch {
		case length < len(head): // it is too short to be of any of these kinds
		case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
			f.noteBuildID(path, content)
		case bytes.HasPrefix(head, []byte(archiveMagic)):
			return f.clearArchiveStamps(path, content)
		case bytes.HasPrefix(head, []byte(gzipMagic)):
			return f.clearGzipTime(path, head)
		}
		return nil
	})
}

func (f *fixer) overwrite(path string, data []byte, offset int64) error {
	f.changed[path] = true
	return disk.Overwrite(path, data, offset)
}

func read(path string, use func(content *io.SectionReader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // only read
	info, err := file.Stat()
	if err == nil {
		err = use(io.NewSectionReader(file, 0, info.Size()))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// sitesOf returns nil for a file that names no prefix.
func (f *fixer) sitesOf(path string) (sites *relocate.File, err error) {
	err = read(path, func(content *io.SectionReader) error {
		sites, err = f.scanner.File(content)
		return err
	})
	return sites, err
}
