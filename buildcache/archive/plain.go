package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"path/filepath"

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
	*recorder
	stream *tar.Writer
	end    int64 // of the stream that Pack would have written so far
}

// WriteTar adds the tree in dir to a plain tar stream. The table that it returns has no frames.
func WriteTar(ctx context.Context, dir string, stream *tar.Writer, opts TarOptions) (*Packed, error) {
	table := &Table{}
	t := &tarWriter{TarOptions: opts, stream: stream, recorder: newRecorder(table)}
	err := walk(ctx, dir, func(s *source) error {
		table.Members = append(table.Members, s.Member)
		path := filepath.Join(dir, s.path)
		if err := t.add(ctx, s, path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return &t.packed, err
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
		t.record(s, scanTarget(s, t.Scanner))
		return nil
	}
	var digest pieceHasher
	err := scanFile(path, s, t.Scanner, func(piece []byte) error {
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
	if err != nil {
		return err
	}
	s.SHA256 = digest.sum()
	t.record(s, finishScan(s))
	return s.file.close()
}
