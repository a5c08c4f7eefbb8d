package tree

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/spec"
)

// This file keeps track of the packages that a tree uses in an upstream. Each has a link, so
// that the commands on the tree find it whatever their configuration says.

const borrowedFolder = ownFolder + "/upstream"

// Borrowed has the prefixes of packages in upstreams, by the folder that each would have in the tree.
type Borrowed map[string]string

// Has reports whether a node is one of them.
func (b Borrowed) Has(n *spec.Node) bool { return len(b) > 0 && b[buildcache.RefOf(n).Folder()] != "" }

// BorrowedBy returns what a tree has links to, whether or not that is still there.
func BorrowedBy(root string) Borrowed {
	folders, _ := disk.Names(filepath.Join(root, borrowedFolder)) // most trees have no such folder
	borrowed := Borrowed{}
	for _, folder := range folders {
		if prefix := borrowedPrefix(root, folder); prefix != "" && !disk.Exists(filepath.Join(root, folder)) {
			borrowed[folder] = prefix
		}
	}
	return borrowed
}

func borrowedPrefix(root, folder string) string {
	prefix, _ := os.Readlink(filepath.Join(root, borrowedFolder, folder)) // most packages have no link
	return prefix
}

// lookUpBorrowed is [Lookup] for a package that the tree does not hold itself.
func lookUpBorrowed(root string, node *spec.Node) (Installed, bool, error) {
	ref := buildcache.RefOf(node)
	prefix := borrowedPrefix(root, ref.Folder())
	if prefix == "" {
		return Installed{}, false, nil
	}
	if !disk.Resolves(prefix) {
		return Installed{}, false, vanishedError(ref, prefix)
	}
	found := Installed{Node: node, Prefix: prefix} // Spack's tree has no record of ours
	if r := recordOf(filepath.Dir(prefix), ref); r != nil {
		found = r.as(node)
	}
	found.borrower = root
	return found, true, nil
}

func vanishedError(ref buildcache.Ref, prefix string) error {
	return fmt.Errorf("%s was in an upstream, and %s is gone; install what needs it again", ref, prefix)
}

// linkBorrowed comes before the packages appear that need the links.
func (in *Installer) linkBorrowed() error {
	var missing []string
	for folder, prefix := range in.Borrowed {
		if borrowedPrefix(in.Root, folder) != prefix {
			missing = append(missing, folder)
		}
	}
	if len(missing) == 0 || in.Exact {
		return nil
	}
	if err := in.setUp(in.Root); err != nil {
		return err
	}
	grant, err := in.SharedGrant()
	if err != nil {
		return err
	}
	links := filepath.Join(in.Root, borrowedFolder)
	if err := grant.MakeFolder(links); err != nil {
		return err
	}
	for _, folder := range missing {
		if err := disk.Symlink(in.Borrowed[folder], filepath.Join(links, folder)); err != nil {
			return err
		}
	}
	return nil
}

// hasLostUpstream reports whether an installed package names a dependency in an upstream where it no longer is.
func (in *Installer) hasLostUpstream(r *record, item *Item) bool {
	isStale := func(p buildcache.Prefix) bool {
		if p.Role != buildcache.DependencyPrefix {
			return false
		}
		former := borrowedPrefix(in.Root, p.Folder())
		return former != "" && former != in.Prefix(p.Ref) && slices.Contains(r.Targets, former)
	}
	return in.hasBorrowed && slices.ContainsFunc(item.Prefixes, isStale)
}
