// Package builtin holds the recipe repository that is embedded in rcache: base classes for the
// common build systems, and the compilers and run-time libraries that every graph needs.
package builtin

import (
	"embed"
	"io/fs"
)

//go:embed all:repo
var files embed.FS

// FS returns the repository, with repo.yaml at its root.
func FS() fs.FS {
	repo, _ := fs.Sub(files, "repo") // fails only for a malformed name
	return repo
}
