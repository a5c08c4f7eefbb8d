package buildcache

import (
	"context"
	"fmt"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
)

// This file is what keeps a publisher from giving away a user's secrets or a restricted package.

// Readers returns those to whom the entry's cache keeps its archive, if that is a folder or a bundle.
func (e *Entry) Readers() cache.Readers {
	if e.foreign != nil {
		return e.foreign.Archive.Readers()
	}
	blob, has := e.Blobs[ArchiveBlob]
	if !has || e.IsForeign() {
		return cache.Readers{}
	}
	holder := blob.Digest
	if e.IsOnlyDelta(context.Background()) { // a bundle is asked without waiting
		holder = e.Deltas()[0].Digest
	}
	return cache.ReadersOf(e.Cache.Store, layout.BlobKey(holder))
}

// ArchiveReaders returns who may read the archive of a package in the publisher's cache. Where the
// publisher sets no limit, a copy keeps that of its original, which may be nil. All else of an
// entry stays open, so that every user can list, resolve against and prune the cache.
func (p *Publisher) ArchiveReaders(name string, original *Entry) cache.Readers {
	var readers cache.Readers
	if p.Readers != nil {
		readers = p.Readers(name)
	}
	if !readers.Restricted() && original != nil {
		readers = original.Readers()
	}
	readers.Anywhere = readers.Anywhere || p.Private
	return readers
}

// archiveStore returns the store through which a package's archive is written.
func (p *Publisher) archiveStore(name string, original *Entry) (cache.Store, error) {
	store, err := cache.For(p.Cache.Store, p.ArchiveReaders(name, original))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return store, nil
}

func (p *Publisher) archiveSpool(name string, original *Entry) (cache.Spool, error) {
	store, err := p.archiveStore(name, original)
	if err != nil {
		return nil, err
	}
	return cache.NewSpool(store)
}

// screenRecord returns the record of a package, or nil if it holds a secret. An entry is whole without one.
func (p *Publisher) screenRecord(pkg Package) []byte {
	if p.ScreenRecord == nil || len(pkg.Record) == 0 {
		return pkg.Record
	}
	if err := p.ScreenRecord(pkg.Record); err != nil {
		p.Cache.place().Warnf("%s: the record of its build is left out: %w", RefOf(pkg.Node), err)
		return nil
	}
	return pkg.Record
}

func (p *Publisher) screen(dir string, files *archive.Table) error {
	if p.Screen == nil {
		return nil
	}
	return p.Screen(dir, files)
}
