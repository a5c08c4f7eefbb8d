//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

func unshare(*syscall.SysProcAttr, Policy) {}

func setUpNamespaces(p Policy) error {
	if p.Network && p.LongRoot == "" {
		return nil
	}
	return errors.ErrUnsupported
}

func canRestrictFiles() bool     { return false }
func restrictFiles(Policy) error { return errors.ErrUnsupported }
