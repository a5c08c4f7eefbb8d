package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/spec"
	"rcache/verify"
)

const (
	recordFile   = "install.json"
	pointerFile  = "pointer.json"
	recordFormat = 1
)

// A record says what is in a prefix.
type record struct {
	Format int `json:"format"`
	buildcache.Ref
	Revision    int           `json:"revision"`
	InputDigest string        `json:"input_digest"`
	Archive     verify.Digest `json:"archive"`
	Explicit    bool          `json:"explicit"`
	Installed   time.Time     `json:"installed"`
	Targets     []string      `json:"targets"`
}

// readRecord returns nil unless the package in the root's folder of that name is whole.
func readRecord(root, folder string) (*record, error) {
	path := filepath.Join(root, recordsFolder, folder, recordFile)
	data, err := os.ReadFile(path)
	if err == nil {
		_, err = os.Stat(filepath.Join(root, folder))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var r record
	if json.Unmarshal(data, &r) != nil {
		return nil, nil //nolint:nilerr // a power cut can leave it empty, and an install mends that
	}
	if r.Format != recordFormat {
		return nil, fmt.Errorf("%s has format %d, and this rcache reads format %d; upgrade rcache", path, r.Format, recordFormat)
	}
	return &r, nil
}

// holds reports whether the installed package is the entry, or a later revision of it.
func (r *record) holds(e *buildcache.Entry) bool {
	return r != nil && e.Withdrawn == "" && r.InputDigest == e.InputDigest &&
		(r.Revision > e.Revision || r.Archive == e.Blobs[buildcache.ArchiveBlob].Digest)
}

// write replaces the record in dir in one step.
func (r *record) write(dir string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, recordFile)
	if err := os.WriteFile(path+".new", data, 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// writeRecord fills a new record folder.
func writeRecord(dir string, pull *buildcache.Pull, explicit bool) error {
	errs := []error{os.Mkdir(dir, 0o777), os.WriteFile(filepath.Join(dir, pointerFile), pull.Pointer, 0o666)}
	for role, stored := range pull.Stored {
		errs = append(errs, os.WriteFile(filepath.Join(dir, string(role)), stored, 0o666))
	}
	r := record{
		Format: recordFormat, Ref: pull.Ref, Revision: pull.Revision, InputDigest: pull.InputDigest,
		Archive: pull.Blobs[buildcache.ArchiveBlob].Digest, Explicit: explicit, Installed: time.Now().UTC(), Targets: pull.Targets,
	}
	return cmp.Or(append(errs, r.write(dir))...)
}

// An Installed is a package in a tree.
type Installed struct {
	Node   *spec.Node
	Prefix string
}

// Find returns the packages under root that satisfy want.
func Find(root string, want *spec.Spec) ([]Installed, error) {
	folders, err := os.ReadDir(filepath.Join(root, recordsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Installed
	for _, folder := range folders {
		if !strings.HasPrefix(folder.Name(), want.Name) {
			continue
		}
		r, err := readRecord(root, folder.Name())
		if err != nil {
			return nil, err
		}
		if r == nil || want.Name != "" && r.Name != want.Name || !strings.HasPrefix(r.Hash, want.Hash) {
			continue
		}
		node, err := readNode(filepath.Join(root, recordsFolder, folder.Name(), string(buildcache.SpecBlob)))
		if err != nil {
			return nil, err
		}
		if node.Satisfies(want) {
			found = append(found, Installed{node, filepath.Join(root, folder.Name())})
		}
	}
	return found, nil
}

func readNode(path string) (*spec.Node, error) {
	stored, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var node spec.Node
	content, err := buildcache.DecodeBlob(stored)
	if err == nil {
		err = json.Unmarshal(content, &node)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; remove its folder and install the package again", path, err)
	}
	return &node, nil
}
