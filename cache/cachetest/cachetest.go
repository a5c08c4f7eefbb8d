// Package cachetest checks that a [cache.Store] keeps the interface's contract.
package cachetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rcache/cache"
)

// Run tests the stores that open returns: each new, empty and writable.
func Run(t *testing.T, open func(t *testing.T) cache.Store) {
	for _, test := range []struct {
		name string
		run  func(fixture)
	}{
		{"ObjectsOfAnySizeComeBack", objectsOfAnySizeComeBack},
		{"RangesAreCutAtTheEnd", rangesAreCutAtTheEnd},
		{"OddKeysStayAsTheyAre", oddKeysStayAsTheyAre},
		{"MissingObjectsAreNotFound", missingObjectsAreNotFound},
		{"KeysCannotLeaveTheStore", keysCannotLeaveTheStore},
		{"FailedPutChangesNothing", failedPutChangesNothing},
		{"RacingWritersLeaveWholeObjects", racingWritersLeaveWholeObjects},
		{"ListTakesAnyPrefix", listTakesAnyPrefix},
		{"CancelledCallsFail", cancelledCallsFail},
		{"SpoolIsUnseenUntilCommitted", spoolIsUnseenUntilCommitted},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(fixture{t, open(t)}) })
	}
}

// large is past the size at which a store may split an upload.
const large = 17<<20 + 3

type fixture struct {
	*testing.T
	store cache.Store
}

func content(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) wantError(err, kind error) {
	f.Helper()
	if !errors.Is(err, kind) {
		f.Errorf("got error %v, want %q", err, kind)
	}
}

func (f fixture) put(key string, data []byte) error {
	return f.store.Put(f.Context(), key, bytes.NewReader(data), int64(len(data)))
}

func (f fixture) wantRange(key string, offset, length int64, want []byte) {
	f.Helper()
	r, err := f.store.Get(f.Context(), key, offset, length)
	f.must(err)
	defer r.Close()
	got, err := io.ReadAll(r)
	f.must(err)
	if !bytes.Equal(got, want) {
		f.Errorf("%s from %d for %d: got %d bytes %.20q, want %d bytes %.20q",
			key, offset, length, len(got), got, len(want), want)
	}
}

func (f fixture) wantKeys(prefix string, want ...string) {
	f.Helper()
	var got []string
	for info, err := range f.store.List(f.Context(), prefix) {
		f.must(err)
		got = append(got, info.Key)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.Errorf("list %q: got %q, want %q", prefix, got, want)
	}
}

func (f fixture) listError(ctx context.Context, prefix string) error {
	for _, err := range f.store.List(ctx, prefix) {
		if err != nil {
			return err
		}
	}
	return nil
}

func objectsOfAnySizeComeBack(f fixture) {
	for i, size := range []int{0, 1, 4096, 1<<20 + 1, large, 5} {
		data := content(byte(i), size+1)
		f.must(f.store.Put(f.Context(), "a/b", bytes.NewReader(data), int64(size)))
		f.wantRange("a/b", 0, cache.ToEnd, data[:size])
		stat, err := f.store.Stat(f.Context(), "a/b")
		f.must(err)
		infos := []cache.Info{stat}
		for info, err := range f.store.List(f.Context(), "") {
			f.must(err)
			infos = append(infos, info)
		}
		for _, info := range infos {
			recent := time.Since(info.ModTime).Abs() <= time.Hour
			if len(infos) != 2 || info.Key != "a/b" || info.Size != int64(size) || !recent {
				f.Errorf("an object of %d bytes is described as %v", size, infos)
			}
		}
	}
	_, err := cache.ReadAll(f.Context(), f.store, "a/b", 4)
	f.wantError(err, cache.ErrTooLarge)
}

func rangesAreCutAtTheEnd(f fixture) {
	for _, data := range [][]byte{[]byte("0123456789"), nil} {
		f.must(f.put("digits", data))
		for _, offset := range []int64{0, 1, 9, 10, 99} {
			rest := data[min(offset, int64(len(data))):]
			f.wantRange("digits", offset, cache.ToEnd, rest)
			for _, length := range []int64{0, 1, 4, 99} {
				f.wantRange("digits", offset, length, rest[:min(length, int64(len(rest)))])
			}
		}
	}
}

func oddKeysStayAsTheyAre(f fixture) {
	long := strings.Repeat("long/", 40)
	keys := []string{
		"a b", "a+b", "a%20b", "gtk+/x?y=1&z#f", "é/日本", "sha256:ab", "..a/.b", "-rf",
		"q'\"<>;*", "A_B", "a__b", long + "1", long + "2",
	}
	for _, key := range keys {
		f.must(f.put(key, []byte(key)))
	}
	for _, key := range keys {
		f.wantRange(key, 0, cache.ToEnd, []byte(key))
	}
	f.wantKeys("", keys...)
	f.wantKeys(long+"1", long+"1")
}

