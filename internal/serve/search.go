package serve

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/spec"
)

const (
	mostPackages = 200
	mostVersions = 3 // beside a package's name
	longestQuery = 1000
	// A search by name alone reads no more entries than this, to leave the withdrawn ones out of its counts.
	mostReadsByName = 3 * pageSize
)

// A packageMatch is a line of the search results.
type packageMatch struct {
	Name     string   `json:"name"`
	Entries  int      `json:"entries"`  // that match and are not withdrawn
	Unread   bool     `json:"unread"`   // they were too many to read, so Entries is an upper bound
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
	// IsHash says that no name matches the text, and that it is the start of a hash.
	IsHash bool `json:"is_hash"`
}

// parseQuery reads a spec whose name may be any part of a name.
func parseQuery(r *http.Request) (*spec.Spec, error) {
	text := strings.TrimSpace(r.FormValue("q"))
	if len(text) > longestQuery {
		return nil, badRequest{errors.New("the search is too long")}
	}
	want, err := parseSearch(text)
	if err == nil {
		return want, nil
	}
	// The rest may still be being typed.
	if want, err := parseSearch(strings.TrimRight(text, " @+~%^/")); err == nil {
		return want, nil
	}
	if _, asTyped := spec.Parse(text); asTyped != nil {
		err = asTyped // it quotes the name too
	}
	return nil, badRequest{err}
}

func parseSearch(text string) (*spec.Spec, error) {
	nameEnd := strings.IndexAny(text+" ", " @+~%^/=")
	if strings.HasPrefix(text[nameEnd:], "=") { // a variant, not a name
		nameEnd = 0
	}
	want, err := spec.Parse(text[nameEnd:])
	if err != nil {
		return nil, err
	}
	if want.Name != "" {
		return nil, errors.New("search for one name at a time")
	}
	want.Name = strings.ToLower(text[:nameEnd])
	return want, nil
}

// inListing returns the entries that match in all that a listing shows but the name.
func inListing(want *spec.Spec, entries []buildcache.Listed) []buildcache.Listed {
	return slices.DeleteFunc(slices.Clone(entries), func(l buildcache.Listed) bool {
		return !strings.HasPrefix(l.Hash, want.Hash) || !want.Versions.Contains(l.Version)
	})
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
	found := s.binaries.summarizeAll(r.Context(), l.candidates(want), want)
	// A folder that has been moved looks like one with nothing in it.
	if len(found) == 0 && s.options.UpstreamCache == nil {
		if err := checkReadable(r.Context(), s.binaries.local, buildcache.Landmark); err != nil {
			return err
		}
	}
	result.Packages = len(l.packages)
	result.Entries = len(l.entries)
	result.Listed = l.time
	result.Found = len(found)
	result.Matches = append(result.Matches, found[:min(len(found), mostPackages)]...)
	startsHash := func(l buildcache.Listed) bool { return strings.HasPrefix(l.Hash, want.Name) }
	result.IsHash = len(found) == 0 && want.Name != "" && slices.ContainsFunc(l.entries, startsHash)
	return writeJSON(w, result)
}

// candidates returns, for each package, the entries that may match as far as a listing tells.
func (l *listing) candidates(want *spec.Spec) (found [][]buildcache.Listed) {
	for _, entries := range l.packages {
		if !strings.Contains(strings.ToLower(entries[0].Name), want.Name) {
			continue
		}
		if entries = inListing(want, entries); len(entries) > 0 {
			found = append(found, entries)
		}
	}
	// Names that start with the text come first, and the name itself is the first of those.
	slices.SortStableFunc(found, func(a, b []buildcache.Listed) int {
		place := func(name string) int { return min(strings.Index(strings.ToLower(name), want.Name), 1) }
		return cmp.Compare(place(a[0].Name), place(b[0].Name))
	})
	return found
}

// summarizeAll reads the entries of the first packages, and leaves out those of which none matches.
func (b *binaries) summarizeAll(ctx context.Context, packages [][]buildcache.Listed, want *spec.Spec) []packageMatch {
	budget := mostReads
	if want.IsRefOnly() {
		budget = mostReadsByName
	}
	var toRead []buildcache.Listed
	for _, entries := range packages {
		if len(toRead)+len(entries) <= budget {
			toRead = append(toRead, entries...)
		}
	}
	read, _ := parallel.Attempt(pageSize, toRead, func(l buildcache.Listed) (standing, error) {
		return b.standingOf(ctx, l.Ref, want), nil
	})
	standings := map[string]standing{}
	for i, l := range toRead {
		standings[l.Hash] = read[i]
	}
	var found []packageMatch
	for _, entries := range packages {
		isOther := func(l buildcache.Listed) bool { return standings[l.Hash] == absent }
		if entries = slices.DeleteFunc(entries, isOther); len(entries) > 0 {
			found = append(found, summarize(entries, standings))
		}
	}
	return found
}

func summarize(entries []buildcache.Listed, standings map[string]standing) packageMatch {
	m := packageMatch{Name: entries[0].Name, Versions: []string{}}
	for _, l := range slices.Backward(entries) {
		if standings[l.Hash] == withdrawn {
			continue
		}
		m.Entries++
		m.Unread = standings[l.Hash] == ""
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
