package spackdb_test

import (
	"fmt"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/spackdb"
	"rcache/internal/testenv"
	"rcache/spec"
)

func node(name string, deps ...*spec.Node) *spec.Node {
	arch := spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64"}
	n := &spec.Node{Name: name, Version: spec.MustVersion("1.0"), Arch: arch}
	for _, dep := range deps {
		n.Deps = append(n.Deps, spec.Dep{Node: dep, Types: spec.Link})
	}
	spec.HashNodes(n)
	return n
}

func Example() {
	zlib := node("zlib")
	app := node("app", zlib, node("png", zlib))
	db := spackdb.New()
	record, _ := db.Add(app)
	record.InBuildcache = true
	data, _ := db.MarshalIndex()

	db, _ = spackdb.Parse(data)
	read, _ := db.Node(app.Hash)
	graph := spec.PostOrder(spec.AllTypes, read)
	fmt.Println(len(graph), db.Records[app.Hash].InBuildcache, db.Records[zlib.Hash].RefCount)
	// Output: 3 true 2
}

func TestFaultyRecordSpoilsOnlyItsDependents(t *testing.T) {
	zlib, other := node("zlib"), node("other")
	app := node("app", zlib)
	db := spackdb.New()
	for _, n := range []*spec.Node{app, other} {
		if _, err := db.Add(n); err != nil {
			t.Fatal(err)
		}
	}
	db.Records[zlib.Hash].Spec = json.RawMessage(`{"name": "zlib"}`)
	for range 2 {
		if _, err := db.Node(app.Hash); err == nil || !strings.Contains(err.Error(), "not concrete") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := db.Node(other.Hash); err != nil {
		t.Error(err)
	}
}

func TestWhatIsNoDatabaseIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		``:   "not a Spack database",
		`{}`: "no installs",
		`{"database": {"version": "9", "installs": {}}}`:          `version "9"`,
		`{"database": {"version": "8", "installs": {"x": null}}}`: "has no spec",
	} {
		if _, err := spackdb.Parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %s", data, err, want)
		}
	}
}

func FuzzWhatIsReadCanBeExtendedAndWritten(f *testing.F) {
	db := spackdb.New()
	testenv.Must(db.Add(node("app", node("zlib"))))
	f.Add(testenv.Must(db.MarshalStore()))
	const circular = `{"spec": {"name": "a", "dependencies": [{"name": "a", "hash": "a"}]}}`
	f.Add([]byte(`{"database": {"version": "7", "installs": {"a": ` + circular + `}}}`))
	added := node("added", node("zlib"))
	f.Fuzz(func(t *testing.T, data []byte) {
		db, err := spackdb.Parse(data)
		if err != nil {
			return
		}
		for hash := range db.Records {
			if n, err := db.Node(hash); err == nil {
				spec.Tree(n)
			}
		}
		_, _ = db.Add(added) // an old version cannot hold it
		again, err := spackdb.Parse(testenv.Must(db.MarshalStore()))
		if err != nil || len(again.Records) != len(db.Records) {
			t.Errorf("%d records were written, and read back as %v, %v", len(db.Records), again, err)
		}
	})
}
