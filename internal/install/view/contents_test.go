package view

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"testing"

	"rcache/internal/testenv"
)

// The text is compressed here, or few changes would get past gzip.
func FuzzContentsAreWrittenAsTheyAreRead(f *testing.F) {
	f.Add([]byte(".\x00folder\x00\x000\x000\x00" + "a\nb\x00file\x00/opt/a\x0012\x00-1\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var packed bytes.Buffer
		w := testenv.Must(gzip.NewWriterLevel(&packed, gzip.NoCompression))
		testenv.Must(w.Write(text))
		testenv.Must(0, w.Close())
		c, err := decodeContents(&packed)
		if err != nil {
			return
		}
		if again, err := decodeContents(bytes.NewReader(c.encode())); err != nil || !reflect.DeepEqual(again, c) {
			t.Errorf("the contents do not survive encoding: %v", err)
		}
	})
}
