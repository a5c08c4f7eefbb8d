package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/disk/meter"
	"rcache/internal/parallel"
	"rcache/internal/workspace"
	"rcache/verify"
)

// Extracted is the outcome of an extraction.
type Extracted struct {
	Dir     string        `json:"dir"`
	Specs   []string      `json:"specs"`
	Entries int           `json:"entries"`
	Files   int           `json:"files"`
	Digest  verify.Digest `json:"digest"` // as in the bundle's Summary
	// LackingSources are those that the bundle leaves out and the folder does not have.
	LackingSources []string `json:"lacking_sources,omitempty"`
}

// Extract makes dir an environment with all that a bundle holds, or brings one
// that an earlier bundle made up to date. It checks digests, but no signature:
// whatever uses an entry does that. An entry of dir that has a higher revision
// than the bundle's stays, unless its signer is revoked.
func Extract(ctx context.Context, w *workspace.Workspace, name, dir string) (*Extracted, error) {
	from, err := cache.OpenBundle(name)
	if err != nil {
		return nil, err
	}
	task := w.Progress().Start("extract "+filepath.Base(name), 0)
	defer task.Done()
	revoked := func(ref buildcache.Ref) bool {
		folder, err := w.OpenCache(dir)
		if err == nil {
			_, err = folder.Entry(ctx, ref)
		}
		return errors.Is(err, verify.ErrRevokedKey)
	}
	next, digest, err := readContents(ctx, from)
	if err != nil {
		return nil, err
	}
	old, err := contentsOfFolder(ctx, dir)
	if err != nil {
		return nil, err
	}
	old.forgetRevoked(next, revoked)
	result := &Extracted{Dir: dir, Digest: digest}
	if result.LackingSources, err = checkOmitted(next, old, dir); err != nil {
		return nil, fmt.Errorf("%s: %w", from.Location(""), err)
	}
	content, pointers, err := members(ctx, from, next, old)
	if err != nil {
		return nil, err
	}
	x := &extraction{from: from, progress: task.Add, inBundle: map[string]cache.Readers{}}
	defer x.rebuilt.close()
	if err := x.rebuilt.prepare(ctx, w, from, next, pointers, dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	x.root, err = os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer x.root.Close()
	x.restricted, err = restrictedAtSite(ctx, from, next, w.Config.Readers)
	if err != nil {
		return nil, err
	}
	// The folder is claimed first, so that an extraction which is stopped can be run again.
	if err := x.writeContents(old); err != nil {
		return nil, err
	}
	content = slices.DeleteFunc(content, x.rebuilt.isDelta)
	if err := x.writeBlobs(ctx); err != nil {
		return nil, err
	}
	for _, files := range [][]File{content, pointers} {
		if err := x.copyAll(ctx, files); err != nil {
			return nil, err
		}
	}
	merged, stale := merge(old, next)
	result.Specs, result.Entries = merged.Specs, len(pointers)
	result.Files = len(slices.DeleteFunc(content, func(f File) bool { return f.kind() == "" }))
	return result, x.finish(merged, stale)
}

// Check reads the files and pointers that a bundle says it holds.
// It returns a verdict for each that is missing or damaged.
func Check(ctx context.Context, from *cache.Bundle) (faults []maintain.Verdict, err error) {
	c, _, err := readContents(ctx, from)
	if err != nil {
		return nil, err
	}
	_, pointers, err := members(ctx, from, c, &Contents{})
	if err != nil {
		return nil, err
	}
	for _, f := range append(pointers, c.Files...) {
		if f.Omitted {
			continue
		}
		f = f.member()
		if err := copyMember(ctx, io.Discard, from, f); err != nil {
			fault := maintain.Verdict{Location: from.Location(f.Path), Condition: maintain.Damaged}
			fault.Faults = []string{err.Error()}
			faults = append(faults, fault)
		}
	}
	return faults, ctx.Err()
}

// contentsOfFolder refuses a folder that no bundle made, if it has anything that one would replace.
func contentsOfFolder(ctx context.Context, dir string) (*Contents, error) {
	folder, err := cache.OpenDir(dir)
	if err != nil {
		return nil, err
	}
	c, _, err := readContents(ctx, folder)
	if !errors.Is(err, cache.ErrNotFound) {
		return c, err
	}
	for _, name := range places {
		if disk.Exists(filepath.Join(dir, name)) {
			return nil, fmt.Errorf("%s has a %s that no bundle put there; name a new folder", dir, path.Clean(name))
		}
	}
	return &Contents{Format: format}, nil
}

// forgetRevoked makes way for next's entries, as revisions start again after their signer is revoked.
func (c *Contents) forgetRevoked(next *Contents, revoked func(buildcache.Ref) bool) {
	offered := map[string]int{}
	for _, e := range next.Entries {
		if !e.Omitted {
			offered[e.Hash] = e.Revision
		}
	}
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool {
		revision, isOffered := offered[e.Hash]
		return isOffered && revision < e.Revision && revoked(e.Ref)
	})
}

