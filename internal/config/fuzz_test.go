package config_test

import (
	"strings"
	"testing"
)

func FuzzEnvironmentLoadsOrNamesItsFile(f *testing.F) {
	f.Add(`spack:
  definitions: [{tools: [cmake, ninja]}, {when: "True", tools: [meson]}]
  specs: [zlib@1.10, {matrix: [[$tools], ["%gcc", ^mpich]], exclude: [ninja]}]
  concretizer: {unify: when_possible, reuse: {from: [{type: local}]}}
  packages::
    all: &all {require: [{any_of: [+a, ~b], when: "@2"}], providers: {mpi: [mpich]}}
    gcc: {<<: *all, externals: [{spec: gcc@12, prefix: /usr, extra_attributes: {compilers: {c: /usr/bin/gcc}}}]}
  mirrors: {site: {url: "s3://bucket", binary: false}}
  config: {install_tree: {root: $env/opt, padded_length: 128}}
`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") || strings.Contains(text, "-- ") {
			t.Skip("it would name other files")
		}
		if _, _, err := load(t, "-- env/spack.yaml --\n"+text); err != nil && !strings.Contains(err.Error(), "spack.yaml") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
