package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"rcache/internal/testenv"
	"rcache/relocate"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "12")
	syscall.Umask(0o022)
	os.Exit(m.Run())
}

const oldPrefix = "/the/old/prefix"

func pack(t testenv.Failer, dir string, jobs int) (*Packed, []byte) {
	t.Helper()
	scanner, err := relocate.NewScanner([]relocate.Prefix{{Path: oldPrefix}})
	testenv.Check(t, err)
	var stored bytes.Buffer
	packed, err := Pack(context.Background(), dir, &stored, PackOptions{Scanner: scanner, Jobs: jobs})
	testenv.Check(t, err)
	return packed, stored.Bytes()
}

func unpack(table *Table, stored []byte, dir string, opts UnpackOptions) error {
	return Unpack(context.Background(), table, func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(stored), offset, length)), nil
	}, dir, opts)
}

// describe returns each path's mode, number of names and content.
func describe(t testenv.Failer, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	testenv.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := os.Lstat(path)
		testenv.Check(t, err)
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		names := info.Sys().(*syscall.Stat_t).Nlink
		tree[path[len(dir):]] = fmt.Sprintf("%v %d %s %x", info.Mode(), names, target, sha256.Sum256(content))
		return err
	}))
	return tree
}

func drawTree(t *rapid.T, dir string) {
	folders, files := []string{dir}, []string{}
	noise := rand.NewChaCha8([32]byte{})
	names := []string{"a", "Z", "with space", "ünï", "new\nline", "\xff\xfe", strings.Repeat("long", 40)}
	sizes := []int{0, 1, 511, 512, 513, 70_000, pieceSize - 1, pieceSize, pieceSize + 1, frameSize + pieceSize + 7}
	for i := range rapid.IntRange(0, 20).Draw(t, "members") {
		folder := rapid.SampledFrom(folders).Draw(t, "in")
		path := filepath.Join(folder, fmt.Sprint(rapid.SampledFrom(names).Draw(t, "name"), i))
		switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
		case kind == 0:
			folders = append(folders, path)
			testenv.Check(t, os.Mkdir(path, 0o750))
		case kind == 1:
			testenv.Check(t, os.Symlink("../"+rapid.SampledFrom(names).Draw(t, "target"), path))
		case kind == 2 && len(files) > 0:
			testenv.Check(t, os.Link(rapid.SampledFrom(files).Draw(t, "twin"), path))
		default:
			content := make([]byte, rapid.SampledFrom(sizes).Draw(t, "size"))
			_, _ = noise.Read(content[len(content)*7/8:])
			files = append(files, path)
			mode := rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o444, 0o600}).Draw(t, "mode")
			testenv.Check(t, os.WriteFile(path, content, mode))
		}
	}
}

func TestAnyTreeComesBackWholeFromUsAndFromTar(outer *testing.T) {
	zstd := testenv.Program(outer, "zstd")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	rapid.Check(outer, func(t *rapid.T) {
		dir, ours, tars := outer.TempDir(), outer.TempDir(), outer.TempDir()
		drawTree(t, dir)
		packed, stored := pack(t, dir, 4)
		again, storedAgain := pack(t, dir, 1)
		if !bytes.Equal(stored, storedAgain) || !bytes.Equal(packed.Table.Encode(), again.Table.Encode()) {
			t.Fatal("the bytes depend on the number of jobs")
		}
		table, err := DecodeTable(packed.Table.Encode())
		testenv.Check(t, err)
		testenv.Check(t, unpack(table, stored, ours, UnpackOptions{}))
		tar := exec.Command("sh", "-c", `"$0" -dc | tar -C "$1" -x`, zstd, tars)
		tar.Stdin = bytes.NewReader(stored)
		testenv.Check(t, tar.Run())
		want := describe(t, dir)
		for _, got := range []string{ours, tars} {
			if !maps.Equal(describe(t, got), want) {
				t.Fatalf("got %q\nwant %q", describe(t, got), want)
			}
		}
	})
}

func TestMemberDigestsAreAsSpecified(t *testing.T) {
	dir, large := t.TempDir(), bytes.Repeat([]byte("0123456789"), pieceSize/10+5)
	testenv.Check(t, os.WriteFile(dir+"/large", large, 0o644), os.WriteFile(dir+"/small", []byte("small"), 0o644))
	first, second := sha256.Sum256(large[:pieceSize]), sha256.Sum256(large[pieceSize:])
	packed, _ := pack(t, dir, 0)
	m := packed.Table.Members
	if m[0].SHA256 != sha256.Sum256(append(first[:], second[:]...)) || m[1].SHA256 != sha256.Sum256([]byte("small")) {
		t.Errorf("got %x and %x", m[0].SHA256, m[1].SHA256)
	}
}

