package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
)

// CopyOptions say what a copy takes beside the entries that are named.
type CopyOptions struct {
	buildcache.CopyOptions
	Conversion
	Locks []string // files, or folders of environments
	Deps  string   // "all", "run" or "none"
}

// Copy brings the entries that args, the environment or the locks name, or else
// all, from one cache to another. It reports each outcome as it is known.
func (w *Workspace) Copy(ctx context.Context, from, to string, args []string, o CopyOptions, report func([]buildcache.Copied) error) error {
	if !slices.Contains([]string{"all", "run", "none"}, o.Deps) {
		return fmt.Errorf("--deps %q: give all, run or none", o.Deps)
	}
	caches, err := w.openCaches([]string{from, to})
	if err != nil {
		return err
	}
	if len(caches) == 1 || w.isAt(caches[0], to) {
		return fmt.Errorf("%s is both the source and the destination", caches[0])
	}
	if _, err := os.Stat(to); err != nil && strings.HasSuffix(to, ".zip") {
		return fmt.Errorf("%s would become a folder; `rcache bundle create -o FILE` makes a bundle", to)
	}
	source := caches[:1]
	selections, err := w.selections(ctx, source, args, o.Locks)
	if err != nil {
		return err
	}
	task := w.Progress().Start("copy", 0)
	defer task.Done()
	o.Progress, o.Complete = task.Add, o.Deps != "none"
	destination, err := w.newConverter(to, o.Conversion, o.CopyOptions)
	if err != nil {
		return err
	}
	var errs []error
	seen := map[string]bool{}
	for _, selection := range selections {
		selection.BuildDeps, selection.NoDeps, selection.Partial = o.Deps == "all", o.Deps == "none", true
		entries, selectErr := source.Select(ctx, selection)
		outcomes, err := destination.copy(ctx, entries)
		stopped := len(outcomes) < len(entries) || ctx.Err() != nil
		outcomes = slices.DeleteFunc(outcomes, func(c buildcache.Copied) bool { return seen[c.Hash] })
		for _, c := range outcomes {
			seen[c.Hash] = true
		}
		if errs = append(errs, selectErr, err, report(outcomes)); stopped {
			break
		}
	}
	return errors.Join(append(errs, destination.finish(ctx))...)
}

// selections cuts a whole cache into parts, so that memory does not grow with its size.
func (w *Workspace) selections(ctx context.Context, source buildcache.Set, args, locks []string) ([]buildcache.Selection, error) {
	const entriesAtOnce = 2000
	named, err := w.selection(args)
	if err != nil {
		return nil, err
	}
	locked, err := readRoots(locks)
	if named.Nodes = append(named.Nodes, locked...); err != nil || !namesNothing(named) {
		return []buildcache.Selection{named}, err
	}
	strict := &buildcache.Cache{Store: source[0].Store, Foreign: &spackcache.Reader{}}
	unlisted := make(chan error, 1)
	strict.Warn = func(err error) { // a part must not pass for the whole
		select {
		case unlisted <- err:
		default:
		}
	}
	listed, err := strict.ListAll(ctx, "", "")
	if err == nil && len(unlisted) > 0 {
		err = <-unlisted
	}
	if err == nil && len(listed) == 0 {
		err = fmt.Errorf("no entries in %s", source)
	}
	var parts []buildcache.Selection
	for refs := range slices.Chunk(listedRefs(listed), entriesAtOnce) {
		parts = append(parts, buildcache.Selection{Refs: refs})
	}
	return parts, err
}
