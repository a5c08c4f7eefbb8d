package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// tempFolders are written to by programs that pay no heed to TMPDIR, such as hipcc.
func tempFolders() []string { return slices.Compact(existing([]string{TempFolder, "/var/tmp"})) }

// existing returns the absolute paths that exist, with their links resolved.
func existing(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		if target, err := filepath.EvalSymlinks(path); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// hiddenPaths returns the files and folders to hide. A device is none: users
// point variables such as NETRC at /dev/null, which every build needs.
func (p Policy) hiddenPaths() []string {
	return slices.DeleteFunc(existing(p.Hidden), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.IsDir() && !info.Mode().IsRegular()
	})
}

// below returns the part of path that follows dir, and false if path is not inside dir.
func below(dir, path string) (string, bool) {
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// withinAny reports whether path is one of the folders, or inside one.
func withinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool {
		_, inside := below(dir, path)
		return inside || path == dir
	})
}

// knownNames stands in for the listing of a folder that cannot be listed. It
// returns the names in dir that lead to a path of the policy.
func (p Policy) knownNames(dir string) []string {
	paths := slices.Concat(p.Needed, p.Hidden)
	var names []string
	for _, path := range append(paths, existing(paths)...) {
		if rest, inside := below(dir, path); inside {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// listNames returns the names in a folder.
func listNames(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}
