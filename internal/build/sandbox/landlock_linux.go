package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// hasLandlock wants version 2, as version 1 forbids every rename across folders.
func hasLandlock() bool {
	version, err := landlocksys.LandlockGetABIVersion()
	return err == nil && version >= 2
}

// restrictFiles has Landlock enforce the policy.
func restrictFiles(r request) error {
	temp := tempFolders()
	rules := r.readableRules("/", temp)
	rules = append(rules, landlock.PathAccess(landlocksys.AccessFSReadDir, "/"))
	for _, path := range slices.Concat(temp, r.Writable) {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		} else {
			rules = append(rules, landlock.RWFiles(path))
		}
	}
	rules = append(rules, landlock.RWFiles(devices()...).WithIoctlDev().IgnoreIfMissing())
	rules = append(rules, landlock.RWDirs("/dev/shm").IgnoreIfMissing())
	return landlock.V5.BestEffort().RestrictPaths(rules...)
}

// devices are those that compilers and tests use, GPUs among them.
func devices() []string {
	nvidia, _ := filepath.Glob("/dev/nvidia*") // the pattern is well formed
	common := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"}
	return slices.Concat(common, nvidia, []string{"/dev/kfd", "/dev/dri"})
}

// readableRules allows all in dir that is not hidden. Landlock has only rules
// that allow, so it names every neighbour along the way to each hidden path.
// Below the open folders, another rule allows everything.
func (r request) readableRules(dir string, open []string) []landlock.Rule {
	whole := []landlock.Rule{landlock.ROFiles(dir).IgnoreIfMissing()}
	holdsHidden := slices.ContainsFunc(r.Hidden, func(path string) bool {
		_, inside := below(dir, path)
		return inside
	})
	if !holdsHidden || slices.Contains(open, dir) {
		return whole
	}
	names, err := listNames(dir)
	if err != nil && r.Means.Mounts {
		return whole // mounts cover what is hidden
	}
	if err != nil {
		names = r.knownNames(dir)
	}
	var rules []landlock.Rule
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		// A rule on a link would open its target, which has a rule of its own or is hidden.
		if err == nil && info.Mode()&fs.ModeSymlink == 0 && !slices.Contains(r.Hidden, path) {
			rules = append(rules, r.readableRules(path, open)...)
		}
	}
	return rules
}
