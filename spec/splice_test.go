package spec_test

import (
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

// linked returns a hashed node such as "z@1" that is built with a tool and links some others.
func linked(name string, deps ...*spec.Node) *spec.Node {
	name, version, _ := strings.Cut(name, "@")
	tool := &spec.Node{Name: "tool", Version: spec.MustVersion("1")}
	node := &spec.Node{Name: name, Version: spec.MustVersion(version)}
	node.Deps = []spec.Dep{{Node: tool, Types: spec.Build}}
	for _, dep := range deps {
		edge := spec.Dep{Node: dep, Types: spec.Build | spec.Link}
		if strings.Contains(dep.Name, "mpi") {
			edge.Virtuals = []string{"mpi"}
		}
		node.Deps = append(node.Deps, edge)
	}
	spec.HashNodes(node)
	return node
}

// outline spells what a node runs with, and puts a star after each spliced one.
func outline(n *spec.Node) string {
	text := n.Name + "@" + n.Version.String()
	if n.BuildSpec() != nil {
		text += "*"
	}
	var below []string
	for _, dep := range n.Direct(spec.Link) {
		below = append(below, outline(dep))
	}
	if below == nil {
		return text
	}
	return text + "(" + strings.Join(below, " ") + ")"
}

func TestSpliceSettlesSharedDependencies(t *testing.T) {
	z1, z2 := linked("z@1"), linked("z@2")
	top := linked("top@1", linked("mpich@1", z1, linked("own@1")), linked("side@1", z1), linked("apart@1"))
	for _, c := range []struct {
		target       string
		with         *spec.Node
		isTransitive bool
		want         string
	}{
		{"mpich", linked("mpich@2", z2), true, "top@1*(apart@1 mpich@2(z@2) side@1*(z@2))"},
		{"mpich", linked("mpich@2", z2), false, "top@1*(apart@1 mpich@2*(z@1) side@1(z@1))"},
		{"mpi", linked("cray-mpi@8"), false, "top@1*(apart@1 cray-mpi@8 side@1(z@1))"},
		{"z@1", z2, false, "top@1*(apart@1 mpich@1*(own@1 z@2) side@1*(z@2))"},
		{"z@3", z2, true, outline(top)},
		{"tool", linked("tool@2"), true, outline(top)},
	} {
		spliced, _ := spec.Splice{Target: spec.MustParse(c.target), With: c.with, Transitive: c.isTransitive}.Apply(top)
		if got := outline(spliced[0]); got != c.want {
			t.Errorf("%s by %s: got %s, want %s", c.target, outline(c.with), got, c.want)
		}
	}
}

func TestSplicedNodeKeepsItsFirstBuildSpec(t *testing.T) {
	z1 := linked("z@1")
	top := linked("top@1", z1)
	under := func(root, z *spec.Node) *spec.Node {
		spliced, _ := spec.Splice{Target: spec.MustParse("z"), With: z}.Apply(root)
		return spliced[0]
	}
	twice := under(under(top, linked("z@2")), linked("z@3"))
	if twice.Hash != under(top, linked("z@3")).Hash || !spec.IsSplicedHash(twice.Hash) {
		t.Errorf("the hash %s depends on the way there, or lacks its mark", twice.Hash)
	}
	if twice.Hash[4:8] != top.Hash[4:8] || twice.Hash[25:] != top.Hash[25:] {
		t.Errorf("the prefixes of %s do not end as those of %s", twice.Hash, top.Hash)
	}
	if len(twice.Direct(spec.Build)) > 0 {
		t.Errorf("it has the build dependencies %v", twice.Direct(spec.Build))
	}
	if undone := under(twice, z1); undone != top {
		t.Errorf("with its own library it is %s", outline(undone))
	}

	text, err := json.Marshal(twice)
	if err != nil {
		t.Fatal(err)
	}
	var read spec.Node
	if err := json.Unmarshal(text, &read); err != nil {
		t.Fatal(err)
	}
	if read.BuiltAs().Hash != top.Hash || outline(read.BuiltAs()) != outline(top) {
		t.Errorf("once it is read again, it was built as %s", outline(read.BuiltAs()))
	}
}
