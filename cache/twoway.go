package cache

import (
	"context"
	"io"
	"iter"
	"sync/atomic"
)

// OpenTwoWay is [Open] for a store that has one login for reading and another for writing.
//
// It reads as the reader until its first write. From then on it does everything
// as the writer, who must see its own writes and may list where the reader may not.
// If only the reader's login is usable, only writes fail. If only the writer's is, that serves for both.
func OpenTwoWay(location string, read, write Options) (Store, error) {
	if read == write {
		return Open(location, read)
	}
	reader, readErr := Open(location, read)
	writer, writeErr := Open(location, write)
	_, isRemote := reader.(retrying)
	switch {
	case readErr != nil && writeErr == nil:
		return writer, nil
	case !isRemote: // Folders and web servers take no login from the options.
		return reader, readErr
	}
	return &twoWay{reader: reader, writer: writer, writeErr: writeErr}, nil
}

// ForWriting returns the store that s writes through, for work that must also read as the writer.
func ForWriting(s Store) Store {
	if both, ok := s.(*twoWay); ok && both.writeErr == nil {
		return both.writer
	}
	return s
}

type twoWay struct {
	reader, writer Store
	writeErr       error // why there is no writer
	hasWritten     atomic.Bool
}

func (s *twoWay) current() Store {
	if s.hasWritten.Load() {
		return s.writer
	}
	return s.reader
}

// write keeps to the reader after a refusal, so that a user who may only read can go on doing that.
func (s *twoWay) write(op, key string, do func() error) error {
	if s.writeErr != nil {
		return &Error{op, s.Location(key), ErrMisconfigured, s.writeErr}
	}
	if err := do(); err != nil {
		return err
	}
	s.hasWritten.Store(true)
	return nil
}

func (s *twoWay) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	return s.write("write", key, func() error { return s.writer.Put(ctx, key, src, size) })
}

func (s *twoWay) Delete(ctx context.Context, key string) error {
	return s.write("delete", key, func() error { return s.writer.Delete(ctx, key) })
}

func (s *twoWay) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	return s.current().Get(ctx, key, offset, length)
}

func (s *twoWay) Stat(ctx context.Context, key string) (Info, error) {
	return s.current().Stat(ctx, key)
}

func (s *twoWay) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return s.current().List(ctx, prefix)
}

func (s *twoWay) Location(key string) string { return s.reader.Location(key) }
