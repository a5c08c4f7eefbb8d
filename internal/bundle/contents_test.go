package bundle

import (
	"io/fs"
	"strings"
	"testing"
)

func TestNothingThatSetsTrustHasAPlace(t *testing.T) {
	for _, path := range []string{
		"rcache.yaml", "spack.yaml", "config/mirrors.yaml", "config/include.yaml", "packages.yaml",
		"bin/sh", "repos/../rcache.yaml", "/mirror/x", "mirror/",
	} {
		if kind := (File{Path: path}).kind(); kind != "" {
			t.Errorf("%s would be extracted as a %s", path, kind)
		}
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	_, err := parseContents([]byte(`{"rcache_bundle": 3, "files": {}}`))
	if err == nil || !strings.Contains(err.Error(), "upgrade rcache") {
		t.Errorf("got %v", err)
	}
}

func FuzzContents(f *testing.F) {
	digest := `"sha256:` + strings.Repeat("ab", 32) + `"`
	f.Add([]byte(`{"rcache_bundle": 1, "specs": ["a@1 +b"], "repos": ["repos/x"],
		"entries": [{"name": "a", "version": "1", "hash": "aa", "revision": 2,
			"key": "rcache/k", "digest": ` + digest + `}],
		"files": [{"path": "repos/x/repo.yaml", "size": 3, "digest": ` + digest + `, "omitted": true}]}`))
	f.Add([]byte(`{"rcache_bundle": 2,
		"views": [{"name": "v", "root": "view", "select": ["a"], "projections": [["all", "{name}"]]}],
		"files": [{"path": "mirror/a-2.tgz", "size": 3, "digest": ` + digest + `,
			"delta": {"base": "mirror/a-1.tgz", "from": ` + digest + `, "digest": ` + digest + `}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parseContents(data)
		if err != nil {
			return
		}
		merged, stale := merge(c, c)
		for _, f := range merged.Files {
			if !fs.ValidPath(f.Path) || len(stale) > 0 {
				t.Errorf("has %q, and would remove %q", f.Path, stale)
			}
		}
		encoded, err := merged.encode()
		if err == nil {
			_, err = parseContents(encoded)
		}
		if _, envErr := merged.environment(); err != nil || envErr != nil {
			t.Errorf("what an extraction writes is not valid: %v, %v", err, envErr)
		}
	})
}
