package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/testenv"
)

// newTinyUser builds app, which needs lib, and tool. They are in the cache "old", and
// again in "new", where lib has a later revision with other content.
func newTinyUser(t *testing.T) bulkUser {
	u := bulkUser{T: t, dir: t.TempDir()}
	u.env = testenv.Home(t, u.dir)
	u.must(`mkdir repo; echo 'repo: {namespace: test}' > repo/repo.yaml
		recipe() {
			mkdir -p repo/packages/$1; cat > repo/packages/$1/package.py <<END
from spack.package import *

class $2(Package):
    has_code = False
    version("1")
    $3

    def install(self, spec, prefix):
        which("sh")("-c", 'mkdir \$0/bin; cat $PWD/word > \$0/bin/$1; echo \$0 >> \$0/bin/$1', prefix)
END
		}
		recipe lib Lib; recipe tool Tool; recipe app App 'depends_on("lib")'
		rcache key create
		echo first > word; rcache build --repo repo --cache old app tool
		cp -r old new
		echo second > word; rcache build --repo repo --cache new --rebuild lib`)
	return u
}

// rcache returns a command that runs with no shell between, so that a kill reaches it.
func (u bulkUser) rcache(arguments string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), testenv.Binary(u.T), strings.Fields(arguments)...)
	cmd.Dir = u.dir
	cmd.Env = u.env
	return cmd
}

// packagesIn verifies a tree, and describes each package by its mark and its content.
func packagesIn(t *testing.T, root string) (map[string]string, error) {
	verifier := tree.Verifier{Installer: &tree.Installer{Layout: tree.Layout{Root: root}, Jobs: 1}}
	verifier.Trust = func(pointer []byte, _ buildcache.Ref) (*buildcache.Manifest, error) {
		return buildcache.ClaimedManifest(pointer)
	}
	findings, err := verifier.Verify(t.Context(), nil)
	if err != nil {
		return nil, err
	}
	packages := map[string]string{}
	for _, f := range findings {
		p, ok, err := tree.At(f.Prefix)
		if f.Failed() || !ok {
			return nil, fmt.Errorf("%s is %s: %s (%w)", f.Prefix, f.Status, f.Problem, err)
		}
		content, _ := os.ReadFile(filepath.Join(f.Prefix, "bin", f.Name))
		word, _, _ := bytes.Cut(content, []byte("\n"))
		packages[f.Name] = fmt.Sprintf("%s explicit=%v", word, p.Explicit)
	}
	return packages, nil
}

// filesIn reads the files below dir as a user sees them: through links, and without hidden ones.
func filesIn(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			files[path] = string(content)
		}
		return nil
	})
	return files
}

// A siteState is what the users of the folder "site" rely on.
type siteState struct {
	packages, view, modules, mine map[string]string
}

func (u bulkUser) readSite() (s siteState, err error) {
	s.view = filesIn(filepath.Join(u.dir, "site/view"))
	s.modules = filesIn(filepath.Join(u.dir, "site/root/modules"))
	s.mine = map[string]string{}
	for path, content := range filesIn(filepath.Join(u.dir, "site")) {
		if filepath.Base(path) == "mine" {
			s.mine["mine"] = content // it may have moved
		}
	}
	s.packages, err = packagesIn(u.T, filepath.Join(u.dir, "site/root"))
	return s, err
}

// isBetween reports whether each key has the value that it had before, or that it will have after.
func isBetween(now, before, after map[string]string) bool {
	for _, keys := range []map[string]string{now, before, after} {
		for key := range keys {
			if now[key] != before[key] && now[key] != after[key] {
				return false
			}
		}
	}
	return true
}

func (s siteState) isBetween(before, after siteState) bool {
	return isBetween(s.packages, before.packages, after.packages) &&
		isBetween(s.modules, before.modules, after.modules) &&
		(maps.Equal(s.view, before.view) || maps.Equal(s.view, after.view)) &&
		maps.Equal(s.mine, before.mine)
}

// An interruption is a command to stop at each of its calls, and the state in which it starts.
type interruption struct {
	setUp, command string
	rules          []callRule
	// while, if set, is a path. Only the calls that are made while it exists count.
	while string
	// whenDone is how the command fails if it is run again with nothing left to do.
	whenDone string
}

