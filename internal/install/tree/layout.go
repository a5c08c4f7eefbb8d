// Package tree keeps install trees: where each package goes, how it gets there
// whole or not at all, and what is recorded about it. docs/format.md specifies
// the tree.
package tree

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"rcache/buildcache"
	"rcache/internal/disk"
)

// A Layout says in which tree each package is installed.
type Layout struct {
	Root string

	// Elsewhere has, by hash, the root of each package that is not under Root.
	Elsewhere map[string]string

	// Placed has, by hash, the prefixes that another program has chosen.
	Placed map[string]string

	// Borrowed are the packages that are used in an upstream.
	Borrowed Borrowed

	Access Access
}

func (l Layout) rootOf(ref buildcache.Ref) string {
	if root, ok := l.Elsewhere[ref.Hash]; ok {
		return root
	}
	return l.Root
}

// roots lists every tree of the layout, in the order in which they are locked.
func (l Layout) roots() []string {
	roots := slices.AppendSeq([]string{l.Root}, maps.Values(l.Elsewhere))
	slices.Sort(roots)
	return slices.Compact(roots)
}

// Prefix returns where a package is, or would be, installed.
func (l Layout) Prefix(ref buildcache.Ref) string {
	if prefix, ok := l.Placed[ref.Hash]; ok {
		return prefix
	}
	if prefix, ok := l.Borrowed[ref.Folder()]; ok {
		return prefix
	}
	return filepath.Join(l.rootOf(ref), ref.Folder())
}

// The folders of a tree's own files.
const (
	ownFolder     = ".rcache"
	recordsFolder = ownFolder + "/installed"
	locksFolder   = ownFolder + "/locks"
	stagingFolder = ownFolder + "/staging"
	changeFolder  = ownFolder + "/change"
	keptFolder    = ownFolder + "/kept"
)

// IsPackageFolder reports whether a name has the form NAME-VERSION-HASH8.
func IsPackageFolder(name string) bool {
	const hashDigits = "abcdefghijklmnopqrstuvwxyz234567"
	words := strings.Split(name, "-")
	hash := words[len(words)-1]
	return len(words) >= 3 && len(hash) == 8 && strings.Trim(hash, hashDigits) == "" &&
		name[0] != '.' && !strings.ContainsAny(name, "/+ ")
}

func isWorkName(name string) bool {
	id, ok := strings.CutPrefix(name, workPrefix)
	return ok && disk.IsUniqueName(id)
}

func isLockName(name string) bool {
	return name == treeLock || isWorkName(name) || IsPackageFolder(name)
}

func (l Layout) path(folder string, ref buildcache.Ref) string {
	return filepath.Join(l.rootOf(ref), folder, ref.Folder())
}

// Check refuses a root that cannot stand in an RPATH or a #! line.
func (l Layout) Check() error {
	if err := CheckRunPath(l.Root); err != nil {
		return fmt.Errorf("cannot install under %q: %w; choose another folder", l.Root, err)
	}
	return nil
}

// CheckRunPath refuses a folder that the loader would take for another.
func CheckRunPath(dir string) error {
	if strings.ContainsFunc(dir, func(c rune) bool { return c == ':' || unicode.IsControl(c) }) {
		return errors.New("a colon or a control character would split the path in an RPATH")
	}
	for _, name := range []string{"ORIGIN", "LIB", "PLATFORM"} {
		if strings.Contains(dir, "$"+name) || strings.Contains(dir, "${"+name+"}") {
			return fmt.Errorf("the loader would replace $%s in an RPATH", name)
		}
	}
	return nil
}

// Filler is what Pad repeats. It is so short that any 16 bytes of padding hold
// it whole, which shows up a prefix that a compiler has cut into pieces.
const Filler = "/_rcpad_"

// Pad returns a folder below root whose path has the given length, or root if
// that is too long for one.
func Pad(root string, length int) string { return PadWith(root, Filler, length) }

// PadWith is Pad with another filler, which starts with a slash.
func PadWith(root, filler string, length int) string {
	missing := length - len(root)
	if missing < len("/p") {
		return root
	}
	padding := strings.Repeat(filler, missing/len(filler)+1)[:missing]
	if strings.HasSuffix(padding, "/") {
		padding = padding[:missing-1] + "_"
	}
	return root + padding
}
