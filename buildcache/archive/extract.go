package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// ExtractOptions tunes Extract.
type ExtractOptions struct {
	// Marker is the path of a file that the wanted folder holds. The folders above that one are dropped.
	Marker  string
	ModTime time.Time // given to every file
	Jobs    int       // 0 means all cores
}

// An extractor writes a tar stream. As in a tree, links are made last, so no write passes through one.
type extractor struct {
	top     descriptor
	times   [2]unix.Timespec
	sources []*source
	byPath  map[string]*source

	filling *batch
	free    chan *batch
	work    chan *batch
}

// A batch is the content of some pieces, end to end.
type batch struct {
	pieces  []piece
	content []byte
}

// Extract fills the empty folder dir from a plain tar stream, which has no
// table and may come from any program. Nothing outside dir is touched.
func Extract(ctx context.Context, stream io.Reader, dir string, opts ExtractOptions) (*Extracted, error) {
	// Which folder is wanted is known only at the end of the stream.
	whole, err := os.MkdirTemp(dir, ".extract-")
	if err != nil {
		return nil, err
	}
	x := &extractor{byPath: map[string]*source{}}
	x.times = [2]unix.Timespec{{Sec: opts.ModTime.Unix()}, {Sec: opts.ModTime.Unix()}}
	if x.top, err = openFolder(whole); err != nil {
		return nil, fmt.Errorf("%s: %w", whole, err)
	}
	defer x.closeFiles()
	if err := x.writeFiles(ctx, tar.NewReader(stream), workerCount(opts.Jobs)); err != nil {
		return nil, err
	}
	out, wanted, err := x.below(opts.Marker)
	if err != nil {
		return nil, &DataError{err}
	}
	if err := x.makeLinks(out); err != nil {
		return nil, err
	}
	for _, m := range out.table.Members {
		if m.Parent == 0 {
			if err := os.Rename(filepath.Join(whole, wanted, m.Name), filepath.Join(dir, m.Name)); err != nil {
				return nil, err
			}
		}
	}
	out.dir = dir
	out.opts = opts
	return out, os.RemoveAll(whole)
}

func (x *extractor) writeFiles(ctx context.Context, stream *tar.Reader, workers int) error {
	x.free = make(chan *batch, 2*workers+1)
	x.work = make(chan *batch, 2*workers+1)
	for range cap(x.free) {
		x.free <- &batch{}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(x.work)
		return x.read(ctx, stream)
	})
	for range workers {
		group.Go(x.writeBatches)
	}
	return group.Wait()
}

func (x *extractor) read(ctx context.Context, stream *tar.Reader) error {
	x.filling = <-x.free
	for {
		header, err := stream.Next()
		if errors.Is(err, io.EOF) {
			x.work <- x.filling
			return nil
		}
		if err != nil {
			return &DataError{err}
		}
		s, err := x.add(header)
		if err == nil && s != nil && s.Type == File {
			err = x.readContent(ctx, stream, s)
		}
		if err != nil {
			return err
		}
	}
}

func badMember(name, fault string) error {
	return &DataError{fmt.Errorf("archive member %q %s", name, fault)}
}

// add returns no member for a header that needs none.
func (x *extractor) add(header *tar.Header) (*source, error) {
	name := memberPath(header.Name)
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader, header.Typeflag == tar.TypeDir && name == ".":
		return nil, nil
	case name == "." || !fs.ValidPath(strings.ToValidUTF8(name, "?")):
		return nil, badMember(header.Name, "would leave its folder")
	}
	m := &Member{Mode: fs.FileMode(header.Mode)&fs.ModePerm | 0o600}
	twinPath := ""
	switch header.Typeflag {
	case tar.TypeDir:
		m.Type = Folder
	case tar.TypeReg, tar.TypeGNUSparse:
		m.Type, m.Size = File, header.Size
	case tar.TypeSymlink:
		m.Type, m.Target = Symlink, header.Linkname
	case tar.TypeLink:
		twinPath = memberPath(header.Linkname)
		twin := x.byPath[twinPath]
		if twin == nil || twin.Type != File {
			return nil, badMember(header.Name, "is a hard link to no file of the archive")
		}
		m.Type, m.Mode = HardLink, twin.Mode
	default:
		return nil, badMember(header.Name, "is a socket, pipe or device")
	}
	s, err := x.place(name, m)
	if err != nil {
		return nil, err
	}
	s.twinPath = twinPath
	mode := uint32(header.Mode) &^ unix.S_IFMT
	if m.Type == Folder {
		mode &^= unix.S_ISGID // as a rule it was inherited
	}
	s.privileges = privilegesOf(mode, 0)
	return s, nil
}

func memberPath(name string) string {
	return cmp.Or(strings.TrimSuffix(strings.TrimPrefix(name, "./"), "/"), ".")
}

