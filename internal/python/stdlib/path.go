package stdlib

import (
	"cmp"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"

	py "rcache/internal/python/interp"
	"rcache/internal/python/regex"
	"rcache/internal/python/world"
)

// pathFunction makes a function of one path.
func pathFunction(f func(path string) (py.Value, error)) function {
	return unary("path", func(_ call, p py.Path) (py.Value, error) { return f(string(p)) })
}

func pathText(f func(string) string) function {
	return pathFunction(func(p string) (py.Value, error) { return py.Str(f(p)), nil })
}

func pathPair(f func(string) (string, string)) function {
	return pathFunction(func(p string) (py.Value, error) { return py.StrTuple(f(p)), nil })
}

func pathTest(f func(string) bool) function {
	return pathFunction(func(p string) (py.Value, error) { return py.Bool(f(p)), nil })
}

func pathStat(field string) function {
	return unary("filename", func(c call, p py.Path) (py.Value, error) {
		result, err := statValue(world.Stat(string(p), true))
		if err != nil {
			return nil, err
		}
		return c.in.GetAttr(result, field)
	})
}

func defineSeparators(m module) {
	m.values(py.Members{
		"sep": py.Str("/"), "pathsep": py.Str(":"), "curdir": py.Str("."), "pardir": py.Str(".."),
		"extsep": py.Str("."), "altsep": py.None, "devnull": py.Str(os.DevNull), "defpath": py.Str("/bin:/usr/bin"),
	})
}

func definePath(m module) {
	defineSeparators(m)
	m.functions(functions{
		"join":         pathJoin,
		"split":        pathPair(splitPath),
		"splitext":     pathPair(splitExt),
		"splitdrive":   pathPair(func(p string) (string, string) { return "", p }),
		"basename":     pathText(basename),
		"dirname":      pathText(dirname),
		"normpath":     pathText(normPath),
		"normcase":     pathText(func(p string) string { return p }),
		"abspath":      pathFunction(func(p string) (py.Value, error) { return str(absPath(p)) }),
		"realpath":     pathFunction(func(p string) (py.Value, error) { return str(realPath(p)) }),
		"isabs":        pathTest(path.IsAbs),
		"exists":       pathTest(world.Resolves),
		"lexists":      pathTest(world.Exists),
		"isdir":        pathTest(world.IsDir),
		"isfile":       pathTest(world.IsFile),
		"islink":       pathTest(world.IsLink),
		"getsize":      pathStat("st_size"),
		"getmtime":     pathStat("st_mtime"),
		"getatime":     pathStat("st_atime"),
		"getctime":     pathStat("st_ctime"),
		"relpath":      binary("path", "start?", relPath),
		"samefile":     binary("f1", "f2", sameFile),
		"commonprefix": unary("list", commonPrefix),
		"commonpath":   unary("paths", commonPath),
		"expanduser": unary("path", func(c call, p py.Path) (py.Value, error) {
			return py.Str(expandUser(c.in, string(p))), nil
		}),
		"expandvars": unary("path", expandVars),
	})
}

// JoinPath is os.path.join: an absolute part replaces what is before it, and nothing is cleaned.
func JoinPath(parts ...string) (joined string) {
	for _, part := range parts {
		switch {
		case joined == "" || strings.HasPrefix(part, "/"):
			joined = part
		case strings.HasSuffix(joined, "/"):
			joined += part
		default:
			joined += "/" + part
		}
	}
	return joined
}

func pathJoin(c call) (py.Value, error) {
	var first py.Value
	if err := c.unpack("a", &first, "*paths", nil); err != nil {
		return nil, err
	}
	parts, err := c.in.FSPaths(c.Pos)
	if err != nil {
		return nil, err
	}
	joined := JoinPath(parts...)
	return py.Str(joined), c.in.Alloc(len(joined), 1)
}

func splitPath(p string) (dir, name string) {
	dir, name = path.Split(p)
	return cmp.Or(strings.TrimRight(dir, "/"), dir), name
}

func basename(p string) string { return p[strings.LastIndexByte(p, '/')+1:] }

func dirname(p string) string {
	dir, _ := splitPath(p)
	return dir
}

// splitExt does not take the leading dots of a name for an extension.
func splitExt(p string) (root, ext string) {
	ext = path.Ext(strings.TrimLeft(basename(p), "."))
	return strings.TrimSuffix(p, ext), ext
}