// checkOmitted refuses a folder that would be left with a part of the recipes or
// the configuration. A site may have built from its sources and removed them.
func checkOmitted(next, old *Contents, dir string) (sources []string, err error) {
	had := byPath(old.Files)
	var lacking []string
	for _, f := range next.Files {
		if !f.Omitted {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, f.Path)); err == nil && f.sameAs(had[f.Path]) {
			continue
		}
		if f.describes() {
			lacking = append(lacking, f.Path)
		} else if f.kind() == Source {
			sources = append(sources, f.Path)
		}
	}
	if len(lacking) > 0 {
		return nil, fmt.Errorf("it holds only what changed since an earlier bundle, "+
			"and %s lacks %d of that one's files, "+
			"such as %s; extract the earlier bundle there first", dir, len(lacking), lacking[0])
	}
	return sources, nil
}

func byPath(files []File) map[string]File {
	index := map[string]File{}
	for _, f := range files {
		index[f.Path] = f
	}
	return index
}

// members lists what to write. No pointer replaces one of a higher revision.
func members(ctx context.Context, from *cache.Bundle, next, old *Contents) (content, pointers []File, err error) {
	revisions, isPointer := map[string]int{}, map[string]bool{}
	for _, e := range old.Entries {
		revisions[e.Hash] = e.Revision
	}
	for _, e := range next.Entries {
		isPointer[e.Key] = true
		if !e.Omitted && e.Revision >= revisions[e.Hash] && strings.HasPrefix(e.Key, cacheFolder) {
			pointers = append(pointers, File{Path: e.Key, Size: verify.AnySize, Digest: e.Digest})
		}
	}
	for info, err := range from.List(ctx, cacheFolder) {
		if err != nil {
			return nil, nil, err
		}
		if !isPointer[info.Key] {
			content = append(content, File{Path: info.Key, Size: info.Size})
		}
	}
	packed := slices.DeleteFunc(slices.Clone(next.Files), func(f File) bool { return f.Omitted })
	return append(content, packed...), pointers, nil
}

// merge returns what the folder holds in the end, and the files that must go.
// Binaries and sources add up. The lock, the recipes and the configuration are
// replaced together, since a stray file beside a recipe would change its hash.
func merge(old, next *Contents) (merged *Contents, stale []string) {
	merged = &Contents{Format: format, Created: next.Created, Specs: old.Specs, Repos: old.Repos, Views: old.Views}
	replaces := slices.ContainsFunc(next.Files, File.describes) ||
		len(next.Specs) > 0 && !slices.ContainsFunc(old.Files, File.describes)
	if replaces {
		merged.Specs, merged.Repos, merged.Views = next.Specs, next.Repos, next.Views
	}
	files, wanted := byPath(old.Files), byPath(next.Files)
	for _, f := range next.Files {
		if !f.Omitted {
			f.Delta = nil
			files[f.Path] = f
		}
	}
	for name, f := range files {
		if _, stays := wanted[name]; stays || !replaces || !f.describes() {
			merged.Files = append(merged.Files, f)
		} else {
			stale = append(stale, name)
		}
	}
	entries := map[string]Entry{}
	for _, e := range slices.Concat(old.Entries, next.Entries) {
		if !e.Omitted && e.Revision >= entries[e.Hash].Revision {
			entries[e.Hash] = e
		}
	}
	merged.Entries = slices.Collect(maps.Values(entries))
	return merged, stale
}

