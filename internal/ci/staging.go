package ci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/disk"
	"rcache/internal/workspace"
	"rcache/verify"
)

// prepareStaging checks that the last job can promote, and returns the staging key, which it makes if none is given.
func prepareStaging(
	ctx context.Context, w *workspace.Workspace, run *Run, builder *build.Builder, o Options,
) (keyRef string, err error) {
	release, err := openRelease(w, o)
	if err != nil {
		return "", err
	}
	isReleaseKey := func(k *verify.PublicKey) bool { return k.ID() == release.Signer.Public().ID() }
	if release.Signer != nil && !slices.ContainsFunc(builder.Public.Cache.Policy.Keys(), isReleaseKey) {
		return "", errors.New("the builders would not trust what the release key has signed; " +
			"run `rcache key trust` on its public half")
	}
	if err := release.Check(ctx); err != nil {
		return "", err
	}
	if disk.Resolves(o.Key) {
		run.ReleaseKey = o.Key
	}
	if o.StagingKey == "" {
		o.StagingKey = filepath.Join(run.Dir, "staging.key")
		if err := writeNewKey(o.StagingKey); err != nil {
			return "", err
		}
	}
	return o.StagingKey, pushToStaging(w, builder, run, o)
}

func writeNewKey(path string) error {
	key, err := verify.GenerateKey()
	if err != nil {
		return err
	}
	text, err := key.PEM()
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// openRelease opens the cache that the last job promotes to.
func openRelease(w *workspace.Workspace, o Options) (*buildcache.Publisher, error) {
	// Whether a package may be redistributed was decided when it was staged.
	o.Private = true
	return w.Publisher(o.PushOptions, w.CacheLocations())
}

// openStaging opens the run's part of the staging cache, in which the staging key counts and no other.
func openStaging(
	w *workspace.Workspace, run *Run, release *buildcache.Cache, o Options,
) (*buildcache.Cache, verify.Signer, error) {
	if o.StagingKey == "" {
		return nil, nil, errors.New("--staging needs --staging-key")
	}
	signer, err := w.Keyring().Signer(o.StagingKey, false)
	if err != nil {
		return nil, nil, fmt.Errorf("the staging key: %w", err)
	}
	place, query := o.Staging, ""
	if i := strings.Index(place, "?"); i >= 0 && strings.Contains(place[:i], "://") {
		place, query = place[:i], place[i:]
	}
	staging, err := w.OpenCache(strings.TrimSuffix(place, "/") + "/" + run.StagingFolder() + query)
	if err != nil {
		return nil, nil, err
	}
	policy := verify.Policy{Trusted: []*verify.PublicKey{signer.Public()}, Revoked: staging.Policy.Revoked}
	staging = workspace.WithPolicy(staging, policy)
	staging.Store = overRelease(staging.Store, release.Store)
	return staging, signer, nil
}

// pushToStaging makes a builder push to the staging cache what it would push to the release cache.
func pushToStaging(w *workspace.Workspace, builder *build.Builder, run *Run, o Options) error {
	staging, signer, err := openStaging(w, run, builder.Public.Cache, o)
	if err != nil {
		return err
	}
	builder.Public = builder.Public.Staged(staging, signer)
	builder.Secrets = w.Secrets(o.Key, o.StagingKey, run.ReleaseKey)
	builder.Public.Screen = builder.Secrets.CheckTree
	builder.Public.ScreenRecord = builder.Secrets.CheckRecord
	return nil
}
