package disk

import (
	"cmp"
	"math"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"rcache/internal/parallel"
)

var groupIDs parallel.Memo[string, int]

// GroupID returns the id of a group that is given by its name or its number.
func GroupID(name string) (gid int, known bool) {
	gid, err := groupIDs.Try(name, func() (int, error) { return parseGroupID(numberOfGroup(name)) })
	return gid, err == nil
}

// parseGroupID refuses a number that chown would take for another group, or for "no change".
func parseGroupID(number string) (int, error) {
	gid, err := strconv.Atoi(number)
	if err != nil {
		return 0, err
	}
	if gid < 0 || int64(gid) >= math.MaxUint32 {
		return 0, strconv.ErrRange
	}
	return gid, nil
}

// numberOfGroup returns name itself if it is no group's.
func numberOfGroup(name string) string {
	if group, err := user.LookupGroup(name); err == nil {
		return group.Gid
	}
	// A static program reads only /etc/group, and clusters keep their groups in LDAP.
	output, _ := exec.Command("getent", "group", "--", name).Output()
	return cmp.Or(numberInGetent(string(output)), name)
}

// numberInGetent returns the ID of the first NAME:PASSWORD:ID:MEMBERS that getent has printed, or "".
func numberInGetent(output string) string {
	line, _, _ := strings.Cut(output, "\n")
	fields := strings.Split(line, ":")
	if len(fields) < 3 {
		return ""
	}
	return fields[2]
}
