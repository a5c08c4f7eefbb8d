package archive

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
)

// A descriptor is an open file. os.File costs three more system calls for each
// file, which is a fifth of the time that a tree of small files takes.
type descriptor int

func openFolder(path string) (descriptor, error) {
	return openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
}

func openFile(path string) (descriptor, error) {
	return openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NOFOLLOW, 0)
}

func modeOf(stat *unix.Stat_t) uint32 {
	return uint32(stat.Mode) //nolint:unconvert // it is narrower on some systems
}

// ReadAt implements io.ReaderAt.
func (d descriptor) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := retryInterrupted(func() (int, error) { return unix.Pread(int(d), p[done:], offset+int64(done)) })
		if err != nil {
			return done, err
		}
		if n == 0 {
			return done, io.EOF
		}
		done += n
	}
	return done, nil
}

// WriteAt implements io.WriterAt.
func (d descriptor) WriteAt(p []byte, offset int64) (done int, err error) {
	step := disk.WriteSize(int(d), len(p))
	for done < len(p) {
		at := offset + int64(done)
		end := min(len(p), done+step-int(at%int64(step))) // so that no block is written in two parts
		n, err := retryInterrupted(func() (int, error) { return unix.Pwrite(int(d), p[done:end], at) })
		if err != nil {
			return done, err
		}
		done += n
	}
	return done, nil
}

func (d descriptor) close() error { return unix.Close(int(d)) }

// retryInterrupted is for network file systems, where the runtime's own
// signals can interrupt a call.
func retryInterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
