package urlversion

import (
	"strings"
	"testing"
)

func FuzzItsOwnVersionGivesTheURLBack(f *testing.F) {
	f.Add("https://example.org/tool/1.2/tool-1.2rc1-src.tar.gz?raw=1")
	f.Add("https://example.org/get?file=tool_1_2.zip")
	f.Fuzz(func(t *testing.T, url string) {
		if template := Parse(url); template.With(template.Version) != url {
			t.Errorf("version %q gives %q", template.Version, template.With(template.Version))
		}
		if other := Parse(url).With("9.9"); !strings.HasPrefix(other, serverOf(url)) {
			t.Errorf("%q is on another server", other)
		}
	})
}
