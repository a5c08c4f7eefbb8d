package install

import (
	"context"
	"fmt"
	"path/filepath"

	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

// Verify checks the packages under root that match the specs in args, or all, and all
// that they need. With repair it installs again, from the caches, those that fail.
func Verify(
	ctx context.Context, w *workspace.Workspace, root string, args []string, repair bool,
) ([]tree.Finding, error) {
	specs, err := w.Config.ParseSpecs(args)
	if err != nil {
		return nil, err
	}
	root, err = filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if root != w.Config.Root {
		// The tree's own rcache.yaml has a say.
		options := w.Options
		options.Root = root
		w, err = workspace.Open(ctx, options)
		if err != nil {
			return nil, err
		}
		defer w.Progress().Close()
	}
	if !tree.IsTree(root) {
		return nil, fmt.Errorf("%s is not an install tree: nothing was ever installed there", root)
	}
	verifier := tree.Verifier{Installer: newInstaller(ctx, w)}
	verifier.Trust, err = w.InstalledCheck()
	if err != nil {
		return nil, err
	}
	verifier.Caches, err = w.Caches()
	if err != nil {
		return nil, err
	}
	if repair {
		return verifier.Repair(ctx, specs)
	}
	return verifier.Verify(ctx, specs)
}
