package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/spec"
)

// An Installed is a package in a tree.
type Installed struct {
	Node     *spec.Node
	Prefix   string
	Explicit bool // asked for, not pulled in by another
	Time     time.Time

	record *record
}

// Ref returns the package's name, version and hash.
func (i Installed) Ref() buildcache.Ref { return buildcache.RefOf(i.Node) }

// recordNames returns the names of a tree's record folders.
func recordNames(root string) ([]string, error) {
	folders, err := os.ReadDir(filepath.Join(root, recordsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, folder := range folders {
		if !folder.Type().IsRegular() { // such as a file manager's
			names = append(names, folder.Name())
		}
	}
	return names, nil
}

// Find returns the packages under root that satisfy want, by name and version.
func Find(root string, want *spec.Spec) ([]Installed, error) {
	names, err := recordNames(root)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, want.Name) || !strings.Contains(name, "-"+want.Hash[:min(len(want.Hash), 8)])
	})
	found, errs := parallel.Attempt(2*runtime.GOMAXPROCS(0), names, func(name string) (Installed, error) {
		r, err := readRecord(root, name)
		if r == nil || want.Name != "" && r.Name != want.Name {
			return Installed{}, err
		}
		return r.open(root, name)
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(i Installed) bool { return i.Node == nil || !i.Node.Satisfies(want) })
	slices.SortStableFunc(found, func(a, b Installed) int {
		return cmp.Or(cmp.Compare(a.Node.Name, b.Node.Name), a.Node.Version.Compare(b.Node.Version))
	})
	return found, nil
}

// Lookup returns a node's package, and false if it is not installed.
func Lookup(root string, node *spec.Node) (Installed, bool, error) {
	folder := buildcache.RefOf(node).Folder()
	r, err := readRecord(root, folder)
	if r == nil || r.Hash != node.Hash {
		return Installed{}, false, err
	}
	return Installed{Node: node, Prefix: filepath.Join(root, folder), Explicit: r.Explicit, Time: r.Installed, record: r}, true, nil
}

// open reads a package's graph. It gives no Node if the package has just been uninstalled.
func (r *record) open(root, folder string) (Installed, error) {
	path := filepath.Join(root, recordsFolder, folder, string(buildcache.SpecBlob))
	prefix := filepath.Join(root, folder)
	var node spec.Node
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !disk.Exists(prefix) {
		return Installed{}, nil
	}
	if err == nil {
		content, err = buildcache.DecodeBlob(content)
	}
	if err == nil {
		err = node.UnmarshalJSON(content)
	}
	if err != nil {
		return Installed{}, fmt.Errorf("%s is damaged: %w; run `rcache verify --repair %s`, or remove %s", path, err, root, prefix)
	}
	return Installed{Node: &node, Prefix: prefix, Explicit: r.Explicit, Time: r.Installed, record: r}, nil
}

// Pointer returns the manifest and the signatures that the package was installed by.
func (i Installed) Pointer() ([]byte, error) {
	return os.ReadFile(i.layout().pointerPath(i.Ref()))
}

func (i Installed) layout() Layout { return Layout{Root: filepath.Dir(i.Prefix)} }

// Receipt returns the package's manifest and blobs, and checks no signature.
func (i Installed) Receipt() (*buildcache.Receipt, error) {
	pointer, err := i.Pointer()
	if err != nil {
		return nil, err
	}
	manifest, err := buildcache.ClaimedManifest(pointer)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; `rcache verify --repair` installs the package again", i.layout().pointerPath(i.Ref()))
	}
	return &buildcache.Receipt{Manifest: *manifest, Dir: i.layout().path(recordsFolder, i.Ref()), Targets: i.record.Targets}, nil
}
