package layout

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
		if ref, ok := ParsePointerKey(EntriesFolder + name + text); ok && !ref.IsValid() {
			t.Errorf("listed %+v", ref)
		}
		version, err := spec.ParseVersion(text)
		ref := Ref{name, version, strings.Repeat("a", HashLength)}
		if err != nil || !ref.IsValid() {
			return
		}
		key := ref.PointerKey()
		if back, ok := ParsePointerKey(
			key,
		); !ok || back.Name != name || !back.Version.Equal(version) ||
			!fs.ValidPath(key) {
			t.Errorf("%s is read as %+v", key, back)
		}
	})
}
