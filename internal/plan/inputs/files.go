package inputs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/recipe"
)

// fileInputs lists the files that a build can take from the folder of its
// recipe, and from the folders of the recipes that it inherits from or imports.
func fileInputs(r *recipe.Recipe, code *program) (list List, err error) {
	w := &walker{code: code, sources: map[string]bool{}, patches: map[string]bool{}}
	w.notePatches(r.Patches)
	for _, d := range r.Dependencies {
		w.notePatches(d.Patches)
	}
	for _, f := range r.Files {
		w.sources[f.Path] = true
	}
	for i, f := range r.Files {
		if f.Embedded || filepath.Base(f.Path) != "package.py" {
			continue
		}
		label := "file "
		if i > 0 {
			label += f.Module + ":"
		}
		dir := filepath.Dir(f.Path)
		add := func(path string, info fs.FileInfo) error {
			return w.addFile(path, label+strings.TrimPrefix(path, dir+"/"), info)
		}
		if err := disk.WalkLinks(dir, w.skips, add); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(w.list, func(a, b Input) int { return cmp.Compare(a.Label, b.Label) })
	return w.list, nil
}

type walker struct {
	code             *program
	sources, patches map[string]bool
	list             List
}

func (w *walker) notePatches(patches []recipe.Patch) {
	for _, p := range patches {
		w.patches[p.Path] = true
	}
}

// skips reports whether a file cannot reach the build, or does so as another input.
func (w *walker) skips(path string) bool {
	name := symbol{fileName, filepath.Base(path)}
	switch {
	case w.sources[path]:
		return true
	case w.code.reads(name), isPatchName(path) && w.code.reads(anyPatch):
		return false
	}
	// A patch() that did not run on this platform, or that another recipe declares, is only a mention.
	return w.patches[path] || isLitter(name.name) || isPatchName(path) && w.code.mentions(name)
}

func isPatchName(path string) bool {
	return strings.HasSuffix(path, ".patch") || strings.HasSuffix(path, ".diff")
}

// litter matches what Python, editors, version control and Spack's own tests keep beside a recipe.
var litter = []string{
	"__pycache__", "*.pyc", "*~", ".*.sw?", "#*#", ".#*", "*.orig", "*.rej", "*.bak", ".DS_Store", "._*", ".nfs*",
	".git", ".svn", ".hg", "detection_test.yaml",
}

func isLitter(name string) bool {
	return slices.ContainsFunc(litter, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name) // The patterns are well formed.
		return matched
	})
}

func (w *walker) addFile(path, label string, info fs.FileInfo) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return err
	}
	value := fields{hex.EncodeToString(h.Sum(nil))}
	value.flag("executable", info.Mode()&0o100 != 0)
	w.list = append(w.list, value.input(label))
	return nil
}
