package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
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

	Mapped map[string]string `json:"mapped,omitempty"` // the local prefix of an external, by the builder's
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

// external returns what the prefix of an external became. r may be nil.
func (r *record) external(path string) string {
	if r == nil {
		return path
	}
	return cmp.Or(r.Mapped[path], path)
}

// write replaces the record in dir in one step.
func (r *record) write(dir string, g Grant) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return g.WriteFile(filepath.Join(dir, recordFile), data)
}

// writeRecord fills a new record folder.
func writeRecord(dir string, pull *buildcache.Pull, explicit bool, g Grant) error {
	errs := []error{os.Mkdir(dir, 0o777), os.WriteFile(filepath.Join(dir, pointerFile), pull.Pointer, 0o666)}
	for role, stored := range pull.Stored {
		errs = append(errs, os.WriteFile(filepath.Join(dir, string(role)), stored, 0o666))
	}
	r := record{
		Format: recordFormat, Ref: pull.Ref, Revision: pull.Revision, InputDigest: pull.InputDigest,
		Archive: pull.Blobs[buildcache.ArchiveBlob].Digest, Explicit: explicit, Installed: time.Now().UTC(), Targets: pull.Targets,
		Mapped: map[string]string{},
	}
	for i, p := range pull.Prefixes {
		if p.Role == buildcache.ExternalPrefix && pull.Targets[i] != p.Path {
			r.Mapped[p.Path] = pull.Targets[i]
		}
	}
	data, err := json.Marshal(r)
	return cmp.Or(append(errs, err, os.WriteFile(filepath.Join(dir, recordFile), data, 0o666), g.applyToTree(dir))...)
}
