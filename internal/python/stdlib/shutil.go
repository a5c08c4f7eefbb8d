package stdlib

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"rcache/internal/disk"
	py "rcache/internal/python/interp"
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
		if !follow && IsLink(from) {
			return py.Str(to), copyLink(from, to)
		}
		return py.Str(to), copyOne(from, to)
	}
}

func destination(src, dst string) string {
	if IsDir(dst) {
		return JoinPath(dst, basename(strings.TrimRight(src, "/")))
	}
	return dst
}

func copyWithMode(src, dst string) error {
	if err := CopyFile(src, dst); err != nil {
		return err
	}
	return copyMode(src, dst)
}

func copyWithStat(src, dst string) error {
	if err := CopyFile(src, dst); err != nil {
		return err
	}
	return copyStat(src, dst)
}

// CopyFile is shutil.copyfile: it copies the content alone.
func CopyFile(src, dst string) error {
	info, err := os.Stat(src)
	target, _ := os.Stat(dst) // It need not exist.
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return pathError("copy", src, syscall.EISDIR)
	case info.Mode().Type() == fs.ModeNamedPipe:
		return shutilError.Errorf("%s is a named pipe", src)
	case os.SameFile(info, target):
		return sameFileError.Errorf("'%s' and '%s' are the same file", src, dst)
	}
	from, err := os.Open(src)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(dst)
	if err != nil {
		return err
	}
	defer to.Close()
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	return to.Close()
}

func copyMode(src, dst string) error {
	info, err := os.Stat(src)
	if err != nil {
		return err
	}
	return os.Chmod(dst, info.Mode())
}

func copyStat(src, dst string) error {
	info, err := os.Stat(src)
	if err != nil {
		return err
	}
	accessed, _ := otherTimes(info.Sys().(*syscall.Stat_t))
	timesErr := os.Chtimes(dst, accessed, info.ModTime())
	modeErr := os.Chmod(dst, info.Mode()) // The mode is copied even where the times cannot be.
	if timesErr != nil {
		return timesErr
	}
	return modeErr
}

func copyLink(src, dst string) error {
	target, err := os.Readlink(src)
	if err != nil {
		return err
	}
	return os.Symlink(target, dst)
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
	return py.Str(dst), t.copyDir(string(src), string(dst))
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
	case t.symlinks && IsLink(src):
		return copyLink(src, dst)
	case t.skipDangling && !disk.Resolves(src):
		return nil
	case IsDir(src):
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
	if to != string(dst) && disk.Resolves(to) {
		return nil, shutilError.Errorf("Destination path '%s' already exists", to)
	}
	err := rename(src, to)
	// Across file systems, or into a directory that does not exist yet, a copy can still succeed.
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, syscall.ENOENT) && IsDir(src) {
		if err = (treeCopy{in: c.in, symlinks: true}).copyEntry(src, to); err == nil {
			err = os.RemoveAll(src)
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
	if IsLink(string(dir)) {
		refuse := func(p string) error { return py.OSError.Errorf("cannot call rmtree on the symbolic link %s", p) }
		return nil, try(refuse, string(dir))
	}
	return nil, removeDir(string(dir), try)
}

func removeDir(dir string, try func(func(string) error, string) error) error {
	var entries []fs.DirEntry
	err := try(func(p string) (err error) {
		entries, err = os.ReadDir(p)
		return err
	}, dir)
	for _, e := range entries {
		if e.IsDir() {
			err = removeDir(JoinPath(dir, e.Name()), try)
		} else {
			err = try(unlink, JoinPath(dir, e.Name()))
		}
		if err != nil {
			break
		}
	}
	if err != nil {
		return err
	}
	return try(rmdir, dir)
}

// Which returns the first executable file called name in dirs, or "". A name
// with a slash is only tested.
func Which(name string, dirs []string) string {
	if strings.Contains(name, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		if p := JoinPath(dir, name); IsExecutable(p) {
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
