package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// guardByMounts enforces the policy in a new mount namespace. It uses mount(2)
// alone, as the kernels that lack Landlock lack the newer calls too.
func guardByMounts(r request) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	// Without this, root's mounts would spread to the namespace that this one was copied from.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	temp := tempFolders()
	for _, dir := range temp {
		if err := replaceTempFolder(dir, r.Policy); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	// Landlock guards all but the temporary folders, below which it must allow everything.
	guarded := []string{"/"}
	if r.Means.Landlock {
		guarded = temp
	}
	writable := existing(r.Writable)
	for _, path := range writable {
		if !withinAny(guarded, path) {
			continue
		}
		if err := bind(path, path); err != nil {
			return err
		}
	}
	if r.Alias != "" {
		if err := os.Mkdir(r.Alias, 0o700); err != nil {
			return err
		}
		if err := bind(r.Scratch, r.Alias); err != nil {
			return err
		}
		writable = append(writable, r.Alias)
	}
	// A licence server may ask who the user is.
	if !r.Network && r.Scratch != "" {
		hideIdentity(r)
	}
	for _, path := range r.Hidden {
		if err := cover(path); err != nil {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	open := slices.Concat(writable, existing([]string{"/proc", "/dev/pts", "/dev/shm"}))
	err = makeReadOnly(func(point string) bool {
		return withinAny(guarded, point) && !withinAny(open, point) && !slices.Contains(temp, point)
	})
	if err != nil {
		return err
	}
	return os.Chdir(here) // the working folder is still the one below the new mounts
}

// replaceTempFolder puts an empty file system at dir that vanishes with the
// build. What dir held stays in sight, since a stage or a recipe may be there.
func replaceTempFolder(dir string, p Policy) error {
	names, err := listNames(dir)
	if err != nil {
		names = p.knownNames(dir)
	}
	// The working folder stays the old one when that is covered, so its names still lead to the originals.
	if os.Chdir(dir) != nil {
		names = nil // they are out of reach
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"); err != nil {
		return err
	}
	for _, name := range names {
		if filepath.Join(dir, name) == p.Alias || slices.Contains(p.Unseen, name) {
			continue
		}
		_ = keepInSight(name, filepath.Join(dir, name)) // others remove their files at any time
	}
	return nil
}

// keepInSight makes the original appear at path.
func keepInSight(original, path string) error {
	info, err := os.Lstat(original)
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		err = os.Mkdir(path, 0o700)
	case 0:
		err = os.WriteFile(path, nil, 0o600)
	case fs.ModeSymlink:
		target, err := os.Readlink(original)
		if err != nil {
			return err
		}
		return os.Symlink(target, path)
	default:
		return nil // a socket or a pipe is some other program's
	}
	if err != nil {
		return err
	}
	return bind(original, path)
}

// bind mounts source, with all the mounts below it, at target.
func bind(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// cover makes a folder look empty, and a file a device that cannot be opened.
func cover(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // it is out of reach already
	}
	if info.IsDir() {
		return unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "")
	}
	if err := bind(os.DevNull, path); err != nil {
		return err
	}
	return remountReadOnly(path, unix.MS_NODEV|unix.MS_NOSUID|unix.MS_NOEXEC)
}

// makeReadOnly takes the right to write from each mount whose path is chosen.
func makeReadOnly(chosen func(point string) bool) error {
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	for point, flags := range parseMounts(string(table)) {
		if flags&unix.MS_RDONLY != 0 || !chosen(point) {
			continue
		}
		// Every other error says that the path does not lead to the mount, for the build either.
		if err := remountReadOnly(point, flags); errors.Is(err, unix.EPERM) {
			return fmt.Errorf("make %s read-only: %w", point, err)
		}
	}
	return nil
}

// remountReadOnly must be given the flags that the mount has, as a user namespace may clear none.
func remountReadOnly(point string, flags uintptr) error {
	return unix.Mount("", point, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|flags, "")
}

// parseMounts returns the flags of the topmost mount at each path of a mountinfo file.
func parseMounts(table string) map[string]uintptr {
	const pointField, optionsField = 4, 5
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	flagOf := map[string]uintptr{
		"ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC,
		"nosymfollow": unix.MS_NOSYMFOLLOW,
	}
	mounts := map[string]uintptr{}
	for line := range strings.Lines(table) {
		fields := strings.Split(line, " ")
		if len(fields) <= optionsField {
			continue
		}
		var flags uintptr
		for option := range strings.SplitSeq(fields[optionsField], ",") {
			flags |= flagOf[option]
		}
		mounts[unescape.Replace(fields[pointField])] = flags
	}
	return mounts
}
