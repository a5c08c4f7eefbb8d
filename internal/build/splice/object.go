package splice

import (
	"debug/elf"
	"errors"
	"os"
	"path"
	"slices"

	"rcache/relocate"
)

// An object is a program or a shared library, as the loader sees it.
type object struct {
	relocate.Linkage
	owner *contents
	path  string // below the owner's prefix

	versions []string // those that it defines
	defined  map[string][]symbol
	used     []symbol
	// isOpaque says that its symbols cannot be read, as it has no section headers.
	isOpaque bool
}

// A symbol is a definition, or a use of one.
type symbol struct {
	name, version string
	library       string // the soname from which a use expects its version
	size          uint64 // of data; a use has one only if it is a copy
	isData        bool
	isWeak        bool
	isHidden      bool // only a use that names its version finds it
	isCopy        bool // a program has its own room for this data of a library
}

func (s symbol) String() string {
	if s.version == "" {
		return s.name
	}
	return s.name + "@" + s.version
}

// readObject returns nil for anything but a dynamically linked ELF file.
func readObject(file string) *object {
	content, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer content.Close()
	linkage := relocate.ReadLinkage(content)
	if linkage == nil {
		return nil
	}
	o := &object{Linkage: *linkage, defined: map[string][]symbol{}}
	parsed, err := elf.NewFile(content)
	if err != nil {
		return nil
	}
	symbols, err := parsed.DynamicSymbols()
	o.isOpaque = err != nil && (len(parsed.Sections) == 0 || !errors.Is(err, elf.ErrNoSymbols))
	versions, _ := parsed.DynamicVersions() // a library may define none
	for _, v := range versions {
		if v.Flags&elf.VER_FLG_BASE == 0 {
			o.versions = append(o.versions, v.Name)
		}
	}
	for _, s := range symbols {
		o.add(s)
	}
	return o
}

func (o *object) add(raw elf.Symbol) {
	binding := elf.ST_BIND(raw.Info)
	if binding == elf.STB_LOCAL || raw.Section == elf.SHN_ABS {
		return
	}
	kind := elf.ST_TYPE(raw.Info)
	s := symbol{
		name:     raw.Name,
		version:  raw.Version,
		library:  raw.Library,
		isData:   kind == elf.STT_OBJECT || kind == elf.STT_TLS || kind == elf.STT_COMMON,
		isWeak:   binding != elf.STB_GLOBAL,
		isHidden: raw.HasVersion && raw.VersionIndex.IsHidden(),
	}
	if raw.Section == elf.SHN_UNDEF {
		o.used = append(o.used, s)
		return
	}
	if s.isData {
		s.size = raw.Size
	}
	o.defined[s.name] = append(o.defined[s.name], s)
	// Data that a program defines takes the place of a library's, and mostly the linker has copied it from there.
	if s.isData && o.isProgram() {
		s.isCopy = true
		o.used = append(o.used, s)
	}
}

func (o *object) isProgram() bool { return o.Interpreter != "" && o.Soname == "" }

// loadName returns the name by which other files ask for a library.
func (o *object) loadName() string {
	if o.Soname != "" {
		return path.Base(o.Soname)
	}
	return path.Base(o.path)
}

// suits reports whether the loader would take a library for a file, which it does not if that is for another machine.
func (o *object) suits(user *object) bool {
	return o != nil && o.Class == user.Class && o.Machine == user.Machine
}

// definition returns the symbol to which the loader would bind a use.
func (o *object) definition(use symbol) (symbol, bool) {
	definitions := o.defined[use.name]
	i := slices.IndexFunc(definitions, func(s symbol) bool {
		return s.version == use.version || !s.isHidden && (s.version == "" || use.version == "")
	})
	if i < 0 {
		return symbol{}, false
	}
	return definitions[i], true
}