func missingObjectsAreNotFound(f fixture) {
	f.wantKeys("")
	f.must(f.put("folder/file", nil))
	f.must(f.put("gone", nil))
	f.must(f.store.Delete(f.Context(), "gone"))
	for _, key := range []string{"gone", "never/there", "folder", "folder/file/below"} {
		_, err := f.store.Stat(f.Context(), key)
		f.wantError(err, cache.ErrNotFound)
		_, err = f.store.Get(f.Context(), key, 0, cache.ToEnd)
		f.wantError(err, cache.ErrNotFound)
		if !strings.Contains(fmt.Sprint(err), f.store.Location(key)) {
			f.Errorf("the error does not name the object: %v", err)
		}
		f.must(f.store.Delete(f.Context(), key))
	}
	f.wantKeys("", "folder/file")
}

func keysCannotLeaveTheStore(f fixture) {
	for _, key := range []string{"", ".", "..", "../x", "a/../../x", "a//b", "a/", "a/./b", "a\x00b"} {
		f.wantError(f.put(key, nil), cache.ErrInvalidKey)
		f.wantError(f.store.Delete(f.Context(), key), cache.ErrInvalidKey)
		_, err := f.store.Stat(f.Context(), key)
		f.wantError(err, cache.ErrInvalidKey)
		_, err = f.store.Get(f.Context(), key, 0, cache.ToEnd)
		f.wantError(err, cache.ErrInvalidKey)
	}
	f.wantError(f.listError(f.Context(), "../"), cache.ErrInvalidKey)
	f.wantError(f.listError(f.Context(), "/"), cache.ErrInvalidKey)
}

// brokenSource ends with err where its data does.
type brokenSource struct {
	data *bytes.Reader
	err  error
}

func (s brokenSource) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.data.ReadAt(p, offset)
	if err != nil {
		err = s.err
	}
	return n, err
}

func failedPutChangesNothing(f fixture) {
	f.must(f.put("old", []byte("kept")))
	for _, size := range []int{100, 2 << 20, large} {
		short := bytes.NewReader(make([]byte, size-1))
		for i, cause := range []error{io.EOF, io.ErrUnexpectedEOF, errors.New("disk failure")} {
			err := f.store.Put(f.Context(), []string{"old", "new"}[i%2], brokenSource{short, cause}, int64(size))
			if err == nil || errors.Is(err, cache.ErrUnreachable) {
				f.Errorf("%d bytes ending in %v: got error %v", size, cause, err)
			}
		}
	}
	f.wantRange("old", 0, cache.ToEnd, []byte("kept"))
	f.wantKeys("", "old")
}

func racingWritersLeaveWholeObjects(f fixture) {
	const size = 100_000
	var group sync.WaitGroup
	for writer := range byte(16) {
		group.Go(func() {
			err := f.put("new/folder/contested", bytes.Repeat([]byte{writer}, size))
			if err != nil {
				f.Error(err)
			}
			got, err := cache.ReadAll(f.Context(), f.store, "new/folder/contested", size)
			if err != nil || len(got) != size || bytes.Count(got, got[:1]) != size {
				f.Errorf("read a torn object of %d bytes: %v", len(got), err)
			}
		})
	}
	group.Wait()
	f.wantKeys("", "new/folder/contested")
}

func listTakesAnyPrefix(f fixture) {
	for _, key := range []string{"a/1", "a/b/2", "ab/3", "ac", "b"} {
		f.must(f.put(key, nil))
	}
	f.wantKeys("a", "a/1", "a/b/2", "ab/3", "ac")
	f.wantKeys("a/", "a/1", "a/b/2")
	f.wantKeys("a/b/2", "a/b/2")
	f.wantKeys("b/")
	f.wantKeys("c/d/")
	for range f.store.List(f.Context(), "") {
		break // an iterator that went on would panic
	}
}

func cancelledCallsFail(f fixture) {
	f.must(f.put("old", nil))
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	f.wantError(f.store.Put(ctx, "new", strings.NewReader("x"), 1), context.Canceled)
	f.wantError(f.listError(ctx, ""), context.Canceled)
	_, err := f.store.Get(ctx, "old", 0, cache.ToEnd)
	f.wantError(err, context.Canceled)
	f.wantKeys("", "old")
}

func spoolIsUnseenUntilCommitted(f fixture) {
	for _, commit := range []bool{false, true} {
		spool, err := cache.NewSpool(f.store)
		f.must(err)
		_, err = spool.File().WriteString("spooled")
		f.must(err)
		f.wantKeys("")
		if commit {
			f.must(spool.Commit(f.Context(), "blobs/x"))
		}
		f.must(spool.Close())
	}
	f.wantKeys("", "blobs/x")
	f.wantRange("blobs/x", 0, cache.ToEnd, []byte("spooled"))
}
