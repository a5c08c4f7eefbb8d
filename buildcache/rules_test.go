package buildcache_test

import (
	"errors"
	"testing"

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/verify"
)

// twoCaches returns two empty caches that trust one key.
func twoCaches(t *testing.T) (first, second entrytest.Fixture) {
	first = entrytest.New(t, t.TempDir())
	second = entrytest.New(t, t.TempDir())
	second.Key = first.Key
	second.Policy = first.Policy
	return first, second
}

// A state is what one cache has of a package. Revision 0 is nothing.
type state struct {
	revision  int
	withdrawn bool
}

func (s state) putInto(f entrytest.Fixture, pkg buildcache.Package) {
	if s.revision == 0 {
		return
	}
	f.Resign(f.Publish(pkg), func(m *buildcache.Manifest) {
		m.Revision = s.revision
		if s.withdrawn {
			m.Withdrawn = "it crashes"
		}
	})
}

func TestHighestRevisionWinsAndThenTheFirstCache(t *testing.T) {
	for name, c := range map[string]struct {
		first, second state
		secondWins    bool
	}{
		"only the second has it":     {state{}, state{revision: 1}, true},
		"equal revisions":            {state{revision: 2}, state{revision: 2}, false},
		"a later revision":           {state{revision: 1}, state{revision: 2}, true},
		"an earlier revision":        {state{revision: 3}, state{revision: 2}, false},
		"a withdrawal that is equal": {state{revision: 2}, state{2, true}, true},
		"a build after a withdrawal": {state{2, true}, state{revision: 3}, true},
		"a withdrawal after a build": {state{3, true}, state{revision: 2}, false},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := twoCaches(t)
			pkg := first.Tree("pkg@=1", "content")
			c.first.putInto(first, pkg)
			c.second.putInto(second, pkg)
			caches := buildcache.Set{first.Cache, second.Cache}
			ref := buildcache.RefOf(pkg.Node)

			entry, err := caches.Entry(t.Context(), ref)
			first.Check(err)
			if (entry.Cache == second.Cache) != c.secondWins {
				t.Errorf("the entry of %s wins", entry.Cache)
			}
			installable, errs := caches.Installable(t.Context(), []buildcache.Ref{ref})
			if installable[0].Cache != entry.Cache || (errs[0] != nil) != (entry.Withdrawn != "") {
				t.Errorf("an install takes the entry of %s: %v", installable[0].Cache, errs[0])
			}
		})
	}
}

func TestLaxCacheCannotOverruleAStrictOne(t *testing.T) {
	strict := entrytest.New(t, t.TempDir())
	lax := entrytest.New(t, t.TempDir())
	lax.Policy.Trusted = append(lax.Policy.Trusted, strict.Key.Public())
	pkg := strict.Tree("pkg@=1", "content")
	state{revision: 1}.putInto(strict, pkg)
	state{revision: 2}.putInto(lax, pkg)

	entry, err := buildcache.Set{strict.Cache, lax.Cache}.Entry(t.Context(), buildcache.RefOf(pkg.Node))
	strict.Check(err)
	if entry.Cache != strict.Cache {
		t.Error("a signer whom the first cache does not trust has replaced its entry")
	}
}

func TestPublisherCountsOnFromEveryCacheThatIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		own, other state
		supersede  bool
		want       int
	}{
		"the first":            {want: 1},
		"the same again":       {own: state{revision: 2}, want: 2},
		"a rebuild":            {own: state{revision: 2}, supersede: true, want: 3},
		"a rebuild of another": {own: state{revision: 1}, other: state{revision: 4}, supersede: true, want: 5},
		"after a withdrawal":   {own: state{2, true}, want: 3},
		"withdrawn elsewhere":  {other: state{6, true}, want: 7},
	} {
		t.Run(name, func(t *testing.T) {
			own, other := twoCaches(t)
			pkg := own.Tree("pkg@=1", "content")
			c.own.putInto(own, pkg)
			c.other.putInto(other, pkg)
			pkg.Supersede = c.supersede

			publisher := &buildcache.Publisher{Cache: own.Cache, Others: buildcache.Set{other.Cache}, Signer: own.Key}
			pushed, err := publisher.Push(t.Context(), pkg, buildcache.Transfer{})
			own.Check(err)
			if pushed.Revision != c.want {
				t.Errorf("revision %d, want %d", pushed.Revision, c.want)
			}
		})
	}
}

func TestFirstInputsOfAHashStandUntilTheyAreWithdrawn(t *testing.T) {
	own, other := twoCaches(t)
	pkg := own.Tree("pkg@=1", "content")
	first := other.Publish(pkg)
	pkg.InputDigest = "other inputs"
	pkg.Supersede = true
	publisher := &buildcache.Publisher{Cache: own.Cache, Others: buildcache.Set{other.Cache}, Signer: own.Key}

	if _, err := publisher.Push(t.Context(), pkg, buildcache.Transfer{}); !errors.Is(err, buildcache.ErrOtherInputs) {
		t.Fatalf("a build from other inputs got %v", err)
	}
	_, err := publisher.Withdraw(t.Context(), first.Ref, "it crashes")
	own.Check(err)
	pushed, err := publisher.Push(t.Context(), pkg, buildcache.Transfer{})
	own.Check(err)
	if !pushed.Replaces(&first.Manifest) || first.Replaces(&pushed.Manifest) {
		t.Errorf("revision %d does not replace revision %d", pushed.Revision, first.Revision)
	}
}

func TestPackageRunsOnlyWithTheInputsThatItWasBuiltAgainst(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	lib := f.Tree("lib@=1", "content")
	app := f.Needing("app@=1", lib)
	app.BuiltWith = []*buildcache.Entry{f.Publish(lib)}
	entry := f.Publish(app)
	blob := func(role buildcache.BlobRole) ([]byte, error) { return entry.Blob(t.Context(), role) }

	for atHand, want := range map[string]error{
		lib.InputDigest: nil, // whatever its revision
		"":              nil, // as Spack records no inputs
		"other inputs":  buildcache.ErrOtherInputs,
	} {
		inputsOf := func(string) (string, verify.Digest) { return atHand, verify.Sum([]byte("another archive")) }
		if err := entry.CheckBuiltWith(app.Node, inputsOf, blob); !errors.Is(err, want) {
			t.Errorf("with a library from %q: got %v, want %v", atHand, err, want)
		}
	}
}