func TestTextThatSpansFramesChangesLength(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	text := strings.Repeat(oldPrefix+"/"+strings.Repeat("x", 84)+"\n", 100_000)
	testenv.Check(t, os.WriteFile(dir+"/paths", []byte(text), 0o444))
	packed, stored := pack(t, dir, 0)
	edits, err := relocate.Move{From: []string{oldPrefix}, To: []string{"/new"}}.Edits(packed.Plan[1])
	testenv.Check(t, err)
	testenv.Check(t, unpack(packed.Table, stored, out, UnpackOptions{Edits: map[int]relocate.Edits{1: edits}}))
	got, err := os.ReadFile(out + "/paths")
	if want := strings.ReplaceAll(text, oldPrefix, "/new"); len(packed.Table.Frames) < 3 || string(got) != want {
		t.Errorf("%d frames gave %d bytes, want %d: %v", len(packed.Table.Frames), len(got), len(want), err)
	}
}

func TestChangedOrShortArchiveIsNeverDecoded(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(dir+"/file", []byte("content"), 0o644))
	packed, stored := pack(t, dir, 0)
	for i := range stored {
		changed := bytes.Clone(stored)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, stored[:i]} {
			out := t.TempDir()
			_, refused := errors.AsType[*DataError](unpack(packed.Table, bad, out, UnpackOptions{}))
			if !refused || len(describe(t, out)) > 0 {
				t.Fatalf("a fault at byte %d was not refused before any write", i)
			}
		}
	}
}

func TestMemberThatLeavesItsFolderIsRefused(t *testing.T) {
	source := t.TempDir()
	testenv.Check(t, os.WriteFile(source+"/file", []byte("content"), 0o644))
	packed, stored := pack(t, source, 0)
	file := func(parent int, name string) *Member {
		m := *packed.Table.Members[0]
		m.Parent, m.Name = parent, name
		return &m
	}
	scratch := t.TempDir()
	sibling := filepath.Join(scratch, "sibling")
	testenv.Check(t, os.Mkdir(sibling, 0o777), os.WriteFile(sibling+"/kept", []byte("kept"), 0o644))
	before := describe(t, sibling)
	link := &Member{Type: Symlink, Name: "link", Target: sibling}
	dotDot := &Member{Type: Folder, Name: ".."}
	fileLink := &Member{Type: Symlink, Name: "link", Target: sibling + "/kept"}
	for name, members := range map[string][]*Member{
		"parent path":              {file(0, "../sibling/x")},
		"absolute path":            {file(0, sibling+"/x")},
		"folder named dot-dot":     {dotDot, {Type: Folder, Parent: 1, Name: "sibling"}, file(2, "x")},
		"file below a link":        {link, file(1, "x")},
		"folder in a link's place": {link, {Type: Folder, Name: "link"}, file(2, "x")},
		"file in a link's place":   {{Type: Symlink, Name: "x", Target: sibling + "/kept"}, file(0, "x")},
		"hard link through a link": {fileLink, {Type: HardLink, Name: "x", Twin: 1}},
	} {
		out := filepath.Join(scratch, strings.ReplaceAll(name, " ", "-"))
		testenv.Check(t, os.Mkdir(out, 0o777))
		err := unpack(&Table{Frames: packed.Table.Frames, Members: members}, stored, out, UnpackOptions{})
		if _, ok := errors.AsType[*DataError](err); !ok || !maps.Equal(describe(t, sibling), before) {
			t.Errorf("%s: %v; the sibling has %q", name, err, describe(t, sibling))
		}
	}
}

func TestTableThatIsCutShortIsRefused(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(dir+"/file", []byte("content"), 0o644), os.Symlink("file", dir+"/link"))
	packed, _ := pack(t, dir, 0)
	encoded := packed.Table.Encode()
	for size := range encoded {
		if _, err := DecodeTable(encoded[:size]); err == nil {
			t.Errorf("accepted the first %d bytes", size)
		}
	}
	if _, err := DecodeTable(append(encoded, "a later addition"...)); err != nil {
		t.Error(err)
	}
}

func TestPackNamesWhatItCannotStore(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, syscall.Mkfifo(dir+"/pipe", 0o644))
	scanner, _ := relocate.NewScanner(nil)
	_, err := Pack(t.Context(), dir, io.Discard, PackOptions{Scanner: scanner})
	if !errors.Is(err, errSpecialFile) || !strings.Contains(err.Error(), dir+"/pipe") {
		t.Errorf("got %v", err)
	}
}

// Deltas make signed archives again, so a new release of the compressor must not change their bytes unnoticed.
func TestATreePacksToTheBytesThatTheFirstReleaseGave(t *testing.T) {
	const ofFirstRelease = "37eeb678441625008280cbadeee2925f02a2a51e4e4cec26a8f767abd4f7eae7"
	var numbers []byte
	for n := range 900_000 { // two frames, which have different levels
		numbers = fmt.Appendln(numbers, n+1)
	}
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "numbers"), numbers, 0o644))
	_, stored := pack(t, dir, 0)
	if digest := fmt.Sprintf("%x", sha256.Sum256(stored)); digest != ofFirstRelease {
		t.Fatal("the archive has the digest", digest)
	}
}
