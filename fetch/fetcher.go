package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"rcache/cache"
	"rcache/internal/httpx"
	"rcache/verify"
)

// Options configure a Fetcher. Only CacheDir is required.
type Options struct {
	// CacheDir keeps downloads, in the layout of a mirror.
	CacheDir string
	// Mirrors are tried in order, before upstream.
	Mirrors []Mirror
	// Offline forbids upstream, except for files on this machine.
	Offline bool
	// NoChecksum allows sources that cannot be checked. A digest that is known is always checked.
	NoChecksum bool

	// Certificates is a PEM file, or a folder of them, trusted beside the system's authorities.
	Certificates string
	// InsecureTLS accepts any certificate.
	InsecureTLS bool
	// Netrc is a file of passwords in the format of ~/.netrc. It need not exist.
	Netrc string
	// IdleTimeout ends a transfer that makes no progress. The default is 30 seconds.
	IdleTimeout time.Duration
	// ConnectionsPerHost limits the transfers from one host. The default is 16,
	// and 32 for a mirror on HTTP or S3, which is there to be copied from.
	ConnectionsPerHost int

	// Warn, if set, hears of trouble that did not stop a fetch. It is called from many goroutines.
	Warn func(error)
	// Meter, if set, is called as a transfer starts.
	Meter func(name string) Meter
}

// A Mirror is a folder in Spack's mirror layout.
type Mirror struct {
	// URL is a path, or a file:, http:, https:, ftp: or s3: URL.
	URL string
	S3  cache.S3Options
	// Store, if set, is the mirror in place of a URL.
	Store cache.Store
}

// A Meter follows one transfer. The total is 0 if it is not known.
type Meter interface {
	Set(done, total int64)
	Done()
}

// A Fetcher gets sources. It is safe for concurrent use, and several processes may share a CacheDir.
type Fetcher struct {
	opts      Options
	downloads *cache.Dir
	partials  partialFolder
	mirrors   []mirror
	network   httpx.Options
	client    *http.Client
	netrc     func() (netrc, error)
	hosts     hosts
	warned    sync.Map // the URLs of mirrors whose failure was reported
}

// New returns a Fetcher. It makes no connection and creates nothing.
func New(opts Options) (*Fetcher, error) {
	if opts.CacheDir == "" {
		return nil, errors.New("no folder was given for downloads")
	}
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, 30*time.Second)
	upstreamLimit := cmp.Or(opts.ConnectionsPerHost, 16)
	opts.ConnectionsPerHost = cmp.Or(opts.ConnectionsPerHost, 32)
	downloads, err := cache.OpenDir(opts.CacheDir)
	if err != nil {
		return nil, err
	}
	f := &Fetcher{opts: opts, downloads: downloads, hosts: hosts{usualLimit: upstreamLimit}}
	f.partials.dir = downloads.Location(partialDir)
	f.hosts.slots = map[string]chan struct{}{}
	f.network = httpx.Options{
		Certificates:       opts.Certificates,
		InsecureTLS:        opts.InsecureTLS,
		IdleTimeout:        opts.IdleTimeout,
		ConnectionsPerHost: opts.ConnectionsPerHost,
	}
	f.client = newClient(f.network)
	f.netrc = sync.OnceValues(func() (netrc, error) { return readNetrc(opts.Netrc) })
	for _, m := range opts.Mirrors {
		opened, err := f.openMirror(m)
		if err != nil {
			return nil, fmt.Errorf("mirror %s: %w", Redact(m.URL), err)
		}
		f.mirrors = append(f.mirrors, opened)
		if !strings.HasPrefix(m.URL, "ftp:") {
			f.hosts.slotsOf(opened.locate("").server.Host, opts.ConnectionsPerHost)
		}
	}
	return f, nil
}

// A File is a source that has passed its checks. It may have no name on disk,
// so do not open it again by name. Close it when done.
type File struct {
	*os.File
	Size int64
	// Origin is where the bytes came from, without secrets.
	Origin string
	kept   string // its path in the download cache, if it is there
}

// Get returns the path of a source in the download cache. It takes the first
// good copy: from that cache, from the mirrors in order, or from upstream.
// When there is none, the error is an *Error.
func (f *Fetcher) Get(ctx context.Context, src Source) (string, error) {
	file, err := f.open(ctx, src, true)
	if err != nil {
		return "", err
	}
	file.Close() // A new download is closed already.
	return file.kept, nil
}

// Open is like Get, but adds nothing to the download cache. It suits a caller
// that stores the file elsewhere.
func (f *Fetcher) Open(ctx context.Context, src Source) (*File, error) {
	return f.open(ctx, src, false)
}

