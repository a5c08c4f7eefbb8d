package wrapper

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A stage is the last step that a command performs.
type stage int

const (
	query stage = iota // of the version
	preprocess
	compile
	link
)

func lastStage(t tool, args []string) stage {
	last := link
	if t == preprocessor {
		last = preprocess
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--version" || arg == "-dumpversion" || arg == "-V" || arg == "-v":
			// CMake and Autoconf learn the compiler's built-in folders from a link
			// with -v, and must not take the dependencies' folders for those.
			return query
		case t == linker:
		case arg == "-Xlinker" || takesValue(arg):
			i++
		case arg == "-E":
			last = preprocess
		case arg == "-c" || arg == "-S" || arg == "-M" || arg == "-MM" || arg == "-fsyntax-only":
			last = min(last, compile)
		}
	}
	return last
}

// environment reads the SPACK_* variables, by the rest of their names.
type environment func(string) string

func (e environment) text(name string) string { return e("SPACK_" + name) }

func (e environment) words(names ...string) (words []string) {
	for _, name := range names {
		words = append(words, strings.Fields(e.text(name))...)
	}
	return words
}

func (e environment) dirs(names ...string) (dirs []string) {
	for _, name := range names {
		dirs = append(dirs, splitDirs(e.text(name))...)
	}
	return dirs
}

// rewrite returns the arguments for the real tool.
func rewrite(t tool, args []string, env environment) []string {
	last := lastStage(t, args)
	if last == query {
		if t == linker {
			return args
		}
		return append(env.words("ALWAYS_"+t.variables().flags), args...)
	}
	s := scanner{
		rawLinker: t == linker,
		unwanted:  env.text("DTAGS_TO_STRIP"),
		keep:      strings.Split(env.text("COMPILER_FLAGS_KEEP"), "|"),
		replace:   env.words("COMPILER_FLAGS_REPLACE"),
	}
	c := command{t, env, s.scan(specFlags(t, last, env)), s.scan(args)}

	var out []string
	if t.isCompiler() {
		out = env.words("TARGET_ARGS_" + t.variables().target)
		out = append(out, reproducibleFlags(t, slices.Concat(c.given.rest, c.spec.rest), env)...)
	}
	if t != linker {
		out = append(out, c.includes()...)
	}
	if last != link {
		return slices.Concat(out, c.given.rest, c.spec.rest, lastFlags(t, env))
	}
	libraryDirs := c.order(c.spec.library, c.given.library, c.dependencies("LINK_DIRS", "COMPILER_EXTRA_RPATHS"))
	out = slices.Concat(out, spell(libraryDirs, "-L"), c.rpaths(), c.given.rest, c.spec.rest)
	for _, library := range env.words("LDLIBS") {
		if !strings.HasPrefix(library, "-") && !strings.Contains(library, "/") {
			library = "-l" + library
		}
		out = append(out, library)
	}
	return append(out, lastFlags(t, env)...)
}

// specFlags returns the spec's flags in the order of make's built-in rules.
func specFlags(t tool, last stage, env environment) []string {
	if t == linker {
		return nil
	}
	kinds := []string{"CPPFLAGS"}
	if own := t.variables().flags; own == "FFLAGS" && last >= compile {
		kinds = []string{own, "CPPFLAGS"}
	} else if t.isCompiler() && last >= compile {
		kinds = append(kinds, own)
	}
	var flags []string
	for _, kind := range kinds {
		flags = append(flags, env.words("ALWAYS_"+kind, kind)...)
	}
	if last == link {
		flags = append(flags, env.words("LDFLAGS")...)
	}
	return flags
}

// A command is one call of a tool: what the build gave, and the spec's flags.
type command struct {
	tool        tool
	env         environment
	spec, given arguments
}

// A rank says how early a folder is searched.
type rank int

const (
	managed rank = iota // the install tree, the stage, and any relative path
	foreign
	system
)

// ranked holds folders by rank, each in the order in which they came.
type ranked [system + 1][]string

// dependencies returns the folders that the build environment adds.
func (c command) dependencies(kind string, more ...string) ranked {
	return ranked{managed: c.env.dirs("STORE_" + kind), foreign: append(c.env.dirs(kind), c.env.dirs(more...)...)}
}

// rank sorts the folders of the spec's flags and of the command, and puts the
// dependencies' after them.
func (c command) rank(spec, given []string, added ranked) ranked {
	var r ranked
	managedDirs, systemDirs := c.env.dirs("MANAGED_DIRS"), c.env.dirs("SYSTEM_DIRS")
	for _, dir := range slices.Concat(spec, given) {
		clean, place := path.Clean(dir), foreign
		within := func(root string) bool { return strings.HasPrefix(clean+"/", path.Clean(root)+"/") }
		switch {
		case !path.IsAbs(dir) || slices.ContainsFunc(managedDirs, within):
			place = managed
		case slices.Contains(systemDirs, clean) || (len(systemDirs) == 0 && isUsualSystemDir(clean)):
			place = system
		}
		r[place] = append(r[place], dir)
	}
	for place := range r {
		r[place] = append(r[place], added[place]...)
	}
	return r
}

func isUsualSystemDir(dir string) bool {
	if slices.Contains([]string{"bin", "bin64", "include", "lib", "lib64"}, path.Base(dir)) {
		dir = path.Dir(dir)
	}
	return dir == "/" || dir == "/usr" || dir == "/usr/local"
}

// order lists folders by rank, each once.
func (c command) order(spec, given []string, added ranked) []string {
	r := c.rank(spec, given, added)
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(r[:]...), func(dir string) bool {
		repeated := seen[dir]
		seen[dir] = true
		return repeated
	})
}

// includes gives the dependencies' headers with -isystem if the command uses
// that, since -I would put them ahead of the command's own choice.
func (c command) includes() []string {
	var plain, quiet ranked
	if len(c.spec.systemInclude)+len(c.given.systemInclude) > 0 {
		quiet = c.dependencies("INCLUDE_DIRS")
	} else {
		plain = c.dependencies("INCLUDE_DIRS")
	}
	plain = c.rank(c.spec.include, c.given.include, plain)
	quiet = c.rank(c.spec.systemInclude, c.given.systemInclude, quiet)
	return slices.Concat(
		spell(slices.Concat(plain[:system]...), "-I"), spell(slices.Concat(quiet[:system]...), "-isystem", ""),
		spell(plain[system], "-I"), spell(quiet[system], "-isystem", ""))
}

func (c command) rpaths() []string {
	added := c.dependencies("RPATH_DIRS", "COMPILER_EXTRA_RPATHS", "COMPILER_IMPLICIT_RPATHS")
	dirs := c.order(c.spec.rpath, c.given.rpath, added)
	tags := c.env.words("DTAGS_TO_ADD")
	if c.tool == linker {
		return append(tags, spell(dirs, "-rpath", "")...)
	}
	compiler := c.tool.variables().compiler
	return append(
		spell(tags, cmp.Or(c.env.text(compiler+"_LINKER_ARG"), "-Wl,")),
		spell(dirs, cmp.Or(c.env.text(compiler+"_RPATH_ARG"), "-Wl,-rpath,"))...)
}

// spell writes each value after the words of option, joined to the last one.
func spell(values []string, option ...string) []string {
	var words []string
	for _, value := range values {
		words = append(words, option...)
		words[len(words)-1] += value
	}
	return words
}
