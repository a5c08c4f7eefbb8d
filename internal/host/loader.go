package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// LoaderFolders lists the folders that the dynamic loader searches last, whatever the environment.
func LoaderFolders() []string {
	return append(loaderConfig("/etc/ld.so.conf", 0), "/lib64", "/usr/lib64", "/lib", "/usr/lib")
}

// loaderConfig returns the folders that an ld.so.conf names, itself or through includes.
func loaderConfig(path string, depth int) []string {
	const maxDepth = 8
	var dirs []string
	text, _ := os.ReadFile(path) // the loader also goes without
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "include" || depth == maxDepth {
			dirs = append(dirs, slices.DeleteFunc(words, func(word string) bool { return !filepath.IsAbs(word) })...)
			continue
		}
		pattern := words[1]
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(path), pattern)
		}
		included, _ := filepath.Glob(pattern)
		for _, file := range included {
			dirs = append(dirs, loaderConfig(file, depth+1)...)
		}
	}
	return dirs
}
