package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Flush waits until all that this node has written to the file system of dir would survive a power cut.
func Flush(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	err = unix.Syncfs(int(file.Fd()))
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return &fs.PathError{Op: "flush", Path: dir, Err: err}
	}
	return nil
}

// LocalMount names this boot's mount of the file system of path. As long as the name stays the same, reads
// see all that was written, flushed or not. It is "" for a file system that other nodes may mount too.
func LocalMount(path string) string {
	const zfsMagic = 0x2fc12fc1
	var fileSystem unix.Statfs_t
	if unix.Statfs(path, &fileSystem) != nil {
		return ""
	}
	switch uint32(fileSystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
	default:
		return ""
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	// Kernels before 6.8 give a number that a later mount may have too, and those before 5.8 give none.
	var stat unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID_UNIQUE, &stat)
	return fmt.Sprintf("%s.%d", strings.TrimSpace(string(boot)), stat.Mnt_id)
}

// Exchange swaps two names in one step. The error is errors.ErrUnsupported
// on a file system that cannot, such as NFS, Lustre or GPFS.
func Exchange(a, b string) error {
	err := unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) { // the second from a container's filter
		err = errors.ErrUnsupported
	}
	if err != nil {
		return &os.LinkError{Op: "exchange", Old: a, New: b, Err: err}
	}
	return nil
}
