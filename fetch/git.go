package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// repositoryVariables would point git at the repository of whoever started us.
const repositoryVariables = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY " +
	"GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_NAMESPACE GIT_SHALLOW_FILE GIT_GRAFT_FILE " +
	"GIT_INDEX_VERSION GIT_DEFAULT_HASH GIT_DEFAULT_REF_FORMAT"

// remoteGit returns git with the user's configuration, which holds credentials, proxies and rewritten URLs.
func (f *Fetcher) remoteGit(dir string) program {
	env := append(environWithout(repositoryVariables), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0",
		"GIT_HTTP_LOW_SPEED_LIMIT=1",
		// A server may think for long before it sends a large repository.
		fmt.Sprintf("GIT_HTTP_LOW_SPEED_TIME=%.0f", max(1, 4*f.opts.IdleTimeout.Seconds())))
	if f.opts.InsecureTLS {
		env = append(env, "GIT_SSL_NO_VERIFY=1")
	}
	if info, err := os.Stat(f.opts.Certificates); err == nil && info.IsDir() {
		env = append(env, "GIT_SSL_CAPATH="+f.opts.Certificates)
	} else if err == nil {
		env = append(env, "GIT_SSL_CAINFO="+f.opts.Certificates)
	}
	return program{"git", dir, env}
}

