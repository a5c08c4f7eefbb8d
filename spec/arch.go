package spec

import (
	"cmp"

	"rcache/spec/target"
)

// Arch says where a package runs. In a Spec any field may be empty or "*", and
// Target may be a list of ranges such as "x86_64_v3:,aarch64:".
type Arch struct {
	Platform string
	OS       string
	Target   string
}

// Satisfies reports whether a lies within b.
func (a Arch) Satisfies(b Arch) bool {
	within := func(have, want string) bool { return want == "" || have == want || want == "*" && have != "" }
	return within(a.Platform, b.Platform) && within(a.OS, b.OS) && target.Satisfies(a.Target, b.Target)
}

func (a Arch) constrain(b Arch) (Arch, bool) {
	platform, samePlatform := agree(a.Platform, b.Platform)
	os, sameOS := agree(a.OS, b.OS)
	targets, overlap := target.Intersect(a.Target, b.Target)
	return Arch{platform, os, targets}, samePlatform && sameOS && overlap
}

// agree returns the value that two optional settings share.
func agree(a, b string) (string, bool) {
	if a == "" || a == "*" {
		return cmp.Or(b, a), true
	}
	return a, a == b || b == "" || b == "*"
}

// String returns platform-os-target, with None for a field that is not set.
func (a Arch) String() string {
	return cmp.Or(a.Platform, "None") + "-" + cmp.Or(a.OS, "None") + "-" + cmp.Or(a.Target, "None")
}

// options returns the fields that are set as they are written in a spec, each after a space.
func (a Arch) options() string {
	return option("platform", a.Platform) + option("os", a.OS) + option("target", a.Target)
}

func option(key, value string) string {
	if value == "" {
		return ""
	}
	return " " + key + "=" + value
}
