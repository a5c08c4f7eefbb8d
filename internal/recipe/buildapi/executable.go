package buildapi

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/syntax"
	"rcache/internal/python/world"
)

// An executable keeps its state in ordinary attributes, which recipes read, change and copy.
var (
	executableType     = interp.NewType("spack.package.Executable")
	makeExecutableType = interp.NewType("spack.package.MakeExecutable", executableType)
)

func init() {
	executableType.Define(executableMembers)
	makeExecutableType.Define(func() interp.Members {
		return interp.Members{"__init__": interp.Method(initMake), "__call__": interp.Method(callMake)}
	})
}

func programFunctions() functions {
	return functions{
		"which_string": whichString,
		"which": func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			found, err := whichString(in, a)
			if path, ok := found.(interp.Str); ok {
				return newExecutable(string(path)), nil
			}
			return found, err
		},
		"get_effective_jobs": func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			jobs, parallel := 1, true
			var jobserver bool
			params := []any{"jobs", &jobs, "parallel?", &parallel, "supports_jobserver?", &jobserver}
			err := in.Unpack("get_effective_jobs", a, params...)
			if jobs = effectiveJobs(jobs, parallel, jobserver); jobs == 0 {
				return interp.None, err
			}
			return interp.Int(jobs), err
		},
		"determine_number_of_jobs": func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			var parallel bool
			err := in.Unpack("determine_number_of_jobs", a, "*", nil, "parallel?", &parallel)
			return interp.Int(effectiveJobs(session(in).Jobs, parallel, false)), err
		},
	}
}

// newExecutable returns the Executable for a program's path or name.
func newExecutable(program string) *interp.Instance {
	exe := interp.NewInstance(executableType, nil)
	setProgram(exe, program)
	return exe
}

// newMake returns the MakeExecutable for a program that takes -j.
func newMake(program string, jobs int) *interp.Instance {
	exe := newExecutable(program)
	exe.Class = makeExecutableType
	exe.Attrs.SetStr("jobs", interp.Int(jobs))
	exe.Attrs.SetStr("supports_jobserver", interp.Bool(filepath.Base(program) != "ninja"))
	return exe
}

func setProgram(exe *interp.Instance, program string) {
	exe.Attrs.SetStr("exe", interp.StrList([]string{program}))
	exe.Attrs.SetStr("returncode", interp.Int(1))
	exe.Attrs.SetStr("_default_env", &EnvChanges{})
}

func commandOf(in *interp.Interp, exe interp.Value) ([]string, error) {
	words, err := in.GetAttr(exe, "exe")
	if err != nil {
		return nil, err
	}
	command, err := Texts(in, words)
	if err == nil && len(command) == 0 {
		err = interp.ValueError.Errorf("the Executable names no program")
	}
	return command, err
}

func executableMembers() interp.Members {
	describe := func(form func(command []string) string) func(*interp.Interp, *interp.Instance) (interp.Value, error) {
		return func(in *interp.Interp, exe *interp.Instance) (interp.Value, error) {
			command, err := commandOf(in, exe)
			if err != nil {
				return nil, err
			}
			return interp.Str(form(command)), nil
		}
	}
	line := describe(func(command []string) string { return strings.Join(command, " ") })
	return interp.Members{
		"__init__": interp.Method(func(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
			var program interp.Path
			err := in.Unpack("Executable", a, "name", &program)
			setProgram(exe, string(program))
			return interp.None, err
		}),
		"__call__": interp.Method(callExecutable),
		"__str__":  nullary(line),
		"__repr__": nullary(describe(func(command []string) string {
			return "<exe: " + strings.Join(command, " ") + ">"
		})),
		"__eq__": interp.Method(sameAttribute("exe")),
		"__hash__": nullary(func(in *interp.Interp, exe *interp.Instance) (interp.Value, error) {
			line, err := in.ToStr(exe)
			return interp.Int(interp.HashString(line) >> 1), err //nolint:gosec // 63 bits fit
		}),
		"command": interp.Getter(line),
		"path":    interp.Getter(describe(func(command []string) string { return command[0] })),
		"name":    interp.Getter(describe(func(command []string) string { return filepath.Base(command[0]) })),
		"copy":    interp.Method(withDefaultArgs),

		"with_default_args":  interp.Method(withDefaultArgs),
		"add_default_arg":    interp.Method(addDefaultArgs),
		"add_default_env":    defaultEnvMethod("set"),
		"add_default_envmod": defaultEnvMethod("extend"),
	}
}

func nullary[T interp.Value](fn func(*interp.Interp, T) (interp.Value, error)) interp.Value {
	return interp.Method(func(in *interp.Interp, self T, _ interp.Args) (interp.Value, error) { return fn(in, self) })
}

// sameAttribute is an __eq__ that compares one attribute.
func sameAttribute(name string) func(*interp.Interp, *interp.Instance, interp.Args) (interp.Value, error) {
	return func(in *interp.Interp, self *interp.Instance, a interp.Args) (interp.Value, error) {
		var other interp.Value
		if err := in.Unpack("__eq__", a, "other", &other); err != nil {
			return nil, err
		}
		peer, ok := other.(*interp.Instance)
		if !ok || peer.Attrs.GetStr(name) == nil || self.Attrs.GetStr(name) == nil {
			return interp.NotImplemented, nil
		}
		equal, err := in.Compare(syntax.Eq, self.Attrs.GetStr(name), peer.Attrs.GetStr(name))
		return interp.Bool(equal), err
	}
}

func withDefaultArgs(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
	duplicate := &interp.Instance{Class: exe.Class, Attrs: *exe.Attrs.Copy()}
	_, err := addDefaultArgs(in, duplicate, a)
	return duplicate, err
}

