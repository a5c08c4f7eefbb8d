package buildapi

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
)

// fileFunctions are those that write.
func fileFunctions() functions {
	return functions{
		"copy":                      copier{}.files,
		"install":                   copier{install: true}.files,
		"copy_tree":                 copier{}.trees,
		"install_tree":              copier{install: true}.trees,
		"filter_file":               filterFile,
		"change_sed_delimiter":      changeSedDelimiter,
		"filter_shebang":            filterShebang,
		"mkdirp":                    mkdirp,
		"working_dir":               workingDir,
		"set_env":                   setEnv,
		"force_symlink":             forceSymlink,
		"keep_modification_time":    keepModificationTime,
		"safe_remove":               safeRemove,
		"touch":                     eachPath(touch),
		"touchp":                    eachPath(touchWithParents),
		"set_executable":            eachPath(setExecutable),
		"set_install_permissions":   eachPath(setInstallMode),
		"remove_linked_tree":        eachPath(removeLinkedTree),
		"remove_directory_contents": eachPath(emptyFolder),
		"force_remove": eachPath(func(path string) error {
			_ = unix.Unlink(path) // its contract is to ignore what it cannot remove
			return nil
		}),
	}
}

// eachPath declares a function that does the same to each of its arguments.
func eachPath(do func(path string) error) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		names, err := in.FSPaths(allArguments(a))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if err := do(name); err != nil {
				return nil, err
			}
		}
		return interp.None, nil
	}
}

// allArguments lists the arguments of a function for which their names do not matter.
func allArguments(a interp.Args) []interp.Value {
	values := append([]interp.Value(nil), a.Pos...)
	for _, kw := range a.Kw {
		values = append(values, kw.Value)
	}
	return values
}

// glob matches nothing once the build is cancelled, which is the only error that it can meet.
func glob(in *interp.Interp, pattern string) []string {
	matches, _ := stdlib.Glob(in, "", pattern)
	return matches
}

func touch(path string) error { return stdlib.Touch(path, 0o777) }

func makeParent(path string) error { return os.MkdirAll(filepath.Dir(path), 0o777) }

func setExecutable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Chmod(path, info.Mode()|info.Mode()&0o444>>2)
}

// setInstallMode makes path readable by all.
func setInstallMode(path string) error {
	switch {
	case stdlib.IsLink(path):
		return nil
	case stdlib.IsDir(path):
		return os.Chmod(path, 0o755)
	default:
		return os.Chmod(path, 0o644)
	}
}

func removeLinkedTree(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !stdlib.IsDir(target) {
		return nil //nolint:nilerr // there is no tree to remove
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

func touchWithParents(path string) error {
	if err := makeParent(path); err != nil {
		return err
	}
	return touch(path)
}

func emptyFolder(path string) error {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(path, entry.Name())))
	}
	return err
}

func mkdirp(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var folders []interp.Value
	mode := -1
	if err := in.Unpack("mkdirp", a, "*paths", &folders, "mode?", &mode); err != nil {
		return nil, err
	}
	return eachPath(func(path string) error {
		existed := stdlib.IsDir(path)
		if err := os.MkdirAll(path, 0o777); err != nil || existed || mode < 0 {
			return err
		}
		return unix.Chmod(path, uint32(mode&0o7777)) //nolint:gosec // twelve bits fit
	})(in, interp.Args{Pos: folders})
}

func workingDir(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var folder interp.Path
	var create bool
	err := in.Unpack("working_dir", a, "dirname", &folder, "create?", &create)
	return inFolder(string(folder), create), err
}

func inFolder(folder string, create bool) *scope {
	return &scope{enter: func() (func(bool) error, error) {
		previous, err := unix.Getwd()
		if err == nil && create {
			err = os.MkdirAll(folder, 0o777)
		}
		if err != nil {
			return nil, err
		}
		return func(bool) error { return os.Chdir(previous) }, os.Chdir(folder)
	}}
}

func forceSymlink(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var target, link interp.Path
	if err := in.Unpack("force_symlink", a, "src", &target, "dest", &link); err != nil {
		return nil, err
	}
	_ = unix.Unlink(string(link)) // if something stays in the way, Symlink says so
	return interp.None, os.Symlink(string(target), string(link))
}

func keepModificationTime(in *interp.Interp, a interp.Args) (interp.Value, error) {
	files, err := in.FSPaths(a.Pos)
	return &scope{enter: func() (func(bool) error, error) {
		times := map[string]time.Time{}
		for _, file := range files {
			if info, err := os.Stat(file); err == nil {
				times[file] = info.ModTime()
			}
		}
		return func(bool) error {
			for file, modified := range times {
				if err := os.Chtimes(file, time.Time{}, modified); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			return nil
		}, nil
	}}, err
}

// safeRemove removes what the patterns match, and brings it back if the block fails.
func safeRemove(in *interp.Interp, a interp.Args) (interp.Value, error) {
	patterns, err := in.FSPaths(a.Pos)
	const aside = ".rcache-removed"
	return &scope{enter: func() (func(bool) error, error) {
		var moved []string
		leave := func(failed bool) (err error) {
			for _, path := range moved {
				if failed {
					err = errors.Join(err, os.Rename(path+aside, path))
				} else {
					err = errors.Join(err, os.RemoveAll(path+aside))
				}
			}
			return err
		}
		for _, pattern := range patterns {
			for _, path := range glob(in, pattern) {
				path, err := filepath.Abs(path)
				if err == nil {
					err = os.Rename(path, path+aside)
				}
				if err != nil {
					return nil, errors.Join(err, leave(true))
				}
				moved = append(moved, path)
			}
		}
		return leave, nil
	}}, err
}
