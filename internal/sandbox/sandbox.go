// Package sandbox keeps a build from the network, from secrets, and from
// writing outside its own folders, as far as the kernel allows.
//
// A confined command is started through rcache itself, which gives up its
// rights and then becomes the command.
package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Command is the hidden command of the rcache binary that calls Enter.
const Command = "enter-sandbox"

// A Policy says what a confined command may do. It may read all that is not hidden.
type Policy struct {
	Writable []string // files and folders, which must exist
	Hidden   []string // files and folders whose content it cannot read
	Network  bool     // without it, the command has a loopback interface of its own and no other
}

// A Sandbox confines commands by the means that this kernel offers.
type Sandbox struct {
	files, network bool

	// Gaps says, a sentence each, what the kernel does not let it enforce.
	Gaps []string
}

// request is what Enter is to enforce.
type request struct {
	Policy
	Files bool
}

// Probe finds out what the kernel allows.
func Probe(ctx context.Context) *Sandbox {
	s := &Sandbox{files: canRestrictFiles(), network: true}
	if !s.files {
		s.Gaps = append(s.Gaps, "builds can read and write all that you can, as Landlock 2 (Linux 5.19) is not enabled")
	}
	self, err := os.Executable()
	if err == nil {
		trial := exec.CommandContext(ctx, self, "--help")
		if err = s.Confine(trial, Policy{}); err == nil {
			err = trial.Run()
		}
	}
	if s.network = err == nil; !s.network {
		s.Gaps = append(s.Gaps, fmt.Sprintf("builds can reach the network, as they cannot get a network namespace (%v)", err))
	}
	return s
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
	if policy.Network = policy.Network || !s.network; !policy.Network {
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{}
		}
		unshareNetwork(cmd.SysProcAttr)
	}
	encoded, err := json.Marshal(request{policy, s.files})
	cmd.Args = append([]string{self, Command, string(encoded), cmd.Path}, cmd.Args[1:]...)
	cmd.Path = self
	return err
}

// Enter takes the arguments that Confine gave to Command, and returns only if it fails.
func Enter(args []string) error {
	var r request
	if err := json.Unmarshal([]byte(args[0]), &r); err != nil {
		return err
	}
	if !r.Network {
		if err := startLoopback(); err != nil {
			return fmt.Errorf("start the sandbox's loopback interface: %w", err)
		}
	}
	if r.Files {
		if err := restrictFiles(r.Policy); err != nil {
			return fmt.Errorf("restrict the build's files: %w", err)
		}
	}
	return syscall.Exec(args[1], args[1:], os.Environ())
}
