package buildcache

import (
	"context"
	"io"
	"math"
	"runtime"
	"time"

	"rcache/cache"
	"rcache/internal/disk"
)

// This file is the one place that decides whether a way from a base is quicker than the whole archive.

// largestShare returns the most bytes that are worth fetching, or storing, in place of an archive.
func largestShare(archiveSize int64) int64 { return archiveSize / 3 * 2 }

// cheapStart returns the first deltas of a chain, as far as they are worth fetching in place of an archive.
func cheapStart(deltas []Delta, archiveSize int64) []Delta {
	var total int64
	for i, d := range deltas {
		total += d.Size
		if total > largestShare(archiveSize) {
			return deltas[:i]
		}
	}
	return deltas
}

// isOnDisk reports whether a store is a folder or a bundle.
func isOnDisk(store cache.Store) bool {
	switch store.(type) {
	case *cache.Dir, *cache.Bundle:
		return true
	}
	return false
}

// isFar reports whether a store's bytes cross a network. From a disk of this machine, nothing beats the whole archive.
func isFar(store cache.Store) bool {
	return !isOnDisk(store) || disk.LocalMount(store.Location("")) == ""
}

// isQuickerToRead reports whether a path is nearer than the cache of the receiver's entry, which is far.
func (r *receiver) isQuickerToRead(path string) bool {
	return !isOnDisk(r.entry.Cache.Store) || disk.LocalMount(path) != ""
}

// An effort is what a way costs beyond the writing of the files.
type effort struct {
	download int64  // bytes from the entry's cache
	between  int64  // bytes of files that are made on the way, in a chain
	distant  *Entry // the base, if it must be fetched from a remote cache
}

// effortOver returns the effort that it takes to read a base.
func effortOver(base side) effort {
	switch base := base.(type) {
	case shortcut:
		e := base.effort()
		e.between += base.manifest().Size
		return e
	case *Entry:
		if !isOnDisk(base.Cache.Store) {
			return effort{distant: base}
		}
	}
	return effort{}
}

// pays reports whether a way should be quicker than the whole archive. Files come from a base about as fast as
// from an archive. But a chain, and the compression that a copy needs, take time that a fast link would not.
func (r *receiver) pays(ctx context.Context, w way) bool {
	const (
		// What one core does in a second, in bytes of files.
		applyRate, repackRate = 800e6, 120e6
		// Less work than this is not worth the requests that would find out about the link.
		littleWork = 0.5
	)
	e := w.effort()
	seconds := float64(e.between) / applyRate
	if r.Destination != nil {
		seconds += float64(r.entry.Size) / repackRate
	}
	seconds /= float64(r.cores())
	if seconds < littleWork && e.distant == nil {
		return true
	}
	if e.distant != nil {
		seconds += e.distant.timeToFetch(ctx, e.distant.Blobs[ArchiveBlob].Size)
	}
	return seconds < r.entry.timeToFetch(ctx, r.entry.Blobs[ArchiveBlob].Size-e.download)
}

func (r *receiver) cores() int {
	const mostThatHelp = 8
	cores := min(runtime.GOMAXPROCS(0), mostThatHelp)
	if r.Jobs > 0 {
		return min(cores, r.Jobs)
	}
	return cores
}

// timeToFetch estimates the seconds that so many bytes of an entry's archive take, by reading a hundredth of it.
func (e *Entry) timeToFetch(ctx context.Context, bytes int64) float64 {
	const largestSample = 4 << 20
	sample := min(e.Blobs[ArchiveBlob].Size/100+1, largestSample)
	body, err := e.openArchive(ctx, 0, sample)
	if err != nil {
		return math.Inf(1)
	}
	defer body.Close()
	start := time.Now() // the wait for the answer does not grow with its size
	if _, err := io.Copy(io.Discard, body); err != nil {
		return math.Inf(1)
	}
	return time.Since(start).Seconds() * float64(bytes) / float64(sample)
}
