package delta

import (
	"bytes"
	"reflect"
	"testing"

	"rcache/internal/testenv"
)

func FuzzAFileComesBackFromItsDifferences(f *testing.F) {
	base := bytes.Repeat([]byte("a line of the old file\n"), 8)
	target := append([]byte("a new start\n"), base[5:]...)
	differences, err := makeBlob(ctx, base, target)
	testenv.Check(f, err)
	f.Add(base, target)
	f.Add(base, differences)
	f.Fuzz(func(t *testing.T, base, other []byte) {
		// The other bytes serve first as differences, which may be damaged, and then as a target.
		const limit = 1 << 16
		var got bytes.Buffer
		_ = ApplyFile(ctx, &got, sectionOf(base), bytes.NewReader(other), limit)
		if got.Len() > limit {
			t.Errorf("it wrote %d bytes", got.Len())
		}
		differences, err := makeBlob(ctx, base, other)
		testenv.Check(t, err)
		got.Reset()
		testenv.Check(t, ApplyFile(ctx, &got, sectionOf(base), bytes.NewReader(differences), int64(len(other))))
		if !bytes.Equal(got.Bytes(), other) {
			t.Errorf("it came back as %q", got.Bytes())
		}
	})
}

func FuzzAHeadIsWrittenAsItIsRead(f *testing.F) {
	seed := head{prefixes: []string{"/a", ""}, sources: []int{2, 1}, blobs: map[string][]byte{"plan": {1}}}
	f.Add(append(seed.encode(), "records"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		from := bytes.NewReader(data)
		h, size, err := readHead(from)
		if err != nil {
			return
		}
		if int(size)+from.Len() != len(data) {
			t.Errorf("it has %d bytes, and %d are left", size, from.Len())
		}
		if again, _, err := readHead(bytes.NewReader(h.encode())); err != nil || !reflect.DeepEqual(again, h) {
			t.Errorf("%+v came back as %+v: %v", h, again, err)
		}
	})
}
