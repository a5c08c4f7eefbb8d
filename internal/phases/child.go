package phases

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"rcache/buildcache/runenv"
)

// ChildCommand is the hidden command of the rcache binary that runs a job. Its argument is the job's file.
const ChildCommand = "run-phases"

const (
	jobFile    = "rcache-job.json"
	resultFile = "rcache-result.json"
)

// inherited lists the only variables that reach a build from its caller. Whatever else the caller
// has could change the result without changing the hash, or could be a credential.
func inherited() []string {
	return []string{"PATH", "USER", "LOGNAME", "SSL_CERT_FILE", "SSL_CERT_DIR"}
}

// baseEnv is the environment in which the child starts.
func (j *Job) baseEnv() runenv.Env {
	env := runenv.Env{"HOME": filepath.Join(j.Stage, "home"), "TMPDIR": filepath.Join(j.Stage, "tmp")}
	for _, name := range inherited() {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// Command returns the child process for a job, not yet started. The caller sets its Stdout and Stderr,
// runs it, and passes the outcome to [Job.Result]. Cancelling ctx kills all that the build started.
func (j *Job) Command(ctx context.Context) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	env, file := j.baseEnv(), filepath.Join(j.Stage, jobFile)
	err = errors.Join(
		os.MkdirAll(env["HOME"], 0o700),
		os.MkdirAll(env["TMPDIR"], 0o700),
		os.RemoveAll(filepath.Join(j.Stage, resultFile)),
		os.WriteFile(file, data, 0o600),
	)
	if err != nil {
		return nil, fmt.Errorf("prepare the stage: %w", err)
	}
	cmd := exec.CommandContext(ctx, self, ChildCommand, file)
	cmd.Dir = j.Stage
	cmd.Env = env.List()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd, nil
}

// Result reads the child's report, given the error from running it. A failed build is a [*Failure].
func (j *Job) Result(runErr error) (*Result, error) {
	var result Result
	err := readJSON(filepath.Join(j.Stage, resultFile), &result)
	switch {
	case err == nil && result.Failure != nil:
		return nil, result.Failure
	case runErr != nil:
		return nil, fmt.Errorf("the build process stopped: %w", runErr)
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("the build process ended without a report")
	case err != nil:
		return nil, err
	}
	return &result, nil
}

func readJSON[T any](file string, into *T) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
