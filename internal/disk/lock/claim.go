package lock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
)

// A claim is a lock that needs only rename: a folder with one file, which is named
// for its holder. A rename onto a folder succeeds only if that is empty, and a
// dead holder is removed by its own name, so two waiters cannot both take over.
type claim struct {
	holder string
	stop   chan struct{}
}

const (
	claimSuffix = "+claim"
	draftPrefix = ".claim-" // and the holder's name
)

// tryClaim returns no claim and no error if another process has it. tag is the caller's flockTag.
func tryClaim(dir, tag string, seen *sighting) (*claim, error) {
	holders, _ := os.ReadDir(dir) // the rename has the last word
	for _, holder := range holders {
		path := filepath.Join(dir, holder.Name())
		hadThisFlock := tag != "" && strings.HasSuffix(path, tag)
		if !hadThisFlock && !seen.isDead(path) {
			return nil, nil
		}
		if err := os.Remove(path); err != nil && !disk.IsGone(err) {
			return nil, err
		}
	}
	name := newHolderName(tag)
	draft := filepath.Join(filepath.Dir(dir), draftPrefix+name)
	err := makeDraft(draft, name)
	if err == nil {
		err = unix.Rename(draft, dir) // os.Rename refuses any folder
	}
	c := &claim{holder: filepath.Join(dir, name), stop: make(chan struct{})}
	if err != nil && !disk.Exists(c.holder) { // NFS can report a rename as failed that it has repeated
		_ = os.RemoveAll(draft) // Held removes one that stays
		if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ESTALE) || errors.Is(err, unix.EBUSY) {
			return nil, nil
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	go c.showLife()
	return c, nil
}

// makeDraft prepares a claim that whoever may lock there can take over, whatever the umask.
func makeDraft(draft, holder string) error {
	locks, err := os.Stat(filepath.Dir(draft))
	if err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o777); err != nil {
		return err
	}
	_ = os.Chmod(draft, locks.Mode()&^fs.ModeSticky|0o700) // some file systems have no modes
	return os.WriteFile(filepath.Join(draft, holder), nil, 0o666)
}

func removeDeadDraft(draft, holder string) {
	if hasEnded(holder) || isAbandoned(draft) {
		_ = os.RemoveAll(draft) // it is in nobody's way
	}
}

func (c *claim) showLife() {
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for {
		select {
		case <-beats.C:
			_ = touch(c.holder) // Check tells if the claim is lost
		case <-c.stop:
			return
		}
	}
}

func (c *claim) release() {
	close(c.stop)
	if err := os.Remove(c.holder); err != nil {
		_ = os.Remove(c.holder) // if it stays, even this process must wait for its silence
	}
	_ = unix.Rmdir(filepath.Dir(c.holder)) // fails if the next holder has come
}
