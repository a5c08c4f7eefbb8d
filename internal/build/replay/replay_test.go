package replay

import (
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"rcache/internal/python/world"
)

// sceneOf returns the scene of a build under a home, whose hashes are one letter repeated.
func sceneOf(home, letter string) Scene {
	own, low := strings.Repeat(letter, 32), "2"+strings.Repeat(letter, 31)
	return Scene{
		Stage: home + "/stage", Root: home + "/root", Hashes: []string{own, low},
		Prefixes: map[string]string{Self: home + "/root/app-" + own[:8], "low": home + "/root/low-" + low[:8]},
	}
}

// A step is a call with what it answers, in the paths of a scene.
type step func(Scene) (world.Call, []string, error)

func running(args ...string) step {
	return func(s Scene) (world.Call, []string, error) {
		paths := []string{s.Stage, s.Stage + "/make"}
		call := world.Call{Name: world.RunProgram, Paths: paths, Changes: true, Quotes: true}
		for _, arg := range args {
			call.Args = append(call.Args, strings.NewReplacer("SELF", s.Prefixes[Self], "LOW", s.Prefixes["low"],
				"HASH", s.Hashes[0]).Replace(arg))
		}
		return call, []string{"made " + s.Prefixes[Self]}, nil
	}
}

func lookingAt(name string) step {
	return func(s Scene) (world.Call, []string, error) {
		path := s.Stage + "/" + name
		return world.On("mode", path), nil, &fs.PathError{Op: "stat", Path: path, Err: syscall.ENOENT}
	}
}

func recordOf(t *testing.T, recorder *Recorder, steps ...step) (*Record, []byte) {
	t.Helper()
	for _, step := range steps {
		call, texts, err := step(recorder.masks.Scene)
		_, _ = recorder.Answer(call, func() ([]string, error) { return texts, err })
	}
	var record Record
	record.Trace, record.Doubt = recorder.Finish()
	data, err := record.Encode()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return parsed, data
}

// play returns why some steps are not those of a record, or "". It checks each answer on the way.
func play(t *testing.T, record *Record, steps ...step) string {
	t.Helper()
	scene := sceneOf("/another/home", "b")
	player := NewPlayer(scene, record.Trace)
	for _, step := range steps {
		call, want, wantErr := step(scene)
		got, err := player.Answer(call, func() ([]string, error) { panic("a replay has had an effect") })
		if player.divergence != nil {
			break
		}
		if strings.Join(got, "") != strings.Join(want, "") || (err == nil) != (wantErr == nil) {
			t.Errorf("%s answers %q and %v, not %q and %v", call.Name, got, err, want, wantErr)
		}
	}
	if divergence := player.Finish(nil); divergence != nil {
		return divergence.Reason
	}
	return ""
}

func TestOnlyTheSameChangesReplay(t *testing.T) {
	configure, install := running("--prefix=SELF", "--with-low=LOW"), running("install")
	record, _ := recordOf(t, NewRecorder(sceneOf("/home", "a")), lookingAt("a"), lookingAt("b"), configure, install)
	for _, c := range []struct {
		steps []step
		want  string
	}{
		{[]step{lookingAt("a"), lookingAt("b"), configure, install}, ""},
		{[]step{lookingAt("b"), lookingAt("b"), configure, install}, ""},
		{[]step{configure, lookingAt("a"), install}, "now looks at <the stage>/a"},
		{[]step{configure}, `no longer has the step "run make"`},
		{[]step{install, configure}, `no longer has the step "run make"`},
		{[]step{configure, install, install}, `now has the step "run make"`},
		{[]step{running("--prefix=LOW", "--with-low=SELF"), install}, `now has the argument "--prefix=<low>"`},
		{[]step{running("--prefix=SELF"), install}, "no longer has the argument --with-low"},
		{[]step{running("--with-low=LOW", "--prefix=SELF"), install}, "in another order"},
	} {
		if got := play(t, record, c.steps...); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("the reason is %q, and should have %q", got, c.want)
		}
	}
}

func TestAHashByItselfIsNotMasked(t *testing.T) {
	record, _ := recordOf(t, NewRecorder(sceneOf("/home", "a")), running("-DBUILD=HASH"))
	if play(t, record, running("-DBUILD=HASH")) == "" {
		t.Error("a build that is told its hash passes for one under another")
	}
}

func TestARecordHasNoValueAndAConfidentialOneNoOutput(t *testing.T) {
	_, open := recordOf(t, NewRecorder(sceneOf("/home", "a")), running("--token=hunter2", "hunter2"))
	if strings.Contains(string(open), "hunter2") || !strings.Contains(string(open), "made") {
		t.Errorf("the record is %s", open)
	}
	recorder := NewRecorder(sceneOf("/home", "a"))
	recorder.Licenses = "/licences"
	steps := []step{running("first"), running("--licence=/licences/key")}
	record, closed := recordOf(t, recorder, steps...)
	if strings.Contains(string(closed), "made") || play(t, record, steps...) == "" {
		t.Errorf("the record of a build that saw a licence is %s", closed)
	}
}

func TestAnAnswerComesBackWithTheNewPathsOrNotAtAll(t *testing.T) {
	before, after := sceneOf("/home", "a"), sceneOf("/another/home", "b")
	pieces := func(s Scene) []string {
		return []string{
			s.Prefixes[Self], s.Prefixes["low"], s.Root, s.Stage, s.Hashes[0], "/", "\x00", "\xff", "rcache<", ">",
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		var text, want string
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(pieces(before))-1)).Draw(t, "pieces") {
			text += pieces(before)[i]
			want += pieces(after)[i]
		}
		answer := newMasks(before).answerOf([]string{text}, nil)
		if got, _ := newMasks(after).outcomeOf(answer); !answer.Withheld && got[0] != want {
			t.Fatalf("%q comes back as %q, not as %q", text, got[0], want)
		}
	})
}

func TestFactsCountByTheirWeight(t *testing.T) {
	source, low := Fact{"source", "1", always}, Fact{"low", "2", always}
	system, note := Fact{"system", "3", ifInBoth}, Fact{"note", "4", ifNamed}
	for _, c := range []struct {
		today               Facts
		namesRecipes        bool
		difference, pending string
	}{
		{Facts{source, low, system, note}, true, "", ""},
		{Facts{source, low, {"other", "5", ifInBoth}}, false, "", ""},
		{Facts{source, low}, true, "note is gone", ""},
		{Facts{source, low, {"system", "5", ifInBoth}}, false, "system has changed", ""},
		{Facts{source, low, {"patch", "5", always}}, false, "patch is new", ""},
		{Facts{source, {"low", "", always}}, false, "", "low"},
		{Facts{{"low", "", always}, {"source", "5", always}}, false, "source has changed", ""},
	} {
		record := Record{Facts: Facts{source, low, system, note}, Trace: Trace{NamesRecipes: c.namesRecipes}}
		if difference, pending := record.Compare(c.today); difference != c.difference || pending != c.pending {
			t.Errorf("%v gives %q and %q", c.today, difference, pending)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"scheme":1,"trace":{"changes":[{"digest":"0","what":"run make",` +
		`"parts":["argument"],"answer":{"errno":2}}]}}`)
	f.Fuzz(func(t *testing.T, data string) {
		record, err := Parse([]byte(data))
		if err != nil {
			return
		}
		if play(t, record, running("no record has this")) == "" {
			t.Error("the record replays a step that it cannot have")
		}
	})
}
