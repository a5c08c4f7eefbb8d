// Package wrapper makes rcache its own compiler wrapper. Started under a name
// such as cc or ld, the program adds the build's include, library and run-time
// paths to the command and then becomes the real compiler. Its settings come
// from the SPACK_* variables that recipes know.
package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Invoked reports whether a program started as argv0 is to act as the wrapper.
func Invoked(argv0 string) bool { return toolNamed(filepath.Base(argv0)) != noTool }

// Exec replaces the process with the real compiler or linker. It returns only
// if it cannot.
func Exec(argv []string) error {
	name := filepath.Base(argv[0])
	tool := toolNamed(name)
	program := name
	if tool.isCompiler() {
		variable := "SPACK_" + tool.variables().compiler
		if program = os.Getenv(variable); program == "" {
			return fmt.Errorf("%s: %s is not set: the recipe needs depends_on(%q, type=\"build\"), or this is not a build environment",
				name, variable, tool.variables().language)
		}
	}
	// The compiler must find the real linker, not us again.
	if err := os.Setenv("PATH", withoutWrappers(os.Getenv("PATH"), os.Getenv("SPACK_COMPILER_WRAPPER_PATH"))); err != nil {
		return err
	}
	path, err := exec.LookPath(program)
	if err == nil && isSelf(path) {
		err = errors.New(path + " is the wrapper itself; its folder belongs in SPACK_COMPILER_WRAPPER_PATH")
	}
	if err == nil {
		command := append([]string{path}, rewrite(tool, argv[1:], os.Getenv)...)
		if ccache := os.Getenv("SPACK_CCACHE_BINARY"); ccache != "" && (tool == cCompiler || tool == cxxCompiler) {
			program, command = ccache, slices.Insert(command, 0, ccache)
		}
		err = syscall.Exec(command[0], command, os.Environ())
	}
	return fmt.Errorf("%s: run %s: %w", name, program, err)
}

func withoutWrappers(path, wrapperPath string) string {
	unwanted := append(splitDirs(wrapperPath), ".")
	for i, dir := range unwanted {
		unwanted[i] = filepath.Clean(dir)
	}
	return strings.Join(slices.DeleteFunc(splitDirs(path), func(dir string) bool {
		return slices.Contains(unwanted, filepath.Clean(dir))
	}), ":")
}

func isSelf(path string) bool {
	executable, _ := os.Executable()
	self, _ := os.Stat(executable)
	other, _ := os.Stat(path)
	return os.SameFile(self, other) // false if either is unknown
}

func splitDirs(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' })
}
