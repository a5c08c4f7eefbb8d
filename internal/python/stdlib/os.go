package stdlib

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
	py "rcache/internal/python/interp"
)

func defineOS(m module) {
	defineSeparators(m)
	m.values(py.Members{"name": py.Str("posix"), "linesep": py.Str("\n"), "environ": environ{}, "error": py.OSError})
	m.classes(dirEntryType, statResultType)
	m.abstract("PathLike", hasMembers("__fspath__"))
	m.ints(map[string]int{
		"F_OK": unix.F_OK, "R_OK": unix.R_OK, "W_OK": unix.W_OK, "X_OK": unix.X_OK,
		"O_RDONLY": os.O_RDONLY, "O_WRONLY": os.O_WRONLY, "O_RDWR": os.O_RDWR, "O_CREAT": os.O_CREATE,
		"O_EXCL": os.O_EXCL, "O_TRUNC": os.O_TRUNC, "O_APPEND": os.O_APPEND, "O_NONBLOCK": unix.O_NONBLOCK,
		"SEEK_SET": 0, "SEEK_CUR": 1, "SEEK_END": 2,
	})
	m.functions(identityFunctions())
	for name, get := range map[string]func() int{"getpid": os.Getpid, "cpu_count": runtime.NumCPU} {
		m.functions(functions{name: returning(func() (py.Value, error) { return py.Int(get()), nil })})
	}
	m.functions(functions{
		"uname":    constant(py.NewInstance(osUnameType, m.platform.uname())),
		"getenv":   environGet,
		"putenv":   environSet,
		"unsetenv": unary("name", func(c call, name string) (py.Value, error) { return nil, unsetenv(c.in, name) }),
		"getcwd":   returning(func() (py.Value, error) { return str(syscall.Getwd()) }),
		"fspath":   pathText(func(p string) string { return p }),
		"fsdecode": pathText(func(p string) string { return p }),
		"fsencode": pathFunction(func(p string) (py.Value, error) { return py.Bytes(p), nil }),
		"readlink": pathFunction(func(p string) (py.Value, error) { return str(os.Readlink(p)) }),
		"lstat":    pathFunction(func(p string) (py.Value, error) { return statValue(os.Lstat(p)) }),
		"stat":     osStat,
		"listdir":  listDir,
		"scandir":  scanDir,
		"walk":     walk,
		"access": binary("path", "mode", func(_ call, p py.Path, mode int) (py.Value, error) {
			return py.Bool(unix.Access(string(p), uint32(mode)) == nil), nil
		}),
		"system":  effectful(unary("command", system)),
		"popen":   effectful(unary("cmd", popen)),
		"confstr": unary("name", confstr),
		"fdopen":  open,
		"open":    osOpen,
		"close":   osClose,
		"write":   osWrite,
	})
	defineOSWrites(m)
}

// pathError names the file in an error from a system call.
func pathError[P ~string](op string, p P, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: string(p), Err: err}
}

func pathEffect(f func(string) error) function {
	return effectful(pathFunction(func(p string) (py.Value, error) { return nil, f(p) }))
}

func pairEffect(f func(src, dst string) error) function {
	return effectful(binary("src", "dst", func(_ call, src, dst py.Path) (py.Value, error) {
		return nil, f(string(src), string(dst))
	}))
}

func defineOSWrites(m module) {
	m.functions(functions{
		"chdir":      pathEffect(os.Chdir),
		"remove":     pathEffect(unlink),
		"unlink":     pathEffect(unlink),
		"rmdir":      pathEffect(rmdir),
		"removedirs": pathEffect(removeDirs),
		"rename":     pairEffect(rename),
		"replace":    pairEffect(rename),
		"link":       pairEffect(os.Link),
		"symlink":    osSymlink,
		"mkdir":      osMkdir,
		"makedirs":   osMakedirs,
		"chmod":      osChmod,
		"utime":      effectful(binary("path", "times?", utime)),
		"umask": effectful(unary("mask", func(_ call, mask int) (py.Value, error) {
			return py.Int(unix.Umask(mask)), nil
		})),
	})
}

