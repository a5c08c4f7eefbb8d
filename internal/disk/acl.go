package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// DropACL leaves a file's access to its mode alone. Most files have no ACL, so failure means nothing.
func DropACL(file *os.File) {
	_ = unix.Fremovexattr(int(file.Fd()), "system.posix_acl_access")
}

// DropDefaultACL keeps a folder from passing an ACL on to what is made in it. Builds need that:
// in a user namespace the other users and groups of an ACL have no ids, so `cp -p` fails to copy
// it. A default ACL also overrides the umask, and so would decide the modes of a package's files.
func DropDefaultACL(dir string) error {
	const name = "system.posix_acl_default"
	if _, err := unix.Getxattr(dir, name, nil); err != nil {
		return nil //nolint:nilerr // there is none, or the file system has no ACLs
	}
	err := unix.Removexattr(dir, name)
	if err != nil && !errors.Is(err, unix.ENODATA) {
		return &fs.PathError{Op: "remove the default ACL of", Path: dir, Err: err}
	}
	return nil
}
