package provenance_test

import (
	"testing"

	"rcache/buildcache/provenance"
	"rcache/verify"
)

func FuzzAStatementDescribesOneArchive(f *testing.F) {
	archive := verify.Sum([]byte("one"))
	other := verify.Sum([]byte("other"))
	f.Add([]byte(`{"subject": [{"name": "a", "digest": {"sha256": "` + archive.Hex() + `"}}], "predicate": {}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := provenance.Parse(text, archive); err != nil {
			return
		}
		if _, err := provenance.Parse(text, other); err == nil {
			t.Error("it serves for another archive too")
		}
	})
}
