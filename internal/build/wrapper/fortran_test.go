package wrapper

import (
	"strings"
	"testing"
)

func FuzzACardIsItsLineCutOrPadded(f *testing.F) {
	f.Add("-ffixed-line-length-132", "      include 'a.h'", false)
	f.Add("-DP=/root/a", "\t1call open(P)", true)
	f.Add("-I", "c$omp parallel"+strings.Repeat(" ", 58)+"00000010", true)
	f.Add("-ffixed-line-length-2", "\tend", false)
	f.Add("-ffixed-line-length--72", "      end", true)
	f.Fuzz(func(t *testing.T, option, line string, isPreprocessed bool) {
		sources := &fortranSources{root: "/root", columns: 72}
		sources.noteOption(option, nil)
		if sources.columns == 0 || sources.columns > 1000 {
			t.Skip("it needs no cards, or large ones")
		}
		card := sources.asCard(&fortranSource{fixed: true, preprocessed: isPreprocessed}, line)
		if !strings.HasPrefix(line, strings.TrimRight(card, " ")) || sources.standsForRoot(line) && card != line {
			t.Errorf("the card is %q", card)
		}
		if name := includedName(line); !strings.Contains(line, name) || strings.ContainsAny(name, `'"`) {
			t.Errorf("it includes %q", name)
		}
	})
}
