package archive

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A walker lists a tree in the order of the archive.
type walker struct {
	top    string
	visit  func(m *Member, number int, path, twinPath string) error
	count  int
	inodes map[inode]twin
}

type inode struct{ device, number uint64 }

type twin struct {
	number int
	path   string
}

// walk visits what is in folder, a path below the top that is empty or ends in a slash.
func (w *walker) walk(ctx context.Context, folder string, parent int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Join(w.top, folder))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	fd := int(dir.Fd())
	for _, name := range names {
		w.count++
		number, path := w.count, folder+name
		m := &Member{Parent: parent, Name: name}
		twinPath, err := w.describe(m, fd, path)
		if err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(w.top, path), err)
		}
		if err := w.visit(m, number, path, twinPath); err != nil {
			return err
		}
		if m.Type == Folder {
			if err := w.walk(ctx, path+"/", number); err != nil {
				return err
			}
		}
	}
	return nil
}

// describe fills m in, and returns the earlier name of a hard link.
func (w *walker) describe(m *Member, dir int, path string) (twinPath string, err error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, m.Name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return "", err
	}
	m.Mode = fs.FileMode(stat.Mode) & fs.ModePerm
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		m.Type = Folder
	case unix.S_IFLNK:
		m.Type = Symlink
		m.Target, err = os.Readlink(filepath.Join(w.top, path))
	case unix.S_IFREG:
		if stat.Nlink > 1 {
			id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some systems
			if first, seen := w.inodes[id]; seen {
				m.Type, m.Twin = HardLink, first.number
				return first.path, nil
			}
			w.inodes[id] = twin{w.count, path}
		}
		m.Type, m.Size = File, stat.Size
	default:
		err = errSpecialFile
	}
	return "", err
}
