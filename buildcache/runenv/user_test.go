package runenv_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"rcache/buildcache/runenv"
	"rcache/internal/testenv"
)

func TestConditionIsAppliedAndUndoneForEitherUser(t *testing.T) {
	onPath := runenv.Op{Kind: runenv.PrependPath, Name: "PATH", Value: "/tool"}
	ops := runenv.Ops{{
		Kind: runenv.IfSet, Name: "LOGS",
		Then: runenv.Ops{onPath, {Kind: runenv.Set, Name: "OWN", Value: "yes"}},
		Else: runenv.Ops{{Kind: runenv.Set, Name: "LOGS", Value: "${HOME}/${UID}", Expand: true}, onPath},
	}}
	for _, c := range []struct{ before, after runenv.Env }{
		{runenv.Env{"HOME": "/h"}, runenv.Env{"HOME": "/h", "PATH": "/tool", "LOGS": fmt.Sprint("/h/", os.Getuid())}},
		{runenv.Env{"LOGS": "/mine"}, runenv.Env{"LOGS": "/mine", "PATH": "/tool", "OWN": "yes"}},
	} {
		env := maps.Clone(c.before)
		if err := ops.Apply(t.Context(), env); err != nil || !maps.Equal(env, c.after) {
			t.Errorf("%v became %v, %v", c.before, env, err)
		}
		if err := ops.Undo(t.Context(), env); err != nil || !maps.Equal(env, c.before) {
			t.Errorf("%v came back as %v, %v", c.before, env, err)
		}
	}
}

func TestSettledFileStillDependsOnTheUser(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bashrc")
	if err := os.WriteFile(file, []byte(`export WORK="$HOME/runs/$USER-\$1"`), 0o666); err != nil {
		t.Fatal(err)
	}
	settled := testenv.Must(runenv.Ops{{Kind: runenv.Source, Value: file}}.Settled(t.Context()))
	env := runenv.Env{"HOME": "/home/ada", "USER": "ada"}
	if err := settled.Apply(t.Context(), env); err != nil || env["WORK"] != "/home/ada/runs/ada-$1" {
		t.Errorf("got %v, %v from %+v", env, err, settled)
	}
}
