// Package sandbox keeps a build from the network, from secrets, and from
// writing outside its own folders, as far as the kernel allows. It also lifts
// the limit on #! lines, which padded paths exceed.
//
// A confined command is started through rcache itself, which gives up its
// rights and then becomes the command.
package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	json "github.com/go-json-experiment/json/v1"
)

// Command is the first argument with which the rcache binary calls Enter.
const Command = "enter-sandbox"

// A Policy says what a confined command may do. It may read all that is not hidden.
type Policy struct {
	Writable []string // files and folders, which must exist
	Hidden   []string // files and folders whose content it cannot read
	Network  bool     // without it, the command has a loopback interface of its own and no other

	// Scripts whose interpreter is under LongRoot run however long their #!
	// line is. That takes a link in Scratch, one of the writable folders.
	LongRoot, Scratch string
}

// A Sandbox confines commands by the means that this kernel offers.
type Sandbox struct {
	files, namespaces, scripts bool

	// Gaps says, a sentence each, what the kernel does not let it enforce.
	Gaps []string
}

// request is what Enter is to enforce.
type request struct {
	Policy
	Files, OwnTemp bool

	// User is who the command runs as, if Enter itself is root in its namespace only.
	User *user
}

type user struct{ UID, GID int }

// Probe finds out what the kernel allows.
func Probe(ctx context.Context) *Sandbox {
	s := &Sandbox{files: canRestrictFiles(), namespaces: true, scripts: true}
	if !s.files {
		s.Gaps = append(s.Gaps, "builds can read and write all that you can, as Landlock 2 (Linux 5.19) is not enabled")
	}
	if s.try(ctx) == nil {
		return s
	}
	s.scripts = false
	s.Gaps = append(s.Gaps, "a build cannot run a script that it writes with a padded path in its #! line, as that needs user namespaces and Linux 6.7")
	if err := s.try(ctx); err != nil {
		s.namespaces = false
		s.Gaps = append(s.Gaps, fmt.Sprintf("builds can reach the network and all in /tmp, as they cannot get namespaces (%v)", err))
	}
	return s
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
	if err := s.Confine(trial, Policy{LongRoot: scratch, Scratch: scratch}); err != nil {
		return err
	}
	return trial.Run()
}

// Confine changes a command that is not yet started. A nil Sandbox does nothing.
func (s *Sandbox) Confine(cmd *exec.Cmd, policy Policy) error {
	if s == nil {
		return nil
	}
	policy.Network = policy.Network || !s.namespaces
	if !s.scripts {
		policy.LongRoot = ""
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	r := request{Policy: policy, Files: s.files, OwnTemp: s.files && s.namespaces}
	r.User = unshare(cmd.SysProcAttr, r)
	return r.wrap(cmd)
}

// wrap puts Enter in front of a command.
func (r request) wrap(cmd *exec.Cmd) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if r.LongRoot != "" {
		if err := os.Symlink(self, filepath.Join(r.Scratch, scriptRunner)); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(r)
	cmd.Args = append([]string{self, Command, string(encoded), cmd.Path}, cmd.Args[1:]...)
	cmd.Path = self
	return err
}

// Enter takes the arguments that Confine gave to Command, and runs that command.
func Enter(args []string) error {
	var r request
	if err := json.Unmarshal([]byte(args[0]), &r); err != nil {
		return err
	}
	if err := setUpNamespaces(r); err != nil {
		return fmt.Errorf("set up the sandbox: %w", err)
	}
	if r.User != nil {
		return runAsUser(r, args[1:])
	}
	if r.Files {
		if err := restrictFiles(r.Policy); err != nil {
			return fmt.Errorf("restrict the build's files: %w", err)
		}
	}
	return syscall.Exec(args[1], args[1:], os.Environ())
}
