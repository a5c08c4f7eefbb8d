package disk

import (
	"encoding/binary"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// DefaultMode returns the permission bits that a folder's default ACL allows new files, or 0 if it has none.
func DefaultMode(dir string) fs.FileMode {
	// The kernel gives a version number, and then a tag, permissions and an id for each entry.
	const headerSize, entrySize = 4, 8
	const ownerTag, groupTag, maskTag, otherTag = 0x01, 0x04, 0x10, 0x20
	acl := make([]byte, 8<<10)
	size, err := unix.Getxattr(dir, "system.posix_acl_default", acl)
	if err != nil || size < headerSize {
		return 0
	}
	bits := map[uint16]fs.FileMode{}
	for entry := range slices.Chunk(acl[headerSize:size], entrySize) {
		bits[binary.LittleEndian.Uint16(entry)] = fs.FileMode(binary.LittleEndian.Uint16(entry[2:]))
	}
	group, hasMask := bits[maskTag]
	if !hasMask {
		group = bits[groupTag]
	}
	return bits[ownerTag]<<6 | group<<3 | bits[otherTag]
}
