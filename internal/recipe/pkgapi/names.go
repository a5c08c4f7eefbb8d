package pkgapi

import (
	"strings"

	"rcache/internal/python/interp"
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
		"all_deptypes":     interp.StrTuple(spec.AllTypes.Names()...), "spack_version": interp.Str(spackVersion),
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

// supportedCompilers lists the names that could follow "%" in Spack 0.x.
func supportedCompilers(*interp.Interp, interp.Args) (interp.Value, error) {
	const names = "aocc apple-clang arm cce clang fj gcc intel msvc nag nvhpc oneapi pgi rocmcc xl xl_r"
	return interp.StrList(strings.Fields(names)), nil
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
		if !interp.IsNone(key) {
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
