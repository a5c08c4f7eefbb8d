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

// Exec replaces the process with the real compiler or linker, or runs that and
// exits as it did. It returns only if it cannot.
func Exec(argv []string) error {
	name := filepath.Base(argv[0])
	return fmt.Errorf("%s: %w", name, execTool(name, argv[1:]))
}

func execTool(name string, args []string) error {
	tool := toolNamed(name)
	path, err := findReal(tool, name)
	if err != nil {
		return err
	}
	command := append([]string{path}, rewrite(tool, args, os.Getenv)...)
	ccache := os.Getenv("SPACK_CCACHE_BINARY")
	if ccache != "" && (tool == cCompiler || tool == cxxCompiler) {
		command = slices.Insert(command, 0, ccache)
	}
	padding := paddingOfEnvironment()
	if !padding.watches(tool, lastStage(tool, args)) {
		return fmt.Errorf("run %s: %w", command[0], syscall.Exec(command[0], command, os.Environ()))
	}
	status, err := padding.compile(tool, command)
	if err == nil {
		os.Exit(status)
	}
	return err
}

// findReal returns the path of the program that the wrapper stands for, and takes the wrapper off PATH.
func findReal(t tool, name string) (string, error) {
	program := name
	if t.isCompiler() {
		variable := "SPACK_" + t.variables().compiler
		program = os.Getenv(variable)
		if program == "" {
			const format = `%s is not set: the recipe needs depends_on(%q, type="build"), ` +
				"or this is not a build environment"
			return "", fmt.Errorf(format, variable, t.variables().language)
		}
	}
	// The compiler must find the real linker, not us again.
	searched := withoutWrappers(os.Getenv("PATH"), os.Getenv("SPACK_COMPILER_WRAPPER_PATH"))
	if err := os.Setenv("PATH", searched); err != nil {
		return "", err
	}
	path, err := exec.LookPath(program)
	if err == nil && isSelf(path) {
		err = errors.New(path + " is the wrapper itself; its folder belongs in SPACK_COMPILER_WRAPPER_PATH")
	}
	if err != nil {
		return "", fmt.Errorf("run %s: %w", program, err)
	}
	return path, nil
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
	return isSameFile(executable, path)
}

func splitDirs(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' })
}
