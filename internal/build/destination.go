package build

import (
	"context"
	"errors"
	"slices"

	"rcache/buildcache"
	"rcache/internal/progress"
	"rcache/internal/recipe"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// A Destination is where packages are pushed to. They are looked for in the
// publisher's Others, which are the caches that an install would read, in its order.
type Destination struct {
	*buildcache.Publisher

	InHome  bool // it is the home's own cache
	Staging bool // it awaits promotion, so a builder vouches only for what it has built itself

	// release is where a staged package is promoted to, which must admit it too.
	release *buildcache.Publisher
	// unshared is the home's cache among Others, if the destination is another.
	unshared *buildcache.Cache
	// reopen opens the publisher again, and this time needs a key.
	reopen func() (*buildcache.Publisher, error)
}

// Destinations opens the cache that a build pushes to, and the home's own. Neither needs a key yet.
func Destinations(w *workspace.Workspace, o Options) (public, home *Destination, err error) {
	if o.NoPush && o.To != "" {
		return nil, nil, errors.New("--no-push and --push-to contradict each other; give one of them")
	}
	locations := slices.Concat(o.AlsoRead, w.CacheLocations())
	toHome := workspace.PushOptions{To: w.Home.Cache, Key: o.Key}
	forHome, err := isForHome(w, o)
	if err != nil {
		return nil, nil, err
	}
	if forHome {
		toHome.Formats = o.Formats
		home, err = openDestination(w, toHome, locations)
		return home, home, err
	}
	home, err = openDestination(w, toHome, locations)
	if err != nil {
		return nil, nil, err
	}
	public, err = openDestination(w, o.PushOptions, locations)
	return public, home, err
}

func openDestination(w *workspace.Workspace, o workspace.PushOptions, locations []string) (*Destination, error) {
	d := &Destination{reopen: func() (*buildcache.Publisher, error) { return w.Publisher(o, locations) }}
	keyless := o
	keyless.KeyOptional = true
	var err error
	d.Publisher, err = w.Publisher(keyless, locations)
	if err != nil {
		return nil, err
	}
	d.InHome = w.IsHomeCache(d.Cache)
	if i := slices.IndexFunc(d.Others, w.IsHomeCache); i >= 0 && !d.InHome {
		d.unshared = d.Others[i]
	}
	return d, nil
}

// NeedSigner makes sure that the destination can sign. For the home's own cache that may
// make a key, and the caches are then opened anew to trust it. No push may be running.
func (d *Destination) NeedSigner() error {
	if d.Signer != nil || d.Unsigned {
		return nil
	}
	publisher, err := d.reopen()
	if err != nil {
		return err
	}
	d.Publisher = publisher
	return nil
}

// Staged returns a destination that takes d's place, and pushes to a staging cache what d would take.
func (d *Destination) Staged(staging *buildcache.Cache, signer verify.Signer) *Destination {
	others := append(buildcache.Set{staging}, d.Others...)
	publisher := &buildcache.Publisher{
		Cache: staging, Others: others, Signer: signer, Private: d.Private, Readers: d.Readers, Screen: d.Screen,
		ScreenRecord: d.ScreenRecord,
	}
	publisher.Earlier = d.Cache
	return &Destination{Publisher: publisher, Staging: true, release: d.Publisher, unshared: d.unshared}
}

// destination returns where a node is pushed to. Without a recipe to ask, that is the home.
func (b *Builder) destination(node *spec.Node) *Destination {
	r, err := recipe.Of(b.Plan.Recipes, node)
	if err != nil || b.developed[node.Hash] {
		return b.Home
	}
	_, redistributable := r.Redistributable(node)
	for _, to := range []*buildcache.Publisher{b.Public.Publisher, b.Public.release} {
		if to != nil && !to.Admits(node.Name, !redistributable) {
			return b.Home
		}
	}
	return b.Public
}

// StaysInHome reports whether a node is pushed to the home's own cache.
func (b *Builder) StaysInHome(node *spec.Node) bool { return b.destination(node).InHome }

// Publish pushes a package with a progress bar, and warns of what its entry cannot carry.
func Publish(
	ctx context.Context, to *buildcache.Publisher, pkg buildcache.Package, jobs int, reporter *progress.Reporter,
) (*buildcache.Pushed, error) {
	task := reporter.Start("push "+pkg.Node.Name, 0)
	defer task.Done()
	pushed, err := to.Push(ctx, pkg, buildcache.Transfer{Jobs: jobs, Progress: task.Add})
	if err != nil {
		return nil, err
	}
	for _, leftover := range pushed.Leftovers {
		reporter.Warnf("%s %s", pushed.Ref, leftover)
	}
	return pushed, nil
}

// Finish is [buildcache.Publisher.Finish], and says what it has converted.
func Finish(
	ctx context.Context, to *buildcache.Publisher, cached []*buildcache.Entry, jobs int, reporter *progress.Reporter,
) error {
	converted, err := to.Finish(ctx, cached, buildcache.Transfer{Jobs: jobs})
	for _, ref := range converted {
		reporter.Printf("%s: converted to Spack's format", ref)
	}
	return err
}
