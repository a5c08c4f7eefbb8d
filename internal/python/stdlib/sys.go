package stdlib

import (
	"cmp"
	"math"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	py "rcache/internal/python/interp"
)

// Platform is the machine that recipes believe they run on. An empty field means the host's.
type Platform struct {
	// System is as platform.system() spells it: "Linux" or "Darwin".
	System string
	// Machine is as platform.machine() spells it: "x86_64", "aarch64", "ppc64le".
	Machine string
}

// uname returns the system, node, release, version and machine.
func (p Platform) uname() py.Tuple {
	var u unix.Utsname
	if unix.Uname(&u) != nil {
		copy(u.Sysname[:], runtime.GOOS)
	}
	text := unix.ByteSliceToString
	system := cmp.Or(p.System, text(u.Sysname[:]))
	machine := cmp.Or(p.Machine, text(u.Machine[:]))
	return py.StrTuple(system, text(u.Nodename[:]), text(u.Release[:]), text(u.Version[:]), machine)
}

// languageVersion is the version of Python that the evaluator follows.
const languageVersion = "3.12.0"

var (
	versionInfoType   = namedItems("sys.version_info", "major", "minor", "micro", "releaselevel", "serial")
	osUnameType       = namedItems("os.uname_result", "sysname", "nodename", "release", "version", "machine")
	platformUnameType = namedItems("platform.uname_result",
		"system", "node", "release", "version", "machine", "processor")
)

func defineSys(m module) {
	system, _ := py.AsStr(m.platform.uname()[0])
	order := "little"
	if machine, _ := py.AsStr(m.platform.uname()[4]); machine == "ppc64" || machine == "s390x" {
		order = "big"
	}
	m.values(py.Members{
		"platform":  py.Str(strings.ToLower(system)),
		"byteorder": py.Str(order),
		"maxsize":   py.Int(math.MaxInt64),
		"version":   py.Str(languageVersion + " (rcache)"),
		"version_info": py.NewInstance(versionInfoType,
			py.Tuple{py.Int(3), py.Int(12), py.Int(0), py.Str("final"), py.Int(0)}),
		"argv": py.StrList([]string{"rcache"}),
		"path": py.NewList(),
	})
	m.SetLazy("modules", func(in *py.Interp) (py.Value, error) { return in.Modules, nil })
	m.SetLazy("stdout", func(in *py.Interp) (py.Value, error) { return standardStream("<stdout>", &in.Stdout), nil })
	m.SetLazy("stderr", func(in *py.Interp) (py.Value, error) { return standardStream("<stderr>", &in.Stderr), nil })
	m.SetLazy("executable", func(*py.Interp) (py.Value, error) {
		// Recipes use it to run scripts, which any Python 3 can do.
		if python := Which("python3", strings.Split(os.Getenv("PATH"), ":")); python != "" {
			return py.Str(python), nil
		}
		return Missing("sys.executable, as there is no python3 on PATH"), nil
	})
	m.functions(functions{
		"exit":                  func(c call) (py.Value, error) { return nil, py.SystemExit.New(c.Pos...) },
		"getdefaultencoding":    constant(py.Str("utf-8")),
		"getfilesystemencoding": constant(py.Str("utf-8")),
		"intern":                unary("string", func(_ call, s string) (py.Value, error) { return py.Str(s), nil }),
	})
}

func definePlatform(m module) {
	u := m.platform.uname()
	u = append(u, u[4]) // The processor is the machine, as "uname -p" says where it knows.
	for i, name := range []string{"system", "node", "release", "version", "machine", "processor"} {
		m.functions(functions{name: constant(u[i])})
	}
	m.functions(functions{
		"uname":                 constant(py.NewInstance(platformUnameType, u)),
		"architecture":          constant(py.StrTuple("64bit", "ELF")),
		"python_version":        constant(py.Str(languageVersion)),
		"python_version_tuple":  constant(py.StrTuple(strings.Split(languageVersion, ".")...)),
		"python_implementation": constant(py.Str("rcache")),
	})
	if runtime.GOOS != "darwin" {
		m.functions(functions{"mac_ver": constant(py.Tuple{py.Str(""), py.StrTuple("", "", ""), py.Str("")})})
	}
}

func defineErrno(m module) {
	const errnoLimit = 256
	for n := range unix.Errno(errnoLimit) {
		if name := unix.ErrnoName(n); name != "" {
			m.Set(name, py.Int(n))
		}
	}
	m.ints(map[string]int{
		"EWOULDBLOCK": int(unix.EWOULDBLOCK), "ENOTSUP": int(unix.ENOTSUP), "EOPNOTSUPP": int(unix.EOPNOTSUPP),
	})
}
