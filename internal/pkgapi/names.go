package pkgapi

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/urlversion"
	"rcache/spec"
)

// spackVersion is the release whose behaviour the package API follows.
const spackVersion = "1.1.0"

// ownNames returns the load-time half of the table that Spack's modules draw on.
func (a *API) ownNames() map[string]Lazy {
	names := map[string]Lazy{
		"PackageBase":          (*API).newPackageBase,
		"Package":              (*API).newPackage,
		"tty":                  func(a *API) (interp.Value, error) { return a.in.Import("llnl.util.tty") },
		"archspec.cpu.TARGETS": func(*API) (interp.Value, error) { return allTargets(), nil },
	}
	constant := func(name string, v interp.Value) { names[name] = func(*API) (interp.Value, error) { return v, nil } }
	for name, v := range map[string]interp.Value{
		"Spec": specType, "Prefix": prefixType, "when": whenType, "classproperty": classPropertyType,
		"PhaseCallbacksMeta": interp.TypeType, "Version": versionType, "StandardVersion": versionType,
		"DisjointSetsOfValues":     disjointSetsType,
		"ConditionalVariantValues": conditionalType, "_ConditionalVariantValues": conditionalType,
		"six.string_types": interp.Tuple{interp.StrType},
		"all_deptypes":     strTuple(spec.AllTypes.Names()), "spack_version": interp.Str(spackVersion),
		"spack_version_info": interp.Tuple{interp.Int(1), interp.Int(1), interp.Int(0)},
	} {
		constant(name, v)
	}
	for _, cls := range errorClasses() {
		constant(cls.Name, cls)
	}
	for name, fn := range a.functions() {
		constant(name, interp.NewBuiltin(name, fn))
	}
	for name, declare := range directives() {
		constant(name, interp.NewBuiltin(name, a.directiveFunc(declare)))
	}
	for name, source := range map[string]string{
		"Dict": "typing.Dict", "List": "typing.List", "Optional": "typing.Optional", "ClassProperty": "typing.Optional",
		"memoized": "functools.cache", "chdir": "os.chdir", "environ": "os.environ", "getcwd": "os.getcwd",
	} {
		module, attr, _ := strings.Cut(source, ".")
		names[name] = func(a *API) (interp.Value, error) { return importName(a.in, module, attr) }
	}
	return names
}

func (a *API) functions() map[string]interp.Func {
	return map[string]interp.Func{
		"default_args":                        newDefaultArgs,
		"conditional":                         newConditional,
		"disjoint_sets":                       disjointSetsOrNone,
		"any_combination_of":                  combinationOr("none"),
		"auto_or_any_combination_of":          combinationOr("auto"),
		"ver":                                 newVersions,
		"spack.compilers.supported_compilers": supportedCompilers,
		"six.iteritems":                       iterItems,
		"dedupe":                              dedupe,
		"join_url":                            joinURL,
		"spack.util.url.join":                 joinURL,
		"substitute_version_in_url":           substituteVersion,
		"substitute_version":                  substituteVersion,
		"host_platform":                       a.hostPlatform,
		"spack.platforms.host":                a.hostPlatform,
		"archspec.cpu.host":                   a.hostTarget,
		"kernel_version":                      kernelVersion,
		"macos_version":                       macOSVersion,
		"slingshot_network":                   slingshotNetwork,
		"llnl.util.tty.msg":                   a.printer(""),
		"llnl.util.tty.info":                  a.printer(""),
		"llnl.util.tty.warn":                  a.printer("Warning: "),
		"llnl.util.tty.error":                 a.printer("Error: "),
		"llnl.util.tty.debug":                 silent,
		"llnl.util.tty.verbose":               silent,
		"llnl.util.tty.die":                   die,
	}
}

func silent(*interp.Interp, interp.Args) (interp.Value, error) { return nil, nil }

// message joins the arguments of a tty function: a headline and indented details.
func message(in *interp.Interp, args interp.Args) (string, error) {
	lines := make([]string, len(args.Pos))
	for i, arg := range args.Pos {
		var err error
		if lines[i], err = in.ToStr(arg); err != nil {
			return "", err
		}
	}
	return strings.Join(lines, "\n  "), nil
}

func (a *API) printer(label string) interp.Func {
	return func(in *interp.Interp, args interp.Args) (interp.Value, error) {
		msg, err := message(in, args)
		if err == nil && a.Log != nil {
			_, err = fmt.Fprintf(a.Log, "==> %s%s\n", label, msg)
		}
		return nil, err
	}
}

func die(in *interp.Interp, args interp.Args) (interp.Value, error) {
	msg, err := message(in, args)
	if err != nil {
		return nil, err
	}
	return nil, interp.SystemExit.Errorf("%s", msg)
}

// supportedCompilers lists the names that could follow "%" in Spack 0.x.
func supportedCompilers(*interp.Interp, interp.Args) (interp.Value, error) {
	return interp.StrList(strings.Fields("aocc apple-clang arm cce clang fj gcc intel msvc nag nvhpc oneapi pgi rocmcc xl xl_r")), nil
}