// addDefaultArgs, like defaultEnvMethod, replaces the attribute, since a copy may share the old value.
func addDefaultArgs(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
	command, err := commandOf(in, exe)
	exe.Attrs.SetStr("exe", interp.NewList(append(interp.StrList(command).Items, a.Pos...)...))
	return interp.None, err
}

func defaultEnvMethod(method string) interp.Value {
	return interp.Method(func(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
		ops, err := envOps(in, exe.Attrs.GetStr("_default_env"))
		if err != nil {
			return nil, err
		}
		changes := &EnvChanges{Ops: ops}
		exe.Attrs.SetStr("_default_env", changes)
		return in.CallMethod(changes, method, a.Pos...)
	})
}

func initMake(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
	var program interp.Path
	jobs, jobserver := 1, true
	err := in.Unpack("MakeExecutable", a, "name", &program, "jobs", &jobs, "supports_jobserver?", &jobserver)
	exe.Attrs = newMake(string(program), jobs).Attrs
	exe.Attrs.SetStr("supports_jobserver", interp.Bool(jobserver))
	return interp.None, err
}

// effectiveJobs returns 0 when a jobserver decides.
func effectiveJobs(jobs int, parallel, supportsJobserver bool) int {
	serial := strings.ToLower(os.Getenv("SPACK_NO_PARALLEL_MAKE"))
	switch {
	case !parallel || jobs <= 1 || serial == "1" || serial == "true":
		return 1
	case supportsJobserver && strings.Contains(os.Getenv("MAKEFLAGS"), "--jobserver"):
		return 0
	default:
		return jobs
	}
}

func callMake(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
	var (
		rest               interp.Args
		jobsEnv            string
		jobsEnvIsJobserver bool
	)
	parallel := true
	err := in.Unpack("make", a, "*args", &rest.Pos, "parallel?", &parallel, "jobs_env?", &jobsEnv,
		"jobs_env_supports_jobserver?", &jobsEnvIsJobserver, "**kwargs", &rest.Kw)
	if err != nil {
		return nil, err
	}
	call, err := newInvocation(in, exe, rest)
	if err != nil {
		return nil, err
	}
	jobs, _ := interp.AsInt(exe.Attrs.GetStr("jobs"))
	supportsJobserver := exe.Attrs.GetStr("supports_jobserver") == interp.True
	if n := effectiveJobs(jobs, parallel, supportsJobserver); n > 0 {
		call.argv = slices.Insert(call.argv, len(call.argv)-len(rest.Pos), call.limitJobs(n, supportsJobserver)...)
	}
	if n := effectiveJobs(jobs, parallel, jobsEnvIsJobserver); n > 0 && jobsEnv != "" {
		call.env[jobsEnv] = strconv.Itoa(n)
	}
	return call.run()
}

// limitJobs returns the options for n jobs. A make joins the jobserver instead. No other program
// learns of it, as a make that a recipe runs by other means may not be safe in parallel.
func (c *invocation) limitJobs(n int, supportsJobserver bool) []string {
	jobserver, program, limit := session(c.in).Jobserver, filepath.Base(c.argv[0]), strconv.Itoa(n)
	switch {
	case jobserver == nil || n == 1:
	case program == "ninja":
		return []string{"-j" + limit, "-l" + limit}
	case supportsJobserver && strings.HasSuffix(program, "make"):
		c.extraFiles = []*os.File{jobserver.Tokens, jobserver.Tokens}
		c.env["MAKEFLAGS"] += " -j" + limit + " " + jobserver.Option + "=3,4"
		return nil
	}
	return []string{"-j" + limit}
}

func callExecutable(in *interp.Interp, exe *interp.Instance, a interp.Args) (interp.Value, error) {
	call, err := newInvocation(in, exe, a)
	if err != nil {
		return nil, err
	}
	return call.run()
}

func whichString(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var (
		candidates []interp.Value
		path       interp.Value = interp.None
		required   bool
	)
	if err := in.Unpack("which", a, "*args", &candidates, "path?", &path, "required?", &required); err != nil {
		return nil, err
	}
	names, err := in.FSPaths(candidates)
	if err != nil {
		return nil, err
	}
	folders, err := Texts(in, path)
	if err != nil {
		return nil, err
	}
	if path == interp.None {
		folders = []string{os.Getenv("PATH")}
	}
	for _, name := range names {
		if found := search(name, strings.Join(folders, ":")); found != "" {
			return interp.Str(found), nil
		}
	}
	if required {
		return nil, raise(in, "CommandNotFoundError", notOnPath, strings.Join(names, " or "))
	}
	return interp.None, nil
}

// search returns the absolute path of a program in a list of folders, or "". Unlike a shell, it
// looks in them for a name such as bin/tool too.
func search(name, folders string) string {
	if strings.HasPrefix(name, ".") || filepath.IsAbs(name) {
		folders = ".:" + folders
	}
	for _, folder := range filepath.SplitList(folders) {
		if path, err := world.Abs(stdlib.JoinPath(folder, name)); err == nil && world.IsExecutable(path) {
			return path
		}
	}
	return ""
}

// environFor is the environment of a program: the given one or else this process's, then changes.
func environFor(in *interp.Interp, defaults, replacement, extra interp.Value) (runenv.Env, error) {
	env := runenv.Env{}
	if replacement == interp.None {
		env = runenv.Parse(os.Environ())
	}
	for _, changes := range []interp.Value{defaults, replacement, extra} {
		ops, err := envOps(in, changes)
		if err != nil {
			return nil, err
		}
		if err := applyOps(in, ops, env); err != nil {
			return nil, err
		}
	}
	return env, nil
}

const notOnPath = "%s is not on PATH; add the package that has it as a build dependency"
