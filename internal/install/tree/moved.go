package tree

import (
	"path/filepath"
	"slices"
)

// FormerRoot returns the root that the package's files name, if its tree
// has been moved or copied since, and otherwise "".
func (i Installed) FormerRoot() string {
	if i.record == nil {
		return ""
	}
	isOwn := func(target string) bool { return filepath.Base(target) == i.record.folder }
	own := slices.IndexFunc(i.record.Targets, isOwn)
	if own < 0 || i.record.Targets[own] == i.Prefix {
		return ""
	}
	former := filepath.Dir(i.record.Targets[own])
	if SamePlace(former, filepath.Dir(i.Prefix)) {
		return ""
	}
	if receipt, err := i.Receipt(); err != nil || !receipt.NamesPrefixes() {
		return ""
	}
	return former
}
