package resolve_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rcache/internal/resolve"
	"rcache/spec"
)

// toolchain is a machine with two compilers, for the sites that compile.
const toolchain = `
package gcc | runtime gcc-runtime
package gcc-runtime
  depends gcc | type build
package compiler-wrapper 1.0
external gcc@12.2 | compiles c cxx fortran
external llvm@19.1 | compiles c cxx
external glibc@2.36 | libc
providers c gcc llvm
providers cxx gcc llvm
`

// expect runs lines of the form "REQUEST => WANT". WANT lists, between
// semicolons, specs that some node must satisfy, and with ! those that none
// may. "error: A; B" asks for a failure whose message holds A and B.
func expect(t *testing.T, s *site, cases string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		request, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		nodes, err := s.resolve(t, request)
		want, fails := strings.CutPrefix(want, "error: ")
		if fails != (err != nil) {
			t.Errorf("%s: got %v\n%s", line, err, spec.Tree(nodes...))
			continue
		}
		all := spec.PostOrder(spec.AllTypes, nodes...)
		for item := range strings.SplitSeq(want, "; ") {
			item, absent := strings.CutPrefix(item, "!")
			matches := func(n *spec.Node) bool { return n.Satisfies(spec.MustParse(item)) }
			switch {
			case fails && strings.Contains(err.Error(), item) == absent:
				t.Errorf("%s: wrong about %q:\n%v", request, item, err)
			case !fails && slices.ContainsFunc(all, matches) == absent:
				t.Errorf("%s: wrong about %s:\n%s", request, item, spec.Tree(nodes...))
			}
		}
	}
}

func TestVersionsFollowSpacksPreferences(t *testing.T) {
	s := newSite(`
package a develop 2.0rc1 1.10 1.9 0.9?
package b 3 2! 1
package c1 3 2 1
config c1 version @1`)
	expect(t, s, `
a => a@=1.10
a@3: => a@=develop
a@2: => a@=2.0rc1
a@:1.9 => a@=1.9
b => b@2
c1 => c1@1
a@=7.7 => a@=7.7
a@git.main=1.9 => a@git.main=1.9
a@7 => error: a has no version that matches @7; it has develop, 2.0rc1
a@0.9 => error: versions of a but develop, 2.0rc1, 1.10, 1.9 are deprecated; config:deprecated`)
	s.options.Deprecated = true
	expect(t, s, "a@0.9 => a@0.9\na@:1.9 => a@1.9")
}

func TestDefaultVariantsOutrankNewDependenciesButNotANewRoot(t *testing.T) {
	expect(t, newSite(`
package top 1
  depends a
package a 2 1
  variant +x
  conflicts +x | when @2`), `
a => a@2~x
top => a@1+x`)
}

func TestVariantsOfEveryKind(t *testing.T) {
	expect(t, newSite(`
package a 2 1
  variant ~old | when @1
  variant libs=shared,static | of shared static | multi
  variant std=11 | of 11 14 17?@2
  variant jobs=4 | digits
  variant net=none | of none tcp udp verbs | multi | sets none tcp,udp verbs
  variant mode=fast | of fast safe
  variant mode=safe | of safe | when @1
  variant ends=x,y | of x y z | multi | pairs
package user 1
  depends a libs=static
package modern 1
  variant std=11 | of 11 14 17 20
  conflicts std=11
  conflicts std=14`), `
modern => modern std=17
a => a@2 libs:=shared,static std=11 jobs=4 net=none mode=fast; !a~old
a+old => a@1+old mode=safe
a libs=static => a libs:=static
user => a libs:=shared,static
a jobs=16 => a jobs=16
a net=tcp,udp => a net:=tcp,udp
a ends=z => a ends=z; !a ends:=z
a@2+old => error: a has the variant old only when @1 (site:2)
a@1 std=17 => error: a has std=17 only when @2
a jobs=many => error: many is not a value
a net=tcp,verbs => error: from only one of
a ends:=z => error: 1 is odd
a mode=saef => error: did you mean safe?
a+zzz => error: it has old, libs, std
a+olde => error: a has no variant olde; did you mean old?`)
}

