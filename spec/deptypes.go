package spec

import (
	"fmt"
	"slices"
	"strings"
)

// DepTypes is a set of the ways in which a dependency is used.
type DepTypes uint8

// The dependency types.
const (
	Build DepTypes = 1 << iota
	Link
	Run
	Test

	AllTypes = Build | Link | Run | Test
)

var depTypeNames = [...]string{"build", "link", "run", "test"}

// ParseDepTypes reads the names build, link, run, test and all.
func ParseDepTypes(names ...string) (DepTypes, error) {
	var types DepTypes
	for _, name := range names {
		switch i := slices.Index(depTypeNames[:], name); {
		case i >= 0:
			types |= 1 << i
		case name == "all":
			types = AllTypes
		default:
			return 0, fmt.Errorf("unknown dependency type %q: use build, link, run or test", name)
		}
	}
	return types, nil
}

// Has reports whether t holds any of the types in u.
func (t DepTypes) Has(u DepTypes) bool { return t&u != 0 }

// Names lists the types in the order build, link, run, test.
func (t DepTypes) Names() []string {
	names := make([]string, 0, len(depTypeNames))
	for i, name := range depTypeNames {
		if t.Has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}

// String joins the names with commas.
func (t DepTypes) String() string { return strings.Join(t.Names(), ",") }
