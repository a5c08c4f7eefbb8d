package limits

import (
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
