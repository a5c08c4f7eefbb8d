package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/internal/host"
	"rcache/internal/resolve"
	"rcache/spec"
)

// legacyCompilers turns the compilers.yaml of Spack 0.x into externals. It passes
// over compilers for another OS, which a home shared by several clusters has.
func (r *reader) legacyCompilers(section *value) []resolve.External {
	var compilers []resolve.External
	for _, item := range r.list(section) {
		v := cmp.Or(r.need(item, "compiler"), item)
		if os := r.text(v.get("operating_system")); os == "" || os == r.arch().OS {
			compilers = append(compilers, r.legacyCompiler(v))
		} else {
			r.ignore(fmt.Sprintf("the compiler %s for %s", r.text(v.get("spec")), os))
		}
	}
	return compilers
}

func (r *reader) legacyCompiler(v *value) resolve.External {
	programs := map[string]string{}
	for language, key := range map[string]string{"c": "cc", "cxx": "cxx", "fortran": "fc"} {
		if path := v.get("paths").get(key); path != nil && path.text != "None" {
			programs[language] = r.program(path)
		}
	}
	s := r.compilerSpec(cmp.Or(r.need(v, "spec"), v))
	version, ok := s.Versions.Single()
	if !ok || len(programs) == 0 {
		r.fail(v, "a compiler needs a spec with one version, and paths")
		return resolve.External{}
	}
	e := host.Compiler(s.Name, version, programs)
	e.Pos = v.pos
	e.Location.Modules = r.texts(v.get("modules"))
	extras := r.attributes(v)
	maps.DeleteFunc(extras, func(key string, _ any) bool {
		isEmpty := v.get(key) == nil || v.get(key).size == 1
		return isEmpty || !slices.Contains([]string{"flags", "environment", "extra_rpaths"}, key)
	})
	maps.Copy(e.Location.Attributes, extras)
	r.hideLogins(&e.Location)
	return e
}

// program reads a path, or a bare name that a module puts on PATH.
func (r *reader) program(v *value) string {
	if name, _ := r.expand(r.text(v)); !strings.Contains(name, "/") {
		return name
	}
	return r.path(v)
}

// compilerSpec reads a compiler as it would stand after "%", where clang means llvm.
func (r *reader) compilerSpec(v *value) *spec.Spec {
	s := r.parse(v, "%"+strings.TrimPrefix(r.text(v), "%"))
	if len(s.Edges) == 0 {
		return s
	}
	return s.Edges[0].Spec
}