func (f *Fetcher) open(ctx context.Context, src Source, keep bool) (*File, error) {
	if src.Kind == Git && src.ref() != "" {
		// If nobody knows the commit, a mirror may still have a checkout by its readable name.
		src.Commit, _ = f.Pin(ctx, src)
	}
	key, err := cacheKey(src)
	if err != nil {
		return nil, err
	}
	want, err := f.digestOf(src)
	if err != nil {
		return nil, err
	}
	// Each new start follows the end of another process's download.
	const mostStarts = 16
	for range mostStarts {
		file, err := f.obtain(ctx, src, key, want, keep)
		if !errors.Is(err, errTakenAway) {
			return file, err
		}
	}
	return nil, fmt.Errorf("fetching %s: %w", src.Name, errTakenAway)
}

// obtain takes a source from the download cache, or else downloads it.
func (f *Fetcher) obtain(ctx context.Context, src Source, key string, want verify.Digest, keep bool) (*File, error) {
	if file := f.cached(src, key, want); file != nil {
		return file, nil
	}
	src.Readers = f.ReadersOf(src)
	var name string
	if keep {
		name = f.downloads.Location(key)
		turn, waited, err := f.partials.awaitTurn(ctx, key, src.Readers)
		if err != nil {
			return nil, err
		}
		defer turn.Release()
		if waited { // Whoever had the turn may have finished the job.
			if file := f.cached(src, key, want); file != nil {
				return file, nil
			}
		}
	}
	part, err := f.openPartial(key, want, src.Readers)
	if err != nil {
		return nil, err
	}
	part.resume()
	origin, err := f.fill(ctx, part, src, f.fromMirrors, f.fromUpstream)
	if err == nil {
		err = part.finish(name)
	}
	if err != nil {
		if part.wasTakenAway() {
			err = errTakenAway
		}
		part.abandon()
		return nil, err
	}
	return &File{File: part.file, Size: part.size(), Origin: origin, kept: name}, nil
}

// ReadersOf returns who may read a new copy of a source. One that sets no limit of its own keeps
// that of its copy in the download cache, or in a mirror that is a folder.
func (f *Fetcher) ReadersOf(src Source) cache.Readers {
	paths, err := src.Paths()
	if err != nil || src.Readers.Restricted() {
		return src.Readers
	}
	key, _ := cacheKey(src) // it fails only where Paths does
	readers := cache.ReadersOf(f.downloads, key)
	for _, m := range f.mirrors {
		readers = readers.And(cache.ReadersOf(m.store, paths.Object))
	}
	readers.Anywhere = src.Readers.Anywhere
	return readers
}

// digestOf returns the digest that a source must have, or zero if it is checked in another way.
func (f *Fetcher) digestOf(src Source) (verify.Digest, error) {
	switch {
	case src.Digest != "":
		return verify.ParseChecksum(src.Digest)
	case src.Kind == Download && src.ModuleSum == "" && !f.opts.NoChecksum:
		return verify.Digest{}, fmt.Errorf("%s has %w; add its sha256 to the recipe", Redact(src.URL()), ErrNoDigest)
	}
	return verify.Digest{}, nil
}

// cacheKey returns the place of a source in the download cache. A mirror gives
// one name to all checkouts of a commit; the cache keeps them apart.
func cacheKey(src Source) (string, error) {
	paths, err := src.Paths()
	if err != nil || !src.Submodules && !src.FullHistory && len(src.DeleteSubmodules) == 0 {
		return paths.Object, err
	}
	return src.withOptions(paths.Object), nil
}

// cached returns the download cache's copy of a source, or nil if it has no sound one.
func (f *Fetcher) cached(src Source, key string, want verify.Digest) *File {
	if !src.Pinned() {
		return nil
	}
	file, err := os.Open(f.downloads.Location(key))
	if err != nil {
		return nil
	}
	info, err := file.Stat()
	if err == nil {
		err = checkKept(file, info.Size(), src, want)
	}
	if err != nil {
		file.Close()
		if !errors.Is(err, errHasPointers) {
			f.warnf("ignoring the damaged download %s: %v", file.Name(), err)
		}
		return nil
	}
	if err := cache.Restrict(f.downloads, key, src.Readers); err != nil { // It may be older than the restriction.
		f.warnf("others can read a download: %v", err)
	}
	return &File{File: file, Size: info.Size(), Origin: file.Name(), kept: file.Name()}
}

var errHasPointers = errors.New("it has pointers in place of its files from Git LFS")

// checkKept tests a file of the download cache, which passed all checks when it came.
func checkKept(file *os.File, size int64, src Source, want verify.Digest) error {
	if src.ModuleSum != "" {
		return src.checkStoredModule(file, size)
	}
	if !want.IsZero() {
		_, err := io.Copy(io.Discard, verify.NewReader(file, want, verify.AnySize))
		return err
	}
	hasPointers, err := checkWhole(file)
	if hasPointers && src.Kind == Git && !skipsLargeFiles() {
		return errHasPointers
	}
	return err
}

