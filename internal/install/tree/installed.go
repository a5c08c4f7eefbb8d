package tree

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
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

	record   *record // nil for an external, and in an upstream of Spack's
	borrower string  // the tree through which it was found, if it is in an upstream
}

// HasRecord reports whether rcache has installed the package, and so has its pointer and its receipt.
func (i Installed) HasRecord() bool { return i.record != nil }

// IsBorrowed reports whether the tree in which the package was looked up uses it in an upstream.
func (i Installed) IsBorrowed() bool { return i.borrower != "" }

// Root returns the tree in which the package was looked up, and so in which its dependencies are.
func (i Installed) Root() string { return cmp.Or(i.borrower, filepath.Dir(i.Prefix)) }

// IsBuiltBySpack reports whether the package came from a cache that Spack filled.
func (i Installed) IsBuiltBySpack() bool { return i.record.InputDigest == "" }

// Ref returns the package's name, version and hash.
func (i Installed) Ref() buildcache.Ref { return buildcache.RefOf(i.Node) }

// recordNames returns the names of a tree's records, in order, with those that are being moved.
func recordNames(root string) ([]string, error) {
	records := filepath.Join(root, recordsFolder)
	before, _ := os.Stat(records)
	names, err := disk.Names(records)
	if err != nil {
		return nil, err
	}
	changing, _ := disk.Names(filepath.Join(root, changeFolder)) // mostly there is no such folder
	names = append(names, changing...)
	after, _ := os.Stat(records)
	if before != nil && after != nil && !before.ModTime().Equal(after.ModTime()) {
		again, err := disk.Names(records) // the first listing may have missed one that was being replaced
		if err != nil {
			return nil, err
		}
		names = append(names, again...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !IsPackageFolder(name) })
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Find returns the packages under root that satisfy want, by name and version.
func Find(root string, want *spec.Spec) ([]Installed, error) {
	names, err := recordNames(root)
	if err != nil {
		return nil, err
	}
	shortHash := want.Hash[:min(len(want.Hash), 8)]
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, want.Name) || !strings.Contains(name, "-"+shortHash)
	})
	records, errs := parallel.Attempt(readersAtOnce(), names, func(name string) (*record, error) {
		return readRecord(root, name)
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	isUnwanted := func(r *record) bool { return r == nil || want.Name != "" && r.Name != want.Name }
	opened, err := openAll(slices.DeleteFunc(records, isUnwanted))
	if err != nil {
		return nil, err
	}
	var found []Installed
	for _, p := range opened {
		matches, err := p.Node.Matches(want)
		if err != nil {
			return nil, err
		}
		if matches {
			found = append(found, p)
		}
	}
	slices.SortStableFunc(found, byNameAndVersion)
	return found, nil
}

func readersAtOnce() int { return 2 * runtime.GOMAXPROCS(0) }

// openAll leaves out the packages that have just been uninstalled. Each record has its package's whole graph,
// so the largest are read first, and a package that was in one of those needs no reading.
func openAll(records []*record) ([]Installed, error) {
	sizes := map[*record]int64{}
	for _, r := range records {
		if info, err := os.Stat(r.graphFile()); err == nil {
			sizes[r] = info.Size()
		}
	}
	slices.SortStableFunc(records, func(a, b *record) int { return cmp.Compare(sizes[b], sizes[a]) })
	var known sync.Map // nodes by hash
	open := func(r *record) (Installed, error) {
		if node, isKnown := known.Load(r.Hash); isKnown && sizes[r] > 0 {
			return r.as(node.(*spec.Node)), nil
		}
		p, err := r.open()
		if p.Node != nil {
			for _, node := range spec.PostOrder(spec.AllTypes, p.Node) {
				known.LoadOrStore(node.Hash, node)
			}
		}
		return p, err
	}
	opened, errs := parallel.Attempt(readersAtOnce(), records, open)
	for i, r := range records {
		if errs[i] != nil {
			// Whether a damaged graph stops the command must not depend on which was read first.
			opened[i], errs[i] = open(r)
		}
	}
	opened = slices.DeleteFunc(opened, func(p Installed) bool { return p.Node == nil })
	slices.SortFunc(opened, func(a, b Installed) int { return cmp.Compare(a.Prefix, b.Prefix) })
	return opened, cmp.Or(errs...)
}

// Lookup returns a node's package, and false if the tree neither holds it nor uses it in an upstream.
func Lookup(root string, node *spec.Node) (Installed, bool, error) {
	folder := buildcache.RefOf(node).Folder()
	r, err := readRecord(root, folder)
	if r == nil && err == nil {
		return lookUpBorrowed(root, node)
	}
	if r == nil || r.Hash != node.Hash {
		return Installed{}, false, err
	}
	return r.as(node), true, nil
}

func (r *record) as(node *spec.Node) Installed {
	return Installed{Node: node, Prefix: r.prefix(), Explicit: r.Explicit, Time: r.Installed, record: r}
}

// open reads a package's graph. It gives no Node if the package has just been uninstalled.
func (r *record) open() (Installed, error) {
	node, err := r.graph()
	if err == nil {
		return r.as(node), nil
	}
	if !errors.Is(r.blame(err), ErrChanged) {
		return Installed{}, err
	}
	now, err := readRecord(r.root, r.folder)
	if now == nil {
		return Installed{}, err
	}
	return now.open()
}

func (r *record) graphFile() string { return filepath.Join(r.dir, string(buildcache.SpecBlob)) }

func (r *record) graph() (*spec.Node, error) {
	path := r.graphFile()
	var node spec.Node
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = buildcache.DecodeBlob(content)
	}
	if err == nil {
		err = node.UnmarshalJSON(content)
	}
	if err != nil {
		const message = "%s is damaged: %w; run `rcache verify --repair %s`, or remove %s"
		return nil, fmt.Errorf(message, path, err, r.root, r.prefix())
	}
	return &node, nil
}

// Pointer returns the manifest and the signatures that the package was installed by.
func (i Installed) Pointer() ([]byte, error) { return i.record.pointer() }

// Description returns what the package's recipe said of it, or "".
func (i Installed) Description() string {
	if !i.HasRecord() {
		return ""
	}
	pointer, _ := i.Pointer() // verify reports one that cannot be read
	if manifest, err := buildcache.ClaimedManifest(pointer); err == nil {
		return manifest.Description
	}
	return ""
}

// Receipt returns the package's manifest and blobs, and checks no signature.
func (i Installed) Receipt() (*buildcache.Receipt, error) { return i.record.receipt() }
