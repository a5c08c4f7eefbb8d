package host

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
)

// A Folder is a place that holds programs or libraries.
type Folder struct {
	Dir    string
	Prefix string // of a package that is installed there
	Names  []string
}

// ProgramFolders lists the given folders and their bin, or else those on PATH.
func ProgramFolders(dirs []string) []Folder {
	if len(dirs) == 0 {
		return readFolders(filepath.SplitList(os.Getenv("PATH")), nil, "bin")
	}
	return readFolders(dirs, []string{"bin"}, "bin")
}

// LibraryFolders lists the given folders and their lib64 and lib, or else those that the dynamic loader searches.
func LibraryFolders(dirs []string) []Folder {
	libs := []string{"lib64", "lib"}
	if len(dirs) > 0 {
		return readFolders(dirs, libs, libs...)
	}
	dirs = append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), LoaderFolders()...)
	return readFolders(dirs, nil, libs...)
}

// readFolders lists each distinct folder among dirs and their subfolders.
func readFolders(dirs, subfolders []string, markers ...string) []Folder {
	var folders []Folder
	seen := map[string]bool{}
	for _, base := range dirs {
		for _, sub := range append([]string{""}, subfolders...) {
			dir, _ := filepath.Abs(filepath.Join(base, sub))
			resolved, err := filepath.EvalSymlinks(dir)
			if err != nil || base == "" || seen[resolved] {
				continue
			}
			seen[resolved] = true
			var f Folder
			f.Dir, f.Prefix = locate(dir, markers...)
			entries, _ := os.ReadDir(dir) // a folder that cannot be read holds nothing usable
			for _, entry := range entries {
				f.Names = append(f.Names, entry.Name())
			}
			folders = append(folders, f)
		}
	}
	return folders
}

// locate returns a folder and its prefix, which ends before a marker such as "bin".
// On most systems /bin and /lib are links into /usr, and are named so.
func locate(dir string, markers ...string) (folder, prefix string) {
	if prefixBefore(dir, markers) == "/" {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
	}
	return dir, prefixBefore(dir, markers)
}

func prefixBefore(dir string, markers []string) string {
	for _, marker := range markers {
		if i := strings.LastIndex(dir+"/", "/"+marker+"/"); i >= 0 {
			return dir[:max(i, 1)]
		}
	}
	return dir
}

// IsProgram reports whether a path leads to a file that can be run.
func IsProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// IsLibrary reports whether a path leads to an ELF file for the same kind of machine as rcache itself.
func IsLibrary(path string) bool {
	kind := func(path string) (header elf.FileHeader) {
		if file, err := elf.Open(path); err == nil {
			header = elf.FileHeader{Class: file.Class, Data: file.Data, Machine: file.Machine}
			file.Close()
		}
		return header
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && kind(path) == kind("/proc/self/exe")
}
