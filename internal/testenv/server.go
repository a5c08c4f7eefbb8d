package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// A server is a program that serves on loopback from a folder of its own.
type server struct {
	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
	litter []string // what it makes outside dir
}

// startServer calls start with a new folder, and again if that fails, since
// another process may take a port first.
func startServer(s *server, name string, start func() error) (err error) {
	for range 3 {
		*s = server{}
		if s.dir, err = os.MkdirTemp("", name+"-"); err != nil {
			break
		}
		if err = start(); err == nil {
			return nil
		}
		s.Stop()
	}
	return fmt.Errorf("start %s: %w", name, err)
}

// freePorts returns ports of 127.0.0.1 that nothing listens on just now.
func freePorts(n int) []string {
	ports := make([]string, n)
	for i := range ports {
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		_, ports[i], _ = strings.Cut(listener.Addr().String(), ":")
	}
	return ports
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

// command hides the developer's settings from the program.
func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// output runs a command to its end.
func output(cmd *exec.Cmd) (string, error) {
	var messages strings.Builder
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &messages)
	}
	return string(out), err
}

// run starts cmd, and returns once ready succeeds.
func (s *server) run(cmd *exec.Cmd, ready func(context.Context) error) error {
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	endWithParent(cmd)
	started := make(chan error)
	exited := make(chan struct{})
	go func() {
		// To the kernel the parent is this thread, which another test must not take over and end.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // it only ever ends by a kill, or with its reason in the log
		close(exited)
	}()
	if err := <-started; err != nil {
		return err
	}
	s.cmd, s.exited = cmd, exited
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("the server ended: %s", text)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *server) kill() {
	if s.exited != nil {
		_ = s.cmd.Process.Kill() // it may have ended already
		<-s.exited
	}
}

// Stop ends the server and removes its data.
func (s *server) Stop() {
	s.kill()
	for _, path := range append(s.litter, s.dir) {
		os.RemoveAll(path)
	}
}
