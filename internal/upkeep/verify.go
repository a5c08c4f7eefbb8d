package upkeep

import (
	"context"
	"regexp"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/bundle"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
)

// VerifyTargets are what a check is about.
type VerifyTargets struct {
	Root   string // an install tree, or ""
	Caches buildcache.Set
	Args   []string // the specs that narrow it
}

// TargetsOf reads the arguments of verify. If the first names no place, the targets are
// those of --root and --cache, but a repair of a tree only draws on the caches.
func TargetsOf(w *workspace.Workspace, args []string, repair bool) (VerifyTargets, error) {
	t := VerifyTargets{Args: args}
	var locations []string
	switch {
	case len(args) > 0 && tree.IsTree(args[0]):
		t.Root = args[0]
		t.Args = args[1:]
	case len(args) > 0 && isPlace(args[0]):
		locations = args[:1]
		t.Args = args[1:]
	case w.Options.Root != "":
		t.Root = w.Config.Root
		if !repair {
			locations = w.Options.Caches
		}
	case len(w.Options.Caches) > 0:
		locations = w.Options.Caches
	case !tree.IsTree(w.Config.Root):
		locations = []string{w.Home.Cache}
	default:
		t.Root = w.Config.Root
		if len(args) == 0 && w.Config.Environment == nil && disk.Resolves(w.Home.Cache) {
			locations = []string{w.Home.Cache}
		}
	}
	var err error
	t.Caches, err = w.OpenCaches(locations)
	return t, err
}

// isPlace tells a path or URL from a spec. A bare word is a path if it exists, and so is a /hash.
func isPlace(arg string) bool {
	if disk.Resolves(arg) || cache.IsBundlePath(arg) || strings.HasSuffix(arg, ".zip") {
		return true
	}
	return regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]*:|\.|/.*[/.])`).MatchString(arg)
}

// Verify checks the caches and bundles among some targets. Their specs, or an environment, narrow
// the check to those entries and their dependencies. Repairs draw on the configured caches.
func Verify(
	ctx context.Context, w *workspace.Workspace, t VerifyTargets, o maintain.VerifyOptions,
) ([]maintain.Verdict, error) {
	o.Readers = w.Config.Readers
	var err error
	o.Others, err = w.Caches()
	if err != nil {
		return nil, err
	}
	o.Only, err = namedEntries(ctx, w, t)
	if err != nil {
		return nil, err
	}
	task := w.Progress().Start("verify", 0)
	defer task.Done()
	o.Progress = task.Add
	var verdicts []maintain.Verdict
	for _, c := range t.Caches {
		found, err := verifyOne(ctx, c, o)
		verdicts = append(verdicts, found...)
		if err != nil {
			return verdicts, err
		}
		_, isBundle := c.Store.(*cache.Bundle)
		if len(found) == 0 && len(t.Caches) == 1 && !isBundle {
			return nil, checkIsCache(ctx, w, c)
		}
	}
	return verdicts, nil
}

func verifyOne(ctx context.Context, c *buildcache.Cache, o maintain.VerifyOptions) ([]maintain.Verdict, error) {
	file, isBundle := c.Store.(*cache.Bundle)
	o.Part = isBundle
	var ofFiles []maintain.Verdict
	if isBundle && o.Only == nil {
		var err error
		ofFiles, err = bundle.Check(ctx, file)
		if err != nil {
			return ofFiles, err
		}
	}
	ofEntries, err := maintain.Verify(ctx, c, o)
	return append(ofFiles, ofEntries...), err
}

// namedEntries returns what the specs or the environment name, with their dependencies, or nil if there is neither.
func namedEntries(ctx context.Context, w *workspace.Workspace, t VerifyTargets) ([]buildcache.Ref, error) {
	named, err := plan.Selection(w, t.Args)
	if err != nil || named.IsEmpty() {
		return nil, err
	}
	named.BuildDeps = true
	named.Partial = true // the check itself reports what an entry lacks
	return maintain.SelectRefs(ctx, t.Caches, named)
}
