package replay

import (
	"slices"
	"testing"
)

func TestPathsAreFoundAnywhereInAText(t *testing.T) {
	const stage = maskStart + stageLabel + maskEnd
	for text, want := range map[string][]mention{
		"cat /a/b >" + stage + "/c": {{"/a/b", false}},
		"-O2 -I/a -isystem /b":      {{"/a", true}, {"/b", true}},
		"-Wl,-L/a,--script,/b":      {{"/a", true}, {"/b", false}},
		"--with=/my files/a":        {{"/my files/a", false}, {"/my", false}},
		"s/from/to/ src/a.c":        nil,
		"-I" + stage + "/include":   nil,
	} {
		if got := mentionsIn(text); !slices.Equal(got, want) {
			t.Errorf("%q mentions %v, want %v", text, got, want)
		}
	}
}
