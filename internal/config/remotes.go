package config

import (
	"cmp"
	"os"

	"rcache/internal/recipe"
)

// A Repo is an item of repos.yaml: a folder, or a git repository to clone.
type Repo struct {
	Name string // "" in the list form of Spack 0.x
	Path string // the folder with repo.yaml, or "" if Git is set

	Git                 string
	Branch, Tag, Commit string
	Destination         string   // where the clone is kept, or "" for the default
	Paths               []string // repositories within the clone, or none to use its index
}

func (r *reader) repos(section *value) []Repo {
	if section.is(sequence) {
		return each(section.items, func(v *value) Repo { return Repo{Path: r.path(v)} })
	}
	var repos []Repo
	for _, e := range r.entries(section) {
		v := e.value
		if v.is(scalar) {
			repos = append(repos, Repo{Name: e.key, Path: r.path(v)})
		} else if r.expect(v, mapping) {
			repos = append(repos, r.clone(e.key, v))
		}
	}
	return repos
}

// PublicRepo is the git URL of the repository that Spack calls builtin.
const PublicRepo = "https://github.com/spack/spack-packages.git"

func (r *reader) clone(name string, v *value) Repo {
	r.only(v, "git", "branch", "tag", "commit", "destination", "paths")
	git := PublicRepo // a scope may move or pin Spack's default without naming it again
	if name != "builtin" || v.get("git") != nil {
		git, _ = r.expand(r.text(r.need(v, "git")))
	}
	return Repo{
		Name: name, Git: git,
		Branch: r.text(v.get("branch")), Tag: r.text(v.get("tag")), Commit: r.text(v.get("commit")),
		Destination: r.path(v.get("destination")), Paths: r.texts(v.get("paths")),
	}
}

// A Mirror is an item of mirrors.yaml.
type Mirror struct {
	Name        string
	Fetch, Push Connection
	Source      bool // false if it holds only binaries
	Binary      bool // false if it holds only sources
	Unsigned    bool // its binaries need no signature
	At          recipe.Pos
}

// A Connection says how to reach a mirror.
type Connection struct {
	URL      string // or an absolute path
	Endpoint string // of S3
	Profile  string // of AWS
	// The credentials, taken from the environment variables that the mirror names.
	AccessID, AccessSecret, AccessToken string
}

func connectionKeys(more ...string) []string {
	return append(more, "url", "endpoint_url", "profile", "access_pair", "access_token", "access_token_variable")
}

func (r *reader) mirrors(section *value) []Mirror {
	var mirrors []Mirror
	for _, e := range r.entries(section) {
		v := e.value
		if v == nil {
			continue
		}
		if v.is(mapping) {
			r.only(v, connectionKeys("fetch", "push", "source", "binary", "signed", "autopush")...)
		}
		shared := r.connection(Connection{}, v)
		m := Mirror{
			Name: e.key, Fetch: r.direction(shared, v.get("fetch")), Push: r.direction(shared, v.get("push")),
			Source: r.boolean(v.get("source"), true), Binary: r.boolean(v.get("binary"), true),
			Unsigned: !r.boolean(v.get("signed"), true), At: v.pos,
		}
		m.Fetch.URL, m.Push.URL = cmp.Or(m.Fetch.URL, m.Push.URL), cmp.Or(m.Push.URL, m.Fetch.URL)
		if m.Fetch.URL == "" {
			r.fail(v, "mirror %s has no url", e.key)
		}
		mirrors = append(mirrors, m)
	}
	return mirrors
}

func (r *reader) direction(shared Connection, v *value) Connection {
	if v.is(mapping) {
		r.only(v, connectionKeys()...)
	}
	return r.connection(shared, v)
}

// connection lays a URL, or a mapping with connection keys, over c.
func (r *reader) connection(c Connection, v *value) Connection {
	if v.is(scalar) {
		c.URL = r.location(v)
		return c
	}
	pair := v.get("access_pair")
	fromEnvironment := func(name *value) string { return os.Getenv(r.text(name)) }
	id := cmp.Or(r.text(pair.get("id")), fromEnvironment(pair.get("id_variable")))
	secret := fromEnvironment(pair.get("secret_variable"))
	token := cmp.Or(fromEnvironment(v.get("access_token_variable")), r.text(v.get("access_token")))
	if pair.is(sequence) && len(pair.items) == 2 { // as Spack 0.x wrote it
		id, secret = r.text(pair.items[0]), r.text(pair.items[1])
	}
	return Connection{
		URL:          cmp.Or(r.location(v.get("url")), c.URL),
		Endpoint:     cmp.Or(r.text(v.get("endpoint_url")), c.Endpoint),
		Profile:      cmp.Or(r.text(v.get("profile")), c.Profile),
		AccessID:     cmp.Or(id, c.AccessID),
		AccessSecret: cmp.Or(secret, c.AccessSecret),
		AccessToken:  cmp.Or(token, c.AccessToken),
	}
}
