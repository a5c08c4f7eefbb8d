package splice

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/internal/host/linkcheck"
)

// This file checks sonames, symbol versions and symbols.

// A linkCheck is the check of one file against one change.
type linkCheck struct {
	*check
	*change
	loader *loader
	file   *object
	scope  func() []*object
}

// checkLinks also lists what the package now takes from externals. recorded is what it took before.
func (c *check) checkLinks(l *loader, files *contents, recorded []buildcache.ExternalLibrary) error {
	kept := slices.DeleteFunc(slices.Clone(recorded), func(library buildcache.ExternalLibrary) bool {
		return slices.ContainsFunc(c.changes, func(change *change) bool {
			return change.old.External != nil && placeOf(change.old, "") == library.Prefix
		})
	})
	c.externals = append([]buildcache.ExternalLibrary{}, kept...)
	for _, file := range files.objects {
		scope := sync.OnceValue(func() []*object { return l.scope(file) })
		for _, change := range c.changes {
			k := linkCheck{c, change, l, file, scope}
			for _, name := range file.Needed {
				if k.gave(name, recorded, kept) {
					k.checkLibrary(name)
				} else {
					k.checkNotHidden(name)
				}
			}
			for _, use := range file.used {
				k.checkSymbol(use)
			}
			k.checkLoaded()
		}
	}
	return l.err
}

// library returns the one that a file would load by a name, wherever it lies, or nil.
func (c *contents) library(name string, user *object) *object {
	for _, o := range c.libraries {
		if o.loadName() == path.Base(name) && o.suits(user) {
			return o
		}
	}
	return nil
}

// stemOf returns the libz of libz.so.1.
func stemOf(soname string) string {
	stem, _, _ := strings.Cut(path.Base(soname), ".so")
	return stem
}

// relatives lists the libraries that have the stem of a soname.
func (c *contents) relatives(name string) []*object {
	isOther := func(o *object) bool { return stemOf(o.loadName()) != stemOf(name) }
	return slices.DeleteFunc(slices.Clone(c.libraries), isOther)
}

// gave reports whether the file had a library from the old dependency. kept are the libraries of other externals.
func (k linkCheck) gave(name string, recorded, kept []buildcache.ExternalLibrary) bool {
	if k.was != nil && len(k.was.objects) > 0 {
		return k.was.library(name, k.file) != nil
	}
	hasName := func(library buildcache.ExternalLibrary) bool { return library.Soname == name }
	switch {
	case slices.ContainsFunc(kept, hasName), linkcheck.IsLibc(name):
		return false
	case slices.ContainsFunc(recorded, hasName):
		return true
	case k.was != nil:
		return false
	}
	// The old files are gone, so any library that is lost or that the new ones resemble may have been theirs.
	return len(k.is.relatives(name)) > 0 || k.loader.find(k.file, name) == nil
}

func (k linkCheck) checkLibrary(name string) {
	k.isUsed = true
	if own := k.ownCopy(name); own != nil {
		k.refuse("%s would still load its package's own copy %s", k.file.path, own.path)
		return
	}
	found := k.loader.find(k.file, name)
	// A copy in the system would hide that the replacement is not used.
	isOfSystem := found != nil && found.owner == k.loader.machine
	if found == nil || isOfSystem && !k.isInExternal(found) {
		k.refuse("%s needs the soname %s, %s", k.file.path, name, k.whyLacking(name))
		return
	}
	for _, version := range k.file.Versions[name] {
		if !slices.Contains(found.versions, version) {
			k.refuse("%s needs the symbol version %s, which %s of %s lacks", k.file.path, version, name, k.successor())
		}
	}
	if k.file.isOpaque || found.isOpaque {
		k.refuse("the symbols that %s takes from %s cannot be checked, as one has no section headers",
			k.file.path, name)
	}
	if k.isInExternal(found) {
		k.noteExternal(name, found)
	}
}

// ownCopy returns a library of the file's own package that the file finds before the replacement's, or nil.
func (k linkCheck) ownCopy(name string) *object {
	if k.now == nil {
		return nil
	}
	for _, entry := range k.file.searchPath() {
		f := k.loader.folderOf(k.file, entry)
		if !f.isOwn && k.loader.replacementAt(f.node) == nil {
			continue
		}
		switch found := k.loader.lookIn(k.file, f, name); {
		case found == nil:
		case f.isOwn:
			return found
		default:
			return nil
		}
	}
	return nil
}

// checkNotHidden refuses a replacement that has its own copy of another package's library, and is searched before that.
func (k linkCheck) checkNotHidden(name string) {
	if k.now == nil {
		return
	}
	isHidden := false
	for _, entry := range k.file.searchPath() {
		f := k.loader.folderOf(k.file, entry)
		switch {
		case f.node != nil && f.node.Hash == k.now.Hash:
			isHidden = isHidden || k.loader.lookIn(k.file, f, name) != nil
		case !isHidden || f.node == nil && !f.isOwn:
		case k.loader.lookIn(k.file, f, name) != nil:
			k.refuse("%s would load %s from %s, and no longer from %s",
				k.file.path, name, k.successor(), describe(cmp.Or(f.node, k.base)))
			return
		}
	}
}

// isInExternal reports whether a library is in the external that is the replacement.
func (k linkCheck) isInExternal(library *object) bool {
	if k.now == nil || k.now.External == nil {
		return false
	}
	return library.owner == k.is || library.owner == k.loader.machine && buildcache.IsSystemPrefix(k.is.prefix)
}