func unlink(p string) error { return pathError("unlink", p, unix.Unlink(p)) }

func rmdir(p string) error { return pathError("rmdir", p, unix.Rmdir(p)) }

var osChmod = effectful(binary("path", "mode", func(_ call, p py.Path, mode int) (py.Value, error) {
	return nil, pathError("chmod", p, unix.Chmod(string(p), uint32(mode)))
}))

// rename, unlike os.Rename, replaces an empty directory.
func rename(src, dst string) error {
	if err := unix.Rename(src, dst); err != nil {
		return &os.LinkError{Op: "rename", Old: src, New: dst, Err: err}
	}
	return nil
}

func removeDirs(p string) error {
	if err := rmdir(p); err != nil {
		return err
	}
	for p = dirname(normPath(p)); p != "" && rmdir(p) == nil; {
		p = dirname(p)
	}
	return nil
}

func osSymlink(c call) (py.Value, error) {
	var src, dst py.Path
	if err := c.effect("src", &src, "dst", &dst, "target_is_directory?", new(bool)); err != nil {
		return nil, err
	}
	return nil, os.Symlink(string(src), string(dst))
}

func mkdir(p string, mode int) error { return pathError("mkdir", p, unix.Mkdir(p, uint32(mode))) }

func osMkdir(c call) (py.Value, error) {
	p, mode := py.Path(""), 0o777
	if err := c.effect("path", &p, "mode?", &mode); err != nil {
		return nil, err
	}
	return nil, mkdir(string(p), mode)
}

func osMakedirs(c call) (py.Value, error) {
	p, mode, existOK := py.Path(""), 0o777, false
	if err := c.effect("name", &p, "mode?", &mode, "exist_ok?", &existOK); err != nil {
		return nil, err
	}
	return nil, makeDirs(string(p), mode, true, existOK)
}

func makeDirs(p string, mode int, parents, existOK bool) error {
	err := mkdir(p, mode)
	if parents && errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dirname(strings.TrimRight(p, "/")), 0o777); err != nil {
			return err
		}
		// "new/." has just been made as its own parent.
		err, existOK = mkdir(p, mode), existOK || basename(p) == "."
	}
	if existOK && IsDir(p) {
		return nil
	}
	return err
}

// Touch makes a file if there is none, and sets its times to the present.
func Touch(p string, perm fs.FileMode) error {
	if disk.Resolves(p) {
		return stampNow(p)
	}
	return os.WriteFile(p, nil, perm)
}

// stampNow leaves the time to the kernel, whose clock stamps other files and lags the one that Go reads.
func stampNow(p string) error { return pathError("utime", p, unix.Utimes(p, nil)) }

func utime(c call, p py.Path, times []py.Value) (py.Value, error) {
	if times == nil {
		return nil, stampNow(string(p))
	}
	var accessed, modified float64
	if err := c.with(times...).unpack("atime", &accessed, "mtime", &modified); err != nil {
		return nil, err
	}
	return nil, os.Chtimes(string(p), fromSeconds(accessed), fromSeconds(modified))
}

func fromSeconds(s float64) time.Time {
	whole, fraction := math.Modf(s)
	return time.Unix(int64(whole), int64(fraction*1e9))
}

func seconds(t time.Time) py.Float { return py.Float(t.Unix()) + py.Float(t.Nanosecond())/1e9 }

func osStat(c call) (py.Value, error) {
	p, follow := py.Path(""), true
	if err := c.unpack("path", &p, "*", nil, "follow_symlinks?", &follow); err != nil {
		return nil, err
	}
	return statValue(statFunc(follow)(string(p)))
}

func statFunc(follow bool) func(string) (fs.FileInfo, error) {
	if follow {
		return os.Stat
	}
	return os.Lstat
}

