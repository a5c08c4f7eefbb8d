package disk

import (
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// smallWrite is what the page cache takes best. Linux answers a larger write with
// larger blocks of memory, which a virtual machine has often handed back to its
// host; getting those again can take several times as long as the write.
const smallWrite = 64 << 10

// WriteSize returns how many of size bytes to write to an open file at once.
// File systems such as Lustre and NFS ask for more than a local one.
func WriteSize(descriptor, size int) int {
	var stat unix.Stat_t
	if size <= smallWrite || unix.Fstat(descriptor, &stat) != nil {
		return smallWrite
	}
	return max(smallWrite, int(stat.Blksize))
}

// Writer writes to file in steps of [WriteSize].
func Writer(file *os.File) io.Writer { return stepWriter{file} }

type stepWriter struct{ file *os.File }

func (w stepWriter) Write(data []byte) (done int, err error) {
	for step := range slices.Chunk(data, WriteSize(int(w.file.Fd()), len(data))) {
		n, err := w.file.Write(step)
		if done += n; err != nil {
			return done, err
		}
	}
	return done, nil
}

// EagerWriter is [Writer] for a new file that will be flushed. It lets the disk work while the rest is being made.
func EagerWriter(file *os.File) io.Writer { return &eagerWriter{file: file} }

type eagerWriter struct {
	file    *os.File
	written int64
	started int64 // how much of that the disk was told to take
}

func (w *eagerWriter) Write(data []byte) (int, error) {
	const batch = 4 << 20
	n, err := Writer(w.file).Write(data)
	w.written += int64(n)
	if w.written-w.started >= batch {
		startWriteback(w.file, w.started, w.written-w.started)
		w.started = w.written
	}
	return n, err
}
