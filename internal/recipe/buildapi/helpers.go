package buildapi

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
	"rcache/spec"
)

func helperFunctions() functions {
	fixed := func(s string) interp.Func {
		return func(*interp.Interp, interp.Args) (interp.Value, error) { return interp.Str(s), nil }
	}
	canAccess := func(path string) bool { return world.MayAccess(path, unix.R_OK|unix.W_OK) }
	return functions{
		"join_path":                  joinPath,
		"ancestor":                   ancestor,
		"path_contains_subdirectory": containsSubdirectory,
		"filter_system_paths":        filterSystemPaths,
		"is_system_path":             pathTest(runenv.IsSystemPath),
		"is_exe":                     pathTest(world.IsExecutable),
		"can_access":                 pathTest(canAccess),
		"has_shebang":                pathTest(hasShebang),
		"bash_completion_path":       pathBelow("share/bash-completion/completions"),
		"fish_completion_path":       pathBelow("share/fish/vendor_completions.d"),
		"zsh_completion_path":        pathBelow("share/zsh/site-functions"),
		"shared_library_suffix":      fixed("so"),
		"static_library_suffix":      fixed("a"),
		"sbang_shebang_line":         fixed(longShebang),
		// Off Windows every path is its own short name.
		"windows_sfn": joinPath,
		"get_user": func(*interp.Interp, interp.Args) (interp.Value, error) {
			current, err := user.Current()
			if err != nil {
				return nil, err
			}
			return interp.Str(current.Username), nil
		},
		"microarchitecture_flags":             microarchitectureFlags,
		"microarchitecture_flags_from_target": microarchitectureFlagsFromTarget,
		"get_cmake_prefix_path":               ofNode((*Session).cmakePrefixPath),
		"compiler_spec": ofNode(func(s *Session, node *spec.Node) (interp.Value, error) {
			if compiler := anyCompiler(node); compiler != nil {
				return s.Spec(compiler), nil
			}
			return interp.None, nil
		}),
	}
}

func pathTest(test func(path string) bool) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		var path interp.Path
		err := in.Unpack("path test", interp.Args{Pos: allArguments(a)}, "path", &path)
		return interp.Bool(test(string(path))), err
	}
}

func pathBelow(folder string) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		return callImported(in, "pathlib", "Path", append(allArguments(a), interp.Str(folder))...)
	}
}

func joinPath(in *interp.Interp, a interp.Args) (interp.Value, error) {
	elements, err := in.ToStrs(a.Pos)
	return interp.Str(stdlib.JoinPath(elements...)), err
}

func ancestor(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var folder interp.Path
	levels := 1
	if err := in.Unpack("ancestor", a, "dir", &folder, "n?", &levels); err != nil {
		return nil, err
	}
	path, err := world.Abs(string(folder))
	for ; levels > 0 && len(path) > 1; levels-- {
		path = filepath.Dir(path)
	}
	return interp.Str(path), err
}

func containsSubdirectory(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var path, root interp.Path
	err := in.Unpack("path_contains_subdirectory", a, "path", &path, "root", &root)
	return interp.Bool(within(filepath.Clean(string(path)), filepath.Clean(string(root)))), err
}

func filterSystemPaths(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var given interp.Value
	if err := in.Unpack("filter_system_paths", a, "paths", &given); err != nil {
		return nil, err
	}
	folders, err := Texts(in, given)
	return interp.StrList(slices.DeleteFunc(folders, runenv.IsSystemPath)), err
}

// cmakePrefixPath lists where CMake is to find a node's build tools and all that it links to.
func (s *Session) cmakePrefixPath(node *spec.Node) (interp.Value, error) {
	wanted := append(node.Direct(spec.Build|spec.Test), spec.PostOrder(spec.Link, node)...)
	var built, external []string
	for _, dep := range spec.TopoOrder(spec.AllTypes, node)[1:] {
		if !slices.Contains(wanted, dep) || dep.Name == WrapperName {
			continue
		}
		v, err := s.PackageAttr(dep, "cmake_prefix_paths")
		if err != nil {
			return nil, err
		}
		folders, err := Texts(s.in, v)
		if err != nil {
			return nil, err
		}
		if dep.External == nil {
			built = append(built, folders...)
		} else {
			external = append(external, folders...)
		}
	}
	return interp.StrList(slices.DeleteFunc(append(built, external...), runenv.IsSystemPath)), nil
}

// WrapperName is the node that stands for rcache's compiler wrapper. It is never built.
const WrapperName = "compiler-wrapper"

// longShebang runs a script with the #! line that follows it, however long that is. Perl would hand
// the script back if the line did not mention it.
const longShebang = `#!/usr/bin/env -S /bin/sh -c '{ read -r _l;read -r _l;}<"$0";exec ${_l#*!} "$0" "$@" #perl'`

func hasShebang(path string) bool {
	return world.Holds(world.On("has_shebang", path), func() bool {
		f, err := world.Open(path, os.O_RDONLY, 0)
		if err != nil {
			return false
		}
		defer f.Close()
		var magic [2]byte
		n, _ := f.Read(magic[:])
		return string(magic[:n]) == "#!"
	})
}

// filterShebang makes a script with a long #! line runnable while the build goes on.
func filterShebang(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var path interp.Path
	if err := in.Unpack("filter_shebang", a, "path", &path); err != nil {
		return nil, err
	}
	call := world.On("filter_shebang", string(path))
	call.Changes = true
	answer, err := world.Text(call, func() (string, error) {
		wasLong, err := shortenShebang(string(path))
		return strconv.FormatBool(wasLong), err
	})
	return interp.Bool(answer == "true"), err
}

func shortenShebang(path string) (wasLong bool, err error) {
	const longestLine = 127
	script, err := world.ReadFile(path)
	line, _, _ := strings.Cut(script, "\n")
	if err != nil || len(line) < longestLine || !strings.HasPrefix(line, "#!") {
		return false, err
	}
	return true, overwrite(path, longShebang+"\n"+script)
}
