package unpack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rcache/fetch/unpack"
	"rcache/internal/testenv"
)

func file(name string) tar.Header { return tar.Header{Name: name, Mode: 0o644} }

func symlink(name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
}

func hardLink(name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}
}

// tarOf returns a tar file in which each regular file holds its own name.
func tarOf(headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		if h.Typeflag == 0 {
			h.Size = int64(len(h.Name))
		}
		testenv.Must(0, w.WriteHeader(&h))
		testenv.Must(io.WriteString(w, h.Name[:h.Size]))
	}
	testenv.Must(0, w.Close())
	return out.Bytes()
}

// extract unpacks an archive to dir/tree.
func extract(t *testing.T, dir string, archive []byte) (tree, top string, err error) {
	name, tree := filepath.Join(t.TempDir(), "archive"), filepath.Join(dir, "tree")
	testenv.Must(0, os.WriteFile(name, archive, 0o644))
	top, err = unpack.Tree(t.Context(), name, tree)
	return tree, top, err
}

func compress(t *testing.T, data []byte, program string, args ...string) []byte {
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Stdin = bytes.NewReader(data)
	return testenv.Must(cmd.Output())
}

func TestKeepsTimesModesAndLinksInEveryCompression(t *testing.T) {
	then := time.Date(2011, 2, 3, 4, 5, 6, 0, time.UTC)
	plain := tarOf(
		tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "a commit"}},
		tar.Header{Name: "./pkg-1/", Typeflag: tar.TypeDir, Mode: 0o555},
		tar.Header{Name: "pkg-1/configure", Mode: 0o4755, ModTime: then},
		hardLink("pkg-1/twin", "pkg-1/configure"), hardLink("pkg-1/twin", "pkg-1/twin"),
		symlink("pkg-1/inert", "/usr/lib"), file("pkg-1/deep/er/f"), file("._pkg-1"),
	)
	for _, program := range []string{"cat", "gzip", "bzip2", "xz", "zstd", "compress"} {
		t.Run(program, func(t *testing.T) {
			tree, top, err := extract(t, t.TempDir(), compress(t, plain, program))
			if err != nil || top != "pkg-1" {
				t.Fatal(top, err)
			}
			info := testenv.Must(os.Stat(tree + "/configure"))
			if !info.ModTime().Equal(then) || info.Mode()&(fs.ModeSetuid|0o100) != 0o100 {
				t.Errorf("configure is %v from %v", info.Mode(), info.ModTime())
			}
			twin := testenv.Must(os.Stat(tree + "/twin"))
			if !os.SameFile(info, twin) || testenv.Must(os.Readlink(tree+"/inert")) != "/usr/lib" {
				t.Error("the links are not as packed")
			}
			if got := string(testenv.Must(os.ReadFile(tree + "/deep/er/f"))); got != "pkg-1/deep/er/f" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestCompressOfEveryWidthWithClearedTables(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for block := range 12 { // A change of alphabet makes compress start its table again.
		for range 100_000 {
			data = append(data, byte(block*20+random.IntN(1+block*4)))
		}
	}
	for _, width := range []string{"-b10", "-b12", "-b16"} {
		packed := compress(t, data, "compress", "-f", width)
		got, err := io.ReadAll(testenv.Must(unpack.Decompress(bytes.NewReader(packed))))
		if err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: got %d of %d bytes: %v", width, len(got), len(data), err)
		}
	}
}

func zipOf(entries ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		h := &zip.FileHeader{Name: name, Method: zip.Deflate}
		if isLink {
			h.SetMode(fs.ModeSymlink | 0o777)
		}
		testenv.Must(io.WriteString(testenv.Must(w.CreateHeader(h)), target))
	}
	testenv.Must(0, w.Close())
	return out.Bytes()
}

func TestArchiveWithoutASoleFolderBecomesTheTree(t *testing.T) {
	for _, archive := range [][]byte{tarOf(file("a"), file("b/c"), symlink("l", "b")), zipOf("a", `b\c`, "l -> b")} {
		tree, top, err := extract(t, t.TempDir(), archive)
		if err != nil || top != "" {
			t.Fatal(top, err)
		}
		testenv.Must(os.Stat(tree + "/a"))
		testenv.Must(os.Stat(tree + "/l/c"))
	}
}

func TestNothingIsWrittenOutside(t *testing.T) {
	dir := t.TempDir()
	sibling := filepath.Join(dir, "sibling")
	testenv.Must(0, os.Mkdir(sibling, 0o755))
	testenv.Must(0, os.WriteFile(sibling+"/kept", []byte("kept"), 0o644))
	for name, archive := range map[string][]byte{
		"parent":              tarOf(file("ok"), file("../../sibling/x")),
		"absolute":            tarOf(file(sibling + "/x")),
		"through a link":      tarOf(symlink("link", sibling), file("link/x")),
		"through a relative":  tarOf(symlink("link", "../../sibling"), file("link/kept")),
		"folder over a link":  tarOf(symlink("link", sibling), tar.Header{Name: "link/d/", Typeflag: tar.TypeDir}),
		"hard link":           tarOf(hardLink("h", sibling+"/kept")),
		"relative hard link":  tarOf(hardLink("h", "../../sibling/kept")),
		"hard link by a link": tarOf(symlink("link", sibling), hardLink("h", "link/kept")),
		"zip parent":          zipOf("../../sibling/x"),
		"zip link":            zipOf("link -> "+sibling, "link/x"),
		"not an archive":      []byte("<html>Try our new site</html>"),
		"cut short":           tarOf(file("a"), file("b"))[:1024+100],
	} {
		if _, _, err := extract(t, dir, archive); err == nil {
			t.Fatalf("%s: the archive was accepted", name)
		}
		kept := string(testenv.Must(os.ReadFile(sibling + "/kept")))
		if len(testenv.Must(os.ReadDir(dir))) != 1 || len(testenv.Must(os.ReadDir(sibling))) != 1 || kept != "kept" {
			t.Fatalf("%s: something was left or changed", name)
		}
	}
	tree, _, err := extract(t, dir, tarOf(symlink("f", sibling+"/kept"), file("f")))
	kept := string(testenv.Must(os.ReadFile(sibling + "/kept")))
	if err != nil || string(testenv.Must(os.ReadFile(tree+"/f"))) != "f" || kept != "kept" {
		t.Errorf("a file after a link of the same name must replace the link: %v", err)
	}
}

func FuzzDecompressLZW(f *testing.F) {
	f.Add([]byte("\x90a\x02\x0a\x0c\x08"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if r, err := unpack.Decompress(bytes.NewReader(append([]byte("\x1f\x9d"), data...))); err == nil {
			_, _ = io.CopyN(io.Discard, r, 1<<24)
		}
	})
}
