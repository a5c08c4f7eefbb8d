package cache

import (
	"context"
	"errors"
	"io"
)

// A server may take long to store an upload above this size.
const largeUpload = 1 << 20

var errShortSource = errors.New("the data ended before its stated size")

// source reads a part of what Put was given. It stops with the context, and
// turns an early end into an error that no uploader takes for the real end.
type source struct {
	ctx  context.Context
	part *io.SectionReader
	left int64
}

func newSource(ctx context.Context, src io.ReaderAt, offset, size int64) *source {
	return &source{ctx, io.NewSectionReader(src, offset, size), size}
}

func (s *source) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.part.Read(p)
	s.left -= int64(n)
	if s.left > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = errShortSource
	}
	if err != nil && err != io.EOF {
		err = sourceError{err}
	}
	return n, err
}

// A sourceError is the fault of the data being stored, not of the store.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }
