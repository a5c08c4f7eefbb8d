package splice

import (
	"context"
	"errors"
	"io"
	"os"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// This file splices for one install, which needs the entries only until its tree has recorded them.

// A Local is spliced graphs whose entries are in a temporary cache. Their archives stay where they are.
type Local struct {
	Roots   []*spec.Node
	Entries map[string]*buildcache.Entry // of the spliced nodes, by hash

	dir string
}

// Close removes the temporary cache. l may be nil.
func (l *Local) Close() {
	if l != nil {
		_ = os.RemoveAll(l.dir) // it is only a temporary folder
	}
}

// ForInstall applies some splices to the roots, one after the other. The home's own key
// signs the results, unless isDry. Call Close on the result once they are installed.
func (s *Splicer) ForInstall(
	ctx context.Context, w *workspace.Workspace, roots []*spec.Node, splices []spec.Splice, isDry bool,
) (*Local, error) {
	local := &Local{Entries: map[string]*buildcache.Entry{}}
	var madeFrom map[*spec.Node]*spec.Node
	local.Roots, madeFrom = spec.ApplySplices(splices, roots)
	var err error
	local.dir, err = os.MkdirTemp("", "rcache-spliced-")
	if err != nil {
		return nil, err
	}
	publish, err := s.localPublisher(ctx, w, local.dir, isDry)
	var results []Result
	if err == nil {
		results, err = s.spliceAll(ctx, local.Roots, madeFrom, publish)
	}
	if err != nil {
		local.Close()
		return nil, err
	}
	for _, r := range results {
		local.Entries[r.Hash] = r.Entry
	}
	return local, nil
}

func (s *Splicer) localPublisher(
	ctx context.Context, w *workspace.Workspace, dir string, isDry bool,
) (func(*check) (*buildcache.Entry, error), error) {
	front, err := cache.Open(dir, cache.Options{})
	if err != nil {
		return nil, err
	}
	var signer verify.Signer
	if !isDry {
		signer, err = w.Keyring().SignerForHome(s.Progress)
	}
	publish := func(c *check, signer verify.Signer) (*buildcache.Entry, error) {
		to := &buildcache.Publisher{Signer: signer, Unsigned: signer == nil, Private: true, Batch: true}
		to.Cache = &buildcache.Cache{Store: overlay{front, c.entry.Cache.Store}, Warn: s.Progress.Warn}
		to.Cache.Policy.AllowUnsigned = signer == nil
		if signer != nil {
			to.Cache.Policy = to.Cache.Policy.Accepting(signer.Public())
		}
		return s.publish(ctx, to, c)
	}
	return func(c *check) (*buildcache.Entry, error) {
		entry, err := publish(c, signer)
		if errors.Is(err, verify.ErrUnsigned) {
			return publish(c, nil) // it is as unsigned as the entry that its cache was allowed to give
		}
		return entry, err
	}, err
}

// An overlay is a store that also has the objects of another, which it never changes.
type overlay struct {
	cache.Store
	behind cache.Store
}

func (o overlay) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	content, err := o.Store.Get(ctx, key, offset, length)
	if errors.Is(err, cache.ErrNotFound) {
		return o.behind.Get(ctx, key, offset, length)
	}
	return content, err
}

func (o overlay) Stat(ctx context.Context, key string) (cache.Info, error) {
	info, err := o.Store.Stat(ctx, key)
	if errors.Is(err, cache.ErrNotFound) {
		return o.behind.Stat(ctx, key)
	}
	return info, err
}

// Readers lets an install keep a package to those who may read its archive.
func (o overlay) Readers(key string) cache.Readers { return cache.ReadersOf(o.behind, key) }
