package lock

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestClaimHasOneHolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "claim")
	var holders atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for held := 0; held < 20; {
				c, err := tryClaim(dir, "", &sighting{})
				if err != nil {
					t.Error(err)
					return
				}
				if c == nil {
					time.Sleep(time.Millisecond)
					continue
				}
				if holders.Add(1) != 1 {
					t.Error("two hold the claim")
				}
				time.Sleep(100 * time.Microsecond)
				holders.Add(-1)
				c.release()
				held++
			}
		})
	}
	group.Wait()
}

func TestOnlyASilentHolderLosesItsClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "claim")
		first, err := tryClaim(dir, "", &sighting{})
		if err != nil {
			t.Fatal(err)
		}
		var seen sighting
		wait := func() *claim {
			for range 2 * deadlySilence / time.Second {
				time.Sleep(time.Second)
				if c, _ := tryClaim(dir, "", &seen); c != nil {
					return c
				}
			}
			return nil
		}
		if wait() != nil {
			t.Fatal("a live holder lost its claim")
		}
		close(first.stop) // as if its node had crashed
		second := wait()
		if second == nil {
			t.Fatal("a silent holder kept its claim")
		}
		defer second.release()
		if err := (&Lock{file: os.Stdin, claim: first}).Check(); !errors.Is(err, ErrTakenOver) {
			t.Error("the first holder would go on to commit")
		}
	})
}