func TestStickyVariantsMoveOnlyWhenASpecSaysSo(t *testing.T) {
	expect(t, newSite(`
package a 1
  variant ~risky | sticky
  conflicts ~risky | msg it cannot be safe
package b 1
  depends a+risky`), `
a => error: sticky variant risky; it cannot be safe
a+risky => a+risky
b => a+risky`)
}

func TestGPUTargetsKeepTheirFeatures(t *testing.T) {
	s := newSite(`
package k 1
  variant amdgpu_target=none | of none gfx90a gfx90a:xnack+ gfx90a:xnack- gfx942 | multi`)
	hashes := map[string]string{}
	for _, list := range []string{
		"gfx90a", "gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx942,gfx90a:xnack+", "gfx90a:xnack+,gfx942",
	} {
		nodes, err := s.resolve(t, "k amdgpu_target="+list)
		if err != nil {
			t.Fatal(err)
		}
		spec.HashNodes(nodes...)
		hashes[nodes[0].Hash] = list
		// A cache that holds the other targets must not serve this one.
		held := s.options.Reusable
		s.options.Reusable = func(name string) []*spec.Node {
			if held == nil {
				return nodes
			}
			return append(held(name), nodes...)
		}
	}
	if len(hashes) != 5 {
		t.Errorf("want 5 hashes, the order of a list aside: %v", hashes)
	}
}

func TestConditionsOnDependencies(t *testing.T) {
	expect(t, newSite(`
package a 1
  variant ~io
  depends llvm
  depends libs | when ^llvm~bundled
  depends hdf5 | when +io
  depends hdf5+fast | when ^hdf5
  depends x | when ^y
  depends y | when ^x
package llvm 1
  variant +bundled
package hdf5 1
  variant ~fast
package libs 1
package x 1
package y 1`), `
a => !libs; !hdf5; !x
a ^llvm~bundled => libs
a+io => hdf5+fast`)
}

func TestVirtuals(t *testing.T) {
	expect(t, newSite(`
package app 2 1
  variant +mpi
  depends mpi@3: | when @2+mpi
  depends mpi | when +mpi
  depends shim | when ^mpi@:2
package openmpi 4
  provides mpi@:3.1
package mpich 4 1
  provides mpi@:4
  provides mpi@:2 | when @1
package shim 1
package solver 1
  depends blas
  depends lapack
package openblas 1
  provides blas lapack
package blis 1
  provides blas
package netlib 1
  provides lapack
providers mpi openmpi mpich
providers blas openblas blis
providers lapack openblas netlib`), `
app => openmpi; !mpich; !shim
app ^mpich => app@2 ^mpi=mpich@4
app ^mpi@4 => mpich@4
app ^mpich@1 => app@1; shim
mpi => openmpi
app; mpich => !openmpi
solver ^blas=blis => netlib; !openblas
app@2 ^mpich@1 => error: mpich provides mpi@:2 when @1 (site:10); app depends on mpi@3:
app~mpi ^mpich => error: ^mpich must be a direct dependency; app depends on mpi when +mpi (build,link; site:4)
solver ^blas=blis ^lapack=openblas => error: openblas provides blas and lapack together`)
}

func TestADependencyIsFoundBehindAVariantThatIsOffByDefault(t *testing.T) {
	expect(t, newSite(`
package a 1
  depends b
package b 1
  variant ~deep
  depends c1 | when +deep
package c1 1
  depends d
package d 1`), "a ^d => b+deep; d")
}

func TestADependencyIsReachedTheCheapestWay(t *testing.T) {
	expect(t, newSite(`
package app 1
  depends mpi
package openmpi 1
  variant ~ofi
  depends libfabric | when +ofi
  provides mpi
package mpich 1
  depends libfabric
  provides mpi
package libfabric 1
providers mpi openmpi mpich`), "app ^libfabric => mpich; !openmpi")
}

