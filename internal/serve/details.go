package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/spec"
)

const (
	pageSize = 20
	// A search by variant reads entries, and no more than this for one request.
	mostReads = 25 * pageSize
	// Files are told from folders by an entry's table of members, which is read only up to this length.
	mostMembers = 2000
)

type entriesPage struct {
	Entries []*entryDetails `json:"entries"`
	Total   int             `json:"total"` // that match in version and hash
	Next    int             `json:"next"`  // how many of those have been read
}

type entryDetails struct {
	buildcache.Ref
	Problem   string `json:"problem,omitempty"` // why no more can be said
	Withdrawn string `json:"withdrawn,omitempty"`

	Derived buildcache.Derivation `json:"derived,omitempty"`
	Origin  *relative             `json:"origin,omitempty"` // the build that made the files of a derived entry

	Variants     []string    `json:"variants,omitempty"`
	Flags        string      `json:"flags,omitempty"`
	Patches      []string    `json:"patches,omitempty"`
	OS           string      `json:"os,omitempty"`
	Target       string      `json:"target,omitempty"`
	License      string      `json:"license,omitempty"`
	Revision     int         `json:"revision,omitempty"`
	Built        time.Time   `json:"built,omitzero"`
	Download     int64       `json:"download"`
	Size         int64       `json:"size"`
	Members      int         `json:"members"`         // files and folders
	Files        *int        `json:"files,omitempty"` // nil if they were not counted
	Trusted      bool        `json:"trusted"`         // by the server's policy
	Signers      []signer    `json:"signers,omitempty"`
	Dependencies []*relative `json:"dependencies,omitempty"`
}

type signer struct {
	Name    string `json:"name"`
	Trusted bool   `json:"trusted"`
}

// A relative is an entry that a card names.
type relative struct {
	buildcache.Ref
	Types    []string `json:"types,omitempty"`
	External bool     `json:"external,omitempty"`
	Standing standing `json:"standing,omitempty"` // "" for an external
}

// serveEntries answers with one package's entries, the highest version and the latest push first.
func (s *Server) serveEntries(w http.ResponseWriter, r *http.Request) error {
	want, err := parseQuery(r)
	if err != nil {
		return err
	}
	if want.Name = r.FormValue("package"); s.binaries == nil {
		return cache.ErrNotFound
	}
	l, err := s.binaries.catalog.recent(r.Context())
	if err != nil {
		return err
	}
	var listed []buildcache.Listed
	isWanted := func(entries []buildcache.Listed) bool { return entries[0].Name == want.Name }
	if i := slices.IndexFunc(l.packages, isWanted); i >= 0 {
		listed = inListing(want, l.packages[i])
	}
	slices.SortStableFunc(listed, func(a, b buildcache.Listed) int {
		return cmp.Or(b.Version.Compare(a.Version), b.Time.Compare(a.Time))
	})
	from, _ := strconv.Atoi(r.FormValue("from"))
	page := entriesPage{Entries: []*entryDetails{}, Total: len(listed), Next: min(max(from, 0), len(listed))}
	for batch := range slices.Chunk(listed[page.Next:min(page.Next+mostReads, len(listed))], pageSize) {
		page.Entries = append(page.Entries, s.binaries.describeAll(r.Context(), batch, want)...)
		if page.Next += len(batch); len(page.Entries) >= pageSize {
			break
		}
	}
	s.binaries.lookUpRelatives(r.Context(), page.Entries)
	if err := r.Context().Err(); err != nil {
		return err
	}
	return writeJSON(w, page)
}

func (b *binaries) describeAll(ctx context.Context, listed []buildcache.Listed, want *spec.Spec) []*entryDetails {
	details, errs := parallel.Attempt(pageSize, listed, func(l buildcache.Listed) (*entryDetails, error) {
		return b.describe(ctx, l.Ref, want)
	})
	for i, err := range errs {
		if unclear, isUnclear := errors.AsType[badRequest](err); isUnclear {
			details[i] = &entryDetails{Ref: listed[i].Ref, Problem: unclear.Error()}
		} else if err != nil && !errors.Is(err, cache.ErrNotFound) && ctx.Err() == nil {
			b.warn(err)
			const problem = "This entry cannot be read. The server's messages say why."
			details[i] = &entryDetails{Ref: listed[i].Ref, Problem: problem}
		}
	}
	return slices.DeleteFunc(details, func(d *entryDetails) bool { return d == nil })
}

// describe fails with [cache.ErrNotFound] for an entry that does not satisfy want.
func (b *binaries) describe(ctx context.Context, ref buildcache.Ref, want *spec.Spec) (*entryDetails, error) {
	e, node, err := b.matching(ctx, ref, want)
	if err != nil {
		return nil, err
	}
	d := &entryDetails{
		Ref: ref, Withdrawn: e.Withdrawn, OS: e.OS, Target: e.Target, License: e.License,
		Revision: e.Revision, Built: e.Built,
		Download: e.Blobs[buildcache.ArchiveBlob].Size, Size: e.Size, Members: e.Files,
	}
	d.Trusted, d.Signers = b.signers(e)
	if e.Withdrawn != "" {
		return d, nil
	}
	if e.Derived != "" && e.Origin != nil {
		d.Derived = e.Derived
		d.Origin = &relative{Ref: e.Origin.Ref}
	}
	for _, v := range node.Variants {
		d.Variants = append(d.Variants, v.String())
	}
	d.Flags = strings.TrimSpace(node.Flags.String())
	d.Patches = node.Patches
	for _, dep := range node.Deps {
		described := &relative{Ref: buildcache.RefOf(dep.Node), Types: dep.Types.Names()}
		described.External = dep.Node.External != nil
		d.Dependencies = append(d.Dependencies, described)
	}
	if e.Files <= mostMembers {
		if files, err := e.CountFiles(ctx); err == nil { // the card can do without
			d.Files = &files
		}
	}
	return d, nil
}

// lookUpRelatives reads each entry once that the cards name, so that the page links only to what is there.
func (b *binaries) lookUpRelatives(ctx context.Context, cards []*entryDetails) {
	var relatives []*relative
	for _, card := range cards {
		relatives = append(relatives, card.Dependencies...)
		relatives = append(relatives, card.Origin)
	}
	relatives = slices.DeleteFunc(relatives, func(r *relative) bool { return r == nil || r.External })
	var standings parallel.Memo[string, standing]
	// An error is that of the context, which the caller checks.
	_ = parallel.ForEach(ctx, pageSize, relatives, func(ctx context.Context, r *relative) error {
		r.Standing = standings.Get(r.Hash, func(string) standing { return b.standingOf(ctx, r.Ref, &spec.Spec{}) })
		return nil
	})
}

func (b *binaries) signers(e *buildcache.Entry) (accepted bool, signers []signer) {
	payload, signatures := e.Payload(), e.Signatures()
	good, err := b.own.Policy.Check(payload, signatures)
	if err != nil { // some may be good, though too few
		good, _ = b.own.Policy.AnySigner().Check(payload, signatures)
	}
	for _, s := range signatures {
		name := fmt.Sprint("key ", s.KeyID.Short())
		if s.Keyless() {
			name = s.Identity.String()
		}
		signers = append(signers, signer{name, slices.Contains(good, s.KeyID)})
	}
	return err == nil && len(good) > 0, signers
}
