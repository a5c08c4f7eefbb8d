package sourcedelta

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"

	"rcache/buildcache/delta"
	"rcache/internal/testenv"
)

func FuzzACompressedFileStartsWithItsHeader(f *testing.F) {
	var seed bytes.Buffer
	w := gzip.NewWriter(&seed)
	w.Name = "a.tar"
	testenv.Must(io.WriteString(w, "some content"))
	testenv.Must(0, w.Close())
	f.Add(seed.Bytes())
	f.Add([]byte("BZh9\x17rE8P\x90\x00\x00\x00\x00")) // it is empty
	f.Fuzz(func(t *testing.T, data []byte) {
		file := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
		format := formatOf(file)
		if format == nil {
			return
		}
		plain, header, err := format.expand(file)
		if err != nil {
			if !errors.Is(err, delta.ErrNoGain) {
				t.Errorf("a bundle would fail, and not carry the whole file: %v", err)
			}
			return
		}
		defer plain.Close()
		if !bytes.HasPrefix(data, header) || len(header) < format.plainHeader {
			t.Errorf("the header is %q", header)
		}
	})
}
