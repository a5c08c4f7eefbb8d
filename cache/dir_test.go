package cache_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"rcache/cache"
	"rcache/cache/cachetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, location string) cache.Store {
	t.Helper()
	store, err := cache.Open(location, cache.Options{})
	must(t, err)
	return store
}

func put(t testing.TB, store cache.Store, key, text string) error {
	return store.Put(t.Context(), key, strings.NewReader(text), int64(len(text)))
}

func read(t testing.TB, store cache.Store, key string) (string, error) {
	data, err := cache.ReadAll(t.Context(), store, key, 1<<30)
	return string(data), err
}

// wantError checks an error's kind, if one is given, and its text.
func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want kind %v with %q", err, kind, text)
	}
}

func TestDirConforms(t *testing.T) {
	cachetest.Run(t, func(t *testing.T) cache.Store { return open(t, filepath.Join(t.TempDir(), "not", "yet")) })
}

func TestDirFollowsTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o002))
	store := open(t, t.TempDir())
	must(t, put(t, store, "folder/file", "x"))
	for key, want := range map[string]os.FileMode{"folder": 0o775, "folder/file": 0o664} {
		info, err := os.Stat(store.Location(key))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", key, info.Mode(), want)
		}
	}
}

func TestDirCommitsItsSpoolWithoutCopying(t *testing.T) {
	store := open(t, t.TempDir())
	spool, err := cache.NewSpool(store)
	must(t, err)
	defer spool.Close()
	must(t, spool.Commit(t.Context(), "a/b"))
	spooled, _ := spool.File().Stat()
	stored, _ := os.Stat(store.Location("a/b"))
	if !os.SameFile(spooled, stored) {
		t.Error("the object is another file than the spool")
	}
}

func TestLinksAreRelativeAndRefreshed(t *testing.T) {
	store := open(t, t.TempDir())
	for _, target := range []string{"blobs/1", "blobs/2", "blobs/2"} {
		must(t, put(t, store, target, target))
		must(t, store.(cache.Linker).Link(t.Context(), "pkg/alias", target))
		link, _ := os.Readlink(store.Location("pkg/alias"))
		if got, err := read(t, store, "pkg/alias"); got != target || link != "../"+target {
			t.Errorf("the link to %s is %q and reads %q, %v", target, link, got, err)
		}
	}
	wantError(t, store.(cache.Linker).Link(t.Context(), "pkg/alias", "../outside"), cache.ErrInvalidKey, "../outside")
}

// A limit on file size fails a write as a full disk does, and needs no privilege.
func TestFailedWriteNamesThePathAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max}))
	err := put(t, open(t, dir), "big", strings.Repeat("x", 2<<20))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	wantError(t, err, syscall.EFBIG, filepath.Join(dir, "big"))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func listError(t *testing.T, store cache.Store, prefix string) error {
	_, err := cache.Keys(t.Context(), store, prefix, nil)
	return err
}

func TestListingFollowsLinksAndFailsOnBrokenOnes(t *testing.T) {
	store := open(t, t.TempDir())
	disk := t.TempDir()
	must(t, put(t, open(t, disk), "b/c", "x"))
	must(t, put(t, store, "top/plain", "x"))
	must(t, os.Symlink(disk, store.Location("top/a")))
	if got := strings.Join(keysOf(t, store, "top/"), " "); got != "top/a/b/c top/plain" {
		t.Errorf("listed %s", got)
	}

	must(t, os.Symlink("..", filepath.Join(disk, "b/up")))
	wantError(t, listError(t, store, ""), nil, "circle")

	must(t, os.RemoveAll(disk))
	for _, prefix := range []string{"", "top/a", "top/a/", "top/a/b/c"} {
		err := listError(t, store, prefix)
		wantError(t, err, nil, "is a link to "+disk)
		if errors.Is(err, cache.ErrNotFound) || cache.CannotList(err) {
			t.Errorf("a broken link passes for an absence: %v", err)
		}
	}
	wantError(t, listError(t, open(t, store.Location("top/a/cache")), ""), nil, "is a link to")
	must(t, listError(t, store, "top/absent/"))
}
