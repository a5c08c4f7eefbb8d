package downloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/parallel"
	"rcache/spec"
	"rcache/verify"
)

// RecordsFolder holds a mirror's notes, each with the digest of the record for one version of a package.
const RecordsFolder = "_source-cache/recorded/"

// RecordsMark is in a mirror that has any record. Without it, nobody need ask for each package's note.
const RecordsMark = RecordsFolder + "any"

// NotePath returns where a mirror names the record of a package's version.
func NotePath(name, version string) string {
	return RecordsFolder + name + "/" + spec.FileName(version) + ".sha256"
}

const recordFormat = 1

// A Record is what servers have answered to the builds of one version of a package. It only grows.
type Record struct {
	Format int `json:"format"`
	// Begun is when the first build was recorded. It tells which of two records is the later.
	Begun time.Time `json:"begun,omitzero"`
	// Builds are the hashes that were built with the network at hand.
	Builds  []string `json:"builds"`
	Answers []Answer `json:"answers,omitempty"`
}

// An Answer is a server's, without what could hold a credential.
type Answer struct {
	// Request is a digest of the method, the whole URL and the body. URL is for people, and has no secret.
	Request string `json:"request"`
	URL     string `json:"url"`
	Method  string `json:"method"`
	Accept  string `json:"accept,omitempty"`

	Status   int    `json:"status"`
	Type     string `json:"type,omitempty"`
	Location string `json:"location,omitempty"`
	SHA256   string `json:"sha256,omitempty"` // of the body, unless that is empty
}

// Source says how to fetch an answer's body. Only mirrors have it, as a record must not send rcache to other hosts.
func (a Answer) Source() fetch.Source {
	src := fetch.Source{Kind: fetch.Download, Name: "recorded/" + a.SHA256, Digest: a.SHA256, NoExpand: true}
	src.Instructions = "It is the recorded answer for " + a.URL + "; take it from the mirror that has the record."
	return src
}

// RecordSource says how to fetch the record that has a digest.
func RecordSource(sha256 string) fetch.Source {
	return fetch.Source{
		Kind: fetch.Download, Name: "recorded/" + sha256, Digest: sha256, Extension: "json", NoExpand: true,
		Instructions: "It is a record of downloads; take it from the mirror whose note names it.",
	}
}

// ParseNote returns the digest in a note, in hex.
func ParseNote(text []byte) (string, error) {
	digest, err := verify.ParseDigest("sha256:" + strings.TrimSuffix(string(text), "\n"))
	if err != nil {
		return "", fmt.Errorf("%w: it holds no digest", fetch.ErrWrongContent)
	}
	return digest.Hex(), nil
}

// largestRecord has room for some 200,000 answers.
const largestRecord = 64 << 20

// ReadRecord checks a record against its digest, and decodes it.
func ReadRecord(content io.Reader, sha256 string) (*Record, error) {
	text, err := io.ReadAll(io.LimitReader(content, largestRecord))
	if err != nil {
		return nil, err
	}
	if verify.Sum(text).Hex() != sha256 {
		return nil, fmt.Errorf("%w: the record %s has another digest", fetch.ErrWrongContent, sha256)
	}
	record := &Record{}
	if err := json.Unmarshal(text, record); err != nil {
		return nil, fmt.Errorf("the record %s: %w", sha256, err)
	}
	if record.Format != recordFormat {
		return nil, fmt.Errorf("the record %s has format %d, which needs a later rcache", sha256, record.Format)
	}
	for _, answer := range record.Answers {
		if err := answer.check(); err != nil {
			return nil, fmt.Errorf("the record %s: the answer for %s: %w", sha256, answer.URL, err)
		}
	}
	return record, nil
}

// check refuses an answer that could not be given to a build.
func (a Answer) check() error {
	if a.Status < 200 || a.Status > 599 {
		return fmt.Errorf("%d is no final status of HTTP", a.Status)
	}
	if a.SHA256 == "" {
		return nil
	}
	_, err := verify.ParseDigest("sha256:" + a.SHA256)
	return err
}

// Encode gives the same bytes for the same answers, in whatever order they came.
func (r *Record) Encode() []byte {
	sorted := Record{Format: recordFormat, Begun: r.Begun}
	sorted.Builds = slices.Sorted(slices.Values(r.Builds))
	sorted.Answers = slices.SortedFunc(slices.Values(r.Answers), compareAnswers)
	text, _ := json.MarshalIndent(sorted, "", " ") // texts, numbers and times always encode
	return append(text, '\n')
}

// With returns a record that also has what only another has. Either may be nil.
func (r *Record) With(other *Record) *Record {
	if r == nil || other == nil {
		return cmp.Or(r, other)
	}
	both := &Record{Builds: slices.Concat(r.Builds, other.Builds), Answers: slices.Clone(r.Answers)}
	both.Begun = cmp.Or(r.Begun, other.Begun)
	slices.Sort(both.Builds)
	both.Builds = slices.Compact(both.Builds)
	isAnswered := map[[2]string]bool{}
	for _, answer := range r.Answers {
		isAnswered[answer.question()] = true
	}
	for _, answer := range other.Answers {
		if key := answer.question(); !isAnswered[key] {
			isAnswered[key] = true
			both.Answers = append(both.Answers, answer)
		}
	}
	return both
}

// Covers reports whether a hash was built with the network at hand. A nil record covers none.
func (r *Record) Covers(hash string) bool { return r != nil && slices.Contains(r.Builds, hash) }

// Digest identifies the answers of a record, and is "" if there are none.
func (r *Record) Digest() string {
	if r == nil || len(r.Answers) == 0 {
		return ""
	}
	return verify.Sum((&Record{Answers: r.Answers}).Encode()).Hex()
}

// A Finder looks for records in a fetcher's mirrors, and then in its download cache.
type Finder struct {
	fetcher *fetch.Fetcher
	looking sync.Once
	hasAny  bool
	found   parallel.Memo[string, *Record] // by the note's path
}

// NewFinder returns one that asks for each record once.
func NewFinder(fetcher *fetch.Fetcher) *Finder { return &Finder{fetcher: fetcher} }

// Find returns the record for a version of a package, or nil.
func (f *Finder) Find(ctx context.Context, name, version string, readers cache.Readers) (*Record, error) {
	f.looking.Do(func() {
		_, place := f.fetcher.Note(ctx, RecordsMark)
		f.hasAny = place != ""
	})
	if !f.hasAny {
		return nil, nil
	}
	path := NotePath(name, version)
	return f.found.Try(path, func() (*Record, error) {
		note, place := f.fetcher.Note(ctx, path)
		if place == "" {
			return nil, ctx.Err()
		}
		sha256, err := ParseNote(note)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		src := RecordSource(sha256)
		src.Readers = readers
		path, err := f.fetcher.Get(ctx, src)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s names a record that cannot be had", place), err)
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return ReadRecord(file, sha256)
	})
}
