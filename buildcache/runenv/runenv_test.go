package runenv_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"pgregory.net/rapid"

	"rcache/buildcache/runenv"
)

func Example() {
	stored := `[{"op": "prepend_path", "name": "PATH", "value": "/build/tool/bin"},
	            {"op": "set", "name": "TOOL_RC", "value": "${HOME}/.toolrc", "expand": true}]`
	var ops runenv.Ops
	if err := json.Unmarshal([]byte(stored), &ops); err != nil {
		panic(err)
	}
	ops = ops.Rewrite(strings.NewReplacer("/build", "/opt").Replace)

	env := runenv.Env{"PATH": "/usr/bin", "HOME": "/home/ada"}
	if err := ops.Apply(context.Background(), env); err != nil {
		panic(err)
	}
	fmt.Println(env["PATH"], env["TOOL_RC"])
	// Output: /opt/tool/bin:/usr/bin /home/ada/.toolrc
}

func TestOperationsChangeAVariable(t *testing.T) {
	for _, c := range []struct {
		op            runenv.Op
		before, after string
	}{
		{runenv.Op{Kind: runenv.Set, Value: "${V}"}, "a", "${V}"},
		{runenv.Op{Kind: runenv.Set, Value: "${V}$$", Expand: true}, "a", "a$"},
		{runenv.Op{Kind: runenv.AppendPath, Value: "/b/"}, "/a", "/a:/b"},
		{runenv.Op{Kind: runenv.PrependPath, Value: "b", Separator: ";"}, "a", "b;a"},
		{runenv.Op{Kind: runenv.PrependPath, Value: "/b"}, "", "/b"},
		{runenv.Op{Kind: runenv.RemovePath, Value: "/a"}, "/a:/b:/a/", "/b"},
		{runenv.Op{Kind: runenv.RemoveFirstPath, Value: "/a"}, "/a:/b:/a", "/b:/a"},
		{runenv.Op{Kind: runenv.RemoveLastPath, Value: "/a"}, "/a:/b:/a", "/a:/b"},
		{runenv.Op{Kind: runenv.PruneDuplicates}, "/a:/b:/a/", "/a:/b"},
		{runenv.Op{Kind: runenv.SystemPathsLast}, "/usr/bin:/a:/bin:/b", "/a:/b:/usr/bin:/bin"},
		{runenv.Op{Kind: runenv.AppendFlags, Value: "-g"}, "-O2", "-O2 -g"},
		{runenv.Op{Kind: runenv.RemoveFlags, Value: "-g"}, "-g -O2 -g3", "-O2 -g3"},
	} {
		c.op.Name = "V"
		env := runenv.Env{"V": c.before}
		if err := (runenv.Ops{c.op}).Apply(t.Context(), env); err != nil || env["V"] != c.after {
			t.Errorf("%+v on %q gave %q, %v; want %q", c.op, c.before, env["V"], err, c.after)
		}
	}
}

func TestAnUnknownOperationIsRefused(t *testing.T) {
	err := runenv.Ops{{Kind: "shuffle", Name: "V"}}.Apply(t.Context(), runenv.Env{})
	if err == nil || !strings.Contains(err.Error(), "shuffle") {
		t.Errorf("got %v", err)
	}
}

func TestASourcedFileSeesAndChangesTheEnvironment(t *testing.T) {
	file := filepath.Join(t.TempDir(), "set up; $(false).sh")
	if err := os.WriteFile(file, []byte("echo noise\nexport NEW=\"$1\n$OLD\"\nunset OLD\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := runenv.Env{"OLD": "old"}
	err := runenv.Ops{{Kind: runenv.Source, Value: file, Args: []string{"a b"}}}.Apply(t.Context(), env)
	if want := (runenv.Env{"NEW": "a b\nold"}); err != nil || !maps.Equal(env, want) {
		t.Errorf("got %q, %v; want %q", env, err, want)
	}
	if err := (runenv.Ops{{Kind: runenv.Source, Value: file + ".absent"}}).Apply(t.Context(), env); err == nil {
		t.Error("an absent file was sourced")
	}
}

func TestRemovingUndoesAdding(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		path := rapid.StringMatching(`/[ab]{1,2}`)
		before := strings.Join(rapid.SliceOf(path).Draw(rt, "list"), ":")
		added := path.Draw(rt, "added")
		env := runenv.Env{"V": before}
		var ops runenv.Ops
		kinds := []runenv.Kind{runenv.PrependPath, runenv.AppendPath, runenv.RemoveFirstPath, runenv.RemoveLastPath}
		for _, kind := range kinds {
			ops = append(ops, runenv.Op{Kind: kind, Name: "V", Value: added})
		}
		if err := ops.Apply(t.Context(), env); err != nil || env["V"] != before {
			rt.Fatalf("got %q, %v", env["V"], err)
		}
	})
}

func FuzzStoredOperations(f *testing.F) {
	f.Add([]byte(`[{"op": "prepend_path", "name": "PATH", "value": "${A}/bin", "expand": true},
		{"op": "append_flags", "name": "F", "value": "-O2", "separator": ","}]`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var ops runenv.Ops
		const mostOps = 12 // each may double a value
		isUnsafe := func(op runenv.Op) bool { return op.Kind == runenv.Source || op.Kind == runenv.IfSet }
		if json.Unmarshal(stored, &ops) != nil || len(ops) > mostOps || slices.ContainsFunc(ops, isUnsafe) {
			return
		}
		before := runenv.Env{"PATH": "/bin", "A": "a"}
		env := maps.Clone(before)
		if ops.Apply(t.Context(), env) != nil {
			return
		}
		if err := ops.Undo(t.Context(), env); err != nil {
			t.Error(err)
		}
		for _, name := range env.Changed(before) {
			if !slices.ContainsFunc(ops, func(op runenv.Op) bool { return op.Name == name }) {
				t.Errorf("%s has changed, and no operation names it", name)
			}
		}
	})
}
