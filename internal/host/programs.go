package host

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/parallel"
	"rcache/internal/resolve"
	"rcache/spec"
)

// A suite is a compiler package and its programs for C, C++ and Fortran.
type suite struct {
	name     string
	programs [3]string
}

var suites = [...]suite{
	{"gcc", [3]string{"gcc", "g++", "gfortran"}},
	{"llvm", [3]string{"clang", "clang++", "flang"}},
}

// A candidate is a C compiler such as /usr/bin/gcc-13, with "-13" as its suffix.
type candidate struct {
	suite
	dir, suffix string
}

// Compilers returns each version of GCC and Clang on PATH. The one that the
// plain name runs comes before others of its package.
func Compilers(ctx context.Context) []resolve.External {
	candidates := findCandidates()
	probe := func(c candidate) (*resolve.External, error) { return c.probe(ctx), nil }
	probed, _ := parallel.Attempt(len(candidates), candidates, probe)
	var found []resolve.External
	for _, e := range probed {
		if e != nil && !slices.ContainsFunc(found, func(f resolve.External) bool {
			return f.Spec.Name == e.Spec.Name && f.Spec.Versions.Intersects(e.Spec.Versions)
		}) {
			found = append(found, *e)
		}
	}
	return found
}

// findCandidates lists the C compilers on PATH, each file once.
func findCandidates() []candidate {
	var plain, numbered []candidate
	seen := map[string]bool{}
	isNew := func(path string) bool {
		file, err := filepath.EvalSymlinks(path)
		known := seen[file]
		seen[file] = true
		return err == nil && !known && filepath.Base(file) != "ccache" && filepath.Base(file) != "distcc"
	}
	for _, folder := range ProgramFolders(nil) {
		for _, s := range suites {
			for _, name := range folder.Names {
				suffix, ok := strings.CutPrefix(name, s.programs[0])
				switch {
				case !ok || strings.Trim(suffix, "-.0123456789") != "" || !isNew(filepath.Join(folder.Dir, name)):
				case suffix == "":
					plain = append(plain, candidate{s, folder.Dir, suffix})
				default:
					numbered = append(numbered, candidate{s, folder.Dir, suffix})
				}
			}
		}
	}
	return append(plain, numbered...)
}

// languages are in the order of a suite's programs.
var languages = [...]string{"c", "cxx", "fortran"}

func (c candidate) probe(ctx context.Context) *resolve.External {
	programs := map[string]string{}
	for i, language := range languages {
		if path := filepath.Join(c.dir, c.programs[i]+c.suffix); IsProgram(path) {
			programs[language] = path
		}
	}
	args := []string{"-dumpversion"}
	if c.name == "gcc" {
		args = []string{"-dumpfullversion", "-dumpversion"} // GCC before 7 passes over the first
	}
	version, ok := findVersion(output(ctx, programs["c"], args...))
	if !ok {
		return nil
	}
	return new(Compiler(c.name, version, programs))
}

// Compiler returns the external for a compiler package with programs for "c", "cxx" or "fortran".
func Compiler(name string, version spec.Version, programs map[string]string) resolve.External {
	compilers := map[string]any{}
	var spelled []string
	for language, path := range programs {
		compilers[language] = path
		spelled = append(spelled, strings.Replace(language, "cxx", "c++", 1))
	}
	path := cmp.Or(programs["c"], programs["cxx"], programs["fortran"])
	e := external(name, version, prefixOf(path), path)
	e.Location.Attributes["compilers"] = compilers
	switch name {
	case "gcc":
		e.Spec.Variants = spec.Variants{spec.MultiVariant("languages", spelled...)}
	case "llvm":
		e.Spec.Variants = spec.Variants{
			spec.BoolVariant("clang", programs["c"] != ""),
			spec.BoolVariant("flang", programs["fortran"] != ""),
		}
	}
	return e
}

// prefixOf returns "" for a bare name.
func prefixOf(program string) string {
	if !strings.Contains(program, "/") {
		return ""
	}
	_, prefix := locate(filepath.Dir(program), "bin")
	return prefix
}

// programsOf names the programs that show a package to be installed, where that is not its own name.
func programsOf(name string) []string {
	programs, ok := map[string]string{
		"binutils":  "ld",
		"coreutils": "ls",
		"diffutils": "diff",
		"findutils": "find",
		"gmake":     "gmake make",
		"libtool":   "libtoolize",
		"ninja":     "ninja ninja-build",
		"pkgconf":   "pkgconf pkg-config",
		"pkgconfig": "pkg-config pkgconf",
		"python":    "python3",
		"texinfo":   "makeinfo",
	}[name]
	if !ok {
		return []string{name}
	}
	return strings.Fields(programs)
}

// Tool finds a build tool on PATH by the name of its package, and asks it for its version.
func Tool(ctx context.Context, name string) []resolve.External {
	for _, program := range programsOf(name) {
		path, err := exec.LookPath(program)
		if err != nil {
			continue
		}
		if version, ok := findVersion(output(ctx, path, "--version")); ok {
			return []resolve.External{external(name, version, prefixOf(path), path)}
		}
	}
	return nil
}

// CommonTools returns those of the usual build tools that are on PATH.
func CommonTools(ctx context.Context) []resolve.External {
	names := strings.Fields(`autoconf automake binutils bison cmake diffutils findutils flex gawk gettext git gmake
		libtool m4 meson ninja perl pkgconf pkgconfig python sed tar texinfo xxd`)
	find := func(name string) ([]resolve.External, error) { return Tool(ctx, name), nil }
	found, _ := parallel.Attempt(len(names), names, find)
	return slices.Concat(found...)
}
