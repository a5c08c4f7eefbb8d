package stage

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"rcache/internal/testenv"
)

// make must still find a patched file newer than what was generated from it before the release.
func TestSettleKeepsPatchedFilesNewest(t *testing.T) {
	released := time.Unix(1_500_000_000, 0)
	start := released.AddDate(5, 0, 0)
	files := []struct {
		name           string
		mode, wantMode fs.FileMode
		time, wantTime time.Time
	}{
		{"older", 0o400, 0o444, released.Add(-time.Hour), released.Add(-time.Hour)},
		{"configure", 0o700, 0o755, released, released},
		{"patched", 0o664, 0o644, start.Add(time.Minute), released.Add(time.Second)},
	}
	dir := t.TempDir()
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		testenv.Must(0, os.WriteFile(path, nil, 0o600))
		testenv.Must(0, os.Chmod(path, f.mode))
		testenv.Must(0, os.Chtimes(path, f.time, f.time))
	}
	testenv.Must(0, settle(dir, start))
	for _, f := range files {
		info := testenv.Must(os.Stat(filepath.Join(dir, f.name)))
		if info.Mode() != f.wantMode || !info.ModTime().Equal(f.wantTime) {
			t.Errorf("%s has %v and %v", f.name, info.Mode(), info.ModTime())
		}
	}
}
