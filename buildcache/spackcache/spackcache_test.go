package spackcache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

func newCache(t *testing.T) (*buildcache.Cache, verify.Signer) {
	key := testenv.Must(verify.GenerateKey())
	policy := verify.Policy{Trusted: []*verify.PublicKey{key.Public()}}
	return &buildcache.Cache{Store: testenv.Must(cache.OpenDir(t.TempDir())), Policy: policy, Foreign: &Format{}}, key
}

func pushNamed(
	ctx context.Context, c *buildcache.Cache, key verify.Signer, dir, name, version string,
) (buildcache.Ref, error) {
	node := &spec.Node{
		Name:    name,
		Version: spec.MustVersion(version),
		Arch:    spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64"},
	}
	spec.HashNodes(node)
	publisher := &buildcache.Publisher{Cache: c, Signer: key, Formats: buildcache.SpackFormat}
	if _, err := publisher.Push(ctx, buildcache.Package{Dir: dir, Node: node}, buildcache.Transfer{}); err != nil {
		return buildcache.Ref{}, err
	}
	_, err := publisher.Finish(ctx, nil, buildcache.Transfer{})
	return buildcache.RefOf(node), err
}

func indexed(t *testing.T, c *buildcache.Cache) []buildcache.Listed {
	return testenv.Must((&v3{Cache: c}).readIndex(t.Context()))
}

func TestRacingPushersAllReachTheIndex(t *testing.T) {
	const pushers = 16
	c, _ := newCache(t)
	var racing sync.WaitGroup
	for i := range pushers {
		racing.Go(func() {
			if _, err := pushNamed(
				t.Context(),
				c,
				testenv.Must(verify.GenerateKey()),
				t.TempDir(),
				fmt.Sprint("p", i),
				"1",
			); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	var keys keyIndex
	err := json.Unmarshal(
		testenv.Must(readUnverified(t.Context(), c.Store, keyIndexKey, keyIndexType, largestManifest)),
		&keys,
	)
	if packages := len(indexed(t, c)); packages != pushers || len(keys.Keys) != pushers {
		t.Errorf(
			"the indexes have %d packages and %d keys (%v), want %d of each",
			packages,
			len(keys.Keys),
			err,
			pushers,
		)
	}
}

func TestDamageIsLeftOutOfTheIndex(t *testing.T) {
	c, key := newCache(t)
	var warnings []error
	c.Warn = func(err error) { warnings = append(warnings, err) }
	broken := testenv.Must(pushNamed(t.Context(), c, key, t.TempDir(), "broken", "1"))
	for _, key := range []string{indexKey, specKey(broken)} {
		if err := os.WriteFile(c.Store.Location(key), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	whole := testenv.Must(pushNamed(t.Context(), c, key, t.TempDir(), "whole", "1"))
	if listed := indexed(t, c); len(listed) != 1 || listed[0].Hash != whole.Hash || len(warnings) == 0 {
		t.Errorf("the index has %v, after the warnings %v", listed, warnings)
	}
}

func TestVersionsSurviveTheirFileNames(t *testing.T) {
	c, key := newCache(t)
	versions := []string{"1.0-rc1", "2024_01", "git.my_branch=2.0", "0123456789abcdef0123456789abcdef01234567=develop"}
	for _, version := range versions {
		testenv.Must(pushNamed(t.Context(), c, key, t.TempDir(), "py-2to3", version))
	}
	listed := testenv.Must(c.List(t.Context(), "py-2to3", ""))
	for _, l := range listed {
		entry, err := c.Entry(t.Context(), l.Ref)
		if err != nil || !slices.Contains(versions, l.Version.String()) || entry.Ref != l.Ref {
			t.Errorf("%s: got %v, %v", l.Ref, entry, err)
		}
	}
	if len(listed) != len(versions) {
		t.Errorf("listed %v", listed)
	}
}

// FuzzCacheFiles puts the same bytes in each place that is read before a signature is checked.
func FuzzCacheFiles(f *testing.F) {
	for _, pattern := range []string{
		"v3/v3/manifests/*/*.json", "v3/v3/manifests/spec/*/*", "v2/build_cache/*.json", "v2/build_cache/*.sig",
	} {
		for _, file := range testenv.Must(filepath.Glob(filepath.Join(testenv.Root(f), "testdata/spack", pattern))) {
			f.Add(testenv.Must(os.ReadFile(file)))
		}
	}
	lax := verify.Policy{AllowUnsigned: true}
	f.Fuzz(func(t *testing.T, data []byte) {
		if ref, ok := parseSpecKey(string(data)); ok && specKey(ref) != string(data) {
			t.Errorf("%q was read as %s", data, ref)
		}
		if m, err := parseManifest(verify.UnverifiedText(data)); err == nil {
			_, _ = m.find(tarballType)
		}
		heads, _ := headsInIndex(data)
		for _, h := range heads {
			h.v2Paths()
		}
		ref, _ := claimedRef(verify.UnverifiedText(data))
		if found, err := (&v2{Cache: &buildcache.Cache{Store: testenv.Must(cache.OpenDir("none"))}}).open(
			lax,
			data,
			ref,
			"tarball",
		); err == nil &&
			found.Node.Hash != ref.Hash {
			t.Errorf("%s was taken for %s", found.Node.Short(), ref)
		}
	})
}

func FuzzBuildInfo(f *testing.F) {
	root := &spec.Node{
		Name: "app",
		Hash: "aa",
		Deps: []spec.Dep{{Node: &spec.Node{Name: "lib", Hash: "bb"}, Types: spec.Link}},
	}
	f.Add(
		[]byte(
			`{"buildpath": "/opt", "hash_to_prefix": {"aa": "/opt/app", "bb": "/opt/lib"}, ` +
				`"sbang_install_path": "/opt/bin/sbang"}`,
		),
	)
	f.Add([]byte("buildpath: /opt\nprefix_to_hash: {/opt/app: aa}\nrelocate_links: [a]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		info, err := parseBuildInfo(text)
		if err != nil {
			return
		}
		prefixes, _ := info.prefixes(root)
		for _, p := range prefixes {
			if !filepath.IsAbs(p.Path) {
				t.Errorf("%q would be relocated", p.Path)
			}
		}
	})
}
