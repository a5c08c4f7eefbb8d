package archive_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"rcache/buildcache/archive"
	"rcache/internal/testenv"
	"rcache/relocate"
)

// plainTar takes "NAME" for a file, "NAME/", "NAME -> TARGET" and "NAME => TWIN".
func plainTar(members ...string) []byte {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, member := range members {
		h := &tar.Header{Name: member, Mode: 0o644}
		if name, target, ok := strings.Cut(member, " -> "); ok {
			h.Typeflag, h.Name, h.Linkname = tar.TypeSymlink, name, target
		} else if name, twin, ok := strings.Cut(member, " => "); ok {
			h.Typeflag, h.Name, h.Linkname = tar.TypeLink, name, twin
		}
		_ = w.WriteHeader(h)
	}
	_ = w.Close()
	return stream.Bytes()
}

// extractBeside extracts next to a folder that holds one file, and fails the test if anything there changes.
func extractBeside(t *testing.T, stream []byte) error {
	scratch := t.TempDir()
	dir, secret := filepath.Join(scratch, "prefix"), filepath.Join(scratch, "sibling", "secret")
	testenv.Check(t, os.Mkdir(dir, 0o777))
	testenv.Check(t, os.Mkdir(filepath.Dir(secret), 0o777))
	testenv.Check(t, os.WriteFile(secret, []byte("kept"), 0o666))
	_, err := archive.Extract(t.Context(), bytes.NewReader(stream), dir, archive.ExtractOptions{Marker: "mark"})
	var outside []string
	_ = fs.WalkDir(os.DirFS(scratch), ".", func(path string, _ fs.DirEntry, _ error) error {
		if path == "prefix" {
			return fs.SkipDir
		}
		outside = append(outside, path)
		return nil
	})
	if content, _ := os.ReadFile(secret); len(outside) != 3 || string(content) != "kept" {
		t.Errorf("the folders around it changed: %q, %q", outside, content)
	}
	return err
}

var refusedTars = map[string][]string{
	"would leave its folder":    {"top/mark", "top/../../../sibling/x"},
	"is not a folder":           {"top/mark", "top/link -> ../../../sibling", "top/link/x"},
	"hard link to no file":      {"top/mark", "top/twin => ../../sibling/secret"},
	"occurs twice":              {"top/mark", "top/x -> ../../../sibling/secret", "top/x"},
	`"top2" lies outside top`:   {"top/mark", "top2/x"},
	"no folder of the archive":  {"top/x", "top/mark -> x"},
	`"above" lies outside a/to`: {"a/top/mark", "above"},
}

func TestPlainTarCannotWriteOutsideItsFolder(t *testing.T) {
	for want, members := range refusedTars {
		err := extractBeside(t, plainTar(members...))
		if _, blamed := errors.AsType[*archive.DataError](err); !blamed || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", members, err, want)
		}
	}
}

func FuzzExtract(f *testing.F) {
	for _, members := range refusedTars {
		f.Add(strings.Join(members, "\n"))
	}
	f.Fuzz(func(t *testing.T, members string) { _ = extractBeside(t, plainTar(strings.Split(members, "\n")...)) })
}

// A tree gets one hash in both formats, and is verified in one way, only while this holds.
func TestPlainTarIsDescribedAsAPackIs(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	large := make([]byte, 5<<19)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	copy(large[1<<20-4:], "\x00/old/prefix\x00")
	long := strings.Repeat("n", 120)
	testenv.Check(t, os.Mkdir(from+"/"+long, 0o755))
	testenv.Check(t, os.WriteFile(from+"/"+long+"/large", large, 0o755))
	testenv.Check(t, os.WriteFile(from+"/empty", nil, 0o644))
	testenv.Check(t, os.WriteFile(from+"/mark", []byte("-L/old/prefix/lib\n"), 0o644))
	testenv.Check(t, os.Link(from+"/mark", from+"/twin"))
	testenv.Check(t, os.Symlink("/old/prefix/x", from+"/link"))
	scanner := testenv.Must(relocate.NewScanner([]relocate.Prefix{{Path: "/old/prefix"}}))
	packed := testenv.Must(archive.Pack(t.Context(), from, io.Discard, archive.PackOptions{Scanner: scanner}))

	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	moveDown := func(h *tar.Header) bool {
		h.Name = "a/top/" + h.Name
		if h.Typeflag == tar.TypeLink {
			h.Linkname = "a/top/" + h.Linkname
		}
		return true
	}
	opts := archive.TarOptions{Scanner: scanner, Digests: true, Header: moveDown}
	written := testenv.Must(archive.WriteTar(t.Context(), from, w, opts))
	_ = w.Close()
	written.Table.Frames = packed.Table.Frames
	if !bytes.Equal(written.Table.Encode(), packed.Table.Encode()) || !reflect.DeepEqual(written.Plan, packed.Plan) {
		t.Error("WriteTar and Pack describe the tree differently")
	}

	tree := testenv.Must(archive.Extract(t.Context(), &stream, to, archive.ExtractOptions{Marker: "mark"}))
	others := []string{"link", long + "/large", "absent"}
	scanned := testenv.Must(tree.Scan(t.Context(), scanner, []string{"twin"}, others))
	if !reflect.DeepEqual(scanned.Plan, packed.Plan) || len(packed.Plan) != 3 {
		t.Errorf("got the plan %v, want %v", scanned.Plan, packed.Plan)
	}
	for i, m := range testenv.Must(archive.DecodeTable(scanned.Table.Encode())).Members {
		want := *packed.Table.Members[i]
		if want.Offset = m.Offset; m.Type != archive.Symlink && *m != want {
			t.Errorf("got %+v, want %+v", *m, want)
		}
	}
	if !bytes.Equal(testenv.Must(os.ReadFile(to+"/"+long+"/large")), large) {
		t.Error("the large file changed")
	}
}
