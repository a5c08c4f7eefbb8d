// Package spackstore reads and fills an install tree that belongs to Spack. It
// takes Spack's locks and keeps its database, so that both can work there at once.
package spackstore

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rcache/buildcache/spackdb"
	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/progress"
)

// The files that Spack keeps in a tree, and in each prefix.
const (
	databaseFolder = ".spack-db"
	indexFile      = databaseFolder + "/index.json"
	verifierFile   = databaseFolder + "/index_verifier"
	databaseLock   = databaseFolder + "/lock"
	prefixLock     = databaseFolder + "/prefix_lock"

	metadataFolder = ".spack"
	specFile       = metadataFolder + "/spec.json"
	manifestFile   = metadataFolder + "/install_manifest.json"
	timesName      = "install_times.json"
)

// placeholder is the folder name that Spack repeats to pad a root.
const placeholder = "__spack_path_placeholder__"

// A Store is one of Spack's install trees. It is not safe for concurrent use.
type Store struct {
	Root string // with its padding

	layout   config.SpackLayout
	progress *progress.Reporter

	// An install reads the database several times, and a site's has tens of megabytes.
	lastRead []byte
	parsed   *spackdb.DB
}

// Open finds the tree at dir, which may be its root with or without padding.
// Where there is none yet, the configuration says how it would be padded.
func Open(dir string, c *config.Config, reporter *progress.Reporter) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{Root: dir, layout: c.SpackLayout, progress: reporter}
	if unpadded(dir) != dir {
		return s, nil
	}
	s.Root = tree.PadWith(dir, "/"+placeholder, c.PaddedLength)
	switch roots := rootsBelow(dir); {
	case hasDatabase(s.Root):
	case len(roots) == 1:
		s.Root = roots[0]
	case len(roots) > 1:
		const message = "%s holds %d Spack trees with different padding; name one of them:\n  %s"
		return nil, fmt.Errorf(message, dir, len(roots), strings.Join(roots, "\n  "))
	case hasDatabase(filepath.Join(dir, "opt/spack")):
		return nil, fmt.Errorf("%s is Spack itself; its install tree is %s", dir, filepath.Join(dir, "opt/spack"))
	}
	return s, nil
}

func hasDatabase(root string) bool { return disk.Exists(filepath.Join(root, indexFile)) }

// isPadding knows that the last folder is cut short, or has a "_" for a final slash.
func isPadding(name string) bool {
	longest := placeholder + "_"
	return strings.HasPrefix(longest, name)
}

func rootsBelow(dir string) (roots []string) {
	if hasDatabase(dir) {
		roots = append(roots, dir)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && isPadding(entry.Name()) {
			roots = append(roots, rootsBelow(filepath.Join(dir, entry.Name()))...)
		}
	}
	return roots
}

func unpadded(root string) string {
	for isPadding(filepath.Base(root)) {
		root = filepath.Dir(root)
	}
	return root
}

func (s *Store) path(name string) string { return filepath.Join(s.Root, name) }

// read needs no lock, since every writer replaces the file in one step.
func (s *Store) read() (*spackdb.DB, error) {
	data, err := os.ReadFile(s.path(indexFile))
	if errors.Is(err, fs.ErrNotExist) {
		return spackdb.New(), nil
	}
	if err != nil {
		return nil, err
	}
	if s.parsed != nil && bytes.Equal(data, s.lastRead) {
		return s.parsed, nil
	}
	db, err := spackdb.Parse(data)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("%w; `spack reindex` rebuilds it", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path(indexFile), err)
	}
	s.lastRead, s.parsed = data, db
	return db, nil
}

// write replaces the database. The caller holds its lock.
func (s *Store) write(db *spackdb.DB, grant tree.Grant) error {
	data, err := db.MarshalStore()
	if err != nil {
		return err
	}
	// A running Spack rereads the database only if the verifier has changed. That
	// goes first, so that no kill leaves a new database behind an old verifier.
	if err := grant.WriteFile(s.path(verifierFile), []byte(rand.Text())); err != nil {
		return err
	}
	return grant.WriteFile(s.path(indexFile), data)
}
