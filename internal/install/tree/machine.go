package tree

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/spec"
	"rcache/spec/target"
)

// A Machine is where packages are to run.
type Machine struct {
	Platform string
	CPU      *target.Target
	// Libc, if set, returns the symbol versions that a library of the C library defines, and nil for any other.
	Libc func(soname string) []string
}

// cpuFault says why the machine cannot execute an entry's code, or returns nil.
func (m Machine) cpuFault(e *buildcache.Manifest) error {
	if e.Platform != m.Platform {
		return fmt.Errorf("it is for %s, and this is %s", e.Platform, m.Platform)
	}
	if needed, _ := target.Lookup(e.Target); !m.CPU.Runs(needed) {
		return fmt.Errorf("it needs a %s CPU, and this is a %s", e.Target, m.CPU)
	}
	return nil
}

// differsFrom reports an entry for another kind of machine, of which this one's libraries say nothing.
func (m Machine) differsFrom(e *buildcache.Manifest) bool {
	needed, _ := target.Lookup(e.Target)
	return e.Platform != m.Platform || needed.Family().Name != m.CPU.Family().Name
}

// libcFault names the symbol versions that an entry needs and the C library lacks, or returns nil.
func (m Machine) libcFault(e *buildcache.Manifest) error {
	if m.Libc == nil || m.differsFrom(e) {
		return nil
	}
	var faults []string
	for _, soname := range slices.Sorted(maps.Keys(e.Needs)) {
		if len(e.Needs[soname]) == 0 {
			continue
		}
		defined := m.Libc(soname)
		if lacking := lackingVersions(e.Needs[soname], defined); len(lacking) > 0 {
			names := strings.Join(lacking, " and ")
			newest := newestVersion(defined)
			faults = append(faults, fmt.Sprintf("%s of %s, which here ends at %s", names, soname, newest))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("it needs %s", strings.Join(faults, ", and "))
}

// lackingVersions passes over a number below the newest that is defined. glibc
// keeps all its old versions, so that one is needed by a file for another
// machine, such as a 32-bit library in a vendor's tree.
func lackingVersions(needed, defined []string) []string {
	return slices.DeleteFunc(slices.Clone(needed), func(name string) bool {
		if len(defined) == 0 || slices.Contains(defined, name) {
			return true
		}
		number, numbered := versionNumber(name)
		newest, known := versionNumber(newestVersion(defined))
		return numbered && known && number.Compare(newest) < 0
	})
}

func newestVersion(names []string) string {
	newest := names[0]
	for _, name := range names {
		number, numbered := versionNumber(name)
		if best, known := versionNumber(newest); numbered && (!known || number.Compare(best) > 0) {
			newest = name
		}
	}
	return newest
}

// versionNumber reads the 2.34 of GLIBC_2.34.
func versionNumber(name string) (spec.Version, bool) {
	_, number, _ := strings.Cut(name, "_")
	version, err := spec.ParseVersion(number)
	return version, err == nil && strings.Trim(number, ".0123456789") == ""
}
