package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/host/pace"
	"rcache/internal/recipe/repo"
)

const (
	// publicRelease is the tag of the public repository that is used until another is asked for.
	publicRelease = "v2025.11.0"
	publicName    = "builtin"
)

// Recipes opens the repositories, and clones those that are not here yet.
func (w *Workspace) Recipes(ctx context.Context) (*repo.Stack, error) {
	return once(w, func() (*repo.Stack, error) { return w.RecipesFor(ctx, "") })
}

// RecipesFor is Recipes as they read on a machine with another CPU target.
func (w *Workspace) RecipesFor(ctx context.Context, target string) (*repo.Stack, error) {
	pace.Set(pace.Recipes)
	sources, err := w.RepoSources()
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, source := range sources {
		if err := w.ensureClone(ctx, source); err != nil {
			return nil, err
		}
		dirs = append(dirs, w.repoDirs(source)...)
	}
	arch := w.Arch()
	arch.Target = cmp.Or(target, arch.Target)
	return repo.Open(dirs, repo.Options{IndexDir: w.Home.Index, Arch: arch, Jobs: w.Options.Jobs, Attributes: w.Config.Attributes})
}

// RepoSources lists where recipes come from, the first winning: --repo, "repo
// add", then repos.yaml. With none of those it is the public repository.
func (w *Workspace) RepoSources() ([]config.Repo, error) {
	var sources []config.Repo
	for _, dir := range w.Options.Repos {
		sources = append(sources, config.Repo{Path: dir})
	}
	added, err := w.addedRepos()
	if sources = slices.Concat(sources, added, w.Config.Repos); len(sources) == 0 {
		sources = append(sources, PublicRepo())
	}
	return sources, err
}

// PublicRepo returns the source of Spack's own recipes.
func PublicRepo() config.Repo { return config.Repo{Name: publicName, Git: config.PublicRepo} }

// Clone returns the checkout that a source with a git URL stands for.
func (w *Workspace) Clone(source config.Repo) repo.Clone {
	c := repo.Clone{URL: source.Git, Ref: cmp.Or(source.Commit, source.Tag, source.Branch), Dir: source.Destination}
	if c.URL == config.PublicRepo {
		c.URL, c.Ref = cmp.Or(os.Getenv("RCACHE_PUBLIC_REPO"), c.URL), cmp.Or(c.Ref, publicRelease)
	}
	if c.Dir == "" {
		key := sha256.Sum256([]byte(c.String()))
		c.Dir = filepath.Join(w.Home.Repos, fmt.Sprintf("%s-%x", filepath.Base(source.Name), key[:4]))
	}
	return c
}

// repoDirs returns the folders of a source, for repo.Read.
func (w *Workspace) repoDirs(source config.Repo) []string {
	if source.Git == "" {
		return []string{source.Path}
	}
	top := w.Clone(source).Dir
	if len(source.Paths) == 0 {
		return []string{top}
	}
	dirs := make([]string, len(source.Paths))
	for i, below := range source.Paths {
		dirs[i] = filepath.Join(top, below)
	}
	return dirs
}

// A RepoState describes a repository as it is on disk.
type RepoState struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	API       string `json:"api,omitempty"`
	Recipes   int    `json:"recipes"`
	Dir       string `json:"dir"`
	Origin    string `json:"origin,omitempty"`
	Problem   string `json:"problem,omitempty"`
}

// RepoStates describes the repositories in order of precedence, broken ones too. It clones nothing.
func (w *Workspace) RepoStates() (states []RepoState, err error) {
	sources, err := w.RepoSources()
	for _, source := range sources {
		for _, dir := range w.repoDirs(source) {
			state := RepoState{Name: source.Name, Dir: dir}
			repos, err := repo.Read(dir)
			if c := w.Clone(source); source.Git != "" {
				if state.Origin = c.String(); !c.Exists() {
					err = errors.New("not cloned yet")
				}
			}
			if err != nil {
				state.Problem = err.Error()
				states = append(states, state)
			}
			for _, r := range repos {
				state.Name, state.Namespace = cmp.Or(source.Name, r.Namespace), r.Namespace
				state.API, state.Recipes, state.Dir = r.API, len(r.Names()), r.Dir
				states = append(states, state)
			}
		}
	}
	return states, err
}

