package buildcache_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/buildcache"
	"rcache/buildcache/archive"
	"rcache/buildcache/internal/entrytest"
	"rcache/buildcache/internal/layout"
	"rcache/buildcache/runenv"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

// week returns a package as the recipes of some week give it, built under a root of that name.
// Its file names its own prefix and that of lib. Its run environment also names tool, if the week has that.
func week(f entrytest.Fixture, name string, dependencies ...string) buildcache.Package {
	node := func(pkg string) *spec.Node {
		return &spec.Node{Name: pkg, Version: spec.MustVersion("1"), PackageHash: name}
	}
	app := node("app")
	for _, dependency := range dependencies {
		app.Deps = append(app.Deps, spec.Dep{Node: node(dependency), Types: spec.Link})
	}
	spec.HashNodes(app)
	locate := func(n *spec.Node) string { return "/" + name + "/" + buildcache.RefOf(n).Folder() }
	pkg := buildcache.Package{Dir: f.TempDir(), Node: app, InputDigest: name, Record: []byte("record of " + name)}
	pkg.Prefixes = buildcache.PrefixesOf(app, locate)
	for _, n := range spec.PostOrder(spec.Link, app) {
		pkg.RunEnv = append(pkg.RunEnv, runenv.Op{Kind: runenv.Set, Name: n.Name, Value: locate(n) + "-data"})
	}
	if lib := app.Find("lib"); lib != nil {
		f.Check(os.WriteFile(pkg.Dir+"/file", []byte(locate(app)+" "+locate(lib)), 0o644))
	}
	return pkg
}

func counterpartsByName(old, today *spec.Node) map[string]*spec.Node {
	counterparts := map[string]*spec.Node{}
	for _, n := range spec.PostOrder(spec.AllTypes, old) {
		counterparts[n.Hash] = today.Find(n.Name)
	}
	return counterparts
}

func publisherOf(f entrytest.Fixture) *buildcache.Publisher {
	return &buildcache.Publisher{Cache: f.Cache, Signer: f.Key}
}

func derive(
	t *testing.T, p *buildcache.Publisher, from *buildcache.Entry, pkg buildcache.Package,
) (*buildcache.Entry, error) {
	old := testenv.Must(from.Node(t.Context()))
	pkg.Dir = ""
	return p.Derive(t.Context(), from, pkg, counterpartsByName(old, pkg.Node))
}

func TestChainOfReusesIsRelocatedForItsLastGraphAndNamesItsFirstBuild(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	first := f.Publish(week(f, "first", "lib", "gone"))
	noUploads := f.Through(entrytest.HookedStore{Store: f.Store, Before: func(key string) error {
		if strings.HasPrefix(key, layout.BlobsFolder) {
			t.Errorf("%s is uploaded", key)
		}
		return nil
	}})
	second := testenv.Must(derive(t, publisherOf(noUploads), first, week(f, "second", "lib", "tool")))
	pkg := week(f, "third", "lib", "tool")
	third := testenv.Must(derive(t, publisherOf(noUploads), second, pkg))
	third = testenv.Must(f.Entry(t.Context(), third.Ref))

	if third.Derived != buildcache.Reused || !third.MadeBy().Is(first.MadeBy()) || len(third.Requires) > 0 {
		t.Errorf("it is %q from %v, and requires %v", third.Derived, third.MadeBy(), third.Requires)
	}
	if len(third.Prefixes) != len(second.Prefixes) {
		t.Errorf("the prefixes grow along the chain: %v", third.Prefixes)
	}
	if record := testenv.Must(third.Blob(t.Context(), buildcache.RecordBlob)); string(record) != "record of third" {
		t.Errorf("its record is %q", record)
	}

	target := func(p buildcache.Prefix) string { return "/new/" + p.Folder() }
	here := func(name string) string { return "/new/" + buildcache.RefOf(pkg.Node.Find(name)).Folder() }
	pull := testenv.Must(third.Prepare(t.Context(), target))
	dir := t.TempDir()
	f.Check(pull.Unpack(t.Context(), dir, buildcache.Transfer{}))
	if file := testenv.Must(os.ReadFile(dir + "/file")); string(file) != here("app")+" "+here("lib") {
		t.Errorf("its file has %q", file)
	}
	receipt := buildcache.Receipt{Manifest: third.Manifest, Dir: t.TempDir(), Targets: pull.Targets}
	for role, stored := range pull.Stored {
		f.Check(os.WriteFile(filepath.Join(receipt.Dir, string(role)), stored, 0o644))
	}
	for _, op := range testenv.Must(receipt.RunEnv()) {
		if op.Value != here(op.Name)+"-data" {
			t.Errorf("%s is %q", op.Name, op.Value)
		}
	}

	withdrawal := testenv.Must(publisherOf(f).Withdraw(t.Context(), third.Ref, "it crashes"))
	if !withdrawal.MadeBy().Is(first.MadeBy()) {
		t.Errorf("its withdrawal names %v", withdrawal.MadeBy())
	}
}

func TestPrefixInTheFilesNeedsACounterpart(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	_, err := derive(t, publisherOf(f), f.Publish(week(f, "first", "lib")), week(f, "second"))
	if lack, ok := errors.AsType[*buildcache.NoCounterpartError](err); !ok || lack.Prefix.Name != "lib" {
		t.Errorf("got %v", err)
	}
}

func TestDerivingIntoAnotherCacheKeepsTheRulesOfAPush(t *testing.T) {
	home, shared := twoCaches(t)
	from := home.Publish(week(home, "first", "lib"))
	today := week(home, "second", "lib")
	leak := errors.New("a leak")

	screening := publisherOf(shared)
	screening.Screen = func(dir string, _ *archive.Table) error {
		_, err := os.Stat(dir + "/file")
		return errors.Join(err, leak)
	}
	if _, err := derive(t, screening, from, today); !errors.Is(err, leak) || errors.Is(err, os.ErrNotExist) {
		t.Errorf("screened: %v", err)
	}

	private := *from
	private.Private = true
	if _, err := derive(t, publisherOf(shared), &private, today); err == nil {
		t.Error("a private package leaves the home")
	}

	home.Policy.AllowUnsigned = true
	unsigned := testenv.Must(home.Push(t.Context(), week(home, "unsigned", "lib"), nil, buildcache.Transfer{}))
	if _, err := derive(t, publisherOf(shared), unsigned.Entry, today); !errors.Is(err, verify.ErrUnsigned) {
		t.Errorf("unsigned: %v", err)
	}

	var warning error
	shared.Warn = func(err error) { warning = err }
	discreet := publisherOf(shared)
	discreet.ScreenRecord = func([]byte) error { return leak }
	entry := testenv.Must(derive(t, discreet, from, today))
	shared.Check(entry.CheckPresent(t.Context()))
	if _, hasRecord := entry.Blobs[buildcache.RecordBlob]; hasRecord || !errors.Is(warning, leak) {
		t.Errorf("a record with a secret: kept %v, warned %v", hasRecord, warning)
	}
}
