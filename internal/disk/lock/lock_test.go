package lock

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func mustTry(t *testing.T, path string) *Lock {
	t.Helper()
	held, err := Try(path)
	if err != nil {
		t.Fatal(err)
	}
	return held
}

// dieElsewhere leaves a lock as a killed process does whose number means nothing here.
func dieElsewhere(t *testing.T, held *Lock) (holder string) {
	close(held.claim.stop)
	_ = held.file.Close()
	holder = strings.Replace(held.claim.holder, processSpace(), "elsewhere", 1)
	if err := os.Rename(held.claim.holder, holder); err != nil {
		t.Fatal(err)
	}
	return holder
}

func TestAFlockAloneExcludes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	earlierRelease, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := unix.Flock(int(earlierRelease.Fd()), unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if mustTry(t, path) != nil {
		t.Error("the lock was taken under another's flock")
	}
	_ = earlierRelease.Close()
	if mustTry(t, path) == nil {
		t.Error("the lock is still taken")
	}
}

func TestTheLockOfAKilledContainerIsFreeAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	dieElsewhere(t, mustTry(t, path))
	if mustTry(t, path) == nil {
		t.Error("the lock is still taken")
	}
}

func TestAClaimFromAnotherNodeHoldsUntilItIsOld(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder := filepath.Join(path+claimSuffix, "elsewhere.1.ID")
	if err := os.Rename(dieElsewhere(t, mustTry(t, path)), holder); err != nil {
		t.Fatal(err)
	}
	light, err := TryLight(path)
	if light != nil || err != nil || mustTry(t, path) != nil {
		t.Fatalf("the claim was passed over (%v)", err)
	}
	longAgo := time.Now().Add(-2 * deadlyAge)
	if err := os.Chtimes(holder, longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	if mustTry(t, path) == nil {
		t.Error("the lock is still taken")
	}
}
