package fetch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"rcache/fetch"
	"rcache/internal/testenv"
)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	settings := []string{
		"-c", "user.name=A", "-c", "user.email=a@example.org",
		"-c", "protocol.file.allow=always", "-c", "init.defaultBranch=main",
	}
	return run(t, dir, "git", append(settings, args...)...)
}

// commit writes files, given as name and text, to a repository that it makes if need be.
func commit(t *testing.T, dir string, files ...string) string {
	t.Helper()
	for pair := range slices.Chunk(files, 2) {
		writeFile(filepath.Join(dir, pair[0]), pair[1])
	}
	git(t, dir, "init", "-q")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "-qm", "change")
	return git(t, dir, "rev-parse", "HEAD")
}

// project returns a repository with a submodule, at a tagged commit that is not its first.
func project(t *testing.T) (src fetch.Source, dir string) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	top := t.TempDir()
	dir = filepath.Join(top, "app.git")
	commit(t, top+"/lib", "lib.c", "library\n")
	commit(t, dir, "main.c", "first\n")
	git(t, dir, "submodule", "add", "-q", top+"/lib", "third/lib")
	git(t, dir, "config", "-f", ".gitmodules", "submodule.third/lib.url", "../lib")
	id := commit(t, dir, "main.c", "second\n", "a/top", "", "a/b/in", "", "a/c/out", "")
	git(t, dir, "tag", "-am", "release", "v1")
	return fetch.Source{
		Kind: fetch.Git, Name: "app/app-1", URLs: []string{"file://" + dir}, Commit: id, Tag: "v1", Submodules: true,
	}, dir
}

func (s *site) expand(t *testing.T, src fetch.Source) (tree string) {
	t.Helper()
	archive, err := s.Get(t.Context(), src)
	if err != nil {
		t.Fatal(err)
	}
	tree = filepath.Join(t.TempDir(), "tree")
	testenv.Must(src.Expand(t.Context(), archive, tree))
	return tree
}

func read(name string) string { return string(testenv.Must(os.ReadFile(name))) }

func TestCheckoutIsTheSameWheneverAndByWhomever(t *testing.T) {
	src, dir := project(t)
	s := newSite(t, fetch.Options{})
	first := read(testenv.Must(s.Get(t.Context(), src)))

	commit(t, dir, "main.c", "third\n")
	git(t, dir, "gc", "-q")
	settings := filepath.Join(t.TempDir(), "gitconfig")
	writeFile(settings, "[core]\nautocrlf = true\n[index]\nversion = 4\n")
	t.Setenv("GIT_CONFIG_GLOBAL", settings)
	defer syscall.Umask(syscall.Umask(0o077))
	newSite(t, fetch.Options{}).wantBody(t, src, first)

	tree := s.expand(t, src)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	got := read(tree+"/main.c") + read(tree+"/third/lib/lib.c") + git(t, tree, "describe", "--dirty")
	if got != "second\nlibrary\nv1" {
		t.Errorf("got %q", got)
	}
}

