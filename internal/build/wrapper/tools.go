package wrapper

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// A tool is what the wrapper stands in for.
type tool int

const (
	noTool tool = iota
	cCompiler
	cxxCompiler
	fortranCompiler
	f77Compiler
	preprocessor
	linker
)

func (t tool) isCompiler() bool { return t >= cCompiler && t <= f77Compiler }

func (t tool) isFortran() bool { return t == fortranCompiler || t == f77Compiler }

// variables holds the parts by which a compiler's SPACK_* variables are named.
type variables struct {
	language string
	compiler string // SPACK_CC, SPACK_CC_RPATH_ARG
	flags    string // SPACK_CFLAGS
	target   string // SPACK_TARGET_ARGS_CC
}

func (t tool) variables() variables {
	switch t {
	case cCompiler:
		return variables{"c", "CC", "CFLAGS", "CC"}
	case cxxCompiler:
		return variables{"cxx", "CXX", "CXXFLAGS", "CXX"}
	case fortranCompiler:
		return variables{"fortran", "FC", "FFLAGS", "FORTRAN"}
	case f77Compiler:
		return variables{"fortran", "F77", "FFLAGS", "FORTRAN"}
	}
	return variables{flags: "CPPFLAGS"}
}

// genericNames lists, for each tool, the names that builds look up on PATH.
var genericNames = [...][]string{
	cCompiler:       {"cc", "c89", "c99"},
	cxxCompiler:     {"c++"},
	fortranCompiler: {"fc", "f90", "f95", "ftn"},
	f77Compiler:     {"f77"},
	preprocessor:    {"cpp"},
	linker:          {"ld", "ld.gold", "ld.lld"},
}

// A family gives the wrapper its compilers' own names, since build systems
// choose flags by name.
type family struct {
	pkg, folder string
	names       [3]string // C, C++, Fortran
}

var families = [...]family{
	{"gcc", "gcc", [3]string{"gcc", "g++", "gfortran"}},
	{"llvm", "clang", [3]string{"clang", "clang++", "flang"}},
	{"aocc", "aocc", [3]string{"clang", "clang++", "flang"}},
	{"llvm-amdgpu", "rocmcc", [3]string{"amdclang", "amdclang++", "amdflang"}},
	{"intel-oneapi-compilers", "oneapi", [3]string{"icx", "icpx", "ifx"}},
	{"intel-oneapi-compilers-classic", "intel", [3]string{"icc", "icpc", "ifort"}},
	{"nvhpc", "nvhpc", [3]string{"nvc", "nvc++", "nvfortran"}},
	{"acfl", "arm", [3]string{"armclang", "armclang++", "armflang"}},
	{"cce", "cce", [3]string{"craycc", "crayCC", "crayftn"}},
	{"fj", "fj", [3]string{"fcc", "FCC", "frt"}},
	{"xl", "xl", [3]string{"xlc", "xlc++", "xlf90"}},
}

func toolNamed(name string) tool {
	for t, names := range genericNames {
		if slices.Contains(names, name) {
			return tool(t)
		}
	}
	for _, f := range families {
		if i := slices.Index(f.names[:], name); i >= 0 {
			return cCompiler + tool(i)
		}
	}
	return noTool
}

// Language returns "c", "cxx" or "fortran" for the name of a link that stands for a compiler, and otherwise "".
func Language(name string) string { return toolNamed(name).variables().language }

// Link returns the path, within the folder that [Install] fills, that CC, CXX or
// FC should name for a compiler package. The language is "c", "cxx" or "fortran".
func Link(compilerPackage, language string) string {
	t := cCompiler
	for t < fortranCompiler && t.variables().language != language {
		t++
	}
	for _, f := range families {
		if f.pkg == compilerPackage {
			return path.Join(f.folder, f.names[t-cCompiler])
		}
	}
	return genericNames[t][0]
}

// Install fills dir with links to the rcache executable, under every name that
// the wrapper answers to. It replaces links that lead elsewhere.
func Install(dir, executable string) error {
	links := slices.Concat(genericNames[:]...)
	for _, f := range families {
		for _, name := range f.names {
			links = append(links, path.Join(f.folder, name))
		}
	}
	for _, link := range links {
		if err := makeLink(filepath.Join(dir, link), executable); err != nil {
			return err
		}
	}
	return nil
}

func makeLink(link, target string) error {
	switch current, err := os.Readlink(link); {
	case err != nil:
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return err
		}
	case current == target:
		return nil
	default:
		os.Remove(link)
	}
	// A build that runs beside this one may have been quicker.
	if err := os.Symlink(target, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