// rootOf returns the leading slashes that count. POSIX keeps exactly two apart from one.
func rootOf(p string) string {
	slashes := len(p) - len(strings.TrimLeft(p, "/"))
	if slashes > 2 {
		return "/"
	}
	return p[:slashes]
}

func normPath(p string) string {
	if rootOf(p) == "//" {
		return "/" + path.Clean(p)
	}
	return path.Clean(p)
}

func absPath(p string) (string, error) {
	p, err := world.Anchored(p)
	return normPath(p), err
}

// realPath resolves links as far as the path exists.
func realPath(p string) (string, error) {
	return world.Text(world.On("realpath", p), func() (string, error) { return followLinks(p) })
}

func followLinks(p string) (string, error) {
	const maxLinks = 255
	p, err := world.Anchored(p)
	resolved, pending := "/", strings.Split(p, "/")
	for links := 0; len(pending) > 0; {
		next := path.Join(resolved, pending[0])
		pending = pending[1:]
		target, err := world.Readlink(next)
		if err != nil || links == maxLinks {
			resolved = next
			continue
		}
		if links++; path.IsAbs(target) {
			resolved = "/"
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	return resolved, err
}

func relPath(_ call, target, start py.Path) (py.Value, error) {
	if target == "" {
		return nil, py.ValueError.Errorf("no path specified")
	}
	from, err := absPath(string(start))
	if err != nil {
		return nil, err
	}
	to, err := absPath(string(target))
	if err != nil {
		return nil, err
	}
	return str(filepath.Rel(from, to))
}

func sameFile(_ call, a, b py.Path) (py.Value, error) {
	same, err := world.SameFile(string(a), string(b))
	return py.Bool(same), err
}

func sharedPrefix[T comparable](lists [][]T) []T {
	if len(lists) == 0 {
		return nil
	}
	shared := lists[0]
	for _, list := range lists[1:] {
		n := 0
		for n < min(len(shared), len(list)) && shared[n] == list[n] {
			n++
		}
		shared = shared[:n]
	}
	return shared
}

func commonPrefix(c call, values []py.Value) (py.Value, error) {
	paths, err := c.in.FSPaths(values)
	var lists [][]rune
	for _, p := range paths {
		lists = append(lists, []rune(p))
	}
	return py.Str(sharedPrefix(lists)), err
}

// components returns the names in a path, without empty ones and ".".
func components(p string) []string {
	return slices.DeleteFunc(strings.Split(p, "/"), func(name string) bool { return name == "" || name == "." })
}

func commonPath(c call, values []py.Value) (py.Value, error) {
	paths, err := c.in.FSPaths(values)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, py.ValueError.Errorf("commonpath() arg is an empty sequence")
	}
	var lists [][]string
	for _, p := range paths {
		if path.IsAbs(p) != path.IsAbs(paths[0]) {
			return nil, py.ValueError.Errorf("can't mix absolute and relative paths")
		}
		lists = append(lists, components(p))
	}
	root := rootOf(paths[0])
	return py.Str(root[:min(1, len(root))] + strings.Join(sharedPrefix(lists), "/")), nil
}

func expandUser(in *py.Interp, p string) string {
	first, _, _ := strings.Cut(p, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return p
	}
	home := getenvText(in, "HOME")
	if name != "" || home == "" {
		account, err := user.Lookup(cmp.Or(name, userName(in)))
		if err != nil {
			return p
		}
		home = account.HomeDir
	}
	return cmp.Or(strings.TrimRight(home, "/")+p[len(first):], "/")
}

// userName is getpass.getuser, or "".
func userName(in *py.Interp) string {
	if name := cmp.Or(getenvText(in, "LOGNAME"), getenvText(in, "USER")); name != "" {
		return name
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return ""
}

func expandVars(c call, p py.Path) (py.Value, error) {
	re, err := compiled(c.in, `\$(?:(\w+)|\{([^}]*)\})`, regex.ASCII)
	if err != nil {
		return nil, err
	}
	return str(re.Replace(string(p), 0, func(m *regex.Match) (string, error) {
		name, err := m.Expand(`\1\2`)
		if value, ok := getenv(c.in, name).(py.Str); ok {
			return string(value), err
		}
		return m.Expand(`\g<0>`)
	}))
}
