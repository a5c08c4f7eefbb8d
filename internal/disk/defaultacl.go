package disk

import (
	"encoding/binary"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// DefaultMode returns the permission bits that a folder's default ACL allows new files, or 0 if it has none.
func DefaultMode(dir string) fs.FileMode {
	acl := make([]byte, 8<<10)
	size, err := unix.Getxattr(dir, "system.posix_acl_default", acl)
	if err != nil {
		return 0
	}
	return modeOfACL(acl[:size])
}

// modeOfACL returns the permission bits that an ACL's attribute stands for, or 0 if it is cut short.
func modeOfACL(acl []byte) fs.FileMode {
	// The kernel gives a version number, and then a tag, permissions and an id for each entry.
	const headerSize, entrySize = 4, 8
	const ownerTag, groupTag, maskTag, otherTag = 0x01, 0x04, 0x10, 0x20
	if len(acl)%entrySize != headerSize {
		return 0
	}
	bits := map[uint16]fs.FileMode{}
	for entry := range slices.Chunk(acl[headerSize:], entrySize) {
		tag := binary.LittleEndian.Uint16(entry)
		permissions := binary.LittleEndian.Uint16(entry[2:])
		bits[tag] = fs.FileMode(permissions & 0o7)
	}
	group, hasMask := bits[maskTag]
	if !hasMask {
		group = bits[groupTag]
	}
	return bits[ownerTag]<<6 | group<<3 | bits[otherTag]
}
