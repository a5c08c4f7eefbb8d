package resolve_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

// centre has externals that say how they were built.
const centre = toolchain + `
package app 2 1
  depends c | type build
  depends mpi
package mpich 4
  depends c | type build
  depends hwloc
  provides mpi@:3
package hwloc 2 1
  variant ~debug
external hwloc@1 | id old
external hwloc@2+debug
external mpich@4 %gcc@12.2 ^hwloc@1 | at /gnu
external mpich@4 cflags=-O3 %llvm | at /clang
config mpich unbuildable
`

// offer makes the graphs under some nodes reusable.
func (s *site) offer(roots ...*spec.Node) {
	s.options.Reusable = func(name string) []*spec.Node {
		isOther := func(n *spec.Node) bool { return n.Name != name }
		return slices.DeleteFunc(spec.PostOrder(spec.AllTypes, roots...), isOther)
	}
}

func TestAnExternalsCompilerFlagsAndDependenciesCount(t *testing.T) {
	expect(t, newSite(centre), `
app => app %gcc; mpich %c=gcc %[deptypes=link] hwloc@1
app %llvm => mpich %llvm; !hwloc
app %gcc ^mpich %llvm => mpich %c=llvm
app ^mpich cflags=-O3 => app %llvm; mpich %llvm
app %llvm ^hwloc => mpich %gcc; hwloc@1
mpich ^gcc => mpich %gcc
app ^hwloc@2 => error: mpich may not be built; mpich@4 %gcc@12.2 ^hwloc@1
app ^mpich %gcc ^hwloc@2 => error: mpich may not be built
app ^mpich %gcc@13 => error: mpich may not be built; mpich@4 %gcc@12.2 ^hwloc@1
app ^mpich cflags=-g => error: mpich may not be built
app ^mpich target=zen2 => error: mpich may not be built
app ^mpich patches=abc => error: mpich may not be built
app ^mpich+cuda => error: mpich has no variant cuda
app ++debug => mpich %llvm; !hwloc
app %gcc+mpi => error: options after %gcc belong to it
app %gcc cflags=-O2 => error: options after %gcc belong to it`)
	expect(t, newSite(centre+"config mpich require %llvm"), "app => mpich %llvm")
	expect(t, newSite(centre+"config all require %llvm"), "app; hwloc => mpich %llvm; !gcc")
	expect(t, newSite(centre+"config c require llvm"), "app => mpich %llvm")
	expect(t, newSite(centre+"config mpi conflict %gcc"), "app => mpich %llvm")
}

func TestAnExternalThatStatesNothingMeetsOnlyRulesForAll(t *testing.T) {
	const site = toolchain + "package lib 1\ndepends c | type build\nexternal lib@0.9\n"
	expect(t, newSite(site), "lib => lib@0.9\nlib %gcc => lib@1\nlib cflags=-g => lib@1")
	expect(t, newSite(site+"config lib require %gcc"), "lib => lib@1")
	expect(t, newSite(site+"config all require cflags=-g %gcc"), "lib => lib@0.9")
}

func TestTheDependenciesOfAnExternalMustBeClear(t *testing.T) {
	const site = toolchain + `
package lib 1
  depends c | type build
  depends zlib
package other 1
external zlib@1 | id first
external zlib@2
`
	for external, want := range map[string]string{
		"lib@1 | needs first":    "lib => lib %[deptypes=build,link] zlib@1",
		"lib@1 %gcc@9":           "lib %gcc@9 => !gcc\nlib %c=gcc@12 => lib %gcc@12.2",
		"lib@1 | needs third":    "lib => error: site:; the id third, which no external has\nother => other",
		"lib@1 ^zlib":            "lib => error: may be zlib@1; or zlib@2",
		"lib@1 ^zlib@3":          "lib => error: zlib@3, which matches no external",
		"lib@1 %zlib@3":          "lib => error: zlib@3, which matches no external",
		"lib@1 %gcc@12.2 +mpi":   "lib => error: write those of lib first",
		"lib@1 | id first":       "other => error: the id first already names",
		"lib@1 | id a | needs a": "lib => error: depends on itself",
	} {
		expect(t, newSite(site+"external "+external), want)
	}
}

