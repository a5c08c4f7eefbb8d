package archive

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"rcache/internal/testenv"
)

// kernels returns code for several GPUs. Each has its own header, and differs from the others in a few bytes.
func kernels(count, size int) (all [][]byte) {
	for gpu := range count {
		code := testenv.Noise(0, size)
		for at := gpu; at < size; at += 300_000 {
			code[at]++
		}
		all = append(all, slices.Concat(testenv.Noise(byte(1+gpu), 777*gpu), code))
	}
	return all
}

func writeFiles(t *testing.T, contents ...[]byte) string {
	t.Helper()
	dir := t.TempDir()
	for i, content := range contents {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%03d", i)), content, 0o644))
	}
	return dir
}

func TestFarRepeatsCompressAwayInAnArchiveThatTarReads(t *testing.T) {
	zstd := testenv.Program(t, "zstd")
	for name, c := range map[string]struct {
		files   [][]byte
		largest int64
	}{
		"a file for each GPU":     {kernels(6, 5<<20), 7 << 20},
		"all in one library":      {[][]byte{slices.Concat(kernels(5, 6<<20)...)}, 8 << 20},
		"more than a frame holds": {kernels(14, 3<<20), 8 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			dir, ours, tars := writeFiles(t, c.files...), t.TempDir(), t.TempDir()
			packed, stored := pack(t, dir, 4)
			if size := packed.Table.StoredSize(); size > c.largest {
				t.Error(packed.Table.ContentSize(), "bytes pack to", size)
			}
			if _, alone := pack(t, dir, 1); !bytes.Equal(stored, alone) {
				t.Error("the bytes depend on the number of jobs")
			}
			testenv.Check(t, unpack(packed.Table, stored, ours, UnpackOptions{}))
			untar := exec.CommandContext(t.Context(), "tar", "-x", "-I", zstd, "-C", tars)
			untar.Stdin = bytes.NewReader(stored)
			testenv.Check(t, untar.Run())
			want := describe(t, dir)
			if !maps.Equal(describe(t, ours), want) || !maps.Equal(describe(t, tars), want) {
				t.Error("other files came back")
			}
		})
	}
}

func TestFramesStayShortWhereJoiningGainsNothing(t *testing.T) {
	for name, content := range map[string][]byte{
		"no repeats":   testenv.Noise(1, 20<<20),
		"zeros":        make([]byte, 20<<20),
		"near repeats": bytes.Repeat(testenv.Noise(1, 10_000), 2000),
	} {
		packed, _ := pack(t, writeFiles(t, content), 0)
		if frames := len(packed.Table.Frames); frames != 5 {
			t.Error(name, "has", frames, "frames")
		}
	}
}

// A site makes a signed archive again from a delta, so a new release of the compressor must not change it unnoticed.
func TestALongFrameKeepsItsBytes(t *testing.T) {
	var files [][]byte
	for _, code := range kernels(3, 3<<20) {
		files = append(files, fmt.Appendf(code, "%x", code[:1<<18]))
	}
	packed, stored := pack(t, writeFiles(t, files...), 0)
	const signed = "a5d56a0da1f794ebf4767a674bdaf01fa57c163326dc5420841fde985257a426"
	if got := fmt.Sprintf("%x", sha256.Sum256(stored)); len(packed.Table.Frames) != 1 || got != signed {
		t.Error(len(packed.Table.Frames), "frames have the digest", got)
	}
}