func TestRequirementsAndPreferences(t *testing.T) {
	expect(t, newSite(`
package a 3 2 1
  variant ~x
  variant ~y
  requires +y; +x | when @3
package b 2 1
  variant ~x
  variant ~z
package c1 2 1
  variant ~w
package user 1
  depends mpi
package openmpi 1
  provides mpi
package mpich 2 1
  provides mpi
providers mpi openmpi
config b require @1 | msg site policy
config c1 prefer @1
config c1 conflict +w
config all variants +z
config mpi require mpich@1`), `
a => a@3+y~x
a+x => a@2+x
a@3+x => a~y
b => b@1+z
c1 => c1@1
c1@2 => c1@2
user => mpich@1
a@3+x+y => error: a requires one of +y, +x when @3 (site:4)
b@2 => error: b requires @1: site policy (site:17); b@2 is requested
c1+w => error: c1 conflicts with +w
user ^openmpi => error: mpi requires mpich@1`)
}

func TestARuleForAllSkipsPackagesThatItCannotApplyTo(t *testing.T) {
	expect(t, newSite(toolchain+`
package a 1
  variant ~rocm
  depends c | type build
  depends data
package data 1
config all require +rocm
config all require %llvm`), "a => a+rocm %llvm; data")
}

func TestExternals(t *testing.T) {
	s := newSite(`
package app 2 1
  depends zlib
  depends zlib@1.3: | when @2
  depends hip+rocm
  depends extra | when ^hip~rocm
  depends pkgconfig | type build
package zlib 1.3
  variant +pic
  depends heavy
package heavy 1
package tool 1
  depends boost@2
package boost 2
package opt 1
  variant ~more
  depends absent | when +more
package maker 1
  depends cmake@3: | type build
external zlib@1.2.99
external hip@5
external pkgconf@1.8
external boost@1
config boost unbuildable
providers pkgconfig pkgconf pkg-config`)
	s.options.Detect = func(name string) []resolve.External {
		if name != "cmake" {
			return nil
		}
		return []resolve.External{{Spec: spec.MustParse("cmake@3.25"), Location: spec.External{Prefix: "/usr"}}}
	}
	expect(t, s, `
app@1 => zlib@1.2.99+pic; !heavy; hip@5; !hip+rocm; app ^pkgconfig=pkgconf
app@2 => zlib@1.3; heavy
app ^zlib~pic => zlib@1.3
opt => opt~more
maker => cmake@3.25
opt+more => error: opt depends on absent when +more; absent has no recipe and is not an external
tool => error: boost may not be built; its externals are boost@1; tool depends on boost@2
hip@6 => error: hip has no version that matches @6
zilb => error: did you mean zlib?`)
}

func TestCompilersBringTheirRuntimes(t *testing.T) {
	expect(t, newSite(toolchain+`
package a 2 1
  depends c | type build
  depends cxx | type build
  depends b
package b 1
  depends c | type build
package picky 1
  depends c | type build
  conflicts %gcc@12:
package f 1
  depends c | type build
  depends fortran | type build
package data 1`), `
a => a %c,cxx=gcc %compiler-wrapper %libc=glibc %gcc-runtime@12.2; gcc-runtime %gcc; !llvm
a %llvm => b %llvm; !gcc-runtime
a %llvm ^b%gcc => a %llvm; b %gcc
picky => picky %llvm
f %c=llvm => f %c=llvm %fortran=gcc
data => !gcc; !glibc
a %c=gcc %cxx=llvm => error: a takes C and C++ from one compiler
a %gcc@14 => error: the compilers that a can use are gcc@12.2, llvm@19.1`)
	expect(t, newSite("package a 1\ndepends c | type build"), "a => error: no compiler for c is known")
}

func TestTheRuntimeIsAsNewAsTheNewestCompiler(t *testing.T) {
	expect(t, newSite(toolchain+`
external gcc@13.1 | compiles c | cflags -g
package a 1
  depends c | type build
  depends b
package b 1
  depends c | type build`), `
a => b cflags=-g %gcc@13.1; gcc-runtime@13.1
a %gcc@12 => b %gcc@12; gcc-runtime@12.2; !gcc@13
a %gcc@13 ^b %gcc@12 => gcc-runtime@13.1; !gcc-runtime@12`)
}

