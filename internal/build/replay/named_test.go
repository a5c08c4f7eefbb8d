package replay

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"rcache/internal/python/world"
	"rcache/internal/testenv"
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

func TestAFolderCountsIfACallMayReadIt(t *testing.T) {
	site, callers := t.TempDir(), t.TempDir()
	scene := sceneOf("/home", "a")
	scene.Inherited = map[string]string{"PATH": callers}
	run := func(dir, argument, variable string) world.Call {
		call := world.Call{Name: world.RunProgram, Paths: []string{dir, scene.Stage + "/make"}}
		call.Args = []string{"make", argument}
		call.Env = []string{variable}
		return call
	}
	for name, c := range map[string]struct {
		call   world.Call
		counts bool
	}{
		"added to PATH":      {run(scene.Stage, "all", "PATH="+site+":"+callers), true},
		"in a search path":   {run(scene.Stage, "all", "CPATH="+scene.Stage+":"+site), true},
		"a whole argument":   {run(scene.Stage, site, "A=1"), true},
		"the working folder": {run(site, "all", "A=1"), true},
		"a link's target":    {world.On(world.MakeLink, scene.Stage+"/link", site), true},
		"the caller's PATH":  {run(scene.Stage, "all", "PATH="+callers+":"+scene.Stage), false},
		"a place for later":  {run(scene.Stage, "--localstatedir="+site, "LOGS="+site), false},
	} {
		c.call.Changes = true
		before := newMasks(scene).maskCall(c.call).digest()
		for _, folder := range []string{site, callers} {
			testenv.Must(0, os.WriteFile(filepath.Join(folder, "file"), []byte(name), 0o600))
		}
		if counts := newMasks(scene).maskCall(c.call).digest() != before; counts != c.counts {
			t.Errorf("%s: a change in the folder counts: %t, want %t", name, counts, c.counts)
		}
	}
}
