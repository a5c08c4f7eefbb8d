package main

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

// publicPackages returns, for each package outside cmd and internal, what the
// go command prints for format.
func publicPackages(t *testing.T, format string, flags ...string) map[string]string {
	t.Helper()
	args := append([]string{"list", "-f", "{{.ImportPath}} " + format}, flags...)
	cmd := exec.Command(
		"go",
		append(
			args,
			"./cache/...",
			"./fetch/...",
			"./verify/...",
			"./relocate/...",
			"./buildcache/...",
			"./spec/...",
		)...)
	cmd.Dir, cmd.Stderr = testenv.Root(t), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		packages[path] = rest
	}
	return packages
}

func TestLibraryKnowsNothingOfPythonOrRecipes(t *testing.T) {
	for path, dependencies := range publicPackages(t, `{{join .Deps " "}}`) {
		if strings.Contains(path, "/internal/") {
			continue // it counts among the dependencies of whatever uses it
		}
		for dependency := range strings.FieldsSeq(dependencies) {
			name, internal := strings.CutPrefix(dependency, "rcache/internal/")
			switch first, _, _ := strings.Cut(name, "/"); first {
			case "python", "recipe", "build", "plan", "install", "resolve", "workspace", "progress", "testenv":
				if internal {
					t.Errorf("%s depends on %s", path, dependency)
				}
			}
		}
	}
}

func TestLibraryShowsNoInternalType(t *testing.T) {
	exports := publicPackages(t, "{{.Export}}", "-export", "-deps")
	load := importer.ForCompiler(
		token.NewFileSet(),
		"gc",
		func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) },
	)
	for path := range exports {
		if !strings.HasPrefix(path, "rcache/") || strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := load.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			for _, object := range visibleParts(pkg.Scope().Lookup(name)) {
				if strings.Contains(types.TypeString(object, nil), "/internal/") {
					t.Errorf("%s.%s shows %s", path, name, object)
				}
			}
		}
	}
}

// visibleParts returns the types that a user of an object meets.
func visibleParts(object types.Object) []types.Type {
	if !object.Exported() {
		return nil
	}
	named, ok := types.Unalias(object.Type()).(*types.Named)
	if _, isType := object.(*types.TypeName); !ok || !isType {
		return []types.Type{types.Unalias(object.Type())}
	}
	parts := []types.Type{named}
	for method := range named.Methods() {
		parts = append(parts, visibleParts(method)...)
	}
	fields, ok := named.Underlying().(*types.Struct)
	if !ok {
		return append(parts, named.Underlying())
	}
	for field := range fields.Fields() {
		parts = append(parts, visibleParts(field)...)
	}
	return parts
}