func TestEveryCallCanFailOrBeTheLast(t *testing.T) {
	t.Parallel()
	const (
		root     = " --root site/root"
		plain    = "rcache install --cache old app tool" + root + "; "
		marked   = "rcache install --cache old app lib" + root + "; "
		onlyTool = "rcache install --cache old tool" + root + "; "
		remove   = "rcache uninstall tool" + root + "; "
	)
	cases := map[string]interruption{
		"install": {setUp: "mkdir site", command: "install --cache old app" + root},
		"replace": {setUp: marked, command: "install --cache new app" + root},
		"replace without exchange": {
			setUp: marked, command: "install --cache new app" + root, rules: []callRule{noExchange},
			while: "site/root/.rcache/change", // the other calls are those of "replace"
		},
		"uninstall": {setUp: plain, command: "uninstall app lib" + root, whenDone: "is not installed"},
		"gc":        {setUp: plain + "rcache uninstall app" + root, command: "gc" + root},
		"clean": {
			setUp: plain + `dead=site/root/.rcache/staging/work-AAAAAAAAAAAA/$(cd site/root; echo tool-*)
				mkdir -p $dead; mv site/root/tool-* $dead/old-prefix; echo x > $dead/old-prefix/mine
				mv site/root/.rcache/installed/tool-* $dead/old-record`,
			command: "clean" + root,
		},
		"view": {setUp: plain + "rcache view site/view tool" + root, command: "view site/view app" + root},
		"module refresh": {
			setUp:   onlyTool + "rcache module tcl refresh" + root + "; " + marked + remove,
			command: "module tcl refresh" + root,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.tryEveryCall(newTinyUser(t))
		})
	}
}

func (c interruption) tryEveryCall(u bulkUser) {
	u.must(c.setUp + "\ncp -a site saved")
	before := testenv.Must(u.readSite())
	u.must("rcache " + c.command)
	after := testenv.Must(u.readSite())
	u.env = append(u.env, "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1") // so that the calls come in much the same order
	rerunFrom := map[string]bool{}
	for _, kill := range []bool{true, false} {
		call := 1
		for ; ; call++ {
			u.restoreSite()
			messages, reached, err := c.interrupt(u, call, kill)
			if !reached {
				break
			}
			where := fmt.Sprintf("call %d, killed: %v, %v\n%s", call, kill, err, messages)
			now, fault := u.readSite()
			claimsSuccess := err == nil && !strings.Contains(messages, "warning")
			if fault != nil || !now.isBetween(before, after) || claimsSuccess && !now.isBetween(after, after) {
				u.Fatalf("%s\n%v\ngot    %v\nbefore %v\nafter  %v", where, fault, now, before, after)
			}
			// Many faults leave the same state, from which one rerun tells all.
			state := fmt.Sprint(now, u.namesInSite())
			if !rerunFrom[state] {
				rerunFrom[state] = true
				c.checkRerun(u, after, where)
			}
		}
		u.Logf("%d calls, killed: %v", call-1, kill)
		if call < 5 {
			u.Errorf("only %d calls were seen", call-1)
		}
	}
}

var randomName = regexp.MustCompile(`(\.\d+\.)?[A-Z2-7]{12}(-[0-9a-f]{16})?`)

// namesInSite lists the paths, without their random parts, and says which are empty.
func (u bulkUser) namesInSite() (names []string) {
	_ = filepath.Walk(filepath.Join(u.dir, "site"), func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			names = append(names, fmt.Sprint(randomName.ReplaceAllString(path, "ID"), info.Size() == 0))
		}
		return err
	})
	slices.Sort(names)
	return names
}

func (u bulkUser) restoreSite() {
	site := filepath.Join(u.dir, "site")
	if err := os.RemoveAll(site); err != nil {
		u.Fatal(err)
	}
	if err := os.CopyFS(site, os.DirFS(filepath.Join(u.dir, "saved"))); err != nil {
		u.Fatal(err)
	}
}

// interrupt makes the call of the given number fail, or kills the command just before it.
func (c interruption) interrupt(u bulkUser, call int, kill bool) (messages string, reached bool, err error) {
	var output bytes.Buffer
	cmd := u.rcache(c.command)
	cmd.Stdout = &output
	cmd.Stderr = &output
	calls := 0
	err = intercept(cmd, c.rules, func(next systemCall) unix.Errno {
		if !disk.Exists(filepath.Join(u.dir, c.while)) {
			return 0
		}
		calls++
		if calls != call {
			return 0
		}
		if kill {
			_ = unix.Kill(int(next.thread), unix.SIGKILL)
		}
		return unix.EIO
	})
	if calls < call && err != nil {
		u.Fatalf("with no fault: %v\n%s", err, &output)
	}
	return output.String(), calls >= call, err
}

func (c interruption) checkRerun(u bulkUser, after siteState, where string) {
	out, err := u.rcache(c.command).CombinedOutput()
	if err != nil && (c.whenDone == "" || !bytes.Contains(out, []byte(c.whenDone))) {
		u.Fatalf("%s\nthe rerun: %v\n%s", where, err, out)
	}
	now, err := u.readSite()
	if err != nil || !now.isBetween(after, after) {
		u.Fatalf("%s\nafter the rerun: %v\ngot  %v\nwant %v", where, err, now, after)
	}
	own := filepath.Join(u.dir, "site/root/.rcache")
	left := slices.Concat(testenv.Must(filepath.Glob(own+"/staging/*")), testenv.Must(filepath.Glob(own+"/change")))
	if len(left) > 0 {
		u.Fatalf("%s\nthe rerun left %v", where, left)
	}
}
