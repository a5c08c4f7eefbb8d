package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
)

const (
	pageSize = 20
	// A search by variant reads entries, and no more than this for one request.
	mostReads = 25 * pageSize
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
	Origin  *buildcache.Maker     `json:"origin,omitempty"` // the build that made the files of a derived entry

	Variants     []string     `json:"variants,omitempty"`
	OS           string       `json:"os,omitempty"`
	Target       string       `json:"target,omitempty"`
	License      string       `json:"license,omitempty"`
	Revision     int          `json:"revision,omitempty"`
	Built        time.Time    `json:"built,omitzero"`
	Download     int64        `json:"download"`
	Size         int64        `json:"size"`
	Files        int          `json:"files"`
	Trusted      bool         `json:"trusted"` // by the server's policy
	Signers      []signer     `json:"signers,omitempty"`
	Dependencies []dependency `json:"dependencies,omitempty"`
}

type signer struct {
	Name    string `json:"name"`
	Trusted bool   `json:"trusted"`
}

type dependency struct {
	buildcache.Ref
	Types    []string `json:"types"`
	External bool     `json:"external,omitempty"`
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
		isOther := func(l buildcache.Listed) bool { return !inListing(want, l) }
		listed = slices.DeleteFunc(slices.Clone(l.packages[i]), isOther)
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
	if err := r.Context().Err(); err != nil {
		return err
	}
	return writeJSON(w, page)
}

func (b *binaries) describeAll(ctx context.Context, listed []buildcache.Listed, want *spec.Spec) []*entryDetails {
	details := make([]*entryDetails, len(listed))
	var group sync.WaitGroup
	for i, l := range listed {
		group.Go(func() {
			var err error
			details[i], err = b.describe(ctx, l.Ref, want)
			if err != nil && !errors.Is(err, cache.ErrNotFound) && ctx.Err() == nil {
				b.warn(err)
				const problem = "This entry cannot be read. The server's messages say why."
				details[i] = &entryDetails{Ref: l.Ref, Problem: problem}
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(details, func(d *entryDetails) bool { return d == nil })
}

// describe returns nil for an entry that does not satisfy want.
func (b *binaries) describe(ctx context.Context, ref buildcache.Ref, want *spec.Spec) (*entryDetails, error) {
	e, err := b.entry(ctx, ref)
	if err != nil {
		return nil, err
	}
	d := &entryDetails{
		Ref: ref, Withdrawn: e.Withdrawn, OS: e.OS, Target: e.Target, License: e.License,
		Revision: e.Revision, Built: e.Built,
		Download: e.Blobs[buildcache.ArchiveBlob].Size, Size: e.Size, Files: e.Files,
	}
	if e.Derived != "" {
		d.Derived = e.Derived
		d.Origin = e.Origin
	}
	d.Trusted, d.Signers = b.signers(e)
	if e.Withdrawn != "" {
		return d, nil
	}
	node, err := e.Node(ctx)
	if err != nil || !node.Satisfies(want) {
		return nil, err
	}
	for _, v := range node.Variants {
		d.Variants = append(d.Variants, v.String())
	}
	for _, dep := range node.Deps {
		described := dependency{buildcache.RefOf(dep.Node), dep.Types.Names(), dep.Node.External != nil}
		d.Dependencies = append(d.Dependencies, described)
	}
	return d, nil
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
