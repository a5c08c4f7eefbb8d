package lock

import (
	"math"
	"os"
	"strings"
	"testing"
)

func FuzzAHoldersNameGivesOneProcess(f *testing.F) {
	f.Add("0123456789abcdef.4242.ABCDEFGHIJKL-fedcba9876543210")
	f.Add(".nfs000000000001")
	f.Add("space.0.A")          // to kill, this is the caller's group of processes
	f.Add("space.-7.A")         // and this is another group
	f.Add("space.4294967297.A") // the kernel would take it for process 1
	f.Fuzz(func(t *testing.T, name string) {
		space, pid, ok := parseHolderName(name)
		if ok && (pid < 1 || pid > math.MaxInt32 || !strings.HasPrefix(name, space+".")) {
			t.Errorf("it names process %d of %q", pid, space)
		}

		own := newHolderName("-" + shortDigest(name))
		space, pid, ok = parseHolderName(own)
		if !ok || space != processSpace() || pid != os.Getpid() {
			t.Errorf("%q names process %d of %q", own, pid, space)
		}
	})
}
