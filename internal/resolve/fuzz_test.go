package resolve_test

import (
	"strings"
	"testing"

	"rcache/internal/resolve"
	"rcache/spec"
)

// FuzzRequests wants an error, or an answer that a lock can hold, for whatever parses as a command line.
func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		"app@2 +mpi libs=static %gcc@12 ^mpi=mpich@3:", "lib cflags==-O2 target=x86_64_v2 app++mpi %%llvm",
		"mpi@3 app@git.main=2 commit=abc ^[when=+mpi deptypes=link] lib patches=0", "test.app/abc ^cmake@3 os=* ^*",
	} {
		f.Add(seed, uint8(resolve.WhenPossible))
	}
	f.Fuzz(func(t *testing.T, request string, unify uint8) {
		roots, err := spec.ParseArgs(strings.Split(request, "\n"))
		if err != nil || len(roots) > 4 {
			t.Skip()
		}
		s := newSite(toolchain + `
package app 2 1 0?
  variant +mpi
  variant libs=shared | of shared static | multi
  depends c | type build
  depends cmake | type build
  depends mpi@2: | when +mpi
  depends lib | patch fix
package lib 2 1
  variant jobs=4 | digits
  depends cxx | type build
package cmake 3 2
package mpich 4 3
  provides mpi@:3
external vendor@1
providers mpi mpich vendor`)
		s.options.Unify = resolve.Unify(unify % 3)
		nodes, err := resolve.Resolve(t.Context(), s, roots, s.options)
		if err != nil {
			return
		}
		spec.HashNodes(nodes...)
		for i := range roots {
			var again spec.Node
			if text, _ := nodes[i].MarshalJSON(); again.UnmarshalJSON(text) != nil {
				t.Errorf("%s cannot be read back", nodes[i])
			}
		}
	})
}
