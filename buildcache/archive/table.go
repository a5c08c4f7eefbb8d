// Package archive packs a tree into a tar stream of independent zstd frames,
// and unpacks it, on all cores and with memory that does not grow with the
// size of files. docs/format.md specifies the stream and its [Table].
package archive

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

const (
	// pieceSize is the unit in which files are hashed and shared among frames.
	pieceSize = 1 << 20

	// largestFrame bounds what a reader allocates for one frame.
	largestFrame = 64 << 20
)

// A Table describes an archive. Whoever trusts the table can check each frame
// on its own.
type Table struct {
	Frames  []Frame
	Members []*Member
}

// A Frame is one zstd frame. Frames follow each other with nothing between.
type Frame struct {
	StoredSize, Size int64
	SHA256           [sha256.Size]byte // of the stored bytes
}

// needsMuchMemory reports whether the decoded frame is several times the usual size, as most long frames are.
func (f Frame) needsMuchMemory() bool { return f.Size > 3*frameSize }

// A Type is a kind of member.
type Type uint8

// The types of member.
const (
	Folder Type = iota
	File
	Symlink
	HardLink
)

// A Member is a name in the tree. Members are numbered from 1.
type Member struct {
	Type   Type
	Mode   fs.FileMode // permission bits
	Parent int         // the number of an earlier folder, or 0 for the top
	Name   string      // one path element

	Size   int64             // File
	Offset int64             // File: of the content, in the decoded stream
	SHA256 [sha256.Size]byte // File: of the content, or of the digests of its 1 MiB pieces
	Target string            // Symlink
	Twin   int               // HardLink: the number of an earlier file
}

// Path returns the path of a member, relative to the top.
func (t *Table) Path(number int) string {
	m := t.Members[number-1]
	if m.Parent == 0 {
		return m.Name
	}
	return t.Path(m.Parent) + "/" + m.Name
}

// ContentSize returns the total size of the files.
func (t *Table) ContentSize() (size int64) {
	for _, m := range t.Members {
		size += m.Size
	}
	return size
}

// StoredSize returns the size of the archive.
func (t *Table) StoredSize() (size int64) {
	for _, f := range t.Frames {
		size += f.StoredSize
	}
	return size
}

// Encode returns the table's stored form.
func (t *Table) Encode() []byte {
	out := make([]byte, 0, 64*len(t.Members))
	number := func(n int64) { out = binary.AppendUvarint(out, uint64(n)) }
	text := func(s string) { number(int64(len(s))); out = append(out, s...) }

	number(int64(len(t.Frames)))
	for _, f := range t.Frames {
		number(f.StoredSize)
		number(f.Size)
		out = append(out, f.SHA256[:]...)
	}
	number(int64(len(t.Members)))
	var contentEnd int64
	for _, m := range t.Members {
		number(int64(m.Type))
		number(int64(m.Parent))
		text(m.Name)
		number(int64(m.Mode))
		switch m.Type {
		case File:
			number(m.Size)
			number(m.Offset - contentEnd)
			out = append(out, m.SHA256[:]...)
			contentEnd = m.Offset + m.Size
		case Symlink:
			text(m.Target)
		case HardLink:
			number(int64(m.Twin))
		case Folder:
		}
	}
	return out
}

var errTruncated = errors.New("the member table is cut short or has a number out of range")

// A tableReader yields zeros after its first error.
type tableReader struct {
	data []byte
	text string // the same bytes, so that names need no allocation each
	at   int
	err  error
}

func (r *tableReader) number(limit int64) int64 {
	n, width := binary.Uvarint(r.data[r.at:])
	if r.err != nil || width <= 0 || n > uint64(limit) {
		r.err = errTruncated
		return 0
	}
	r.at += width
	return int64(n)
}

func (r *tableReader) take(n int64) string {
	if n > int64(len(r.text)-r.at) {
		r.err = errTruncated
		return ""
	}
	r.at += int(n)
	return r.text[r.at-int(n) : r.at]
}

// DecodeTable reads what Encode wrote, and refuses a table that could write
// outside the folder that it is unpacked in.
func DecodeTable(data []byte) (*Table, error) {
	const shortestFrame, shortestMember, largestFile, longestPath = 34, 5, 1 << 50, 4096
	r := &tableReader{data: data, text: string(data)}
	t := &Table{Frames: make([]Frame, r.number(int64(len(data)/shortestFrame)))}
	for i := range t.Frames {
		f := &t.Frames[i]
		f.StoredSize, f.Size = r.number(2*largestFrame), r.number(largestFrame)
		copy(f.SHA256[:], r.take(sha256.Size))
	}
	members := make([]Member, r.number(int64(len(data)/shortestMember)))
	t.Members = make([]*Member, len(members))
	var contentEnd int64
	for i := range members {
		m := &members[i]
		t.Members[i] = m
		m.Type = Type(r.number(int64(HardLink)))
		m.Parent = int(r.number(int64(i)))
		m.Name = r.take(r.number(longestPath))
		m.Mode = fs.FileMode(r.number(int64(fs.ModePerm)))
		switch m.Type {
		case File:
			m.Size = r.number(largestFile)
			m.Offset = contentEnd + r.number(largestFile)
			copy(m.SHA256[:], r.take(sha256.Size))
			contentEnd = m.Offset + m.Size
		case Symlink:
			m.Target = r.take(r.number(longestPath))
		case HardLink:
			m.Twin = int(r.number(int64(i)))
		case Folder:
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return t, t.check()
}

// check holds the table to the rules that make unpacking safe.
func (t *Table) check() error {
	var streamSize, contentEnd int64
	for _, f := range t.Frames {
		streamSize += f.Size
	}
	isEarlier := func(number, than int, kind Type) bool {
		return 0 < number && number < than && t.Members[number-1].Type == kind
	}
	for i, m := range t.Members {
		var fault string
		switch {
		case m.Name == "" || m.Name == "." || m.Name == ".." || strings.ContainsAny(m.Name, "/\x00"):
			fault = "would leave its folder"
		case m.Parent != 0 && !isEarlier(m.Parent, i+1, Folder):
			fault = "would be written through something that is not a folder"
		case m.Type == HardLink && !isEarlier(m.Twin, i+1, File):
			fault = "is a hard link to no file of the archive"
		case m.Type == File && (m.Offset < contentEnd || m.Size < 0 || m.Offset+m.Size > streamSize):
			fault = "lies outside the archive's data"
		}
		if fault != "" {
			return fmt.Errorf("archive member %q %s", m.Name, fault)
		}
		if m.Type == File {
			contentEnd = m.Offset + m.Size
		}
	}
	return nil
}
