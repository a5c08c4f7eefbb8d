// Package urlversion finds the version in a download URL and puts another in
// its place, with the results that Spack gives, since recipes count on them.
package urlversion

import (
	"regexp"
	"strings"
	"sync"

	"rcache/fetch"
)

// A Template is a URL cut at each place where its version stands.
type Template struct {
	// Version is the version that the URL had, or "" if it shows none.
	Version string
	pieces  []string
}

// Parse finds the version in a URL. If the URL also shows a package name,
// every occurrence of that text counts as the version; otherwise only one does.
// Unlike Spack, it never takes the server's address for a version.
func Parse(url string) Template {
	u, server := split(url), serverOf(url)
	start, end := u.locate()
	if start == end || start < len(server) {
		return Template{pieces: []string{url}}
	}
	version := url[start:end]
	if !u.showsName(version) {
		return Template{version, []string{url[:start], url[end:]}}
	}
	pieces := strings.Split(url[len(server):], version)
	pieces[0] = server + pieces[0]
	return Template{version, pieces}
}

// serverOf returns the scheme, login, host and port that a URL starts with.
func serverOf(url string) string {
	_, rest, _ := strings.Cut(url, "://")
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		return url[:len(url)-len(rest)+i]
	} else if rest != "" {
		return url
	}
	return ""
}

// With returns the URL for another version.
func (t Template) With(version string) string {
	return strings.Join(t.pieces, version)
}

// parts are the sections of a URL: path, which ends in file, then the archive
// suffix, then tail (a query or the like), which starts at tailAt.
type parts struct {
	path, file, tail string
	tailAt           int
}

func split(url string) parts {
	path, _, tail := fetch.SplitURL(url)
	return parts{path, path[strings.LastIndexByte(path, '/')+1:], tail, len(url) - len(tail)}
}

// locate returns the offsets of the version: in the file name if it is there,
// else in a query, else in a folder.
func (u parts) locate() (start, end int) {
	fileAt := len(u.path) - len(u.file)
	stem := trimWords(u.file, noiseAfterVersion())
	stem = trimWheelTags(stem)
	for _, s := range shapes {
		if at, ok := s.match(stem); ok {
			return fileAt + at, fileAt + len(stem)
		}
	}
	p := patterns()
	for _, try := range []struct {
		pattern *regexp.Regexp
		text    string
		at      int
	}{
		{p.bazaar, stem, fileAt},
		{p.refQuery, u.tail, u.tailAt},
		{p.fileQuery, stem, fileAt},
		{p.githubRelease, u.path, 0},
		{p.gitlabRelease, u.path, 0},
		{p.folder, u.path, 0},
	} {
		if m := try.pattern.FindStringSubmatchIndex(try.text); m != nil {
			return try.at + m[2], try.at + m[3]
		}
	}
	return 0, 0
}

// showsName reports whether the URL names the software apart from its version.
func (u parts) showsName(version string) bool {
	name := u.file
	if at := indexVersion(name, version); at >= 0 {
		name = trimVersionLead(name[:at])
	}
	name = trimWords(name, noiseAfterName())
	if name != "" && span(name, letter|digit|plus|dot|dash|underscore) == len(name) {
		return true
	}
	p := patterns()
	return p.namedQuery.MatchString(name) || p.packageQuery.MatchString(u.tail) || onForge(u.path)
}

// indexVersion finds a version in a file name, where any character may stand for a dot.
func indexVersion(name, version string) int {
next:
	for at := range len(name) - len(version) + 1 {
		for i := range len(version) {
			if version[i] != '.' && version[i] != name[at+i] {
				continue next
			}
		}
		return at
	}
	return -1
}

// trimVersionLead removes what joins a name to its version, such as "-v".
func trimVersionLead(name string) string {
	if n := len(name); n >= 2 && strings.IndexByte("rvV", name[n-1]) >= 0 && classOf(name[n-2])&separator != 0 {
		return trimSeparator(name[:n-2])
	}
	if short := trimSeparator(name); short != name {
		return trimSeparator(short)
	}
	return strings.TrimSuffix(name, "V")
}

func onForge(path string) bool {
	return patterns().forge.MatchString(path) || strings.HasSuffix(path, "/download.php")
}

type patternSet struct {
	bazaar, refQuery, fileQuery, githubRelease, gitlabRelease, folder *regexp.Regexp
	namedQuery, packageQuery, forge                                   *regexp.Regexp
}

var patterns = sync.OnceValue(func() patternSet {
	const version = `(\d[\w.-]*)`
	const tag = `[[:alpha:]+._-]*` + version
	return patternSet{
		bazaar:        regexp.MustCompile(`bzr` + version + `$`),
		refQuery:      regexp.MustCompile(`[?&](?:ref|sha|version)=[[:alnum:]+-]*[_-]?v?` + version + `$`),
		fileQuery:     regexp.MustCompile(`[?&](?:f|filename|get)=[[:alnum:]+-]+[_-]v?(\d[[:alnum:].]*)`),
		githubRelease: regexp.MustCompile(`github\.com(?:/[^/]+){2}/releases/download/` + tag + `/`),
		gitlabRelease: regexp.MustCompile(`gitlab\.com/[^/]+/.+/-/releases/` + tag + `/downloads/`),
		folder:        regexp.MustCompile(version + `/[^/]+$`),
		namedQuery:    regexp.MustCompile(`\?(?:f|filename)=[[:alnum:]+-]+$|\?package=[[:alnum:]+-]`),
		packageQuery:  regexp.MustCompile(`\?package=[[:alnum:]]`),
		forge: regexp.MustCompile(`(?:github\.com|bitbucket\.org|gitlab[^/]+)/[^/]+/[^/]` +
			`|pypi\.(?:io|python\.org)/packages/source/[[:alnum:]]/[^/]`),
	}
})
