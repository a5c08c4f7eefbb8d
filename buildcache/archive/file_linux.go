package archive

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// setTimes is futimens(3), which x/sys offers only by a path through /proc.
func (d descriptor) setTimes(times *[2]unix.Timespec) error {
	_, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(d), 0, uintptr(unsafe.Pointer(times)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// hasCapabilities reports whether setcap(8) has given the file any.
func (d descriptor) hasCapabilities() bool {
	size, err := unix.Fgetxattr(int(d), "security.capability", nil)
	return err == nil && size > 0
}
