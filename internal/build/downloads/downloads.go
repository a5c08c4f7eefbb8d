// Package downloads gives a build, which has no network, the files that its own tools would download.
// Those are what the lock files of its source name, and what a recorded build has fetched.
//
// Go and Cargo find their files in folders of the stage. All else comes through a proxy.
package downloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache/provenance"
	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/build/downloads/locked"
	"rcache/internal/build/downloads/proxy"
	"rcache/internal/parallel"
)

// folder is where in a stage the files are offered.
const folder = "downloads"

// filesAtOnce is far above the cores, as the work waits for the network.
const filesAtOnce = 64

// A Plan is what is known of a build's downloads without its source. That settles its variables, as a replay needs.
type Plan struct {
	Ecosystems []locked.Ecosystem
	// Record is nil if the package has none.
	Record *Record
	// Recording lets the build reach the network through the proxy, and has the answers kept.
	Recording bool
	// Unconfined says that the build could reach the network anyway.
	Unconfined bool
}

// HasProxy reports whether the build is to get one.
func (p Plan) HasProxy() bool {
	return p.Recording || p.Record.Digest() != "" || slices.Contains(p.Ecosystems, locked.NPM)
}

// Variables returns what tells a build's tools of the files. earlier are the changes that the build has so far.
func (p Plan) Variables(stage, proxyHost string, earlier runenv.Ops) (ops runenv.Ops) {
	set := func(value string, names ...string) {
		for _, name := range names {
			ops = append(ops, runenv.Op{Kind: runenv.Set, Name: name, Value: value})
		}
	}
	if slices.Contains(p.Ecosystems, locked.Go) {
		others := locked.GoProxy + ",direct"
		for _, op := range earlier {
			if op.Kind == runenv.Set && op.Name == "GOPROXY" {
				others = op.Value
			}
		}
		modules := url.URL{Scheme: "file", Path: filepath.Join(stage, folder, goFolder)}
		set(modules.String()+","+others, "GOPROXY")
	}
	if slices.Contains(p.Ecosystems, locked.NPM) {
		set(locked.NPMRegistry+"/", "npm_config_registry")
		set("false", "npm_config_audit", "npm_config_fund", "npm_config_update_notifier")
	}
	if p.HasProxy() {
		proxyVariables(stage, proxyHost, set)
	}
	return ops
}

// A Supplier fetches for all builds of one command.
type Supplier struct {
	*Finder
	registries *locked.Registries
}

// NewSupplier returns one that fetches as the user's tools would.
func NewSupplier(fetcher *fetch.Fetcher) *Supplier {
	return &Supplier{NewFinder(fetcher), locked.NewRegistries(fetcher)}
}

// A Build is the one that a supply is for.
type Build struct {
	Plan
	// Stage and Source are the parent's paths, and SeenAs is the build's for its stage.
	Stage, Source, SeenAs string
	ProxyHost             string
	Readers               cache.Readers
}

// A Supply is the downloads of one running build.
type Supply struct {
	// Absent says which of the files that locks name could not be had. The build may not need them.
	Absent error
	// Gaps say what the lock files do not cover.
	Gaps []string

	locked  []lockedFile
	proxy   *proxy.Proxy
	answers *answerer
}

// A lockedFile is one that is at hand.
type lockedFile struct {
	locked.File
	path string
}

// Start fetches all that a build is known to need, and offers it. Call [Supply.End] after the build.
func (s *Supplier) Start(ctx context.Context, build Build) (*Supply, error) {
	supply := &Supply{}
	if err := os.RemoveAll(filepath.Join(build.Stage, folder)); err != nil {
		return nil, err
	}
	if len(build.Ecosystems) > 0 {
		if err := s.fetchLocked(ctx, build, supply); err != nil {
			return nil, err
		}
		if err := offerModules(build.Stage, supply.locked); err != nil {
			return nil, err
		}
		if err := offerCrates(ctx, build.Stage, supply.locked); err != nil {
			return nil, err
		}
	}
	if !build.HasProxy() {
		return supply, nil
	}
	var err error
	if supply.answers, err = s.newAnswerer(ctx, build, supply.locked); err != nil {
		return nil, err
	}
	authority, err := proxy.NewAuthority()
	if err != nil {
		return nil, err
	}
	if err := writeProxySettings(build, authority.Certificate); err != nil {
		return nil, err
	}
	supply.proxy, err = proxy.Start(authority, supply.answers)
	return supply, err
}

// fetchLocked fails for a file with the wrong content, but not for one that is absent.
func (s *Supplier) fetchLocked(ctx context.Context, build Build, supply *Supply) error {
	var found locked.Found
	if err := found.Scan(build.Source, build.Ecosystems); err != nil {
		return err
	}
	supply.Gaps = found.Gaps
	paths, errs := parallel.Attempt(filesAtOnce, found.Files, func(file locked.File) (string, error) {
		src := s.registries.Source(file)
		src.Readers = build.Readers
		return s.fetcher.Get(ctx, src)
	})
	var absences []error
	for i, err := range errs {
		_, isOfSource := errors.AsType[*fetch.Error](err)
		switch {
		case err == nil:
			supply.locked = append(supply.locked, lockedFile{found.Files[i], paths[i]})
		case !isOfSource || errors.Is(err, fetch.ErrWrongContent):
			return err
		default:
			absences = append(absences, err)
		}
	}
	if len(absences) > 0 {
		const format = "%d of the %d files that its lock files name cannot be had; the first: %w"
		supply.Absent = fmt.Errorf(format, len(absences), len(found.Files), absences[0])
	}
	return ctx.Err()
}

// Socket returns what the build's process is to have as its standard input, or nil if it has no proxy.
func (s *Supply) Socket() *os.File {
	if s.proxy == nil {
		return nil
	}
	return s.proxy.ChildsEnd
}

// An Outcome is what a build has made of its supply.
type Outcome struct {
	// Materials are the files that it was offered by lock files, and those that it fetched.
	Materials []provenance.Material
	// Used are all the answers that it got, with redirects and absences.
	Used []Answer
	// Recorded are the answers that servers gave while it was being recorded.
	Recorded []Answer
	// Missed are the URLs for which there was no answer.
	Missed []string
	// Err is a failure to keep an answer, which leaves the record incomplete.
	Err error
}

// End stops the proxy.
func (s *Supply) End() Outcome {
	var outcome Outcome
	if s.proxy != nil {
		s.proxy.Close()
		outcome = s.answers.outcome
		outcome.Used = slices.Collect(maps.Keys(s.answers.isUsed))
	}
	for _, file := range s.locked {
		if file.Extension != "mod" { // of most such modules no code is used
			outcome.Materials = append(outcome.Materials, materialOf(file.File))
		}
	}
	slices.SortFunc(outcome.Materials, func(a, b provenance.Material) int {
		return cmp.Or(cmp.Compare(a.URI, b.URI), cmp.Compare(a.Digests["sha256"], b.Digests["sha256"]))
	})
	return outcome
}
