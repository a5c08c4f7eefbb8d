package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"rcache/internal/testenv"
)

// failFlock makes flock fail with errno in what this goroutine starts from now
// on, as it does on some cluster file systems. The thread ends with the goroutine.
func failFlock(t *testing.T, errno unix.Errno) {
	if _, err := confine(0, answers(unix.SYS_FLOCK, errno)); err != nil {
		t.Error(err)
	}
}

func TestInstallsShareATreeWithoutFlock(t *testing.T) {
	t.Parallel()
	u := newBulkUser(t)
	u.must("rcache push --prefix tree pkg@1; mkdir small; rcache push --prefix small first@1")
	failFlock(t, unix.ENOSYS)
	u.must("rcache install --root root first; test -e root/.rcache/locks/no-flock")

	// Some nodes of a cluster may have flock.
	errnos := []unix.Errno{unix.ENOSYS, unix.ENOLCK, unix.EOPNOTSUPP, 0, 0}
	outputs := make([][]byte, len(errnos))
	var group sync.WaitGroup
	for i, errno := range errnos {
		group.Go(func() {
			if errno != 0 {
				failFlock(t, errno)
			}
			outputs[i], _ = u.shell("rcache install --root root pkg").CombinedOutput()
		})
	}
	group.Wait()
	all := string(bytes.Join(outputs, nil))
	if strings.Count(all, "installed ") != 1 || strings.Count(all, "present ") != len(errnos)-1 {
		t.Errorf("got:\n%s", all)
	}

	u.must("diff -r tree root/pkg-*; rcache uninstall --root root pkg")
	checkKilledInstalls(t, u)
}

func TestUninstallNeverBreaksAConcurrentInstall(t *testing.T) {
	t.Parallel()
	u := newStackUser(t, t.TempDir(), "app")
	// Once app is installed, what it needs must stay, however the two loops interleave.
	u.must(`
		while [ ! -e done ]; do
			for command in 'uninstall mid' 'uninstall base' gc clean; do rcache $command --root root || true; done
		done >/dev/null 2>&1 &
		trap 'touch done; wait' EXIT
		for round in $(seq 15); do
			rcache install --cache cache --root root app
			rcache run --root root app -- app
			rcache uninstall --root root app
		done`)
}

func TestInstallStartsAgainIfADependencyGoes(t *testing.T) {
	t.Parallel()
	u := newStackUser(t, t.TempDir(), "app")
	// The install has found base present, and waits for the lock of app.
	out := u.must(`
		rcache install --cache cache --root root base >/dev/null
		app=$(rcache install --cache cache --root other app | sed -n '$s|.*/||p')
		exec 9>root/.rcache/locks/$app; flock 9
		rcache install --cache cache --root root app >result 2>messages 9>&- &
		until grep -qs waiting messages; do sleep 0.05; done
		rcache uninstall --root root base >/dev/null
		exec 9>&-; wait $!
		cat result; rcache run --root root app -- app`)
	if strings.Count(out, "installed ") != 3 || !strings.HasSuffix(out, "base 2.0\n") {
		t.Errorf("got:\n%s", out)
	}
}

// The guest is not in the team.
const team, ann, ben, guest = 64100, 64101, 64102, 64103

// invite gives the team the tree "root", and lets everybody use the program and the caches.
func (u bulkUser) invite(caches string) {
	if os.Getuid() != 0 {
		testenv.Missing(u.T, "only root can act as two users")
	}
	u.must(fmt.Sprintf(`mkdir -p bin etc/keys; cp "$(command -v rcache)" bin; rcache key export > etc/keys/site.pub
		echo '{trust: [keys]}' > etc/rcache.yaml
		install -d -g %d -m 2775 root; install -d -m 1777 homes
		chmod -R a+rX bin etc %[2]s; chmod a+rx . ..; chmod -R a-w %[2]s`, team, caches))
}

