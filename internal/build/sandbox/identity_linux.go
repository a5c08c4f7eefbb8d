package sandbox

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// hideIdentity gives the user and the machine the same names everywhere, as builds like to
// record them. A build can do without it, so it does what the kernel allows and reports nothing.
func hideIdentity(r request) {
	const users, userName, hostname = "/etc/passwd", "rcache", "localhost"
	if r.Means.Hostname || unix.Unshare(unix.CLONE_NEWUTS) == nil {
		_ = unix.Sethostname([]byte(hostname))
	}
	known, err := os.ReadFile(users)
	if err != nil {
		return
	}
	own := user{os.Getuid(), os.Getgid()}
	if r.User != nil {
		own = *r.User
	}
	// The first line with an id gives its name.
	line := fmt.Appendf(nil, "%s:x:%d:%d::%s:/bin/sh\n", userName, own.UID, own.GID, os.Getenv("HOME"))
	replacement := filepath.Join(r.Scratch, ".rcache-passwd")
	if os.WriteFile(replacement, append(line, known...), 0o644) != nil || bind(replacement, users) != nil {
		return // a build that runs "chown $USER" needs a name that the system knows
	}
	_ = os.Setenv("USER", userName)
	_ = os.Setenv("LOGNAME", userName)
}
