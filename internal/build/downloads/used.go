package downloads

import (
	"cmp"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/verify"
)

// Used are the recorded downloads that went into a build. They are inputs which no hash can cover, since
// a record comes from building that hash, and a site that only installs has none. So the entry states them.
type Used struct {
	// Begun is that of the record which gave the answers.
	Begun   time.Time `json:"begun,omitzero"`
	Answers []Answer  `json:"answers,omitempty"`
	// Dependencies has, by hash, the digest of the same statement in each dependency that has one.
	Dependencies map[string]verify.Digest `json:"dependencies,omitempty"`
}

// Encode returns nil for a build that no recorded download has reached.
func (u Used) Encode() []byte {
	if len(u.Answers) == 0 && len(u.Dependencies) == 0 {
		return nil
	}
	u.Answers = slices.SortedFunc(slices.Values(u.Answers), compareAnswers)
	text, _ := json.Marshal(u) // texts, numbers and times always encode
	return text
}

// ParseUsed reads what Encode has written, or nil.
func ParseUsed(text []byte) (u Used, err error) {
	if text != nil {
		err = json.Unmarshal(text, &u)
	}
	return u, err
}

// ChangedIn returns the URL of a download for which a later record has another answer, or "".
// An earlier record changes nothing, or two builders with different mirrors would undo each other's work.
func (u Used) ChangedIn(record *Record) string {
	if record == nil || !record.Begun.After(u.Begun) {
		return ""
	}
	today := map[[2]string]Answer{}
	for _, answer := range record.Answers {
		today[answer.question()] = answer
	}
	for _, used := range u.Answers {
		if answer, isKnown := today[used.question()]; isKnown && answer != used {
			return used.URL
		}
	}
	return ""
}

func (a Answer) question() [2]string { return [2]string{a.Request, a.Accept} }

func compareAnswers(a, b Answer) int {
	return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.Request, b.Request), cmp.Compare(a.Accept, b.Accept))
}
