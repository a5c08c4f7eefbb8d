package archive

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"rcache/relocate"
)

// bytecodeFolder is where Python 3 keeps what it compiles from the sources beside that folder.
const bytecodeFolder = "__pycache__"

// bytecodeHeaderSize is that of Python 3.7 and later (PEP 552). Earlier headers are shorter.
const bytecodeHeaderSize = 16

// The layout of that header: a version, flags, and then the source's time and size or its hash.
const (
	flagsField, timeField = 4, 8

	byTime, byCheckedHash = 0, 3 // the flags

	firstWithFlags, firstOfPython2 = 3392, 62000 // versions
)

// Bytecode describes a file that Python has compiled.
type Bytecode struct {
	Header []byte `json:"header"`

	// Current says that the header has the time and the size of a source that an install does not
	// change. With the time that the install gives that source, the file is still good.
	Current bool `json:"current,omitempty"`
}

// headerAt returns the header for a tree whose files have the given time.
func (b Bytecode) headerAt(modTime time.Time) []byte {
	if !b.Current || len(b.Header) != bytecodeHeaderSize {
		return b.Header
	}
	header := bytes.Clone(b.Header)
	binary.LittleEndian.PutUint32(header[timeField:], uint32(modTime.Unix()))
	return header
}

// Stamp adds to a file's edits the one that keeps current bytecode so, in a tree whose files have the
// given time. Otherwise Python would write the file again, or in a read-only tree compile at each import.
func (b Bytecode) Stamp(edits relocate.Edits, modTime time.Time) relocate.Edits {
	stamped := b.headerAt(modTime)
	if bytes.Equal(stamped, b.Header) || len(edits) > 0 && edits[0].Offset < bytecodeHeaderSize {
		return edits
	}
	stamp := relocate.Edit{Length: bytecodeHeaderSize, Text: string(stamped), Old: string(b.Header)}
	return slices.Concat(relocate.Edits{stamp}, edits)
}

// markCurrentBytecode compares the bytecode of the tree in dir with its sources.
func (p *Packed) markCurrentBytecode(dir string) {
	sources := sync.OnceValue(p.Table.listPythonSources)
	for number, b := range p.Bytecode {
		if !b.hasFlags() || word(b.Header, flagsField) != byTime {
			continue
		}
		path := sourceOf(p.Table.Path(number))
		source := sources()[path]
		if source == 0 || p.Table.Members[source-1].Type != File || p.Plan[source] != nil {
			continue
		}
		info, err := os.Stat(filepath.Join(dir, path))
		b.Current = err == nil && fitsSource(b.Header[timeField:], info)
		p.Bytecode[number] = b
	}
}

// StaleBytecode returns the members that Python may write anew once they are installed, as they do not fit
// their sources. known is what Pack found. The first release kept none of that, and left all bytecode stale.
func (t *Table) StaleBytecode(known map[int]Bytecode, plan map[int]*relocate.File) (members []int) {
	sources := sync.OnceValue(t.listPythonSources)
	for i, m := range t.Members {
		b := known[i+1]
		if m.Type != File || !isBytecodeName(m.Name) || b.Current {
			continue
		}
		source := sources()[sourceOf(t.Path(i+1))]
		isByHash := len(b.Header) == bytecodeHeaderSize && b.hasFlags() && word(b.Header, flagsField) != byTime
		if source != 0 && (!isByHash || plan[source] != nil) {
			members = append(members, i+1)
		}
	}
	return members
}

func (b Bytecode) hasFlags() bool {
	version := binary.LittleEndian.Uint16(b.Header)
	return firstWithFlags <= version && version < firstOfPython2
}

func word(header []byte, offset int) uint32 { return binary.LittleEndian.Uint32(header[offset:]) }

// fitsSource takes a header from its time on.
func fitsSource(stamp []byte, source fs.FileInfo) bool {
	return word(stamp, 0) == uint32(source.ModTime().Unix()) && word(stamp, 4) == uint32(source.Size())
}

func isBytecodeName(name string) bool {
	return strings.HasSuffix(name, ".pyc") || strings.HasSuffix(name, ".pyo")
}

// readBytecodeHeader returns nil for a file that is not bytecode.
func readBytecodeHeader(file descriptor) []byte {
	header := make([]byte, bytecodeHeaderSize)
	_, err := file.ReadAt(header, 0)
	if err != nil || string(header[2:4]) != "\r\n" {
		return nil
	}
	return header
}

// sourceOf returns the path of the source from which Python writes bytecode to a path, or "".
func sourceOf(bytecode string) string {
	if !isBytecodeName(bytecode) {
		return ""
	}
	folder, name := path.Split(bytecode)
	if path.Base(folder) != bytecodeFolder {
		return bytecode[:len(bytecode)-1] // Python 2 writes beside the source
	}
	for _, tag := range []string{".cpython-", ".pypy"} {
		if module, _, found := strings.Cut(name, tag); found {
			return path.Join(folder, "..", module+".py")
		}
	}
	return ""
}

// isPythonsWork reports whether the file at a path is bytecode as Python would write it for one of
// the package's sources, in place of a file with the header packed, or of none. Only a compiler
// could tell whether the code in it is right.
func (c *checker) isPythonsWork(path string, packed []byte) bool {
	source := sourceOf(path)
	if source == "" || c.pythonSources()[source] == 0 {
		return false
	}
	sourceInfo, err := os.Stat(filepath.Join(c.dir, source))
	if err != nil {
		return false
	}
	file, err := openForCheck(filepath.Join(c.dir, path))
	if err != nil {
		return false
	}
	defer func() { _ = file.close() }()
	header := readBytecodeHeader(file)
	// Python writes a file again only because its header does not fit the source.
	if header == nil || bytes.Equal(header, packed) {
		return false
	}

	version := binary.LittleEndian.Uint16(header)
	switch {
	case version >= firstOfPython2:
		return word(header, 4) == uint32(sourceInfo.ModTime().Unix())
	case version < firstWithFlags:
		return fitsSource(header[4:], sourceInfo)
	case packed != nil && !bytes.HasPrefix(packed, header[:timeField]):
		return false // Python keeps the way in which a file is checked
	case word(header, flagsField) == byTime:
		return fitsSource(header[timeField:], sourceInfo)
	}
	return word(header, flagsField) == byCheckedHash
}

// listPythonSources returns their numbers by path.
func (t *Table) listPythonSources() map[string]int {
	sources := map[string]int{}
	for i, m := range t.Members {
		if strings.HasSuffix(m.Name, ".py") {
			sources[t.Path(i+1)] = i + 1
		}
	}
	return sources
}
