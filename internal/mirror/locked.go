package mirror

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/build/downloads/locked"
	"rcache/internal/build/stage"
	"rcache/internal/parallel"
)

// This file finds what the lock files in a list's sources name. Nothing of that is stored but the files
// themselves, so a mirror cannot add to what a verified source asks for.

// A scanner opens the sources of a list.
type scanner struct {
	mirror *Mirror
	// handled has the list's own files, by the path that Spack gives them.
	handled map[string]*File
	// mayFetch allows other places than the mirror, which may be one that cannot be read.
	mayFetch bool
}

// lockedList returns the files that the lock files of a list name. handled are the list's own files, with their status.
func (m *Mirror) lockedList(ctx context.Context, list *List, handled []*File, mayFetch bool) *List {
	s := scanner{mirror: m, handled: map[string]*File{}, mayFetch: mayFetch}
	for _, f := range handled {
		if paths, err := f.source.Paths(); err == nil && f.Status != Skipped {
			s.handled[paths.Object] = f
		}
	}
	builds := slices.DeleteFunc(slices.Clone(list.Builds), func(b Build) bool { return len(b.Ecosystems) == 0 })
	sources := map[[2]string][]fetch.Source{}
	for _, item := range list.Items {
		if key := [2]string{item.Package, item.Version}; item.Role == Code || item.Role == Resource {
			sources[key] = append(sources[key], item.Source)
		}
	}
	found, errs := parallel.Attempt(runtime.GOMAXPROCS(0), builds, func(b Build) (locked.Found, error) {
		return s.scan(ctx, b, sources[[2]string{b.Package, b.Version}])
	})

	registries := locked.NewRegistries(m.Fetcher)
	named := &List{}
	for i, b := range builds {
		item := Item{Package: b.Package, Version: b.Version, Role: Locked}
		for _, file := range found[i].Files {
			item.Source = registries.Source(file)
			named.Items = append(named.Items, item)
		}
		if errs[i] != nil {
			item.Source = fetch.Source{}
			item.Err = fmt.Errorf("its lock files cannot be read: %w", errs[i])
			named.Items = append(named.Items, item)
		}
		for _, gap := range found[i].Gaps {
			m.Warn(fmt.Errorf("%s@%s: %s; --record mirrors what its build downloads", b.Package, b.Version, gap))
		}
	}
	return named
}

// scan reads the lock files of a build's sources, as they are and after each patch that may change one.
// Without a solve, nobody knows which of the patches a build will have.
func (s scanner) scan(ctx context.Context, b Build, sources []fetch.Source) (found locked.Found, err error) {
	scratch, err := os.MkdirTemp("", "rcache-locks-")
	if err != nil {
		return found, err
	}
	defer os.RemoveAll(scratch)
	patches, err := s.patchesOf(ctx, b, scratch)
	if err != nil {
		return found, err
	}
	for i, src := range sources {
		file, err := s.copyOut(ctx, src, scratch)
		if err != nil {
			return found, err
		}
		if file == "" {
			continue
		}
		tree := filepath.Join(scratch, fmt.Sprint("tree", i))
		if _, err := src.Expand(ctx, file, tree); err != nil {
			return found, err
		}
		if err := found.Scan(tree, b.Ecosystems); err != nil {
			return found, err
		}
		for _, p := range patches {
			if p.Apply(tree) != nil || !locked.IsMentionedIn(string(p.Text)) {
				continue // one that fails is for another source, or for other options
			}
			if err := found.Scan(tree, b.Ecosystems); err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

// patchesOf returns none unless one of them names a lock file.
func (s scanner) patchesOf(ctx context.Context, b Build, scratch string) (patches []stage.Patch, err error) {
	for _, p := range b.Patches {
		var download string
		if p.URL != "" {
			if download, err = s.copyOut(ctx, stage.PatchSource(p), scratch); err != nil {
				return nil, err
			}
		}
		// A build tells of a patch that cannot be read.
		if ready, err := stage.ReadPatch(ctx, p, download, scratch); err == nil {
			patches = append(patches, ready)
		}
	}
	if !slices.ContainsFunc(patches, func(p stage.Patch) bool { return locked.IsMentionedIn(string(p.Text)) }) {
		return nil, nil
	}
	return patches, nil
}

// copyOut returns the path of a checked copy of a source, or "" if the mirror has none. Its own line then says why.
func (s scanner) copyOut(ctx context.Context, src fetch.Source, scratch string) (string, error) {
	paths, _ := src.Paths() // one without them is not among the handled
	f := s.handled[paths.Object]
	if f == nil || f.IsFault() || f.Status == Planned {
		return "", nil
	}
	content, err := s.mirror.Store.Get(ctx, f.Path, 0, cache.ToEnd)
	if err != nil && s.mayFetch {
		content, err = s.mirror.Fetcher.Open(ctx, f.source)
	}
	if err != nil {
		return "", err
	}
	defer content.Close()
	file, err := os.CreateTemp(scratch, "source-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if src.Digest != "" {
		err = s.mirror.Fetcher.Check(ctx, src, io.TeeReader(content, file))
	} else {
		_, err = io.Copy(file, content)
	}
	return file.Name(), err
}
