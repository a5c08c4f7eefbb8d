package stage

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// SourceDate is the time that builds take for today: 1 January 1980, the earliest that a zip archive can hold.
const SourceDate = 315532800

// settle takes the user's umask and the day out of a source tree, whose modes and times an install may copy.
// What was written since start, as by a patch, stays newer than all that came with a time of its own.
func settle(tree string, start time.Time) error {
	newest := time.Unix(SourceDate, 0)
	var written []string
	err := filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if !info.ModTime().Before(start) {
			written = append(written, path)
		} else if info.ModTime().After(newest) {
			newest = info.ModTime()
		}
		if mode := usualMode(info.Mode()); mode != info.Mode()&(fs.ModePerm|fs.ModeSetgid) {
			return os.Chmod(path, mode)
		}
		return nil
	})
	later := newest.Add(time.Second)
	for _, path := range written {
		if err == nil {
			err = os.Chtimes(path, later, later)
		}
	}
	return err
}

// usualMode lets everyone do what the owner may, but for writing.
func usualMode(mode fs.FileMode) fs.FileMode {
	owner := mode & 0o700
	others := owner &^ 0o200
	return owner | others>>3 | others>>6
}
