package phases

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"syscall"

	"rcache/buildcache/runenv"
)

// Enter replaces this process with a command that runs where the job's build would, and with the
// variables that its child reported. It returns only if it cannot.
func (j *Job) Enter(changes runenv.Env, command []string) error {
	env := j.baseEnv()
	maps.Copy(env, changes)
	if terminal, ok := os.LookupEnv("TERM"); ok {
		env["TERM"] = terminal
	}
	if err := os.Setenv("PATH", env["PATH"]); err != nil {
		return err
	}
	if os.Chdir(j.Source) != nil {
		if err := os.Chdir(j.Stage); err != nil {
			return err
		}
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, command, env.List()))
}
