package release

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

// run runs a shell script in an empty folder, with $TOP at the top of the checkout.
func run(t *testing.T, script string) (dir, output string) {
	t.Helper()
	for _, program := range []string{"git", "cc", "make"} {
		testenv.Program(t, program)
	}
	top := testenv.Root(t)
	if _, err := os.Stat(filepath.Join(top, ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TOP="+top, "ARCH="+runtime.GOARCH)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return cmd.Dir, string(out)
}

func TestMainJobRunsFromAnArchive(t *testing.T) {
	dir, output := run(t, `
		VERSION=v9.9.9 "$TOP/release/build" . "$ARCH"
		sha256sum -c SHA256SUMS
		tar -xf rcache-v9.9.9-linux-$ARCH.tar.gz --strip-components 1
		bin/rcache --version
		grep -F -e '--jobs\fP=N' share/man/man1/rcache.1
		share/doc/rcache/examples/run.sh`)
	if !strings.Contains(output, "version v9.9.9") {
		t.Errorf("the program does not know its version:\n%s", output)
	}
	for _, file := range []string{
		"man/man1/rcache-mirror-create.1",
		"bash-completion/completions/rcache",
		"doc/rcache/licenses/github.com/spf13/cobra/LICENSE.txt",
	} {
		if _, err := os.Stat(filepath.Join(dir, "share", file)); err != nil {
			t.Error(err)
		}
	}
	program, err := elf.Open(filepath.Join(dir, "bin", "rcache"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if program.Section(".interp") != nil {
		t.Error("the program is not static")
	}
}

func TestMainJobRunsAfterGoInstall(t *testing.T) {
	run(t, `
		git clone -q --depth 1 "file://$TOP" clone
		GOBIN=$PWD/bin go install -C clone -trimpath ./cmd/rcache
		mv clone/examples . && rm -rf clone
		PATH=$PWD/bin:$PATH RCACHE=rcache examples/run.sh`)
}
