package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"rcache/relocate"
)

const (
	frameSize = 4 << 20
	tarBlock  = 512
)

var (
	errSpecialFile = errors.New("a socket, pipe or device cannot be packed; remove it from the tree")
	errChanged     = errors.New("the file changed while it was being packed")
)

// PackOptions tunes Pack. Nothing in it changes the archive's bytes.
type PackOptions struct {
	Scanner  *relocate.Scanner // finds prefixes while the files are read
	Jobs     int               // 0 means all cores, up to 16
	Progress func(bytes int64) // is told of content as it is packed, from one goroutine
}

// A source is a member on its way into the archive.
type source struct {
	*Member
	number         int
	path, twinPath string
	privileges     []Privilege

	open    sync.Once
	openErr error
	file    descriptor
	scan    *relocate.Scan
	digests []byte       // of the pieces, if there are several
	pending atomic.Int64 // pieces not yet read
}

// A packFrame is the work for one frame, and then its result.
type packFrame struct {
	pieces []piece
	index  int
	last   bool
	stored *bytes.Buffer
	frame  Frame
	done   chan struct{}
}

type packer struct {
	PackOptions
	dir string
	top descriptor

	*recorder

	openMu sync.Mutex
	opened map[*source]struct{}
}

// Pack writes the tree in dir to w. The same tree gives the same bytes.
func Pack(ctx context.Context, dir string, w io.Writer, opts PackOptions) (*Packed, error) {
	top, err := openFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	p := &packer{PackOptions: opts, dir: dir, top: top, recorder: newRecorder(&Table{}), opened: map[*source]struct{}{}}
	defer p.closeFiles()

	// A frame takes its output buffer before it is queued, so the oldest
	// frame never waits for one, and the buffers bound the memory.
	workers := min(workerCount(opts.Jobs), mostEncoders)
	buffers := make(chan *bytes.Buffer, 2*workers+1)
	for range cap(buffers) {
		buffers <- &bytes.Buffer{}
	}
	work := make(chan *packFrame, cap(buffers))
	inOrder := make(chan *packFrame, cap(buffers))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(work)
		defer close(inOrder)
		p.packed.Table.Members, err = p.cut(ctx, func(f *packFrame) error {
			select {
			case f.stored = <-buffers:
				inOrder <- f
				work <- f
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		return err
	})
	for range workers {
		group.Go(func() error { return p.encodeFrames(work) })
	}
	group.Go(func() error { return p.writeFrames(ctx, w, inOrder, buffers) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	p.packed.markCurrentBytecode(dir)
	return &p.packed, nil
}

// cut walks the tree and shares it among frames, by sizes alone.
func (p *packer) cut(ctx context.Context, emit func(*packFrame) error) ([]*Member, error) {
	var members []*Member
	frame := &packFrame{done: make(chan struct{})}
	var filled int64
	visit := func(src *source) error {
		members = append(members, src.Member)
		for index := range src.split() {
			if filled >= frameSize {
				if err := emit(frame); err != nil {
					return err
				}
				frame = &packFrame{index: frame.index + 1, done: make(chan struct{})}
				filled = 0
			}
			next := piece{src, index}
			_, size := next.extent()
			frame.pieces = append(frame.pieces, next)
			filled += size
			if index == 0 {
				filled += tarBlock + int64(len(src.path))
			}
		}
		return nil
	}
	if err := walk(ctx, p.dir, visit); err != nil {
		return nil, err
	}
	frame.last = true
	return members, emit(frame)
}

func (p *packer) encodeFrames(work <-chan *packFrame) error {
	var raw bytes.Buffer
	for f := range work {
		raw.Reset()
		raw.Grow(f.estimate())
		for _, piece := range f.pieces {
			if err := p.appendPiece(&raw, piece); err != nil {
				return fmt.Errorf("%s: %w", filepath.Join(p.dir, piece.path), err)
			}
		}
		if f.last {
			raw.Write(make([]byte, 2*tarBlock))
		}
		f.stored.Reset()
		f.stored.Grow(raw.Len() / 2)
		stored := encodeFrame(f.index, raw.Bytes(), f.stored.AvailableBuffer())
		f.stored = bytes.NewBuffer(stored)
		f.frame = Frame{StoredSize: int64(len(stored)), Size: int64(raw.Len()), SHA256: sha256.Sum256(stored)}
		close(f.done)
	}
	return nil
}

// estimate returns about the frame's decoded size.
func (f *packFrame) estimate() int {
	if !f.last {
		return frameSize + 2*pieceSize
	}
	total := 0
	for _, piece := range f.pieces {
		_, size := piece.extent()
		total += int(size) + 2*tarBlock
	}
	return total + 2*tarBlock
}

// appendPiece leaves a file's Offset relative to the frame; writeFrames makes it absolute.
func (p *packer) appendPiece(raw *bytes.Buffer, piece piece) error {
	if piece.index == 0 {
		if err := tar.NewWriter(raw).WriteHeader(piece.header()); err != nil {
			return err
		}
	}
	if piece.Type != File {
		p.record(piece.source, scanTarget(piece.source, p.Scanner))
		return nil
	}
	if piece.index == 0 {
		piece.Offset = int64(raw.Len())
	}
	offset, size := piece.extent()
	raw.Grow(int(size))
	content := raw.AvailableBuffer()[:size]
	if err := p.read(piece, content, offset); err != nil {
		return err
	}
	raw.Write(content) // already in place, so nothing moves
	var padding [tarBlock]byte
	raw.Write(padding[:-size&(tarBlock-1)])
	return nil
}

func (s *source) header() *tar.Header {
	h := &tar.Header{Name: s.path, Mode: int64(s.Mode), ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
	switch s.Type {
	case Folder:
		h.Typeflag, h.Name = tar.TypeDir, s.path+"/"
	case File:
		h.Typeflag, h.Size = tar.TypeReg, s.Size
	case Symlink:
		h.Typeflag, h.Linkname = tar.TypeSymlink, s.Target
	case HardLink:
		h.Typeflag, h.Linkname = tar.TypeLink, s.twinPath
	}
	return h
}

// read fills content with one piece, and hashes and scans it.
func (p *packer) read(piece piece, content []byte, offset int64) error {
	s := piece.source
	s.open.Do(func() { s.openErr = p.openSource(s, content) })
	if s.openErr != nil {
		return s.openErr
	}
	if err := s.readAndScan(content, offset); err != nil {
		return err
	}
	if !piece.hash(content) {
		return nil
	}
	p.record(s, finishScan(s))
	p.openMu.Lock()
	delete(p.opened, s)
	p.openMu.Unlock()
	return s.file.close()
}

// readAndScan fills part from the source's open file.
func (s *source) readAndScan(part []byte, offset int64) error {
	_, err := s.file.ReadAt(part, offset)
	if errors.Is(err, io.EOF) {
		return errChanged
	}
	if err != nil {
		return err
	}
	return s.scan.Add(part, offset)
}

// openSource takes the buffer that the first piece to be read will fill.
func (p *packer) openSource(s *source, buffer []byte) (err error) {
	if s.file, err = openAt(p.top, s.path, unix.O_RDONLY|unix.O_NOFOLLOW, 0); err != nil {
		return err
	}
	var content io.ReaderAt = s.file
	if s.Size <= pieceSize {
		content = bytes.NewReader(buffer) // so the scan need not read any of it again
	}
	s.scan = p.Scanner.Start(content, s.Size, s.Mode&0o111 != 0)
	p.openMu.Lock()
	defer p.openMu.Unlock()
	p.opened[s] = struct{}{}
	return nil
}

// closeFiles closes the top, and the files that a failure left open.
func (p *packer) closeFiles() {
	for s := range p.opened {
		_ = s.file.close()
	}
	_ = p.top.close()
}

func (p *packer) writeFrames(
	ctx context.Context, w io.Writer, inOrder <-chan *packFrame, buffers chan<- *bytes.Buffer,
) error {
	var start int64
	for f := range inOrder {
		select {
		case <-f.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := w.Write(f.stored.Bytes()); err != nil {
			return err
		}
		buffers <- f.stored
		var content int64
		for _, piece := range f.pieces {
			if piece.index == 0 && piece.Type == File {
				piece.Offset += start
			}
			_, size := piece.extent()
			content += size
		}
		start += f.frame.Size
		p.packed.Table.Frames = append(p.packed.Table.Frames, f.frame)
		if p.Progress != nil {
			p.Progress(content)
		}
	}
	return nil
}
