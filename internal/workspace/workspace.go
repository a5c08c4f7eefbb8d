// Package workspace opens what a command works with, from the global flags and the
// configuration: recipes, sources, caches and keys. It decides nothing about them.
package workspace

import (
	"cmp"
	"context"
	"io"
	"os"
	"sync"

	"rcache/buildcache/runenv"
	"rcache/fetch"
	"rcache/internal/config"
	"rcache/internal/config/when"
	"rcache/internal/host"
	"rcache/internal/host/envmodules"
	"rcache/internal/host/pace"
	"rcache/internal/install/upstream"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/internal/recipe/repo"
	"rcache/internal/recipe/repolist"
	"rcache/internal/trust"
	"rcache/spec"
	"rcache/spec/target"
)

// Options are the flags that every command takes.
type Options struct {
	Repos       []string // recipe repositories; the first that has a name wins
	Scopes      []string // Spack configuration folders; the last wins
	Environment string   // folder of a spack.yaml
	Mirrors     []string // source mirrors, tried in order
	Caches      []string // binary caches, tried in order
	Root        string   // install tree
	Site        string   // describes another machine, to resolve for that
	Offline     bool     // use only mirrors and caches, never upstream
	NoChecksum  bool     // accept sources that have no digest

	Jobs      int
	JobsGiven bool // otherwise config:build_jobs may lower Jobs

	// Messages takes notes and warnings. If it is nil, standard error does.
	Messages io.Writer
}

// A Workspace is the options, the home and the configuration of one command, none of which
// changes. All else is opened on first need. Its methods may be called from several goroutines.
type Workspace struct {
	Options Options
	Home    config.Home
	Config  *config.Config

	progress  *progress.Reporter
	hostArch  func() spec.Arch
	modules   func() *envmodules.System
	fetcher   func() (*fetch.Fetcher, error)
	upstreams func() (*upstream.Trees, error)
	recipes   parallel.Memo[string, *repo.Stack] // by CPU target
	policies  *trust.Policies
	noted     sync.Map // the notes that were shown
}

// Open reads the configuration. It touches no recipe or cache, and fetches only remote includes.
func Open(ctx context.Context, o Options) (*Workspace, error) {
	home, err := config.FindHome()
	if err != nil {
		return nil, err
	}
	if o.Messages == nil {
		o.Messages = os.Stderr
	}
	w := &Workspace{Options: o, Home: home, progress: progress.New(o.Messages), hostArch: sync.OnceValue(host.Arch)}
	w.fetcher = sync.OnceValues(func() (*fetch.Fetcher, error) { return fetch.New(w.FetchOptions()) })
	w.Config, err = config.Load(w.ConfigOptions(ctx))
	if err != nil {
		return nil, err
	}
	if !o.JobsGiven && w.Config.BuildJobs > 0 {
		w.Options.Jobs = min(o.Jobs, w.Config.BuildJobs)
	}
	w.modules = sync.OnceValue(w.findModules)
	w.upstreams = sync.OnceValues(func() (*upstream.Trees, error) { return upstream.Open(w.Config, w.progress) })
	w.policies = trust.NewPolicies(w.Home, w.Config, w.progress)
	for _, line := range w.Config.Misspelt {
		w.progress.Notef("%s", line)
	}
	return w, nil
}

// ConfigOptions says where the configuration comes from.
func (w *Workspace) ConfigOptions(ctx context.Context) config.Options {
	return config.Options{
		Home:        w.Home,
		Scopes:      w.Options.Scopes,
		Environment: w.Options.Environment,
		Root:        w.Options.Root,
		Site:        w.Options.Site,
		Arch:        w.modelArch,
		Holds:       when.Holds,
		Fetch:       func(src fetch.Source) (string, error) { return w.fetchInclude(ctx, src) },
	}
}

// Progress returns the one reporter that draws on Messages. The command closes it.
func (w *Workspace) Progress() *progress.Reporter { return w.progress }

// NoteOnce shows a note about the configuration, unless this command has shown it.
func (w *Workspace) NoteOnce(text string) {
	if _, again := w.noted.LoadOrStore(text, true); !again {
		w.progress.Notef("%s", text)
	}
}

// Arch returns the platform, the OS and the default target: this machine's, or those of --site.
func (w *Workspace) Arch() spec.Arch {
	if site := w.Config.Machine; site != nil {
		return site.Arch
	}
	return w.hostArch()
}

// modelArch is this machine's with the CPU's model as the target, which is what Spack's paths and conditions see.
func (w *Workspace) modelArch() spec.Arch {
	arch := w.hostArch()
	arch.Target = target.Host().Name
	return arch
}

// Modules returns this machine's module system. It is nil if there is none, and for the machine of --site.
func (w *Workspace) Modules() *envmodules.System { return w.modules() }

func (w *Workspace) findModules() *envmodules.System {
	if w.Config.Machine != nil {
		return nil
	}
	given := runenv.Env{}
	for _, op := range w.Config.Variables {
		if op.Kind == runenv.Set {
			given[op.Name] = op.Value
		}
	}
	return envmodules.Find(given)
}

// Repos returns the list of where recipes come from.
func (w *Workspace) Repos() repolist.List {
	return repolist.List{
		Home:       w.Home,
		Given:      w.Options.Repos,
		Configured: w.Config.Repos,
		Offline:    w.Options.Offline,
		Progress:   w.progress,
	}
}

// Recipes opens the repositories, and clones those that are not here yet.
func (w *Workspace) Recipes(ctx context.Context) (*repo.Stack, error) { return w.RecipesFor(ctx, "") }

// RecipesFor is Recipes as they read on a machine with a CPU target, or for "" on this one.
func (w *Workspace) RecipesFor(ctx context.Context, target string) (*repo.Stack, error) {
	return w.recipes.Try(target, func() (*repo.Stack, error) {
		dirs, err := w.Repos().Dirs(ctx)
		if err != nil {
			return nil, err
		}
		return w.OpenRecipes(dirs, target)
	})
}

// OpenRecipes opens the repositories in some folders, as they read on a machine with a CPU target.
func (w *Workspace) OpenRecipes(dirs []string, target string) (*repo.Stack, error) {
	pace.Set(pace.Recipes)
	arch := w.Arch()
	arch.Target = cmp.Or(target, arch.Target)
	options := repo.Options{IndexDir: w.Home.Index, Arch: arch, Jobs: w.Options.Jobs, Attributes: w.Config.Attributes}
	return repo.Open(dirs, options)
}

// Keyring returns the keys of the home and of its site.
func (w *Workspace) Keyring() trust.Keyring { return w.policies.Keyring }

// Upstreams returns the install trees of others that the configuration names, or nil.
func (w *Workspace) Upstreams() (*upstream.Trees, error) { return w.upstreams() }
