package stdlib

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	py "rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/python/world"
)

// pathObject is a pathlib path. Its text has no empty or "." names, unless it is ".".
type pathObject struct {
	class *py.Class
	text  string
}

var (
	purePathType = py.NewType("pathlib.PurePosixPath")
	pathType     = py.NewType("pathlib.PosixPath", purePathType)
)

func init() {
	purePathType.Define(purePathMembers)
	pathType.Define(pathMembers)
}

func definePathlib(m module) {
	m.classes(purePathType, pathType)
	m.values(py.Members{"PurePath": purePathType, "Path": pathType})
}

func newPath(class *py.Class, parts ...string) pathObject {
	joined := JoinPath(parts...)
	return pathObject{class, cmp.Or(rootOf(joined)+strings.Join(components(joined), "/"), ".")}
}

func (p pathObject) Type() *py.Class { return p.class }

func (p pathObject) Str(*py.Interp) (string, error) { return p.text, nil }

func (p pathObject) Repr(in *py.Interp) (string, error) {
	text, err := in.Repr(py.Str(p.text))
	return p.class.Name + "(" + text + ")", err
}

func (p pathObject) Hash(*py.Interp) (uint64, error) { return py.HashString(p.text), nil }

func (p pathObject) Compare(_ *py.Interp, op syntax.Op, other py.Value) (py.Value, error) {
	q, ok := py.Unwrap(other).(pathObject)
	if !ok {
		return py.NotImplemented, nil
	}
	return py.Ordered(op, slices.Compare(p.parts(), q.parts())), nil
}

func (p pathObject) Binary(in *py.Interp, op syntax.Op, other py.Value, reflected bool) (py.Value, error) {
	if op != syntax.Div {
		return py.NotImplemented, nil
	}
	text, err := in.FSPath(other)
	if err != nil {
		return nil, err
	}
	if reflected {
		return newPath(p.class, text, p.text), nil
	}
	return newPath(p.class, p.text, text), in.Alloc(len(p.text)+len(text), 1)
}

func (p pathObject) parts() []string {
	if root := rootOf(p.text); root != "" {
		return append([]string{root}, components(p.text)...)
	}
	return components(p.text)
}

func (p pathObject) name() string {
	if p.text == "." {
		return ""
	}
	return basename(p.text)
}

func (p pathObject) suffix() string {
	if ext := path.Ext(p.name()); ext != "." && ext != p.name() {
		return ext
	}
	return ""
}

func (p pathObject) stem() string { return strings.TrimSuffix(p.name(), p.suffix()) }

func (p pathObject) parent() pathObject { return newPath(p.class, dirname(p.text)) }

func (p pathObject) parents() py.Value {
	var all py.Tuple
	for ; p.parent() != p; p = p.parent() {
		all = append(all, p.parent())
	}
	return all
}

func (p pathObject) suffixes() py.Value {
	var all []string
	for ; p.suffix() != ""; p = newPath(p.class, p.stem()) {
		all = slices.Insert(all, 0, p.suffix())
	}
	return py.StrList(all)
}

func (p pathObject) withName(name string) (py.Value, error) {
	if p.name() == "" || name == "" || strings.Contains(name, "/") {
		return nil, py.ValueError.Errorf("cannot give '%s' the name '%s'", p.text, name)
	}
	return newPath(p.class, dirname(p.text), name), nil
}

func (p pathObject) join(c call) (py.Value, error) {
	parts, err := c.in.FSPaths(c.Pos)
	return newPath(p.class, p.text, JoinPath(parts...)), err
}

func (p pathObject) relativeTo(base py.Path) (pathObject, bool) {
	own, other := p.parts(), newPath(p.class, string(base)).parts()
	if len(sharedPrefix([][]string{own, other})) < len(other) || path.IsAbs(p.text) != path.IsAbs(string(base)) {
		return p, false
	}
	return newPath(p.class, own[len(other):]...), true
}

func purePathMembers() py.Members {
	text := func(p pathObject, _ call) (py.Value, error) { return py.Str(p.text), nil }
	making := py.Members{"__new__": constructor("PurePath", newPath(purePathType).join)}
	return merge(lacking("PurePath", "match is_reserved with_segments"), making, methods[pathObject]{
		"__fspath__":  text,
		"as_posix":    text,
		"joinpath":    pathObject.join,
		"is_absolute": func(p pathObject, _ call) (py.Value, error) { return py.Bool(path.IsAbs(p.text)), nil },
		"as_uri": func(p pathObject, _ call) (py.Value, error) {
			return py.Str("file://" + quoteURL(p.text, "/")), nil
		},
		"with_name": unaryMethod("name", func(p pathObject, _ call, name string) (py.Value, error) {
			return p.withName(name)
		}),
		"with_stem": unaryMethod("stem", func(p pathObject, _ call, stem string) (py.Value, error) {
			return p.withName(stem + p.suffix())
		}),
		"with_suffix": unaryMethod("suffix", func(p pathObject, _ call, suffix string) (py.Value, error) {
			return p.withName(p.stem() + suffix)
		}),
		"is_relative_to": unaryMethod("other", func(p pathObject, _ call, base py.Path) (py.Value, error) {
			_, ok := p.relativeTo(base)
			return py.Bool(ok), nil
		}),
		"relative_to": unaryMethod("other", func(p pathObject, _ call, base py.Path) (py.Value, error) {
			if rest, ok := p.relativeTo(base); ok {
				return rest, nil
			}
			return nil, py.ValueError.Errorf("'%s' is not in the subpath of '%s'", p.text, base)
		}),
	}.members(), getters[pathObject]{
		"name":     func(p pathObject) py.Value { return py.Str(p.name()) },
		"stem":     func(p pathObject) py.Value { return py.Str(p.stem()) },
		"suffix":   func(p pathObject) py.Value { return py.Str(p.suffix()) },
		"suffixes": pathObject.suffixes,
		"parent":   func(p pathObject) py.Value { return p.parent() },
		"parents":  pathObject.parents,
		"parts":    func(p pathObject) py.Value { return py.StrTuple(p.parts()...) },
		"root":     func(p pathObject) py.Value { return py.Str(rootOf(p.text)) },
		"anchor":   func(p pathObject) py.Value { return py.Str(rootOf(p.text)) },
		"drive":    func(pathObject) py.Value { return py.Str("") },
	}.members())
}

