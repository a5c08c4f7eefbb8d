package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"rcache/buildcache/delta"
	"rcache/cache"
	"rcache/internal/bundle/sourcedelta"
	"rcache/verify"
)

// This file has the sources that travel as their differences from an earlier one.

// A FileDelta describes the member that makes a source from another, which an earlier bundle has brought.
type FileDelta struct {
	Base   string        `json:"base"` // the path of that source
	From   verify.Digest `json:"from"` // its digest
	Digest verify.Digest `json:"digest"`
	Size   int64         `json:"size"`
	sourcedelta.Packing
}

// member returns the file as the bundle stores it.
func (f File) member() File {
	if f.Delta == nil {
		return f
	}
	return File{Path: deltasFolder + f.Path, Size: f.Delta.Size, Digest: f.Delta.Digest}
}

// spoolFile returns a file of a store, once it is seen to have its digest.
func spoolFile(ctx context.Context, from cache.Store, key string, digest verify.Digest) (*sourcedelta.Spooled, error) {
	content, err := from.Get(ctx, key, 0, cache.ToEnd)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return sourcedelta.Spool(copyOf(verify.NewReader(content, digest, verify.AnySize)))
}

// earlierSources returns those at the site that may be other versions of a source, the nearest in size first.
func (k *known) earlierSources(f File) (earlier []File) {
	// The folder of a checkout is named for its repository, and that of a download for its digest.
	isCheckout := !strings.HasPrefix(f.Path, mirrorFolder+"_source-cache/archive/")
	needsIt := func(pkg string) bool { return slices.Contains(f.Packages, pkg) }
	for _, old := range k.files {
		isRelated := slices.ContainsFunc(old.Packages, needsIt) || isCheckout && path.Dir(old.Path) == path.Dir(f.Path)
		if isRelated && old.kind() == Source {
			earlier = append(earlier, old)
		}
	}
	distance := func(old File) int64 { return max(old.Size-f.Size, f.Size-old.Size) }
	slices.SortFunc(earlier, func(a, b File) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), strings.Compare(a.Path, b.Path))
	})
	return earlier
}

// openSource returns this side's copy of a source that the site has, or nil. None is more secret than readers.
func (k *known) openSource(ctx context.Context, old File, readers cache.Readers) *sourcedelta.Spooled {
	open := func(from cache.Store, key string) *sourcedelta.Spooled {
		if cache.ReadersOf(from, key).Circle > readers.Circle {
			return nil
		}
		content, _ := spoolFile(ctx, from, key, old.Digest) // without a base, the source travels whole
		return content
	}
	for _, earlier := range k.earlier {
		if content := open(earlier.Store, old.Path); content != nil {
			return content
		}
	}
	for _, mirror := range k.mirrors {
		if content := open(mirror, strings.TrimPrefix(old.Path, mirrorFolder)); content != nil {
			return content
		}
	}
	return nil
}

// makeFileDelta returns the differences of a source from an earlier one, and describes them in f.
// It returns nil if none pay.
func (p *packer) makeFileDelta(
	ctx context.Context, f *File, content io.ReaderAt, readers cache.Readers,
) (*sourcedelta.Spooled, error) {
	const smallestSource = 16 << 10
	if p.Whole || f.Omitted || f.Size < smallestSource {
		return nil, nil
	}
	for _, old := range p.known.earlierSources(*f) {
		base := p.known.openSource(ctx, old, readers)
		if base == nil {
			continue
		}
		p.sourceTurn.Lock()
		made := &FileDelta{Base: old.Path, From: old.Digest}
		hasher := verify.NewHasher()
		differences, err := sourcedelta.Spool(func(w io.Writer) (err error) {
			target := io.NewSectionReader(content, 0, f.Size)
			made.Packing, err = sourcedelta.Make(ctx, io.MultiWriter(w, hasher), base.SectionReader, target)
			return err
		})
		p.sourceTurn.Unlock()
		base.Close()
		if errors.Is(err, delta.ErrNoGain) {
			return nil, ctx.Err()
		}
		made.Digest = hasher.Digest()
		made.Size = hasher.Size()
		f.Delta = made
		return differences, err
	}
	return nil, nil
}

// ErrSourceBase marks a source that a bundle holds only as a delta, which the site could not use.
var ErrSourceBase = errors.New("the bundle holds only its differences")

// makeSource returns a source from its delta and from the folder that the bundle is extracted to.
func makeSource(ctx context.Context, from *cache.Bundle, folder cache.Store, f File) (*sourcedelta.Spooled, error) {
	// An earlier extraction of the same bundle may have put the source in the place of its base.
	if made, err := spoolFile(ctx, folder, f.Path, f.Digest); err == nil {
		return made, nil
	}
	differences, err := sourcedelta.Spool(func(w io.Writer) error { return copyMember(ctx, w, from, f.member()) })
	if err != nil {
		return nil, err
	}
	defer differences.Close()
	refuse := func(why string) error {
		return fmt.Errorf("the source of %s: %w from %s, %s",
			strings.Join(f.Packages, ", "), ErrSourceBase, folder.Location(f.Delta.Base), why)
	}
	base, err := spoolFile(ctx, folder, f.Delta.Base, f.Delta.From)
	_, hasChanged := errors.AsType[*verify.MismatchError](err)
	switch {
	case errors.Is(err, cache.ErrNotFound):
		return nil, refuse("which is missing")
	case hasChanged:
		return nil, refuse("which has changed")
	case err != nil:
		return nil, err
	}
	defer base.Close()
	return sourcedelta.Spool(func(w io.Writer) error {
		hasher := f.Digest.Hasher()
		hashed := io.MultiWriter(w, hasher)
		err := sourcedelta.Apply(ctx, hashed, base.SectionReader, differences, f.Delta.Packing, f.Size)
		if err != nil {
			return refuse("and they do not apply: " + err.Error())
		}
		if hasher.Check(f.Digest) != nil {
			return refuse("and this machine makes other bytes of them")
		}
		return nil
	})
}
