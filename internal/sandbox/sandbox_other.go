//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

func unshareNetwork(*syscall.SysProcAttr) {}
func startLoopback() error                { return errors.ErrUnsupported }
func canRestrictFiles() bool              { return false }
func restrictFiles(Policy) error          { return errors.ErrUnsupported }
