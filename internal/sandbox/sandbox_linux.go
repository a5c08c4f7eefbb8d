package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// unshareNetwork uses a user namespace unless the process may do without: in
// one, root would lose its rights over the files of others.
func unshareNetwork(attr *syscall.SysProcAttr) {
	attr.Cloneflags |= unix.CLONE_NEWNET
	if hasCapability(unix.CAP_SYS_ADMIN) && hasCapability(unix.CAP_NET_ADMIN) {
		return
	}
	attr.Cloneflags |= unix.CLONE_NEWUSER
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
}

func hasCapability(capability uint) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<capability) != 0
}

// startLoopback lets a package's own tests talk to each other.
func startLoopback() error {
	// Capabilities belong to a thread, and this one goes on to exec.
	runtime.LockOSThread()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}

// canRestrictFiles wants version 2, as version 1 forbids every rename across folders.
func canRestrictFiles() bool {
	version, err := landlocksys.LandlockGetABIVersion()
	return err == nil && version >= 2
}

func restrictFiles(p Policy) error {
	var hidden []string
	for _, path := range p.Hidden {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			hidden = append(hidden, resolved)
		}
	}
	rules := append(readableRules("/", hidden), landlock.PathAccess(landlocksys.AccessFSReadDir, "/"))
	for _, path := range p.Writable {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		} else {
			rules = append(rules, landlock.RWFiles(path))
		}
	}
	// The devices that compilers and tests use, GPUs among them.
	devices, _ := filepath.Glob("/dev/nvidia*")
	devices = append(devices, "/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/kfd", "/dev/dri")
	rules = append(rules, landlock.RWFiles(devices...).WithIoctlDev().IgnoreIfMissing(), landlock.RWDirs("/dev/shm").IgnoreIfMissing())
	return landlock.V5.BestEffort().RestrictPaths(rules...)
}

// readableRules allows all in dir that is not hidden. Landlock has only rules
// that allow, so it names every neighbour along the way to each hidden path.
func readableRules(dir string, hidden []string) []landlock.Rule {
	inside := strings.TrimSuffix(dir, "/") + "/"
	if !slices.ContainsFunc(hidden, func(path string) bool { return strings.HasPrefix(path, inside) }) {
		return []landlock.Rule{landlock.ROFiles(dir).IgnoreIfMissing()}
	}
	var rules []landlock.Rule
	entries, _ := os.ReadDir(dir) // what cannot be listed stays closed
	for _, entry := range entries {
		// A rule on a link would open its target, which has a rule of its own or is hidden.
		if path := inside + entry.Name(); entry.Type()&fs.ModeSymlink == 0 && !slices.Contains(hidden, path) {
			rules = append(rules, readableRules(path, hidden)...)
		}
	}
	return rules
}
