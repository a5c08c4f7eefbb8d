package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
	"rcache/verify"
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

	// A holder touches its file every heartbeat, and is taken for dead after a
	// silence that outlasts the attribute cache of an NFS client.
	heartbeat     = 5 * time.Second
	deadlySilence = 90 * time.Second
)

// A sighting is when a waiter, by its own clock, last saw a holder show life.
type sighting struct {
	holder  string
	touched time.Time
	at      time.Time
}

// processSpace names the set of processes whose numbers mean the same to this one.
var processSpace = sync.OnceValue(func() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	if err != nil || namespace == "" {
		return uniqueName()
	}
	return verify.Sum(append(boot, namespace...)).Hex()[:16]
})

// tryClaim returns no claim and no error if another process has it.
func tryClaim(dir string, seen *sighting) (*claim, error) {
	holders, _ := os.ReadDir(dir) // the rename has the last word
	for _, holder := range holders {
		path := filepath.Join(dir, holder.Name())
		if !seen.isDead(path) {
			return nil, nil
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	draft, name := disk.DraftOf(dir), fmt.Sprintf("%s.%d.%s", processSpace(), os.Getpid(), uniqueName())
	locks, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	err = cmp.Or(Grant{mode: locks.Mode()}.MakeFolder(draft), os.WriteFile(filepath.Join(draft, name), nil, 0o666))
	if err == nil {
		err = unix.Rename(draft, dir) // os.Rename refuses any folder
	}
	c := &claim{filepath.Join(dir, name), make(chan struct{})}
	if err != nil && !disk.Exists(c.holder) { // NFS can report a rename as failed that it has repeated
		os.RemoveAll(draft)
		if errors.Is(err, fs.ErrExist) {
			return nil, nil
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	go c.showLife()
	return c, nil
}

func (s *sighting) isDead(holder string) bool {
	if parts := strings.Split(filepath.Base(holder), "."); len(parts) == 3 && parts[0] == processSpace() {
		if pid, err := strconv.Atoi(parts[1]); err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return true
		}
	}
	info, err := os.Stat(holder)
	if err != nil {
		return false
	}
	if holder != s.holder || !info.ModTime().Equal(s.touched) {
		*s = sighting{holder, info.ModTime(), time.Now()}
	}
	return time.Since(s.at) > deadlySilence
}

func (c *claim) showLife() {
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for {
		select {
		case now := <-beats.C:
			_ = os.Chtimes(c.holder, now, now) // Check tells if the claim is lost
		case <-c.stop:
			return
		}
	}
}

func (c *claim) release() {
	close(c.stop)
	os.Remove(c.holder)
	os.Remove(filepath.Dir(c.holder)) // fails if the next holder has come
}