func TestACompilersLibrariesBindOnlyWhatLinksToIt(t *testing.T) {
	expect(t, newSite(`
package app 1
  variant ~jit
  depends c | type build
  depends zlib@2
  depends llvm | when +jit
package zlib 2
external zlib@1
external llvm@19 ^zlib@1 | compiles c`), `
app => app %zlib@2 %llvm
app+jit => error: llvm@19 was built with zlib@1`)
}

func TestALockedExternalStandsOnlyForTheSameOne(t *testing.T) {
	s := newSite(strings.ReplaceAll(centre, "%gcc@12.2 ^hwloc@1", ""))
	locked := hashed(t, s, "app %gcc")
	s = newSite(centre)
	s.options.Pinned = locked
	expect(t, s, "app => app/"+locked[0].Hash+"\napp ^mpich %gcc => mpich %gcc ^hwloc@1")

	s.options.Pinned = hashed(t, newSite(centre), "hwloc@1")
	expect(t, s, "app => mpich ^hwloc/"+s.options.Pinned[0].Hash)
}

const twoReleases = toolchain + `
external gcc@13.1 | compiles c cxx fortran
package app 1
  depends cxx | type build
  depends mid
  depends tool | type build
package mid 1
  depends lib
package lib 1
  depends cxx | type build
package tool 1
  depends cxx | type build
`

func TestALibraryIsNotFromANewerCompilerThanItsDependent(t *testing.T) {
	s := newSite(twoReleases)
	expect(t, s, `
app %gcc@12 ^lib %gcc@13 => error: what app links to or runs cannot be built by a newer gcc
app %gcc@13 ^lib %gcc@12 => lib %gcc@12; gcc-runtime@13.1
app %gcc@12 ^tool %gcc@13 => lib %gcc@12
app %llvm ^lib %gcc@13 => lib %gcc@13`)
	newer := hashed(t, s, "mid ^lib %gcc@13")
	cases := "app %gcc@12 ^tool %gcc@13 => lib %gcc@12\napp => app %gcc@13; mid/" + newer[0].Hash
	s.offer(newer...)
	expect(t, s, cases)
	s.options.Reusable = nil
	s.options.Pinned = newer
	expect(t, s, cases)
}

func TestReusedFortranCodeKeepsItsLibrary(t *testing.T) {
	s := newSite(strings.Replace(toolchain, "package gcc-runtime", `package gcc-runtime
  provides libgfortran@4 | when @7
  provides libgfortran@5 | when @8:`, 1) + `
external gcc@7.5 | compiles c fortran
package app 1
  variant +fortran
  depends c | type build
  depends fortran | type build | when +fortran
  depends lib
package lib 1
  depends fortran | type build`)
	s.options.Arch.Target = "x86_64"
	s.offer(hashed(t, s, "lib %gcc@7")...)
	expect(t, s, "app %gcc@12 => lib %gcc@12\napp~fortran %gcc@12 => lib %gcc@7")
}

func TestRulesForALanguageReachEveryPackage(t *testing.T) {
	expect(t, newSite(twoReleases+"config cxx prefer gcc"), "app %llvm => lib %gcc")
	for _, rule := range []string{"require llvm", "prefer llvm", "conflict gcc", "require llvm; gcc"} {
		s := newSite(twoReleases + "config cxx " + rule)
		s.offer(hashed(t, newSite(twoReleases), "lib %gcc")...)
		expect(t, s, "lib => lib %llvm")
	}
	expect(t, newSite(toolchain+"package old 1 | legacy\nconfig cxx require llvm"), "old => old %llvm")
}

func TestConcretizerSettings(t *testing.T) {
	s := newSite(twoReleases)
	s.offer(hashed(t, s, "lib %gcc")...)
	s.options.NoMixing = true
	expect(t, s, `
app %llvm ^tool %gcc => lib %llvm
app %llvm ^lib %gcc => error: compiler_mixing allows one compiler for cxx`)
	s.options.MayMix = []string{"lib"}
	expect(t, s, "app %llvm => lib %gcc")

	s = newSite(twoReleases)
	s.options.NoDupes = true
	expect(t, s, "app %gcc@13 ^tool %gcc@12 => error: one")

	s.options.HostCPU = "haswell"
	expect(t, s, "lib target=nehalem => lib\nlib target=zen2 => error: host_compatible is set, and the CPU is haswell")

	s = newSite(centre)
	s.options.BareExternals = true
	expect(t, s, "hwloc@1 => !hwloc~debug")
}

