package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"rcache/internal/testenv"
)

// An account runs rcache as an ordinary user of a centre does: in a folder of its own,
// which lies outside /tmp and below one that only root can list.
type account struct {
	*testing.T
	id  uint32
	dir string
}

// colleagues is a group that every account is in, beside its own.
const colleagues = 64200

// newAccount needs an id that no test beside it has, as `ulimit -u` counts all of a user's threads.
func newAccount(t *testing.T, id uint32) account {
	t.Helper()
	if os.Getuid() != 0 {
		testenv.Missing(t, "only root can act as another user")
	}
	homes, err := os.MkdirTemp("/var/lib", "rcache-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(homes) })
	a := account{T: t, id: id, dir: filepath.Join(homes, "account")}
	const prepare = `mkdir -p "$1/bin" "$1/user"; chown -R "$2:$2" "$1"; chmod 711 "$1/.."
		ln "$0" "$1/bin" || cp "$0" "$1/bin"`
	out, err := exec.Command("sh", "-ec", prepare, testenv.Binary(t), a.dir, a.number()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return a
}

func (a account) number() string { return strconv.Itoa(int(a.id)) }

// run runs a bash script, and returns all that it printed.
func (a account) run(script string) (string, error) {
	cmd := exec.CommandContext(a.Context(), "bash", "-ec", script)
	cmd.Dir = a.dir
	cmd.Env = append(testenv.Home(a, a.dir), "PATH="+a.dir+"/bin:/usr/bin:/bin")
	credential := &syscall.Credential{Uid: a.id, Gid: a.id, Groups: []uint32{colleagues}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (a account) must(script string) string {
	a.Helper()
	out, err := a.run(script)
	if err != nil {
		a.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// addRecipe puts a package in the repository "repo". Its build is a shell script
// that gets the prefix as $1, and in which $ACCOUNT is the account's folder.
func (a account) addRecipe(name, script string) {
	a.Helper()
	class := strings.ToUpper(name[:1]) + name[1:]
	a.must(`mkdir -p repo/packages/` + name + `; echo 'repo: {namespace: test}' > repo/repo.yaml
		cat > repo/packages/` + name + `/package.py <<'END'
from spack.package import *

class ` + class + `(Package):
    has_code = False
    version("1")

    def install(self, spec, prefix):
        which("sh")("-ec", r"""ACCOUNT=` + a.dir + "\n" + script + `
""", "sh", prefix)
END`)
}
