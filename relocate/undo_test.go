package relocate

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestUndoGivesBackTheOldTextOnlyForTheEditedOne(t *testing.T) {
	const from = "/build/prefix"
	scanner, err := NewScanner([]Prefix{{Path: from, Unique: true}})
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		old := from + strings.Join(rapid.SliceOf(rapid.StringMatching(`[ /\n]{0,40}`)).Draw(t, "parts"), from)
		move := Move{From: []string{from}, To: []string{rapid.StringMatching(`/[a-z]{1,40}`).Draw(t, "to")}}
		edits, err := move.Edits(scanner.Text(old, Text))
		if err != nil {
			t.Fatal(err)
		}
		undo := func(edited string) (string, error) {
			var out strings.Builder
			err := edits.Undo(&out, bufio.NewReaderSize(strings.NewReader(edited), 16))
			return out.String(), err
		}
		edited := edits.String(old)
		if got, err := undo(edited); got != old || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
		at := rapid.IntRange(0, len(edited)-1).Draw(t, "at")
		for _, damaged := range []string{edited[:at], edited[:at] + "#" + edited[at+1:]} {
			if got, err := undo(damaged); got == old && !errors.Is(err, ErrNotAsEdited) {
				t.Fatalf("%q passes for %q", damaged, edited)
			}
		}
	})
}
