//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

func unshare(*syscall.SysProcAttr, means) *user { return nil }
func runAsUser(request, []string) error         { return errors.ErrUnsupported }

func setUpNamespaces(r request) error {
	if r.Means == (means{}) {
		return nil
	}
	return errors.ErrUnsupported
}

func hasLandlock() bool           { return false }
func restrictFiles(request) error { return errors.ErrUnsupported }
