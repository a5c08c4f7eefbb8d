package fetch

import "testing"

func TestNetrcSkipsMacrosCommentsAndTheDefault(t *testing.T) {
	logins := parseNetrc("macdef x\nmachine macro login m\n\n" +
		"machine A login a password #1 # note\ndefault login d password d\n")
	if len(logins) != 1 || logins["a"].String() != "a:%231" {
		t.Errorf("got %v", logins)
	}
}

func FuzzNetrc(f *testing.F) {
	f.Add("machine h login \"a b\" password c\n")
	f.Fuzz(func(t *testing.T, text string) {
		if parseNetrc(text)[""] != nil {
			t.Error("a login without a host")
		}
	})
}
