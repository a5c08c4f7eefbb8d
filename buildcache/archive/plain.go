package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"rcache/relocate"
)

// TarOptions tunes WriteTar.
type TarOptions struct {
	Scanner  *relocate.Scanner
	Progress func(bytes int64)

	// Header may change each member's header. It leaves the member out by returning false.
	Header func(*tar.Header) bool
	// Digests gives the members the digests and offsets that Pack would.
	Digests bool
}

type tarWriter struct {
	TarOptions
	found  packer
	stream *tar.Writer
	end    int64 // of the stream that Pack would have written so far
}

// WriteTar adds the tree in dir to a plain tar stream. The table that it returns has no frames.
func WriteTar(ctx context.Context, dir string, stream *tar.Writer, opts TarOptions) (*Packed, error) {
	t := &tarWriter{TarOptions: opts, stream: stream}
	t.found.packed = newPacked(&Table{})
	w := walker{top: dir, inodes: map[inode]twin{}}
	w.visit = func(m *Member, number int, path, twinPath string) error {
		t.found.packed.Table.Members = append(t.found.packed.Table.Members, m)
		if err := t.add(ctx, &source{Member: m, number: number, path: path, twinPath: twinPath}, filepath.Join(dir, path)); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, path), err)
		}
		return nil
	}
	return &t.found.packed, w.walk(ctx, "", 0)
}

func (t *tarWriter) add(ctx context.Context, s *source, path string) error {
	header := s.header()
	if t.Digests {
		var packed bytes.Buffer
		if err := tar.NewWriter(&packed).WriteHeader(header); err != nil {
			return err
		}
		s.Offset = t.end + int64(packed.Len())
		t.end = s.Offset + s.Size + -s.Size&(tarBlock-1)
	}
	if !t.Header(header) {
		return nil
	}
	if err := t.stream.WriteHeader(header); err != nil {
		return err
	}
	if s.Type != File {
		t.found.record(s, t.Scanner.Text(s.Target, relocate.Link), nil)
		return nil
	}
	var digest pieceHasher
	file, linkage, err := scanFile(path, s.Member, t.Scanner, func(piece []byte) error {
		if t.Digests {
			_, _ = digest.Write(piece)
		}
		if t.Progress != nil {
			t.Progress(int64(len(piece)))
		}
		if _, err := t.stream.Write(piece); err != nil {
			return err
		}
		return ctx.Err()
	})
	s.SHA256 = digest.sum()
	t.found.record(s, file, linkage)
	return err
}

func openFile(path string) (descriptor, error) {
	return openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NOFOLLOW, 0)
}
