package relocate

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAViewShowsAnyRangeOfEditedAndOfUndoneContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching("[a-c]{0,6}")
		var old string
		var edits Edits
		for range rapid.IntRange(0, 5).Draw(t, "edits") {
			old += word.Draw(t, "gap")
			replaced := "/" + word.Draw(t, "old")
			edits = edits.add(int64(len(old)), replaced, "/"+word.Draw(t, "new"))
			old += replaced
		}
		old += "end"
		edited := edits.String(old)
		if growth := int64(len(edited) - len(old)); edits.Growth() != growth {
			t.Fatalf("the growth is %d, not %d", edits.Growth(), growth)
		}
		compare := func(edits Edits, before, after string) {
			from := rapid.IntRange(0, len(after)-1).Draw(t, "from")
			got := make([]byte, rapid.IntRange(1, len(after)-from).Draw(t, "size"))
			_, err := edits.View(strings.NewReader(before)).ReadAt(got, int64(from))
			if err != nil || string(got) != after[from:from+len(got)] {
				t.Fatalf("got %q and %v at %d of %q", got, err, from, after)
			}
		}
		compare(edits, old, edited)
		compare(edits.Reversed(), edited, old)
	})
}