func TestCheckoutOptions(t *testing.T) {
	src, _ := project(t)
	s := newSite(t, fetch.Options{})
	filesOf := func(src fetch.Source) string {
		isGits := func(name string) bool { return strings.Contains(name, ".git") }
		return strings.Join(slices.DeleteFunc(filesIn(s.expand(t, src)), isGits), " ")
	}
	sparse, deleted, plain := src, src, src
	sparse.SparsePaths, deleted.DeleteSubmodules = []string{"a/b"}, []string{"third/lib"}
	plain.Submodules, plain.FullHistory, plain.Commit = false, true, src.Commit[:9]
	shapes := map[string]fetch.Source{"a/b/in a/top main.c": sparse, "a/b/in a/c/out a/top main.c": deleted}
	for want, src := range shapes {
		if got := filesOf(src); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	plainTree := s.expand(t, plain)
	if git(t, plainTree, "rev-list", "--count", "v1") != "2" || len(filesIn(plainTree+"/third")) != 0 {
		t.Error("want the whole history, and no submodule")
	}
}

func TestMirroredCheckoutIsCheckedAgainstItsCommit(t *testing.T) {
	src, dir := project(t)
	maker := newSite(t, fetch.Options{})
	for _, c := range []struct{ change, want string }{
		{"true", ""},
		// This is how Spack packs it.
		{"rm -rf ../tree/* .git* && git -c protocol.file.allow=always clone -q --recursive " + dir + " .", ""},
		{"echo secend > main.c", "main.c is not as commit"},
		{"echo more > third/lib/extra.c", "third/lib/extra.c is not as commit"},
		{"chmod +x main.c", "main.c is not as commit"},
		{"rm -rf third/lib", "submodule third/lib"},
		{"rm -rf .git && git init -q", "does not hold all of commit"},
		{"rm -rf .git", "no digest"},
	} {
		tree, mirror := maker.expand(t, src), t.TempDir()
		object := filepath.Join(mirror, testenv.Must(src.Paths()).Object)
		writeFile(object, "")
		run(t, tree, "sh", "-c", c.change+` && tar -C .. -czf "$0" tree`, object)
		remote := src
		remote.URLs = []string{"https://git.invalid" + dir}
		s := newSite(t, fetch.Options{Offline: true, Mirrors: []fetch.Mirror{{URL: mirror}}})
		if c.want == "" {
			s.expand(t, remote)
		} else {
			s.wantError(t, remote, c.want)
		}
	}
}

func TestPinAsksMirrorsThenUpstream(t *testing.T) {
	src, dir := project(t)
	tagged := src.Commit
	src.Commit, src.Submodules = "", false
	mirror := t.TempDir()
	writeFile(mirror+"/app/app-1.tar.gz", "")
	git(t, mirror, "clone", "-q", dir, "clone")
	run(t, mirror, "tar", "-czf", "app/app-1.tar.gz", "clone")
	newest := commit(t, dir, "main.c", "third\n")
	git(t, dir, "branch", "next")

	branch, renamed := src, src
	branch.Tag, branch.Branch = "", "main"
	renamed.Tag, renamed.Branch = "", "next"
	direct, mirrored := newSite(t, fetch.Options{}), newSite(t, fetch.Options{Mirrors: []fetch.Mirror{{URL: mirror}}})
	for what, ok := range map[string]bool{
		"an annotated tag gives its commit":       testenv.Must(direct.Pin(t.Context(), src)) == tagged,
		"a branch gives its tip":                  testenv.Must(direct.Pin(t.Context(), branch)) == newest,
		"the mirror comes first":                  testenv.Must(mirrored.Pin(t.Context(), branch)) == tagged,
		"Latest asks upstream":                    testenv.Must(mirrored.Latest(t.Context(), branch)) == newest,
		"a checkout of another ref is passed by":  testenv.Must(mirrored.Pin(t.Context(), renamed)) == newest,
		"the mirror's checkout serves its commit": read(mirrored.expand(t, branch)+"/main.c") == "second\n",
	} {
		if !ok {
			t.Error("not so:", what)
		}
	}
	branch.URLs = []string{"https://git.invalid" + dir}
	unplugged := newSite(t, fetch.Options{CacheDir: direct.cache, Offline: true})
	if got := testenv.Must(unplugged.Pin(t.Context(), branch)); got != newest {
		t.Errorf("offline, the last answer became %s", got)
	}
	src.Tag = "v2"
	direct.wantError(t, src, "no such tag or branch")
}

func TestRecipeTextIsNeverAnOption(t *testing.T) {
	src, _ := project(t)
	s := newSite(t, fetch.Options{})
	for _, bad := range []fetch.Source{
		{Kind: fetch.Git, URLs: []string{"--version"}, Commit: src.Commit},
		{Kind: fetch.Git, URLs: src.URLs, Branch: "--version"},
		{Kind: fetch.Git, URLs: src.URLs, Commit: src.Commit, Tag: "v1:refs/heads/x"},
		{Kind: fetch.Mercurial, URLs: src.URLs, Revision: "--version"},
	} {
		bad.Name = "app/app-1"
		s.wantError(t, bad, "cannot name")
	}
}

func TestOtherVersionControlSystems(t *testing.T) {
	for _, c := range []struct {
		kind        fetch.Kind
		setup, url  string
		branch, rev string
	}{
		{
			fetch.Subversion,
			`svnadmin create ../repo && svn import -qm 1 . "file://$0/repo/app" &&
			svn rm -qm 2 "file://$0/repo/app/f"`,
			"file://$0/repo/app",
			"",
			"1",
		},
		{
			fetch.Mercurial,
			`hg init && hg commit -qAu a -m 1 && echo two > f && hg commit -qu a -m 2`,
			"$0/app",
			"",
			"0",
		},
		{
			fetch.CVS,
			`cvs -d "$0/repo" init && cvs -Qd "$0/repo" import -m 1 app vendor start`,
			"$0/repo%module=app",
			"start",
			"",
		},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, string(c.kind))
			top := t.TempDir()
			writeFile(top+"/app/f", "one\n")
			run(t, top+"/app", "sh", "-c", c.setup, top)
			urls := []string{strings.Replace(c.url, "$0", top, 1)}
			src := fetch.Source{Kind: c.kind, Name: "app/app-1", URLs: urls, Branch: c.branch, Revision: c.rev}
			tree := newSite(t, fetch.Options{}).expand(t, src)
			if got := filesIn(tree); !slices.Equal(got, []string{"f"}) || read(tree+"/f") != "one\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}