func TestNewRootsShareThePackagesOfKeptOnes(t *testing.T) {
	s := newSite(`
package a 1
  depends lib
  depends mpi
package lib 2 1
package b 1
  depends lib | type build
package mpich 1
  provides mpi
package openmpi 1
  provides mpi
package user 1
  depends mpi`)
	s.options.Pinned = hashed(t, s, "a ^lib@1 ^mpich")
	s.options.Kept = s.options.Pinned
	expect(t, s, "lib@2 => lib@2")
	s.options.Binding = true
	expect(t, s, `
lib => lib@1
b ^lib@2 => lib@2
lib@2 => error: unify is true; --update lib
user ^openmpi => error: locked with mpich`)
}

func TestFallbackCompilersServeOnlyWhereNoOtherCan(t *testing.T) {
	s := newSite(`
external llvm-amdgpu@6 | compiles c
providers c gcc
package plain 1
  depends c | type build
package solver 1
  depends fortran | type build
  depends plain
package picky 1
  depends c | type build
  conflicts %llvm-amdgpu
  depends vendor
external vendor@1 %gcc@12`)
	probes := 0
	s.options.FallbackCompilers = func() []resolve.External {
		probes++
		return newSite("external gcc@12 | compiles c fortran").options.Packages["gcc"].Externals
	}
	expect(t, s, "plain => !gcc\nplain@2 => error: no version")
	if probes != 0 {
		t.Errorf("looked for compilers %d times with no need", probes)
	}
	expect(t, s, `
solver => solver %gcc; plain %llvm-amdgpu
picky => picky %gcc; !vendor ^gcc
plain %gcc => plain %gcc
plain %gcc@13 => error: gcc@12`)
}

const buildableCompilers = `
external gcc@12 | compiles c cxx fortran
external clang@19 | compiles c
providers c gcc clang
package gcc 14 13 12
  variant +fortran
  depends c | type build
  depends zlib
  provides c cxx
  provides fortran | when +fortran
package rocc 6.2 6.1
  depends c | type build
  depends zlib
  provides c
package zlib 1
  depends c | type build
package app 1
  depends c | type build
  depends zlib
package solver 1
  depends fortran | type build
package kernel 6.2 6.1
  depends c | type build
  depends rocc@6.2 | when @6.2
  depends rocc@6.1 | when @6.1
  requires %c=rocc
`

func TestACompilerThatIsAskedForIsBuiltFirst(t *testing.T) {
	expect(t, newSite(buildableCompilers), `
app => app %gcc@12
gcc@13 => gcc@13 %gcc@12
app %gcc@13 => app %gcc@13; gcc@13 %gcc@12
app %gcc@14~fortran => app %gcc@14~fortran; gcc@14 %gcc@12
app %gcc@13:; gcc@13~fortran => app %gcc@13~fortran
app %rocc => app %rocc@6.2; rocc %gcc@12
kernel@6.1 => kernel %c=rocc@6.1
app@2 %gcc@13 => error: app has no version that matches @2
app %gcc@9 => error: gcc has no version that matches @9
solver %gcc@14~fortran => error: gcc@14~fortran`)
}

func TestRulesForAllPackagesSpareTheCompilerThatTheyName(t *testing.T) {
	for _, rule := range []string{"all require %gcc@14", "c require gcc@14"} {
		expect(t, newSite(buildableCompilers+"config "+rule), `
app => app %gcc@14; zlib %gcc@14; gcc@14 %gcc@12
app; gcc@14~fortran => app %gcc@14~fortran; zlib %gcc@14`)
	}
	expect(t, newSite(buildableCompilers+"config gcc unbuildable"), "app %gcc@14 => error: compilers that app can use")
	expect(t, newSite(buildableCompilers+"config rocc require %gcc@14"), "kernel => rocc %gcc@14; kernel %c=rocc")
}

