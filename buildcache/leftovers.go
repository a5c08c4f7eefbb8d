package buildcache

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache/archive"
	"rcache/relocate"
)

// This file finds what an entry cannot carry.

// A Finding is one fault of a package, with the files that have it.
type Finding struct {
	Fault string // completes "the package ..."
	Files []string
}

func (f Finding) String() string {
	const mostFiles = 10
	files := strings.Join(f.Files[:min(len(f.Files), mostFiles)], ", ")
	if len(f.Files) > mostFiles {
		files += fmt.Sprintf(" and %d more", len(f.Files)-mostFiles)
	}
	return f.Fault + ": " + files
}

// leftovers has the set of files with each fault.
type leftovers map[string]map[string]bool

func (l leftovers) add(fault, file string) {
	if l[fault] == nil {
		l[fault] = map[string]bool{}
	}
	l[fault][file] = true
}

func (l leftovers) findings() (list []Finding) {
	for _, fault := range slices.Sorted(maps.Keys(l)) {
		list = append(list, Finding{fault, slices.Sorted(maps.Keys(l[fault]))})
	}
	return list
}

// The faults of a file that may hold a path of the build which no install moves.
const (
	rootInPieces     = "holds a piece of the build root, cut short or split up, which cannot be relocated"
	prefixCompressed = "holds a prefix in compressed data, where it cannot be relocated"
	notAllSearched   = "has more compressed data than is searched for prefixes, which could not be relocated there"
)

// unmovedFiles returns the files that have one of those faults.
func (l leftovers) unmovedFiles() (files []string) {
	for _, fault := range []string{rootInPieces, prefixCompressed, notAllSearched} {
		files = slices.AppendSeq(files, maps.Keys(l[fault]))
	}
	return files
}

// addPrefix is for a file that names a path which is looked for only to be reported.
func (l leftovers) addPrefix(prefix Prefix, file string) {
	if prefix.Role == PaddingPrefix {
		l.add(rootInPieces, file)
		return
	}
	l.add("names "+prefix.Path+", which is no dependency's prefix and is not relocated", file)
}

func (l leftovers) addPrivileges(privileges []archive.Privilege, file string) {
	for _, privilege := range privileges {
		l.add("loses "+string(privilege)+", which no install gives a file", file)
	}
}

// addCompressed takes the prefixes that the scanner was given. Those that an install seldom moves do no harm.
func (l leftovers) addCompressed(found relocate.Compressed, prefixes []Prefix, file string) {
	moves := func(i int) bool {
		return !slices.Contains([]PrefixRole{ExternalPrefix, CompilerPrefix, VendorPrefix}, prefixes[i].Role)
	}
	switch {
	case slices.ContainsFunc(found.Prefixes, moves):
		l.add(prefixCompressed, file)
	case found.Partial:
		l.add(notAllSearched, file)
	}
}

// noteLeftovers records what a pack has found beside the sites.
func (d *draft) noteLeftovers(pkg Package, packed *archive.Packed, prefixes []Prefix) {
	for member, found := range packed.Compressed {
		d.leftovers.addCompressed(found, prefixes, d.table.Path(member))
	}
	for member, privileges := range packed.Privileges {
		d.leftovers.addPrivileges(privileges, d.table.Path(member))
	}
	for file, privileges := range pkg.lostPrivileges {
		d.leftovers.addPrivileges(privileges, file)
	}
}

// noteForeignLeftovers adds what only Spack, in reading its own format, gets wrong.
func (d *draft) noteForeignLeftovers() {
	for _, f := range d.planned.Files {
		if d.movesEncodedPrefix(f.File) {
			d.leftovers.add("spells a prefix in an encoding that Spack does not relocate", d.table.Path(f.Member))
		}
	}
}

// movesEncodedPrefix reports whether an install changes a path in the file that is not plain.
func (d *draft) movesEncodedPrefix(file *relocate.File) bool {
	return file.Encodings != nil && slices.ContainsFunc(file.Sites, func(site relocate.Site) bool {
		return file.Encodings[site.Offset()] != relocate.Plain && !d.Prefixes[site.Prefix()].Role.isLeftover()
	})
}