func (w *Workspace) ensureClone(ctx context.Context, source config.Repo) error {
	c := w.Clone(source)
	switch {
	case source.Git == "" || c.Exists():
		return nil
	case w.Options.Offline:
		return fmt.Errorf("the recipes of %s are not here, and --offline forbids cloning them; name a folder of recipes with --repo", c)
	}
	w.notef("cloning recipes from %s", c)
	if err := c.Create(ctx); err != nil {
		return fmt.Errorf("%w\nTo use a folder of recipes instead, name it with --repo", err)
	}
	return nil
}

// AddRepo remembers a source for later commands, once it proves to hold
// recipes. It goes before those added earlier, but the public one goes last.
func (w *Workspace) AddRepo(ctx context.Context, source config.Repo) (config.Repo, error) {
	added, err := w.addedRepos()
	if err != nil {
		return source, err
	}
	if source.Git != "" {
		source.Name = cmp.Or(source.Name, strings.TrimSuffix(path.Base(source.Git), ".git"))
	}
	if err := w.ensureClone(ctx, source); err != nil {
		return source, err
	}
	repos, err := repo.Read(w.repoDirs(source)[0])
	if err != nil {
		return source, err
	}
	if source.Git == "" && len(repos) > 0 {
		source.Name = cmp.Or(source.Name, repos[0].Namespace)
	}
	if len(added)+len(w.Config.Repos) == 0 && source.Git != config.PublicRepo {
		w.notef("the public repository is no longer implied; 'rcache repo add --public' puts it below this one")
	}
	switch i := slices.IndexFunc(added, func(r config.Repo) bool { return r.Name == source.Name }); {
	case i >= 0 && (added[i].Git != source.Git || added[i].Path != source.Path):
		return source, fmt.Errorf("another repository is called %s; choose a name with --name, or remove that one", source.Name)
	case i >= 0:
		added[i] = source
	case source.Git == config.PublicRepo:
		added = append(added, source)
	default:
		added = slices.Insert(added, 0, source)
	}
	return source, w.saveRepos(added)
}

// RemoveRepo forgets a source that AddRepo remembered. Its files stay.
func (w *Workspace) RemoveRepo(name string) error {
	added, err := w.addedRepos()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(added, func(r config.Repo) bool { return r.Name == name })
	if i < 0 {
		return fmt.Errorf("no repository called %s was added; see 'rcache repo list'", name)
	}
	return w.saveRepos(slices.Delete(added, i, i+1))
}

// UpdateRepo brings the clone of a source up to date with its ref.
func (w *Workspace) UpdateRepo(ctx context.Context, source config.Repo) error {
	c := w.Clone(source)
	switch {
	case !c.Exists():
		return w.ensureClone(ctx, source)
	case w.Options.Offline:
		return fmt.Errorf("--offline forbids updating %s", c)
	case source.Destination != "":
		return fmt.Errorf("%s may be Spack's clone or yours, so rcache leaves it alone; update it with git", c.Dir)
	}
	return c.Update(ctx)
}

func (w *Workspace) addedReposFile() string { return filepath.Join(w.Home.Config, "repos.json") }

func (w *Workspace) addedRepos() (added []config.Repo, err error) {
	content, err := os.ReadFile(w.addedReposFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &added)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete the file and add the repositories again", w.addedReposFile(), err)
	}
	return added, nil
}

func (w *Workspace) saveRepos(added []config.Repo) error {
	content, err := json.MarshalIndent(added, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(w.Home.Config, 0o755); err != nil {
		return err
	}
	return disk.Replace(w.addedReposFile(), append(content, '\n'), 0o600, nil) // a git URL may hold a password
}
