package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"rcache/internal/testenv"
)

// newViewUser installs one, two and three in site/root. Each has a program of its name.
func newViewUser(t *testing.T) bulkUser {
	u := bulkUser{T: t, dir: t.TempDir()}
	u.env = testenv.Home(t, u.dir)
	u.must(`for name in one two three; do
			mkdir -p $name/bin; echo $name > $name/bin/$name; rcache push --prefix $name $name@1
		done
		rcache install --root site/root one two three`)
	return u
}

// namesIn lists all below dir that is no folder, hidden or not, and follows no link.
func namesIn(dir string) (names []string) {
	_ = filepath.WalkDir(dir, func(_ string, item fs.DirEntry, err error) error {
		if err == nil && !item.IsDir() {
			names = append(names, item.Name())
		}
		return nil
	})
	return names
}

func TestAViewLosesNoFileOfAUserAtAnyCall(t *testing.T) {
	t.Parallel()
	u := newViewUser(t)
	const view = "view --root site/root --link-type copy site/view "
	u.must("rcache " + view + "one; rcache " + view + "two; echo kept > site/view/bin/mine; cp -a site saved")
	u.env = append(u.env, "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1")
	shown := filepath.Join(u.dir, "site/view")
	versions := filepath.Join(u.dir, "site/.view.rcache")
	change := interruption{command: view + "three"}
	want := map[string]string{"bin/three": "three\n", "bin/mine": "kept\n"}
	for _, kill := range []bool{true, false} {
		for call := 1; ; call++ {
			u.restoreSite()
			messages, reached, err := change.interrupt(u, call, kill)
			if !reached {
				if call < 20 {
					t.Errorf("only %d calls were seen", call-1)
				}
				break
			}
			where := fmt.Sprintf("call %d, killed: %v, %v\n%s", call, kill, err, messages)
			files := filesIn(shown)
			isWhole := files["bin/two"] == "two\n" || files["bin/three"] == "three\n"
			if !isWhole || !slices.Contains(namesIn(versions), "mine") {
				t.Fatalf("%s\nthe view holds %q, and its versions %q", where, files, namesIn(versions))
			}
			if out, err := u.rcache(change.command).CombinedOutput(); err != nil {
				t.Fatalf("%s\nthe rerun: %v\n%s", where, err, out)
			}
			names := namesIn(versions)
			drafts := testenv.Must(filepath.Glob(versions + "/.draft-*"))
			isCleared := !slices.Contains(names, "one") && !slices.Contains(names, "unfinished") && len(drafts) == 0
			if !maps.Equal(filesIn(shown), want) || !isCleared || !slices.Contains(names, "two") {
				t.Fatalf("%s\nafter the rerun the view holds %q, and its versions %q", where, filesIn(shown), names)
			}
		}
	}
}

func TestAViewCopiesWhereHardLinksAreRefused(t *testing.T) {
	t.Parallel()
	u := newViewUser(t)
	u.must(`rcache view --root site/root --link-type hardlink linked one
		test linked/bin/one -ef site/root/one-*/bin/one`)
	// BeeGFS answers so to a link across folders.
	if _, err := confine(0, answers(unix.SYS_LINKAT, unix.EPERM)); err != nil {
		t.Fatal(err)
	}
	u.must("rcache view --root site/root --link-type hardlink copied one")
	if got := u.must("stat -c '%F %h' copied/bin/one; cat copied/bin/one"); got != "regular file 1\none\n" {
		t.Errorf("got %q", got)
	}
}

func TestACopyInAViewKeepsToThePackagesReaders(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		testenv.Missing(t, "only root can give a file to any group")
	}
	u := newViewUser(t)
	got := u.must(`mkdir scope; echo 'packages: {one: {permissions: {read: group, group: 64100}}}' > scope/packages.yaml
		rcache install -C scope --root licensed one >/dev/null 2>&1
		rcache view --root licensed --link-type copy view one >/dev/null
		stat -c '%a %g' view/bin/one`)
	if got != "640 64100\n" {
		t.Errorf("the copy has the mode and the group %s", got)
	}
}

func TestViewsAndModulesRaceWithUninstallsWhereFlockExcludesNobody(t *testing.T) {
	t.Parallel()
	u := newViewUser(t)
	if _, err := confine(0, flockExcludesNobody); err != nil {
		t.Fatal(err)
	}
	out := u.must(`r() { rcache --root site/root "$@" >/dev/null 2>>messages || echo "failed: $*"; }
		repeat() { for round in $(seq 12); do eval "$1"; done; }
		r view view one; echo kept > view/bin/mine
		repeat 'r uninstall three; r install three' &
		repeat 'r module refresh' &
		repeat 'r module refresh' &
		repeat 'r view view one; r view view one two' &
		repeat 'r view view two; r view --link-type copy view two one' &
		wait
		r view view two; r module refresh
		grep warning messages || true
		cat view/bin/*; find site/root/modules -type f | wc -l`)
	if out != "kept\ntwo\n6\n" {
		t.Errorf("got:\n%s\n%s", out, strings.TrimSpace(u.must("grep '^rcache' messages || true")))
	}
}
