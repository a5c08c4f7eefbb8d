package pkgapi

import (
	"strings"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
	"rcache/internal/python/interp"
	"rcache/spec"
)

func kernelVersion(*interp.Interp, interp.Args) (interp.Value, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return nil, err
	}
	release := unix.ByteSliceToString(name.Release[:])
	numbers := release[:len(release)-len(strings.TrimLeft(release, "0123456789."))]
	return newVersion(strings.TrimSuffix(numbers, "."))
}

func macOSVersion(*interp.Interp, interp.Args) (interp.Value, error) {
	return nil, interp.OSError.Errorf("macos_version: this is not macOS")
}

// slingshotNetwork reports whether this is a Cray EX, whose libfabric has a fixed place.
func slingshotNetwork(*interp.Interp, interp.Args) (interp.Value, error) {
	if !disk.Resolves("/opt/cray/pe") {
		return interp.False, nil
	}
	return interp.Bool(disk.Resolves("/lib64/libcxi.so") || disk.Resolves("/usr/lib64/libcxi.so")), nil
}

// A platform is what host_platform returns.
type platform struct{ spec.Arch }

var platformType = interp.NewType("Platform")

func (a *API) hostPlatform(*interp.Interp, interp.Args) (interp.Value, error) {
	return platform{a.config.Arch}, nil
}

func (a *API) hostTarget(*interp.Interp, interp.Args) (interp.Value, error) {
	return targetNamed(a.config.Arch.Target), nil
}

func (platform) Type() *interp.Class { return platformType }

func (p platform) Str(*interp.Interp) (string, error) { return p.Platform, nil }

func (p platform) GetAttr(_ *interp.Interp, name string) (interp.Value, error) {
	switch name {
	case "name":
		return interp.Str(p.Platform), nil
	case "default_os":
		return interp.Str(p.OS), nil
	case "default":
		return interp.Str(p.Target), nil
	}
	return nil, nil
}
