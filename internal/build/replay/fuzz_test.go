package replay

import (
	"strings"
	"testing"

	"rcache/internal/testenv"
)

func FuzzAnAnswerComesBackFromItsRecordOrIsWithheld(f *testing.F) {
	scene := sceneOf("/anna", "a")
	f.Add("made " + scene.Prefixes[Self] + "/bin in " + scene.Stage + "\xff\n")
	f.Add(scene.Hashes[0] + maskStart + stageLabel + maskEnd)
	masks := newMasks(scene)
	f.Fuzz(func(t *testing.T, text string) {
		answer := masks.answerOf([]string{text}, nil)
		if answer.Withheld {
			return
		}
		stored := testenv.Must(Record{Trace: Trace{Changes: []Change{{Answer: answer}}}}.Encode())
		answer = testenv.Must(Parse(stored)).Trace.Changes[0].Answer
		if strings.Contains(string(answer.Texts[0]), scene.Stage) {
			t.Errorf("the record names the stage: %s", stored)
		}
		if texts, err := masks.outcomeOf(answer); err != nil || texts[0] != text {
			t.Errorf("it came back as %q: %v", texts, err)
		}
	})
}
