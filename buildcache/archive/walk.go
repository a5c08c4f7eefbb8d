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
	visit  func(*source) error
	count  int
	inodes map[inode]twin
}

type inode struct{ device, number uint64 }

type twin struct {
	number int
	path   string
}

// walk visits each member of the tree in dir.
func walk(ctx context.Context, dir string, visit func(*source) error) error {
	w := walker{top: dir, visit: visit, inodes: map[inode]twin{}}
	return w.walk(ctx, "", 0)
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
	fd := descriptor(dir.Fd())
	for _, name := range names {
		w.count++
		s := &source{Member: &Member{Parent: parent, Name: name}, number: w.count, path: folder + name}
		if err := w.describe(s, fd); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(w.top, s.path), err)
		}
		if err := w.visit(s); err != nil {
			return err
		}
		if s.Type == Folder {
			if err := w.walk(ctx, s.path+"/", s.number); err != nil {
				return err
			}
		}
	}
	return nil
}

// describe fills in a source that lies in dir.
func (w *walker) describe(s *source, dir descriptor) (err error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir), s.Name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	s.Mode = fs.FileMode(stat.Mode) & fs.ModePerm
	if stat.Mode&(unix.S_ISUID|unix.S_ISGID|unix.S_ISVTX) != 0 {
		var folder unix.Stat_t
		if err := unix.Fstat(int(dir), &folder); err != nil {
			return err
		}
		s.privileges = privilegesOf(modeOf(&stat), modeOf(&folder))
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		s.Type = Folder
	case unix.S_IFLNK:
		s.Type = Symlink
		s.Target, err = os.Readlink(filepath.Join(w.top, s.path))
	case unix.S_IFREG:
		w.describeFile(s, &stat)
	default:
		err = errSpecialFile
	}
	return err
}

func (w *walker) describeFile(s *source, stat *unix.Stat_t) {
	if stat.Nlink > 1 {
		id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some systems
		if first, seen := w.inodes[id]; seen {
			s.Type = HardLink
			s.Twin = first.number
			s.twinPath = first.path
			return
		}
		w.inodes[id] = twin{s.number, s.path}
	}
	s.Type = File
	s.Size = stat.Size
}
