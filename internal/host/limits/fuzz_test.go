package limits

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"
)

func FuzzControlGroupsLieBelowTheirTop(f *testing.F) {
	f.Add("0::/user.slice/a:b.scope\n")
	f.Add("5:cpu,pids:/slurm/job_1\n0::/../outside\n")
	f.Fuzz(func(t *testing.T, membership string) {
		folders, _ := controlGroups{top: "/top", membership: membership}.folders("pids")
		for _, folder := range folders {
			if folder != path.Clean(folder) || !strings.HasPrefix(folder+"/", "/top/") {
				t.Errorf("a group is at %q", folder)
			}
		}
	})
}

func FuzzMappedBytesAreWholePagesAndNeverNegative(f *testing.F) {
	f.Add("310000 2500 1200 4000 0 21000 0\n")
	f.Add("310000 2500")
	f.Add("-1 0 0 0 0 -1 0")
	f.Add("2251799813685248 0 0 0 0 99999999999999999999 0") // too many bytes for an int64
	page := int64(os.Getpagesize())
	f.Fuzz(func(t *testing.T, statm string) {
		all, data := parseStatm(statm)
		if all < 0 || data < 0 {
			t.Fatalf("%d and %d bytes would add to the room", all, data)
		}
		written := fmt.Sprintf("%d 1 2 3 0 %d 0\n", all/page, data/page)
		allAgain, dataAgain := parseStatm(written)
		if allAgain != all || dataAgain != data {
			t.Errorf("%d and %d come back as %d and %d", all, data, allAgain, dataAgain)
		}
	})
}
