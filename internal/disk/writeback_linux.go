package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk take a range now, so that the flush at the end finds little to do.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // only a hint
}
