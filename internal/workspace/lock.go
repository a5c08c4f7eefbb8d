package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/disk"
	"rcache/internal/disk/limited"
	"rcache/spec"
)

// Lock reads the lock of the environment, and touches no recipe. It returns nil
// without an environment or a lock.
func (w *Workspace) Lock() (*spec.Lock, error) {
	if w.Config.Environment == nil {
		return nil, nil
	}
	lock, err := ReadLock(w.Config.Environment.Lock)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lock, err
}

// ReadLock reads a spack.lock.
func ReadLock(path string) (*spec.Lock, error) {
	data, err := limited.ReadFile(path, limited.Lock)
	if err != nil {
		return nil, err
	}
	lock, err := spec.ParseLock(data)
	if err != nil && filepath.Base(path) != "spack.lock" {
		return nil, fmt.Errorf("%s is not a spack.lock: %w", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; restore it, or remove it to resolve afresh", path, err)
	}
	return lock, nil
}

// WriteLock replaces a spack.lock in one step. It is indented, so that version control can show what changed.
func WriteLock(path string, lock *spec.Lock) error {
	data, err := json.MarshalIndent(lock, "", " ")
	if err != nil {
		return err
	}
	return disk.WriteFile(path, append(data, '\n'))
}

// sameRoots reports whether two locks give the same nodes for the same requests, in any order.
func sameRoots(old, current *spec.Lock) bool {
	return old != nil && len(old.Roots) == len(current.Roots) && !slices.ContainsFunc(current.Roots, func(root spec.Root) bool {
		known := findRoot(old, root)
		return known == nil || known.Hash != root.Node.Hash
	})
}

// findRoot returns the node that a lock gives for exactly this request, or nil.
func findRoot(lock *spec.Lock, want spec.Root) *spec.Node {
	for _, root := range lock.Roots {
		if root.From != want.From || root.Group != want.Group || root.Spec.Name != want.Spec.Name {
			continue
		}
		asked := want.Spec
		if root.Node.LegacyCompiler() != nil { // it was locked when options after a compiler were the package's
			asked, _ = spec.Legacy.Parse(asked.String())
		}
		if root.Spec.String() == asked.String() {
			return root.Node
		}
	}
	return nil
}
