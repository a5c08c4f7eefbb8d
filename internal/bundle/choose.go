package bundle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/spec"
)

// choose settles the graphs. Binaries are chosen as an install would, whatever else is asked for.
func (b *bundling) choose(ctx context.Context, args []string) error {
	specs, err := b.readRequest(ctx, args)
	if err == nil && !b.NoBinaries {
		err = b.chooseBinaries(ctx, specs)
	}
	if err == nil && b.with.compilers {
		err = b.chooseCompilers(ctx)
	}
	if _, missing := errors.AsType[*buildcache.MissingError](err); missing {
		return fmt.Errorf("%w\n`rcache build` fills a cache, --cache names another, "+
			"and --no-binaries packs sources for the site to build", err)
	}
	return err
}

// readRequest sets the graphs, or returns the specs for which the caches are to give them.
func (b *bundling) readRequest(ctx context.Context, args []string) (specs []*spec.Spec, err error) {
	switch {
	case slices.ContainsFunc(args, isLockFile) && len(args) > 1:
		return nil, errors.New("give one lock, or specs, but not both")
	case slices.ContainsFunc(args, isLockFile):
		b.graphs, err = plan.ReadLock(args[0])
		return nil, err
	case !b.NoBinaries:
		specs, b.graphs, err = plan.Wanted(b.w, args)
		return specs, err
	}
	options := b.Resolve
	options.ReadOnly = true
	options.AsLocked = true
	resolved, err := plan.Resolve(ctx, b.w, args, options)
	if err != nil {
		return nil, err
	}
	b.graphs = &resolved.Lock
	return nil, nil
}

func isLockFile(arg string) bool {
	info, err := os.Stat(arg)
	return strings.HasSuffix(arg, ".lock") || strings.HasSuffix(arg, ".json") && err == nil && info.Mode().IsRegular()
}

// chooseBinaries takes the newest for each spec, or without any those of the lock.
func (b *bundling) chooseBinaries(ctx context.Context, specs []*spec.Spec) error {
	if specs == nil {
		return b.take(b.chooser.Exactly(ctx, b.graphs.Nodes(), nil))
	}
	choice, err := b.chooser.Newest(ctx, specs)
	if err != nil {
		return err
	}
	b.graphs = &spec.Lock{}
	for i, node := range choice.Roots {
		b.graphs.Roots = append(b.graphs.Roots, spec.Root{Spec: specs[i], Node: node})
	}
	if b.with.lock {
		// The site's builds must know which inputs these hashes name.
		if err := plan.RecordCachedInputs(ctx, b.graphs, b.chooser.Caches); err != nil {
			return err
		}
	}
	return b.take(choice, nil)
}

func (b *bundling) take(choice *tree.Choice, err error) error {
	if err != nil {
		return err
	}
	var errs []error
	for _, item := range choice.Items {
		switch {
		case slices.Contains(b.entries, item.Entry):
		case item.Withdrawn != "":
			errs = append(errs, item.Withdrawal())
		case item.IsForeign() && b.known.HasHash(item.Hash): // each conversion gives another pointer
		case item.Private && !b.Private && !b.known.Has(item.Entry):
			b.barred = append(b.barred, "the binary of "+item.String())
		default:
			b.entries = append(b.entries, item.Entry)
		}
	}
	return errors.Join(errs...)
}

func (b *bundling) chooseCompilers(ctx context.Context) error {
	isLanguage := func(virtual string) bool { return virtual == "c" || virtual == "cxx" || virtual == "fortran" }
	seen := map[string]bool{}
	var errs []error
	for _, n := range spec.PostOrder(spec.AllTypes, b.graphs.Nodes()...) {
		for _, d := range n.Deps {
			if !seen[d.Node.Hash] && slices.ContainsFunc(d.Virtuals, isLanguage) {
				seen[d.Node.Hash] = true
				errs = append(errs, b.chooseCompiler(ctx, d.Node))
			}
		}
	}
	return errors.Join(errs...)
}

// chooseCompiler takes, for a compiler that is an external, an entry of the same name and version if there is one.
func (b *bundling) chooseCompiler(ctx context.Context, compiler *spec.Node) error {
	if compiler.External == nil {
		return b.take(b.chooser.Exactly(ctx, []*spec.Node{compiler}, nil))
	}
	want := &spec.Spec{Name: compiler.Name, Versions: spec.Exactly(compiler.Version)}
	err := b.take(b.chooser.Newest(ctx, []*spec.Spec{want}))
	if !errors.Is(err, cache.ErrNotFound) {
		return err
	}
	b.w.Progress().Warnf("the compiler %s is an external and in no cache, so the site needs its own; "+
		"`rcache push --prefix` caches one", want)
	return nil
}

// updates returns the withdrawals under the bundle's names, and what has changed of the binaries that the site has.
func (b *bundling) updates(ctx context.Context) ([]*buildcache.Entry, error) {
	caches := b.chooser.Caches
	updates := readableEntries(ctx, caches, maintain.Selection{Refs: b.known.Refs()})
	var names []string
	for _, e := range b.entries {
		names = append(names, e.Name)
	}
	withdrawals, err := maintain.WithdrawalsOf(ctx, caches, names)
	return slices.DeleteFunc(append(updates, withdrawals...), func(e *buildcache.Entry) bool {
		return b.known.Has(e) || e.IsForeign() || e.Private && e.Withdrawn == "" && !b.Private
	}), err
}

// readableEntries returns those of the named entries that the caches have and trust.
func readableEntries(ctx context.Context, caches buildcache.Set, named maintain.Selection) []*buildcache.Entry {
	named.NoDeps = true
	entries, _ := maintain.Select(ctx, caches, named) // with an error, it still gives the others
	return entries
}
