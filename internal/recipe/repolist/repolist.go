// Package repolist says where recipes come from, and keeps the clones and the list of `rcache repo add`.
package repolist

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
	"rcache/internal/progress"
	"rcache/internal/recipe/repo"
)

const (
	// publicRelease is the tag of the public repository that is used until another is asked for.
	publicRelease = "v2025.11.0"
	publicName    = "builtin"
)

// A List is the repositories of one command.
type List struct {
	Home       config.Home
	Given      []string      // the folders of --repo
	Configured []config.Repo // those of repos.yaml
	Offline    bool
	Progress   *progress.Reporter
}

// Public returns the repository of Spack's own recipes.
func Public() config.Repo { return config.Repo{Name: publicName, Git: config.PublicRepo} }

// Named lists the repositories that the user has named, the first winning: --repo, "repo add", then repos.yaml.
func (l List) Named() ([]config.Repo, error) {
	var given []config.Repo
	for _, dir := range l.Given {
		given = append(given, config.Repo{Path: dir})
	}
	added, err := l.added()
	return slices.Concat(given, added, l.Configured), err
}

// All is Named, or the public repository if none is.
func (l List) All() ([]config.Repo, error) {
	repos, err := l.Named()
	if len(repos) == 0 {
		return []config.Repo{Public()}, err
	}
	return repos, err
}

// Dirs returns the folders of all repositories, and clones those that are not here yet.
func (l List) Dirs(ctx context.Context) ([]string, error) {
	repos, err := l.All()
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, r := range repos {
		if err := l.ensureClone(ctx, r); err != nil {
			return nil, err
		}
		dirs = append(dirs, l.DirsOf(r)...)
	}
	return dirs, nil
}

// Clone returns the checkout that a repository with a git URL stands for.
func (l List) Clone(r config.Repo) repo.Clone {
	c := repo.Clone{URL: r.Git, Ref: cmp.Or(r.Commit, r.Tag, r.Branch), Dir: r.Destination}
	if c.URL == config.PublicRepo {
		c.URL = cmp.Or(os.Getenv("RCACHE_PUBLIC_REPO"), c.URL)
		c.Ref = cmp.Or(c.Ref, publicRelease)
	}
	if c.Dir == "" {
		key := sha256.Sum256([]byte(c.String()))
		c.Dir = filepath.Join(l.Home.Repos, fmt.Sprintf("%s-%x", filepath.Base(r.Name), key[:4]))
	}
	return c
}

// IsAtHand reports whether a repository can be read without cloning it.
func (l List) IsAtHand(r config.Repo) bool { return r.Git == "" || l.Clone(r).Exists() }

// DirsOf returns the folders of one repository, for repo.Read.
func (l List) DirsOf(r config.Repo) []string {
	if r.Git == "" {
		return []string{r.Path}
	}
	top := l.Clone(r).Dir
	if len(r.Paths) == 0 {
		return []string{top}
	}
	dirs := make([]string, len(r.Paths))
	for i, below := range r.Paths {
		dirs[i] = filepath.Join(top, below)
	}
	return dirs
}

func (l List) ensureClone(ctx context.Context, r config.Repo) error {
	if l.IsAtHand(r) {
		return nil
	}
	c := l.Clone(r)
	if l.Offline {
		return fmt.Errorf("the recipes of %s are not here, and --offline forbids cloning them; "+
			"name a folder of recipes with --repo", c)
	}
	l.Progress.Notef("cloning recipes from %s", c)
	if err := c.Create(ctx); err != nil {
		return fmt.Errorf("%w\nTo use a folder of recipes instead, name it with --repo", err)
	}
	return nil
}

// A State describes a repository as it is on disk.
type State struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	API       string `json:"api,omitempty"`
	Recipes   int    `json:"recipes"`
	Dir       string `json:"dir"`
	Origin    string `json:"origin,omitempty"`
	Problem   string `json:"problem,omitempty"`
}

// States describes the repositories in order of precedence, broken ones too. It clones nothing.
func (l List) States() ([]State, error) {
	repos, err := l.All()
	var states []State
	for _, r := range repos {
		for _, dir := range l.DirsOf(r) {
			states = append(states, l.statesIn(r, dir)...)
		}
	}
	return states, err
}