// A supplier tries to fill part with a source. It returns the place that
// worked, or "", and notes in failure what did not.
type supplier func(ctx context.Context, part *partial, src Source, failure *Error) (origin string)

// fill tries the suppliers in order, and returns the place that worked.
func (f *Fetcher) fill(ctx context.Context, part *partial, src Source, suppliers ...supplier) (string, error) {
	if f.opts.Meter != nil {
		part.meter = f.opts.Meter(src.Name)
		defer part.meter.Done()
	}
	failure := &Error{Name: src.Name, Advice: src.Instructions}
	for _, supply := range suppliers {
		if origin := supply(ctx, part, src, failure); origin != "" {
			f.report(failure)
			return origin, nil
		}
	}
	if err := part.usable(ctx); err != nil {
		return "", fmt.Errorf("fetching %s: %w", src.Name, err)
	}
	return "", failure
}

// report warns of the failures that a later source made up for: each wrong
// file, and the first other trouble with each mirror.
func (f *Fetcher) report(failure *Error) {
	for _, a := range failure.Attempts {
		if errors.Is(a.Err, ErrWrongContent) {
			f.warnf("discarded %s", a)
		} else {
			f.warnOfMirror(a)
		}
	}
}

// warnOfMirror reports the first trouble with each mirror, so that none is passed over in silence.
func (f *Fetcher) warnOfMirror(a Attempt) {
	if a.mirror == "" || errors.Is(a.Err, cache.ErrNotFound) {
		return
	}
	if _, again := f.warned.LoadOrStore(a.mirror, true); !again {
		f.warnf("skipped %s", a)
	}
}

func (f *Fetcher) warnf(format string, args ...any) {
	if f.opts.Warn != nil {
		f.opts.Warn(fmt.Errorf(format, args...))
	}
}

func (f *Fetcher) fromMirrors(ctx context.Context, part *partial, src Source, failure *Error) string {
	paths, _ := src.Paths() // open has checked them
	keys := []string{paths.Object}
	if paths.Exact != "" {
		keys = append(keys, paths.Exact)
	}
	if src.Kind == Git && src.Commit != "" && src.ref() != "" {
		// Spack stores a branch under its readable name alone. That is safe to try, as the commit is checked.
		keys = append(keys, paths.Alias)
	}
	for _, key := range keys {
		for _, m := range f.mirrors {
			at := m.locate(key)
			err := f.download(ctx, part, at)
			if err == nil && src.Kind != Download {
				err = f.checkCheckout(ctx, part.file, src, f.opts.NoChecksum && key == paths.Object)
			}
			if err == nil && src.ModuleSum != "" {
				err = src.checkStoredModule(part.file, part.size())
			}
			switch {
			case err == nil && key == paths.Exact:
				failure.Attempts = nil // the checkout under Spack's name is right for other options
				return at.name
			case err == nil:
				return at.name
			case key != paths.Exact || !errors.Is(err, cache.ErrNotFound):
				failure.Attempts = append(failure.Attempts, Attempt{at.name, err, m.name})
			}
		}
	}
	return ""
}

func (f *Fetcher) fromUpstream(ctx context.Context, part *partial, src Source, failure *Error) string {
	try := func(urls []string) string {
		for _, url := range urls {
			err := f.fromURL(ctx, part, src, url)
			if err == nil {
				return Redact(url)
			}
			failure.Attempts = append(failure.Attempts, Attempt{Location: Redact(url), Err: err})
		}
		return ""
	}
	if src.FindURL != nil && !f.opts.Offline {
		url, err := src.FindURL(ctx)
		if err != nil {
			failure.Attempts = append(failure.Attempts, Attempt{Location: "its registry", Err: err})
			return ""
		}
		src.URLs = []string{url}
	}
	origin := try(src.URLs)
	if origin == "" && src.Search != nil && !f.opts.Offline && part.broken == nil {
		origin = try(f.search(ctx, src))
	}
	return origin
}

func (f *Fetcher) fromURL(ctx context.Context, part *partial, src Source, url string) error {
	switch {
	case f.opts.Offline && !isLocal(url):
		return ErrOffline
	case src.Kind != Download:
		return f.fromRepository(ctx, part, src)
	}
	at, err := f.locate(url, credentials{cookie: src.Cookie, authorization: src.Authorization})
	if err != nil {
		return err
	}
	if err := f.download(ctx, part, at); err != nil || src.ModuleSum == "" {
		return err
	}
	return src.acceptModule(part)
}
