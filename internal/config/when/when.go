// Package when evaluates the conditions in configuration files.
package when

import (
	"os"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/syntax"
	"rcache/spec"
)

// Holds evaluates the "when" of an include or a definition: a Python
// expression over the names that Spack gives it. It can have no effects.
func Holds(condition string, arch spec.Arch) (bool, error) {
	tree, err := syntax.Parse("when", []byte("import re\nholds = ("+condition+"\n)"))
	if err != nil {
		return false, err
	}
	in := interp.New(interp.Config{
		Importer: stdlib.Importer(stdlib.Platform{}),
		Budget:   interp.Budget{Steps: 1e6, Memory: 64 << 20},
	})
	defer in.Close()
	scope, err := conditionScope(in, arch)
	if err == nil {
		err = in.Exec(scope, tree)
	}
	if err != nil {
		return false, err
	}
	result, err := scope.Get(in, "holds")
	if err != nil {
		return false, err
	}
	return in.Truth(result)
}

func conditionScope(in *interp.Interp, arch spec.Arch) (*interp.Module, error) {
	env := interp.NewDict()
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if err := env.Set(in, interp.Str(name), interp.Str(value)); err != nil {
			return nil, err
		}
	}
	machine := &spec.Spec{Arch: arch}
	archValue := interp.NewModule("arch")
	archValue.SetFunc("satisfies", func(in *interp.Interp, args interp.Args) (interp.Value, error) {
		var text string
		if err := in.Unpack("satisfies", args, "spec", &text); err != nil {
			return nil, err
		}
		want, err := spec.Parse(text)
		return interp.Bool(machine.Satisfies(want)), err
	})
	hostname, err := os.Hostname()
	scope := interp.NewModule("when")
	for name, value := range map[string]interp.Value{
		"platform": interp.Str(arch.Platform), "os": interp.Str(arch.OS), "target": interp.Str(arch.Target),
		"arch": archValue, "architecture": archValue, "arch_str": interp.Str(machine.String()),
		"hostname": interp.Str(hostname), "env": env,
	} {
		scope.Set(name, value)
	}
	return scope, err
}
