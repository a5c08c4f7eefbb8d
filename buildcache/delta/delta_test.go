package delta

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"rcache/buildcache/archive"
	"rcache/relocate"

	"rcache/internal/testenv"
)

var damages = flag.Int("delta.damages", 300, "how many bytes TestAChangedByte changes, one at a time")

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "15")
	os.Exit(m.Run())
}

var ctx = context.Background()

func noise(seed byte, size int) string { return string(testenv.Noise(seed, size)) }

// A tree has the content of files by path. In it, PREFIX stands for the package's prefix.
type tree map[string]string

// A packed is a tree in an archive.
type packed struct {
	*Package
	stored []byte
	files  tree
}

func pack(t testenv.Failer, dir, prefix string, files tree) packed {
	t.Helper()
	p := packed{files: tree{}}
	for name, text := range files {
		p.files[name] = strings.ReplaceAll(text, "PREFIX", prefix)
		path := filepath.Join(dir, name)
		testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(p.files[name]), 0o755))
	}
	scanner, err := relocate.NewScanner([]relocate.Prefix{{Path: prefix, Unique: true}})
	testenv.Check(t, err)
	var stored bytes.Buffer
	found, err := archive.Pack(ctx, dir, &stored, archive.PackOptions{Scanner: scanner})
	testenv.Check(t, err)
	p.Package = &Package{Table: found.Table, Plan: found.Plan, Prefixes: []Prefix{{Role: "package", Path: prefix}}}
	p.Blobs = map[string][]byte{"members": found.Table.Encode()}
	p.setArchive(stored.Bytes())
	return p
}

func (p *packed) setArchive(stored []byte) {
	p.stored = stored
	p.Files = archive.OpenStored(p.Table, opener(stored))
}

func opener(stored []byte) archive.Opener {
	return func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(stored), offset, length)), nil
	}
}

// install unpacks the package for a prefix that is shorter than its own.
func (p packed) install(t testenv.Failer, dir string) *Package {
	t.Helper()
	move := relocate.Move{From: []string{p.Prefixes[0].Path}, To: []string{"/site"}}
	edits := map[int]relocate.Edits{}
	for number, file := range p.Plan {
		var err error
		edits[number], err = move.Edits(file)
		testenv.Check(t, err)
	}
	testenv.Check(t, archive.Unpack(ctx, p.Table, opener(p.stored), dir, archive.UnpackOptions{Edits: edits}))
	installed := *p.Package
	installed.Files = archive.OpenInstalled(p.Table, dir, archive.CheckOptions{Edits: edits})
	return &installed
}

func makeDelta(t testenv.Failer, base, target *Package, o Options) []byte {
	t.Helper()
	var out bytes.Buffer
	o.Roles = []string{"members"}
	o.Limit = 1 << 30
	made, err := Make(ctx, &out, base, target, o)
	testenv.Check(t, err)
	if made.Size != int64(out.Len()) {
		t.Fatal("wrote", out.Len(), "bytes, and told of", made.Size)
	}
	return out.Bytes()
}

func repack(delta []byte, base *Package, table *archive.Table) ([]byte, error) {
	body := bytes.NewReader(delta)
	patch, err := Open(body, base)
	if err != nil {
		return nil, err
	}
	var stored bytes.Buffer
	err = patch.Repack(ctx, body, table, &stored, 0)
	return stored.Bytes(), err
}

// unpack fails the test if the delta is accepted and gives anything but the target's files.
func unpack(t testenv.Failer, delta []byte, base *Package, target packed, dir string) error {
	t.Helper()
	body := bytes.NewReader(delta)
	patch, err := Open(body, base)
	if err == nil {
		err = patch.Unpack(ctx, body, target.Table, dir, archive.UnpackOptions{})
	}
	if err != nil {
		return err
	}
	for name, want := range target.files {
		got, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || string(got) != want {
			t.Fatal(name, "is wrong:", err)
		}
	}
	return nil
}

const (
	oldPrefix = "/build/tree/pkg-1.0-aaaaaaaa"
	newPrefix = "/build/other/tree/pkg-1.1-bbbbbbbb"
)

