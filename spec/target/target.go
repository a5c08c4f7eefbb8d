// Package target knows the CPU microarchitectures that specs name, under archspec's names.
package target

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// GenericVendor is the vendor of a family, such as aarch64, or of a level, such as x86_64_v3.
const GenericVendor = "generic"

// A Target is a microarchitecture. Code built for it runs on it and on its
// descendants. Targets are shared and must not be changed.
type Target struct {
	Name       string
	Vendor     string
	Parents    []*Target
	Features   []string // sorted
	Generation int      // of a POWER processor
	CPUPart    string   // as /proc/cpuinfo names an Arm core

	ancestors  []*Target
	gcc, clang []tuning
}

// Lookup finds a target by name. An unknown name gives a generic target with no parents, and false.
func Lookup(name string) (*Target, bool) {
	if t, ok := table().byName[name]; ok {
		return t, true
	}
	return &Target{Name: name, Vendor: GenericVendor}, false
}

// All lists the known targets, each after its parents.
func All() []*Target { return slices.Clone(table().targets) }

// String returns the name.
func (t *Target) String() string { return t.Name }

// Ancestors lists the targets that t descends from: its parents, then theirs.
func (t *Target) Ancestors() []*Target { return slices.Clone(t.ancestors) }

// Family returns the root of t's tree, such as x86_64.
func (t *Target) Family() *Target {
	for len(t.Parents) > 0 {
		t = t.Parents[0]
	}
	return t
}

// Generic returns the best vendor-neutral level that t can run, such as x86_64_v3.
func (t *Target) Generic() *Target {
	levels := slices.DeleteFunc(append(t.Ancestors(), t), func(u *Target) bool { return u.Vendor != GenericVendor })
	return slices.MaxFunc(levels, bySpecificity)
}

func bySpecificity(t, u *Target) int {
	return cmp.Or(cmp.Compare(len(t.ancestors), len(u.ancestors)), cmp.Compare(len(t.Features), len(u.Features)))
}

// Runs reports whether t can run code built for u: t is u or descends from it.
func (t *Target) Runs(u *Target) bool { return t.Name == u.Name || slices.Contains(t.ancestors, u) }

// Has reports whether t has a CPU feature, such as avx2. It also knows the
// common names that /proc/cpuinfo does not use: sse4.1, avx512, neon, vsx.
func (t *Target) Has(feature string) bool {
	if slices.Contains(t.Features, strings.ReplaceAll(feature, ".", "_")) {
		return true
	}
	switch feature {
	case "avx512":
		return t.Has("avx512f")
	case "neon":
		return t.Family().Name == "aarch64"
	case "altivec", "vsx", "fma":
		return strings.HasPrefix(t.Family().Name, "ppc64")
	}
	return false
}

// A tuning is the options that select a target from one compiler release on.
type tuning struct {
	since string
	flags string
}

// Flags returns the options that make a compiler of a version build for t, or
// an error if that version cannot. It knows "gcc", "clang" and the compilers
// that take Clang's options; any other compiler, like an unknown target, gets none.
func (t *Target) Flags(compiler, version string) (string, error) {
	var tunings []tuning
	switch compiler {
	case "gcc":
		tunings = t.gcc
	case "clang", "llvm", "llvm-amdgpu", "rocmcc":
		tunings = t.clang
	}
	if len(tunings) == 0 {
		return "", nil
	}
	if compiler == "llvm-amdgpu" || compiler == "rocmcc" { // numbered by ROCm's releases, not Clang's
		return tunings[len(tunings)-1].flags, nil
	}
	for _, tuning := range slices.Backward(tunings) {
		if slices.Compare(numbers(version), numbers(tuning.since)) >= 0 {
			return tuning.flags, nil
		}
	}
	return "", fmt.Errorf("%s %s cannot build for %s, which needs version %s or later",
		compiler, version, t.Name, tunings[0].since)
}

// numbers reads a dotted version. A word, such as "main", is newer than any release.
func numbers(version string) []int {
	var parts []int
	for part := range strings.FieldsFuncSeq(version, func(r rune) bool { return r == '.' || r == '-' }) {
		n, err := strconv.Atoi(part)
		if err != nil {
			n = 1 << 30
		}
		parts = append(parts, n)
	}
	return parts
}