type extraction struct {
	from     *cache.Bundle
	root     *os.Root
	progress func(int64)

	rebuilt rebuilding

	// These have readers by path: those whom the site names, and those of the deltas that archives are made from.
	restricted, inBundle map[string]cache.Readers
}

func (x *extraction) copyAll(ctx context.Context, files []File) error {
	const filesAtOnce = 8
	return parallel.ForEach(ctx, filesAtOnce, files, func(ctx context.Context, f File) error {
		if made := x.rebuilt.sources[f.Path]; made != nil {
			return x.write(f, copyOf(made))
		}
		return x.write(f, func(w io.Writer) error { return copyMember(ctx, meter.Writer(w, x.progress), x.from, f) })
	})
}

// copyMember checks the digest of a file that has one. Any other has the bundle's own checksum.
func copyMember(ctx context.Context, w io.Writer, from *cache.Bundle, f File) error {
	member, err := from.Get(ctx, f.Path, 0, cache.ToEnd)
	if err != nil {
		return err
	}
	defer member.Close()
	var content io.Reader = member
	if !f.Digest.IsZero() {
		content = verify.NewReader(member, f.Digest, f.Size)
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{w}, content, make([]byte, min(max(f.Size, 4<<10), 1<<20)))
	if _, mismatch := errors.AsType[*verify.MismatchError](err); mismatch {
		return fmt.Errorf("%s: %w: %w", from.Location(f.Path), cache.ErrBadBundle, err)
	}
	return err
}

// write replaces a file in one step, so that a running program or a pointer that is being read stays whole.
// It flushes, as the folder's contents vouch for the file, and a later bundle will leave it out.
func (x *extraction) write(f File, fill func(io.Writer) error) error {
	partial := path.Join(path.Dir(f.Path), ".rcache-tmp-"+verify.Sum([]byte(f.Path)).Hex()[:16])
	if err := x.root.MkdirAll(path.Dir(f.Path), 0o777); err != nil {
		return err
	}
	readers := x.readersOf(f)
	mode := f.mode()
	if readers.Restricted() {
		mode = readers.FirstMode()
	}
	file, err := x.root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	err = readers.Apply(file)
	if err == nil {
		err = fill(file)
	}
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		_ = x.root.Remove(partial) // the first error is the one to tell
		return err
	}
	return x.root.Rename(partial, f.Path)
}

func (x *extraction) writeData(name string, data []byte) error {
	return x.write(File{Path: name}, copyOf(bytes.NewReader(data)))
}

func (x *extraction) writeContents(c *Contents) error {
	data, err := c.encode()
	if err != nil {
		return err
	}
	return x.writeData(contentsFile, data)
}

// finish makes the spack.yaml itself. The bundle's own copy is not signed, and could switch signatures off.
func (x *extraction) finish(merged *Contents, stale []string) error {
	for _, name := range stale {
		if err := x.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for dir := path.Dir(name); dir != "." && x.root.Remove(dir) == nil; { // only an empty folder goes
			dir = path.Dir(dir)
		}
	}
	environment, err := merged.environment()
	if err == nil {
		err = x.writeData(environmentFile, environment)
	}
	if err != nil {
		return err
	}
	return x.writeContents(merged)
}
