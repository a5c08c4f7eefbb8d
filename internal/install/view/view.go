// Package view merges installed packages into one folder, which changes in one step.
package view

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/progress"
	"rcache/spec"
	"rcache/verify"
)

// A Member is a package in a view.
type Member struct {
	tree.Installed
	Folder string // its place, relative to the view's root
}

// Members returns what a view of roots holds. Those that come first win a file that several have.
func Members(v config.View, roots []tree.Installed) ([]Member, error) {
	roots = slices.Clone(roots)
	slices.Reverse(roots)
	packages, err := tree.WithDependencies(roots, map[string]spec.DepTypes{"all": spec.Link | spec.Run, "run": spec.Run}[v.Link])
	if err != nil {
		return nil, err
	}
	var members []Member
	rootsByPlace := map[[2]string]*spec.Node{}
	for _, p := range slices.Backward(packages) {
		if p.Node.External != nil || slices.ContainsFunc(v.Exclude, p.Node.Satisfies) || len(v.Select) > 0 && !slices.ContainsFunc(v.Select, p.Node.Satisfies) {
			continue
		}
		folder, err := p.Node.Format(v.Projections.For(p.Node), nil)
		if err != nil {
			return nil, err
		}
		if folder = filepath.Clean(folder); !filepath.IsLocal(folder) {
			return nil, fmt.Errorf("the projection of %s, %s, leaves the view", p.Ref(), folder)
		}
		if place := [2]string{folder, p.Node.Name}; slices.ContainsFunc(roots, func(r tree.Installed) bool { return r.Node.Hash == p.Node.Hash }) {
			if other := rootsByPlace[place]; other != nil {
				return nil, fmt.Errorf("%s and %s would hide each other's files; take one out, or give a projection such as {name}-{version}-{hash:7}", other.Short(), p.Ref())
			}
			rootsByPlace[place] = p.Node
		}
		members = append(members, Member{p, folder})
	}
	return members, nil
}

// A Maker writes views.
type Maker struct {
	Access   tree.Access
	Progress *progress.Reporter
}

// Make points the view's root at a folder that holds members, and reports
// whether that changed it. The folder before stays for programs that run from it.
func (m Maker) Make(ctx context.Context, v config.View, members []Member) (changed bool, err error) {
	parent, name := filepath.Split(v.Root)
	versions := "." + name + ".rcache"
	next := filepath.Join(versions, fingerprint(v, members))
	current, err := currentVersion(v.Root, versions)
	if _, gone := os.Stat(v.Root); err != nil || current == next && gone == nil {
		return false, err
	}
	grant, err := tree.Layout{Root: parent, Access: m.Access}.SharedGrant()
	if err = cmp.Or(err, grant.MakeFolder(filepath.Join(parent, versions, "locks"))); err != nil {
		return false, err
	}
	lock, err := tree.LockFile(ctx, filepath.Join(parent, versions, "locks", "view"), func() { m.Progress.Printf("waiting for another rcache that is changing %s", v.Root) })
	if err != nil {
		return false, err
	}
	defer lock.Release()
	if current, err = currentVersion(v.Root, versions); err != nil {
		return false, err
	}
	if _, err := os.Stat(filepath.Join(parent, next)); err != nil {
		if err := m.build(ctx, filepath.Join(parent, next), v.LinkType, members, grant); err != nil {
			return false, err
		}
	}
	if current == "" {
		os.Remove(v.Root) // an empty folder, if anything
	}
	if err := disk.Symlink(next, v.Root); err != nil {
		return false, err
	}
	entries, _ := os.ReadDir(filepath.Join(parent, versions))
	for _, entry := range entries {
		if old := filepath.Join(versions, entry.Name()); old != next && old != current && entry.Name() != "locks" {
			_ = tree.RemoveTree(filepath.Join(parent, old)) // the next change tries again
		}
	}
	return true, nil
}

// fingerprint names a view's content. A package that is installed again has a new time.
func fingerprint(v config.View, members []Member) string {
	text := []byte(v.LinkType)
	for _, member := range members {
		text = fmt.Appendf(text, "\n%q %q %d", member.Prefix, member.Folder, member.Time.UnixNano())
	}
	return verify.Sum(text).Hex()[:16]
}

// currentVersion returns where a view points, and refuses to replace what is no view.
func currentVersion(root, versions string) (string, error) {
	target, err := os.Readlink(root)
	if folder := filepath.Base(filepath.Dir(target)); err == nil && (folder == versions || folder == "._"+filepath.Base(root)) {
		return target, nil // the second is a view of Spack's
	}
	if _, err := os.Lstat(root); os.IsNotExist(err) {
		return "", nil
	}
	if dir, openErr := os.Open(root); openErr == nil {
		defer dir.Close()
		if _, more := dir.Readdirnames(1); more == io.EOF && err != nil {
			return "", nil
		}
	}
	return "", fmt.Errorf("%s exists and is not a view; move it away, or choose another place", root)
}
