package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"rcache/cache"
	"rcache/fetch"
)

// Verify checks that the mirror holds the files of a list, and that they are
// right. With upstream, it also downloads each anew, to see if it has changed there.
func (m *Mirror) Verify(ctx context.Context, list *List, upstream bool) ([]*File, error) {
	return m.eachWithin(ctx, m.pinByNotes(ctx, list), func(ctx context.Context, f *File) error {
		if paths, _ := f.source.Paths(); paths.Exact != "" {
			if _, err := m.Store.Stat(ctx, paths.Exact); err == nil {
				f.moveTo(paths.Exact)
			}
		}
		if err := m.check(ctx, f); err != nil || !upstream || f.Status != Verified || !f.isAuditable() {
			return err
		}
		if err := m.Fetcher.Audit(ctx, f.source); errors.Is(err, fetch.ErrWrongContent) {
			f.end(Drifted, err)
		} else if err != nil {
			f.Reason = "upstream no longer serves it: " + err.Error()
		}
		return ctx.Err()
	})
}

func (f *File) isAuditable() bool { return f.source.Digest != "" && len(f.source.URLs) > 0 }

// VerifyAll checks every file that is stored under a digest or a commit. It needs no recipe.
func (m *Mirror) VerifyAll(ctx context.Context) ([]*File, error) {
	var files []*File
	var recorded []Build
	for info, err := range m.Store.List(ctx, "_source-cache/") {
		if errors.Is(err, cache.ErrNoListing) {
			return nil, fmt.Errorf("%w; name the specs to check", err)
		} else if err != nil {
			return nil, err
		}
		if src, ok := sourceAt(info.Key); ok {
			digest := cmp.Or(src.Digest, src.ModuleSum)
			file := &File{Path: info.Key, Digest: digest, Commit: src.Commit, Size: info.Size, source: src}
			files = append(files, file)
		} else if b, isNote := recordedBuildAt(info.Key); isNote {
			recorded = append(recorded, b)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no sources; is it the top of a mirror?", m.Store.Location(""))
	}
	// A record's files are among those listed, unless they are missing.
	named, err := m.recordedList(ctx, recorded)
	if err != nil {
		return nil, err
	}
	files = append(files, named.filesBeyond(files)...)
	slices.SortFunc(files, func(a, b *File) int { return cmp.Compare(a.Path, b.Path) })
	return m.each(ctx, files, m.check)
}

// sourceAt returns as much of a source as its path in a mirror tells.
func sourceAt(key string) (src fetch.Source, ok bool) {
	kind, _, _ := strings.Cut(strings.TrimPrefix(key, "_source-cache/"), "/")
	id, _, _ := strings.Cut(path.Base(key), ".")
	src.Kind = fetch.Kind(kind)
	switch {
	case kind == "archive":
		return fetch.Source{Kind: fetch.Download, Digest: id}, true
	case kind == "go":
		return fetch.ModuleSource(path.Base(key))
	case src.Kind == fetch.Git && !strings.Contains(id, "_"): // The paths of a sparse checkout are not known.
		src.Commit = id
	}
	return src, strings.HasSuffix(key, ".tar.gz")
}

func (m *Mirror) check(ctx context.Context, f *File) error {
	content, err := m.Store.Get(ctx, f.Path, 0, cache.ToEnd)
	switch {
	case errors.Is(err, cache.ErrNotFound):
		f.end(Missing, err)
		return nil
	case errors.Is(err, cache.ErrDenied) && cache.ReadersOf(m.Store, f.Path).Restricted():
		f.end(Unchecked, errors.New("its permissions close it to you"))
		return nil
	case err != nil:
		return err
	}
	defer content.Close()
	err = m.Fetcher.Check(ctx, f.source, content)
	switch {
	case errors.Is(err, fetch.ErrWrongContent):
		f.end(Damaged, fmt.Errorf("%w; remove %s and mirror it again", err, m.Store.Location(f.Path)))
	case errors.Is(err, fetch.ErrNoDigest):
		f.end(Unchecked, err)
	case err != nil:
		f.end(Failed, err)
	case f.Digest == "" && f.Commit == "":
		f.Status, f.Reason = Unchecked, "it is a whole archive, but has no digest or commit"
	default:
		f.Status = Verified
	}
	return ctx.Err()
}
