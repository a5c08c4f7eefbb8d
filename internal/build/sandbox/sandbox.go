// Package sandbox keeps a build from the network, from secrets, and from
// writing outside its own folders, as far as the kernel allows. It also lifts
// the limit on #! lines, which padded paths exceed.
//
// Files are guarded by mounts in a namespace of the build's own, and by
// Landlock. Either does the job alone, as many kernels offer only one.
//
// A confined command is started through rcache itself, which gives up its
// rights and then becomes the command. See [Enter].
package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/disk"
)

// Command is the first argument with which the rcache binary calls Enter.
const Command = "enter-sandbox"

// A Policy says what a confined command may do. It may read all that is not hidden.
type Policy struct {
	Writable []string // files and folders, which must exist
	Hidden   []string // files and folders whose content it cannot read
	Network  bool     // without it, the command has a loopback interface of its own and no other

	// Needed are paths that the command is known to read. The sandbox finds all
	// else by listing folders, which a folder of mode 0711 does not allow.
	Needed []string

	// Scripts whose interpreter is under LongRoot run however long their #!
	// line is. That takes a link in Scratch, one of the writable folders.
	LongRoot, Scratch string

	// Alias, if set, is a path in TempFolder at which the command sees Scratch too. See [Sandbox.HasAliases].
	Alias string
	// Unseen are names that the temporary folders lack for the command, if it has mounts.
	Unseen []string
}

// TempFolder is a folder that each confined command has for itself, if it has mounts.
const TempFolder = "/tmp"

// means are the features of the kernel that a sandbox uses.
type means struct {
	Landlock bool
	Mounts   bool // a mount namespace
	Networks bool // a network namespace
	Scripts  bool // a binfmt_misc of its own
	Hostname bool // a namespace for the host name, which all threads share
}

// A Sandbox confines commands by the means that this kernel offers.
type Sandbox struct {
	means means

	// Gaps says, a sentence each, what the kernel does not let it enforce.
	Gaps []string
}

// HasAliases reports whether a [Policy] may have an Alias. A nil Sandbox has none.
func (s *Sandbox) HasAliases() bool {
	return s != nil && s.means.Mounts && slices.Contains(tempFolders(), TempFolder)
}

// HasOwnNetwork reports whether a command can be kept from the machine's network. With a nil Sandbox it cannot.
func (s *Sandbox) HasOwnNetwork() bool { return s != nil && s.means.Networks }

// request is what Enter is to enforce.
type request struct {
	Policy
	Means means

	// User is who the command runs as, if Enter itself is root in its namespace only.
	User *user
	// Prepared says that an outer Enter has set the namespaces up.
	Prepared bool
}

type user struct{ UID, GID int }

// Probe finds out what the kernel allows.
func Probe(ctx context.Context) *Sandbox {
	landlock := hasLandlock()
	// Sites often turn off one kind of namespace alone, most often the network's.
	bestFirst := []means{
		{Mounts: true, Networks: true, Scripts: true, Hostname: true},
		{Mounts: true, Networks: true, Scripts: true},
		{Mounts: true, Networks: true},
		{Mounts: true, Scripts: true},
		{Mounts: true},
		{Networks: true},
	}
	var refusal error
	for _, candidate := range bestFirst {
		candidate.Landlock = landlock
		s := &Sandbox{means: candidate}
		err := s.try(ctx)
		if err == nil {
			s.Gaps = candidate.gaps(refusal)
			return s
		}
		refusal = err
	}
	least := means{Landlock: landlock}
	return &Sandbox{means: least, Gaps: least.gaps(refusal)}
}

// gaps says what cannot be enforced. refusal is the kernel's answer to a request for more.
func (m means) gaps(refusal error) []string {
	var gaps []string
	if !m.Mounts && !m.Landlock {
		gaps = append(gaps, "builds can read and write all that you can, "+
			"as they get neither a mount namespace nor Landlock 2 (Linux 5.19)")
	}
	if !m.Scripts {
		gaps = append(gaps, "a build cannot run a script that it writes with a padded path in its #! line, "+
			"as that needs user namespaces and Linux 6.7")
	}
	const lacksNamespace = "builds can reach %s, as they cannot get namespaces (%v)"
	switch {
	case !m.Networks && !m.Mounts:
		gaps = append(gaps, fmt.Sprintf(lacksNamespace, "the network and all in /tmp", refusal))
	case !m.Networks:
		gaps = append(gaps, fmt.Sprintf(lacksNamespace, "the network", refusal))
	case !m.Mounts:
		gaps = append(gaps, fmt.Sprintf(lacksNamespace, "all in /tmp", refusal))
	}
	return gaps
}

// try confines a command that does nothing.
func (s *Sandbox) try(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "rcache-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	trial := exec.CommandContext(ctx, self, "--version")
	trial.Dir = scratch
	policy := Policy{Writable: []string{scratch}, LongRoot: scratch, Scratch: scratch}
	if err := s.Confine(trial, policy); err != nil {
		return err
	}
	return trial.Run()
}

// Confine changes a command that is not yet started. A nil Sandbox does nothing.
func (s *Sandbox) Confine(cmd *exec.Cmd, policy Policy) error {
	if s == nil {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	r := request{Policy: policy, Means: s.means}
	r.Means.Networks = s.means.Networks && !policy.Network
	r.Means.Scripts = s.means.Scripts && policy.LongRoot != ""
	if r.Means.Scripts {
		if err := disk.Symlink(self, filepath.Join(r.Scratch, scriptRunner)); err != nil {
			return err
		}
	}
	r.Hidden = policy.hiddenPaths()
	programs := filepath.SplitList(os.Getenv("PATH"))
	r.Needed = slices.Concat(policy.Needed, policy.Writable, programs, []string{self, cmd.Path, policy.LongRoot})
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	r.User = unshare(cmd.SysProcAttr, r.Means)
	return r.wrap(cmd)
}

// wrap puts Enter in front of a command.
func (r request) wrap(cmd *exec.Cmd) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	cmd.Args = append([]string{self, Command, string(encoded), cmd.Path}, cmd.Args[1:]...)
	cmd.Path = self
	return nil
}

// Enter takes the arguments that Confine gave to Command, and runs that command. If the command is
// rcache and this process is as confined as a new one would be, Enter saves the second start: it
// returns the command, and the caller must go on as that.
func Enter(args []string) (goOnAs []string, err error) {
	var r request
	if err := json.Unmarshal([]byte(args[0]), &r); err != nil {
		return nil, err
	}
	command := args[1:]
	// Capabilities belong to a thread, so the one that gives them up must start the command.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := setUpNamespaces(r); err != nil {
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}
	if r.User != nil {
		return nil, runAsUser(r, command)
	}
	if r.Means.Landlock {
		if err := restrictFiles(r); err != nil {
			return nil, fmt.Errorf("restrict the build's files: %w", err)
		}
	}
	if self, _ := os.Executable(); command[0] == self && r.bindsEveryThread() {
		return command, nil
	}
	return nil, syscall.Exec(command[0], command, os.Environ())
}

// bindsEveryThread reports whether Enter has done nothing that holds for its own thread alone, such as
// giving up capabilities. Root would get those back in a new program, and Landlock binds all threads.
func (r request) bindsEveryThread() bool {
	return r.Prepared || r.Means.Hostname && r.Means.Landlock && os.Geteuid() == 0
}
