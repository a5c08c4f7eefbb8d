package cache

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"rcache/internal/disk"
)

// ErrNoModes means that a place cannot keep a file from some of its readers. No
// remote store can, and nor can a file system such as FAT.
var ErrNoModes = errors.New("this place cannot keep a package to the readers that its permissions name")

// A Circle is a set of users. Each lies within the one before it.
type Circle int

// The circles.
const (
	Anyone Circle = iota // whom the umask admits
	Group
	Owner
)

// Readers says who may read the files that hold a package or its source.
// The zero value restricts nothing.
type Readers struct {
	Circle Circle
	// Group is a name or a number. If it is empty, a file keeps the group that its folder gives it.
	Group string
	// Anywhere lets the files go to a place that has no modes, whose own access control then decides.
	Anywhere bool
}

// restrictedMark tells a file that is closed on purpose from one that a umask
// closed. The sticky bit means nothing else on a file.
const restrictedMark = fs.ModeSticky

// Restricted reports whether anyone is shut out.
func (r Readers) Restricted() bool { return r.Circle != Anyone }

// And returns those who are among both sets of readers. For two groups that is the owner alone.
func (r Readers) And(other Readers) Readers {
	if !other.Restricted() {
		return r
	}
	if !r.Restricted() {
		return other
	}
	both := Readers{Circle: Owner, Anywhere: r.Anywhere && other.Anywhere}
	if r.Circle == Group && other.Circle == Group && r.Group == other.Group {
		both.Circle = Group
		both.Group = r.Group
	}
	return both
}

// FirstMode returns the mode to create a file with, so that nobody opens it before [Readers.Apply].
func (r Readers) FirstMode() fs.FileMode {
	if r.Restricted() {
		return 0o600
	}
	return 0o666
}

// Apply closes a file to all but the readers. If this machine does not know their
// group, or the user is not in it, the file is left to its owner alone.
func (r Readers) Apply(file *os.File) error {
	if !r.Restricted() {
		return nil
	}
	disk.DropACL(file) // its entries would admit others
	mode := fs.FileMode(0o600)
	if r.Circle == Group && r.giveToGroup(file) {
		mode = 0o640
	}
	refusal := file.Chmod(mode | restrictedMark)
	if refusal != nil {
		refusal = file.Chmod(mode)
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	strangers := info.Mode() &^ mode & 0o044
	switch {
	case strangers == 0 || r.Anywhere:
		return nil
	case refusal != nil:
		return fmt.Errorf("%w: %w", ErrNoModes, refusal)
	}
	return ErrNoModes
}

func (r Readers) giveToGroup(file *os.File) bool {
	if r.Group == "" {
		return true
	}
	gid, known := disk.GroupID(r.Group)
	return known && file.Chown(-1, gid) == nil
}

// ReadersOfFile returns the readers that [Readers.Apply] gave a file. Any other file has no restriction.
func ReadersOfFile(info fs.FileInfo) Readers {
	owner, hasOwner := info.Sys().(*syscall.Stat_t)
	switch {
	case info.Mode()&restrictedMark == 0 || info.Mode()&0o004 != 0:
		return Readers{}
	case hasOwner && info.Mode()&0o040 != 0:
		return Readers{Circle: Group, Group: strconv.Itoa(int(owner.Gid))}
	}
	return Readers{Circle: Owner}
}

// A Restricter is a [Store] that can keep objects to some readers.
type Restricter interface {
	// For returns the same store, but what is written through it only the readers can read.
	For(readers Readers) Store
	// Restrict closes an object that is there already to all but the readers.
	Restrict(key string, readers Readers) error
}

// For returns the store through which to write what only some may read. The
// error is [ErrNoModes] if the store cannot see to that.
func For(s Store, readers Readers) (Store, error) {
	if !readers.Restricted() {
		return s, nil
	}
	if restricter, ok := s.(Restricter); ok {
		return restricter.For(readers), nil
	}
	if readers.Anywhere {
		return s, nil
	}
	return nil, &Error{Op: "write", Location: s.Location(""), Kind: ErrNoModes}
}

// ReadersOf returns the readers that an object was written for, if its store knows.
func ReadersOf(s Store, key string) Readers {
	if knowing, ok := s.(interface{ Readers(key string) Readers }); ok {
		return knowing.Readers(key)
	}
	return Readers{}
}

// Restrict closes an object that is there already, if its store can.
func Restrict(s Store, key string, readers Readers) error {
	if restricter, ok := s.(Restricter); ok && readers.Restricted() {
		return restricter.Restrict(key, readers)
	}
	return nil
}

// For implements [Restricter].
func (d *Dir) For(readers Readers) Store { return &Dir{root: d.root, readers: readers} }

// Readers returns those that an object was written for.
func (d *Dir) Readers(key string) Readers {
	info, err := os.Stat(d.Location(key))
	if err != nil {
		return Readers{} // whoever reads it will find that out
	}
	return ReadersOfFile(info)
}

// Restrict implements [Restricter].
func (d *Dir) Restrict(key string, readers Readers) error {
	// Another writer's link must not lead this to a file of the user's own.
	file, err := os.OpenFile(d.Location(key), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ELOOP) {
		return nil // it is closed even to this user, or it is a link
	}
	if err != nil {
		return d.fail("write", key, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || ReadersOfFile(info).Circle >= readers.Circle {
		return d.fail("write", key, err)
	}
	return d.fail("write", key, readers.Apply(file))
}

// groupComment, with a group's name, is the comment of a member of a bundle that the group may read.
const groupComment = "readers: group "

// describe records the readers of a member of a bundle. Its mode admits no
// group, as unzip would give the file to the group of whoever runs it.
func (r Readers) describe(member *zip.FileHeader) {
	if !r.Restricted() {
		return
	}
	member.SetMode(member.Mode() & 0o700)
	// A group's number, or a folder's group, would be another at the site.
	_, notNumber := strconv.Atoi(r.Group)
	if r.Circle == Group && r.Group != "" && notNumber != nil {
		member.Comment = groupComment + r.Group
	}
}

// Readers returns those that an object was added for.
func (b *Bundle) Readers(key string) Readers {
	member, err := b.member(context.Background(), "stat", key)
	if err != nil || member.Mode()&0o044 != 0 {
		return Readers{}
	}
	if group, named := strings.CutPrefix(member.Comment, groupComment); named {
		return Readers{Circle: Group, Group: group}
	}
	return Readers{Circle: Owner}
}