func TestOldRecipesGetACompilerUnasked(t *testing.T) {
	expect(t, newSite(toolchain+`
package old 2 1 | legacy
  variant ~x
  conflicts %gcc@8: +x | when @2
package library-user 1 | legacy
  depends llvm
  conflicts %clang
package group 1 | legacy | bundle`), `
old => old@2 %c,cxx,fortran=gcc %gcc-runtime
old %llvm => old %c,cxx=llvm; !gcc
old+x %gcc => old@1
library-user => library-user %c=gcc %llvm
group => !gcc`)
}

func TestBuildToolsMayBeDuplicated(t *testing.T) {
	s := newSite(`
package a 1
  depends cmake@3: | type build
  depends b
package b 1
  depends cmake@:2 | type build
package runs 1
  depends cmake@3: | type run
  depends runs-old
package runs-old 1
  depends cmake@:2 | type run
package any 1
  depends cmake | type build
  depends b
package cmake 3 2
package ext 1
  depends python@3 | type build,run | extends
  depends helper | type build
package helper 1
  depends python@2 | type build
package python 3 2`)
	expect(t, s, `
a => a %cmake@3; b %cmake@2
any => !cmake@3
runs => error: share one cmake
ext => error: ext extends python`)
	s.options.MaxDupes = map[string]int{"cmake": 1}
	expect(t, s, "a => error: a depends on cmake@3:; b depends on cmake@:2")
}

func TestAConflictCanNameAnotherPackage(t *testing.T) {
	expect(t, newSite(`
package top 1
  depends a
  depends b
package a 1
  conflicts b@2
package b 2 1`), "top => b@1\nb => b@2")
}

func TestCyclesAreAvoided(t *testing.T) {
	expect(t, newSite(`
package a 1
  depends b
package b 2 1
  depends a | when @2`), `
a => b@1
b => b@1
a ^b@2 => error: cycle`)
}

func TestPropagation(t *testing.T) {
	expect(t, newSite(toolchain+`
package a 1
  depends c | type build
  depends mid
  depends tool | type build
package mid 1
  depends leaf
package leaf 1
  depends c | type build
  variant ~debug
package tool 1
  depends c | type build
  variant ~debug`), `
a ++debug => leaf+debug; tool+debug
a cflags=-O3 => a cflags=-O3; !leaf cflags=-O3
a cflags==-O3 => a cflags=-O3; leaf cflags=-O3; !tool cflags=-O3
a cflags==-O3 ^leaf cflags=-g => leaf cflags=-g; !leaf cflags=-O3
a %%llvm ^tool %gcc => leaf %llvm
a ++debug ^leaf~debug => error: ++debug is propagated from a`)
}

func TestTargets(t *testing.T) {
	expect(t, newSite(`
package a 1
  depends b
  depends tool | type build
package b 1
package tool 1
package plain 1
  conflicts target=x86_64_v3:
package arm 1
  requires target=aarch64:`), `
a => a target=x86_64_v3
a target=zen2 => b target=zen2; tool target=x86_64_v3
a target=x86_64 => b target=x86_64; tool target=x86_64
a target=nehalem => b target=nehalem; tool target=x86_64_v2
plain => plain target=x86_64_v2
a ^b target=zen2 => a target=zen2
a target=x86_64 ^b target=zen2 => error: a for x86_64 cannot use b for zen2
a target=broadwel => error: broadwel is not a known target; did you mean broadwell?
arm => error: this machine is linux-debian12-x86_64_v3`)
}

func TestAnOldCompilerGetsATargetThatItKnows(t *testing.T) {
	expect(t, newSite("external gcc@4.4 | compiles c\npackage a 1\ndepends c | type build"), `
a => a target=x86_64
a target=x86_64_v3 => error: gcc 4.4 cannot build for x86_64_v3`)
}

func TestPatchesKeepTheirOrder(t *testing.T) {
	s := newSite(`
package lib 2 1
  variant +x
  patch z | when +x
  patch a | when @2
  patch m | when +x
  patch z
  patch gone | when @1 | absent
package app 1
  depends lib | patch early
  depends zapp
package zapp 1
  depends lib | patch late`)
	want := []string{digest("early"), digest("z"), digest("a"), digest("m"), digest("late")}
	for range 50 {
		nodes, err := s.resolve(t, "app")
		if err != nil || !slices.Equal(nodes[0].Find("lib").Patches, want) {
			t.Fatalf("got %v, %v", nodes, err)
		}
	}
	expect(t, s, "lib@1 => error: needs the patch gone\nlib patches=ffff => error: no such patch")
}