var statResultType = namedItems("os.stat_result",
	"st_mode", "st_ino", "st_dev", "st_nlink", "st_uid", "st_gid", "st_size")

func statValue(info fs.FileInfo, err error) (py.Value, error) {
	if err != nil {
		return nil, err
	}
	st := info.Sys().(*syscall.Stat_t)
	accessed, changed := otherTimes(st)
	items := py.Tuple{
		py.Int(st.Mode), py.Int(st.Ino), py.Int(st.Dev), py.Int(st.Nlink),
		py.Int(st.Uid), py.Int(st.Gid), py.Int(st.Size),
		py.Int(accessed.Unix()), py.Int(info.ModTime().Unix()), py.Int(changed.Unix()),
	}
	result := py.NewRecord(statResultType, py.Members{
		"st_atime": seconds(accessed), "st_mtime": seconds(info.ModTime()), "st_ctime": seconds(changed),
		"st_atime_ns": py.Int(accessed.UnixNano()), "st_mtime_ns": py.Int(info.ModTime().UnixNano()),
	})
	result.Base = items
	return result, nil
}

func defineStat(m module) {
	m.ints(map[string]int{
		"S_ISUID": 0o4000, "S_ISGID": 0o2000, "S_ISVTX": 0o1000, "S_IREAD": 0o400, "S_IWRITE": 0o200, "S_IEXEC": 0o100,
		"S_IRWXU": 0o700, "S_IRUSR": 0o400, "S_IWUSR": 0o200, "S_IXUSR": 0o100,
		"S_IRWXG": 0o070, "S_IRGRP": 0o040, "S_IWGRP": 0o020, "S_IXGRP": 0o010,
		"S_IRWXO": 0o007, "S_IROTH": 0o004, "S_IWOTH": 0o002, "S_IXOTH": 0o001,
		"ST_MODE": 0, "ST_INO": 1, "ST_DEV": 2, "ST_NLINK": 3, "ST_UID": 4, "ST_GID": 5, "ST_SIZE": 6,
		"ST_ATIME": 7, "ST_MTIME": 8, "ST_CTIME": 9,
	})
	for name, kind := range map[string]int{
		"DIR": unix.S_IFDIR, "REG": unix.S_IFREG, "LNK": unix.S_IFLNK,
		"CHR": unix.S_IFCHR, "BLK": unix.S_IFBLK, "SOCK": unix.S_IFSOCK,
	} {
		m.Set("S_IF"+name, py.Int(kind))
		m.functions(functions{"S_IS" + name: unary("mode", func(_ call, mode int) (py.Value, error) {
			return py.Bool(mode&unix.S_IFMT == kind), nil
		})})
	}
	m.functions(functions{
		"S_IMODE": unary("mode", func(_ call, mode int) (py.Value, error) { return py.Int(mode & 0o7777), nil }),
		"S_IFMT":  unary("mode", func(_ call, mode int) (py.Value, error) { return py.Int(mode & unix.S_IFMT), nil }),
	})
}

// readDir lists a directory by name, so that a build does not depend on the order in the file system.
func readDir(in *py.Interp, dir string) ([]fs.DirEntry, error) {
	const stepsPerCall = 100
	entries, err := os.ReadDir(dir)
	if err := in.Step(stepsPerCall + len(entries)); err != nil {
		return entries, err
	}
	return entries, err
}

// readDirOrSkip is readDir for a search, which passes over what it cannot read.
func readDirOrSkip(in *py.Interp, dir string) ([]fs.DirEntry, error) {
	entries, err := readDir(in, dir)
	if py.IsError(err, py.OSError) {
		return nil, nil
	}
	return entries, err
}

func readNames(in *py.Interp, dir string) (names []string, err error) {
	entries, err := readDir(in, dir)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func listDir(c call) (py.Value, error) {
	dir := py.Path(".")
	if err := c.unpack("path?", &dir); err != nil {
		return nil, err
	}
	names, err := readNames(c.in, string(dir))
	return py.StrList(names), err
}