func drawChange(t *rapid.T, old tree) tree {
	changed := maps.Clone(old)
	for i, name := range slices.Sorted(maps.Keys(old)) {
		text := old[name]
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		to := rapid.IntRange(at, min(len(text), at+5000)).Draw(t, "to")
		switch rapid.IntRange(0, 5).Draw(t, "change") {
		case 0:
			delete(changed, name)
		case 1:
			changed[name] = text[:at] + noise(99, rapid.IntRange(0, 3000).Draw(t, "inserted")) + text[to:]
		case 2:
			changed[name] = text[at:] + "PREFIX" + text[:at]
		case 3:
			changed[fmt.Sprint("moved/", i)] = text[:at] + text[to:]
			delete(changed, name)
		case 4:
			changed[name+".copy"] = text
		}
	}
	return changed
}

func TestADeltaBetweenLongFramesIsSmallAndGivesTheSignedArchive(t *testing.T) {
	kernel := noise(1, 5<<20)
	old, changed := tree{}, tree{}
	for gpu := range 4 {
		name := fmt.Sprint("kernels/", gpu)
		old[name] = noise(byte(gpu), 1000*gpu) + kernel + "\x00PREFIX/share\x00"
		changed[name] = old[name][:3<<20] + noise(50+byte(gpu), 700) + old[name][3<<20:]
	}
	changed["kernels/2"] = strings.TrimSuffix(old["kernels/2"], "\x00PREFIX/share\x00")
	base := pack(t, t.TempDir(), oldPrefix, old)
	target := pack(t, t.TempDir(), newPrefix, changed)
	delta := makeDelta(t, base.Package, target.Package, Options{CheckRepack: true})
	if len(target.Table.Frames) != 1 || len(delta) > 5000 {
		t.Fatal("a delta of", len(delta), "bytes for", len(target.Table.Frames), "frames")
	}
	testenv.Check(t, unpack(t, delta, base.install(t, t.TempDir()), target, t.TempDir()))
	stored, err := repack(delta, base.Package, target.Table)
	if err != nil || !bytes.Equal(stored, target.stored) {
		t.Fatal("the archive has other bytes:", err)
	}
}

func TestAnyChangeComesBackAsFilesAndAsTheSignedArchive(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		old := tree{"lib/kept": noise(100, 400_000)}
		for i := range rapid.IntRange(0, 6).Draw(t, "files") {
			size := rapid.SampledFrom([]int{0, 1, 700, 40_000, 1 << 20, 5<<20 + 3}).Draw(t, "size")
			text := noise(byte(i), size)
			if rapid.Bool().Draw(t, "text") {
				text = "#!PREFIX/bin/sh\n" + strings.Repeat(fmt.Sprintf("%x PREFIX/lib\n", text[:size/200]), 3)
			} else if rapid.Bool().Draw(t, "site") {
				text = text[:size/2] + "\x00PREFIX/share\x00" + text[size/2:]
			}
			old[fmt.Sprintf("%s/%d", strings.Repeat("d", 1+40*i), i)] = text
		}
		changed := drawChange(t, old)
		changed["lib/kept"] = old["lib/kept"]
		base := pack(t, outer.TempDir(), oldPrefix, old)
		target := pack(t, outer.TempDir(), newPrefix, changed)
		installed := base.install(t, outer.TempDir())

		delta := makeDelta(t, base.Package, target.Package, Options{CheckRepack: true})
		if !bytes.Equal(delta, makeDelta(t, installed, target.Package, Options{Jobs: 1})) {
			t.Fatal("the delta depends on the number of jobs, or on where the base lies")
		}
		testenv.Check(t, unpack(t, delta, installed, target, outer.TempDir()))
		stored, err := repack(delta, base.Package, target.Table)
		testenv.Check(t, err)
		if !bytes.Equal(stored, target.stored) {
			t.Fatal("the archive has other bytes")
		}

		body := bytes.NewReader(delta)
		patch, err := Open(body, installed)
		testenv.Check(t, err)
		table, err := patch.Blob("members")
		testenv.Check(t, err)
		if !bytes.Equal(table, target.Blobs["members"]) {
			t.Fatal("the blob has other bytes")
		}
		files, err := patch.Apply(ctx, body, target.Table, 0)
		testenv.Check(t, err)
		defer files.Close()
		for i := range target.Table.Members {
			if target.Table.Members[i].Type == archive.File {
				testenv.Check(t, target.Table.CheckFile(ctx, files, i+1))
			}
		}
	})
}

