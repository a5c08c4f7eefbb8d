package buildapi

import (
	"bytes"
	"path/filepath"

	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/relocate"
)

// binaryFunctions are those about how programs and scripts get loaded.
func binaryFunctions() functions {
	return functions{
		"parse_elf": parseELF,
		"delete_rpath": withEffects("delete_rpath", eachPath(func(path string) error {
			return world.Change(world.On("delete_rpath", path), func() error {
				return relocate.TidyRPaths(path, func(string) bool { return false })
			})
		})),
		"sbang_install_path": withEffects("sbang_install_path", shebangHelper),
		// Some recipes call it on every platform. It changes only Mach-O files.
		"fix_darwin_install_name": eachPath(func(string) error { return nil }),
		// It gives the compilers that it has newly added to the configuration, and rcache adds none.
		"find_compilers": func(*interp.Interp, interp.Args) (interp.Value, error) { return interp.NewList(), nil },
	}
}

// parseELF gives the names in the dynamic section of an open file.
func parseELF(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var file interp.Value
	err := in.Unpack("parse_elf", a, "f", &file, "interpreter?", new(bool), "dynamic_section?", new(bool))
	if err != nil {
		return nil, err
	}
	read, err := in.CallMethod(file, "read")
	if err != nil {
		return nil, err
	}
	content, _ := read.(interp.Bytes)
	linkage := relocate.ReadLinkage(bytes.NewReader([]byte(content)))
	if linkage == nil {
		return nil, raise(in, "SpackError", "not a dynamically linked ELF file")
	}
	needed := interp.NewList()
	for _, name := range linkage.Needed {
		needed.Items = append(needed.Items, interp.Bytes(name))
	}
	return interp.NewRecord(recordType, interp.Members{
		"has_soname": interp.Bool(linkage.Soname != ""), "dt_soname_str": interp.Bytes(linkage.Soname),
		"has_needed": interp.Bool(len(linkage.Needed) > 0), "dt_needed_strs": needed,
		"has_pt_interp": interp.Bool(linkage.Interpreter != ""), "pt_interp_str": interp.Bytes(linkage.Interpreter),
	}), nil
}

// secondLineRunner runs the script that it is given with the #! line that is that script's second.
const secondLineRunner = `#!/bin/sh
{ read -r line; read -r line; } <"$1"
exec ${line#*!} "$@"
`

// shebangHelper returns the path of secondLineRunner. It lies in the prefix of the package whose recipe
// asks, so that it goes wherever the scripts that name it go.
func shebangHelper(in *interp.Interp, _ interp.Args) (interp.Value, error) {
	prefix, err := text(in, in.CallerModule(), "prefix")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(prefix, metadataFolder, "sbang")
	// There is no prefix when only the environment is asked for.
	if world.IsDir(prefix) && !world.IsFile(path) {
		if err = makeParent(path); err == nil {
			err = world.WriteFile(path, secondLineRunner, 0o755)
		}
	}
	return interp.Str(path), err
}
