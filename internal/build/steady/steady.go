// Package steady takes out of a freshly installed package what its tools have
// derived from the time, the user or the prefixes. docs/reproducible.md lists it.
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
	"rcache/relocate"
)

// A fixer goes through one package.
type fixer struct {
	top      string
	start    time.Time
	prefixes []masked.Prefix
	scanner  *relocate.Scanner

	byBuildID map[string][]buildID
	records   []string
	// filesDebugByID says that the package has a folder in which files are named for their build ids.
	filesDebugByID bool
}

// Tree changes the files under top in place. Their build began at start, and could name the prefixes.
func Tree(top string, start time.Time, prefixes []masked.Prefix) error {
	paths := make([]relocate.Prefix, len(prefixes))
	for i, prefix := range prefixes {
		paths[i] = relocate.Prefix{Path: prefix.Path, Unique: true}
	}
	scanner, err := relocate.NewScanner(paths)
	if err != nil {
		return err
	}
	f := &fixer{top: top, start: start, prefixes: prefixes, scanner: scanner, byBuildID: map[string][]buildID{}}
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
		f.filesDebugByID = true
	}
	if !entry.Type().IsRegular() {
		return nil
	}
	if strings.HasSuffix(path, ".dist-info/RECORD") {
		f.records = append(f.records, path)
	}
	return read(path, func(content *io.SectionReader) error {
		head := make([]byte, gzipHeaderSize)
		_, _ = content.ReadAt(head, 0) // a shorter file is of none of these kinds
		switch {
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
