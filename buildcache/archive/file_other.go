//go:build !linux

package archive

import "golang.org/x/sys/unix"

func (d descriptor) setTimes(times *[2]unix.Timespec) error {
	when := unix.Timeval{Sec: times[1].Sec}
	return unix.Futimes(int(d), []unix.Timeval{when, when})
}

func (descriptor) hasCapabilities() bool { return false }
