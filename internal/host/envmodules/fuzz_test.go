package envmodules

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/buildcache/runenv"
)

// The texts are what the shell prints before and after it loads a module.
func FuzzChangesLeadToWhatTheModuleLeft(f *testing.F) {
	f.Add("cray-mpich/8", "PATH=/bin:/old\x00GONE=1", "PATH=/opt/m/bin:/bin:/last\x00MPICH_DIR=/opt/m\x00_LMFILES_=m")
	f.Add("low", "PATH=/bin", "PATH=/bin\x00MANPATH=/opt/low/share/man:\x00CPATH=/opt/low/include")
	f.Fuzz(func(t *testing.T, module, printedBefore, printedAfter string) {
		env := runenv.Parse(strings.Split(printedBefore, "\x00"))
		after := runenv.Parse(strings.Split(printedAfter, "\x00"))
		changes := changesBetween(env, after)
		if prefix := PrefixOf([]Step{{module, changes}}, 1); prefix != "" && !filepath.IsAbs(prefix) {
			t.Errorf("the prefix is %q", prefix)
		}
		if err := changes.Apply(t.Context(), env); err != nil {
			return
		}
		for name, want := range after {
			if name != "PATH" && !isBookkeeping(name) && env[name] != want {
				t.Errorf("%s is %q, not %q", name, env[name], want)
			}
		}
		path := runenv.Unique(filepath.SplitList(env["PATH"]))
		for _, folder := range filepath.SplitList(after["PATH"]) {
			isSame := func(other string) bool { return filepath.Clean(other) == filepath.Clean(folder) }
			if filepath.IsAbs(folder) && !slices.ContainsFunc(path, isSame) {
				t.Errorf("PATH is %q, without %q", env["PATH"], folder)
			}
		}
	})
}
