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
	"sync"
	"time"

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

// CheckOptions says what was written. Maps are keyed by member number.
type CheckOptions struct {
	Edits    map[int]relocate.Edits
	Bytecode map[int]Bytecode // as in [Packed]
	ModTime  time.Time

	// OtherEdits, if set, gives a second form that files may have. It is asked only when a file differs.
	OtherEdits func() map[int]relocate.Edits

	Jobs int // 0 means all cores
}

// Checked is the outcome of Check. Its lists are sorted by path.
type Checked struct {
	// Differences are the faults. A folder that is missing or extra stands for all in it.
	Differences []Difference
	// Bytecode has the files that Python has written since, for sources that the tree
	// should have. They are no fault, but no digest vouches for them.
	Bytecode []string
}

// recompiled stands among the differences for a file of [Checked.Bytecode], until they are sorted out.
const recompiled Change = "recompiled"

// Check compares dir with what Unpack writes for t.
func Check(ctx context.Context, t *Table, dir string, opts CheckOptions) (Checked, error) {
	c := &checker{CheckOptions: opts, table: t, dir: dir, children: map[int][]int{}}
	c.pythonSources = sync.OnceValue(t.listPythonSources)
	if top, err := os.Stat(dir); err == nil {
		c.openToAll = top.Mode()&unix.S_IWOTH != 0
	}
	for i, m := range t.Members {
		c.children[m.Parent] = append(c.children[m.Parent], i+1)
	}
	files := make(chan int, 256)
	found := make([][]Difference, workerCount(opts.Jobs))
	var workers sync.WaitGroup
	for worker := range found {
		workers.Go(func() { found[worker] = c.checkFiles(ctx, files) })
	}
	differences := c.checkFolder(0, ".", files)
	close(files)
	workers.Wait()

	differences = append(differences, slices.Concat(found...)...)
	slices.SortFunc(differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	var checked Checked
	for _, d := range differences {
		if d.Change == recompiled {
			checked.Bytecode = append(checked.Bytecode, d.Path)
		} else {
			checked.Differences = append(checked.Differences, d)
		}
	}
	return checked, ctx.Err()
}

type checker struct {
	CheckOptions
	table         *Table
	dir           string
	children      map[int][]int // by the number of their folder
	openToAll     bool          // the site lets everyone write
	pythonSources func() map[string]int
}

// checkFolder compares names and links, and sends on the numbers of files.
func (c *checker) checkFolder(folder int, folderPath string, files chan<- int) (differences []Difference) {
	entries, err := os.ReadDir(filepath.Join(c.dir, folderPath))
	if err != nil {
		return []Difference{{folderPath, Unreadable}}
	}
	present := make(map[string]fs.FileMode, len(entries))
	for _, entry := range entries {
		present[entry.Name()] = entry.Type()
	}
	for _, number := range c.children[folder] {
		m := c.table.Members[number-1]
		kind, ok := present[m.Name]
		delete(present, m.Name)
		path := filepath.Join(folderPath, m.Name)
		switch {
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
	for name, kind := range present {
		path := filepath.Join(folderPath, name)
		switch {
		case name == bytecodeFolder && kind.IsDir():
			const noMember = -1
			differences = append(differences, c.checkFolder(noMember, path, files)...)
		case kind.IsRegular() && c.isPythonsWork(path, nil):
			differences = append(differences, Difference{path, recompiled})
		default:
			differences = append(differences, Difference{path, Extra})
		}
	}
	return differences
}

func (c *checker) linksAsPlanned(number int, path string) bool {
	target, err := os.Readlink(filepath.Join(c.dir, path))
	return err == nil && target == c.Edits[number].String(c.table.Members[number-1].Target)
}

// checkFiles takes all numbers from files, even after ctx has ended.
func (c *checker) checkFiles(ctx context.Context, files <-chan int) (differences []Difference) {
	buffer := bufio.NewReaderSize(nil, 64<<10)
	for number := range files {
		if ctx.Err() != nil {
			continue
		}
		path := c.table.Path(number)
		end := takeTurn()
		change := c.checkFile(number, path, buffer)
		if change == Modified && c.isPythonsWork(path, c.packedHeader(number)) {
			change = recompiled
		}
		end()
		if change != "" {
			differences = append(differences, Difference{path, change})
		}
	}
	return differences
}

func (c *checker) packedHeader(number int) []byte {
	if m := c.table.Members[number-1]; m.Type == HardLink {
		number = m.Twin
	}
	return c.Bytecode[number].headerAt(c.ModTime)
}

// openForCheck is not held up by a pipe that has taken a file's place.
func openForCheck(path string) (descriptor, error) {
	return openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

// checkFile returns "" for a file that is as it was written. A hard link may have become a copy.
func (c *checker) checkFile(number int, path string, buffer *bufio.Reader) Change {
	fd, err := openForCheck(filepath.Join(c.dir, path))
	if err != nil {
		return Unreadable
	}
	defer func() { _ = fd.close() }()
	var stat unix.Stat_t
	if unix.Fstat(int(fd), &stat) != nil {
		return Unreadable
	}
	if m := c.table.Members[number-1]; m.Type == HardLink {
		var twin unix.Stat_t
		err := unix.Lstat(filepath.Join(c.dir, c.table.Path(m.Twin)), &twin)
		if err == nil && twin.Dev == stat.Dev && twin.Ino == stat.Ino {
			return "" // it is checked under its first name
		}
		number = m.Twin
	}
	m := c.table.Members[number-1]
	content := io.NewSectionReader(fd, 0, stat.Size)
	change := checkContent(content, m, c.Edits[number], buffer)
	if change == Modified && c.OtherEdits != nil {
		change = checkContent(content, m, c.OtherEdits()[number], buffer)
	}
	if change == "" && c.modeDiffers(modeOf(&stat), uint32(m.Mode)) {
		return ModeChange
	}
	return change
}

func checkContent(edited *io.SectionReader, m *Member, edits relocate.Edits, buffer *bufio.Reader) Change {
	var digest pieceHasher
	content, err := edits.Shrink(edited, edited.Size())
	if err == nil {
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
	}
	return ""
}

func (c *checker) modeDiffers(found, packed uint32) bool {
	gained := found &^ packed
	openedUp := gained&unix.S_IWOTH != 0 && !c.openToAll
	return openedUp || gained&(unix.S_ISUID|unix.S_ISGID) != 0 || (found^packed)&unix.S_IXUSR != 0
}
