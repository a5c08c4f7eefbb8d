package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedReplacementLeavesOnlyTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, text := range []string{"first", "second"} {
		if err := Replace(path, []byte(text), 0o600, nil); err != nil {
			t.Fatal(err)
		}
	}
	refusal := errors.New("refused")
	if err := Replace(path, []byte("third"), 0o600, func(string) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the error of prepare", err)
	}
	text, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(text) != "second" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the folder %v", text, entries)
	}
}

func TestALinkToNowhereExistsButDoesNotResolve(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	for _, target := range []string{".", "nowhere"} {
		if err := Symlink(target, link); err != nil {
			t.Fatal(err)
		}
		if !Exists(link) || Resolves(link) != (target == ".") {
			t.Errorf("a link to %s: Exists is %v, Resolves is %v", target, Exists(link), Resolves(link))
		}
	}
}
