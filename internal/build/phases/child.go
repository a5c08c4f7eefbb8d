package phases

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sys/unix"

	"rcache/buildcache/runenv"
	"rcache/internal/build/downloads/proxy"
)

// ChildCommand is the hidden command of the rcache binary that runs a job. Its argument is the job's file.
const ChildCommand = "run-phases"

// file names one of the two files through which parent and child talk. Each task has its own,
// as the others may run beside a build.
func (j *Job) file(kind string) string {
	return filepath.Join(j.Stage, ".rcache-"+kind+string(j.Task)+".json")
}

// OutsidePath returns the parent's path of what the child sees at a path in its stage.
func (j *Job) OutsidePath(path string) string {
	if rest, inStage := strings.CutPrefix(path, j.Stage); inStage && j.Outside != "" {
		return j.Outside + rest
	}
	return path
}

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
	env["PATH"] = InheritedPath()
	return env
}

// InheritedPath returns the PATH with which a build starts. The externals in /usr are found through it.
func InheritedPath() string { return cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin") }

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
	env := j.baseEnv()
	file := j.file("job")
	if err := j.prepareStage(env, data); err != nil {
		return nil, fmt.Errorf("prepare the stage: %w", err)
	}
	cmd := exec.CommandContext(ctx, self, ChildCommand, file)
	cmd.Dir = j.OutsidePath(j.Stage)
	cmd.Env = env.List()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// The child takes the end of its input for the death of its parent.
	if j.Lifeline != nil {
		cmd.Stdin = j.Lifeline
		return cmd, nil
	}
	_, err = cmd.StdinPipe()
	return cmd, err
}

func (j *Job) prepareStage(env runenv.Env, encoded []byte) error {
	for _, folder := range []string{env["HOME"], env["TMPDIR"]} {
		if err := os.MkdirAll(j.OutsidePath(folder), 0o700); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(j.OutsidePath(j.file("result"))); err != nil {
		return err
	}
	return os.WriteFile(j.OutsidePath(j.file("job")), encoded, 0o600)
}

// Result reads the child's report, given the error from running it. A failed build is a [*Failure].
func (j *Job) Result(runErr error) (*Result, error) {
	var result Result
	err := readJSON(j.OutsidePath(j.file("result")), &result)
	switch {
	case err == nil && result.Failure != nil:
		return nil, result.Failure
	case err == nil:
		return &result, nil
	case runErr != nil:
		return nil, fmt.Errorf("the build process stopped: %w", runErr)
	default:
		return nil, fmt.Errorf("the build process left no report: %w", err)
	}
}

// Serve is the whole life of a child process: it does the job in a file and writes the report. Then it
// kills its process group, itself included, so that nothing goes on writing to the prefix.
func Serve(ctx context.Context, file string) error {
	var job Job
	if err := readJSON(file, &job); err != nil {
		return err
	}
	if unix.Getpgrp() != os.Getpid() {
		return errors.New("a build must lead its own process group")
	}
	if job.ProxyHost != "" && job.Task != Replay {
		if err := proxy.Offer(unix.Stdin, job.ProxyHost); err != nil {
			return err
		}
	}
	if err := dieWithParent(); err != nil {
		return err
	}
	if err := os.Chdir(job.Stage); err != nil {
		return err
	}
	unix.Umask(0o022)
	report, err := json.Marshal(job.run(ctx, os.Stdout, os.Stderr))
	if err != nil {
		return err
	}
	if err := os.WriteFile(job.file("result"), report, 0o600); err != nil {
		fmt.Fprintln(os.Stderr, "rcache: cannot report the build's result:", err)
	}
	return killGroup()
}

func killGroup() error { return unix.Kill(0, unix.SIGKILL) }

// dieWithParent watches standard input, and leaves the build an empty one in its place.
func dieWithParent() error {
	lifeline, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(lifeline), "parent"))
		_ = killGroup()
	}()
	empty, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	err = unix.Dup2(empty, 0)
	return errors.Join(err, unix.Close(empty))
}

func readJSON[T any](file string, into *T) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // or a recipe would get 4.0 for an attribute of 4
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
