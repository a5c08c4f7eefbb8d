package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/host"
	"rcache/internal/host/linkcheck"
	"rcache/spec"
)

func (u *dependent) librariesIn(p *place) []buildcache.ExternalLibrary {
	isElsewhere := func(l buildcache.ExternalLibrary) bool { return l.Prefix != p.prefix }
	return slices.DeleteFunc(slices.Clone(u.libraries), isElsewhere)
}

// edgesTo returns the ways in which a package depends on a place directly.
func (u *dependent) edgesTo(p *place) (types spec.DepTypes) {
	for _, d := range u.node.Deps {
		if d.Node.External != nil && filepath.Clean(d.Node.External.Prefix) == p.prefix {
			types |= d.Types
		}
	}
	return types
}

// faultsAt lists what packages would lack if a place were at prefix.
func (x *Externals) faultsAt(prefix string, p *place, users []*dependent) (faults []fault) {
	present := disk.Resolves(prefix)
	moved := prefix != p.prefix
	for _, u := range users {
		if u.forOtherMachine {
			continue
		}
		add := func(minor bool, format string, args ...any) {
			faults = append(faults, fault{u.entry, fmt.Errorf(format, args...), minor})
		}
		libraries := u.librariesIn(p)
		edges := u.edgesTo(p)
		if named, _ := u.named(p); named.FixedLength && len(prefix) > len(named.Path) {
			add(false, "a binary of it holds the path of the external %s, %s, so %s is too long; "+
				"make a shorter symbolic link to that", p, p.prefix, prefix)
		}
		var lacks []string
		for _, library := range libraries {
			if err := x.libraryFault(prefix, library, u.entry.Needs[library.Soname]); err != nil {
				lacks = append(lacks, err.Error())
			}
		}
		// Programs that were linked to an external and load nothing of it have taken its headers or static libraries.
		linkedOnly := !edges.Has(spec.Run) && len(u.entry.Needs) > 0
		switch {
		case len(lacks) > 0 && buildcache.IsSystemPrefix(p.prefix):
			add(false, "of the externals in %s, %s", prefix, strings.Join(lacks, "; "))
		case len(lacks) > 0 && present:
			add(false, "the external %s in %s will not do: %s", p, prefix, strings.Join(lacks, "; "))
		case len(lacks) == 0 && !edges.Has(spec.Link|spec.Run):
		case !present && (len(lacks) > 0 || moved || !linkedOnly):
			add(false, "it needs the external %s, and %s", p, whyAbsent(prefix))
		case !present && !u.recorded:
			add(true, "it was linked to the external %s, and %s", p, whyAbsent(prefix))
		case moved && !u.recorded:
			add(true, "its entry does not say what it takes from the external %s, so %s is not checked", p, prefix)
		}
	}
	return faults
}

func whyAbsent(prefix string) string {
	if _, err := os.Stat(prefix); errors.Is(err, fs.ErrPermission) {
		return "this user may not enter a folder above " + prefix
	}
	return "there is no " + prefix
}

// libraryFault checks that the loader would find a library, with the symbol
// versions that are needed and, if it is not the builder's own, the symbols.
func (x *Externals) libraryFault(prefix string, library buildcache.ExternalLibrary, versions []string) error {
	path := x.find(prefix, library)
	if path == "" && buildcache.IsSystemPrefix(prefix) {
		return fmt.Errorf("%s is not found", library.Soname)
	} else if path == "" {
		return fmt.Errorf("it has no %s", library.Path)
	}
	if len(versions) > 0 {
		defined := x.versions.Get(path, linkcheck.DefinedVersions)
		// To the loader, a library with no versions has them all.
		isDefined := func(v string) bool { return len(defined) == 0 || slices.Contains(defined, v) }
		if lacking := without(versions, isDefined); lacking != "" {
			return errors.New(library.Soname + " lacks the symbol versions " + lacking)
		}
	}
	if prefix == library.Prefix {
		return nil
	}
	if !host.IsLibrary(path) {
		return errors.New(library.Path + " is not a library for this machine")
	}
	if lacking := without(library.Symbols, func(symbol string) bool { return x.defines(path, symbol) }); lacking != "" {
		return errors.New(library.Soname + " lacks the symbols " + lacking)
	}
	return nil
}

// find returns "" for a library that is not found. One from the system stands
// in for the builder's own, but not for a prefix that was chosen here.
func (x *Externals) find(prefix string, library buildcache.ExternalLibrary) string {
	if path := filepath.Join(prefix, library.Path); disk.Resolves(path) {
		return path
	}
	for _, folder := range x.System() {
		path := filepath.Join(folder, library.Soname)
		if (prefix == library.Prefix || strings.HasPrefix(path, prefix+"/")) && host.IsLibrary(path) {
			return path
		}
	}
	return ""
}

// defines also looks in the libraries beside it that a library loads, as a release may have moved a function there.
func (x *Externals) defines(path, symbol string) bool {
	own := x.symbols.Get(path, linkcheck.ReadSymbols)
	return own.Defined[symbol] || slices.ContainsFunc(own.Libraries, func(soname string) bool {
		return x.symbols.Get(filepath.Join(filepath.Dir(path), soname), linkcheck.ReadSymbols).Defined[symbol]
	})
}

// without names the first few that are not present, or returns "".
func without(names []string, present func(string) bool) string {
	const most = 5
	lacking := slices.DeleteFunc(slices.Clone(names), present)
	if len(lacking) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(lacking[:most], ", "), len(lacking)-most)
	}
	return strings.Join(lacking, ", ")
}
