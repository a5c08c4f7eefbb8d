package archive_test

import (
	"path/filepath"
	"reflect"
	"testing"

	"rcache/buildcache/archive"
)

func FuzzDecodeTable(f *testing.F) {
	f.Add((&archive.Table{
		Frames: []archive.Frame{{StoredSize: 90, Size: 4096}},
		Members: []*archive.Member{
			{Type: archive.Folder, Name: "bin", Mode: 0o755},
			{Type: archive.File, Parent: 1, Name: "tool", Mode: 0o755, Size: 10, Offset: 1024},
			{Type: archive.Symlink, Name: "link", Target: "bin/tool"},
			{Type: archive.HardLink, Name: "twin", Twin: 2},
		},
	}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := archive.DecodeTable(data)
		if err != nil {
			return
		}
		for i := range table.Members {
			if path := table.Path(i + 1); !filepath.IsLocal(path) || path != filepath.Clean(path) {
				t.Errorf("member %d is at %q", i+1, path)
			}
		}
		if again, err := archive.DecodeTable(table.Encode()); err != nil || !reflect.DeepEqual(again, table) {
			t.Errorf("the table does not survive encoding: %v", err)
		}
	})
}
