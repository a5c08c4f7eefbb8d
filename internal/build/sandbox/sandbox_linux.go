package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// unshare asks for the namespaces that a policy needs. It returns the user if
// the process will be root in them though it is not outside.
func unshare(attr *syscall.SysProcAttr, p request) *user {
	if !p.Network {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	if p.LongRoot != "" || p.OwnTemp {
		attr.Cloneflags |= unix.CLONE_NEWNS
	}
	// binfmt_misc belongs to a user namespace: without one of its own, a rule would reach the whole machine.
	mayDoWithout := hasCapability(unix.CAP_SYS_ADMIN) && hasCapability(unix.CAP_NET_ADMIN)
	if p.LongRoot == "" && (attr.Cloneflags == 0 || mayDoWithout) {
		return nil
	}
	attr.Cloneflags |= unix.CLONE_NEWUSER
	attr.UidMappings = sameIDs("/proc/self/uid_map", os.Getuid(), unix.CAP_SETUID)
	attr.GidMappings = sameIDs("/proc/self/gid_map", os.Getgid(), unix.CAP_SETGID)
	attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	if p.LongRoot == "" || attr.UidMappings[0].ContainerID == 0 {
		return nil
	}
	// The files of binfmt_misc belong to id 0, and cannot be written unless that is mapped.
	attr.UidMappings[0].ContainerID, attr.GidMappings[0].ContainerID = 0, 0
	return &user{os.Getuid(), os.Getgid()}
}

// runAsUser runs a command in one more user namespace, in which the ids are the
// real ones again: some builds refuse root, and others try what only root may.
func runAsUser(r request, command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setpgid: true, Cloneflags: unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: r.User.UID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: r.User.GID, Size: 1}},
	}
	rest := request{Policy: Policy{Writable: r.Writable, Hidden: r.Hidden, Network: true}, Files: r.Files}
	if err := rest.wrap(cmd); err != nil {
		return err
	}
	err := cmd.Run()
	if cmd.ProcessState != nil && !cmd.ProcessState.Exited() {
		return unix.Kill(os.Getpid(), unix.SIGKILL) // end as it did, with no message
	}
	return err
}

// sameIDs maps ids to themselves: all of them for root, which so keeps its
// rights over the files of others, and otherwise the user's own.
func sameIDs(mapFile string, own int, capability uint) []syscall.SysProcIDMap {
	ranges, err := os.ReadFile(mapFile)
	if err != nil || !hasCapability(capability) {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	var ids []syscall.SysProcIDMap
	for line := range strings.Lines(string(ranges)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
		}
	}
	return ids
}

func hasCapability(capability uint) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<capability) != 0
}

// setUpNamespaces uses the capabilities that unshare gave, and then gives them up.
func setUpNamespaces(p request) error {
	// Capabilities belong to a thread, and this one goes on to exec.
	runtime.LockOSThread()
	if !p.Network {
		if err := startLoopback(); err != nil {
			return fmt.Errorf("loopback: %w", err)
		}
	}
	if p.OwnTemp {
		if err := replaceTempFolders(p.Policy); err != nil {
			return fmt.Errorf("temporary folders: %w", err)
		}
	}
	if p.LongRoot != "" {
		if err := catchScripts(p.LongRoot, filepath.Join(p.Scratch, scriptRunner)); err != nil {
			return fmt.Errorf("binfmt_misc: %w", err)
		}
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil // a kernel without ambient capabilities gave none
}

// catchScripts has the kernel start runner for each script whose interpreter is under root.
func catchScripts(root, runner string) error {
	const rules, longestMagic = "/proc/sys/fs/binfmt_misc", 120
	if err := unix.Mount("binfmt_misc", rules, "binfmt_misc", 0, ""); err != nil {
		return err
	}
	for i, mark := range []string{"#!", "#! "} {
		var magic strings.Builder
		for _, c := range []byte(mark + root[:min(len(root), longestMagic)]) {
			fmt.Fprintf(&magic, `\x%02x`, c)
		}
		// The first character separates the fields, and no path has this one.
		rule := strings.Join([]string{"", fmt.Sprint("rcache", i), "M", "", magic.String(), "", runner, ""}, "\x01")
		if err := os.WriteFile(rules+"/register", []byte(rule), 0); err != nil {
			return err
		}
	}
	return nil
}

// startLoopback lets a package's own tests talk to each other.
func startLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

// canRestrictFiles wants version 2, as version 1 forbids every rename across folders.
func canRestrictFiles() bool {
	version, err := landlocksys.LandlockGetABIVersion()
	return err == nil && version >= 2
}

func restrictFiles(p Policy) error {
	rules := append(readableRules("/", existing(p.Hidden)), landlock.PathAccess(landlocksys.AccessFSReadDir, "/"))
	for _, path := range append(tempFolders(), p.Writable...) {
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