func TestAPreferredCompilerServesIfItIsThereAnyway(t *testing.T) {
	for _, rule := range []string{"all prefer %gcc@14", "c prefer gcc@14"} {
		expect(t, newSite(buildableCompilers+"config "+rule), `
app => app %gcc@12
app; gcc@14 => app %gcc@14; gcc@14 %gcc@12`)
	}
}

func TestTheAttributesOfAnEdgeCount(t *testing.T) {
	expect(t, newSite(toolchain+`
package app 1
  variant ~linked
  variant ~math
  depends lib | type build
  depends lib | type link | when +linked
  depends blas | when +math
  depends mid
  depends tool | type build
package tool 1
  depends blas
package mid 1
  depends openblas
package lib 1
package openblas 1
  provides blas`), `
app %[deptypes=link] lib => app+linked
app ^[deptypes=link] lib => app+linked
app ^blas=openblas => app+math
app ^blas => app+math
app ^[deptypes=run] lib => error: with the types run
app %[deptypes=run] blas => error: is requested`)
}

func TestTheVersionsOfAVirtualCountEverywhere(t *testing.T) {
	const site = `
package app 1
  depends mpi
package old 1
  provides mpi@:2
package new 1
  provides mpi@:4
providers mpi old new
`
	for _, rule := range []string{"require mpi@3:", "require @3:", "prefer mpi@3:", "conflict mpi@:2"} {
		expect(t, newSite(site+"config mpi "+rule), "app => new")
	}
	s := newSite(site)
	s.offer(hashed(t, s, "app")...)
	expect(t, s, "app ^mpi@3: => new")
}

func TestFlagsAreSeenAndKeptApart(t *testing.T) {
	s := newSite(toolchain + `
external gcc@11 | compiles c | cflags -ffast-math
package a 1
  depends c | type build
  depends lib
package lib 2 1
  depends c | type build
  conflicts cflags=-ffast-math | when @2`)
	expect(t, s, `
lib cflags='-g -ffast-math' => lib@1
lib %gcc@11 => lib@1
lib cflags=-O1; lib cflags=-O2 => error: lib cannot have both cflags=-O1 and cflags=-O2
a cflags==-O1; lib ldflags=-s => lib cflags=-O1 ldflags=-s`)
	s.options.Unify = resolve.WhenPossible
	expect(t, s, "a cflags==-O1; a cflags==-O2 => lib cflags=-O1; lib cflags=-O2; !lib cflags='-O1 -O2'")
}

func TestPropagationCountsWhereverItIsWritten(t *testing.T) {
	const site = toolchain + `
package top 1
  depends mid
package mid 1
  variant mode=a | of a b
  depends c | type build
  depends cxx | type build
  depends leaf
package leaf 1
  depends c | type build
`
	expect(t, newSite(site+"config leaf prefer %gcc"), `
top ^mid %%llvm => leaf %llvm
mid %%c,cxx=llvm => leaf %llvm
mid mode==c => error: c is not a value of mid's variant mode`)
}

func TestRulesThatCannotHoldAreRefused(t *testing.T) {
	const site = toolchain + `
package data 2 1 | git 1
  depends lib
package lib 1
  variant +cuda
  provides blas lapack
`
	expect(t, newSite(site), "data commit=abc => data@1\ndata@2 commit=abc => error: only at a version from git")
	for rule, want := range map[string]string{
		"config data require %gcc":        "error: data does not depend directly on gcc",
		"config data require patches=abc": "error: no such patch",
		"config data conflict ^*+cuda":    "lib~cuda",
		"config lapack unbuildable":       "error: lapack: buildable: false",
	} {
		s := newSite(site + rule)
		s.edit("blas", func(p *resolve.Package) { p.Buildable = new(true) })
		expect(t, s, "data => "+want)
	}
}

func TestAGitRefOfTheConfigurationIsPlaced(t *testing.T) {
	for _, rule := range []string{"require @git.fix", "version @git.fix"} {
		s := newSite("package a 2\nvariant +new | when @2:\nconfig a " + rule)
		s.options.PlaceRef = func(_ string, ref spec.Version) (spec.Version, error) {
			return spec.ParseVersion(ref.String() + "=2.1")
		}
		expect(t, s, "a => a@git.fix=2.1+new")
	}
}

