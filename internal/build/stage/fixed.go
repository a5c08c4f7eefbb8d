package stage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// A stage's own path has the user, the home and the hash in it, and compilers write paths into
// what they make. So a build sees its stage at a fixed path: through a mount if it can have one,
// and otherwise because the stage moves there for as long as the build runs.

// The links in a stage that lead to its two paths.
const (
	ownPathLink   = ".rcache-own-path"
	fixedPathLink = ".rcache-fixed-path"
)

// FixedPath returns where in a folder a node's build sees its stage, unless another is there.
func FixedPath(folder string, node *spec.Node) string { return numberedPath(folder, node, 0) }

// numberedPath gives the first ten the same length, as even that can reach a binary.
func numberedPath(folder string, node *spec.Node, number int) string {
	withHash := buildcache.RefOf(node).Folder()
	withoutHash := withHash[:strings.LastIndexByte(withHash, '-')]
	return filepath.Join(folder, fmt.Sprintf("rcache-stage%d-%s", number, withoutHash))
}

// MisleadingNames are those of files that must not lie beside a stage. Autoconf and libtoolize look for them
// up to two folders above the source, and take that folder for the project's own if they find one.
func MisleadingNames() []string { return []string{"install-sh", "install.sh", "shtool"} }

// NoteFixedPath records in the stage dir where its build sees it.
func NoteFixedPath(dir, fixed string) error { return relink(filepath.Join(dir, fixedPathLink), fixed) }

func relink(link, target string) error {
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	return os.Symlink(target, link)
}

// Move takes the stage dir to the first fixed path in folder that is free, and leaves a link in its
// place. It returns that path, or dir itself if the stage cannot move. [MoveBack] undoes it.
func Move(dir, folder string, node *spec.Node) (string, error) {
	const mostAtOnce = 100
	isInFolder := func(name string) bool { return disk.Exists(filepath.Join(folder, name)) }
	if slices.ContainsFunc(MisleadingNames(), isInFolder) {
		return dir, NoteFixedPath(dir, dir)
	}
	// The stage leaves a folder that only its owner can enter.
	if err := os.Chmod(dir, 0o700); err != nil {
		return "", err
	}
	if err := relink(filepath.Join(dir, ownPathLink), dir); err != nil {
		return "", err
	}
	for number := range mostAtOnce {
		fixed := numberedPath(folder, node, number)
		if err := NoteFixedPath(dir, fixed); err != nil {
			return "", err
		}
		removeDeadLink(fixed)
		// No rename replaces another stage, as each has files in it.
		if os.Rename(dir, fixed) == nil {
			return fixed, os.Symlink(fixed, dir)
		}
	}
	return dir, NoteFixedPath(dir, dir)
}

// MoveBack returns the stage dir to its own path, if it is away.
func MoveBack(dir string) error {
	fixed, err := os.Readlink(dir)
	if err != nil {
		return nil //nolint:nilerr // it is in its place, or gone
	}
	if err := os.Remove(dir); err != nil {
		return err
	}
	// Long after a crash, the path may be another build's.
	if own, _ := os.Readlink(filepath.Join(fixed, ownPathLink)); own != dir || !isOwn(fixed) || isOwnLink(fixed) {
		return nil
	}
	return os.Rename(fixed, dir)
}

// Link makes path lead to a stage that could not move there, until unlink is called.
// It does nothing if the path is taken.
func Link(path, dir string) (unlink func()) {
	removeDeadLink(path)
	_ = os.Symlink(dir, path) // the compiler wrapper looks whether it is there
	return func() { removeLink(path, dir) }
}

// removeDeadLink clears a fixed path of what a killed build has left. If that fails, the path counts as taken.
func removeDeadLink(path string) {
	if _, err := os.Stat(path); err != nil && isOwnLink(path) {
		_ = os.Remove(path)
	}
}

// removeLink removes path if it is a link to dir. One that stays does no harm, as it soon leads nowhere.
func removeLink(path, dir string) {
	if target, _ := os.Readlink(path); target == dir {
		_ = os.Remove(path)
	}
}

// Reopen makes the paths in the files of a kept stage lead to it again, and returns the path that its
// build saw. That is dir itself if no build has run there, and also, with an error, if the path is taken.
func Reopen(dir string) (string, error) {
	fixed, err := os.Readlink(filepath.Join(dir, fixedPathLink))
	if err != nil || fixed == dir {
		return dir, nil //nolint:nilerr // no file names another path
	}
	if away, _ := os.Readlink(dir); away == fixed {
		return fixed, nil
	}
	if isOwnLink(fixed) {
		_ = os.Remove(fixed) // if it stays, the next step fails
	}
	if err := os.Symlink(dir, fixed); err != nil {
		return dir, fmt.Errorf("the files of the kept stage name %s, which cannot lead to it: %w",
			fixed, errors.Unwrap(err))
	}
	return fixed, nil
}

// Remove deletes the stage dir, wherever it is, and the link that [Reopen] made.
func Remove(dir string) error {
	if err := MoveBack(dir); err != nil {
		return err
	}
	fixed, _ := os.Readlink(filepath.Join(dir, fixedPathLink))
	removeLink(fixed, dir)
	return tree.RemoveTree(dir)
}

func isOwn(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(owner.Uid) == os.Getuid()
}

func isOwnLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil && isOwn(path)
}
