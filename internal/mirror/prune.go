package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"rcache/cache"
	"rcache/internal/build/downloads"
	"rcache/internal/parallel"
	"rcache/internal/plan"
	"rcache/internal/plan/inputs"
	"rcache/internal/workspace"
	"rcache/spec"
)

// Patterns for the keys of the files that rcache or Spack stores in a mirror. Nothing else is ever deleted.
const (
	sourcePattern = `_source-cache/((archive|go)/[0-9a-f]{2}/[0-9a-f]{32,}[^/]*|(git|svn|hg|cvs)/.+\.tar\.gz)`
	notePattern   = `_source-cache/git/.+\.commit|` + downloads.RecordsFolder + `[^/]+/[^/]+\.sha256`
)

// PruneOptions say what a mirror keeps.
type PruneOptions struct {
	// Locks are files or environments' folders. The workspace's environment counts too.
	Locks []string
	// Grace spares younger files, which a running Create may have added.
	Grace  time.Duration
	DryRun bool
}

// Prune deletes the files that no build from some locks needs, and returns them.
// It deletes nothing unless it can tell all that is needed.
func (m *Mirror) Prune(ctx context.Context, w *workspace.Workspace, o PruneOptions) ([]*File, error) {
	// A file that is added from now on is young, and one that is listed later is not looked at.
	stored, err := m.stored(ctx)
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	isYoung := func(info cache.Info) bool { return time.Since(info.ModTime) < o.Grace }
	needed, err := m.needed(ctx, w, o.Locks, slices.DeleteFunc(slices.Clone(stored), func(i cache.Info) bool {
		return !isYoung(i)
	}))
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	var notes, sources []*File
	isNote := regexp.MustCompile(`^(` + notePattern + `)$`)
	for _, info := range stored {
		f := &File{Path: info.Key, Size: info.Size, Status: Removed}
		switch {
		case needed[info.Key] || isYoung(info):
		case isNote.MatchString(info.Key):
			notes = append(notes, f)
		default:
			sources = append(sources, f)
		}
	}
	removed := slices.Concat(notes, sources)
	if o.DryRun {
		for _, f := range removed {
			f.Status = Unneeded
		}
		return removed, nil
	}
	// Notes go first, so that a prune that is killed leaves none that leads nowhere.
	for _, files := range [][]*File{notes, sources} {
		remove := func(ctx context.Context, f *File) error { return m.Store.Delete(ctx, f.Path) }
		if err := parallel.ForEach(ctx, parallel.Width(m.Jobs), files, remove); err != nil {
			return nil, err
		}
	}
	return removed, m.removeDeadLinks()
}

// stored lists the mirror's sources and notes.
func (m *Mirror) stored(ctx context.Context) (stored []cache.Info, err error) {
	isOwn := regexp.MustCompile(`^(` + sourcePattern + `|` + notePattern + `)$`)
	for info, err := range m.Store.List(ctx, "_source-cache/") {
		if err != nil {
			return nil, err
		}
		if isOwn.MatchString(info.Key) {
			stored = append(stored, info)
		}
	}
	if len(stored) == 0 {
		return nil, fmt.Errorf("%s holds no sources; is it the top of a mirror?", m.Store.Location(""))
	}
	slices.SortFunc(stored, func(a, b cache.Info) int { return strings.Compare(a.Key, b.Key) })
	return stored, nil
}

// needed returns the keys of what some locks need, and of what the young notes lead to.
func (m *Mirror) needed(
	ctx context.Context, w *workspace.Workspace, locks []string, young []cache.Info,
) (map[string]bool, error) {
	list, err := forLocks(ctx, w, locks)
	if err != nil {
		return nil, err
	}
	for _, info := range young {
		if b, isNote := recordedBuildAt(info.Key); isNote {
			list.Builds = append(list.Builds, b)
		}
	}
	files, err := m.DryRun(ctx, m.pinByNotes(ctx, list))
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, b := range list.Builds {
		needed[downloads.NotePath(b.Package, b.Version)] = true
	}
	for _, f := range files {
		hidesLocks := f.Status == Planned && (f.Role == Code || f.Role == Resource) && list.readsLocks(f.Packages)
		if f.IsFault() {
			return nil, f.fault()
		} else if hidesLocks {
			return nil, fmt.Errorf("%s is not in the mirror, so what its lock files name is not known", f)
		}
		paths, _ := f.source.Paths() // a file that lacks them is a fault
		for _, key := range append([]string{f.Path, paths.Object}, f.notes...) {
			needed[key] = true
		}
		// A lock that has an earlier commit of a branch leaves the note, so its checkout must stay too.
		for _, note := range f.notes {
			latest := f.source
			if latest.Commit = m.readNote(ctx, note); latest.Commit != "" {
				paths, _ := latest.Paths()
				needed[paths.Object] = true
				needed[paths.Exact] = true
			}
		}
	}
	return needed, nil
}

func (l *List) readsLocks(packages []string) bool {
	return slices.ContainsFunc(l.Builds, func(b Build) bool {
		return len(b.Ecosystems) > 0 && slices.Contains(packages, b.Package)
	})
}

// forLocks lists the files of all packages in some locks, and in the workspace's environment.
func forLocks(ctx context.Context, w *workspace.Workspace, paths []string) (*List, error) {
	if w.Config.Environment != nil {
		paths = append(slices.Clip(paths), w.Config.Environment.Lock)
	}
	if len(paths) == 0 {
		return nil, errors.New("name the locks whose sources are to stay, with --keep or -e")
	}
	list := &List{}
	for _, path := range paths {
		lock, err := plan.ReadLock(path)
		if err != nil {
			return nil, err
		}
		if len(lock.Roots) == 0 {
			return nil, fmt.Errorf("%s locks no package", path)
		}
		recipes, err := w.RecipesFor(ctx, lock.Roots[0].Node.Arch.Target)
		if err != nil {
			return nil, err
		}
		nodes := spec.WithBuildSpecs(lock.Nodes()...)
		for _, n := range nodes {
			if inputs.HasOtherSources(recipes, n, lock.PackageInputs[n.PackageHash]) {
				const format = "%s was locked in %s with other sources than today's recipe names; give its own recipes"
				return nil, fmt.Errorf(format, n.Short(), path)
			}
		}
		list.Add(ForNodes(recipes, nodes, Selection{Private: true}))
	}
	list.AddIncludes(w.Config.Fetched)
	return list, nil
}

// removeDeadLinks removes the readable names of the files that are gone.
func (m *Mirror) removeDeadLinks() error {
	if _, isFolder := m.Store.(*cache.Dir); !isFolder {
		return nil
	}
	root := m.Store.Location("")
	names, err := fs.Glob(os.DirFS(root), "*/*")
	if err != nil {
		return err
	}
	for _, name := range names {
		link := filepath.Join(root, name)
		target, _ := os.Readlink(link)
		if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(target, "../_source-cache/") {
			if err := os.Remove(link); err != nil {
				return err
			}
		}
	}
	return nil
}
