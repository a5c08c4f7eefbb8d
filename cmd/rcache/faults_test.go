package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"rcache/internal/testenv"
)

// A bulkUser runs the real program in a folder that holds "tree", of several frames.
type bulkUser struct {
	*testing.T
	dir string
	env []string
}

func newBulkUser(t *testing.T) bulkUser {
	u := bulkUser{T: t, dir: t.TempDir()}
	u.env = testenv.Home(t, u.dir)
	noise := rand.NewChaCha8([32]byte{})
	for i := range 300 {
		content := make([]byte, 40<<10)
		_, _ = noise.Read(content)
		path := filepath.Join(u.dir, "tree", fmt.Sprint(i%10), fmt.Sprint(i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	u.must("rcache key create")
	return u
}

func (u bulkUser) shell(script string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u bulkUser) must(script string) string {
	u.Helper()
	out, err := u.shell(script).CombinedOutput()
	if err != nil {
		u.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// killEverywhere kills a command later and later, until it ends by itself, and
// calls check after each try.
func (u bulkUser) killEverywhere(command string, check func()) {
	for delay := time.Millisecond; ; delay += delay / 2 {
		cmd := u.shell("exec " + command)
		var messages bytes.Buffer
		cmd.Stderr = &messages
		if err := cmd.Start(); err != nil {
			u.Fatal(err)
		}
		timer := time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		timer.Stop()
		check()
		if err == nil {
			return
		}
		if !cmd.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
			u.Fatalf("%s, after a kill: %v\n%s", command, err, &messages)
		}
	}
}

// wholeIfListed checks that an entry that can be seen can be installed.
const wholeIfListed = `listed=$(rcache list --cache cache pkg); [ -z "$listed" ] ||
	{ rm -rf checked; rcache install --cache cache --root checked pkg; diff -r tree checked/pkg-*; }`

func TestKilledPushPublishesAllOrNothing(t *testing.T) {
	t.Parallel()
	u := newBulkUser(t)
	u.killEverywhere("rcache push --prefix tree --cache cache pkg@1", func() { u.must(wholeIfListed) })
	u.must("diff -r tree checked/pkg-*")
}

func TestKilledInstallLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	u := newBulkUser(t)
	u.must("rcache push --prefix tree pkg@1")
	checkKilledInstalls(t, u)
}

// checkKilledInstalls wants all of pkg or none of it after each kill, and no leftovers in the end.
func checkKilledInstalls(t *testing.T, u bulkUser) {
	t.Helper()
	u.killEverywhere("rcache install --root root pkg", func() {
		u.must(`if prefix=$(rcache location --root root pkg); then diff -r tree "$prefix"; else ! ls root/pkg-*; fi`)
	})
	if left := u.must("diff -r tree root/pkg-*; find root/.rcache/staging -mindepth 1"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestKilledBuildPublishesAllOrNothing(t *testing.T) {
	t.Parallel()
	u := newBulkUser(t)
	u.must(
		`mkdir -p repo/packages/pkg; echo 'repo: {namespace: test}' > repo/repo.yaml
cat > repo/packages/pkg/package.py <<END
from spack.package import *

class Pkg(Package):
    has_code = False
    version("1")

    def install(self, spec, prefix):
        which("sh")("-c", 'for d in $PWD/tree/*; do cp -r \$d \$0; sleep 0.02; done', prefix)
END`,
	)
	u.killEverywhere("rcache build --repo repo --cache cache pkg", func() { u.must(wholeIfListed) })
	u.must("diff -r tree checked/pkg-*")
}

func TestConcurrentInstallsShareOneTree(t *testing.T) {
	t.Parallel()
	u := newBulkUser(t)
	u.must("rcache push --prefix tree pkg@1")
	outputs := make([][]byte, 4)
	var group sync.WaitGroup
	for i := range outputs {
		group.Go(func() { outputs[i], _ = u.shell("rcache install --root root pkg").Output() })
	}
	group.Wait()
	if all := string(
		bytes.Join(outputs, nil),
	); strings.Count(all, "installed") != 1 ||
		strings.Count(all, "present") != 3 {
		t.Errorf("got:\n%s", all)
	}
	u.must("diff -r tree root/pkg-*")
}

func TestFullDiskIsNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	u := newBulkUser(t)
	const mount = "mount -t tmpfs -o size=3m tmpfs small"
	if out, err := u.shell("mkdir small; unshare -rm " + mount).CombinedOutput(); err != nil {
		testenv.Missing(t, "cannot mount a small file system: %s", out)
	}
	u.must("rcache push --prefix tree pkg@1")
	oneError := regexp.MustCompile(
		`^rcache: [^\n]*pkg@1[^\n]*/small[^\n]*no space left on device[^\n]*\n(Free some space[^\n]*\n)?failed\n$`,
	)
	for _, command := range []string{
		"rcache install --force --root small pkg",
		"rcache push --prefix tree --cache small pkg@1",
	} {
		if out := u.must(
			fmt.Sprintf("unshare -rm sh -c '%s; %s || echo failed; find small -type f'", mount, command),
		); !oneError.MatchString(
			out,
		) {
			t.Errorf("%s:\n%s", command, out)
		}
	}
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector multiplies the memory")
	}
	t.Parallel()
	u := newBulkUser(t)
	timer := testenv.Program(t, "time")
	const limit = 256 << 10 // KiB
	u.must("truncate -s 600M tree/large")
	for _, command := range []string{"rcache push --prefix tree pkg@1", "rcache install --root root pkg"} {
		// A child of this process would start at this process's own peak.
		u.must("GOMAXPROCS=2 " + timer + " -f %M -o peak " + command)
		if peak := testenv.Must(strconv.Atoi(strings.TrimSpace(u.must("cat peak")))); peak > limit {
			t.Errorf("%s took %d MiB", command, peak>>10)
		}
	}
	u.must("cmp tree/large root/pkg-*/large")
}
