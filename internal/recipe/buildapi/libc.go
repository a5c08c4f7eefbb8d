package buildapi

import (
	"debug/elf"
	"strconv"
	"strings"

	"rcache/internal/host"
	"rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// libcFunctions are those with which a compiler's recipe finds the C library that the compiler links to.
func libcFunctions() functions {
	return functions{
		"parse_dynamic_linker":     parseDynamicLinker,
		"libc_from_dynamic_linker": withEffects("libc_from_dynamic_linker", libcOfLoader),
		"get_elf_compat":           elfKind,
	}
}

// parseDynamicLinker finds the loader in the commands that a compiler prints for -### or -v. The last one counts.
func parseDynamicLinker(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var commands string
	if err := in.Unpack("parse_dynamic_linker", a, "output", &commands); err != nil {
		return nil, err
	}
	const option = "-dynamic-linker"
	start := strings.LastIndex(commands, option)
	if start < 0 {
		return interp.None, nil
	}
	words := strings.FieldsFunc(commands[start+len(option):], func(r rune) bool {
		return strings.ContainsRune("=\"' \n", r)
	})
	if len(words) == 0 {
		return interp.None, nil
	}
	return interp.Str(words[0]), nil
}

// libcOfLoader gives the external spec of the C library that a loader belongs to, or None.
func libcOfLoader(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var named interp.Path
	if err := in.Unpack("libc_from_dynamic_linker", a, "dynamic_linker", &named); err != nil {
		return nil, err
	}
	if !world.IsFile(string(named)) {
		return interp.None, nil
	}
	loader, err := world.EvalSymlinks(string(named))
	if err != nil {
		return nil, err
	}
	found, err := world.Do(world.On("ask for the C library of", loader), func() ([]string, error) {
		libc := host.LibcOf(in.Context, loader)
		if libc == nil {
			return nil, nil
		}
		return []string{libc.Spec.String(), libc.Location.Prefix}, nil
	})
	if len(found) == 0 {
		return interp.None, err
	}
	specs, err := in.ImportAttr("spack.package", "Spec")
	if err != nil {
		return nil, err
	}
	return in.CallMethod(specs, "from_detection", interp.Str(found[0]), interp.Str(found[1]))
}

// elfKind gives what two ELF files must share to be linked: whether it has 64 bits, its byte order and its machine.
func elfKind(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var path interp.Path
	if err := in.Unpack("get_elf_compat", a, "path", &path); err != nil {
		return nil, err
	}
	kind, err := world.Do(world.On("read the kind of", string(path)), func() ([]string, error) {
		file, err := elf.Open(string(path))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return []string{file.Class.String(), file.Data.String(), strconv.Itoa(int(file.Machine))}, nil
	})
	if err != nil {
		return nil, raise(in, "SpackError", "%s is no ELF file: %v", path, err)
	}
	machine, err := strconv.Atoi(kind[2])
	is64Bit := interp.Bool(kind[0] == elf.ELFCLASS64.String())
	isLittleEndian := interp.Bool(kind[1] == elf.ELFDATA2LSB.String())
	return interp.Tuple{is64Bit, isLittleEndian, interp.Int(machine)}, err
}
