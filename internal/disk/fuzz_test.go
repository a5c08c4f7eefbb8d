package disk

import (
	"encoding/binary"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"testing"
)

// aclEntry returns one entry of an ACL's attribute, with no user or group in it.
func aclEntry(tag uint16, permissions fs.FileMode) string {
	entry := binary.LittleEndian.AppendUint16(nil, tag)
	entry = binary.LittleEndian.AppendUint16(entry, uint16(permissions))
	return string(entry) + "\xff\xff\xff\xff"
}

func FuzzAnACLGivesItsPermissionsAndNoOtherBits(f *testing.F) {
	const header = "\x02\x00\x00\x00"
	const owner, namedUser, group, mask, other = 0x01, 0x02, 0x04, 0x10, 0x20
	f.Add(header+aclEntry(owner, 7)+aclEntry(group, 5)+aclEntry(other, 0), uint16(0o750))
	f.Add("", uint16(0o007))
	f.Add(header+"\x01", uint16(0o775))                 // an entry that is cut short
	f.Add(header+aclEntry(owner, 0o177), uint16(0o640)) // more than read, write and execute
	f.Fuzz(func(t *testing.T, acl string, bits uint16) {
		if got := modeOfACL([]byte(acl)); got != got.Perm() {
			t.Errorf("the mode is %#o", got)
		}

		mode := fs.FileMode(bits).Perm()
		start := header + aclEntry(owner, mode>>6)
		end := aclEntry(other, mode&7)
		plain := aclEntry(group, mode>>3&7)
		masked := aclEntry(namedUser, 7) + aclEntry(group, 7) + aclEntry(mask, mode>>3&7)
		for _, middle := range []string{plain, masked} {
			if got := modeOfACL([]byte(start + middle + end)); got != mode {
				t.Errorf("%#o comes back as %#o", mode, got)
			}
		}
	})
}

func FuzzGetentGivesTheIDOnItsFirstLine(f *testing.F) {
	f.Add("hpc:*:5001:ada,bob\n")
	f.Add("domain users:x:513:\nother:x:7:\n")
	f.Add("")
	f.Add("hpc:x:5001\n")        // no field for members
	f.Add("a notice\nhpc:x:7:")  // no group on the first line
	f.Add("hpc:x:-1:\n")         // chown would leave the group as it is
	f.Add("hpc:x:4294967295:\n") // the same
	f.Add("hpc:x:4294967296:\n") // chown would take it for root's group
	f.Fuzz(func(t *testing.T, output string) {
		number := numberInGetent(output)
		first, _, _ := strings.Cut(output, "\n")
		if alone := numberInGetent(first); number != alone {
			t.Errorf("the id is %q, but %q on the first line alone", number, alone)
		}
		gid, err := parseGroupID(number)
		if err != nil {
			return
		}
		if gid < 0 || int64(gid) >= math.MaxUint32 {
			t.Errorf("no group can have the id %d", gid)
		}
		again, err := parseGroupID(numberInGetent("hpc:x:" + strconv.Itoa(gid) + ":ada\n"))
		if err != nil || again != gid {
			t.Errorf("%d comes back as %d, %v", gid, again, err)
		}
	})
}
