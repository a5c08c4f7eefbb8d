package cache

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const descriptors = "/proc/self/fd/"

func openUnnamed(dir string, mode os.FileMode) (*os.File, error) {
	if _, err := os.Stat(descriptors); err != nil {
		return nil, err // linkUnnamed would fail
	}
	return os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, mode)
}

func linkUnnamed(f *os.File, name string) error {
	descriptor := descriptors + strconv.Itoa(int(f.Fd()))
	return unix.Linkat(unix.AT_FDCWD, descriptor, unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}
