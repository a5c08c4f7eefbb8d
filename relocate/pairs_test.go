package relocate

import (
	"testing"

	"pgregory.net/rapid"
)

func TestPairSetFindsEachPairInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 2, 300).Draw(t, "data")
		starts := rapid.SliceOfN(rapid.IntRange(0, len(data)-2), 0, 12).Draw(t, "starts")
		var set pairSet
		for _, at := range starts {
			set.add(data[at], data[at+1])
		}
		for _, at := range starts {
			if got := set.next(data, at); got != at {
				t.Fatalf("the pair at %d was passed over for %d", at, got)
			}
		}
		want := -1
		for from := len(data); from >= 0; from-- {
			if from+1 < len(data) && set.matches(data[from], data[from+1]) {
				want = from
			}
			if got := set.next(data, from); got != want {
				t.Fatalf("the next pair from %d is at %d, not at %d", from, want, got)
			}
		}
	})
}
