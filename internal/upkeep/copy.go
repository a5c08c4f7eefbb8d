package upkeep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/host/pace"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/verify"
)

// CopyOptions say what a copy takes beside the entries that are named, and how they arrive.
type CopyOptions struct {
	maintain.CopyOptions
	Locks []string // files, or folders of environments
	Deps  string   // "all", "run" or "none"

	Private bool // also copy what its recipe forbids to redistribute
	Formats buildcache.Formats
	Key     string // signs what is converted

	// Report is told of the outcomes as they are known.
	Report func([]maintain.Copied) error
}

// Copy brings the entries that args, the environment or the locks name, or else all, from one cache to another.
func Copy(ctx context.Context, w *workspace.Workspace, from, to string, args []string, o CopyOptions) error {
	if !slices.Contains([]string{"all", "run", "none"}, o.Deps) {
		return fmt.Errorf("--deps %q: give all, run or none", o.Deps)
	}
	source, err := w.OpenCache(from)
	if err != nil {
		return err
	}
	if w.IsAt(source, to) {
		return fmt.Errorf("%s is both the source and the destination", source)
	}
	if _, err := os.Stat(to); err != nil && strings.HasSuffix(to, ".zip") {
		return fmt.Errorf("%s would become a folder; `rcache bundle create -o FILE` makes a bundle", to)
	}
	c := &copier{CopyOptions: o, w: w, source: source, seen: map[string]bool{}}
	c.pushOptions = workspace.PushOptions{To: to, Key: o.Key, Formats: o.Formats, Private: o.Private, KeyOptional: true}
	c.to, err = w.Publisher(c.pushOptions, nil)
	if err != nil {
		return err
	}
	selections, err := c.selections(ctx, args)
	if err != nil {
		return err
	}
	pace.Set(pace.Archives)
	task := w.Progress().Start("copy", 0)
	defer task.Done()
	c.Progress = task.Add
	c.Jobs = w.Options.Jobs
	c.Bases = buildcache.Bases{Installed: tree.BasesIn(w.Config.Root), Caches: w.CachesOnDisk()}
	c.Complete = o.Deps != "none"
	return c.copyAll(ctx, selections)
}

// A copier is one run of Copy.
type copier struct {
	CopyOptions
	w      *workspace.Workspace
	source *buildcache.Cache

	pushOptions workspace.PushOptions
	to          *buildcache.Publisher
	seen        map[string]bool // the hashes that were reported
}

func (c *copier) copyAll(ctx context.Context, selections []maintain.Selection) error {
	var errs []error
	for _, selection := range selections {
		selection.BuildDeps = c.Deps == "all"
		selection.NoDeps = c.Deps == "none"
		selection.Partial = true
		entries, selectErr := maintain.Select(ctx, buildcache.Set{c.source}, selection)
		if err := c.needSigner(entries); err != nil {
			return errors.Join(append(errs, selectErr, err)...)
		}
		outcomes, copyErr := maintain.Copy(ctx, c.to, entries, c.CopyOptions.CopyOptions)
		if errors.Is(copyErr, verify.ErrUnsigned) && !errors.Is(copyErr, maintain.ErrNeedsForce) {
			copyErr = fmt.Errorf("%w\n--unsigned vouches for it", copyErr)
		}
		stopped := len(outcomes) < len(entries) || ctx.Err() != nil
		errs = append(errs, selectErr, copyErr, c.report(outcomes))
		if stopped {
			break
		}
	}
	if !c.DryRun {
		_, err := c.to.Finish(ctx, nil, c.Transfer)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// needSigner opens the destination again, this time with a key, if some entries change their format.
func (c *copier) needSigner(entries []*buildcache.Entry) error {
	toSpack := c.Formats == buildcache.SpackFormat || c.Formats == buildcache.BothFormats
	fromSpack := slices.ContainsFunc(entries, func(e *buildcache.Entry) bool { return e.IsForeign() })
	if c.to.Signer != nil || !toSpack && !fromSpack {
		return nil
	}
	c.pushOptions.KeyOptional = false
	to, err := c.w.Publisher(c.pushOptions, nil)
	if err != nil {
		return fmt.Errorf("an entry is signed anew when it changes its format: %w", err)
	}
	c.to = to
	return nil
}

// report leaves out the dependencies that came with an earlier part.
func (c *copier) report(outcomes []maintain.Copied) error {
	outcomes = slices.DeleteFunc(outcomes, func(copied maintain.Copied) bool { return c.seen[copied.Hash] })
	for _, copied := range outcomes {
		c.seen[copied.Hash] = true
	}
	return c.Report(outcomes)
}

// selections cuts a whole cache into parts, so that memory does not grow with its size.
func (c *copier) selections(ctx context.Context, args []string) ([]maintain.Selection, error) {
	const entriesAtOnce = 2000
	named, err := plan.Selection(c.w, args)
	if err != nil {
		return nil, err
	}
	locked, err := plan.ReadRoots(c.Locks)
	if err != nil {
		return nil, err
	}
	named.Nodes = append(named.Nodes, locked...)
	if !named.IsEmpty() {
		return []maintain.Selection{named}, nil
	}
	listed, faults, err := maintain.ListWhole(ctx, c.source)
	switch {
	case err != nil:
		return nil, err
	case len(faults) > 0:
		return nil, faults[0]
	case len(listed) == 0:
		return nil, fmt.Errorf("no entries in %s", c.source)
	}
	var parts []maintain.Selection
	for refs := range slices.Chunk(Refs(listed), entriesAtOnce) {
		parts = append(parts, maintain.Selection{Refs: refs})
	}
	return parts, nil
}
