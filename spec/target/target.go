// Package target knows the CPU microarchitectures that specs name, under archspec's names.
package target

// A Target is a microarchitecture. Code built for it runs on it and on its descendants.
type Target struct {
	Name       string
	Vendor     string // "generic" for a family or a level such as x86_64_v3
	Parents    []*Target
	Features   []string // sorted
	Generation int
	CPUPart    string
}

// Lookup finds a target by name. An unknown name gives a generic target with no parents, and false.
func Lookup(name string) (*Target, bool) { panic("pending") }

// All lists the known targets, each after its parents.
func All() []*Target { panic("pending") }

// Host returns the most specific target that this machine can run.
func Host() *Target { panic("pending") }

// Ancestors lists the targets that t descends from, nearest first.
func (t *Target) Ancestors() []*Target { panic("pending") }

// Family returns the root of t's tree, such as x86_64.
func (t *Target) Family() *Target { panic("pending") }

// Generic returns the best vendor-neutral level that t can run, such as x86_64_v3.
func (t *Target) Generic() *Target { panic("pending") }

// Runs reports whether t can run code built for u: t is u or descends from it.
func (t *Target) Runs(u *Target) bool { panic("pending") }

// Has reports whether t has a CPU feature, such as avx2.
func (t *Target) Has(feature string) bool { panic("pending") }

// Flags returns the options that make a compiler ("gcc", "clang") of a version
// build for t, or an error if that version cannot.
func (t *Target) Flags(compiler, version string) (string, error) { panic("pending") }

// Satisfies reports whether every target in the list a is in the list b. A list
// is names and ranges ("x86_64_v3:", ":zen2") joined by commas; "" allows all.
func Satisfies(a, b string) bool { panic("pending") }

// Intersect returns the list of the targets in both lists, and false if there are none.
func Intersect(a, b string) (string, bool) { panic("pending") }
