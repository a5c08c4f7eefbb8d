//go:build !linux

package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Flush waits for every file system, as only Linux can name one.
func Flush(string) error { return unix.Sync() }

// LocalMount knows no file system to be local.
func LocalMount(string) string { return "" }

// Exchange is only done on Linux.
func Exchange(_, _ string) error { return errors.ErrUnsupported }
