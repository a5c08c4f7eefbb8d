package stdlib

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

var (
	shutilError   = py.NewType("shutil.Error", py.OSError)
	sameFileError = py.NewType("shutil.SameFileError", shutilError)
)

func defineShutil(m module) {
	m.classes(shutilError, sameFileError)
	m.functions(functions{
		"copyfile":        copier(CopyFile, false),
		"copy":            copier(copyWithMode, true),
		"copy2":           copier(copyWithStat, true),
		"copymode":        pairEffect(copyMode),
		"copystat":        pairEffect(copyStat),
		"copytree":        shutilCopytree,
		"copyfileobj":     binary("fsrc", "fdst", copyFileObject),
		"ignore_patterns": ignorePatterns,
		"move":            effectful(binary("src", "dst", move)),
		"rmtree":          removeTree,
		"which":           shutilWhich,
	})
}

// copier makes a function that copies one file, into dst if that is a directory and intoDir is set.
func copier(copyOne func(src, dst string) error, intoDir bool) function {
	return func(c call) (py.Value, error) {
		var src, dst py.Path
		follow := true
		if err := c.effect("src", &src, "dst", &dst, "*", nil, "follow_symlinks?", &follow); err != nil {
			return nil, err
		}
		from, to := string(src), string(dst)
		if intoDir {
			to = destination(from, to)
		}
		if !follow && world.IsLink(from) {
			return py.Str(to), copyLink(from, to)
		}
		return py.Str(to), copyOne(from, to)
	}
}

func destination(src, dst string) string {
	if world.IsDir(dst) {
		return JoinPath(dst, basename(strings.TrimRight(src, "/")))
	}
	return dst
}

func copyWithMode(src, dst string) error { return copyAnd("copy with mode", copyMode, src, dst) }

func copyWithStat(src, dst string) error { return copyAnd("copy with times", copyStat, src, dst) }

// copyAnd copies the content and then more, as one call of some name.
func copyAnd(name string, more func(src, dst string) error, src, dst string) error {
	return world.Change(world.Copying(name, src, dst), func() error {
		if err := CopyFile(src, dst); err != nil {
			return err
		}
		return more(src, dst)
	})
}

// CopyFile is shutil.copyfile: it copies the content alone.
func CopyFile(src, dst string) error {
	mode, err := world.Mode(src)
	isSame, _ := world.SameFile(src, dst) // The second need not exist.
	switch {
	case err != nil:
		return err
	case mode.IsDir():
		return pathError("copy", src, syscall.EISDIR)
	case mode.Type() == fs.ModeNamedPipe:
		return shutilError.Errorf("%s is a named pipe", src)
	case isSame:
		return sameFileError.Errorf("'%s' and '%s' are the same file", src, dst)
	}
	return world.CopyContent(src, dst)
}

func copyMode(src, dst string) error {
	mode, err := world.Mode(src)
	if err != nil {
		return err
	}
	return world.Chmod(dst, mode)
}

func copyStat(src, dst string) error {
	status, err := world.Stat(src, true)
	if err != nil {
		return err
	}
	timesErr := world.Chtimes(dst, status.Accessed, status.Modified)
	modeErr := copyMode(src, dst) // The mode is copied even where the times cannot be.
	if timesErr != nil {
		return timesErr
	}
	return modeErr
}

func copyLink(src, dst string) error {
	target, err := world.Readlink(src)
	if err != nil {
		return err
	}
	return world.Symlink(target, dst)
}

func copyFileObject(c call, src, dst py.Value) (py.Value, error) {
	data, err := c.in.CallMethod(src, "read")
	if err == nil {
		_, err = c.in.CallMethod(dst, "write", data)
	}
	return nil, err
}

// treeCopy holds the options of shutil.copytree.
type treeCopy struct {
	in                               *py.Interp
	symlinks, skipDangling, existsOK bool
	ignore, copyFunction             py.Value
}

func shutilCopytree(c call) (py.Value, error) {
	var src, dst py.Path
	t := treeCopy{in: c.in}
	if err := c.effect("src", &src, "dst", &dst, "symlinks?", &t.symlinks, "ignore?", &t.ignore,
		"copy_function?", &t.copyFunction,
		"ignore_dangling_symlinks?", &t.skipDangling, "dirs_exist_ok?", &t.existsOK); err != nil {
		return nil, err
	}
	copyAll := func() error { return t.copyDir(string(src), string(dst)) }
	if !py.IsNone(t.ignore) || !py.IsNone(t.copyFunction) {
		return py.Str(dst), copyAll() // Python code runs between the steps.
	}
	options := fmt.Sprint(t.symlinks, t.skipDangling, t.existsOK)
	return py.Str(dst), world.Change(world.Copying("copytree", string(src), string(dst), options), copyAll)
}