// demanding is a site on which most kinds of constraint can be met in one way and missed in another.
const demanding = twoReleases + `
package top 2 1 | git 1
  variant ~debug
  depends c | type build
  depends lib | type build
  depends lib | type link | when @1
  depends mid | when ~debug
  depends mpi
  patch fix | when @1
package mpich 4 3
  variant ~debug
  depends c | type build
  depends hwloc
  provides mpi@:4
  provides mpi@:2 | when @3
package hwloc 2 1
  variant ~debug
  depends c | type build
external hwloc@1
external hwloc@2+debug target=x86_64_v2 %llvm
external mpich@4 %gcc@12.2 ^hwloc@1 | at /gnu
external mpich@3 cflags=-g %gcc@9 | at /old
`

// demand returns up to two constraints on one package.
func (g generator) demand() string {
	options := g.one("", "", "", "", "@1", "@2:", "+debug", "~debug", "++debug", " cflags=-g", " cflags='-g -O1'",
		" ldflags==-s", " target=x86_64_v2", " target=x86_64_v3:", "+absent", " patches="+digest("fix")[:5])
	return options + g.one("", "", "", " %gcc", " %gcc@12", " %gcc@13", " %llvm", " %c=llvm", " %%gcc@12",
		" %[when=%c] c=gcc", " %[deptypes=link] lib", " %hwloc@2")
}

func (g generator) request() string {
	dependency := g.one("lib", "mpich", "mpich", "hwloc", "mpi=mpich", "[deptypes=link] lib", "[when='@2'] hwloc")
	return "top" + g.demand() + g.one("", " ^mpi@3:", " ^"+dependency+g.demand(), " ^"+dependency+g.demand())
}

// ignoredRules lists the rules of packages.yaml and of the compilers that a graph breaks.
func ignoredRules(s *site, root *spec.Node) (broken []string) {
	for _, n := range spec.PostOrder(spec.Link|spec.Run, root) {
		for subject, judged := range map[string]*spec.Node{n.Name: n, "c": n.Find("c")} {
			section := s.options.Packages[subject]
			for _, r := range slices.Concat(section.Require, section.Conflict) {
				if judged != nil && judged.Satisfies(r.Specs[0]) != (len(section.Require) > 0) {
					broken = append(broken, fmt.Sprintf("%s breaks the rule at %s", n.Short(), r.Pos))
				}
			}
		}
		own := n.Compiler()
		for _, below := range spec.PostOrder(spec.Link|spec.Run, n) {
			theirs := below.Compiler()
			if n.External == nil && below.External == nil && own != nil && theirs != nil &&
				own.Name == theirs.Name && theirs.Version.Compare(own.Version) > 0 {
				broken = append(broken, fmt.Sprintf("%s is from a newer compiler than %s", below.Short(), n.Short()))
			}
		}
	}
	return broken
}

func TestEveryAnswerSatisfiesWhatWasAsked(t *testing.T) {
	var earlier []*spec.Node
	var solved uint64
	for seed := range 10 * *sites {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		rule := g.one("", "", "config c require llvm", "config c conflict gcc@13", "config mpich conflict cflags=-g",
			"config mpich require %gcc@12", "config hwloc require cflags=-g", "config hwloc conflict %llvm")
		s := newSite(demanding + rule)
		switch g.IntN(3) {
		case 0:
			s.offer(earlier...)
		case 1:
			s.options.Pinned = earlier
		}
		request, err := spec.Parse(g.request())
		if err != nil {
			continue // It contradicts itself.
		}
		nodes, err := resolve.Resolve(t.Context(), s, []*spec.Spec{request}, s.options)
		if err != nil {
			continue
		}
		solved++
		broken := ignoredRules(s, nodes[0])
		if !nodes[0].SatisfiesWith(request, recipe.Provides(s)) {
			broken = append(broken, "the root does not satisfy it")
		}
		if broken != nil {
			t.Fatalf("seed %d: %s with %q: %q\n%s", seed, request, rule, broken, spec.Tree(nodes...))
		}
		spec.HashNodes(nodes...)
		earlier = append(nodes, earlier[:min(len(earlier), 3)]...)
	}
	if solved < 2**sites {
		t.Errorf("only %d of %d requests were met", solved, 10**sites)
	}
}
