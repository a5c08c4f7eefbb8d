package upkeep

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/spec"
)

// This file finds the entries that a withdrawal must take along, as they have the same files.

// A recall is an entry to withdraw.
type recall struct {
	buildcache.Ref
	reason string
}

// withSharers returns the recalls of some entries, and after them those of the entries that are derived from the
// same builds. A bad splice says nothing against its build, so it goes alone. What stays with those files gets a note.
func withSharers(
	ctx context.Context, caches buildcache.Set, named []buildcache.Ref, o YankOptions, reporter *progress.Reporter,
) ([]recall, error) {
	var recalls []recall
	isRecalled := map[string]bool{}
	add := func(ref buildcache.Ref, reason string) {
		if !isRecalled[ref.Hash] {
			isRecalled[ref.Hash] = true
			recalls = append(recalls, recall{ref, reason})
		}
	}
	for _, ref := range named {
		add(ref, o.Reason)
	}

	var versions parallel.Memo[string, []*buildcache.Entry]
	staying := map[string]buildcache.Ref{}
	for _, ref := range named {
		siblings, err := versions.Try(ref.Name+"@"+ref.Version.String(), func() ([]*buildcache.Entry, error) {
			return entriesOfVersion(ctx, caches, ref, reporter)
		})
		if err != nil {
			return nil, err
		}
		bad := suspectAmong(siblings, ref)
		for _, e := range siblings {
			switch {
			case e.Withdrawn != "":
			case bad.madeFilesOf(e) && !o.Only && bad.Derived != buildcache.Spliced:
				add(e.Ref, fmt.Sprintf("%s (it has the files of %s)", o.Reason, ref))
			case bad.madeFilesOf(e) || bad.hasArchiveOf(e):
				staying[e.Hash] = e.Ref
			}
		}
	}
	for _, hash := range slices.Sorted(maps.Keys(staying)) {
		if !isRecalled[hash] {
			reporter.Notef("%s has the same files, and is not withdrawn", staying[hash])
		}
	}
	return recalls, nil
}

// entriesOfVersion returns the trusted entries and withdrawals with the name and the version of ref.
func entriesOfVersion(
	ctx context.Context, caches buildcache.Set, ref buildcache.Ref, reporter *progress.Reporter,
) ([]*buildcache.Entry, error) {
	listed, err := caches.List(ctx, &spec.Spec{Name: ref.Name, Versions: spec.Exactly(ref.Version)})
	if err != nil {
		return nil, err
	}
	entries, errs := parallel.Attempt(entriesAtOnce, listed, func(l buildcache.Listed) (*buildcache.Entry, error) {
		return caches.Entry(ctx, l.Ref)
	})
	for i, err := range errs {
		if err != nil && listed[i].Hash != ref.Hash {
			reporter.Warnf("cannot tell whether %s has the files of %s: %v", listed[i].Ref, ref, err)
		}
	}
	return slices.DeleteFunc(entries, func(e *buildcache.Entry) bool { return e == nil }), ctx.Err()
}

// A suspect is what is known of an entry that is to be withdrawn.
type suspect struct {
	buildcache.Manifest
	// isBuildKnown is false for an entry that cannot be read, and for a withdrawal that does not name its build.
	isBuildKnown bool
}

func suspectAmong(entries []*buildcache.Entry, ref buildcache.Ref) suspect {
	for _, e := range entries {
		if e.Hash == ref.Hash {
			return suspect{e.Manifest, e.Withdrawn == "" || e.Origin != nil}
		}
	}
	return suspect{Manifest: buildcache.Manifest{Ref: ref}}
}

// madeFilesOf reports whether the suspect's build made an entry's files. In doubt, any build of its hash counts.
func (s suspect) madeFilesOf(e *buildcache.Entry) bool {
	maker := e.MadeBy()
	if !s.isBuildKnown || maker.Built.IsZero() {
		return maker.Hash == s.MadeBy().Hash
	}
	return maker.Is(s.MadeBy())
}

func (s suspect) hasArchiveOf(e *buildcache.Entry) bool {
	archive := s.Blobs[buildcache.ArchiveBlob].Digest
	return !archive.IsZero() && archive == e.Blobs[buildcache.ArchiveBlob].Digest
}
