// Package releases asks upstream which versions of a package it has, and what their digests are.
package releases

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/internal/recipe/urlversion"
	"rcache/spec"
)

// A Release is one version of a package.
type Release struct {
	Version spec.Version `json:"version"`
	// Declared says that the recipe has it, and New that it is later than all that the recipe has.
	Declared bool `json:"declared"`
	New      bool `json:"new"`
	// URL is where upstream has it, if that is known and is not where the recipe would look.
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256,omitempty"`

	link string // URL with its secrets
}

// Directive returns the line that declares the release in a recipe.
func (r Release) Directive() string {
	if r.URL != "" {
		return fmt.Sprintf("    version(%q, sha256=%q, url=%q)", r.Version, r.SHA256, r.URL)
	}
	return fmt.Sprintf("    version(%q, sha256=%q)", r.Version, r.SHA256)
}

// Of describes a version by the recipe alone.
func Of(r *recipe.Recipe, version spec.Version) Release {
	isSame := func(v recipe.Version) bool { return v.Version.Equal(version) }
	isLater := func(v recipe.Version) bool { return !v.Version.IsDevelop() && v.Version.Compare(version) >= 0 }
	declared := slices.ContainsFunc(r.Versions, isSame)
	return Release{Version: version, Declared: declared, New: !declared && !slices.ContainsFunc(r.Versions, isLater)}
}

// List returns the versions of a recipe and those on upstream's pages, the latest first.
// If no page can be read, it returns the former with the error.
func List(ctx context.Context, fetcher *fetch.Fetcher, r *recipe.Recipe) ([]Release, error) {
	var releases []Release
	for _, v := range r.Versions {
		releases = append(releases, Of(r, v.Version))
	}
	latestFirst := func(a, b Release) int { return b.Version.Compare(a.Version) }
	slices.SortFunc(releases, latestFirst)
	example, err := latestDownload(r, releases)
	if err != nil {
		return releases, err
	}
	links, err := fetcher.Archives(ctx, example)
	var found []Release
	for _, link := range links {
		if release, isOfPackage := releaseAt(r, link); isOfPackage {
			found = append(found, release)
		}
	}
	// Of several archives of one version, that which the recipe would fetch is the best.
	slices.SortStableFunc(found, func(a, b Release) int { return len(a.URL) - len(b.URL) })
	releases = append(releases, found...)
	slices.SortStableFunc(releases, latestFirst)
	return slices.CompactFunc(releases, func(a, b Release) bool { return a.Version.Equal(b.Version) }), err
}

func latestDownload(r *recipe.Recipe, declared []Release) (fetch.Source, error) {
	for _, release := range declared {
		if source, err := download(r, release.Version); err == nil {
			return source, nil
		}
	}
	return fetch.Source{}, fmt.Errorf("no version of %s is an archive with a URL, so there is no page to read", r.Name)
}

func download(r *recipe.Recipe, version spec.Version) (fetch.Source, error) {
	if !r.HasCode {
		return fetch.Source{}, fmt.Errorf("%s has no source", r.Name)
	}
	source, err := r.Source(version)
	if err == nil && source.Kind != fetch.Download {
		err = fmt.Errorf("%s@%s is a checkout of %s, which has no checksum", r.Name, version, source.Kind)
	}
	return source, err
}

// releaseAt takes a link for the package's if the recipe gives the version in it a file of that name.
func releaseAt(r *recipe.Recipe, link string) (Release, bool) {
	spelt := urlversion.Parse(link).Version
	dotted := strings.NewReplacer("_", ".", "-", ".").Replace(spelt)
	for _, text := range []string{spelt, dotted} {
		version, err := spec.ParseVersion(text)
		if err != nil {
			continue
		}
		source, err := download(r, version)
		isNamedAlike := func(url string) bool { return fetch.AreNamedAlike(url, link) }
		if err != nil || !slices.ContainsFunc(source.URLs, isNamedAlike) {
			continue
		}
		release := Of(r, version)
		if !slices.Contains(source.URLs, link) {
			release.link = link
			release.URL = fetch.RedactExceptSelectors(link)
		}
		return release, true
	}
	return Release{}, false
}

// Checksum downloads some releases, and returns those that it got. One that is not as the recipe says is an error.
func Checksum(ctx context.Context, fetcher *fetch.Fetcher, r *recipe.Recipe, wanted []Release) ([]Release, error) {
	const downloadsAtOnce = 4
	summed, errs := parallel.Attempt(downloadsAtOnce, wanted, func(release Release) (Release, error) {
		source, err := download(r, release.Version)
		if err != nil {
			return Release{}, err
		}
		if release.link != "" {
			source.URLs = append(source.URLs, release.link)
		}
		digest, origin, err := fetcher.Digest(ctx, source)
		if err != nil {
			return Release{}, err
		}
		release.SHA256 = digest.Hex()
		if origin == fetch.Redact(source.URL()) {
			release.URL = ""
		}
		return release, nil
	})
	return slices.DeleteFunc(summed, func(release Release) bool { return release.SHA256 == "" }), errors.Join(errs...)
}
