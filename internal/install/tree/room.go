package tree

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"rcache/buildcache"
)

// A Cost is what installing some packages takes. An entry in another format than rcache's may not say.
type Cost struct {
	Download int64 `json:"download"` // bytes read from caches
	Size     int64 `json:"size"`     // bytes of file content
	Files    int64 `json:"files"`
}

// CostOf returns the cost of one entry.
func CostOf(e *buildcache.Entry) Cost {
	cost := Cost{Size: e.Size, Files: int64(e.Files)}
	for _, blob := range e.Blobs {
		cost.Download += blob.Size
	}
	return cost
}

// Cost returns what a missing item takes, less what it is spared by the packages at hand.
func (item *Item) Cost() Cost {
	cost := CostOf(item.Entry)
	if item.pull != nil && !item.IsForeign() {
		cost.Download = item.pull.Download()
	}
	return cost
}

// Plus returns the sum of two costs.
func (c Cost) Plus(other Cost) Cost {
	return Cost{c.Download + other.Download, c.Size + other.Size, c.Files + other.Files}
}

// CheckRoom reports whether the file system of root has the bytes and the inodes
// for some items. It knows nothing of quotas, or of compression.
func CheckRoom(root string, items []*Item) error {
	const (
		filesPerRecord = 10
		slackPerFile   = 2048 // half of a last block
	)
	var total Cost
	for _, item := range items {
		total = total.Plus(CostOf(item.Entry))
	}
	var fs unix.Statfs_t
	for dir := root; unix.Statfs(dir, &fs) != nil && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir) // the root need not exist yet
	}
	inodes := uint64(total.Files) + filesPerRecord*uint64(len(items))
	bytes := uint64(total.Size) + inodes*slackPerFile
	free := fs.Bavail * uint64(fs.Bsize)
	var errs []error
	// A file system that does not count gives totals of 0.
	if fs.Blocks > 0 && bytes > free {
		const message = "not enough disk space for %s: the install needs about %s, and %s is free"
		errs = append(errs, fmt.Errorf(message, root, humanize.IBytes(bytes), humanize.IBytes(free)))
	}
	if fs.Files > 0 && inodes > fs.Ffree {
		const message = "not enough inodes for %s: the install makes about %d files and folders, and %d inodes are free"
		errs = append(errs, fmt.Errorf(message, root, inodes, fs.Ffree))
	}
	return errors.Join(errs...)
}