func TestADeltaCostsAboutWhatChanged(t *testing.T) {
	large := noise(1, 9<<20)
	kept := noise(2, 1<<19)
	var sites, relinked strings.Builder
	for chunk := range slices.Chunk([]byte(large[:1<<20]), 100) {
		fmt.Fprintf(&sites, "%s\x00PREFIX/lib\x00", chunk)
		fmt.Fprintf(&relinked, "%s!", chunk[1:])
	}
	cases := map[string]struct {
		old, changed tree
		most         int
	}{
		"the same files": {tree{"a": large}, tree{"b/c": large}, 200},
		"insertions":     {tree{"a": large}, tree{"a": "x" + large[:5<<20] + "yy" + large[5<<20:]}, 500},
		"swapped halves": {tree{"a": large, "k": kept}, tree{"a": large[4<<20:] + large[:4<<20], "k": kept}, 500},
		"only prefixes":  {tree{"a": sites.String()}, tree{"a": sites.String()}, 300},
		"a new version":  {tree{"x.so.1.9": large[:900]}, tree{"x.so.1.10": large[:500] + "!" + large[500:900]}, 300},
		"a new name":     {tree{"a": large, "b": "b"}, tree{"c/d": "x" + large}, 500},
		"dense changes":  {tree{"a": large[:1<<20]}, tree{"a": large[:1<<15] + relinked.String()}, 60_000},
	}
	for name, c := range cases {
		base := pack(t, t.TempDir(), oldPrefix, c.old)
		target := pack(t, t.TempDir(), newPrefix, c.changed)
		delta := makeDelta(t, base.Package, target.Package, Options{})
		if len(delta) > c.most {
			t.Errorf("%s: the delta has %d bytes, and may have %d", name, len(delta), c.most)
		}
		testenv.Check(t, unpack(t, delta, base.Package, target, t.TempDir()))
	}
}

func TestUnrelatedPackagesAreGivenUpAfterAFewFrames(t *testing.T) {
	base := pack(t, t.TempDir(), oldPrefix, tree{"a": noise(1, 24<<20)})
	target := pack(t, t.TempDir(), oldPrefix, tree{"a": noise(2, 24<<20)})
	var requests atomic.Int64
	base.Files = archive.OpenStored(base.Table, func(ctx context.Context, offset, size int64) (io.ReadCloser, error) {
		requests.Add(1)
		return opener(base.stored)(ctx, offset, size)
	})
	_, err := Make(ctx, io.Discard, base.Package, target.Package, Options{})
	if !errors.Is(err, ErrNoGain) || requests.Load() > 3 {
		t.Fatalf("got %v after %d requests", err, requests.Load())
	}
}

// smallPair has a delta with each kind of step, small enough to be damaged all over.
func smallPair(t testing.TB) (base, target packed) {
	text := noise(1, 6000)
	script := "#!PREFIX/bin/sh\necho PREFIX\n"
	base = pack(t, t.TempDir(), oldPrefix, tree{"kept": noise(2, 300), "lib": text, "script": script})
	changed := text[:2000] + "new" + text[2100:2500] + "newer" + text[3000:]
	target = pack(t, t.TempDir(), newPrefix, tree{"kept": noise(2, 300), "lib": changed, "script": script + "exit\n"})
	return base, target
}

func TestAChangedByteGivesTheRightFilesOrARefusal(t *testing.T) {
	base, target := smallPair(t)
	delta := makeDelta(t, base.Package, target.Package, Options{})
	dir := t.TempDir()
	installed := base.install(t, dir)
	random := rand.New(rand.NewPCG(1, 2))
	damage := func(data []byte) []byte {
		data = bytes.Clone(data)
		data[random.IntN(len(data))] ^= byte(1 + random.IntN(255))
		return data
	}
	refusals := 0
	for i := range *damages {
		var err error
		switch i % 3 {
		case 0:
			err = unpack(t, damage(delta), installed, target, t.TempDir())
		case 1:
			damaged := *base.Package
			damaged.Files = archive.OpenStored(base.Table, opener(damage(base.stored)))
			err = unpack(t, delta, &damaged, target, t.TempDir())
		case 2:
			name := base.Table.Path(1 + random.IntN(len(base.Table.Members)))
			path := filepath.Join(dir, name)
			intact, readErr := os.ReadFile(path)
			testenv.Check(t, readErr, os.WriteFile(path, damage(intact), 0o755))
			err = unpack(t, delta, installed, target, t.TempDir())
			if err != nil && err.Error() != name+" has changed" {
				t.Fatalf("%s was changed, and the error is: %v", name, err)
			}
			testenv.Check(t, os.WriteFile(path, intact, 0o755))
		}
		if _, isOfData := errors.AsType[*archive.DataError](err); isOfData {
			refusals++
		} else {
			testenv.Check(t, err)
		}
	}
	if refusals < *damages/2 {
		t.Fatalf("only %d of %d changes were refused", refusals, *damages)
	}
}

