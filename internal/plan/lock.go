package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/disk/limited"
	"rcache/internal/workspace"
	"rcache/spec"
)

// EnvironmentLock reads the lock of the environment, and touches no recipe.
// It returns nil without an environment or a lock.
func EnvironmentLock(w *workspace.Workspace) (*spec.Lock, error) {
	if w.Config.Environment == nil {
		return nil, nil
	}
	path := w.Config.Environment.Lock
	lock, err := ReadLock(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return lock, err
	}
	if target, err := os.Readlink(path); err == nil {
		return nil, fmt.Errorf("%s is a link to %s, which is not there; restore that, or remove the link", path, target)
	}
	return nil, nil
}

// ReadLock reads a spack.lock, given as a file or as the folder of an environment.
func ReadLock(path string) (*spec.Lock, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "spack.lock")
	}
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

// ReadRoots returns the roots of some locks. One that has none is an error.
func ReadRoots(paths []string) ([]*spec.Node, error) {
	var roots []*spec.Node
	for _, path := range paths {
		lock, err := ReadLock(path)
		if err != nil {
			return nil, err
		}
		if len(lock.Roots) == 0 {
			return nil, fmt.Errorf("%s locks no package", path)
		}
		roots = append(roots, lock.Nodes()...)
	}
	return roots, nil
}

// EncodeLock returns a spack.lock. It is indented, so that version control can show what changed.
func EncodeLock(lock *spec.Lock) ([]byte, error) {
	data, err := json.MarshalIndent(lock, "", " ")
	return append(data, '\n'), err
}

// WriteLock replaces a spack.lock in one step.
func WriteLock(path string, lock *spec.Lock) error {
	data, err := EncodeLock(lock)
	if err != nil {
		return err
	}
	return disk.WriteFile(path, data)
}

// A rootKey tells apart the requests of a lock.
type rootKey struct{ from, group, spec, namespace string }

// keyOf returns the key of a request in a lock that answers it with n.
func keyOf(root spec.Root, n *spec.Node) rootKey {
	asked := root.Spec
	if n.LegacyCompiler() != nil {
		// It was locked when options after a compiler were the package's.
		if legacy, err := spec.Legacy.Parse(asked.String()); err == nil {
			asked = legacy
		}
	}
	return rootKey{root.From, root.Group, asked.String(), n.Namespace}
}

// rootHashes returns the hash that a lock, which may be nil, gives for each of its requests.
func rootHashes(lock *spec.Lock) map[rootKey]string {
	if lock == nil {
		return nil
	}
	hashes := make(map[rootKey]string, len(lock.Roots))
	for _, root := range lock.Roots {
		hashes[keyOf(root, root.Node)] = root.Node.Hash
	}
	return hashes
}

// findRoot returns the node that a lock gives for exactly this request, or nil.
func findRoot(lock *spec.Lock, want spec.Root) *spec.Node {
	for _, root := range lock.Roots {
		if root.Spec.Name != want.Spec.Name {
			continue
		}
		// The text of a request has no namespaces, so the node must show that it is from those.
		if want.Spec.Qualified() != want.Spec.String() && !root.Node.Satisfies(want.Spec) {
			continue
		}
		if keyOf(want, root.Node) == (rootKey{root.From, root.Group, root.Spec.String(), root.Node.Namespace}) {
			return root.Node
		}
	}
	return nil
}

// CheckLockCovers keeps a command from passing over what was added to spack.yaml after it was locked.
func CheckLockCovers(env *config.Environment, lock *spec.Lock) error {
	for _, want := range manifestRoots(env) {
		if findRoot(lock, want) == nil {
			return fmt.Errorf("%s has no root for %s; run `rcache resolve -e %s` first",
				env.Lock, want.Spec, filepath.Dir(env.Lock))
		}
	}
	if len(env.Included) > 0 && len(rootsFrom(lock, "")) == len(lock.Roots) {
		return fmt.Errorf("%s has nothing of include_concrete; run `rcache resolve -e %s` first",
			env.Lock, filepath.Dir(env.Lock))
	}
	return nil
}
