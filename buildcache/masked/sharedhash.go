package masked

import (
	"bytes"
	"debug/elf"
	"io"
	"slices"

	"rcache/relocate"
)

// A linker stores a short string as the end of a longer one where it can. So if a string ends in a
// hash that ends in r, the program's "r" may be that very letter, and change with the hash.
// Nothing in the file shows it. rcache's compiler wrapper has GCC keep its strings apart; no other compiler can.

// mayShareHash reports whether a member is a linked file in which that may have happened.
func (t *Tree) mayShareHash(number int, content *io.SectionReader, hashes *hashSet) bool {
	planned := t.plan[number]
	if planned == nil {
		return false
	}
	endsString := func(site relocate.Site) bool {
		path := t.prefixes[site.Prefix()].Path
		var next [1]byte
		_, err := content.ReadAt(next[:], site.Offset()+planned.Length(site, path))
		return err == nil && next[0] == 0 && hashes.ends(path)
	}
	if !slices.ContainsFunc(planned.FixedSites(), endsString) {
		return false
	}
	file, err := elf.NewFile(content)
	if err != nil || file.Type == elf.ET_REL {
		return false
	}
	// The wrapper gives a search path to all that it links.
	isWrapped := slices.ContainsFunc(planned.Spans, func(span relocate.Span) bool {
		return span.Kind == relocate.RPath || span.Kind == relocate.RunPath
	})
	return !isWrapped || !isAllGCC(file)
}

// isAllGCC goes by the section in which each compiler leaves its name.
func isAllGCC(file *elf.File) bool {
	section := file.Section(".comment")
	if section == nil {
		return false
	}
	text, err := section.Data()
	names := bytes.FieldsFunc(text, func(c rune) bool { return c == 0 })
	isOther := func(name []byte) bool { return !bytes.HasPrefix(name, []byte("GCC: ")) }
	return err == nil && len(names) > 0 && !slices.ContainsFunc(names, isOther)
}
