package repo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/recipe/pkgapi"
)

const (
	builtinNamespace = "builtin"
	// The Python packages under which the two layouts are imported.
	legacyRoot  = "spack.pkg."
	currentRoot = "spack_repo."
	// embeddedRoot reaches rcache's own recipes even where a builtin repository has the same names.
	embeddedRoot = currentRoot + "_rcache"
	// maxSource is a little more than the parser accepts, so that it is the one to refuse.
	maxSource = 4<<20 + 1
)

// Provided reports whether rcache supplies a package itself, whatever the repositories hold.
func Provided(name string) bool {
	return name == "compiler-wrapper" || name == "gcc-runtime" || name == "glibc"
}

// modules maps Python's module names onto the repositories of a stack, the embedded one last.
type modules []*Repository

// find returns the repository that has "name" or "namespace.name", or nil, and the bare name.
func (m modules) find(qualified string) (*Repository, string) {
	dot := strings.LastIndexByte(qualified, '.')
	namespace, name := qualified[:max(dot, 0)], qualified[dot+1:]
	if Provided(qualified) {
		return m[len(m)-1], name
	}
	for _, r := range m {
		if (namespace == "" || namespace == r.Namespace) && r.has(name) {
			return r, name
		}
	}
	return nil, name
}

func (m modules) Locate(qualified string) (string, error) {
	r, name := m.find(qualified)
	if r == nil {
		return "", fmt.Errorf("%w for %s", recipe.ErrNotFound, qualified)
	}
	return r.recipeModule(name), nil
}

func (m modules) LocateCurrent(name string) string {
	for _, r := range m {
		if !r.legacy && r.has(name) {
			return r.recipeModule(name)
		}
	}
	return ""
}

func dotted(file string) string { return strings.ReplaceAll(strings.TrimSuffix(file, ".py"), "/", ".") }

func (r *Repository) recipeModule(name string) string {
	if r.embedded {
		return embeddedRoot + "." + dotted(r.recipePath(name))
	}
	if !r.legacy {
		return currentRoot + r.Namespace + "." + dotted(r.recipePath(name))
	}
	// Other recipes import it with underscores, unless that is the name of another package.
	if identifier := strings.ReplaceAll(name, "-", "_"); !r.has(identifier) {
		name = identifier
	}
	return legacyRoot + r.Namespace + "." + name
}

func (m modules) Module(name string) (*pkgapi.Module, error) {
	if rest, ok := below(name, embeddedRoot); ok {
		return m[len(m)-1].module(rest)
	}
	for _, r := range m {
		var module *pkgapi.Module
		var err error
		if rest, ok := below(name, legacyRoot+r.Namespace); ok && rest != "" {
			module, err = r.legacyModule(rest)
		} else if rest, ok := below(name, currentRoot+r.Namespace); ok && !r.legacy {
			module, err = r.module(rest)
		}
		if module != nil || err != nil {
			return module, err
		}
	}
	// What is left may be one of the packages that lead to a namespace.
	if slices.ContainsFunc(m, func(r *Repository) bool {
		_, legacy := below(legacyRoot+r.Namespace, name)
		_, current := below(currentRoot+r.Namespace, name)
		return legacy || current
	}) {
		return &pkgapi.Module{IsFolder: true}, nil
	}
	return nil, nil
}

// below returns what follows parent in a dotted name.
func below(name, parent string) (string, bool) {
	if name == parent {
		return "", true
	}
	return strings.CutPrefix(name, parent+".")
}

// legacyModule answers for spack.pkg.NAMESPACE.NAME, in a repository of either layout.
func (r *Repository) legacyModule(identifier string) (*pkgapi.Module, error) {
	name := identifier
	if !r.has(name) {
		name = strings.ReplaceAll(strings.TrimPrefix(identifier, "_"), "_", "-")
	}
	if !r.has(name) && r.legacy && strings.Count(identifier, "_") > 1 {
		// The name may mix dashes and underscores.
		for _, other := range r.Names() {
			if strings.ReplaceAll(other, "-", "_") == identifier {
				name = other
			}
		}
	}
	switch {
	case !r.has(name):
		return nil, nil
	case !r.legacy:
		return &pkgapi.Module{AliasOf: r.recipeModule(name)}, nil
	}
	return r.read(r.recipePath(name), name)
}

// module answers for a dotted path within an API v2 repository.
func (r *Repository) module(rest string) (*pkgapi.Module, error) {
	file := path.Clean(strings.ReplaceAll(rest, ".", "/"))
	if parent, folder := path.Split(strings.TrimSuffix(file, "/package")); path.Clean(parent) == r.packages {
		name := r.nameOf(folder)
		switch {
		case !r.has(name):
		case strings.HasSuffix(file, folder+"/package"):
			return r.read(file+".py", name)
		default:
			return &pkgapi.Module{IsFolder: true}, nil
		}
	}
	if module, err := r.read(file+".py", ""); module != nil || err != nil {
		return module, err
	}
	if info, err := fs.Stat(r.files, file); err != nil || !info.IsDir() {
		return nil, nil //nolint:nilerr // What cannot be seen cannot be imported.
	}
	module, err := r.read(path.Join(file, "__init__.py"), "")
	if module == nil {
		module = &pkgapi.Module{}
	}
	module.IsFolder = true
	return module, err
}

// read returns a source file as a module, or nil if it is absent. pkg is set for a recipe.
func (r *Repository) read(file, pkg string) (*pkgapi.Module, error) {
	module := &pkgapi.Module{
		Path: filepath.Join(r.Dir, file), Embedded: r.embedded,
		Namespace: r.Namespace, Package: pkg, Dialect: r.dialect(),
	}
	known := r.stamp(pkg)
	if pkg == "" {
		known = stampOf(fs.Stat(r.files, file))
	}
	if !known.Exists {
		return nil, nil
	}
	f, err := r.files.Open(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", module.Path, errors.Unwrap(err))
	}
	defer f.Close()
	content := bytes.NewBuffer(make([]byte, 0, min(known.Size, maxSource)+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(f, maxSource))
	module.Content = content.Bytes()
	return module, err
}
