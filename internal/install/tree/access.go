package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/internal/disk"
)

// Access holds the configured permissions by package name, and under "all".
type Access map[string]config.Permissions

// grantOf returns who may use the prefix of an entry, and whether those are fewer than for other packages.
// Where no setting restricts it, it keeps the readers of its archive.
func (l Layout) grantOf(e *buildcache.Entry) (g Grant, restricted bool, err error) {
	if p := cmp.Or(l.Access[e.Name], l.Access["all"]); p.Readers().Restricted() {
		g, err = l.Grant(e.Name)
		return g, p != l.Access["all"], err
	}
	readers := e.Readers()
	if !readers.Restricted() {
		g, err = l.Grant(e.Name)
		return g, false, err
	}
	if gid, known := disk.GroupID(readers.Group); readers.Circle == cache.Group && known && mayGiveTo(gid) {
		return Grant{mode: 0o750, gid: &gid}, true, nil
	}
	return Grant{mode: 0o700}, true, nil
}

func mayGiveTo(gid int) bool {
	groups, _ := os.Getgroups() // without them, the prefix is only more closed
	return os.Geteuid() == 0 || os.Getegid() == gid || slices.Contains(groups, gid)
}

// dropACLs keeps those whom the root's default ACL names out of a restricted prefix.
func dropACLs(prefix string) error {
	dir, err := os.Open(prefix)
	if err != nil {
		return err
	}
	defer dir.Close()
	disk.DropACL(dir)
	return disk.DropDefaultACL(prefix)
}

// A Grant is permissions that are ready to be applied. The zero value changes nothing.
type Grant struct {
	mode fs.FileMode
	gid  *int
}

func grantFor(p config.Permissions) (Grant, error) {
	if p.Group == "" {
		return Grant{mode: p.Mode}, nil
	}
	gid, known := disk.GroupID(p.Group)
	if !known {
		const message = "the permissions in packages.yaml name the group %q, which this machine does not know"
		return Grant{}, fmt.Errorf(message, p.Group)
	}
	return Grant{p.Mode, &gid}, nil
}

// sharedMode returns the mode for what is below a root that its group may write to, and otherwise 0.
// forPackages says that the root is set up to pass that mode on, by its setgid bit or a default ACL.
func sharedMode(root string) (mode fs.FileMode, forPackages bool) {
	const groupWrites = 0o020
	info, err := os.Stat(root)
	if err != nil || info.Mode()&groupWrites == 0 {
		return 0, false
	}
	setgid := info.Mode()&fs.ModeSetgid != 0
	sticky := info.Mode()&fs.ModeSticky != 0
	if sticky && !setgid {
		return 0, false
	}
	if !setgid {
		// An archive's modes would cut the ACL's mask down, so that only the installer could uninstall.
		if inherited := disk.DefaultMode(root); inherited&groupWrites != 0 {
			return inherited, true
		}
	}
	return info.Mode() & (fs.ModePerm | fs.ModeSetgid), setgid && !sticky
}

// Grant returns who may use a package. Without settings, a shared root passes its mode on.
func (l Layout) Grant(name string) (Grant, error) {
	p := cmp.Or(l.Access[name], l.Access["all"])
	mode, forPackages := sharedMode(l.Root)
	if p.Mode == 0 && forPackages {
		p.Mode = mode &^ 0o002
	}
	return grantFor(p)
}

// SharedGrant is for what all packages have in common, so it admits whoever may install any.
func (l Layout) SharedGrant() (Grant, error) {
	g, err := grantFor(l.Access["all"])
	mode, _ := sharedMode(l.Root)
	g.mode |= mode
	return g, err
}

// Apply sets the group and the mode of one file or folder.
func (g Grant) Apply(path string) error {
	if g == (Grant{}) {
		return nil
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if g.gid != nil {
		if err := os.Lchown(path, -1, *g.gid); err != nil {
			return fmt.Errorf("%w; you must belong to the group that packages.yaml names", err)
		}
	}
	switch {
	case g.mode == 0 || info.Mode()&fs.ModeSymlink != 0:
		return nil
	case info.IsDir():
		return os.Chmod(path, g.mode)
	case info.Mode()&0o100 != 0:
		return os.Chmod(path, g.mode.Perm())
	}
	return os.Chmod(path, g.mode&0o666)
}

func (g Grant) applyToTree(dir string) error {
	if g == (Grant{}) {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return g.Apply(path)
	})
}

// MakeFolder is os.MkdirAll that applies the grant to each folder that it makes.
func (g Grant) MakeFolder(dir string) error {
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		if err = g.MakeFolder(filepath.Dir(dir)); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return g.Apply(dir)
}

// WriteFile replaces a file in one step.
func (g Grant) WriteFile(path string, data []byte) error {
	return disk.Replace(path, data, 0o666, g.Apply)
}

// setUp makes the tree's own folders. They appear together and with their modes,
// so that neither a race nor a kill leaves one that locks a colleague out.
func (l Layout) setUp(root string) error {
	g, err := l.SharedGrant()
	if err != nil {
		return err
	}
	own := filepath.Join(root, ownFolder)
	folders := []string{locksFolder, stagingFolder}
	if l.Placed == nil { // another program's tree has records of its own
		folders = append(folders, recordsFolder)
	}
	fill := func(dir string) error {
		for _, folder := range folders {
			if err := g.MakeFolder(filepath.Join(dir, filepath.Base(folder))); err != nil {
				return err
			}
		}
		return nil
	}
	if disk.Exists(own) {
		return fill(own)
	}
	draft := disk.DraftOf(own)
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, own); err != nil && !disk.Exists(own) {
		return err
	}
	return nil
}

// explainDenial adds the way out to an error of a tree that this user cannot change.
func (l Layout) explainDenial(err error) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if !disk.Exists(l.Root) {
		return fmt.Errorf("%w\n  Have %s made for you, or name another tree with --root", err, l.Root)
	}
	return fmt.Errorf("%w\n  To share %s, its owner can give it a common group and run `chmod -R g+rwX` on it "+
		"and `chmod g+s` on its folders; --root names another tree", err, l.Root)
}
