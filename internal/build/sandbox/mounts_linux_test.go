package sandbox

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func FuzzTheLastMountAtAPathCounts(f *testing.F) {
	f.Add("20 1 8:1 / /a\\040b rw,nosuid - ext4 /dev/a rw", "/a b")
	f.Add("cut short", "/a\\040\n")
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	f.Fuzz(func(t *testing.T, earlier, path string) {
		table := earlier + "\n21 20 0:5 / " + escape.Replace(path) + " ro,nodev - tmpfs none rw\n"
		if flags := parseMounts(table)[path]; flags != unix.MS_RDONLY|unix.MS_NODEV {
			t.Errorf("its flags are %#x", flags)
		}
	})
}
