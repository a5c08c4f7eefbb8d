package fetch

import (
	"context"
	"html"
	"io"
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
	var names []string
	for _, candidate := range src.URLs {
		names = append(names, archiveStem(candidate))
	}
	type page struct {
		url   string
		depth int
	}
	var queue []page
	for _, start := range src.Search.Pages {
		queue = append(queue, page{start, 0})
	}
	for i := 0; i < min(len(queue), maxPages); i++ {
		var found []string
		current := queue[i]
		for _, link := range f.linksOn(ctx, current.url) {
			below, inside := strings.CutPrefix(link, strings.TrimSuffix(current.url, "/")+"/")
			isSubfolder := inside && strings.HasSuffix(below, "/") && !strings.Contains(below, "?")
			switch {
			case slices.Contains(src.URLs, link):
			case ArchiveSuffix(link) != "":
				if slices.Contains(names, archiveStem(link)) {
					found = append(found, link)
				}
			case isSubfolder && current.depth < src.Search.Depth:
				queue = append(queue, page{link, current.depth + 1})
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// archiveStem returns a file's name without the differences that indexes make
// in it: PyPI, for one, changes case and separators between releases.
func archiveStem(address string) string {
	stem, _, _ := SplitURL(address)
	return strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(path.Base(stem)))
}

// linksOn returns the distinct links of a web page. A page that cannot be read has none.
func (f *Fetcher) linksOn(ctx context.Context, address string) []string {
	u, err := parseURL(address)
	if err != nil || !isWeb(u) {
		return nil
	}
	release, err := f.hosts.acquire(ctx, u.Host)
	if err != nil {
		return nil
	}
	defer release()
	response, base, err := f.follow(ctx, u, credentials{}, 0)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	var links []string
	for _, match := range linkPattern().FindAllStringSubmatch(string(text), -1) {
		if link, err := base.Parse(html.UnescapeString(match[1] + match[2] + match[3])); err == nil && isWeb(link) {
			link.Fragment = ""
			links = append(links, link.String())
		}
	}
	slices.Sort(links)
	return slices.Compact(links)
}

func isWeb(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }
