package install

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/install/tree"
)

// ownFiles tells what rcache writes in a folder of the home from what a user keeps there.
// The home may be a project's folder, in which "logs" and "downloads" mean other things too.
type ownFiles struct {
	files   []string // patterns for the paths of files, relative to the folder
	folders []string // patterns for folders that are rcache's with all that they hold
	text    string   // if set, a pattern for the start of each file that is not empty
}

var (
	downloadFiles = ownFiles{
		files: []string{
			`_source-cache/(archive|go)/[0-9a-f]{2}/[0-9a-f]{32,}[^/]*`,
			`_source-cache/(git|svn|hg|cvs)/.+\.(tar\.gz|commit)`,
			`_source-cache/recorded/(any|[^/]+/[^/]+\.sha256)`,
			`_source-cache/(.+/)?\.rcache-tmp-[^/]+`,
			`\.partial/[0-9a-f]{64}[^/]*`,
			`\.partial/no-flock`,
		},
		folders: []string{`\.partial/[0-9a-f]{64}\+claim`, `\.partial/\.claim-[^/]+`},
	}
	indexFiles = ownFiles{
		files:   []string{`recipes-[0-9a-f]{16}\.gob`, `mirrors/[0-9a-f]{64}\.json`, `ccache/CACHEDIR\.TAG`},
		folders: []string{`includes/([0-9a-f]{40,64}|\.partial-\d+)`, `ccache/([0-9a-f]|tmp|lock)`},
	}
	logFiles = ownFiles{
		files:   []string{`[^/]+-[^/]+-[a-z2-7]{8}\.log`},
		folders: []string{`runs/\d{8}-\d{6}-[a-z2-7]{10}`},
		text:    `==> \S+: phase |package\.py`,
	}
)

// remove deletes rcache's files in dir, and returns the paths of what has gone.
func (o ownFiles) remove(dir string, dryRun bool) ([]string, error) {
	info, err := os.Lstat(dir)
	if disk.IsGone(err) {
		return nil, nil
	}
	if err != nil || !info.IsDir() { // a link may lead to a mirror, which has the same layout
		return nil, err
	}
	s := survey{top: dir, file: anyOf(o.files), folder: anyOf(o.folders)}
	if o.text != "" {
		s.text = regexp.MustCompile(o.text)
	}
	own, foreign, err := s.walk("")
	if err != nil {
		return nil, err
	}
	if names, _ := disk.Names(dir); !foreign && len(names) > 0 {
		own = []string{dir}
	}
	if dryRun {
		return own, nil
	}
	for i, path := range own {
		if err := tree.RemoveTree(path); err != nil {
			return own[:i], err
		}
	}
	return own, nil
}

func anyOf(patterns []string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)$`)
}

type survey struct {
	top                string
	file, folder, text *regexp.Regexp
}

// walk returns the paths to delete below a folder, and whether it also holds files of others. It follows no link.
func (s survey) walk(folder string) (own []string, foreign bool, err error) {
	entries, err := os.ReadDir(filepath.Join(s.top, folder))
	if err != nil {
		return nil, false, err
	}
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		if s.isOwn(name, entry) {
			own = append(own, filepath.Join(s.top, name))
			continue
		}
		if !entry.IsDir() {
			foreign = true
			continue
		}
		below, foreignBelow, err := s.walk(name)
		if err != nil {
			return nil, false, err
		}
		if !foreignBelow && len(below) > 0 {
			below = []string{filepath.Join(s.top, name)}
		}
		own = append(own, below...)
		foreign = foreign || foreignBelow
	}
	return own, foreign, nil
}

func (s survey) isOwn(name string, entry fs.DirEntry) bool {
	if entry.IsDir() {
		return s.folder.MatchString(name)
	}
	if !entry.Type().IsRegular() || !s.file.MatchString(name) {
		return false
	}
	if s.text == nil {
		return true
	}
	file, err := os.Open(filepath.Join(s.top, name))
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 64<<10))
	return err == nil && (len(start) == 0 || s.text.Match(start))
}
