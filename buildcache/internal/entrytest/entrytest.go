// Package entrytest has what the tests of entries share: a cache with a key, small packages, and stores that fail.
package entrytest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"sync"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

// A Fixture is an empty cache that trusts its key.
type Fixture struct {
	*testing.T
	*buildcache.Cache
	Key *verify.PrivateKey
}

// Check ends the test on any error.
func (f Fixture) Check(errs ...error) {
	f.Helper()
	if err := errors.Join(errs...); err != nil {
		f.Fatal(err)
	}
}

// New returns an empty cache at a location.
func New(t *testing.T, location string) Fixture {
	store, err := cache.Open(location, cache.Options{})
	key, keyErr := verify.GenerateKey()
	f := Fixture{T: t, Key: key}
	f.Check(err, keyErr)
	f.Cache = &buildcache.Cache{
		Store:  store,
		Policy: verify.Policy{Trusted: []*verify.PublicKey{key.Public()}},
		Warn:   func(err error) { t.Error(err) },
	}
	return f
}

// Through returns the same cache, reached through a wrapper of its store.
func (f Fixture) Through(store cache.Store) Fixture {
	f.Cache = &buildcache.Cache{Store: store, Policy: f.Policy, Warn: f.Warn}
	return f
}

// Tree returns a package with one file, which names its prefix.
func (f Fixture) Tree(text, content string) buildcache.Package {
	s, dir := spec.MustParse(text), f.TempDir()
	version, _ := s.Versions.Single()
	node := &spec.Node{
		Name:     s.Name,
		Version:  version,
		Variants: s.Variants,
		Arch:     spec.Arch{Platform: "linux", OS: "any", Target: "x86_64"},
	}
	spec.HashNodes(node)
	f.Check(os.WriteFile(dir+"/file", []byte(dir+" "+content), 0o644))
	return buildcache.Package{Dir: dir, Node: node, InputDigest: "inputs"}
}

// Publish pushes a package.
func (f Fixture) Publish(pkg buildcache.Package) *buildcache.Entry {
	f.Helper()
	pushed, err := f.Push(f.Context(), pkg, f.Key, buildcache.Transfer{})
	f.Check(err)
	return pushed.Entry
}

// Install returns the content of the package's file, after the prefix.
func (f Fixture) Install(ref buildcache.Ref) (string, error) {
	dir := f.TempDir()
	entry, err := f.Entry(f.Context(), ref)
	if err != nil {
		return "", err
	}
	pull, err := entry.Prepare(f.Context(), func(buildcache.Prefix) string { return dir })
	if err != nil {
		return "", err
	}
	if err := pull.Unpack(f.Context(), dir, buildcache.Transfer{}); err != nil {
		return "", err
	}
	data, err := os.ReadFile(dir + "/file")
	content, relocated := strings.CutPrefix(string(data), dir+" ")
	if !relocated {
		f.Errorf("not relocated: %q", data)
	}
	return content, err
}

// Read returns an object of the cache.
func (f Fixture) Read(key string) []byte {
	f.Helper()
	data, err := cache.ReadAll(f.Context(), f.Store, key, 1<<20)
	f.Check(err)
	return data
}

// Resign changes an entry's manifest as a holder of the key could.
func (f Fixture) Resign(e *buildcache.Entry, change func(*buildcache.Manifest)) {
	m := e.Manifest
	change(&m)
	f.Write(PointerKey(e.Ref), Sign(&m, f.Key))
}

// HookedStore calls Before ahead of each write, which an error stops.
type HookedStore struct {
	cache.Store
	Before func(key string) error
}

// Put implements [cache.Store].
func (s HookedStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	if err := s.Before(key); err != nil {
		return err
	}
	return s.Store.Put(ctx, key, src, size)
}

// WatchedStore calls Before ahead of each request, which an error stops.
type WatchedStore struct {
	cache.Store
	Before func(op, key string) error
}

// Get implements [cache.Store].
func (s WatchedStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := s.Before("get", key); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, key, offset, length)
}

// Put implements [cache.Store].
func (s WatchedStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	beforePut := func(key string) error { return s.Before("put", key) }
	return HookedStore{Store: s.Store, Before: beforePut}.Put(ctx, key, src, size)
}

// Delete implements [cache.Store].
func (s WatchedStore) Delete(ctx context.Context, key string) error {
	if err := s.Before("delete", key); err != nil {
		return err
	}
	return s.Store.Delete(ctx, key)
}

// List fails after its first object, as a listing of several pages can.
func (s WatchedStore) List(ctx context.Context, prefix string) iter.Seq2[cache.Info, error] {
	return func(yield func(cache.Info, error) bool) {
		err := s.Before("list", prefix)
		for info, listErr := range s.Store.List(ctx, prefix) {
			if !yield(info, listErr) {
				return
			}
			if err != nil {
				break
			}
		}
		if err != nil {
			yield(cache.Info{}, err)
		}
	}
}

// At runs interlude once, just before the first request of that kind under prefix.
func (f Fixture) At(op, prefix string, interlude func()) Fixture {
	once := sync.OnceFunc(interlude)
	return f.Through(WatchedStore{Store: f.Store, Before: func(seen, key string) error {
		if seen == op && strings.HasPrefix(key, prefix) {
			once()
		}
		return nil
	}})
}

// Needing returns a package that needs others to run.
func (f Fixture) Needing(text string, needs ...buildcache.Package) buildcache.Package {
	pkg := f.Tree(text, text)
	for _, needed := range needs {
		pkg.Node.Deps = append(pkg.Node.Deps, spec.Dep{Node: needed.Node, Types: spec.Run})
	}
	pkg.Node.Hash = ""
	spec.HashNodes(pkg.Node)
	return pkg
}

// PlantPointers adds empty pointers of pkg, which only a listing takes for entries.
func (f Fixture) PlantPointers(major string, count int) {
	for i := range count {
		node := &spec.Node{Name: "pkg", Version: spec.MustVersion(fmt.Sprint(major, ".", i))}
		spec.HashNodes(node)
		f.Check(os.WriteFile(f.Store.Location(PointerKey(buildcache.RefOf(node))), nil, 0o644))
	}
}

// Place returns the cache's objects.
func (f Fixture) Place() layout.Place { return layout.Place{Store: f.Store} }

// Write stores an object behind the cache's back.
func (f Fixture) Write(key string, data []byte) { f.Check(f.Place().Put(f.Context(), key, data)) }

// PointerKey returns the key of an entry's pointer.
func PointerKey(ref buildcache.Ref) string { return layout.Ref(ref).PointerKey() }

// Sign returns the pointer of a manifest.
func Sign(m *buildcache.Manifest, key verify.Signer) []byte {
	payload := testenv.Must(json.Marshal(m))
	signatures := []verify.Signature{testenv.Must(key.Sign(payload))}
	return testenv.Must(layout.Pointer{Payload: payload, Signatures: signatures}.Encode())
}
