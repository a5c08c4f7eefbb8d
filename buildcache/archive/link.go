package archive

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// makeHardLink is the system call. Tests put a file system that refuses in its place.
var makeHardLink = func(top descriptor, twin, path string) error {
	return unix.Linkat(int(top), twin, int(top), path, 0)
}

// linkOrCopy gives the file twin a second name, both below top. Where the file system refuses, as BeeGFS
// does across folders and any does beyond some number of names, it makes a copy with the same mode and time.
func linkOrCopy(top descriptor, twin, path string) (copied bool, err error) {
	err = makeHardLink(top, twin, path)
	for _, refusal := range []error{unix.EPERM, unix.EXDEV, unix.EMLINK, unix.EOPNOTSUPP, unix.ENOSYS} {
		if errors.Is(err, refusal) {
			return true, copyFile(top, twin, path)
		}
	}
	return false, err
}

func copyFile(top descriptor, from, to string) error {
	original, err := openAt(top, from, unix.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = original.close() }()
	var stat unix.Stat_t
	if err := unix.Fstat(int(original), &stat); err != nil {
		return err
	}
	duplicate, err := openAt(top, to, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, modeOf(&stat)&0o777)
	if err != nil {
		return err
	}
	buffer := pieceBuffers.Get().(*[pieceSize]byte)
	defer pieceBuffers.Put(buffer)
	_, err = io.CopyBuffer(io.NewOffsetWriter(duplicate, 0), io.NewSectionReader(original, 0, stat.Size), buffer[:])
	if err == nil {
		err = duplicate.setTimes(&[2]unix.Timespec{stat.Mtim, stat.Mtim})
	}
	return errors.Join(err, duplicate.close())
}