// copyDir goes on past entries that it cannot copy, and reports them together.
func (t treeCopy) copyDir(src, dst string) error {
	names, err := t.names(src)
	if err != nil {
		return err
	}
	if err := makeDirs(dst, 0o777, true, t.existsOK); err != nil {
		return err
	}
	var failures []error
	for _, name := range names {
		if err := t.copyEntry(JoinPath(src, name), JoinPath(dst, name)); py.IsError(err, py.OSError) {
			failures = append(failures, err)
		} else if err != nil {
			return err
		}
	}
	if failures != nil {
		return shutilError.Errorf("%w", errors.Join(failures...))
	}
	return copyStat(src, dst)
}

// names lists dir without what is ignored.
func (t treeCopy) names(dir string) ([]string, error) {
	names, err := readNames(t.in, dir)
	if err != nil || py.IsNone(t.ignore) {
		return names, err
	}
	result, err := t.in.Call(t.ignore, py.Str(dir), py.StrList(names))
	if err != nil {
		return nil, err
	}
	ignored, err := t.in.Strings(result)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(ignored, name) }), err
}

func (t treeCopy) copyEntry(src, dst string) error {
	switch {
	case t.symlinks && world.IsLink(src):
		return copyLink(src, dst)
	case t.skipDangling && !world.Resolves(src):
		return nil
	case world.IsDir(src):
		return t.copyDir(src, dst)
	case py.IsNone(t.copyFunction):
		return copyWithStat(src, dst)
	}
	_, err := t.in.Call(t.copyFunction, py.Str(src), py.Str(dst))
	return err
}

func ignorePatterns(c call) (py.Value, error) {
	patterns, err := c.in.FSPaths(c.Pos)
	return builtin("ignore", binary("path", "names", func(c call, _ py.Value, names []string) (py.Value, error) {
		names = slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool { return Fnmatch(name, pattern) })
		})
		return c.in.NewSet(py.StrTuple(names...)...)
	})), err
}

func move(c call, source, dst py.Path) (py.Value, error) {
	src := string(source)
	to := destination(src, string(dst))
	if to != string(dst) && world.Resolves(to) {
		return nil, shutilError.Errorf("Destination path '%s' already exists", to)
	}
	err := world.Rename(src, to)
	// Across file systems, or into a directory that does not exist yet, a copy can still succeed.
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, syscall.ENOENT) && world.IsDir(src) {
		if err = (treeCopy{in: c.in, symlinks: true}).copyEntry(src, to); err == nil {
			err = world.RemoveAll(src)
		}
	}
	return py.Str(to), err
}

func removeTree(c call) (py.Value, error) {
	var dir py.Path
	var ignoreErrors bool
	var onError, onException py.Value
	if err := c.effect("path", &dir, "ignore_errors?", &ignoreErrors,
		"onerror?", &onError, "onexc?", &onException); err != nil {
		return nil, err
	}
	// try runs one step. A handler is given the step, so that it can repair the cause and repeat it.
	try := func(step func(string) error, p string) error {
		err := step(p)
		if err == nil || ignoreErrors {
			return nil
		}
		exc, again := py.AsException(err), builtin("remove", pathEffect(step))
		if !py.IsNone(onException) {
			_, err = c.in.Call(onException, again, py.Str(p), exc)
		} else if !py.IsNone(onError) {
			_, err = c.in.Call(onError, again, py.Str(p), py.Tuple{exc.Class, exc, py.None})
		}
		return err
	}
	if world.IsLink(string(dir)) {
		refuse := func(p string) error { return py.OSError.Errorf("cannot call rmtree on the symbolic link %s", p) }
		return nil, try(refuse, string(dir))
	}
	removeAll := func() error { return removeDir(string(dir), try) }
	if !py.IsNone(onException) || !py.IsNone(onError) {
		return nil, removeAll() // Python code runs between the steps.
	}
	return nil, world.Change(world.On("rmtree", string(dir), strconv.FormatBool(ignoreErrors)), removeAll)
}

func removeDir(dir string, try func(func(string) error, string) error) error {
	var entries []world.Entry
	err := try(func(p string) (err error) {
		entries, err = world.ReadDir(p)
		return err
	}, dir)
	for _, e := range entries {
		if e.Type.IsDir() {
			err = removeDir(JoinPath(dir, e.Name), try)
		} else {
			err = try(world.Unlink, JoinPath(dir, e.Name))
		}
		if err != nil {
			break
		}
	}
	if err != nil {
		return err
	}
	return try(world.Rmdir, dir)
}

// Which returns the first executable file called name in dirs, or "". A name
// with a slash is only tested.
func Which(name string, dirs []string) string {
	if strings.Contains(name, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		if p := JoinPath(dir, name); world.IsExecutable(p) {
			return p
		}
	}
	return ""
}

func shutilWhich(c call) (py.Value, error) {
	var name py.Path
	folders, _ := lookupOwnEnv(c.in, "PATH")
	search := py.Path(folders)
	if err := c.unpack("cmd", &name, "*", nil, "path?", &search); err != nil {
		return nil, err
	}
	if found := Which(string(name), strings.Split(string(search), ":")); found != "" {
		return py.Str(found), nil
	}
	return nil, nil
}
