// Package stdlib provides the parts of Python's standard library that recipes use.
//
// A module is built when it is first imported. A standard module or attribute
// that is not provided can be imported, and fails when it is used. Whatever
// writes, connects or starts a program first asks the interpreter for leave.
package stdlib

import (
	"slices"
	"strings"

	py "rcache/internal/python/interp"
)

// Importer returns an importer for the standard library, as it behaves on the
// given platform. It declines every other name.
func Importer(p Platform) py.Importer {
	return func(_ *py.Interp, name string) (*py.ModuleCode, error) {
		top, _, _ := strings.Cut(name, ".")
		if !strings.Contains(standardModules, " "+top+" ") {
			return nil, nil
		}
		return &py.ModuleCode{Init: func(_ *py.Interp, m *py.Module) error {
			m.Fallback = func(in *py.Interp, attr string) (py.Value, error) { return fallback(in, name, attr) }
			if define := definition(name); define != nil {
				define(module{m, name, p})
			}
			return nil
		}}, nil
	}
}

// Builtins returns the built-in functions that belong to the standard library.
func Builtins() map[string]py.Value {
	return map[string]py.Value{"open": builtin("open", open)}
}

// definition returns the function that fills a module, or nil.
func definition(name string) func(module) {
	return map[string]func(module){
		"abc":             defineABC,
		"collections":     defineCollections,
		"collections.abc": defineCollectionsABC,
		"configparser":    defineConfigParser,
		"contextlib":      defineContextlib,
		"copy":            defineCopy,
		"datetime":        defineDatetime,
		"enum":            defineEnum,
		"errno":           defineErrno,
		"fcntl":           defineFcntl,
		"fnmatch":         defineFnmatch,
		"functools":       defineFunctools,
		"getpass":         defineGetpass,
		"glob":            defineGlob,
		"hashlib":         defineHashlib,
		"inspect":         defineInspect,
		"io":              defineIO,
		"itertools":       defineItertools,
		"json":            defineJSON,
		"math":            defineMath,
		"multiprocessing": defineMultiprocessing,
		"numbers":         defineNumbers,
		"operator":        defineOperator,
		"os":              defineOS,
		"os.path":         definePath,
		"pathlib":         definePathlib,
		"platform":        definePlatform,
		"posixpath":       definePath,
		"re":              defineRe,
		"shlex":           defineShlex,
		"shutil":          defineShutil,
		"socket":          defineSocket,
		"stat":            defineStat,
		"string":          defineString,
		"subprocess":      defineSubprocess,
		"sys":             defineSys,
		"tempfile":        defineTempfile,
		"tarfile":         defineTarfile,
		"zipfile":         defineZipfile,
		"textwrap":        defineTextwrap,
		"time":            defineTime,
		"typing":          defineTyping,
		"urllib.parse":    defineURLParse,
		"warnings":        defineWarnings,
	}[name]
}

// absent are attributes that programs test for and that Python 3 on Unix does not have.
var absent = []string{
	"sys.getwindowsversion", "sys.frozen", "sys.real_prefix", "sys.maxint",
	"os.startfile", "os.O_BINARY", "os.add_dll_directory",
}

func fallback(in *py.Interp, module, attr string) (py.Value, error) {
	name := module + "." + attr
	switch {
	case strings.HasPrefix(attr, "__") || slices.Contains(absent, name):
		return nil, nil
	case definition(name) != nil:
		return in.Import(name)
	}
	return Missing(name), nil
}

// Missing returns a stand-in for something that rcache does not provide. It can
// be imported and passed around, and any use of it is a fatal error.
func Missing(name string) py.Value { return missing(name) }

// Lacks returns the name for which v is the stand-in, if it came from [Missing].
func Lacks(v py.Value) (name string, ok bool) {
	m, ok := v.(missing)
	return string(m), ok
}

type missing string

var missingType = py.NewType("missing")

func init() {
	missingType.Define(func() py.Members {
		fail := py.Method(func(_ *py.Interp, m missing, _ py.Args) (py.Value, error) {
			return nil, notProvided(string(m))
		})
		members := py.Members{}
		for _, op := range strings.Fields(`bool call contains enter eq exit format fspath ge getitem gt hash index int
			iter le len lt mro_entries ne repr setattr setitem str add radd and rand or ror`) {
			members["__"+op+"__"] = fail
		}
		return members
	})
}

func (missing) Type() *py.Class { return missingType }

func (m missing) GetAttr(_ *py.Interp, name string) (py.Value, error) {
	return nil, notProvided(string(m) + "." + name)
}

// lacking declares the attributes that a class has in Python and not here, so
// that a program cannot take their absence for an answer.
func lacking(class, names string) py.Members {
	members := py.Members{}
	for name := range strings.FieldsSeq(names) {
		members[name] = py.Getter(func(*py.Interp, py.Value) (py.Value, error) {
			return nil, notProvided(class + "." + name)
		})
	}
	return members
}

func notProvided(what string) error { return py.Unsupported.Errorf("rcache does not provide %s", what) }

// standardModules are the top-level modules of Python 3 on Unix that a recipe might import.
const standardModules = " abc argparse array ast asyncio atexit base64 binascii bisect bz2 calendar" +
	" cmath cmd code codecs collections concurrent configparser contextlib contextvars copy csv ctypes curses" +
	" dataclasses datetime decimal difflib distutils doctest email encodings enum errno fcntl filecmp fileinput" +
	" fnmatch fractions ftplib functools gc getopt getpass gettext glob graphlib grp gzip hashlib heapq hmac html" +
	" http imp importlib inspect io ipaddress itertools json keyword linecache locale logging lzma math mimetypes" +
	" mmap multiprocessing netrc numbers operator optparse os pathlib pdb pickle pipes pkgutil platform plistlib" +
	" posix posixpath pprint pty pwd py_compile compileall queue random re resource runpy secrets select shlex" +
	" shutil signal site smtplib socket sqlite3 ssl stat statistics string struct subprocess sys sysconfig syslog" +
	" tarfile tempfile termios textwrap threading time timeit token tokenize tomllib traceback tty types typing" +
	" unicodedata unittest urllib uuid venv warnings weakref xml zipfile zlib zoneinfo "
