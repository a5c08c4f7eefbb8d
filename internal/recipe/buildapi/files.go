package buildapi

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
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
			_ = world.Unlink(path) // its contract is to ignore what it cannot remove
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

func makeParent(path string) error { return world.MkdirAll(filepath.Dir(path)) }

func setExecutable(path string) error {
	mode, err := world.Mode(path)
	if err != nil {
		return err
	}
	return world.Chmod(path, mode|mode&0o444>>2)
}

// setInstallMode makes path readable by all.
func setInstallMode(path string) error {
	switch {
	case world.IsLink(path):
		return nil
	case world.IsDir(path):
		return world.Chmod(path, 0o755)
	default:
		return world.Chmod(path, 0o644)
	}
}

func removeLinkedTree(path string) error {
	target, err := world.EvalSymlinks(path)
	if err != nil || !world.IsDir(target) {
		return nil //nolint:nilerr // there is no tree to remove
	}
	if err := world.RemoveAll(target); err != nil {
		return err
	}
	return world.RemoveAll(path)
}

func touchWithParents(path string) error {
	if err := makeParent(path); err != nil {
		return err
	}
	return touch(path)
}

func emptyFolder(path string) error {
	entries, err := world.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, world.RemoveAll(filepath.Join(path, entry.Name)))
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
		existed := world.IsDir(path)
		if err := world.MkdirAll(path); err != nil || existed || mode < 0 {
			return err
		}
		return world.Chmod(path, world.Permissions(mode))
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
		previous, err := world.Getwd()
		if err == nil && create {
			err = world.MkdirAll(folder)
		}
		if err != nil {
			return nil, err
		}
		return func(bool) error { return world.Chdir(previous) }, world.Chdir(folder)
	}}
}

func forceSymlink(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var target, link interp.Path
	if err := in.Unpack("force_symlink", a, "src", &target, "dest", &link); err != nil {
		return nil, err
	}
	_ = world.Unlink(string(link)) // if something stays in the way, Symlink says so
	return interp.None, world.Symlink(string(target), string(link))
}

func keepModificationTime(in *interp.Interp, a interp.Args) (interp.Value, error) {
	files, err := in.FSPaths(a.Pos)
	return &scope{enter: func() (func(bool) error, error) {
		times := map[string]time.Time{}
		for _, file := range files {
			if status, err := world.Stat(file, true); err == nil {
				times[file] = status.Modified
			}
		}
		return func(bool) error {
			for _, file := range slices.Sorted(maps.Keys(times)) {
				err := world.Chtimes(file, time.Time{}, times[file])
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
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
					err = errors.Join(err, world.Rename(path+aside, path))
				} else {
					err = errors.Join(err, world.RemoveAll(path+aside))
				}
			}
			return err
		}
		for _, pattern := range patterns {
			for _, path := range glob(in, pattern) {
				path, err := world.Abs(path)
				if err == nil {
					err = world.Rename(path, path+aside)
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