func TestFilesOfTheBaseThatMayBeAlteredAreNotUsed(t *testing.T) {
	base, target := smallPair(t)
	dir := t.TempDir()
	installed := base.install(t, dir)
	testenv.Check(t, os.Remove(filepath.Join(dir, "kept")))
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "lib"), []byte(noise(3, 6000)), 0o755))

	const kept = 1
	delta := makeDelta(t, installed, target.Package, Options{Shun: []int{kept}})
	testenv.Check(t, unpack(t, delta, installed, target, t.TempDir()))
	testenv.Check(t, unpack(t, delta, base.Package, target, t.TempDir()))
}

func TestFramesOfAnotherCompressorTravelWhole(t *testing.T) {
	base, target := smallPair(t)
	decoder, err := zstd.NewReader(nil)
	testenv.Check(t, err)
	raw, err := decoder.DecodeAll(target.stored, nil)
	testenv.Check(t, err)
	other, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	testenv.Check(t, err)
	stored := other.EncodeAll(raw, nil)
	target.Table.Frames[0].StoredSize = int64(len(stored))
	target.Table.Frames[0].SHA256 = sha256.Sum256(stored)
	target.setArchive(stored)

	unchecked := makeDelta(t, base.Package, target.Package, Options{})
	testenv.Check(t, unpack(t, unchecked, base.Package, target, t.TempDir()))
	written, err := repack(unchecked, base.Package, target.Table)
	if !errors.Is(err, archive.ErrOtherPacker) || len(written) > 0 {
		t.Fatalf("got %v after %d bytes", err, len(written))
	}
	checked := makeDelta(t, base.Package, target.Package, Options{CheckRepack: true})
	if written, err := repack(checked, base.Package, target.Table); !bytes.Equal(written, stored) {
		t.Fatal("the archive has other bytes:", err)
	}
}

func TestSameNeedsNoDelta(t *testing.T) {
	base, target := smallPair(t)
	patch := Same(base.install(t, t.TempDir()))
	var stored bytes.Buffer
	testenv.Check(t, patch.Repack(ctx, nil, base.Table, &stored, 0))
	if !bytes.Equal(stored.Bytes(), base.stored) {
		t.Fatal("the archive has other bytes")
	}
	if patch.Repack(ctx, nil, target.Table, io.Discard, 0) == nil {
		t.Fatal("another package was taken for the same")
	}
}

// FuzzDelta takes the head apart from the body and decoded, or few changes would get past zstd.
func FuzzDelta(f *testing.F) {
	base, target := smallPair(f)
	body := bytes.NewReader(makeDelta(f, base.Package, target.Package, Options{}))
	patch, err := Open(body, base.Package)
	testenv.Check(f, err)
	fields, err := headDecoder().DecodeAll(patch.head.encode()[len(magic)+4:], nil)
	testenv.Check(f, err)
	records, err := io.ReadAll(body)
	testenv.Check(f, err)
	f.Add(fields, records)
	f.Fuzz(func(t *testing.T, fields, records []byte) {
		h, err := decodeHead(fields)
		if err != nil {
			return
		}
		patch := &Patch{base: base.Package, head: h}
		_, _ = patch.Blob("members")
		var stored bytes.Buffer
		err = patch.Repack(ctx, bytes.NewReader(records), target.Table, &stored, 1)
		if err == nil && !bytes.Equal(stored.Bytes(), target.stored) {
			t.Fatal("the archive has other bytes")
		}
	})
}

func TestACopyFromOutsideTheBaseIsRefused(t *testing.T) {
	for _, start := range []int64{-1, 5, math.MaxInt64 - 2} {
		s := segment{steps: []step{{copied: extent{start, 8}}}}
		var differences encoder
		differences.number(8)
		differences.bytes(s.encode())
		err := ApplyFile(ctx, io.Discard, sectionOf([]byte("a short base")), bytes.NewReader(differences), 8)
		if !errors.Is(err, errMalformed) {
			t.Errorf("from byte %d: %v", start, err)
		}
	}
}
