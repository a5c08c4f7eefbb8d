package cache

import (
	"os"
	"path/filepath"
	"testing"
)

// Network file systems have no unnamed files, and take this path.
func TestNamedTemporaryFilesAreHiddenAndRemoved(t *testing.T) {
	dir := &Dir{root: t.TempDir()}
	for _, publish := range []bool{false, true} {
		tmp, err := createNamedTemp(dir.root, 0o666)
		if err != nil {
			t.Fatal(err)
		}
		for info, err := range dir.List(t.Context(), "") {
			t.Errorf("listed %v, %v", info, err)
		}
		if publish {
			if err := tmp.publish(filepath.Join(dir.root, "object")); err != nil {
				t.Fatal(err)
			}
		}
		tmp.Close()
	}
	if left, _ := os.ReadDir(dir.root); len(left) != 1 || left[0].Name() != "object" {
		t.Errorf("the folder holds %v", left)
	}
}
