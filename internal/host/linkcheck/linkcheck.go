// Package linkcheck says where the dynamic loader would find the libraries that
// a tree's programs and libraries need. It runs none of them.
package linkcheck

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/relocate"
)

// A Search is what the loader consults beside a file's own paths.
type Search struct {
	Inherited   []string // the RPATH of the programs that load the libraries
	LibraryPath []string // LD_LIBRARY_PATH
	System      []string
}

// A Need is one library that one file needs.
type Need struct {
	File   string `json:"file"` // relative to the tree
	Soname string `json:"soname"`
	Path   string `json:"path,omitempty"` // where it is found, if anywhere
	Via    string `json:"via,omitempty"`  // RPATH, LD_LIBRARY_PATH, RUNPATH, system or path

	Versions []string `json:"symbol_versions,omitempty"`
}

// Tree resolves the direct needs of every ELF file under dir.
func (s Search) Tree(dir string) (needs []Need, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		linkage := linkageOf(path)
		if linkage == nil {
			return nil
		}
		for _, soname := range linkage.Needed {
			need := Need{File: strings.TrimPrefix(path, dir+"/"), Soname: soname, Versions: linkage.Versions[soname]}
			need.Path, need.Via = s.find(soname, linkage, filepath.Dir(path))
			needs = append(needs, need)
		}
		return nil
	})
	return needs, err
}

func linkageOf(path string) *relocate.Linkage {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	return relocate.ReadLinkage(file)
}

// find follows the order that ld.so(8) gives.
func (s Search) find(soname string, from *relocate.Linkage, origin string) (path, via string) {
	type step struct {
		via     string
		folders []string
	}
	steps := []step{
		{"RPATH", from.RPath}, {"LD_LIBRARY_PATH", s.LibraryPath}, {"RUNPATH", from.RunPath}, {"system", s.System},
	}
	switch {
	case strings.Contains(soname, "/"):
		steps = []step{{"path", []string{""}}}
	case from.RunPath != nil:
		steps = steps[1:]
	case from.Interpreter == "":
		steps[0].folders = slices.Concat(from.RPath, s.Inherited)
	}
	expand := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin)
	for _, step := range steps {
		for _, folder := range step.folders {
			path := filepath.Join(expand.Replace(folder), expand.Replace(soname))
			// The loader passes over a library for another machine.
			if found := linkageOf(path); found != nil && found.Class == from.Class && found.Machine == from.Machine {
				return path, step.via
			}
		}
	}
	return "", ""
}
