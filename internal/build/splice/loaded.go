package splice

import (
	"fmt"
	"slices"

	"rcache/internal/host/linkcheck"
)

// This file checks the libraries that come along with a replacement, and those that no longer do.

// checkLoaded looks at one file together with all that it loads. That reads
// other packages, so it is left out where the libraries need only the C library.
func (k linkCheck) checkLoaded() {
	dropped := k.droppedLibraries()
	if len(dropped) == 0 && !k.is.needsMoreThanLibc() {
		return
	}
	loadsReplacement := false
	for _, library := range k.scope() {
		if library.owner != k.is {
			continue
		}
		loadsReplacement = true
		for _, name := range library.Needed {
			k.checkNeedOf(library, name)
		}
	}
	if loadsReplacement {
		k.checkNotUnderlinked(dropped)
	}
}

func (c *contents) needsMoreThanLibc() bool {
	isOther := func(name string) bool { return !linkcheck.IsLibc(name) }
	return slices.ContainsFunc(c.libraries, func(o *object) bool { return slices.ContainsFunc(o.Needed, isOther) })
}

// checkNeedOf refuses a library that takes the place of one that the replacement needs, and offers less.
// A process loads each soname once, and the first to ask decides which.
func (k linkCheck) checkNeedOf(library *object, name string) {
	i := slices.IndexFunc(k.scope(), func(o *object) bool { return o.loadName() == name })
	intended := k.loader.find(library, name)
	if i < 0 && intended == nil {
		// The machines that run it may have more, such as a driver.
		k.warn("%s of %s needs %s, which is not found on this machine", library.path, k.successor(), name)
	}
	if i < 0 || intended == nil || k.scope()[i] == intended {
		return
	}
	loaded := k.scope()[i]
	instead := fmt.Sprintf("%s would load %s for %s of %s", k.file.path, loaded.path, library.path, k.successor())
	for _, version := range library.Versions[name] {
		if !slices.Contains(loaded.versions, version) {
			k.refuse("%s, which lacks the symbol version %s", instead, version)
		}
	}
	for _, use := range library.used {
		if _, isGiven := intended.definition(use); isGiven && k.isUndefined(use) {
			k.refuse("%s, which lacks the symbol %s", instead, use)
		}
	}
}

// isUndefined reports whether a symbol must be found, and neither the file nor anything that it loads has it.
func (k linkCheck) isUndefined(use symbol) bool {
	library, _ := provider(k.scope(), use, k.file)
	_, isOwn := k.file.definition(use)
	return library == nil && !isOwn && !use.isWeak
}

// droppedLibraries lists what the old libraries load from outside their package, and the new ones do not.
func (k linkCheck) droppedLibraries() (dropped []*object) {
	if k.was == nil {
		return nil
	}
	for _, old := range k.was.libraries {
		heir := k.is.library(old.loadName(), k.file)
		for _, name := range old.Needed {
			if heir == nil || slices.Contains(heir.Needed, name) || k.was.library(name, k.file) != nil {
				continue
			}
			if found := k.loader.find(old, name); found != nil {
				dropped = append(dropped, found)
			}
		}
	}
	return dropped
}

// checkNotUnderlinked refuses a file that uses a library without asking for it, as the old one brought it along.
func (k linkCheck) checkNotUnderlinked(dropped []*object) {
	for _, use := range k.file.used {
		giver, _ := provider(dropped, use, k.file)
		if giver != nil && k.isUndefined(use) && !k.loader.anyHostDefines(use, k.file) {
			k.refuse("%s takes the symbol %s from %s, which %s no longer loads",
				k.file.path, use, giver.loadName(), k.successor())
		}
	}
}
