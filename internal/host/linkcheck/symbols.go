package linkcheck

import (
	"debug/elf"
	"slices"
	"strings"
)

// IsLibc knows the libraries that glibc and musl install.
func IsLibc(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".")
	isLoader := strings.HasPrefix(stem, "ld-") || stem == "ld64"
	return isLoader || strings.HasPrefix(stem, "libnss_") || slices.Contains([]string{
		"libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libutil", "libresolv", "libanl",
		"libthread_db", "libBrokenLocale",
	}, stem)
}

// DefinedVersions returns the symbol versions, such as GLIBC_2.34, that a library defines.
func DefinedVersions(path string) []string {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	versions, _ := file.DynamicVersions() // a library may define none
	var names []string
	for _, v := range versions {
		if v.Flags&elf.VER_FLG_BASE == 0 {
			names = append(names, v.Name)
		}
	}
	return names
}

// Symbols are what an ELF file exchanges with others when it is loaded.
type Symbols struct {
	Libraries []string // the sonames that it needs
	Defined   map[string]bool
	Imported  []string // without the weak ones, which may be absent
}

// ReadSymbols finds none in a file that it cannot read.
func ReadSymbols(path string) Symbols {
	found := Symbols{Defined: map[string]bool{}}
	file, err := elf.Open(path)
	if err != nil {
		return found
	}
	defer file.Close()
	found.Libraries, _ = file.ImportedLibraries()
	symbols, _ := file.DynamicSymbols()
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF {
			found.Defined[s.Name] = true
		} else if elf.ST_BIND(s.Info) == elf.STB_GLOBAL {
			found.Imported = append(found.Imported, s.Name)
		}
	}
	return found
}
