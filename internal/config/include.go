package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/fetch"
)

const maxIncludeDepth = 100

// layer lays a scope over low. What the scope includes goes between them, the first include highest.
func (r *reader) layer(low, scope *value, depth int) *value {
	if i := scope.index("include"); i >= 0 && scope.entries[i].mode == ":" {
		low = defaults()
	}
	for _, include := range slices.Backward(r.list(scope.get("include"))) {
		if depth == maxIncludeDepth {
			r.fail(include, "includes are nested more than %d deep: does a file include itself?", maxIncludeDepth)
		}
		if r.err != nil {
			break
		}
		for _, path := range slices.Backward(r.includedPaths(include)) {
			low = r.layer(low, r.included(include, path), depth+1)
		}
	}
	return merge(low, scope, "")
}

// includedPaths returns the files and folders of an include, which it fetches if they are remote.
func (r *reader) includedPaths(include *value) []string {
	where := include
	if include.is(mapping) {
		// Spack's own include.yaml names the standard scopes, which are read in any case.
		if slices.Contains([]string{"system", "site", "user"}, r.text(include.get("name"))) &&
			strings.HasSuffix(include.pos.File, "/etc/spack/include.yaml") || !r.holds(include.get("when")) {
			return nil
		}
		if include.get("git") != nil {
			return r.includedFromGit(include)
		}
		where = r.need(include, "path")
	}
	path := cmp.Or(os.Getenv(r.text(include.get("path_override_env_var"))), r.path(where))
	if !strings.Contains(path, "://") {
		return []string{path}
	}
	// As in Spack, the page of a file stands for the file.
	if strings.Contains(path, "github") || strings.Contains(path, "gitlab") {
		path = strings.Replace(path, "/blob/", "/raw/", 1)
	}
	digest := r.text(include.get("sha256"))
	if digest == "" {
		r.fail(include, "an include from a URL needs a sha256 beside its path")
	}
	src := fetch.Source{Kind: fetch.Download, URLs: []string{path}, Digest: digest, NoExpand: true}
	return []string{r.fetch(include, src)}
}

func (r *reader) includedFromGit(include *value) []string {
	url, _ := r.expand(r.text(include.get("git")))
	src := fetch.Source{
		Kind: fetch.Git, URLs: []string{url},
		Commit: r.text(include.get("commit")), Tag: r.text(include.get("tag")), Branch: r.text(include.get("branch")),
	}
	if src.Commit+src.Tag+src.Branch == "" {
		r.fail(include, "an include from git needs a commit, a tag or a branch")
	}
	paths := r.texts(r.need(include, "paths"))
	checkout := r.fetch(include, src)
	for i, path := range paths {
		paths[i] = filepath.Join(checkout, path)
	}
	return paths
}

func (r *reader) fetch(include *value, src fetch.Source) string {
	if r.err != nil {
		return ""
	}
	id := cmp.Or(src.Digest, src.Commit)
	revision := cmp.Or(id[:min(len(id), 7)], src.Tag, src.Branch)
	src.Name = fetch.ReadableName("_include", fetch.Redact(src.FileName()), revision)
	path, err := r.options.Fetch(src)
	if err != nil {
		r.fail(include, "%w", err)
	}
	r.fetched = append(r.fetched, src)
	return path
}

func (r *reader) included(include *value, path string) *value {
	info, err := os.Stat(path)
	switch {
	case err != nil && r.boolean(include.get("optional"), false):
	case err != nil:
		r.fail(include, "cannot include %q: %w", path, errors.Unwrap(err))
	case info.IsDir():
		return r.folder(path)
	default:
		file := r.file(path)
		return r.singleFile(cmp.Or(file.get("spack"), file), "specs")
	}
	return nil
}