func (k linkCheck) successor() string {
	if k.now == nil {
		return "the new graph"
	}
	return describe(k.now)
}

func (k linkCheck) whyLacking(name string) string {
	if k.now == nil {
		return fmt.Sprintf("of %s, which the replacement does not depend on", describe(k.old))
	}
	if moved := k.is.library(name, k.file); moved != nil {
		return fmt.Sprintf("and does not look in the folder %s, where %s has it", path.Dir(moved.path), k.successor())
	}
	var others []string
	for _, o := range k.is.relatives(name) {
		if o.suits(k.file) {
			others = append(others, o.loadName())
		} else {
			others = append(others, o.loadName()+" for another kind of machine")
		}
	}
	if len(others) == 0 {
		return fmt.Sprintf("which %s lacks", k.successor())
	}
	slices.Sort(others)
	return fmt.Sprintf("but %s has %s", k.successor(), strings.Join(slices.Compact(others), " and "))
}

// noteExternal records a library of the replacement, so that another site can check its own in turn.
func (k linkCheck) noteExternal(name string, library *object) {
	taken := buildcache.ExternalLibrary{Prefix: k.is.prefix, Soname: name}
	taken.Path, _ = filepath.Rel(k.is.prefix, filepath.Join(library.owner.prefix, library.path)) // both are absolute
	i := slices.IndexFunc(k.externals, func(known buildcache.ExternalLibrary) bool {
		return known.Prefix == taken.Prefix && known.Path == taken.Path
	})
	if i < 0 {
		i = len(k.externals)
		k.externals = append(k.externals, taken)
	}
	symbols := k.externals[i].Symbols
	for _, use := range k.file.used {
		if _, isDefined := library.definition(use); isDefined && !use.isWeak {
			symbols = append(symbols, use.name)
		}
	}
	slices.Sort(symbols)
	k.externals[i].Symbols = slices.Compact(symbols)
}

// provider returns the first of some libraries that defines a symbol for a file, or nil.
func provider(libraries []*object, use symbol, user *object) (*object, symbol) {
	for _, library := range libraries {
		if definition, isDefined := library.definition(use); isDefined && library.suits(user) {
			return library, definition
		}
	}
	return nil, symbol{}
}

func (k linkCheck) checkSymbol(use symbol) {
	if k.was == nil {
		k.checkSymbolOfLostFiles(use)
		return
	}
	giver, before := provider(k.was.libraries, use, k.file)
	if giver == nil && !k.file.isProgram() {
		giver, before = provider(k.was.objects, use, k.file)
	}
	if giver == nil {
		return
	}
	if use.library != "" && k.was.library(use.library, k.file) == nil {
		return // the link took it from another package
	}
	k.isUsed = true

	// Mostly the same library still has it. Otherwise any that is loaded with the file may.
	var heirs []*object
	if heir := k.is.library(giver.loadName(), k.file); heir != nil {
		heirs = append(heirs, heir)
	}
	if giver.isProgram() {
		heirs = k.is.objects // the file is a plugin
	}
	isDirect := slices.Contains(k.file.Needed, giver.loadName())
	if isDirect && len(heirs) == 0 && k.loader.find(k.file, giver.loadName()) == nil {
		return // the soname has been refused
	}
	library, after := provider(heirs, use, k.file)
	if library == nil || !isDirect && k.isNoLongerLoaded(giver) {
		library, after = provider(k.scope(), use, k.file)
	}
	k.compare(use, before, after, library != nil)
}

// isNoLongerLoaded reports whether a library that came with another package's may not come any more.
func (k linkCheck) isNoLongerLoaded(library *object) bool {
	loadsIt := func(o *object) bool { return slices.Contains(o.Needed, library.loadName()) }
	return slices.ContainsFunc(k.was.objects, loadsIt) && !slices.ContainsFunc(k.is.objects, loadsIt)
}

// checkSymbolOfLostFiles wants a definition for all that the old files could have given.
func (k linkCheck) checkSymbolOfLostFiles(use symbol) {
	if use.library != "" && k.is.library(use.library, k.file) == nil {
		return
	}
	if library, after := provider(k.is.libraries, use, k.file); library != nil {
		k.isUsed = true
		k.compare(use, symbol{isData: after.isData, size: after.size}, after, true)
		return
	}
	isOwnData := use.isCopy && use.version == ""
	loadsReplacement := slices.ContainsFunc(k.scope(), func(o *object) bool { return o.owner == k.is })
	if isOwnData || !loadsReplacement {
		return
	}
	if library, _ := provider(k.scope(), use, k.file); library == nil && !k.loader.anyHostDefines(use, k.file) {
		k.compare(use, symbol{}, symbol{}, false)
	}
}

func (k linkCheck) compare(use, before, after symbol, isFound bool) {
	size := cmp.Or(use.size, before.size)
	switch {
	case !isFound && use.isWeak:
	case !isFound:
		k.refuse("%s needs the symbol %s, which %s lacks", k.file.path, use, k.successor())
	case before.isData != after.isData:
		k.refuse("%s uses the symbol %s, which is data in only one of %s and %s",
			k.file.path, use, describe(k.old), k.successor())
	case after.isData && after.size != size:
		k.refuse("%s uses the data symbol %s with a size of %d bytes, and it has %d in %s",
			k.file.path, use, size, after.size, k.successor())
	}
}
