package cache

import (
	"context"
	"os"

	"rcache/internal/disk"
)

// A Spool is a temporary file that becomes an object once it is complete. It
// serves objects whose key or size is known only after they are written.
type Spool interface {
	// File is open for reading and writing. It may have no name on disk, so do
	// not open it again by name, and leave closing it to Close.
	File() *os.File

	// Commit stores the whole file under key, as [Store.Put] would. Afterwards
	// the file may still be read, but not written or committed again.
	Commit(ctx context.Context, key string) error

	// Close releases the file. What was not committed is gone.
	Close() error
}

// A Spooler is a [Store] that lends a file on its own file system, so that
// committing it copies nothing.
type Spooler interface {
	Spool() (Spool, error)
}

// NewSpool returns a spool for any store: its own if it is a [Spooler], and
// otherwise a file in [os.TempDir] that Commit uploads.
func NewSpool(s Store) (Spool, error) {
	if spooler, ok := s.(Spooler); ok {
		return spooler.Spool()
	}
	f, err := disk.Scratch()
	if err != nil {
		return nil, err
	}
	return uploadSpool{s, f}, nil
}

type uploadSpool struct {
	store Store
	file  *os.File
}

func (s uploadSpool) File() *os.File { return s.file }
func (s uploadSpool) Close() error   { return s.file.Close() }

func (s uploadSpool) Commit(ctx context.Context, key string) error {
	return putFile(ctx, s.store, key, s.file)
}

func putFile(ctx context.Context, s Store, key string, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return s.Put(ctx, key, f, info.Size())
}
