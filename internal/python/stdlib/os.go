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

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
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
		"getcwd":   returning(func() (py.Value, error) { return str(world.Getwd()) }),
		"fspath":   pathText(func(p string) string { return p }),
		"fsdecode": pathText(func(p string) string { return p }),
		"fsencode": pathFunction(func(p string) (py.Value, error) { return py.Bytes(p), nil }),
		"readlink": pathFunction(func(p string) (py.Value, error) { return str(world.Readlink(p)) }),
		"lstat":    pathFunction(func(p string) (py.Value, error) { return statValue(world.Stat(p, false)) }),
		"stat":     osStat,
		"listdir":  listDir,
		"scandir":  scanDir,
		"walk":     walk,
		"access": binary("path", "mode", func(_ call, p py.Path, mode int) (py.Value, error) {
			return py.Bool(world.MayAccess(string(p), uint32(mode))), nil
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

// pathError is the error that a system call would give for a file.
func pathError(op, p string, errno syscall.Errno) error {
	return &fs.PathError{Op: op, Path: p, Err: errno}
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
		"chdir":      pathEffect(world.Chdir),
		"remove":     pathEffect(world.Unlink),
		"unlink":     pathEffect(world.Unlink),
		"rmdir":      pathEffect(world.Rmdir),
		"removedirs": pathEffect(removeDirs),
		"rename":     pairEffect(world.Rename),
		"replace":    pairEffect(world.Rename),
		"link":       pairEffect(world.Link),
		"symlink":    osSymlink,
		"mkdir":      osMkdir,
		"makedirs":   osMakedirs,
		"chmod":      osChmod,
		"utime":      effectful(binary("path", "times?", utime)),
		"umask": effectful(unary("mask", func(_ call, mask int) (py.Value, error) {
			before, err := world.Umask(mask)
			return py.Int(before), err
		})),
	})
}

var osChmod = effectful(binary("path", "mode", func(_ call, p py.Path, mode int) (py.Value, error) {
	return nil, world.Chmod(string(p), world.Permissions(mode))
}))

func removeDirs(p string) error {
	if err := world.Rmdir(p); err != nil {
		return err
	}
	for p = dirname(normPath(p)); p != "" && world.Rmdir(p) == nil; {
		p = dirname(p)
	}
	return nil
}

func osSymlink(c call) (py.Value, error) {
	var src, dst py.Path
	if err := c.effect("src", &src, "dst", &dst, "target_is_directory?", new(bool)); err != nil {
		return nil, err
	}
	return nil, world.Symlink(string(src), string(dst))
}

func osMkdir(c call) (py.Value, error) {
	p, mode := py.Path(""), 0o777
	if err := c.effect("path", &p, "mode?", &mode); err != nil {
		return nil, err
	}
	return nil, world.Mkdir(string(p), uint32(mode))
}

func osMakedirs(c call) (py.Value, error) {
	p, mode, existOK := py.Path(""), 0o777, false
	if err := c.effect("name", &p, "mode?", &mode, "exist_ok?", &existOK); err != nil {
		return nil, err
	}
	return nil, makeDirs(string(p), mode, true, existOK)
}

func makeDirs(p string, mode int, parents, existOK bool) error {
	err := world.Mkdir(p, uint32(mode))
	if parents && errors.Is(err, fs.ErrNotExist) {
		if err := world.MkdirAll(dirname(strings.TrimRight(p, "/"))); err != nil {
			return err
		}
		// "new/." has just been made as its own parent.
		err, existOK = world.Mkdir(p, uint32(mode)), existOK || basename(p) == "."
	}
	if existOK && world.IsDir(p) {
		return nil
	}
	return err
}

// Touch makes a file if there is none, and sets its times to the present.
func Touch(p string, perm fs.FileMode) error {
	if world.Resolves(p) {
		return world.StampNow(p)
	}
	return world.WriteFile(p, "", perm)
}

func utime(c call, p py.Path, times []py.Value) (py.Value, error) {
	if times == nil {
		return nil, world.StampNow(string(p))
	}
	var accessed, modified float64
	if err := c.with(times...).unpack("atime", &accessed, "mtime", &modified); err != nil {
		return nil, err
	}
	return nil, world.Chtimes(string(p), fromSeconds(accessed), fromSeconds(modified))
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
	return statValue(world.Stat(string(p), follow))
}

var statResultType = namedItems("os.stat_result",
	"st_mode", "st_ino", "st_dev", "st_nlink", "st_uid", "st_gid", "st_size")

func statValue(s world.Status, err error) (py.Value, error) {
	if err != nil {
		return nil, err
	}
	items := py.Tuple{
		py.Int(s.Mode), py.Int(s.Inode), py.Int(s.Device), py.Int(s.Links),
		py.Int(s.User), py.Int(s.Group), py.Int(s.Size),
		py.Int(s.Accessed.Unix()), py.Int(s.Modified.Unix()), py.Int(s.Changed.Unix()),
	}
	result := py.NewRecord(statResultType, py.Members{
		"st_atime": seconds(s.Accessed), "st_mtime": seconds(s.Modified), "st_ctime": seconds(s.Changed),
		"st_atime_ns": py.Int(s.Accessed.UnixNano()), "st_mtime_ns": py.Int(s.Modified.UnixNano()),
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

// readDir lists a directory, and charges the budget for it.
func readDir(in *py.Interp, dir string) ([]world.Entry, error) {
	const stepsPerCall = 100
	entries, err := world.ReadDir(dir)
	if err := in.Step(stepsPerCall + len(entries)); err != nil {
		return entries, err
	}
	return entries, err
}

// readDirOrSkip is readDir for a search, which passes over what it cannot read.
func readDirOrSkip(in *py.Interp, dir string) ([]world.Entry, error) {
	entries, err := readDir(in, dir)
	if py.IsError(err, py.OSError) {
		return nil, nil
	}
	return entries, err
}

func readNames(in *py.Interp, dir string) (names []string, err error) {
	entries, err := readDir(in, dir)
	for _, e := range entries {
		names = append(names, e.Name)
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
