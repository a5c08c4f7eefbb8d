package spackstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/buildcache/spackdb"
	"rcache/internal/disk"
	"rcache/spec"
)

// A Contents is what a tree held when it was read.
type Contents struct {
	store *Store
	db    *spackdb.DB
}

// Exists reports whether Spack has made the tree.
func (s *Store) Exists() bool { return hasDatabase(s.Root) }

// Read fails for a folder that is not one of Spack's trees.
func (s *Store) Read() (*Contents, error) {
	if !s.Exists() {
		return nil, fmt.Errorf("%s is no Spack install tree, as it has no %s; "+
			"`spack config get config` shows the tree as install_tree:root", s.Root, indexFile)
	}
	db, err := s.read()
	return &Contents{s, db}, err
}

// Matching returns the installed packages that satisfy any of specs, or all if there are none.
func (c *Contents) Matching(specs []*spec.Spec) ([]*spec.Node, error) {
	var nodes []*spec.Node
	for _, hash := range slices.Sorted(maps.Keys(c.db.Records)) {
		r := c.db.Records[hash]
		if !r.Installed {
			continue
		}
		name := r.Name()
		mayMatch := func(s *spec.Spec) bool {
			return (s.Name == "" || s.Name == name) && strings.HasPrefix(hash, s.Hash)
		}
		if len(specs) > 0 && !slices.ContainsFunc(specs, mayMatch) {
			continue
		}
		n, err := c.node(hash)
		if err != nil {
			return nil, fmt.Errorf("%s: %s/%.7s: %w", c.store.path(indexFile), name, hash, err)
		}
		if n.External == nil && (len(specs) == 0 || slices.ContainsFunc(specs, n.Satisfies)) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

// Select is Matching that fails unless each spec has a match.
func (c *Contents) Select(specs []*spec.Spec) ([]*spec.Node, error) {
	nodes, err := c.Matching(specs)
	if err != nil {
		return nil, err
	}
	for _, want := range specs {
		if !slices.ContainsFunc(nodes, func(n *spec.Node) bool { return n.Satisfies(want) }) {
			const message = "Spack has installed no %s in %s; externals do not count"
			return nil, fmt.Errorf(message, want, unpadded(c.store.Root)) //nolint:staticcheck // a name
		}
	}
	return nodes, nil
}

// node asks the prefix when the database lacks a part of the graph, as it does below an upstream tree.
func (c *Contents) node(hash string) (*spec.Node, error) {
	n, err := c.db.Node(hash)
	if err == nil {
		return n, nil
	}
	dir, _ := c.locate(hash)
	if n := readSpec(os.ReadFile(filepath.Join(dir, specFile))); n != nil && n.Hash == hash {
		return n, nil
	}
	return nil, err
}

// readSpec returns nil for a file that could not be read or is no spec.
func readSpec(data []byte, err error) *spec.Node {
	var n spec.Node
	if err != nil || json.Unmarshal(data, &n) != nil {
		return nil
	}
	return &n
}

// locate returns where a package is, or "", and the root that it was installed under.
// That is another if the tree has been copied, or is mounted or linked elsewhere.
func (c *Contents) locate(hash string) (dir, builtRoot string) {
	r := c.db.Records[hash]
	if r == nil || !r.Installed {
		return "", ""
	}
	for i, char := range r.Path {
		if char == '/' && disk.Exists(filepath.Join(c.store.Root, r.Path[i:], specFile)) {
			return filepath.Join(c.store.Root, r.Path[i:]), r.Path[:i]
		}
	}
	return "", ""
}

// Prefix returns where a package is, or "".
func (c *Contents) Prefix(n *spec.Node) string {
	dir, _ := c.locate(n.Hash)
	return dir
}

// Package describes an installed package for a push. It reports false for any other.
func (c *Contents) Package(n *spec.Node) (buildcache.Package, bool) {
	dir, root := c.locate(n.Hash)
	prefixes := buildcache.PrefixesOf(n, func(dep *spec.Node) string {
		if r := c.db.Records[dep.Hash]; r != nil {
			return r.Path
		}
		return ""
	})
	prefixes = append(prefixes, buildcache.Prefix{Role: buildcache.RootPrefix, Path: root})
	if short := unpadded(root); short != root {
		// The launcher lies outside the padding. Naming it makes sure that every script that starts it is rewritten.
		prefixes = append(prefixes, buildcache.Prefix{Role: buildcache.VendorPrefix, Path: short + "/bin/sbang"})
	}
	return buildcache.Package{Dir: dir, Node: n, Prefixes: buildcache.Mappable(prefixes)}, dir != ""
}

// Hold keeps Spack from changing or removing the packages until release is called.
// It writes nothing, so it works in a tree that is another user's.
func (s *Store) Hold(ctx context.Context, nodes []*spec.Node) (release func(), err error) {
	file, err := os.Open(s.path(prefixLock))
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil // Spack has never locked anything here
	}
	if err != nil {
		return nil, err
	}
	release = func() { _ = file.Close() }
	err = s.wait(ctx, func() (string, error) {
		return lockFile{file}.tryPrefixes(nodes, func(*spec.Node) int16 { return unix.F_RDLCK })
	})
	if err != nil {
		release()
	}
	return release, err
}
