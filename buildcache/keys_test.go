package buildcache

import (
	"io/fs"
	"strings"
	"testing"

	"rcache/spec"
)

func FuzzAPointersKeyGivesItsRefBack(f *testing.F) {
	f.Add("zlib-ng", "2.1-rc_1")
	f.Add("../~2E%", "git.a/b=1")
	f.Fuzz(func(t *testing.T, name, text string) {
		if ref, ok := parsePointerKey(entriesFolder + name + text); ok && !ref.valid() {
			t.Errorf("listed %+v", ref)
		}
		version, err := spec.ParseVersion(text)
		ref := Ref{name, version, strings.Repeat("a", hashLength)}
		if err != nil || !ref.valid() {
			return
		}
		key := ref.pointerKey()
		if back, ok := parsePointerKey(key); !ok || back.Name != name || !back.Version.Equal(version) || !fs.ValidPath(key) {
			t.Errorf("%s is read as %+v", key, back)
		}
	})
}
