package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"rcache/buildcache/archive"
	"rcache/internal/disk"
	"rcache/internal/parallel"
)

// A flush would slow an install on a local disk down, so there the record says that none was
// made. Only a new mount can show the loss, and the first command that relies on the package then checks it.
// On a shared file system every other node would have to check, so there an install flushes before it commits.

// An unflushed says where a package was written without a flush.
type unflushed struct {
	Mount string `json:"mount"` // as [disk.LocalMount] names it
	Inode uint64 `json:"inode"` // of the prefix
}

var errCutShort = errors.New("did not reach the disk, as after a power cut")

var mounts parallel.Memo[string, string] // by root

func mountOf(root string) string { return mounts.Get(root, disk.LocalMount) }

// FlushIfShared makes what was unpacked in a tree durable, unless that is on a disk of this node.
func FlushIfShared(root string) error {
	if mountOf(root) != "" {
		return nil
	}
	return disk.Flush(filepath.Join(root, stagingFolder))
}

const confirmationPrefix = "flushed-"

// confirmation names the file which says that this install has reached the disk.
func (r *record) confirmation() string {
	return filepath.Join(r.dir, confirmationPrefix+strconv.FormatInt(r.Installed.UnixNano(), 10))
}

// inDoubt reports whether a power cut may have taken some of the package.
func (r *record) inDoubt() bool {
	return r.Unflushed.Mount != "" && r.Unflushed.Mount != mountOf(r.root) && !disk.Exists(r.confirmation())
}

// checkDigests fails if a power cut has taken some of the package. What people or programs
// have changed since is left for `verify` to report.
func (r *record) checkDigests(ctx context.Context, jobs int) error {
	receipt, err := r.receipt()
	if err != nil {
		return err
	}
	checked, err := receipt.Check(ctx, r.prefix(), jobs)
	if err != nil {
		return r.blame(err)
	}
	for _, d := range checked.Differences {
		differs := d.Change == archive.Missing || d.Change == archive.Modified
		if differs && !r.wasEdited(d.Path) {
			return r.blame(fmt.Errorf("%s %w", d.Path, errCutShort))
		}
	}
	return nil
}

// wasEdited reports whether a file got new content after the install, or was deleted then.
func (r *record) wasEdited(name string) bool {
	path := filepath.Join(r.prefix(), name)
	info, err := os.Lstat(path)
	for disk.IsGone(err) && path != r.prefix() {
		path = filepath.Dir(path)
		info, err = os.Lstat(path)
	}
	return err == nil && info.ModTime().After(r.Installed) && (info.IsDir() || info.Size() > 0)
}

// checkSizes is a quick checkDigests. It finds the empty files that a power cut leaves on a journalled disk.
func (r *record) checkSizes() error {
	table, err := readMembers(r.dir)
	if err != nil {
		return r.blame(err)
	}
	for i, member := range table.Members {
		if member.Size == 0 {
			continue
		}
		name := table.Path(i + 1)
		info, err := os.Lstat(filepath.Join(r.prefix(), name))
		if err == nil && info.Size() == 0 || disk.IsGone(err) && !r.wasEdited(name) {
			return r.blame(fmt.Errorf("%s %w", name, errCutShort))
		}
	}
	return nil
}

func (r *record) mayConfirm() bool { return unix.Access(r.dir, unix.W_OK) == nil }

// checkSurvived checks a package that is in doubt. A user who could not confirm it would
// have to check it each time, and so gets the quick check.
func (r *record) checkSurvived(ctx context.Context, jobs int) error {
	if r.mayConfirm() {
		return r.checkDigests(ctx, jobs)
	}
	return r.checkSizes()
}

// confirm ends the doubt about packages that were found whole, as far as this user may.
func confirm(records []*record) {
	flushed := map[string]bool{} // by root
	for _, r := range records {
		if r.Unflushed.Mount == "" || !r.mayConfirm() || disk.Exists(r.confirmation()) {
			continue
		}
		// The check may have read what is still only in memory.
		if !flushed[r.root] && disk.Flush(r.dir) != nil {
			return
		}
		flushed[r.root] = true
		if os.WriteFile(r.confirmation(), nil, 0o666) != nil {
			return
		}
		if grant, err := (Layout{Root: r.root}).SharedGrant(); err == nil {
			_ = grant.Apply(r.confirmation()) // only its name is ever read
		}
	}
}

// checkBeforeUse fails if a power cut on this machine has damaged one of the packages. It
// spares a copy of a tree, as in an image, and the many nodes that mount another's disk.
func checkBeforeUse(packages []Installed) error {
	var checked []*record
	for _, p := range packages {
		r := p.record
		if r == nil || mountOf(r.root) == "" || !r.inDoubt() {
			continue
		}
		if inode, _ := disk.Inode(r.prefix()); inode != r.Unflushed.Inode {
			continue
		}
		if err := r.checkSurvived(context.Background(), 0); err != nil {
			return fmt.Errorf("%s: %w; `rcache verify --repair` installs it again", r.Ref, err)
		}
		checked = append(checked, r)
	}
	confirm(checked)
	return nil
}
