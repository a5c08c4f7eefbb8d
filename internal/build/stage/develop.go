package stage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"rcache/internal/disk"
	"rcache/spec"
)

// A user's folder is patched once. This file in it says how far that has come, and Spack leaves it too, empty.
const (
	patchedMarker = ".spack_patched"
	// methodIsDue is its content while the recipe's patch method is yet to run.
	methodIsDue = "directives\n"
)

// SourceOf returns the folder in which a node is built: the user's, or else that in its stage.
func SourceOf(node *spec.Node, dir string) string {
	if folder := node.DevPath(); folder != "" {
		return folder
	}
	return filepath.Join(dir, SourceDir)
}

// CheckDevPath fails for a node whose dev_path is no folder.
func CheckDevPath(node *spec.Node) error {
	folder := node.DevPath()
	if folder == "" {
		return nil
	}
	if !filepath.IsAbs(folder) {
		return fmt.Errorf("its dev_path %s must be absolute, as it is a part of its hash", folder)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("its dev_path %s is no folder; put its source there", folder)
	}
	return nil
}

// prepareDeveloped places the resources and applies the patch directives in the user's folder, unless it has them.
func prepareDeveloped(ctx context.Context, a assembly, needs Needs) error {
	marker := filepath.Join(a.tree, patchedMarker)
	if disk.Exists(marker) || len(needs.Resources)+len(needs.Patches) == 0 {
		return nil
	}
	if err := a.complete(ctx, needs); err != nil {
		return fmt.Errorf("%w\n  If your folder has the recipe's patches already, create %s", err, marker)
	}
	return disk.WriteFile(marker, []byte(methodIsDue))
}

// IsPatched reports whether a recipe's patch method has been run in a folder.
func IsPatched(source string) bool {
	content, err := os.ReadFile(filepath.Join(source, patchedMarker))
	return err == nil && string(content) != methodIsDue
}

// NotePatched says in a folder that it has the patch directives, and whether the patch method has run too.
func NotePatched(source string, withMethod bool) error {
	content := methodIsDue
	if withMethod {
		content = ""
	}
	return disk.WriteFile(filepath.Join(source, patchedMarker), []byte(content))
}
