package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/parallel"
	"rcache/internal/trust/secrets"
)

// A Status says what came of a file.
type Status string

// The statuses of a file.
const (
	Added     Status = "added"
	Present   Status = "present"
	Planned   Status = "planned" // a dry run would add it
	Skipped   Status = "skipped"
	Verified  Status = "verified"
	Unchecked Status = "unchecked" // nothing says what it should hold
	Drifted   Status = "drifted"   // the mirror's copy is good, but upstream serves another
	Missing   Status = "missing"
	Damaged   Status = "damaged"
	Failed    Status = "failed"
	Removed   Status = "removed"
	Unneeded  Status = "unneeded" // a prune would remove it
)

// A File is one file of a mirror and what came of it.
type File struct {
	// Package and Version are the first that need the file.
	Package string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	Role    Role   `json:"kind,omitempty"`
	Status  Status `json:"status"`
	Path    string `json:"path,omitempty"`
	// Aliases are its readable names.
	Aliases []string `json:"aliases,omitempty"`
	URL     string   `json:"url,omitempty"`
	Digest  string   `json:"digest,omitempty"`
	Commit  string   `json:"commit,omitempty"`
	// Unpinned marks a source that may change upstream, such as a branch or a bare tag.
	Unpinned bool   `json:"unpinned,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Origin   string `json:"origin,omitempty"`
	Reason   string `json:"reason,omitempty"`

	// Packages are all that need it.
	Packages []string `json:"-"`

	cause  error // of Reason, if that tells of an error
	damage error // of the mirror's copy, if that is known before it is looked for
	source fetch.Source
	notes  []string // where the mirror notes that a tag or branch leads here
}

func (f *File) String() string {
	if f.Package == "" {
		return f.Path
	}
	name := strings.TrimSuffix(f.Package+"@"+f.Version, "@")
	switch {
	case f.Role != Code && len(f.Aliases) > 0:
		name += fmt.Sprintf(" (%s %s)", f.Role, f.Aliases[0])
	case f.Role == Locked && f.source.Name != "":
		name += fmt.Sprintf(" (%s %s)", f.Role, f.source.Name)
	case f.Role == Recorded:
		name += fmt.Sprintf(" (%s)", strings.TrimSpace(string(f.Role)+" "+f.URL))
	}
	return name
}

// IsFault reports whether the mirror lacks a good copy of the file.
func (f *File) IsFault() bool {
	return f.Status == Missing || f.Status == Damaged || f.Status == Failed
}

func (f *File) end(status Status, err error) {
	f.Status = status
	f.Reason = err.Error()
	f.cause = err
}

// files merges the items that share a file. Those still to be handled have no Status.
func (l *List) files() []*File {
	var files []*File
	byPath := map[string]*File{}
	aliases := map[string]bool{}
	for _, item := range l.Items {
		src := item.Source
		f := &File{
			Package: item.Package, Version: item.Version, Role: item.Role,
			URL:    cmp.Or(item.URL, fetch.Redact(src.URL())),
			Digest: cmp.Or(src.Digest, src.ModuleSum), Commit: src.Commit, source: src,
		}
		paths, err := src.Paths()
		switch {
		case item.Skip != "":
			f.Status, f.Reason = Skipped, item.Skip
		case item.Err != nil:
			f.end(Failed, item.Err)
		case err != nil:
			f.end(Failed, err)
		case byPath[paths.Object] != nil:
			f = byPath[paths.Object]
			f.source = merge(f.source, src)
		default:
			f.Path = paths.Object
			f.Unpinned = item.FollowsRef || !src.Pinned()
			byPath[f.Path] = f
			files = append(files, f)
		}
		if f.Status != "" {
			files = append(files, f)
			continue
		}
		if item.Package != "" && !slices.Contains(f.Packages, item.Package) {
			f.Packages = append(f.Packages, item.Package)
		}
		if item.FollowsRef && !slices.Contains(f.notes, src.RefPath()) {
			f.notes = append(f.notes, src.RefPath())
		}
		// Two resources may share a name; the first keeps it.
		if item.Role != Locked && item.Role != Recorded && !aliases[paths.Alias] && !holdsToken(paths.Alias) {
			f.Aliases = append(f.Aliases, paths.Alias)
			aliases[paths.Alias] = true
		}
	}
	return files
}

// filesBeyond is files, without those that are handled already.
func (l *List) filesBeyond(handled []*File) []*File {
	isHandled := map[string]bool{}
	for _, f := range handled {
		isHandled[f.Path] = f.Path != ""
	}
	return slices.DeleteFunc(l.files(), func(f *File) bool { return isHandled[f.Path] })
}

// holdsToken reports a readable name that was made from the end of a URL with a secret in its query.
func holdsToken(alias string) bool {
	asURL := "file:///" + alias
	return strings.Contains(alias, "?") && fetch.RedactExceptSelectors(asURL) != asURL
}

// merge returns a source that serves the users of both a and b, which have one path in a mirror.
func merge(a, b fetch.Source) fetch.Source {
	for _, url := range b.URLs {
		// A login is for the hosts of its own source.
		if a.Kind == fetch.Download && a.Authorization == b.Authorization && !slices.Contains(a.URLs, url) {
			a.URLs = append(slices.Clip(a.URLs), url)
		}
	}
	a.Tag = cmp.Or(a.Tag, b.Tag)
	takesAll := func(s fetch.Source) bool { return s.Submodules && len(s.SubmodulePaths) == 0 }
	if takesAll(a) || takesAll(b) {
		a.SubmodulePaths = nil
	} else {
		both := slices.Concat(a.SubmodulePaths, b.SubmodulePaths)
		slices.Sort(both)
		a.SubmodulePaths = slices.Compact(both)
	}
	a.Submodules = a.Submodules || b.Submodules
	a.FullHistory = a.FullHistory || b.FullHistory
	return a
}

// A Mirror is a store in Spack's layout, with the means to fill it.
type Mirror struct {
	Store   cache.Store
	Fetcher *fetch.Fetcher
	// Jobs is how many files are handled at once.
	Jobs int
	// Done, if set, is called from many goroutines as each file gets its status.
	Done func(*File)
	// Warn hears of what the lock files in a source do not cover.
	Warn func(error)
	// RereadsFiles has Create check the downloads that it finds.
	RereadsFiles bool
	// Ledgers, if set, keeps note of the files that were found right.
	Ledgers cache.Store
	// Readers, if set, returns who may read the sources of a package.
	Readers func(pkg string) cache.Readers
	// Private admits sources with restricted readers even if the store cannot keep them to those.
	Private bool
	// Secrets, if set, are kept out of the mirror.
	Secrets *secrets.Set

	ledger *ledger
}

// each handles the files that have no status yet. An error from handle
// concerns the whole mirror, and stops the rest.
func (m *Mirror) each(ctx context.Context, files []*File, handle func(context.Context, *File) error) ([]*File, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(m.Jobs))
	for _, f := range files {
		group.Go(func() error {
			if f.Status == "" {
				f.source.Readers = m.readersOf(f)
				err := groupCtx.Err()
				if err == nil {
					err = handle(groupCtx, f)
				}
				if err != nil {
					f.end(Failed, err)
					return fmt.Errorf("%s: %w", f, err)
				}
			}
			if m.Done != nil {
				m.Done(f)
			}
			return nil
		})
	}
	return files, group.Wait()
}

// readersOf returns those who may read the sources of every package that needs a file.
func (m *Mirror) readersOf(f *File) cache.Readers {
	var readers cache.Readers
	if m.Readers == nil {
		return readers
	}
	for _, pkg := range f.Packages {
		readers = readers.And(m.Readers(pkg))
	}
	readers.Anywhere = readers.Anywhere || m.Private
	return readers
}

// Summary counts files by status, as in "2 added, 1 present".
func Summary(files []*File) string {
	counts := map[Status]int{}
	for _, f := range files {
		counts[f.Status]++
	}
	var parts []string
	order := []Status{
		Added, Planned, Present, Verified, Unchecked, Drifted, Skipped, Missing, Damaged, Failed, Removed, Unneeded,
	}
	for _, status := range order {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", status))
		}
	}
	if len(parts) == 0 {
		return "no files"
	}
	return strings.Join(parts, ", ")
}

func (f *File) fault() error {
	if f.cause == nil {
		return fmt.Errorf("%s: %s", f, f.Reason)
	}
	return fmt.Errorf("%s: %w", f, f.cause)
}

// Faults returns an error that names each file that the mirror lacks or holds damaged, and why; or nil.
func Faults(files []*File) error {
	var faults []error
	for _, f := range files {
		if f.IsFault() {
			faults = append(faults, f.fault())
		}
	}
	if len(faults) == 0 {
		return nil
	}
	list := errors.Join(faults...)
	return fmt.Errorf("the mirror lacks a good copy of %d of %d files:\n%w", len(faults), len(files), list)
}
