package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["front"] = scriptCommand("VAR ARG...", startFront)
	scriptCommands["unfront"] = scriptCommand("VAR", stopFront)
}

// fronts holds, by its URL, what stops each running `rcache serve`.
var fronts sync.Map

func startFront(ts *testscript.TestScript, args []string) {
	log, err := os.Create(ts.MkAbs(args[0] + ".log"))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command("sh", append([]string{"-c", `exec rcache serve --listen 0 "$@"`, "sh"}, args[1:]...)...)
	cmd.Dir, cmd.Stderr = ts.MkAbs("."), log
	for _, name := range []string{
		"PATH", "HOME", "RCACHE_HOME", "RCACHE_SYSTEM_CONFIG_PATH", "SPACK_DISABLE_LOCAL_CONFIG",
		"AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
	} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	out, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	stop := sync.OnceValue(func() error {
		_ = cmd.Process.Signal(os.Interrupt) // Wait reports one that had ended
		return cmd.Wait()
	})
	ts.Defer(func() { _ = stop() })
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		ts.Fatalf("rcache serve: %v: %s", stop(), ts.ReadFile(log.Name()))
	}
	ts.Setenv(args[0], strings.TrimSpace(line))
	fronts.Store(ts.Getenv(args[0]), stop)
}

func stopFront(ts *testscript.TestScript, args []string) {
	stop, ok := fronts.LoadAndDelete(ts.Getenv(args[0]))
	if !ok {
		ts.Fatalf("$%s names no running server", args[0])
	}
	ts.Check(stop.(func() error)())
}
