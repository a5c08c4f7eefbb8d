package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"rcache/spec"
)

// withIncluded returns an environment's lock with the roots of those under its include_concrete.
// What the lock has already taken from one stays until a refresh or a whole update.
func (p *planner) withIncluded(locked *spec.Lock) (*spec.Lock, error) {
	env := p.w.Config.Environment
	if env == nil || len(env.Included) == 0 {
		return locked, nil
	}
	if locked == nil {
		locked = &spec.Lock{}
	}
	whole := &spec.Lock{Roots: rootsFrom(locked, ""), PackageInputs: map[string]map[string]string{}}
	maps.Copy(whole.PackageInputs, locked.PackageInputs)
	rereads := p.Refresh || p.Update && len(p.UpdateOnly) == 0
	for _, folder := range env.Included {
		taken := rootsFrom(locked, folder)
		if len(taken) > 0 && !rereads {
			whole.Roots = append(whole.Roots, taken...)
			continue
		}
		included, err := ReadLock(folder)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !rereads && p.hasMovedIncludes(locked):
			return locked, nil
		case errors.Is(err, fs.ErrNotExist):
			const format = "include_concrete: %s has no spack.lock; run `rcache resolve -e %[1]s` first"
			return nil, fmt.Errorf(format, folder)
		case err != nil:
			return nil, fmt.Errorf("include_concrete: %w", err)
		}
		maps.Copy(whole.PackageInputs, included.PackageInputs)
		for _, root := range included.Roots {
			whole.Roots = append(whole.Roots, spec.Root{Spec: root.Spec, Node: root.Node, From: folder})
		}
	}
	// Reading it again makes one node of those that the locks have in common.
	data, err := whole.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return spec.ParseLock(data)
}

// hasMovedIncludes reports whether a lock took roots from a folder that spack.yaml does not
// name, as when both were carried to another machine without the environments that they include.
func (p *planner) hasMovedIncludes(locked *spec.Lock) bool {
	return slices.ContainsFunc(locked.Roots, func(root spec.Root) bool {
		return root.From != "" && !slices.Contains(p.w.Config.Environment.Included, root.From)
	})
}

// rootsFrom returns the roots that a lock took from a folder, or for "" its own.
func rootsFrom(lock *spec.Lock, folder string) []spec.Root {
	return slices.DeleteFunc(slices.Clone(lock.Roots), func(root spec.Root) bool { return root.From != folder })
}