func iterItems(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var mapping interp.Value
	if err := in.Unpack("iteritems", args, "d", &mapping); err != nil {
		return nil, err
	}
	return in.CallMethod(mapping, "items")
}

func dedupe(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var items []interp.Value
	var key interp.Value
	if err := in.Unpack("dedupe", args, "sequence", &items, "key?", &key); err != nil {
		return nil, err
	}
	var seen interp.Dict
	var distinct []interp.Value
	for _, item := range items {
		var err error
		identity, before := item, seen.Len()
		if !isNone(key) {
			if identity, err = in.Call(key, item); err != nil {
				return nil, err
			}
		}
		if err := seen.Set(in, identity, interp.None); err != nil {
			return nil, err
		}
		if seen.Len() > before {
			distinct = append(distinct, item)
		}
	}
	return interp.IterSlice(distinct), nil
}

// joinURL appends paths to a URL. With resolve_href the last part of the base
// is a file, which they replace, unless it ends in a slash.
func joinURL(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var base string
	var rest []interp.Value
	var href bool
	if err := in.Unpack("join_url", args, "base", &base, "*components", &rest, "resolve_href?", &href, "**kwargs", nil); err != nil {
		return nil, err
	}
	parts, err := in.Strings(interp.Tuple(rest))
	if err != nil {
		return nil, err
	}
	tail := strings.Join(parts, "/")
	if strings.Contains(tail, "://") {
		return interp.Str(tail), nil
	}
	u, err := url.Parse(base)
	if err != nil {
		return nil, interp.ValueError.Errorf("%w", err)
	}
	folder := u.EscapedPath()
	switch {
	case strings.HasPrefix(tail, "/"):
		folder = ""
	case href:
		folder, _ = path.Split(folder)
	}
	joined := path.Join("/", folder, tail)
	if strings.HasSuffix(tail, "/") && joined != "/" {
		joined += "/"
	}
	return interp.Str(u.Scheme + "://" + u.Host + joined), nil
}

func substituteVersion(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var address string
	var version interp.Value
	if err := in.Unpack("substitute_version_in_url", args, "path", &address, "new_version", &version); err != nil {
		return nil, err
	}
	replacement, err := in.ToStr(version)
	return interp.Str(urlversion.Parse(address).With(replacement)), err
}

func kernelVersion(*interp.Interp, interp.Args) (interp.Value, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return nil, err
	}
	release := unix.ByteSliceToString(name.Release[:])
	numbers := release[:len(release)-len(strings.TrimLeft(release, "0123456789."))]
	return newVersion(strings.TrimSuffix(numbers, "."))
}

func macOSVersion(*interp.Interp, interp.Args) (interp.Value, error) {
	return nil, interp.OSError.Errorf("macos_version: this is not macOS")
}

// slingshotNetwork reports whether this is a Cray EX, whose libfabric has a fixed place.
func slingshotNetwork(*interp.Interp, interp.Args) (interp.Value, error) {
	exists := func(path string) bool { return unix.Access(path, unix.F_OK) == nil }
	return interp.Bool(exists("/opt/cray/pe") && (exists("/lib64/libcxi.so") || exists("/usr/lib64/libcxi.so"))), nil
}

// A classProperty is a property that is computed from the class.
type classProperty func(in *interp.Interp, cls *interp.Class) (interp.Value, error)

var classPropertyType = interp.NewType("classproperty")

func onClass(get classProperty) interp.Value { return &get }

func (*classProperty) Type() *interp.Class { return classPropertyType }

func (p *classProperty) Get(in *interp.Interp, _ interp.Value, owner *interp.Class) (interp.Value, error) {
	return (*p)(in, owner)
}

var prefixType = interp.NewType("Prefix", interp.StrType)

// Prefix returns a path whose attributes are the paths below it.
func (*API) Prefix(path string) interp.Value { return interp.NewInstance(prefixType, interp.Str(path)) }

func init() {
	classPropertyType.Define(func() interp.Members {
		return interp.Members{"__new__": interp.Constructor(func(in *interp.Interp, args interp.Args) (interp.Value, error) {
			var fn interp.Value
			err := in.Unpack("classproperty", args, "callback", &fn)
			return onClass(func(in *interp.Interp, cls *interp.Class) (interp.Value, error) { return in.Call(fn, cls) }), err
		})}
	})
	prefixType.Define(func() interp.Members {
		return interp.Members{
			"join": unary("join", "string", joinPrefix),
			"__getattr__": unary("__getattr__", "name", func(in *interp.Interp, self interp.Str, name interp.Value) (interp.Value, error) {
				if s, _ := interp.AsStr(name); strings.HasPrefix(s, "__") && strings.HasSuffix(s, "__") {
					return nil, interp.AttributeError.Errorf("'Prefix' object has no attribute '%s'", s)
				}
				return joinPrefix(in, self, name)
			}),
		}
	})
}

func joinPrefix(in *interp.Interp, self interp.Str, below interp.Value) (interp.Value, error) {
	name, err := in.FSPath(below)
	return of(in).Prefix(stdlib.JoinPath(string(self), name)), err
}
