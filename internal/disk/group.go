package disk

import (
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"rcache/internal/parallel"
)

var groupIDs parallel.Memo[string, int]

// GroupID returns the id of a group that is given by its name or its number.
func GroupID(name string) (gid int, known bool) {
	gid, err := groupIDs.Try(name, func() (int, error) { return strconv.Atoi(numberOfGroup(name)) })
	return gid, err == nil
}

// numberOfGroup returns name itself if it is no group's.
func numberOfGroup(name string) string {
	if group, err := user.LookupGroup(name); err == nil {
		return group.Gid
	}
	// A static program reads only /etc/group, and clusters keep their groups in LDAP.
	line, _ := exec.Command("getent", "group", "--", name).Output()
	fields := strings.Split(string(line), ":")
	if len(fields) > 2 {
		return fields[2]
	}
	return name
}
