package cache

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"rcache/internal/testenv"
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

// Linux refuses to link a file that has had a name and lost it, as BeeGFS refuses any link into another folder.
func TestFileThatCannotBeMovedIsCopied(t *testing.T) {
	dir := &Dir{root: t.TempDir()}
	tmp := testenv.Must(createNamedTemp(dir.root, 0o600))
	tmp.readers = Readers{Circle: Owner}
	defer tmp.Close()
	testenv.Must(tmp.file.WriteString("whole"))
	testenv.Must(0, os.Remove(tmp.name))
	tmp.name = ""
	if err := tmp.publish(dir.Location("folder/object")); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadAll(t.Context(), dir, "folder/object", 9); string(got) != "whole" {
		t.Errorf("got %q, %v", got, err)
	}
	if got := dir.Readers("folder/object"); got != tmp.readers {
		t.Errorf("the copy is open to %v", got)
	}
}

// goingStale fails its first read as NFS does when another node has replaced the file.
type goingStale struct {
	Store
	failed bool
}

func (s *goingStale) Get(context.Context, string, int64, int64) (io.ReadCloser, error) {
	if s.failed {
		return io.NopCloser(strings.NewReader("new")), nil
	}
	s.failed = true
	return io.NopCloser(iotest.ErrReader(&fs.PathError{Op: "read", Err: syscall.ESTALE})), nil
}

func TestStaleFileIsReadAgain(t *testing.T) {
	if got, err := ReadAll(t.Context(), &goingStale{}, "pointer", 9); string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
}
