package redact

import (
	"strings"
	"testing"
)

func FuzzAPasswordIsHiddenWhateverSurroundsIt(f *testing.F) {
	f.Add("fatal: cannot read", "a.git?token=1#b': 403")
	f.Add(`url = "git@x.test:a"`, `{0}.tgz?sig=ab&x=%s"`)
	const password = "opensesame"
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, password) {
			t.Skip("it is there in the clear")
		}
		address := "https://anna:" + password + "@x.test/" + after
		text := before + " " + address
		for _, shown := range []string{URL(address), Text(text), string(Code([]byte(text)))} {
			if strings.Contains(shown, password) {
				t.Errorf("it is shown as %q", shown)
			}
		}
		if shown := URL(before); shown != before && !strings.Contains(shown, hidden) {
			t.Errorf("%q became %q, with no sign of that", before, shown)
		}
	})
}
