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

const tarBlock = 512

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
	pieces cutting
	index  int
	last   bool
	stored *bytes.Buffer
	spares chan *bytes.Buffer // where stored came from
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
	defer p.packed.Table.forgetLongFrames()

	// A frame takes its output buffer before it is queued, so the oldest
	// frame never waits for one, and the buffers bound the memory.
	workers := min(workerCount(opts.Jobs), mostEncoders)
	shortBuffers := newBuffers(2*workers + 1)
	longBuffers := newBuffers(min(workers, longFramesAtOnce()))
	work := make(chan *packFrame, cap(shortBuffers)+cap(longBuffers))
	inOrder := make(chan *packFrame, cap(work))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(work)
		defer close(inOrder)
		index := 0
		p.packed.Table.Members, err = cut(ctx, dir, top, func(pieces cutting, isLast bool) error {
			f := &packFrame{pieces: pieces, index: index, last: isLast, spares: shortBuffers, done: make(chan struct{})}
			index++
			if isLong(pieces.contentSize()) {
				f.spares = longBuffers
			}
			select {
			case f.stored = <-f.spares:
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
		group.Go(func() error { return p.encodeFrames(ctx, work) })
	}
	group.Go(func() error { return p.writeFrames(ctx, w, inOrder) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	p.packed.markCurrentBytecode(dir)
	return &p.packed, nil
}

func newBuffers(count int) chan *bytes.Buffer {
	buffers := make(chan *bytes.Buffer, count)
	for range count {
		buffers <- &bytes.Buffer{}
	}
	return buffers
}

func (p *packer) encodeFrames(ctx context.Context, work <-chan *packFrame) error {
	var raw bytes.Buffer
	for f := range work {
		raw.Reset()
		f.stored.Reset()
		var err error
		if isLong(f.pieces.contentSize()) {
			err = p.encodeLong(ctx, f, &raw)
		} else {
			err = p.encodeShort(f, &raw)
		}
		if err != nil {
			return err
		}
		f.frame.StoredSize = int64(f.stored.Len())
		f.frame.SHA256 = sha256.Sum256(f.stored.Bytes())
		close(f.done)
	}
	return nil
}

func (p *packer) encodeShort(f *packFrame, raw *bytes.Buffer) error {
	raw.Grow(f.estimate())
	for _, piece := range f.pieces {
		if err := p.appendPiece(raw, piece, 0); err != nil {
			return err
		}
	}
	raw.Write(f.trailer())
	f.frame.Size = int64(raw.Len())
	f.reserve(f.estimate())
	f.stored = bytes.NewBuffer(encodeShortFrame(f.index, raw.Bytes(), f.stored.AvailableBuffer()))
	return nil
}

// encodeLong hands on one piece at a time, as the encoder keeps its own copy of the whole frame.
func (p *packer) encodeLong(ctx context.Context, f *packFrame, raw *bytes.Buffer) error {
	f.reserve(longFrameSize)
	return encodeLongFrame(ctx, f.stored, func(encoder io.Writer) error {
		for i, piece := range f.pieces {
			if err := p.appendPiece(raw, piece, f.frame.Size); err != nil {
				return err
			}
			if i == len(f.pieces)-1 {
				raw.Write(f.trailer())
			}
			f.frame.Size += int64(raw.Len())
			if _, err := raw.WriteTo(encoder); err != nil {
				return err
			}
		}
		return nil
	})
}

// reserve makes room for the stored frame. What is never filled is never touched, unlike with Grow.
func (f *packFrame) reserve(size int) {
	if f.stored.Cap() < size {
		f.stored = bytes.NewBuffer(make([]byte, 0, size))
	}
}

// trailer returns the empty blocks that end a tar stream, if the frame is the last.
func (f *packFrame) trailer() []byte {
	if !f.last {
		return nil
	}
	return make([]byte, 2*tarBlock)
}

// estimate returns about the frame's decoded size.
func (f *packFrame) estimate() int {
	if !f.last {
		return frameSize + 2*pieceSize
	}
	return int(f.pieces.contentSize()) + (len(f.pieces)+1)*2*tarBlock
}

// appendPiece takes the place in the frame where raw starts. It leaves a
// file's Offset relative to the frame; writeFrames makes it absolute.
func (p *packer) appendPiece(raw *bytes.Buffer, piece piece, rawAt int64) error {
	if piece.index == 0 {
		if err := tar.NewWriter(raw).WriteHeader(piece.header()); err != nil {
			return p.failure(piece, err)
		}
	}
	if piece.Type != File {
		p.record(piece.source, scanTarget(piece.source, p.Scanner))
		return nil
	}
	if piece.index == 0 {
		piece.Offset = rawAt + int64(raw.Len())
	}
	offset, size := piece.extent()
	raw.Grow(int(size))
	content := raw.AvailableBuffer()[:size]
	if err := p.read(piece, content, offset); err != nil {
		return p.failure(piece, err)
	}
	raw.Write(content) // already in place, so nothing moves
	var padding [tarBlock]byte
	raw.Write(padding[:-size&(tarBlock-1)])
	return nil
}

func (p *packer) failure(piece piece, err error) error {
	return fmt.Errorf("%s: %w", filepath.Join(p.dir, piece.path), err)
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
	if err := s.file.readUnchanged(part, offset); err != nil {
		return err
	}
	return s.scan.Add(part, offset)
}

// readUnchanged fills part from a file that was long enough when it was listed.
func (d descriptor) readUnchanged(part []byte, offset int64) error {
	_, err := d.ReadAt(part, offset)
	if errors.Is(err, io.EOF) {
		return errChanged
	}
	return err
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

func (p *packer) writeFrames(ctx context.Context, w io.Writer, inOrder <-chan *packFrame) error {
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
		f.spares <- f.stored
		for _, piece := range f.pieces {
			if piece.index == 0 && piece.Type == File {
				piece.Offset += start
			}
		}
		start += f.frame.Size
		p.packed.Table.Frames = append(p.packed.Table.Frames, f.frame)
		if p.Progress != nil {
			p.Progress(f.pieces.contentSize())
		}
	}
	return nil
}
