package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// unshare asks for the namespaces that the means need. It returns the user if
// the process will be root in them though it is not outside.
func unshare(attr *syscall.SysProcAttr, m means) *user {
	if m.Networks {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	if m.Mounts {
		attr.Cloneflags |= unix.CLONE_NEWNS
	}
	if m.Hostname {
		attr.Cloneflags |= unix.CLONE_NEWUTS
	}
	// binfmt_misc belongs to a user namespace: without one of its own, a rule would reach the whole machine.
	mayDoWithout := hasCapability(unix.CAP_SYS_ADMIN) && hasCapability(unix.CAP_NET_ADMIN)
	if !m.Scripts && (attr.Cloneflags == 0 || mayDoWithout) {
		return nil
	}
	attr.Cloneflags |= unix.CLONE_NEWUSER
	attr.UidMappings = sameIDs("/proc/self/uid_map", os.Getuid(), unix.CAP_SETUID)
	attr.GidMappings = sameIDs("/proc/self/gid_map", os.Getgid(), unix.CAP_SETGID)
	attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	if !m.Scripts || attr.UidMappings[0].ContainerID == 0 {
		return nil
	}
	// The files of binfmt_misc belong to id 0, and cannot be written unless that is mapped.
	attr.UidMappings[0].ContainerID = 0
	attr.GidMappings[0].ContainerID = 0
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
	inner := request{Policy: r.Policy, Means: r.Means, Prepared: true}
	if err := inner.wrap(cmd); err != nil {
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

// capabilitiesOfThread names, to the kernel, the sets of the calling thread.
func capabilitiesOfThread() *unix.CapUserHeader {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
}

func hasCapability(capability uint) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(capabilitiesOfThread(), &sets[0])
	return err == nil && sets[0].Effective&(1<<capability) != 0
}

// setUpNamespaces uses the capabilities that unshare gave, and then gives them up.
func setUpNamespaces(r request) error {
	if r.Prepared {
		return nil
	}
	if r.Means.Networks {
		if err := startLoopback(); err != nil {
			return fmt.Errorf("loopback: %w", err)
		}
	}
	if r.Means.Mounts {
		if err := guardByMounts(r); err != nil {
			return fmt.Errorf("mounts: %w", err)
		}
	}
	if r.Means.Scripts {
		if err := catchScripts(r.LongRoot, filepath.Join(r.Scratch, scriptRunner)); err != nil {
			return fmt.Errorf("binfmt_misc: %w", err)
		}
	}
	if r.Means.Mounts && !r.Means.Landlock && r.User == nil && os.Geteuid() == 0 {
		if err := bindRootToMounts(); err != nil {
			return fmt.Errorf("give up root's capabilities: %w", err)
		}
	}
	err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	if errors.Is(err, unix.EINVAL) {
		return nil // a kernel without ambient capabilities gave none
	}
	return err
}

// bindRootToMounts keeps the programs that root starts from undoing the mounts, and from
// looking past them through /proc/PID/root. Landlock, where there is one, forbids both.
func bindRootToMounts() error {
	for _, capability := range []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE} {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return err
		}
	}
	// Root's programs would get back whatever is inheritable.
	var sets [2]unix.CapUserData
	if err := unix.Capget(capabilitiesOfThread(), &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable = 0
	return unix.Capset(capabilitiesOfThread(), &sets[0])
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
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