func hashed(t *testing.T, s *site, request string) []*spec.Node {
	t.Helper()
	nodes, err := s.resolve(t, request)
	if err != nil {
		t.Fatal(err)
	}
	spec.HashNodes(nodes...)
	return nodes
}

const stack = toolchain + `
package app 2 1
  depends c | type build
  depends lib
  depends tool | type build
package lib 2 1
  depends c | type build
  variant ~x
package tool 2 1
package patcher 1
  depends lib | patch fix`

func TestWhatACacheHoldsIsReused(t *testing.T) {
	s := newSite(stack)
	old := hashed(t, s, "app@1 ^lib@1 ^tool@1")[0]
	s.offer(old)
	expect(t, s, fmt.Sprintf(`
app => app/%[1]s
app ^tool@1 %%gcc => error: tool
app ^tool@1 => app/%[1]s
app@2 => lib/%[2]s; tool@1
app ^lib+x => app@2; lib@2+x
app %%llvm => app@2; lib/%[2]s
app/%[1]s ^lib@2 => error: was built with lib@1
patcher => lib@2`, old.Hash, old.Find("lib").Hash))

	lib := s.recipes["lib"]
	delete(s.recipes, "lib")
	expect(t, s, "app ^lib@2 => error: lib has no version; !was built with")
	s.recipes["lib"] = lib

	s.options.All.Require = newSite("config all require %gcc").options.All.Require
	expect(t, s, "app@2 => tool/"+old.Find("tool").Hash)

	s.options.Libc.Spec = spec.MustParse("glibc@2.17")
	expect(t, s, "app => app@2; lib@2; tool@1")
}

func TestPinnedNodesStayWhereTheyFit(t *testing.T) {
	s := newSite(stack + "\nconfig lib prefer @2")
	s.options.Pinned = hashed(t, s, "lib@1")
	expect(t, s, fmt.Sprintf(`
app => app@2; lib/%[1]s
app ^lib@2 => lib@2
/%.7[1]s => lib@1
app ^/%.7[1]s => app ^lib@1
app ^/zzz => error: put a package's name after ^`, s.options.Pinned[0].Hash))
}

func TestAnOSThatNoLockCouldHoldIsRefused(t *testing.T) {
	expect(t, newSite("package a 1"), `
a os=rocky9 => a os=rocky9
a os=rocky9+mpi => error: this machine is linux-debian12`)
}

func TestUnifyModes(t *testing.T) {
	s := newSite(`
package a 1
  depends lib@1
package b 1
  depends lib
package c1 1
  depends lib@2
package lib 3 2 1`)
	expect(t, s, "a; b => !lib@3\na; b; c1 => error: a depends on lib@1; c1 depends on lib@2; !b depends")
	s.options.Unify = resolve.WhenPossible
	expect(t, s, "a; b; c1 => a ^lib@1; c1 ^lib@2; !lib@3\na; lib@9 => error: lib has no version")
	s.options.Unify = resolve.Separately
	expect(t, s, "a; b; c1 => b ^lib@3")
	if nodes, _ := s.resolve(t, "b; lib"); nodes[0].Deps[0].Node != nodes[1] {
		t.Error("equal nodes of separate searches are not shared")
	}
}

func TestOnlyRecipesThatMatterAreLoaded(t *testing.T) {
	s := newSite(`
package a 2 1
  variant ~gui
  depends qt | when +gui
  depends ancient | when @1
  depends mpi
package qt 1 | broken
package ancient 1
package openmpi 1
  provides mpi
package mpich 1
  provides mpi
providers mpi openmpi mpich`)
	expect(t, s, "a => openmpi")
	if s.loaded["qt"] || s.loaded["ancient"] || s.loaded["mpich"] {
		t.Errorf("loaded %v", s.loaded)
	}
	expect(t, s, "a+gui => error: qt: invalid syntax")
}

func TestCancellationStopsTheSearch(t *testing.T) {
	s := newSite("package a 1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := resolve.Resolve(ctx, s, []*spec.Spec{{Name: "a"}}, s.options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
