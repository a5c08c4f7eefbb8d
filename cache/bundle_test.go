package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func writeBundle(t interface{ Fatal(...any) }, name string, partSize int64, objects map[string][]byte) []Info {
	w, err := CreateBundle(name, partSize)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for key, data := range objects {
		if err := w.Add(Info{Key: key, Size: int64(len(data))}, 0o644, writing(data)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := w.Commit()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestBundleGivesAnyRangeHoweverItIsCut(t *testing.T) {
	name, ctx := filepath.Join(t.TempDir(), "b.zip"), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.StringMatching(`[ab]/[a-cé ]{1,3}`)
		objects := rapid.MapOfN(keys, rapid.SliceOfN(rapid.Byte(), 0, 600), 0, 4).Draw(t, "objects")
		partSize := rapid.OneOf(rapid.Just(int64(0)), rapid.Int64Range(SmallestBundlePart, 1000)).Draw(t, "part size")
		files := writeBundle(t, name, partSize, objects) // over the last one
		if left, _ := filepath.Glob(name + "*"); len(left) != len(files) {
			t.Fatalf("wrote %v, but the folder has %v", files, left)
		}
		b, err := OpenBundle(rapid.SampledFrom(append(files, Info{Key: name})).Draw(t, "name").Key)
		if err != nil {
			t.Fatal(err)
		}
		listed := 0
		for info, err := range b.List(ctx, "") {
			data := objects[info.Key]
			if listed++; err != nil || info.Size != int64(len(data)) {
				t.Fatalf("listed %v, %v", info, err)
			}
			offset := rapid.IntRange(0, len(data)+1).Draw(t, "offset")
			length := rapid.IntRange(ToEnd, 700).Draw(t, "length")
			want := data[min(offset, len(data)):]
			if length != ToEnd {
				want = want[:min(length, len(want))]
			}
			r, err := b.Get(ctx, info.Key, int64(offset), int64(length))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("read %q, %v; want %q", got, err, want)
			}
		}
		if _, err := b.Stat(ctx, "a"); listed != len(objects) || !errors.Is(err, ErrNotFound) {
			t.Fatalf("listed %d of %d; a folder gives %v", listed, len(objects), err)
		}
	})
}

func TestBundleNamesEachFaultyPart(t *testing.T) {
	name := filepath.Join(t.TempDir(), "b.zip")
	files := writeBundle(t, name, 1000, map[string][]byte{"x": make([]byte, 4000)})
	if err := os.Truncate(files[1].Key, 7); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(files[len(files)-1].Key); err != nil {
		t.Fatal(err)
	}
	_, err := OpenBundle(name)
	want := "of its 5 parts, b.zip.002 is cut short at 7 of 1000 bytes, b.zip.005 is missing"
	if !errors.Is(err, ErrBadBundle) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestBundleThatIsNotCommittedLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	w, err := CreateBundle(filepath.Join(dir, "b.zip"), SmallestBundlePart)
	if err != nil {
		t.Fatal(err)
	}
	err = w.Add(Info{Key: "x", Size: 1 << 20}, 0o644, writing(make([]byte, 1<<20)))
	w.Close()
	if left, _ := os.ReadDir(dir); !errors.Is(err, errTooManyParts) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func FuzzBundle(f *testing.F) {
	name := filepath.Join(f.TempDir(), "seed.zip")
	writeBundle(f, name, 0, map[string][]byte{"a/b": []byte("content"), "c": nil})
	seed, err := os.ReadFile(name)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add(seed[:len(seed)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		name := fmt.Sprint(name, os.Getpid())
		if err := os.WriteFile(name, data, 0o666); err != nil {
			t.Fatal(err)
		}
		b, err := OpenBundle(name)
		if err != nil {
			return
		}
		defer b.content.(*parts).close()
		for info, err := range b.List(t.Context(), "") {
			if err != nil {
				return
			}
			content, err := ReadAll(t.Context(), b, info.Key, int64(len(data)))
			if !validKey(info.Key) || err == nil && int64(len(content)) != info.Size {
				t.Errorf("%v has %d bytes", info, len(content))
			}
		}
	})
}
