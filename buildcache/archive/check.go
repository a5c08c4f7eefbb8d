package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"rcache/relocate"
)

// A Change is a way in which a tree can differ from its table.
type Change string

// The changes.
const (
	Missing    Change = "missing"
	Extra      Change = "extra"
	Modified   Change = "modified" // its content, its target or its type
	ModeChange Change = "mode"     // its owner's right to run it, a set-id bit, or everyone's right to write
	Unreadable Change = "unreadable"
)

// A Difference is one change, at a path relative to the top.
type Difference struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
}

// Check compares dir with what Unpack writes for t and edits, and returns the
// differences by path. A folder that is missing or extra stands for all in it.
func Check(ctx context.Context, t *Table, edits map[int]relocate.Edits, dir string, jobs int) ([]Difference, error) {
	c := checker{table: t, edits: edits, dir: dir, children: map[int][]int{}}
	if top, err := os.Stat(dir); err == nil {
		c.openToAll = top.Mode()&unix.S_IWOTH != 0
	}
	for i, m := range t.Members {
		c.children[m.Parent] = append(c.children[m.Parent], i+1)
	}
	files := make(chan int, 256)
	found := make([][]Difference, workerCount(jobs))
	var group errgroup.Group
	for worker := range found {
		group.Go(func() error {
			buffer := bufio.NewReaderSize(nil, 64<<10)
			for number := range files {
				if ctx.Err() != nil {
					continue
				}
				if change := c.checkFile(number, buffer); change != "" {
					found[worker] = append(found[worker], Difference{t.Path(number), change})
				}
			}
			return ctx.Err()
		})
	}
	differences := c.checkFolder(0, ".", files)
	close(files)
	err := group.Wait()
	differences = append(differences, slices.Concat(found...)...)
	slices.SortFunc(differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	return differences, err
}

type checker struct {
	table     *Table
	edits     map[int]relocate.Edits
	dir       string
	children  map[int][]int // by the number of their folder
	openToAll bool          // the site lets everyone write
}

// checkFolder compares names and links, and sends on the numbers of files.
func (c checker) checkFolder(folder int, path string, files chan<- int) (differences []Difference) {
	entries, err := os.ReadDir(filepath.Join(c.dir, path))
	if err != nil {
		return []Difference{{path, Unreadable}}
	}
	present := make(map[string]fs.FileMode, len(entries))
	for _, entry := range entries {
		present[entry.Name()] = entry.Type()
	}
	for _, number := range c.children[folder] {
		m := c.table.Members[number-1]
		kind, ok := present[m.Name]
		delete(present, m.Name)
		switch path := filepath.Join(path, m.Name); {
		case !ok:
			differences = append(differences, Difference{path, Missing})
		case m.Type == Folder && kind.IsDir():
			differences = append(differences, c.checkFolder(number, path, files)...)
		case (m.Type == File || m.Type == HardLink) && kind.IsRegular():
			files <- number
		case m.Type != Symlink || !c.linksAsPlanned(number, path):
			differences = append(differences, Difference{path, Modified})
		}
	}
	for name := range present {
		differences = append(differences, Difference{filepath.Join(path, name), Extra})
	}
	return differences
}

func (c checker) linksAsPlanned(number int, path string) bool {
	target, err := os.Readlink(filepath.Join(c.dir, path))
	return err == nil && target == c.edits[number].String(c.table.Members[number-1].Target)
}

// checkFile returns "" for a file that is as it was written.
func (c checker) checkFile(number int, buffer *bufio.Reader) Change {
	path := filepath.Join(c.dir, c.table.Path(number))
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return Unreadable
	}
	defer func() { _ = fd.close() }()
	var stat, twin unix.Stat_t
	if unix.Fstat(int(fd), &stat) != nil {
		return Unreadable
	}
	if m := c.table.Members[number-1]; m.Type == HardLink {
		if unix.Lstat(filepath.Join(c.dir, c.table.Path(m.Twin)), &twin) == nil && twin.Dev == stat.Dev && twin.Ino == stat.Ino {
			return "" // it is checked under its first name
		}
		number = m.Twin
	}
	m, edits := c.table.Members[number-1], c.edits[number]
	var digest pieceHasher
	var content *io.SectionReader
	if content, err = edits.Shrink(fd, stat.Size); err == nil {
		buffer.Reset(content)
		err = edits.Undo(&digest, buffer)
	}
	switch {
	case errors.Is(err, relocate.ErrNotAsEdited), errors.Is(err, relocate.ErrNotAsGrown):
		return Modified
	case err != nil:
		return Unreadable
	case digest.size != m.Size || digest.sum() != m.SHA256:
		return Modified
	case stat.Mode&(unix.S_ISUID|unix.S_ISGID) != 0, (fs.FileMode(stat.Mode)^m.Mode)&unix.S_IXUSR != 0,
		fs.FileMode(stat.Mode)&^m.Mode&unix.S_IWOTH != 0 && !c.openToAll:
		return ModeChange
	}
	return ""
}
