package spec_test

import (
	"os"
	"reflect"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

// spackLock returns a lock that Spack 1.1.0 wrote for four small recipes, and its text.
func spackLock(t *testing.T) (*spec.Lock, string) {
	t.Helper()
	data, err := os.ReadFile("testdata/spack.lock")
	if err != nil {
		t.Fatal(err)
	}
	lock, err := spec.ParseLock(data)
	if err != nil {
		t.Fatal(err)
	}
	return lock, string(data)
}

func TestHashesAreThoseThatSpackComputes(t *testing.T) {
	lock, _ := spackLock(t)
	for _, n := range spec.PostOrder(spec.AllTypes, lock.Nodes()...) {
		fresh := &spec.Node{
			Name: n.Name, Namespace: n.Namespace, Version: n.Version, Arch: n.Arch, Variants: n.Variants,
			Flags: n.Flags, Patches: n.Patches, External: n.External, Deps: n.Deps, PackageHash: n.PackageHash,
		}
		want := n.Hash
		// Spack 1.1.0 hashes an external before completing it; its spec_hash gives this afterwards.
		if n.External != nil {
			want = "nke2f6m5foz4kqypu2ldwac54rklb5q4"
		}
		if spec.HashNodes(fresh); fresh.Hash != want {
			t.Errorf("%s hashes to %s", n.Short(), fresh.Hash)
		}
	}
}

func TestALockIsWrittenBackAsSpackWroteIt(t *testing.T) {
	lock, text := spackLock(t)
	var got, want map[string]any
	if json.Unmarshal(marshal(t, lock), &got) != nil || json.Unmarshal([]byte(text), &want) != nil {
		t.Fatal("not JSON")
	}
	if delete(want, "spack"); !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
	lock.Roots[1].From = "/other"
	again, err := spec.ParseLock(marshal(t, lock))
	if err != nil || len(again.Roots) != 2 || again.Roots[1].From != "/other" {
		t.Errorf("an included root was lost: %v, %v", again, err)
	}
}

func TestDamagedLocksAreRefused(t *testing.T) {
	lock, text := spackLock(t)
	app := lock.Roots[0].Node
	for _, c := range [][3]string{
		{`"lockfile-version": 6`, `"lockfile-version": 8`, "lock version 8 is not supported"},
		{`"hash": "` + app.Find("sys").Hash, `"hash": "` + app.Hash, "app depends on itself"},
		{`"` + app.Find("sys").Hash + `": {`, `"gone": {`, "no node has the hash"},
		{`"name": "tool"`, `"name": "../tool"`, "not a valid name"},
		{`"lockfile-version": 6`, `"lockfile-version": "6"`, "_meta.lockfile-version cannot be a JSON string"},
		{`"roots"`, `roots`, "invalid JSON"},
	} {
		_, err := spec.ParseLock([]byte(strings.ReplaceAll(text, c[0], c[1])))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestNodesMatchSpecs(t *testing.T) {
	lock, _ := spackLock(t)
	app := lock.Roots[0].Node
	provides := func(n *spec.Node, virtual string, versions spec.VersionList) bool {
		return n.Name == "lib-a" && virtual == "greeting" && versions.Intersects(spec.MustParse("@:3").Versions)
	}
	for want, texts := range map[bool][]string{
		true: {
			"", "demo.app@:1.1+shared", "gpu=gfx942", "gpu:=gfx942,gfx90a:xnack+", "cflags=-O2", "target=x86_64_v3:",
			"/" + app.Hash[:5], "patches=" + app.Patches[0][:7], "++shared", "++absent", "%tool@2", "^greeting@2:",
			"^greeting=lib-a", "^[deptypes=build,run] tool", "^[when=~shared] absent",
		},
		false: {
			"tool", "other.app", "@1.2", "~shared", "+absent", "~absent", "gpu:=gfx942", "gpu=gfx90a",
			"cflags=-O3", "target=zen3:",
			"patches=ffff", "~~shared", "^app", "%tool@3", "^greeting@4:", "^greeting=tool", "^[deptypes=link] tool",
		},
	} {
		for _, text := range texts {
			if app.SatisfiesWith(spec.MustParse(text), provides) != want {
				t.Errorf("%q: want %t", text, want)
			}
		}
	}
}

func TestGPUFeaturesChangeTheHashAndTheirOrderDoesNot(t *testing.T) {
	built := func(targets string) *spec.Node {
		request := spec.MustParse("amdgpu_target=" + targets).Variants[0]
		n := &spec.Node{Name: "a", Version: spec.MustVersion("1")}
		n.Variants = spec.Variants{spec.MultiVariant(request.Name, request.Values...)}
		spec.HashNodes(n)
		return n
	}
	on := built("gfx90a:xnack+")
	for _, near := range []string{"gfx90a:xnack-", "gfx90a", "gfx942"} {
		if built(near).Hash == on.Hash || on.Satisfies(spec.MustParse("amdgpu_target="+near)) {
			t.Errorf("gfx90a:xnack+ passes for %s", near)
		}
	}
	if built("gfx90a:xnack+,gfx942").Hash != built("gfx942,gfx90a:xnack+").Hash {
		t.Error("the order of the targets changed the hash")
	}
}

func TestTraversalsFollowEdgeTypes(t *testing.T) {
	node := func(name string, deps ...spec.Dep) *spec.Node { return &spec.Node{Name: name, Deps: deps} }
	link := func(n *spec.Node) spec.Dep { return spec.Dep{Node: n, Types: spec.Link} }
	build := func(n *spec.Node) spec.Dep { return spec.Dep{Node: n, Types: spec.Build} }
	base := node("base", build(node("hidden")))
	root := node("root", link(node("mid", link(base))), link(base), build(node("tool", link(node("private")))))
	for want, nodes := range map[string][]*spec.Node{
		"base mid root":                     spec.PostOrder(spec.Link|spec.Run, root),
		"hidden base mid private tool root": spec.PostOrder(spec.AllTypes, root),
		"root mid tool base private hidden": spec.TopoOrder(spec.AllTypes, root, base),
	} {
		var names []string
		for _, n := range nodes {
			names = append(names, n.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	seesTooMuch := root.Find("hidden") != nil || root.Find("private") != nil
	if root.Find("tool") == nil || root.Find("base") != base || seesTooMuch {
		t.Error("Find must see direct and run-time dependencies, and no others")
	}
}