// place notes a member, and makes the folders that lead to it.
func (x *extractor) place(name string, m *Member) (*source, error) {
	if known := x.byPath[name]; known != nil {
		if known.Type != Folder || m.Type != Folder {
			return nil, badMember(name, "occurs twice")
		}
		return known, nil
	}
	if len(name) >= unix.PathMax {
		return nil, badMember(name[:80], "has too long a path")
	}
	if folder := path.Dir(name); folder != "." {
		if parent := x.byPath[folder]; parent == nil {
			if _, err := x.place(folder, &Member{Type: Folder, Mode: 0o755}); err != nil {
				return nil, err
			}
		} else if parent.Type != Folder {
			return nil, badMember(name, "would be written through something that is not a folder")
		}
	}
	m.Name = path.Base(name)
	s := &source{Member: m, path: name}
	x.sources = append(x.sources, s)
	x.byPath[name] = s
	if m.Type == Folder {
		m.Mode |= 0o700
		return s, writeError(name, unix.Mkdirat(int(x.top), name, uint32(m.Mode)))
	}
	return s, nil
}

func writeError(name string, err error) error {
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

func (x *extractor) readContent(ctx context.Context, stream io.Reader, s *source) error {
	const mostPieces, largestFile = 256, 1 << 40
	if s.Size > largestFile {
		return badMember(s.path, "claims to be over 1 TiB")
	}
	for index := range s.split() {
		next := piece{s, index}
		_, size := next.extent()
		if len(x.filling.content)+int(size) > pieceSize || len(x.filling.pieces) == mostPieces {
			x.work <- x.filling
			select {
			case x.filling = <-x.free:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		b := x.filling
		if b.content == nil {
			b.content = make([]byte, 0, pieceSize)
		}
		start := len(b.content)
		b.pieces = append(b.pieces, next)
		b.content = b.content[:start+int(size)]
		if _, err := io.ReadFull(stream, b.content[start:]); err != nil {
			return &DataError{err}
		}
	}
	return nil
}

func (x *extractor) writeBatches() error {
	for b := range x.work {
		content := b.content
		for _, p := range b.pieces {
			_, size := p.extent()
			if err := x.write(p, content[:size]); err != nil {
				return writeError(p.path, err)
			}
			content = content[size:]
		}
		b.pieces, b.content = b.pieces[:0], b.content[:0]
		x.free <- b
	}
	return nil
}

// write stores and hashes one piece.
func (x *extractor) write(p piece, content []byte) error {
	defer takeTurn()()
	p.open.Do(func() {
		p.file, p.openErr = openAt(x.top, p.path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, uint32(p.Mode))
	})
	if p.openErr != nil {
		return p.openErr
	}
	offset, _ := p.extent()
	if _, err := p.file.WriteAt(content, offset); err != nil {
		return err
	}
	if !p.hash(content) {
		return nil
	}
	return errors.Join(p.file.setTimes(&x.times), p.file.close())
}

// below describes what is in the highest folder that holds marker, and returns that folder's path.
func (x *extractor) below(marker string) (*Extracted, string, error) {
	wanted := ""
	for _, s := range x.sources {
		folder, found := strings.CutSuffix(s.path, "/"+marker)
		if found && s.Type == File && (wanted == "" || len(folder) < len(wanted)) {
			wanted = folder
		}
	}
	if wanted == "" {
		return nil, "", fmt.Errorf("no folder of the archive holds %s", marker)
	}
	out := &Extracted{table: &Table{}, numbers: map[string]int{}, Privileges: map[string][]Privilege{}}
	for _, s := range x.sources {
		name, inside := strings.CutPrefix(s.path, wanted+"/")
		if !inside {
			if !strings.HasPrefix(wanted+"/", s.path+"/") {
				return nil, "", fmt.Errorf("archive member %q lies outside %s", s.path, wanted)
			}
			continue
		}
		s.Parent = out.numbers[path.Dir(name)]
		s.Twin = out.numbers[strings.TrimPrefix(s.twinPath, wanted+"/")]
		out.table.Members = append(out.table.Members, s.Member)
		s.number = len(out.table.Members)
		out.numbers[name] = s.number
		if s.privileges != nil {
			out.Privileges[name] = s.privileges
		}
	}
	return out, wanted, nil
}

func (x *extractor) makeLinks(out *Extracted) error {
	for _, s := range x.sources {
		var err error
		switch s.Type {
		case Symlink:
			err = unix.Symlinkat(s.Target, int(x.top), s.path)
		case HardLink:
			var copied bool
			copied, err = linkOrCopy(x.top, s.twinPath, s.path)
			if copied {
				out.copies = append(out.copies, s.number)
			}
		case Folder, File:
		}
		if err != nil {
			return writeError(s.path, err)
		}
	}
	return nil
}

// closeFiles closes the top, and the files that a failure left open.
func (x *extractor) closeFiles() {
	for _, s := range x.sources {
		if s.pending.Load() > 0 && s.file > 0 {
			_ = s.file.close()
		}
	}
	_ = x.top.close()
}
