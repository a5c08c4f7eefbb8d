package relocate

import (
	"testing"

	"pgregory.net/rapid"
)

func TestPairSetFindsEachPairInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 2, 300).Draw(t, "data")
		starts := rapid.SliceOfN(rapid.IntRange(0, len(data)-2), 0, 12).Draw(t, "starts")
		set := new(pairSet)
		added := map[string]bool{}
		for _, at := range starts {
			set.add(data[at], data[at+1])
			added[string(data[at:at+2])] = true
		}
		want := -1
		for from := len(data); from >= 0; from-- {
			if from+1 < len(data) && added[string(data[from:from+2])] {
				want = from
			}
			if got := set.next(data, from); got != want {
				t.Fatalf("the next pair from %d is at %d, not at %d", from, want, got)
			}
		}
	})
}
