package spec

import (
	"slices"
	"strings"
)

// A Flag is one compiler option with its arguments, such as "-O3" or "-I /x" in cflags.
type Flag struct {
	Name      string // one of FlagNames
	Value     string
	Propagate bool // written with "=="
}

// Flags is a list of flags, sorted by name and otherwise in the order given.
type Flags []Flag

// FlagNames lists the kinds of compiler flag, sorted.
func FlagNames() []string {
	return []string{"cflags", "cppflags", "cxxflags", "fflags", "ldflags", "ldlibs"}
}

// Get returns the options of one kind.
func (fs Flags) Get(name string) []string {
	var values []string
	for _, f := range fs {
		if f.Name == name {
			values = append(values, f.Value)
		}
	}
	return values
}

// splitFlags starts a new flag at each word that begins with a dash.
func splitFlags(name, text string, propagate bool) Flags {
	var flags Flags
	for word := range strings.FieldsSeq(text) {
		if len(flags) > 0 && word[0] != '-' {
			flags[len(flags)-1].Value += " " + word
		} else {
			flags = append(flags, Flag{name, word, propagate})
		}
	}
	return flags
}

func (fs Flags) sorted() Flags {
	slices.SortStableFunc(fs, func(a, b Flag) int { return strings.Compare(a.Name, b.Name) })
	return fs
}

func (fs Flags) index(f Flag) int {
	return slices.IndexFunc(fs, func(g Flag) bool { return f.Name == g.Name && f.Value == g.Value })
}

func (fs Flags) satisfies(gs Flags) bool {
	return all(gs, func(g Flag) bool { return fs.index(g) >= 0 })
}

func (fs Flags) constrain(gs Flags) Flags {
	if len(gs) == 0 {
		return fs
	}
	both := slices.Clone(fs)
	for _, g := range gs {
		if i := fs.index(g); i >= 0 {
			both[i].Propagate = both[i].Propagate && g.Propagate
		} else {
			both = append(both, g)
		}
	}
	return both.sorted()
}

// String returns the flags as they are written in a spec, with a space at either end.
func (fs Flags) String() string {
	if len(fs) == 0 {
		return ""
	}
	text := " "
	for _, name := range FlagNames() {
		for _, operator := range []string{"=", "=="} {
			others := func(f Flag) bool { return f.Propagate != (operator == "==") }
			if values := slices.DeleteFunc(slices.Clone(fs), others).Get(name); len(values) > 0 {
				text += name + operator + quote(strings.Join(values, " ")) + " "
			}
		}
	}
	return text
}
