package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/build/phases"
	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/internal/host/pace"
	"rcache/internal/recipe/repo"
	"rcache/spec"
)

// BuildOptions adjust a build.
type BuildOptions struct {
	PushOptions
	Resolve       ResolveOptions
	NoPush        bool // keep the results in the home's own cache
	Private       bool // push even what a recipe forbids to redistribute
	Rebuild       bool // build the roots even if they are cached
	KeepGoing     bool // build all that a failure does not block
	IgnoreMarkers bool // do not wait for other builders
	NoSandbox     bool
	AllowNetwork  []string // the packages whose builds may use it
	Report        func(build.Outcome)
}

// BuildPlaces returns the folders of builds.
func (w *Workspace) BuildPlaces() build.Places {
	return build.Places{
		Root:         w.Home.Build,
		PaddedLength: max(w.Config.PaddedLength, build.PaddedLength),
		Unpadded:     w.Config.Site.Unpadded,
		Stages:       append(slices.Clip(w.Config.BuildStage), os.TempDir()),
		Logs:         w.Home.Logs,
	}
}

// sharedJob returns the settings that every build gets.
func (w *Workspace) sharedJob(recipes *repo.Stack) phases.Job {
	job := phases.Job{Repos: recipes.Dirs(), Attributes: w.Config.Attributes, Licenses: w.Config.LicenseDir, Jobs: w.Options.Jobs}
	if w.Config.Ccache {
		job.Ccache = filepath.Join(w.Home.Index, "ccache")
	}
	return job
}

// Build resolves the specs in args, or the environment, and builds what the
// caches lack. It returns the roots, and every package's entry by hash.
func (w *Workspace) Build(ctx context.Context, args []string, o BuildOptions) ([]*spec.Node, map[string]*buildcache.Entry, error) {
	plan, err := w.Resolve(ctx, args, o.Resolve)
	if err != nil {
		return nil, nil, err
	}
	builder, err := w.builder(ctx, plan, o)
	if err != nil {
		return nil, nil, err
	}
	entries, err := runBuilder(ctx, builder)
	return plan.Nodes(), entries, err
}

func runBuilder(ctx context.Context, builder *build.Builder) (map[string]*buildcache.Entry, error) {
	survey, err := builder.Survey(ctx)
	if err != nil {
		return nil, err
	}
	pace.Set(pace.Archives)
	return builder.Run(ctx, survey)
}

func (w *Workspace) builder(ctx context.Context, plan *Plan, o BuildOptions) (*build.Builder, error) {
	public, private, err := w.buildDestinations(o)
	if err != nil {
		return nil, err
	}
	fetcher, err := w.Fetcher()
	if err != nil {
		return nil, err
	}
	builder := &build.Builder{
		Lock: &plan.Lock, Inputs: plan.Inputs,
		Recipes: plan.Recipes, Job: w.sharedJob(plan.Recipes), Stager: stage.New(fetcher, plan.Recipes), Places: w.BuildPlaces(),
		Public: public, Private: private,
		Rebuild: o.Rebuild, Test: o.Resolve.Test, KeepGoing: o.KeepGoing, IgnoreMarkers: o.IgnoreMarkers,
		Progress: w.Progress(), Report: o.Report,
		Sandbox: sync.OnceValue(func() *sandbox.Sandbox { return w.sandbox(ctx, o) }), Secrets: w.secrets(o.Key), AllowNetwork: o.AllowNetwork,
	}
	if site := w.Config.Machine; site != nil {
		builder.SiteSymbols = site.Symbols
	}
	return builder, nil
}

func (w *Workspace) sandbox(ctx context.Context, o BuildOptions) *sandbox.Sandbox {
	if o.NoSandbox {
		return nil
	}
	s := sandbox.Probe(ctx)
	for _, gap := range s.Gaps {
		w.Progress().Warnf("%s", gap)
	}
	return s
}

// secrets lists the files and folders that hold keys and credentials. Not all exist.
func (w *Workspace) secrets(key string) []string {
	paths := []string{w.Home.Keys, key}
	for _, name := range []string{"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "NETRC", "DOCKER_CONFIG", "GNUPGHOME", "SPACK_GNUPGHOME"} {
		paths = append(paths, os.Getenv(name))
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range []string{".aws", ".azure", ".config/gcloud", ".config/gh", ".docker", ".git-credentials", ".gnupg", ".kube", ".mc", ".netrc", ".s3cfg", ".ssh"} {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	var secrets []string
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			secrets = append(secrets, absolute)
		}
	}
	return secrets
}

func (w *Workspace) buildDestinations(o BuildOptions) (public, private *build.Destination, err error) {
	if o.NoPush && o.To != "" {
		return nil, nil, errors.New("--no-push and --push-to contradict each other; give one of them")
	}
	locations := w.cacheLocations()
	own := PushOptions{To: w.Home.Cache, Key: o.Key}
	if private, err = w.destination(own, locations); err != nil {
		return nil, nil, err
	}
	private.InHome = true
	o.To = cmp.Or(o.To, locations[0])
	if o.NoPush || w.isAt(private.Push, o.To) {
		private.Format = o.Format
		return private, private, nil
	}
	// What only the home has is of no use to those who read a shared cache.
	shared := slices.DeleteFunc(slices.Clone(locations), func(location string) bool { return location == w.Home.Cache })
	if public, err = w.destination(o.PushOptions, shared); o.Private {
		private = public
	}
	return public, private, err
}