func (l List) statesIn(r config.Repo, dir string) []State {
	state := State{Name: r.Name, Dir: dir}
	if r.Git != "" {
		state.Origin = l.Clone(r).String()
	}
	found, err := repo.Read(dir)
	if !l.IsAtHand(r) {
		err = errors.New("not cloned yet")
	}
	var states []State
	if err != nil {
		state.Problem = err.Error()
		states = append(states, state)
	}
	for _, one := range found {
		state.Name = cmp.Or(r.Name, one.Namespace)
		state.Namespace = one.Namespace
		state.API = one.API
		state.Recipes = len(one.Names())
		state.Dir = one.Dir
		states = append(states, state)
	}
	return states
}

// Add remembers a repository for later commands, once it proves to hold recipes.
// It goes before those added earlier, but the public one goes last.
func (l List) Add(ctx context.Context, r config.Repo) (config.Repo, error) {
	added, err := l.added()
	if err != nil {
		return r, err
	}
	if r.Git != "" {
		r.Name = cmp.Or(r.Name, strings.TrimSuffix(path.Base(r.Git), ".git"))
	}
	if err := l.ensureClone(ctx, r); err != nil {
		return r, err
	}
	found, err := repo.Read(l.DirsOf(r)[0])
	if err != nil {
		return r, err
	}
	if r.Git == "" && len(found) > 0 {
		r.Name = cmp.Or(r.Name, found[0].Namespace)
	}
	if len(added)+len(l.Configured) == 0 && r.Git != config.PublicRepo {
		l.Progress.Notef("the public repository is no longer implied; " +
			"'rcache repo add --public' puts it below this one")
	}
	i := slices.IndexFunc(added, func(old config.Repo) bool { return old.Name == r.Name })
	switch {
	case i >= 0 && (added[i].Git != r.Git || added[i].Path != r.Path):
		return r, fmt.Errorf("another repository is called %s; choose a name with --name, or remove that one", r.Name)
	case i >= 0:
		added[i] = r
	case r.Git == config.PublicRepo:
		added = append(added, r)
	default:
		added = slices.Insert(added, 0, r)
	}
	return r, l.save(added)
}

// Remove forgets a repository that Add remembered. Its files stay.
func (l List) Remove(name string) error {
	added, err := l.added()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(added, func(r config.Repo) bool { return r.Name == name })
	if i < 0 {
		return fmt.Errorf("no repository called %s was added; see 'rcache repo list'", name)
	}
	return l.save(slices.Delete(added, i, i+1))
}

// Update brings the clones with some names, or all, up to date with their refs. One failure does not stop the others.
func (l List) Update(ctx context.Context, names []string) error {
	repos, err := l.All()
	if err != nil {
		return err
	}
	clones := slices.DeleteFunc(repos, func(r config.Repo) bool {
		return r.Git == "" || len(names) > 0 && !slices.Contains(names, r.Name)
	})
	for _, name := range names {
		if !slices.ContainsFunc(clones, func(r config.Repo) bool { return r.Name == name }) {
			return fmt.Errorf("no git repository is called %s; see 'rcache repo list'", name)
		}
	}
	var errs []error
	for _, r := range clones {
		if err := l.update(ctx, r); err != nil {
			errs = append(errs, err)
			continue
		}
		l.Progress.Printf("%s is up to date with %s", r.Name, l.Clone(r))
	}
	return errors.Join(errs...)
}

func (l List) update(ctx context.Context, r config.Repo) error {
	c := l.Clone(r)
	switch {
	case !c.Exists():
		return l.ensureClone(ctx, r)
	case l.Offline:
		return fmt.Errorf("--offline forbids updating %s", c)
	case r.Destination != "":
		return fmt.Errorf("%s may be Spack's clone or yours, so rcache leaves it alone; update it with git", c.Dir)
	}
	return c.Update(ctx)
}

func (l List) addedFile() string { return filepath.Join(l.Home.Config, "repos.json") }

func (l List) added() ([]config.Repo, error) {
	content, err := os.ReadFile(l.addedFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var added []config.Repo
	if err == nil {
		err = json.Unmarshal(content, &added)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete the file and add the repositories again", l.addedFile(), err)
	}
	return added, nil
}

func (l List) save(added []config.Repo) error {
	content, err := json.MarshalIndent(added, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.Home.Config, 0o755); err != nil {
		return err
	}
	return disk.Replace(l.addedFile(), append(content, '\n'), 0o600, nil) // a git URL may hold a password
}