// shellOf returns a shell of an invited user, whose umask shares nothing.
func (u bulkUser) shellOf(user uint32, script string) *exec.Cmd {
	const setUp = "export PATH=$PWD/bin:/usr/bin:/bin RCACHE_HOME=$PWD/homes/%d; umask 077; "
	cmd := u.shell(fmt.Sprintf(setUp, user) + script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	if user != guest {
		cmd.SysProcAttr.Credential.Groups = []uint32{team}
	}
	return cmd
}

func (u bulkUser) mustAs(user uint32, script string) string {
	u.Helper()
	out, err := u.shellOf(user, script).CombinedOutput()
	if err != nil {
		u.Fatalf("user %d: %s: %v\n%s", user, script, err, out)
	}
	return string(out)
}

func TestColleaguesShareATree(t *testing.T) {
	t.Parallel()
	admin := newStackUser(t, t.TempDir(), "app")
	admin.invite("cache")
	admin.must("echo '{caches: [../cache], trust: [keys]}' > etc/rcache.yaml")
	const cacheState = "find cache -printf '%p %T@\n'"
	before := admin.must(cacheState)
	as := admin.mustAs

	const publish = "; rcache module refresh --root root; rcache view --root root root/view "
	as(ann, "rcache install --root root mid"+publish+"mid")
	as(ben, "rcache install --root root app base"+publish+"app")
	odd := admin.must(fmt.Sprintf("find root ! -type l ! -perm -g+rw,o+r -o ! -gid %d -o -type d ! -perm -g+s", team))
	if odd != "" {
		t.Errorf("the group cannot change these:\n%s", odd)
	}
	as(guest, "rcache install --root root app; rcache run --root root app -- app; root/view/bin/base")
	as(guest, `mkdir -p $RCACHE_HOME; echo 'modules: {default: {roots: {tcl: mine}}}' > $RCACHE_HOME/modules.yaml
		rcache module tcl refresh --root root -C $RCACHE_HOME; ls $RCACHE_HOME/mine/*/app/*`)
	if out := as(guest, "! rcache uninstall --root root app"); !strings.Contains(out, "permission denied") {
		t.Errorf("got: %s", out)
	}
	as(ben, "rcache uninstall --root root --dependents base; rcache module refresh --root root")
	if left := admin.must("find root/.rcache root/modules -mindepth 2; ls root"); left != "modules\nview\n" {
		t.Errorf("left behind:\n%s", left)
	}

	// packages.yaml sets the group and the modes where the root does not.
	admin.must(fmt.Sprintf(`mkdir scope; chmod a+rx scope
		echo 'packages: {all: {permissions: {write: group, group: %d}}, app: {permissions: {read: group}}}' \
			> scope/packages.yaml; chmod a+r scope/*`, team))
	as(ann, "rcache install -C scope --root homes/new app")
	modes := admin.must("stat -c '%a %g' homes/new homes/new/app-*/bin homes/new/app-*/bin/app homes/new/base-*/lib/*")
	if modes != "2775 64100\n2770 64100\n770 64100\n664 64100\n" {
		t.Errorf("got:\n%s", modes)
	}
	as(ben, "rcache uninstall -C scope --root homes/new app; rcache gc -C scope --root homes/new")
	admin.must(`test -z "$(ls homes/new)"`)
	if after := admin.must(cacheState); after != before {
		t.Errorf("the cache has changed:\n%s", after)
	}
}

func TestTreesWorkUnderDefaultACLsAndUnlistableFolders(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "setfacl")
	u := newTinyUser(t)
	u.invite("old new")
	u.must(fmt.Sprintf("mkdir -m 711 top; mkdir top/root; setfacl -m g:%d:rwx,d:g:%[1]d:rwx top/root", team))
	u.mustAs(ann, "rcache install --cache old --root top/root app tool")
	u.mustAs(ben, `rcache install --cache new --root top/root app; rcache verify top/root
		rcache uninstall --root top/root tool; rcache clean --root top/root`)
	u.mustAs(ann, "rcache uninstall --root top/root app; rcache gc --root top/root")
	if left := u.must("ls top/root; find top/root/.rcache -mindepth 2"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func TestABuildKeepsItsDependenciesUntilItEnds(t *testing.T) {
	t.Parallel()
	u := newTinyUser(t)
	if _, err := confine(0, flockExcludesNobody); err != nil {
		t.Fatal(err)
	}
	// The build of slow waits, while another would build lib again in the prefix that it uses.
	out := u.must(`mkdir repo/packages/slow; cat > repo/packages/slow/package.py <<END
from spack.package import *

class Slow(Package):
    has_code = False
    version("1")
    depends_on("lib")

    def install(self, spec, prefix):
        wait = 'echo started; until [ -e $PWD/go ]; do sleep 0.02; done; head -1 \$1/bin/lib > \$0/saw'
        which("sh")("-ec", wait, prefix, spec["lib"].prefix)
END
		trap 'touch go; wait' EXIT
		rcache build --repo repo --cache old slow >/dev/null 2>&1 &
		slow=$!
		until grep -qs started "$RCACHE_HOME"/logs/slow-*; do kill -0 $slow; sleep 0.02; done
		rcache build --repo repo --cache old --rebuild lib >/dev/null 2>messages &
		until grep -qs 'waiting for another' messages; do kill -0 $!; sleep 0.02; done
		if rcache clean --build-root 2>/dev/null; then exit 1; fi
		touch go; wait $slow; wait $!
		rcache install --cache old --root root slow >/dev/null; cat root/slow-*/saw`)
	if out != "first\n" {
		t.Errorf("the build saw %q", out)
	}
}

func TestAStalledInstallCannotCommitWhatWasSweptAway(t *testing.T) {
	t.Parallel()
	u := newTinyUser(t)
	var output bytes.Buffer
	cmd := u.rcache("install --cache old --root root app")
	cmd.Stderr = &output
	swept := false
	err := intercept(cmd, []callRule{flockExcludesNobody}, func(systemCall) unix.Errno {
		unpacked, _ := filepath.Glob(filepath.Join(u.dir, "root/.rcache/staging/*/*/record/install.json"))
		if len(unpacked) > 0 && !swept {
			swept = true
			// While its claim is fresh, the install is left alone. Then it looks like one on a node that has crashed.
			u.must(`test -z "$(rcache clean --root root)"
				touch -d '1 hour ago' root/.rcache/locks/work-*+claim/*; rcache clean --root root | grep -q staging`)
		}
		return 0
	})
	if err == nil || !swept {
		t.Errorf("swept: %v; the install: %v\n%s", swept, err, &output)
	}
	u.must("test -z \"$(ls root)\"; rcache install --cache old --root root app; rcache verify root")
}

func TestInstallTriesAgainAfterAStaleHandle(t *testing.T) {
	t.Parallel()
	u := newTinyUser(t)
	// NFS answers so to a process whose lock file another node has removed.
	stale := callRule{call: unix.SYS_FLOCK, outcome: unix.SECCOMP_RET_USER_NOTIF}
	flocks := 0
	cmd := u.rcache("install --cache old --root root app")
	err := intercept(cmd, []callRule{stale}, func(call systemCall) unix.Errno {
		if call.number != unix.SYS_FLOCK {
			return 0
		}
		flocks++
		if flocks <= 3 {
			return unix.ESTALE
		}
		return 0
	})
	if err != nil || flocks <= 3 {
		t.Errorf("after %d flocks: %v", flocks, err)
	}
}

var raceCommands = flag.Int("race.commands", 200, "the commands of TestTwoUsersRaceWhereFlockExcludesNobody")

func TestTwoUsersRaceWhereFlockExcludesNobody(t *testing.T) {
	t.Parallel()
	u := newTinyUser(t)
	u.invite("old new")
	u.mustAs(ann, "rcache install --root root --cache old tool")
	// Each command comes with the only reason for which it may fail. Nobody removes tool.
	const absent = `(app|lib)\S* is not installed in `
	commands := [][2]string{
		{"install --cache old app"}, {"install --cache new app"}, {"install --cache old lib"},
		{"install --cache old app tool"}, {"gc"}, {"clean"}, {"verify"}, {"find"}, {"module refresh"},
		{"load --sh tool"}, {"load --sh app", absent}, {"view root/view app tool", absent},
		{"uninstall app", absent}, {"uninstall --dependents lib", absent}, {"mark --implicit lib", absent},
	}
	const shells = 4
	var group sync.WaitGroup
	for shell := range shells {
		group.Go(func() {
			rules := []callRule{flockExcludesNobody, noExchange}
			if _, err := confine(0, rules[:1+shell/2]...); err != nil {
				t.Error(err)
			}
			user := uint32(ann + shell%2)
			random := rand.New(rand.NewPCG(uint64(shell), 0))
			for range *raceCommands / shells {
				command := commands[random.IntN(len(commands))]
				out, err := u.shellOf(user, "exec rcache "+command[0]+" --root root").CombinedOutput()
				excused := command[1] != "" && regexp.MustCompile("^rcache: "+command[1]).Match(out)
				if err != nil && !excused || bytes.Contains(out, []byte("warning")) {
					t.Errorf("%s: %v\n%s", command[0], err, out)
				}
			}
		})
	}
	group.Wait()
	if left := u.must("rcache verify root 2>/dev/null; find root/.rcache/staging -mindepth 1"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func TestInstallFlushesFirstWhereTheDiskMayBeShared(t *testing.T) {
	t.Parallel()
	u := newTinyUser(t)
	unknownFileSystem := answers(unix.SYS_STATFS, unix.ENOSYS)
	var prefixesAtFlush []int
	cmd := u.rcache("install --cache old --root root app")
	err := intercept(cmd, []callRule{unknownFileSystem}, func(call systemCall) unix.Errno {
		if call.number == unix.SYS_SYNCFS {
			prefixes, _ := filepath.Glob(filepath.Join(u.dir, "root/*-1-*"))
			prefixesAtFlush = append(prefixesAtFlush, len(prefixes))
		}
		return 0
	})
	if err != nil || !slices.Equal(prefixesAtFlush, []int{0}) {
		t.Errorf("prefixes in place at each flush: %v (%v)", prefixesAtFlush, err)
	}
	u.must("! grep unflushed root/.rcache/installed/*/install.json")
}

func TestSpacksTreeStaysWholeWhereItsLocksExcludeNobody(t *testing.T) {
	t.Parallel()
	u := newTinyUser(t)
	const install = "install --cache old --spack-store spack "
	lockCall := callRule{call: unix.SYS_FCNTL, outcome: unix.SECCOMP_RET_USER_NOTIF}
	overtaken := false
	// Another node installs lib while this one unpacks it.
	err := intercept(u.rcache(install+"app"), []callRule{lockCall}, func(call systemCall) unix.Errno {
		if call.number == unix.SYS_FCNTL && call.arguments[1] == unix.F_SETLK {
			return pretend
		}
		unpacked, _ := filepath.Glob(filepath.Join(u.dir, "spack/.rcache/staging/*/lib-*/prefix"))
		if len(unpacked) > 0 && !overtaken {
			overtaken = true
			u.must("rcache " + install + "lib; touch $(echo spack/*/lib-*)/in-use")
		}
		return 0
	})
	if err != nil || !overtaken {
		t.Fatalf("overtaken: %v; the install: %v", overtaken, err)
	}
	u.must("test -e spack/*/lib-*/in-use; test -s spack/*/app-*/bin/app")

	// A power cut leaves the files empty that were written last.
	u.must("truncate -s 0 spack/*/app-*/bin/app spack/*/app-*/.spack/install_manifest.json")
	u.must("rcache " + install + "app; test -s spack/*/app-*/bin/app")
}
