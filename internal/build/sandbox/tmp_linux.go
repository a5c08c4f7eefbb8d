package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// tempFolders are written to by programs that pay no heed to TMPDIR, such as hipcc.
func tempFolders() []string { return existing([]string{"/tmp", "/var/tmp"}) }

// existing returns the paths that exist, with their links resolved.
func existing(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

func replaceTempFolders(p Policy) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	// Without this, root's mounts would spread to the namespace that this one was copied from.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	for _, dir := range slices.Compact(tempFolders()) {
		if err := replaceTempFolder(dir, p); err != nil {
			return err
		}
	}
	return os.Chdir(here)
}

// replaceTempFolder puts an empty file system at dir that vanishes with the
// build. What dir held stays in sight, since a stage or a recipe may be there,
// and the policy holds for it by mounts: Landlock will allow all below dir.
func replaceTempFolder(dir string, p Policy) error {
	hidden, writable := existing(p.Hidden), existing(p.Writable)
	old, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer old.Close()
	entries, _ := old.ReadDir(0) // what cannot be listed is not kept
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"); err != nil {
		return err
	}
	for _, entry := range entries {
		_ = keepReadOnly(old, entry, filepath.Join(dir, entry.Name())) // others remove their files at any time
	}
	var errs []error
	for _, path := range writable {
		if name, inside := strings.CutPrefix(path, dir+"/"); inside {
			errs = append(errs, bind(old, name, path, 0))
		}
	}
	for _, path := range hidden {
		if strings.HasPrefix(path, dir+"/") {
			errs = append(errs, cover(path))
		}
	}
	return errors.Join(errs...)
}

func keepReadOnly(old *os.File, entry fs.DirEntry, path string) (err error) {
	switch {
	case entry.IsDir():
		err = os.Mkdir(path, 0o700)
	case entry.Type().IsRegular():
		err = os.WriteFile(path, nil, 0o600)
	case entry.Type() == fs.ModeSymlink:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(int(old.Fd()), entry.Name(), target)
		if err != nil {
			return err
		}
		return os.Symlink(string(target[:n]), path)
	default:
		return nil // a socket or a pipe is some other program's
	}
	if err != nil {
		return err
	}
	return bind(old, entry.Name(), path, unix.MOUNT_ATTR_RDONLY)
}

// bind mounts what is called name in a folder at path.
func bind(folder *os.File, name, path string, attributes uint64) error {
	tree, err := unix.OpenTree(int(folder.Fd()), name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// cover makes a folder look empty, and a file a device that cannot be opened.
func cover(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // it is out of reach already
	case info.IsDir():
		return unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "")
	}
	devices, err := os.Open("/dev")
	if err != nil {
		return err
	}
	defer devices.Close()
	return bind(devices, "null", path, unix.MOUNT_ATTR_NODEV)
}
