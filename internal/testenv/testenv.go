// Package testenv gives tests the real things that they run against: the rcache
// binary, S3 servers, a registry, other programs and outside reference data.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// T is the part of [testing.TB] that script tests have too.
type T interface {
	Skip(args ...any)
	Fatal(args ...any)
}

// Missing skips a test that lacks something, and says why. In CI, which
// installs all that the tests need, it fails the test.
func Missing(t T, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatal(reason + "; CI must provide it")
	}
	t.Skip(reason)
}

// Program returns the path of a program, or calls [Missing].
func Program(t T, name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on PATH", name)
	}
	return path
}

// Root returns the module's top folder.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// startDir is read before any test can change folder.
var startDir, _ = os.Getwd()

func moduleRoot() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("no go.mod above " + startDir)
}

// Shared returns a path in the reference data beside the module, and skips the
// test if it is absent.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("no reference data: %v", err)
	}
	return path
}

// SpackPackages returns the builtin repository of the spack-packages checkout
// in SPACK_PACKAGES, and skips the test if that is unset.
func SpackPackages(t testing.TB) string {
	t.Helper()
	checkout := os.Getenv("SPACK_PACKAGES")
	if checkout == "" {
		t.Skip("SPACK_PACKAGES does not name a spack-packages checkout")
	}
	return filepath.Join(checkout, "repos", "spack_repo", "builtin")
}

// Binary returns the path of the real rcache program, alone in its folder.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Race says that the tests have the race detector, and so the program too.
var Race bool

// build installs into the module's ignored bin folder, where the go command
// leaves an up-to-date program alone. Test processes take turns.
var build = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	lock, err := os.Open(filepath.Join(root, "cmd", "rcache"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // without locks, take the chance
	dir, buildEnv := filepath.Join(root, "bin", "test"), []string{"CGO_ENABLED=0"}
	if Race {
		dir, buildEnv = filepath.Join(root, "bin", "race"), []string{"CGO_ENABLED=1", "GOFLAGS=-race"}
	}
	cmd := exec.Command("go", "install", "-buildvcs=false", "./cmd/rcache")
	cmd.Dir = root
	cmd.Env = slices.Concat(startEnv, buildEnv, []string{"GOBIN=" + dir})
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build rcache: %w\n%s", err, out)
	}
	return filepath.Join(dir, "rcache"), nil
})

// startEnv is read before any test can change HOME, and with it Go's caches.
var startEnv = os.Environ()

// Home returns the variables of a user with a new home under dir, no Spack
// configuration, no AWS settings, and the real rcache first on PATH.
func Home(t testing.TB, dir string) []string {
	t.Helper()
	return []string{
		"PATH=" + filepath.Dir(Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME=" + filepath.Join(dir, "user"),
		"RCACHE_HOME=" + filepath.Join(dir, "home"),
		"RCACHE_SYSTEM_CONFIG_PATH=" + filepath.Join(dir, "etc"),
		"SPACK_DISABLE_LOCAL_CONFIG=1",
		"GORACE=atexit_sleep_ms=0", // under -race, each command would end with a second's pause
	}
}