func concretePath(text string, err error) (py.Value, error) { return newPath(pathType, text), err }

func pathMembers() py.Members {
	all := methods[pathObject]{
		"absolute": func(p pathObject, _ call) (py.Value, error) { return concretePath(world.Anchored(p.text)) },
		"readlink": func(p pathObject, _ call) (py.Value, error) { return concretePath(world.Readlink(p.text)) },
		"expanduser": func(p pathObject, c call) (py.Value, error) {
			return concretePath(expandUser(c.in, p.text), nil)
		},
		"resolve": unaryMethod("strict?", func(p pathObject, _ call, strict bool) (py.Value, error) {
			if _, err := world.Mode(p.text); strict && err != nil {
				return nil, err
			}
			return concretePath(realPath(p.text))
		}),
		"iterdir": func(p pathObject, c call) (py.Value, error) { return p.iterdir(c.in) },
		"glob":    unaryMethod("pattern", pathObject.glob),
		"rglob": unaryMethod("pattern", func(p pathObject, c call, pattern string) (py.Value, error) {
			return p.glob(c, "**/"+pattern)
		}),
		"read_text":   transfer("r"),
		"read_bytes":  transfer("rb"),
		"write_text":  transfer("w"),
		"write_bytes": transfer("wb"),
	}
	for name, f := range pathOperations() {
		all[name] = func(p pathObject, c call) (py.Value, error) { return f(c.on(p)) }
	}
	others := lacking("Path", "walk owner group lstat lchmod hardlink_to is_mount is_fifo is_socket")
	return merge(all.members(), others, py.Members{
		"__new__": constructor("Path", newPath(pathType).join),
		"cwd":     builtin("cwd", returning(func() (py.Value, error) { return concretePath(world.Anchored(".")) })),
		"home":    builtin("home", func(c call) (py.Value, error) { return concretePath(expandUser(c.in, "~"), nil) }),
	})
}

// pathOperations are the methods that are functions with the path as their first argument.
func pathOperations() functions {
	renamed := effectful(binary("self", "target", func(_ call, src, dst py.Path) (py.Value, error) {
		return concretePath(string(dst), world.Rename(string(src), string(dst)))
	}))
	return functions{
		"exists":     pathTest(world.Resolves),
		"is_dir":     pathTest(world.IsDir),
		"is_file":    pathTest(world.IsFile),
		"is_symlink": pathTest(world.IsLink),
		"samefile":   binary("self", "other_path", sameFile),
		"stat":       osStat,
		"open":       open,
		"rmdir":      pathEffect(world.Rmdir),
		"chmod":      osChmod,
		"touch":      pathEffect(func(p string) error { return Touch(p, 0o666) }),
		"rename":     renamed,
		"replace":    renamed,
		"symlink_to": func(c call) (py.Value, error) {
			var link, target py.Path
			if err := c.effect("self", &link, "target", &target, "target_is_directory?", new(bool)); err != nil {
				return nil, err
			}
			return nil, world.Symlink(string(target), string(link))
		},
		"unlink": effectful(binary("self", "missing_ok?", func(_ call, p py.Path, missingOK bool) (py.Value, error) {
			if err := world.Unlink(string(p)); !missingOK || !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			return nil, nil
		})),
		"mkdir": func(c call) (py.Value, error) {
			p, mode, parents, existOK := py.Path(""), 0o777, false, false
			if err := c.effect("self", &p, "mode?", &mode, "parents?", &parents, "exist_ok?", &existOK); err != nil {
				return nil, err
			}
			return nil, makeDirs(string(p), mode, parents, existOK)
		},
	}
}

// transfer makes a method that reads or writes a whole file. Its options are those of open.
func transfer(mode string) method[pathObject] {
	return func(p pathObject, c call) (py.Value, error) {
		var data py.Value
		if mode[0] == 'w' {
			var own call
			own, c = c.divide([]int{0}, "data")
			if err := own.unpack("data", &data); err != nil {
				return nil, err
			}
		}
		opened, err := open(c.on(py.Int(-1)).on(py.Str(mode)).on(p))
		if err != nil {
			return nil, err
		}
		f := opened.(*file)
		if data == nil {
			data, err = f.read(c.in, -1, false)
		} else {
			data, err = f.write(c.in, data)
		}
		closeErr := f.close()
		if err != nil {
			return nil, err
		}
		return data, closeErr
	}
}

func (p pathObject) children(names []string) py.Value {
	items := make([]py.Value, len(names))
	for i, name := range names {
		items[i] = newPath(pathType, p.text, name)
	}
	return py.IterSlice(items)
}

func (p pathObject) iterdir(in *py.Interp) (py.Value, error) {
	names, err := readNames(in, p.text)
	return p.children(names), err
}

func (p pathObject) glob(c call, pattern string) (py.Value, error) {
	names, err := globber{in: c.in, root: py.Path(p.text), recursive: true, hidden: true, skipLinks: true}.glob(pattern)
	return p.children(names), err
}
