package tree

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/parallel"
)

// An inventory is all that a tree holds. Unlike [Find], which passes over what is
// not whole, it is complete enough to tell that nothing needs a package.
type inventory struct {
	packages []Installed
	vanished []Installed // whose record is there, and whose prefix is not
	unknown  []string    // folders that look like a prefix and have no record
}

func takeInventory(root string) (*inventory, error) {
	names, err := recordNames(root)
	if err != nil {
		return nil, err
	}
	found, errs := parallel.Attempt(readersAtOnce(), names, func(name string) (Installed, error) {
		return Steadily(change{root, name}.inspect)
	})
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("nothing was removed, as it is not known what is needed: %w", err)
	}
	entries, err := os.ReadDir(root)
	if err != nil && !disk.IsGone(err) {
		return nil, fmt.Errorf("nothing was removed, as it is not known what is installed: %w", err)
	}
	all := &inventory{}
	inRoot := map[string]bool{}
	for _, entry := range entries {
		inRoot[entry.Name()] = true
		_, recorded := slices.BinarySearch(names, entry.Name())
		if !recorded && entry.IsDir() && looksInstalled(entry.Name()) {
			all.unknown = append(all.unknown, filepath.Join(root, entry.Name()))
		}
	}
	for _, p := range found {
		switch {
		case p.Node == nil:
		case inRoot[p.record.folder]:
			all.packages = append(all.packages, p)
		default:
			all.vanished = append(all.vanished, p)
		}
	}
	slices.SortStableFunc(all.packages, byNameAndVersion)
	return all, nil
}

// looksInstalled is stricter than IsPackageFolder, which a user's "intel-oneapi-compiler" would pass.
func looksInstalled(name string) bool {
	const digits = "0123456789"
	words := strings.Split(name, "-")
	hasVersion := slices.ContainsFunc(words[1:], func(word string) bool { return strings.IndexAny(word, digits) == 0 })
	return IsPackageFolder(name) && (hasVersion || strings.ContainsAny(words[len(words)-1], digits))
}

// inspect reads a package's record and graph. It gives no Node only if the prefix is gone too.
func (c change) inspect() (Installed, error) {
	whole, err := readRecord(c.root, c.folder)
	if err != nil {
		return Installed{}, err
	}
	if whole != nil && whole.Folder() == c.folder {
		return whole.open()
	}
	occupied, err := disk.Present(c.prefix())
	if err != nil {
		return Installed{}, err
	}
	if occupied {
		if now, _ := readRecord(c.root, c.folder); !now.isSame(whole) {
			return Installed{}, ErrChanged
		}
		const message = "%s or its record %s is damaged; run `rcache verify --repair %s`, or remove both"
		return Installed{}, fmt.Errorf(message, c.prefix(), c.record(), c.root)
	}
	r, err := c.loadRecord()
	if err != nil {
		return Installed{}, nil //nolint:nilerr // nothing that could run is left of it
	}
	node, _ := r.graph()
	return r.as(node), nil
}

// checkAllKnown fails if a folder may be a package whose needs nothing tells.
func (all *inventory) checkAllKnown() error {
	unknown := slices.DeleteFunc(slices.Clone(all.unknown), func(prefix string) bool {
		r, _ := readRecord(filepath.Dir(prefix), filepath.Base(prefix))
		return r != nil || !disk.Exists(prefix) // a dry run takes no lock, so it may have come or gone just now
	})
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was removed, as these look like packages but have no record of what they need; "+
		"install them again, or move them away:\n  %s", strings.Join(unknown, "\n  "))
}

func byNameAndVersion(a, b Installed) int {
	return cmp.Or(cmp.Compare(a.Node.Name, b.Node.Name), a.Node.Version.Compare(b.Node.Version))
}
