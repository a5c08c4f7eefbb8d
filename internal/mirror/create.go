package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"rcache/cache"
	"rcache/fetch"
)

// Create adds the files of a list that the mirror lacks or holds damaged. A file that cannot be
// fetched gets the status Failed; only trouble with the mirror itself is an error.
func (m *Mirror) Create(ctx context.Context, list *List) ([]*File, error) {
	m.ledger = m.openLedger(ctx)
	defer m.ledger.save(ctx)
	list = m.pinRefs(ctx, list, m.latest)
	files, err := m.each(ctx, list.files(), m.addOne)
	if err != nil {
		return files, err
	}
	named, err := m.each(ctx, m.lockedList(ctx, list, files, true).filesBeyond(files), m.addOne)
	files = append(files, named...)
	if err != nil {
		return files, err
	}
	recorded, err := m.carryRecords(ctx, list.Builds)
	return append(files, recorded...), err
}

func (m *Mirror) addOne(ctx context.Context, f *File) error {
	if err := m.placeCheckout(ctx, f); err != nil {
		return err
	}
	if len(f.notes) > 0 {
		return m.addRefs(ctx, f)
	}
	return m.add(ctx, f, false)
}

// DryRun says what Create would add. It contacts nothing but the mirror, so it knows only of the lock files there.
func (m *Mirror) DryRun(ctx context.Context, list *List) ([]*File, error) {
	m.ledger = m.openLedger(ctx)
	return m.eachWithin(ctx, list, func(ctx context.Context, f *File) error {
		f.Status = Planned
		if err := m.placeCheckout(ctx, f); err != nil {
			return err
		}
		_, err := m.find(ctx, f)
		return err
	})
}

// eachWithin handles the files of a list, and then those that the mirror's own sources and records lead to.
func (m *Mirror) eachWithin(
	ctx context.Context, list *List, handle func(context.Context, *File) error,
) ([]*File, error) {
	files, err := m.each(ctx, list.files(), handle)
	if err != nil {
		return files, err
	}
	more, err := m.recordedList(ctx, list.Builds)
	if err != nil {
		return files, err
	}
	more.Add(m.lockedList(ctx, list, files, false))
	others, err := m.each(ctx, more.filesBeyond(files), handle)
	return append(files, others...), err
}

// find marks the file Present if the mirror has it, and it is not known to be damaged.
func (m *Mirror) find(ctx context.Context, f *File) (bool, error) {
	info, err := m.Store.Stat(ctx, f.Path)
	switch {
	case isAbsence(err):
		return false, nil
	case err != nil:
		return false, err
	}
	err = m.recheck(ctx, f, info)
	switch {
	case errors.Is(err, cache.ErrDenied) && cache.ReadersOf(m.Store, f.Path).Restricted():
		// It is for others to read and to check.
	case errors.Is(err, fetch.ErrWrongContent):
		f.Reason = "the mirror's copy was damaged: " + err.Error()
		return false, nil
	case err != nil:
		return false, err
	}
	f.Status, f.Size = Present, max(info.Size, 0)
	return true, nil
}

// recheck reads a file that is empty, or that has a digest and that the ledger does not know as it is now.
func (m *Mirror) recheck(ctx context.Context, f *File, info cache.Info) error {
	switch {
	case f.damage != nil:
		return f.damage
	case f.Digest == "" && info.Size == 0 && f.source.Expands():
		return fmt.Errorf("%w: it is empty", fetch.ErrWrongContent)
	case f.Digest == "", info.Size != 0 && (!m.RereadsFiles || m.ledger.has(f.Path, info)):
		return nil
	}
	err := m.checkStored(ctx, f.Path, f.source)
	if err == nil {
		m.ledger.add(f.Path, info)
	}
	return err
}

// add publishes a file unless it is there, and then its aliases. A store without
// links gets copies under those names if they are needed, and otherwise nothing.
func (m *Mirror) add(ctx context.Context, f *File, needAliases bool) error {
	present, err := m.find(ctx, f)
	if err != nil {
		return err
	}
	var keys []string
	if !present {
		keys = append(keys, f.Path)
	} else if err := cache.Restrict(m.Store, f.Path, f.source.Readers); err != nil {
		f.end(Failed, fmt.Errorf("others can read the mirror's copy: %w", err))
		return nil
	}
	linker, canLink := m.Store.(cache.Linker)
	if needAliases && !canLink {
		keys = append(keys, f.Aliases...)
	}
	if len(keys) > 0 {
		if err := m.publish(ctx, f, keys); err != nil || f.Status == Failed || f.Status == Skipped {
			return err
		}
	}
	if !canLink {
		return nil
	}
	for _, alias := range f.Aliases {
		// A readable name is a courtesy, and one made from a URL can be too long for a file.
		if err := linker.Link(ctx, alias, f.Path); err != nil && !errors.Is(err, syscall.ENAMETOOLONG) {
			return err
		}
	}
	return nil
}

func (m *Mirror) publish(ctx context.Context, f *File, keys []string) error {
	f.source.Readers = m.Fetcher.ReadersOf(f.source)
	store, err := cache.For(m.Store, f.source.Readers)
	if err != nil {
		f.Status = Skipped
		f.Reason = "its permissions close it to some users, which this mirror cannot do; --private includes it"
		return nil
	}
	content, err := m.Fetcher.Open(ctx, f.source)
	if ctx.Err() == nil && err != nil && !errors.Is(err, syscall.ENOSPC) {
		if f.Reason != "" {
			err = fmt.Errorf("%s; %w", f.Reason, err)
		}
		f.end(Failed, err)
		return nil
	} else if err != nil {
		return err
	}
	defer content.Close()
	if err := m.screen(ctx, f, content); err != nil {
		f.end(Failed, err)
		return ctx.Err()
	}
	for _, key := range keys {
		if err := store.Put(ctx, key, content, content.Size); err != nil {
			return err
		}
	}
	f.Status, f.Size, f.Origin = Added, content.Size, content.Origin
	return m.noteAsRight(ctx, f)
}

// noteAsRight spares the next run from reading a file that was just published.
func (m *Mirror) noteAsRight(ctx context.Context, f *File) error {
	paths, _ := f.source.Paths() // it was published under them
	if m.ledger == nil || !m.RereadsFiles && paths.Exact == "" {
		return nil
	}
	if info, err := m.Store.Stat(ctx, f.Path); err == nil {
		m.ledger.add(cmp.Or(paths.Exact, f.Path), info)
	}
	return ctx.Err()
}

// screen refuses a source from this machine that is or holds one of the user's secrets.
// What a server hands out is not opened, as that would take as long as unpacking it.
func (m *Mirror) screen(ctx context.Context, f *File, content *fetch.File) error {
	isLocal := func(url string) bool { return strings.HasPrefix(url, "file:") || strings.HasPrefix(url, "/") }
	if !slices.ContainsFunc(f.source.URLs, isLocal) {
		return nil
	}
	return m.Secrets.CheckSource(ctx, f.URL, content.Size, content)
}
