package masked

import (
	"strings"
	"testing"
)

func TestHashIsFoundInEachSpelling(t *testing.T) {
	const hash = "q4xk2abcdefghijklmnopqrstuvwxyz7"
	letters := strings.Split(hash[:hashLength], "")
	for text, want := range map[string]bool{
		"lib-1.0-q4xk2abc/":                   true,
		"LIB_1_0_Q4XK2ABC_H":                  true,
		strings.Join(letters, "\x00"):         true,
		strings.Join(letters, "\x00\x00\x00"): true,
		"lib-1.0-q4xk2abd/":                   false,
	} {
		finder := &hashFinder{wanted: newHashSet([]string{hash})}
		for i := range len(text) {
			_, _ = finder.Write([]byte{text[i]})
		}
		if finder.found != want {
			t.Errorf("in %q, found is %t", text, finder.found)
		}
	}
}