// plainGit returns git without anyone's configuration, so that all users get the same files.
func plainGit(dir string) program {
	return program{"git", dir, append(environWithout(repositoryVariables+" GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_CONFIG_GLOBAL="+os.DevNull, "HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull)}
}

// A checkout writes the files of a commit, beside a .git folder that holds just
// that commit and is the same on every run. Builds ask it for their version,
// Spack asks it for the commit of a branch, and checkCheckout proves the files by it.
type checkout struct {
	git     func(dir string) program // talks to the repository
	scratch string
	// submodule returns the URL of the submodule at folder, or "" to leave it out.
	submodule  func(ctx context.Context, parent Source, dir, folder string) (string, error)
	largeFiles largeFileSupply
}

func (c checkout) make(ctx context.Context, src Source, dir string) error {
	if err := src.checkWords(); err != nil {
		return err
	}
	store, err := os.MkdirTemp(c.scratch, "objects-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(store)
	commit, err := c.fetchCommit(ctx, src, store)
	if err != nil {
		return err
	}
	if err := writeGitDir(ctx, src, commit, store, filepath.Join(dir, ".git")); err != nil {
		return err
	}
	submodules, err := writeFiles(ctx, src, dir)
	if err != nil {
		return err
	}
	if err := c.fillLargeFiles(ctx, src, store, dir); err != nil {
		return err
	}
	for _, link := range submodules {
		url, err := c.submodule(ctx, src, dir, link.path)
		if err == nil && url != "" {
			submodule := Source{Kind: Git, URLs: []string{url}, Commit: link.id, Submodules: src.Submodules}
			err = c.make(ctx, submodule, filepath.Join(dir, link.path))
		}
		if err != nil {
			return fmt.Errorf("submodule %s: %w", link.path, err)
		}
	}
	return nil
}

// fetchCommit brings src.Commit into a new repository at store, with as little
// else as the server allows, and returns its full name.
func (c checkout) fetchCommit(ctx context.Context, src Source, store string) (string, error) {
	if len(src.Commit) < 4 || !isHex(src.Commit) {
		return "", fmt.Errorf("%q is not a commit", src.Commit)
	}
	if _, err := plainGit(store).run(ctx, "", "init", "--quiet", "--bare", "--template="); err != nil {
		return "", err
	}
	fetch := []string{
		"--git-dir=.", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.unpackLimit=1",
		"fetch", "--quiet", "--no-tags",
	}
	var failure error
	for _, try := range waysToFetch(src) {
		_, failure = c.git(store).run(ctx, "", slices.Concat(fetch, try)...)
		if failure != nil && isUnreachable(failure) {
			break
		}
		if failure != nil {
			continue
		}
		commit, err := plainGit(store).run(ctx, "", "rev-parse", "--quiet", "--verify", src.Commit+"^{commit}")
		if err == nil {
			return strings.TrimSpace(commit), nil
		}
	}
	if failure != nil {
		return "", failure
	}
	return "", fmt.Errorf("the repository has no commit %s", src.Commit)
}

// waysToFetch returns the arguments of git's fetch that may bring a commit, cheapest first.
func waysToFetch(src Source) [][]string {
	url := src.URL()
	var ways [][]string
	if isCommit(src.Commit) && !src.FullHistory {
		if src.Tag != "" {
			tag := "refs/tags/" + src.Tag
			ways = append(ways, []string{"--depth=1", "--", url, src.Commit, "+" + tag + ":" + tag})
		}
		ways = append(ways, []string{"--depth=1", "--", url, src.Commit})
	}
	all := []string{"--update-shallow", "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "HEAD"}
	ways = append(ways, all)
	if isCommit(src.Commit) && src.FullHistory {
		ways = append(ways, []string{"--", url, src.Commit})
	}
	return ways
}

// isUnreachable reports whether git could not talk to a repository at all, so that asking for something else is no use.
func isUnreachable(err error) bool {
	complaint := err.Error()
	return strings.Contains(complaint, "unable to access") || strings.Contains(complaint, "Could not read from remote")
}

// writeGitDir copies a commit and its tags from store to a new .git folder.
func writeGitDir(ctx context.Context, src Source, commit, store, gitDir string) error {
	git := plainGit(store)
	files := map[string]string{
		"HEAD":   commit + "\n",
		"config": "[core]\n\trepositoryformatversion = 0\n\tbare = false\n" + originSection(src),
	}
	which := []string{"--merged", commit, "refs/tags"}
	walk := "--do-walk"
	window := "--window=10"
	if !src.FullHistory {
		which = []string{"--points-at", commit, "refs/tags/" + cmp.Or(src.Tag, ".")}
		walk = "--no-walk"
		window = "--window=0"
		files["shallow"] = commit + "\n"
	}
	tags, err := git.run(ctx, "", append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, which...)...)
	if err != nil {
		return err
	}
	tips := commit + "\n"
	for line := range strings.Lines(tags) {
		id, _, _ := strings.Cut(line, " ")
		tips += id + "\n"
		files["packed-refs"] += line
	}
	objects, err := git.run(ctx, tips, "rev-list", "--objects", walk, "--stdin")
	if err != nil {
		return err
	}
	for _, folder := range []string{"objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(gitDir, folder), 0o777); err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(gitDir, name), []byte(text), 0o666); err != nil {
			return err
		}
	}
	// How the server packed the objects must not show. The tarball compresses them.
	_, err = git.run(ctx, objects, "-c", "pack.writeReverseIndex=false", "pack-objects", "--quiet", "--threads=1",
		"--no-reuse-object", "--compression=0", window, filepath.Join(gitDir, "objects/pack/pack"))
	return err
}

// originSection lets a recipe ask upstream for more, such as tags or submodules, in a build that is recorded.
func originSection(src Source) string {
	origin, err := parseURL(src.URL())
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" {
		return ""
	}
	origin.User = nil
	origin.RawQuery = ""
	const format = "[remote \"origin\"]\n\turl = %q\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
	return fmt.Sprintf(format, origin)
}

// A gitlink is the commit at which a tree holds a submodule.
type gitlink struct{ path, id string }

// writeFiles checks out what src wants of HEAD, and returns the submodules among it.
// The index gets no times or inode numbers, so it too is the same on every run.
func writeFiles(ctx context.Context, src Source, dir string) ([]gitlink, error) {
	git := plainGit(dir)
	if _, err := git.run(ctx, "", "read-tree", "HEAD"); err != nil {
		return nil, err
	}
	index, err := git.run(ctx, "", "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	var wanted, skipped strings.Builder
	var submodules []gitlink
	for entry := range strings.SplitSeq(index, "\x00") {
		details, name, ok := strings.Cut(entry, "\t")
		switch {
		case !ok:
		case !src.wants(name):
			skipped.WriteString(name + "\x00")
		default:
			wanted.WriteString(name + "\x00")
			if fields := strings.Fields(details); fields[0] == "160000" {
				submodules = append(submodules, gitlink{name, fields[1]})
			}
		}
	}
	if _, err := git.run(ctx, wanted.String(), "checkout-index", "-z", "--stdin"); err != nil || skipped.Len() == 0 {
		return submodules, err
	}
	_, err = git.run(ctx, skipped.String(), "update-index", "--skip-worktree", "-z", "--stdin")
	return submodules, err
}

// wants reports whether a file belongs in the checkout. As in git's cone mode,
// a sparse one also has the files in each folder above a named one.
func (s Source) wants(file string) bool {
	if liesInAny(file, s.DeleteSubmodules) {
		return false
	}
	folder := path.Dir(file)
	return len(s.SparsePaths) == 0 || folder == "." || liesInAny(file, s.SparsePaths) ||
		slices.ContainsFunc(s.SparsePaths, func(sparse string) bool { return liesInAny(sparse, []string{folder}) })
}

func (s Source) wantsSubmodule(folder string) bool {
	return s.Submodules && (len(s.SubmodulePaths) == 0 || liesInAny(folder, s.SubmodulePaths))
}

func liesInAny(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return strings.HasPrefix(path.Clean("/"+name)+"/", strings.TrimSuffix(path.Clean("/"+folder), "/")+"/")
	})
}

// declaredSubmodule returns the URL that .gitmodules gives the submodule at
// folder, or "" if it gives none or asks that the submodule not be updated.
func declaredSubmodule(ctx context.Context, dir, folder string) string {
	// A commit without the file has no submodules, whatever links it holds.
	listing, _ := plainGit(dir).run(ctx, "", "config", "--blob", "HEAD:.gitmodules", "--list", "-z")
	settings, section := map[string]string{}, ""
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
		if name, ok := strings.CutSuffix(key, ".path"); ok && path.Clean(value) == folder {
			section = name
		}
	}
	if settings[section+".update"] == "none" {
		return ""
	}
	return settings[section+".url"]
}

func (f *Fetcher) upstreamSubmodule(ctx context.Context, parent Source, dir, folder string) (string, error) {
	if !parent.wantsSubmodule(folder) {
		return "", nil
	}
	url := resolveSubmoduleURL(parent.URL(), declaredSubmodule(ctx, dir, folder))
	switch {
	case url == "":
	case f.opts.Offline && !isLocal(url):
		return "", ErrOffline
	case !isLocal(parent.URL()) && (isLocal(url) || strings.Contains(url, "::") || !strings.Contains(url, ":")):
		return "", errors.New("a remote repository may not take a submodule from this machine")
	}
	return url, nil
}

// resolveSubmoduleURL resolves a URL that starts with ./ or ../ against its parent's.
func resolveSubmoduleURL(parent, url string) string {
	if !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../") {
		return url
	}
	folder := urlPath(parent)
	if _, afterHost, ok := strings.Cut(folder, ":"); ok && !strings.Contains(parent, "://") {
		folder = afterHost
	}
	return strings.TrimSuffix(withoutQuery(parent), folder) + path.Join(folder, url)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

func isCommit(text string) bool { return len(text) == 40 && isHex(text) }
