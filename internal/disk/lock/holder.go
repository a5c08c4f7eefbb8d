package lock

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
	"rcache/verify"
)

const (
	// A holder touches its file every heartbeat. A waiter takes it for dead after
	// watching a silence that outlasts the attribute cache of an NFS client.
	heartbeat     = 5 * time.Second
	deadlySilence = 90 * time.Second

	// A file of this age needs no watching. The margin is for clocks that disagree.
	deadlyAge = 5 * time.Minute
)

var bootID = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return disk.UniqueName() // which no other process shares
	}
	return string(id)
})

// processSpace names the set of processes whose numbers mean the same to this one.
var processSpace = sync.OnceValue(func() string {
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return disk.UniqueName()
	}
	return shortDigest(bootID() + namespace)
})

func shortDigest(text string) string { return verify.Sum([]byte(text)).Hex()[:16] }

// flockTag names the flock on a file, or is "" if that does not even exclude this process. Whoever has a
// flock with the tag of a claim's holder knows that the holder is dead, be it in another container.
func flockTag(locked *os.File) string {
	info, err := locked.Stat()
	// A file server may give the inode of an open file to a new one, once another node has removed it.
	if err != nil || disk.LocalMount(locked.Name()) == "" {
		return ""
	}
	again, err := os.OpenFile(locked.Name(), os.O_RDWR, 0)
	if err != nil {
		return ""
	}
	defer again.Close()
	if !errors.Is(unix.Flock(int(again.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) || !stillNamed(locked) {
		return ""
	}
	stat := info.Sys().(*syscall.Stat_t)
	return "-" + shortDigest(fmt.Sprint(bootID(), stat.Dev, stat.Ino))
}

func newHolderName(tag string) string {
	return fmt.Sprintf("%s.%d.%s%s", processSpace(), os.Getpid(), disk.UniqueName(), tag)
}

// parseHolderName returns the process that [newHolderName] has put in a name.
func parseHolderName(name string) (space string, pid int, ok bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 3 {
		return "", 0, false
	}
	// The kernel reads only 32 bits, and takes a number below 1 for a group of processes.
	number, err := strconv.ParseInt(parts[1], 10, 32)
	if err != nil || number < 1 {
		return "", 0, false
	}
	return parts[0], int(number), true
}

// hasEnded reports whether a holder's name is that of a process on this node which is gone.
func hasEnded(name string) bool {
	space, pid, ok := parseHolderName(name)
	if !ok || space != processSpace() {
		return false
	}
	if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return true
	}
	// A killed process keeps its number until its parent asks for it, which in a container may be never.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
}

// touch sets a file's time by the file system's clock, which on NFS is the server's.
func touch(path string) error { return unix.Utimes(path, nil) }

// isAbandoned reports whether a file has a deadly age, by this node's clock and by the file system's.
func isAbandoned(path string) bool {
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) < deadlyAge {
		return false
	}
	folder := filepath.Dir(path)
	if touch(folder) != nil {
		return false
	}
	now, err := os.Stat(folder)
	return err == nil && now.ModTime().Sub(info.ModTime()) >= deadlyAge
}

// A sighting is when a waiter, by its own clock, last saw a holder show life.
type sighting struct {
	holder  string
	touched time.Time
	at      time.Time
}

func (s *sighting) isDead(holder string) bool {
	if hasEnded(filepath.Base(holder)) || isAbandoned(holder) {
		return true
	}
	info, err := os.Stat(holder)
	if err != nil {
		return false
	}
	if holder != s.holder || !info.ModTime().Equal(s.touched) {
		*s = sighting{holder: holder, touched: info.ModTime(), at: time.Now()}
	}
	return time.Since(s.at) > deadlySilence
}
