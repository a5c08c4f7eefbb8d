package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"rcache/internal/testenv"
)

// TestInstallNeedsNoNetworkAndNoProgram configures a listener wherever rcache
// could look for recipes or sources, and installs from a folder and from a bundle.
func TestInstallNeedsNoNetworkAndNoProgram(t *testing.T) {
	t.Parallel()
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer upstream.Close()
	var connections atomic.Int32
	go func() {
		for conn, err := upstream.Accept(); err == nil; conn, err = upstream.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	url := "http://" + upstream.Addr().String()
	old := filepath.Join(testenv.Root(t), "testdata", "format1")
	for _, cache := range []string{filepath.Join(old, "cache"), old + "-bundle/whole.zip"} {
		home := t.TempDir()
		rcache := func(args ...string) (string, error) {
			cmd := exec.Command(testenv.Binary(t), append(args, "--cache", cache, "--mirror", url)...)
			cmd.Env = []string{
				"PATH=", "HOME=" + home, "RCACHE_SYSTEM_CONFIG_PATH=" + home,
				"RCACHE_PUBLIC_REPO=" + url, "HTTP_PROXY=" + url, "HTTPS_PROXY=" + url,
			}
			out, err := cmd.CombinedOutput()
			return string(out), err
		}
		for _, args := range [][]string{
			{"key", "trust", filepath.Join(old, "builder.pub")},
			{"install", "top", "target=x86_64"},
		} {
			if out, err := rcache(args...); err != nil {
				t.Fatalf("%s: %v\n%s", args, err, out)
			}
		}
		out, err := rcache("install", "absent", "top@9", "base")
		if err == nil {
			t.Error("what is absent was installed")
		}
		wantAll(t, out, "no entry for absent", "no entry for top@9")
	}
	if n := connections.Load(); n > 0 {
		t.Errorf("upstream got %d connections", n)
	}
}

// TestBundleInstallsInANetworkNamespace is the offline half of the ROCm test, for machines without its inputs.
func TestBundleInstallsInANetworkNamespace(t *testing.T) {
	t.Parallel()
	u := newOfflineUser(t)
	old := filepath.Join(testenv.Root(t), "testdata", "format1")
	key, err := os.ReadFile(filepath.Join(old, "builder.pub"))
	u.check(err)
	u.check(os.CopyFS(filepath.Join(u.dir, "media"), os.DirFS(old+"-bundle")))
	u.trust(string(key))
	prefix := field(t, "prefix", u.must("install", "--json", "--cache", "media/parts.zip", "top", "target=x86_64"))
	if !strings.HasPrefix(prefix["base"], u.home+"/") {
		t.Errorf("base is installed at %q", prefix["base"])
	}
}

// An offlineUser is an ordinary user with an empty home and PATH, in a network
// namespace with no interface. Its programs may make no socket and start no other.
type offlineUser struct {
	*testing.T
	dir, home, program string
}

const nobody = 65534

func newOfflineUser(t *testing.T) *offlineUser {
	dir, err := os.MkdirTemp("", "offline") // the test's own folder is closed to other users
	u := &offlineUser{t, dir, filepath.Join(dir, "home"), filepath.Join(dir, "rcache")}
	u.check(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	program, err := os.ReadFile(testenv.Binary(t))
	u.check(err)
	u.check(os.WriteFile(u.program, program, 0o755))
	u.check(os.Chmod(dir, 0o755))
	u.check(os.Mkdir(u.home, 0o755))
	if os.Getuid() == 0 {
		u.check(os.Chown(u.home, nobody, nobody))
	}
	return u
}

func (u *offlineUser) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// command runs as the user, with no network.
func (u *offlineUser) command(args ...string) *exec.Cmd {
	isolate := []string{"--net", "--map-current-user"}
	if os.Getuid() == 0 {
		isolate = []string{"--net", fmt.Sprint("--setuid=", nobody), fmt.Sprint("--setgid=", nobody)}
	}
	cmd := exec.Command(testenv.Program(u, "unshare"), append(isolate, args...)...)
	cmd.Dir = u.dir
	cmd.Env = []string{"PATH=", "HOME=" + u.home}
	return cmd
}

func (u *offlineUser) run(program string, args ...string) (string, error) {
	u.Helper()
	trace := filepath.Join(u.home, ".trace")
	strace := []string{
		testenv.Program(u, "strace"), "-f", "-qq", "--seccomp-bpf", "-e", "signal=none",
		"-e", "trace=socket,connect,execve", "-o", trace, program,
	}
	cmd := u.command(append(strace, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, runErr := cmd.Output()
	u.Logf("%s %s\n%s", filepath.Base(program), strings.Join(args, " "), &stderr)
	calls, err := os.ReadFile(trace)
	u.check(err)
	u.check(os.Remove(trace))
	text := string(calls)
	if strings.Count(text, "execve(") != 1 || strings.Contains(text, "socket(") || strings.Contains(text, "connect(") {
		u.Errorf("%s made a socket or started a program:\n%s", filepath.Base(program), text)
	}
	return string(out), runErr
}

func (u *offlineUser) must(args ...string) string {
	u.Helper()
	out, err := u.run(u.program, args...)
	u.check(err)
	return out
}

func (u *offlineUser) trust(publicKey string) {
	u.check(os.WriteFile(filepath.Join(u.dir, "builder.pub"), []byte(publicKey), 0o644))
	u.must("key", "trust", "builder.pub")
}
