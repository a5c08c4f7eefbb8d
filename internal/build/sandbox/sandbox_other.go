//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

func unshare(*syscall.SysProcAttr, request) *user { return nil }
func runAsUser(request, []string) error           { return errors.ErrUnsupported }

func setUpNamespaces(p request) error {
	if p.Network && p.LongRoot == "" {
		return nil
	}
	return errors.ErrUnsupported
}

func canRestrictFiles() bool     { return false }
func restrictFiles(Policy) error { return errors.ErrUnsupported }
