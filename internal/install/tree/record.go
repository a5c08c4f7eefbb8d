package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/verify"
)

const (
	recordFile   = "install.json"
	pointerFile  = "pointer.json"
	membersFile  = "members"
	recordFormat = 1
)

// ErrChanged says that another process has uninstalled or replaced a package since it was looked up.
var ErrChanged = errors.New("another rcache has changed the install tree meanwhile")

// errBadRecord marks a record that cannot be understood, as a power cut can leave it.
var errBadRecord = errors.New("is damaged")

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

	Mapped    map[string]string `json:"mapped,omitempty"` // the local prefix of an external, by the builder's
	Unflushed unflushed         `json:"unflushed,omitzero"`

	root, folder string
	dir          string // where it was read
}

// readRecord returns nil unless the package in the root's folder of that name is whole.
func readRecord(root, folder string) (*record, error) {
	// Each of the three moves of a replacement can hide the record from one look.
	const looks = 4
	c := change{root, folder}
	for range looks {
		present, err := c.hasPrefix()
		if !present {
			return nil, err
		}
		r, err := c.loadRecord()
		if errors.Is(err, errBadRecord) {
			return nil, nil // an install mends that
		}
		if !disk.IsGone(err) {
			return r, err
		}
	}
	return nil, nil
}

// hasPrefix reports whether the package's prefix exists, and is not misled by a replacement in two steps.
func (c change) hasPrefix() (bool, error) {
	_, err := os.Stat(c.prefix())
	if !disk.IsGone(err) {
		return err == nil, err
	}
	if midway, _ := c.isMidway(); midway {
		if err := c.awaitPrefix(); err != nil {
			return false, err
		}
	}
	return disk.Resolves(c.prefix()), nil
}

// awaitPrefix waits for the process that is replacing the prefix, and puts the old one back if that was killed.
func (c change) awaitPrefix() error {
	const patience, pause = 200, 10 * time.Millisecond
	held, err := lockTree(context.Background(), c.root, func(string, ...any) {})
	if err == nil {
		held.Release()
		return nil
	}
	for range patience { // this user may only read the tree
		time.Sleep(pause)
		if midway, _ := c.isMidway(); !midway {
			return nil
		}
	}
	return fmt.Errorf("an install was stopped while it replaced %s; `rcache clean` puts that back: %w", c.prefix(), err)
}

// loadRecord reads the record that goes with the prefix, whether that exists or not.
func (c change) loadRecord() (*record, error) {
	r := &record{root: c.root, folder: c.folder, dir: c.record()}
	pending, err := c.awaitsRecord()
	if err != nil {
		return nil, err
	}
	if pending {
		r.dir = c.path(newRecord)
	}
	path := filepath.Join(r.dir, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, r) != nil || r.Format == 0 {
		return nil, fmt.Errorf("%s %w", path, errBadRecord)
	}
	if r.Format != recordFormat {
		const message = "%s has format %d, and this rcache reads format %d; upgrade rcache"
		return nil, fmt.Errorf(message, path, r.Format, recordFormat)
	}
	return r, nil
}

func (r *record) prefix() string { return filepath.Join(r.root, r.folder) }

// isSame reports whether two records are of one install. Either may be nil.
func (r *record) isSame(other *record) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Installed.Equal(other.Installed) && r.Archive == other.Archive
}

func (r *record) checkUnchanged() error {
	now, err := readRecord(r.root, r.folder)
	if err != nil {
		return err
	}
	if !r.isSame(now) || r.dir != now.dir {
		return fmt.Errorf("%s: %w", r.Ref, ErrChanged)
	}
	return nil
}

// blame returns [ErrChanged] in place of a failure to read a record's files that have moved since.
func (r *record) blame(err error) error {
	if err == nil {
		return nil
	}
	if changed := r.checkUnchanged(); errors.Is(changed, ErrChanged) {
		return changed
	}
	return err
}

func (r *record) pointer() ([]byte, error) {
	pointer, err := os.ReadFile(filepath.Join(r.dir, pointerFile))
	return pointer, r.blame(err)
}

// receipt checks no signature.
func (r *record) receipt() (*buildcache.Receipt, error) {
	pointer, err := r.pointer()
	if err != nil {
		return nil, err
	}
	manifest, err := buildcache.ClaimedManifest(pointer)
	if err != nil {
		path := filepath.Join(r.dir, pointerFile)
		return nil, fmt.Errorf("%s is damaged; `rcache verify --repair` installs the package again", path)
	}
	return &buildcache.Receipt{Manifest: *manifest, Dir: r.dir, Targets: r.Targets}, nil
}

// external returns what the prefix of an external became. r may be nil.
func (r *record) external(path string) string {
	if r == nil {
		return path
	}
	return cmp.Or(r.Mapped[path], path)
}

// save replaces the record's file in one step. The caller holds the tree's lock.
func (r *record) save(g Grant) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return g.WriteFile(filepath.Join(r.dir, recordFile), data)
}

// recordOfPull describes a package that has been unpacked. It takes over the marks of former, which may be nil.
func recordOfPull(pull *buildcache.Pull, explicit bool, former *record) *record {
	r := &record{
		Format:      recordFormat,
		Ref:         pull.Ref,
		Revision:    pull.Revision,
		InputDigest: pull.InputDigest,
		Archive:     pull.Blobs[buildcache.ArchiveBlob].Digest,
		Explicit:    explicit,
		Installed:   time.Now().UTC(),
		Targets:     pull.Targets,
		Mapped:      map[string]string{},
	}
	if former != nil {
		r.Explicit = explicit || former.Explicit
		maps.Copy(r.Mapped, former.Mapped)
	}
	for i, p := range pull.Prefixes {
		if p.Role != buildcache.ExternalPrefix {
			continue
		}
		delete(r.Mapped, p.Place())
		if pull.Targets[i] != p.Place() {
			r.Mapped[p.Place()] = pull.Targets[i]
		}
	}
	return r
}

// create fills the record's folder, which is new.
func (r *record) create(pull *buildcache.Pull, g Grant) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	files := map[string][]byte{recordFile: data, pointerFile: pull.Pointer}
	for role, stored := range pull.Stored {
		files[string(role)] = stored
	}
	if err := os.Mkdir(r.dir, 0o777); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(r.dir, name), content, 0o666); err != nil {
			return err
		}
	}
	return g.applyToTree(r.dir)
}
