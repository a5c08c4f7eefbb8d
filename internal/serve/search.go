package serve

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/spec"
)

const (
	mostPackages = 200
	mostVersions = 3 // beside a package's name
	longestQuery = 1000
)

// A packageMatch is a line of the search results.
type packageMatch struct {
	Name     string   `json:"name"`
	Entries  int      `json:"entries"`
	Versions []string `json:"versions"` // the highest
	More     bool     `json:"more"`     // there are further versions
}

type searchResult struct {
	Cache    bool           `json:"cache"`
	Mirror   bool           `json:"mirror"`
	Packages int            `json:"packages"`
	Entries  int            `json:"entries"`
	Listed   time.Time      `json:"listed,omitzero"`
	Found    int            `json:"found"`
	Matches  []packageMatch `json:"matches"`
}

// parseQuery reads a spec whose name may be any part of a name.
func parseQuery(r *http.Request) (*spec.Spec, error) {
	text := strings.TrimSpace(strings.TrimRight(r.FormValue("q"), " @+~%^/")) // the rest is still being typed
	if len(text) > longestQuery {
		return nil, badRequest{errors.New("the search is too long")}
	}
	nameEnd := strings.IndexAny(text+" ", " @+~%^/=")
	if strings.HasPrefix(text[nameEnd:], "=") { // a variant, not a name
		nameEnd = 0
	}
	want, err := spec.Parse(text[nameEnd:])
	if err != nil {
		return nil, badRequest{err}
	}
	if want.Name != "" {
		return nil, badRequest{errors.New("search for one name at a time")}
	}
	want.Name = strings.ToLower(text[:nameEnd])
	return want, nil
}

// inListing reports whether an entry matches in all that a listing shows but the name.
func inListing(want *spec.Spec, l buildcache.Listed) bool {
	return strings.HasPrefix(l.Hash, want.Hash) && want.Versions.Contains(l.Version)
}

func (s *Server) servePackages(w http.ResponseWriter, r *http.Request) error {
	want, err := parseQuery(r)
	if err != nil {
		return err
	}
	result := searchResult{Cache: s.binaries != nil, Mirror: s.sources != nil, Matches: []packageMatch{}}
	if s.binaries == nil {
		return writeJSON(w, result)
	}
	l, err := s.binaries.catalog.recent(r.Context())
	if err != nil {
		return err
	}
	result.Packages, result.Entries, result.Listed = len(l.packages), len(l.entries), l.time
	matches := func(l buildcache.Listed) bool { return inListing(want, l) }
	var found [][]buildcache.Listed
	for _, entries := range l.packages {
		if strings.Contains(strings.ToLower(entries[0].Name), want.Name) && slices.ContainsFunc(entries, matches) {
			found = append(found, entries)
		}
	}
	// Names that start with the text come first, and the name itself is the first of those.
	slices.SortStableFunc(found, func(a, b []buildcache.Listed) int {
		place := func(name string) int { return min(strings.Index(strings.ToLower(name), want.Name), 1) }
		return cmp.Compare(place(a[0].Name), place(b[0].Name))
	})
	result.Found = len(found)
	for _, entries := range found[:min(len(found), mostPackages)] {
		result.Matches = append(result.Matches, summarize(entries, matches))
	}
	return writeJSON(w, result)
}

func summarize(entries []buildcache.Listed, matches func(buildcache.Listed) bool) packageMatch {
	m := packageMatch{Name: entries[0].Name}
	for _, l := range slices.Backward(entries) {
		if !matches(l) {
			continue
		}
		m.Entries++
		if version := l.Version.String(); !m.More && !slices.Contains(m.Versions, version) {
			if m.More = len(m.Versions) == mostVersions; !m.More {
				m.Versions = append(m.Versions, version)
			}
		}
	}
	return m
}

func writeJSON[T any](w http.ResponseWriter, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // only a client that has gone fails it
	}
	return err
}
