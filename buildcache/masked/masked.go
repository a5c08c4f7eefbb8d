// Package masked reads a built package with its prefixes masked, so that builds
// under other hashes and in other homes can be compared. docs/format.md specifies the digest.
package masked

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"rcache/buildcache/archive"
	"rcache/internal/parallel"
	"rcache/relocate"
	"rcache/verify"
)

// A Prefix is a path that the sites of a plan refer to.
type Prefix struct {
	Path string

	// Label says what an install puts in the path's place. It is empty for a
	// path that stays as it is, which is not masked.
	Label string
}

// A Tree is a package as it was built, before any relocation.
type Tree struct {
	dir   string
	table *archive.Table
	masks map[int][]mask // by member

	plan     map[int]*relocate.File
	prefixes []Prefix
}

// A mask stands for a range of a file or of a link's target.
type mask struct {
	offset, length int64
	label          string
	keepsLength    bool // it lies in binary data
}

func (m mask) end() int64 { return m.offset + m.length }

// NewTree describes the files in dir. It reads the Table, Plan and Bytecode of packed, whose sites refer to prefixes.
func NewTree(dir string, packed *archive.Packed, prefixes []Prefix) *Tree {
	t := &Tree{dir: dir, table: packed.Table, masks: map[int][]mask{}, plan: packed.Plan, prefixes: prefixes}
	for number, file := range packed.Plan {
		t.masks[number] = masksOf(file, prefixes)
	}
	for number, stamp := range packed.SourceStamps() {
		label := "stamp"
		if packed.Bytecode[number].Current {
			label = "current stamp" // an install renews it
		}
		later := t.masks[number]
		if len(later) == 0 || later[0].offset >= stamp[1] {
			t.masks[number] = append([]mask{{stamp[0], stamp[1] - stamp[0], label, true}}, later...)
		}
	}
	return t
}

// masksOf puts into each label all else that decides what an install writes there.
func masksOf(file *relocate.File, prefixes []Prefix) []mask {
	if file == nil {
		return nil
	}
	var masks []mask
	for _, site := range file.Sites {
		prefix := prefixes[site.Prefix()]
		if prefix.Label == "" {
			continue
		}
		m := mask{offset: site.Offset(), length: file.Length(site, prefix.Path), label: prefix.Label}
		if encoding := file.Encodings[site.Offset()]; encoding != relocate.Plain {
			m.label += " in " + string(encoding)
		}
		if file.Kind == relocate.Binary {
			m.label += fmt.Sprintf(" of %d bytes", m.length)
			m.keepsLength = true
		}
		masks = append(masks, m)
	}
	return masks
}

// A Member is one name of a tree. Equal members install to the same thing.
type Member struct {
	Path string
	Type archive.Type
	Mode os.FileMode

	// SHA256 is that of a file's content, a link's target or the path of a hard link's twin.
	SHA256 [sha256.Size]byte
	// Size is that of a file without masks. Its digest alone could be that of the digests of a larger file's pieces.
	Size int64
	// Masked says that the digest is that of the masked form.
	Masked bool

	number int
}

// Members lists the tree in the order of its archive. It reads only the files that have a mask.
func (t *Tree) Members(ctx context.Context) ([]Member, error) {
	members := make([]Member, len(t.table.Members))
	var toRead []*Member
	for i, m := range t.table.Members {
		number := i + 1
		members[i] = Member{Path: t.table.Path(number), Type: m.Type, Mode: m.Mode, number: number}
		switch {
		case len(t.masks[number]) > 0:
			members[i].Masked = true
			toRead = append(toRead, &members[i])
		case m.Type == archive.File:
			members[i].SHA256 = m.SHA256
			members[i].Size = m.Size
		case m.Type == archive.Symlink:
			members[i].SHA256 = sha256.Sum256([]byte(m.Target))
		case m.Type == archive.HardLink:
			members[i].SHA256 = sha256.Sum256([]byte(t.table.Path(m.Twin)))
		}
	}
	err := parallel.ForEach(ctx, runtime.GOMAXPROCS(0), toRead, func(_ context.Context, m *Member) error {
		return t.read(m.number, func(content *io.SectionReader) (err error) {
			m.SHA256, err = sum(content, t.masks[m.number])
			return err
		})
	})
	return members, err
}

// Digest returns the content digest of the tree.
func (t *Tree) Digest(ctx context.Context) (verify.Digest, error) {
	members, err := t.Members(ctx)
	if err != nil {
		return verify.Digest{}, err
	}
	hasher := verify.NewHasher()
	for _, m := range members {
		fmt.Fprintf(hasher, "%d %o %t %d %x %s\x00", m.Type, uint32(m.Mode), m.Masked, m.Size, m.SHA256, m.Path)
	}
	return hasher.Digest(), nil
}

// Sum returns the masked digest of one file, which was scanned as file. That may be nil.
func Sum(content *io.SectionReader, file *relocate.File, prefixes []Prefix) ([sha256.Size]byte, error) {
	return sum(content, masksOf(file, prefixes))
}

// sum states where each mask is, so that no content can pass for one.
func sum(content *io.SectionReader, masks []mask) ([sha256.Size]byte, error) {
	hash := sha256.New()
	var done int64
	for _, m := range masks {
		fmt.Fprintf(hash, "%d %s\x00", m.offset-done, m.label)
		done = m.end()
	}
	hash.Write([]byte{0})
	err := copyUnmasked(hash, content, masks, func(mask) {})
	return [sha256.Size]byte(hash.Sum(nil)), err
}

// read hands use the content of a file, or the target of a link.
func (t *Tree) read(number int, use func(content *io.SectionReader) error) error {
	m := t.table.Members[number-1]
	if m.Type != archive.File {
		return use(io.NewSectionReader(strings.NewReader(m.Target), 0, int64(len(m.Target))))
	}
	file, err := os.Open(filepath.Join(t.dir, t.table.Path(number)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // only read
	if err := use(io.NewSectionReader(file, 0, m.Size)); err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}

// copyUnmasked writes to w what lies between the masks, and calls skipped at each.
func copyUnmasked(w io.Writer, content *io.SectionReader, masks []mask, skipped func(mask)) error {
	const largestBuffer = 64 << 10
	buffer := make([]byte, min(content.Size()+1, largestBuffer))
	copyRange := func(from, to int64) error {
		copied, err := io.CopyBuffer(w, io.NewSectionReader(content, from, to-from), buffer)
		if err == nil && copied != to-from {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	var done int64
	for _, m := range masks {
		if err := copyRange(done, m.offset); err != nil {
			return err
		}
		skipped(m)
		done = m.end()
	}
	return copyRange(done, content.Size())
}
