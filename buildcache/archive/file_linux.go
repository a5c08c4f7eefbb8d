package archive

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// setTimes is futimens(3), which x/sys offers only by a path through /proc.
func (d descriptor) setTimes(times *[2]unix.Timespec) error {
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(d), 0, uintptr(unsafe.Pointer(times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
