package fetch

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"iter"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Limits of a search, which must not turn into a crawl of a whole site.
const (
	maxPages     = 200
	maxPageBytes = 16 << 20
)

var linkPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\bhref\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))`)
})

// search reads the pages of src.Search, and returns the links that they have to
// an archive named like one of the source's URLs. It stops at the first page with any.
func (f *Fetcher) search(ctx context.Context, src Source) []string {
	isOther := func(link string) bool {
		isNamedAlike := func(candidate string) bool { return AreNamedAlike(candidate, link) }
		return slices.Contains(src.URLs, link) || !slices.ContainsFunc(src.URLs, isNamedAlike)
	}
	for archives := range f.archivesOn(ctx, *src.Search) {
		if found := slices.DeleteFunc(archives, isOther); len(found) > 0 {
			return found
		}
	}
	return nil
}

// Archives returns the links to archives on the pages of src.Search, and on those that list the files beside the
// source's. It fails only if it can read none of them.
func (f *Fetcher) Archives(ctx context.Context, src Source) ([]string, error) {
	if f.opts.Offline {
		return nil, fmt.Errorf("the pages of upstream: %w", ErrOffline)
	}
	var search Search
	if src.Search != nil {
		search = Search{Pages: slices.Clone(src.Search.Pages), Depth: src.Search.Depth}
	}
	for _, page := range pagesBeside(src.URL()) {
		if !slices.Contains(search.Pages, page) {
			search.Pages = append(search.Pages, page)
		}
	}
	var all []string
	var failures []error
	isRead := false
	for archives, err := range f.archivesOn(ctx, search) {
		all = append(all, archives...)
		failures = append(failures, err)
		isRead = isRead || err == nil
	}
	if !isRead {
		return nil, errors.Join(failures...)
	}
	return all, ctx.Err()
}

// pagesBeside returns the folder of a file, or the pages on which a forge lists a project's archives.
func pagesBeside(address string) []string {
	if project, _, isGitLab := strings.Cut(address, "/-/archive/"); isGitLab {
		return []string{project + "/-/tags"}
	}
	if rest, isGitHub := strings.CutPrefix(address, "https://github.com/"); isGitHub {
		parts := strings.SplitN(rest, "/", 3)
		project := "https://github.com/" + path.Join(parts[:min(len(parts), 2)]...)
		return []string{project + "/releases", project + "/tags"}
	}
	stem, _, _ := SplitURL(address)
	return []string{stem[:strings.LastIndex(stem, "/")+1]}
}

// archivesOn yields, page by page, the links to archives, or why the page cannot be read.
func (f *Fetcher) archivesOn(ctx context.Context, search Search) iter.Seq2[[]string, error] {
	type page struct {
		url   string
		depth int
	}
	return func(yield func([]string, error) bool) {
		var queue []page
		for _, start := range search.Pages {
			queue = append(queue, page{start, 0})
		}
		for i := 0; i < min(len(queue), maxPages); i++ {
			var archives []string
			current := queue[i]
			links, err := f.linksOn(ctx, current.url)
			if err != nil {
				err = fmt.Errorf("%s: %w", Redact(current.url), err)
			}
			for _, link := range links {
				below, inside := strings.CutPrefix(link, strings.TrimSuffix(current.url, "/")+"/")
				isSubfolder := inside && strings.HasSuffix(below, "/") && !strings.Contains(below, "?")
				if ArchiveSuffix(link) != "" {
					archives = append(archives, link)
				} else if isSubfolder && current.depth < search.Depth {
					queue = append(queue, page{link, current.depth + 1})
				}
			}
			if !yield(archives, err) {
				return
			}
		}
	}
}

// AreNamedAlike reports whether two URLs name one release, perhaps in other folders or kinds of archive.
func AreNamedAlike(a, b string) bool { return archiveStem(a) == archiveStem(b) }

// archiveStem returns a file's name without the differences that indexes make
// in it: PyPI, for one, changes case and separators between releases.
func archiveStem(address string) string {
	stem, _, _ := SplitURL(address)
	return strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(path.Base(stem)))
}

// linksOn returns the distinct links of a web page.
func (f *Fetcher) linksOn(ctx context.Context, address string) ([]string, error) {
	u, err := parseURL(address)
	if err != nil || !isWeb(u) {
		return nil, errors.New("it is no web page")
	}
	release, err := f.hosts.acquire(ctx, u.Host)
	if err != nil {
		return nil, err
	}
	defer release()
	response, base, err := f.follow(ctx, u, credentials{}, 0)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	return linksIn(string(text), base), nil
}

// linksIn returns the web addresses that a page links to, sorted.
func linksIn(page string, base *url.URL) (links []string) {
	for _, match := range linkPattern().FindAllStringSubmatch(page, -1) {
		if link, err := base.Parse(html.UnescapeString(match[1] + match[2] + match[3])); err == nil && isWeb(link) {
			link.Fragment = ""
			links = append(links, link.String())
		}
	}
	slices.Sort(links)
	return slices.Compact(links)
}

func isWeb(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }
