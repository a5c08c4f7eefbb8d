package view

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"rcache/verify"
)

// contentsSuffix ends the name of the file, beside a version's folder, that lists its contents.
const contentsSuffix = ".contents.gz"

// A version is one folder that a view shows or once showed, with all that is in it now sorted by who wrote it.
type version struct {
	dir     string
	written *contents
	// unsure says that the version has no list, and that its plain files may be rcache's copies.
	unsure bool

	folders []string // the places of rcache's folders, each after its parent
	files   []string // the places of the links and files that are as rcache wrote them, and of bytecode
	intact  int      // how many of the written entries are still there
	added   []string // the places of what a user has added; a folder counts as one
	edited  []string // the places where a user has changed or replaced what rcache wrote
}

// survey reads all of the version in dir. A user's folder that next has too is looked into, so that the two merge.
func survey(ctx context.Context, dir string, next *contents) (*version, error) {
	v := &version{dir: dir}
	var err error
	v.written, err = readContents(dir + contentsSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		err = v.inferContents()
	}
	if err != nil {
		return nil, err
	}
	top, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	merges := func(place string, item fs.DirEntry) bool {
		if !next.hasFolder(place) {
			return false
		}
		info, err := item.Info()
		return err == nil && top.Mode().Perm()&^info.Mode().Perm()&0o555 == 0 // A private folder must stay one.
	}
	v.intact = 1
	return v, v.surveyFolder(ctx, ".", merges)
}

func (v *version) surveyFolder(ctx context.Context, folder string, merges func(string, fs.DirEntry) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	v.folders = append(v.folders, folder)
	items, err := os.ReadDir(filepath.Join(v.dir, folder))
	if err != nil {
		return err
	}
	for _, item := range items {
		place := filepath.Join(folder, item.Name())
		written := v.written.byPlace[place]
		intact, err := written.isIntact(filepath.Join(v.dir, place), item)
		if err != nil {
			return err
		}
		if intact {
			v.intact++
		}
		switch {
		case item.IsDir() && (intact || item.Name() == bytecodeFolder || merges(place, item)):
			if err := v.surveyFolder(ctx, place, merges); err != nil {
				return err
			}
		case intact || isBytecode(place, item):
			v.files = append(v.files, place)
		case written != nil:
			v.edited = append(v.edited, place)
		default:
			v.added = append(v.added, place)
		}
	}
	return nil
}

// bytecodeFolder is where Python caches what it has compiled. Any import may write there, and nothing
// is lost with those files, so they go with the version.
const bytecodeFolder = "__pycache__"

func isBytecode(place string, item fs.DirEntry) bool {
	inCache := filepath.Base(filepath.Dir(place)) == bytecodeFolder
	return inCache && item.Type().IsRegular() && strings.HasSuffix(place, ".pyc")
}

// isIntact reports whether the item at path is still what the entry, which may be nil, says.
func (e *entry) isIntact(path string, item fs.DirEntry) (bool, error) {
	switch {
	case e == nil:
		return false, nil
	case e.kind == folderKind:
		return item.IsDir(), nil
	case e.isLink() && item.Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		return target == e.source, err
	case !e.isLink() && item.Type().IsRegular():
		info, err := item.Info()
		if err != nil {
			return false, err
		}
		untouched := info.Size() == e.size && info.ModTime().UnixNano() == e.modified
		return untouched || sameBytes(path, e.source), nil
	}
	return false, nil
}

// sameBytes reports false if either file cannot be read.
func sameBytes(a, b string) bool {
	digestA, err := digestOf(a)
	if err != nil {
		return false
	}
	digestB, err := digestOf(b)
	return err == nil && digestA == digestB
}

func digestOf(path string) (verify.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return verify.Digest{}, err
	}
	defer file.Close()
	hasher := verify.NewHasher()
	_, err = io.Copy(hasher, file)
	return hasher.Digest(), err
}

// isEmpty reports whether the version is known to hold no package.
func (v *version) isEmpty() bool { return v.written.isEmpty() && (!v.unsure || len(v.added) == 0) }

// isWhole reports whether the version still holds all of some contents, and so can be shown again.
func (v *version) isWhole(wanted *contents) bool {
	return v.intact == len(v.written.entries) && slices.EqualFunc(v.written.entries, wanted.entries,
		func(a, b *entry) bool { return a.place == b.place && a.kind == b.kind && a.source == b.source })
}

// inferContents stands in for the list that a version of the first release lacks. Its links are known by
// where they lead. Its copies cannot be told from a user's files, unless a link shows that it has none.
func (v *version) inferContents() error {
	inPrefix := regexp.MustCompile(`^/(.*/)?[^/]+-[^/]+-[a-z2-7]{8}/`)
	v.written = newContents()
	v.written.add(&entry{place: ".", kind: folderKind})
	v.unsure = true
	var infer func(folder string) (isOurs bool, err error)
	infer = func(folder string) (bool, error) {
		items, err := os.ReadDir(filepath.Join(v.dir, folder))
		if err != nil {
			return false, err
		}
		isOurs := len(items) == 0
		for _, item := range items {
			e := &entry{place: filepath.Join(folder, item.Name()), kind: folderKind}
			var written bool
			switch item.Type() {
			case fs.ModeDir:
				written, err = infer(e.place)
			case fs.ModeSymlink:
				e.kind = linkKind
				e.source, err = os.Readlink(filepath.Join(v.dir, e.place))
				written = filepath.Base(e.source) == item.Name() && inPrefix.MatchString(e.source)
			}
			if err != nil {
				return false, err
			}
			if !written {
				continue
			}
			isOurs = true
			v.written.add(e)
			if v.unsure && e.kind == linkKind && isPlainFile(e.source) {
				v.unsure = false // A view of copies or hard links would have a file here.
			}
		}
		return isOurs, nil
	}
	_, err := infer(".")
	return err
}

func isPlainFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// remove deletes what rcache wrote. The list goes last, and only with the folder,
// so that a later command can finish the job.
func (v *version) remove(ctx context.Context) error {
	err := inBatches(ctx, v.files, func(place string) error { return removeIfThere(filepath.Join(v.dir, place)) })
	if err != nil {
		return err
	}
	for _, place := range slices.Backward(v.folders) {
		path := filepath.Join(v.dir, place)
		err := syscall.Rmdir(path)
		holdsMore := errors.Is(err, fs.ErrExist)
		if err != nil && !holdsMore {
			return &fs.PathError{Op: "remove", Path: path, Err: err}
		}
		if place == "." && !holdsMore {
			return removeIfThere(v.dir + contentsSuffix)
		}
	}
	return nil
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
