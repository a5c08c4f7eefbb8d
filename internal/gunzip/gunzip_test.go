package gunzip_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/iotest"

	"rcache/internal/gunzip"
	"rcache/internal/testenv"
)

func zip(content []byte, level int) []byte {
	var zipped bytes.Buffer
	w := testenv.Must(gzip.NewWriterLevel(&zipped, level))
	w.Name, w.Comment, w.Extra = "name", "comment", make([]byte, len(content)%3000)
	_, _ = w.Write(content)
	_ = w.Close()
	return zipped.Bytes()
}

// sample has noise, skewed bytes with long codes, runs, and repeats at all distances.
func sample(r *rand.Rand, size int) []byte {
	var content []byte
	for len(content) < size {
		kind, distance := r.IntN(4), 1+r.IntN(1<<r.IntN(16))
		for range r.IntN(1 << r.IntN(13)) {
			switch {
			case kind == 0:
				content = append(content, byte(r.Uint32()))
			case kind == 1 || distance > len(content):
				content = append(content, byte(r.ExpFloat64()*4))
			default:
				content = append(content, content[len(content)-distance])
			}
		}
	}
	return content[:size]
}

func TestMembersOfEveryKindAreDecoded(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 300, 70_000, 1_300_000} {
		var content, zipped []byte
		for _, level := range []int{gzip.HuffmanOnly, gzip.NoCompression, gzip.BestSpeed, gzip.DefaultCompression} {
			member := sample(r, size)
			content, zipped = append(content, member...), append(zipped, zip(member, level)...)
		}
		for _, src := range []io.Reader{bytes.NewReader(zipped), iotest.DataErrReader(bytes.NewReader(zipped))} {
			if got, err := io.ReadAll(gunzip.NewReader(src)); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%d bytes: got %d, %v", len(content), len(got), err)
			}
		}
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	content := sample(rand.New(rand.NewPCG(3, 4)), 3001)
	for _, level := range []int{gzip.NoCompression, gzip.DefaultCompression} {
		zipped := zip(content, level)
		for end := 0; end < len(zipped); end += 1 + min(end, len(zipped)-end)/16 {
			if got, err := io.ReadAll(gunzip.NewReader(bytes.NewReader(zipped[:end]))); err == nil || !bytes.HasPrefix(content, got) {
				t.Fatalf("cut at %d of %d: got %d bytes, %v", end, len(zipped), len(got), err)
			}
		}
	}
}

// FuzzAgreesWithTheStandardLibrary allows only that this reader takes more, such as a code with unused parts.
func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(zip(sample(rand.New(rand.NewPCG(seed, 0)), 3000*int(seed%3)+9), int(seed)-2))
	}
	f.Fuzz(func(t *testing.T, zipped []byte) {
		got, err := io.ReadAll(gunzip.NewReader(bytes.NewReader(zipped)))
		standard, standardErr := gzip.NewReader(bytes.NewReader(zipped))
		if standardErr != nil {
			return
		}
		want, standardErr := io.ReadAll(standard)
		common := min(len(got), len(want))
		if standardErr == nil && (err != nil || len(got) != len(want)) || !bytes.Equal(got[:common], want[:common]) {
			t.Errorf("got %d bytes, %v; want %d, %v", len(got), err, len(want), standardErr)
		}
	})
}

func BenchmarkProgram(b *testing.B) {
	content := testenv.Must(os.ReadFile(testenv.Must(os.Executable())))
	zipped := zip(content, gzip.DefaultCompression)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		testenv.Must(io.Copy(io.Discard, gunzip.NewReader(bytes.NewReader(zipped))))
	}
}
