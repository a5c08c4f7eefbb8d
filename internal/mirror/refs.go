package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/parallel"
)

// A pinFunc returns the commit of a tag or a branch.
type pinFunc func(context.Context, fetch.Source) (string, error)

// pinRefs returns the list with a commit for each tag and branch. This comes
// before files are merged, as several refs may turn out to share one.
func (m *Mirror) pinRefs(ctx context.Context, list *List, pin pinFunc) *List {
	pinned := &List{Items: slices.Clone(list.Items), Builds: list.Builds}
	byRef := map[[2]string][]*Item{}
	for i, item := range list.Items {
		if item.FollowsRef && item.Source.Commit == "" && item.Skip == "" && item.Err == nil {
			key := [2]string{item.Source.URL(), item.Source.RefPath()}
			byRef[key] = append(byRef[key], &pinned.Items[i])
		}
	}
	var group errgroup.Group
	group.SetLimit(parallel.Width(m.Jobs))
	for _, items := range byRef {
		group.Go(func() error {
			commit, err := pin(ctx, items[0].Source)
			for _, item := range items {
				item.Source.Commit, item.Err = commit, err
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are the items'.
	return pinned
}

// latest returns the commit that a ref has now. Offline, the mirror's own note will do.
func (m *Mirror) latest(ctx context.Context, src fetch.Source) (string, error) {
	commit, err := m.Fetcher.Latest(ctx, src)
	if errors.Is(err, fetch.ErrOffline) {
		if noted := m.readNote(ctx, src.RefPath()); noted != "" {
			return noted, nil
		}
	}
	return commit, err
}

// pinByNotes gives each tag and branch the commit that the mirror has for it.
func (m *Mirror) pinByNotes(ctx context.Context, list *List) *List {
	return m.pinRefs(ctx, list, func(ctx context.Context, src fetch.Source) (string, error) {
		return m.readNote(ctx, src.RefPath()), nil
	})
}

const longestNote = 256

// readNote returns the line that the mirror has under a key, such as the commit of a branch, or "".
func (m *Mirror) readNote(ctx context.Context, key string) string {
	text, _ := cache.ReadAll(ctx, m.Store, key, longestNote)
	return strings.TrimSpace(string(text))
}

// addRefs adds a checkout that tags or branches lead to. Builds learn its commit
// from a note, which is written last, and Spack from its readable name.
func (m *Mirror) addRefs(ctx context.Context, f *File) error {
	stale := slices.DeleteFunc(f.notes, func(note string) bool { return m.readNote(ctx, note) == f.Commit })
	needAliases := len(stale) > 0 || slices.ContainsFunc(f.Aliases, func(alias string) bool {
		_, err := m.Store.Stat(ctx, alias)
		return err != nil
	})
	if err := m.add(ctx, f, needAliases); err != nil || f.Status == Failed || f.Status == Skipped {
		return err
	}
	for _, note := range stale {
		if err := m.writeNote(ctx, note, f.Commit); err != nil {
			return err
		}
	}
	return nil
}
