package build

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/internal/build/phases"
	"rcache/internal/build/replay"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// This file decides whether a missing package needs a compiler. When in doubt, it does.

// An Outlook is what a missing package will take.
type Outlook string

// The outlooks.
const (
	WillReuse   Outlook = "reuse"   // an earlier build's files serve
	WillCompile Outlook = "compile" // none can
	WillSplice  Outlook = "splice"  // it takes the files of its build spec
	Undecided   Outlook = "depends" // that depends on what its dependencies turn out to be
)

const noEarlierBuild = "the caches have no other build of this version"

// A Forecast is what is known of a missing package before anything is built.
type Forecast struct {
	Outlook Outlook `json:"outlook,omitempty"`
	// Because says why it must be compiled, or what that depends on.
	Because string `json:"because,omitempty"`
	// From is the build that made the files, if it will be reused.
	From *buildcache.Ref `json:"from,omitempty"`

	match *match // if it will be reused
	// wantsDependencies is set if a replay could go on with the dependencies installed in this layout.
	wantsDependencies *tree.Layout
}

// Describe puts a forecast in words, or returns "" if there was no earlier build to think of.
func (f Forecast) Describe() string {
	switch {
	case f.Outlook == WillReuse:
		return "it will be reused from " + f.From.String()
	case f.Outlook == WillSplice:
		return "it will be spliced from " + f.From.String()
	case f.Outlook == Undecided:
		return "it may be reused, but " + f.Because
	case f.Outlook == WillCompile && f.Because != noEarlierBuild:
		return "it must be compiled: " + f.Because
	}
	return ""
}

// A match is an earlier build that today's recipe would repeat.
type match struct {
	entry        *buildcache.Entry
	record       *storedRecord
	counterparts map[string]*spec.Node
	layout       tree.Layout
	result       *phases.Result // of the replay, with the paths of that layout
	hasDownloads bool
}

// reusesAtOnce is more than the cores, as a reuse mostly waits for the cache.
const reusesAtOnce = 32

// A reuser judges the earlier builds of a builder's packages, and publishes over those that serve.
type reuser struct {
	builder *Builder
	machine replay.Machine
	earlier parallel.Memo[string, []earlierBuild] // by hash
	replays parallel.Memo[replayKey, *match]
	// attempts bounds the packages that are being published, and children the recipes that are being replayed.
	attempts, children *semaphore.Weighted
}

func newReuser(b *Builder) *reuser {
	return &reuser{
		builder:  b,
		machine:  replay.Machine{Path: phases.InheritedPath()},
		attempts: semaphore.NewWeighted(int64(parallel.Width(reusesAtOnce))),
		children: semaphore.NewWeighted(int64(parallel.Width(2 * max(b.Job.Jobs, 1)))),
	}
}

type replayKey struct {
	hash            string
	entry           *buildcache.Entry
	hasDependencies bool
}

// Forecast replays the recipes of missing packages, which come after their dependencies, and returns
// the outlook of each by hash. It needs no key and no source, and installs and publishes nothing.
func (b *Builder) Forecast(ctx context.Context, missing []*spec.Node) (map[string]Forecast, error) {
	// A replay does not wait for those of its dependencies, so all run side by side first.
	firstLook, _ := parallel.Attempt(reusesAtOnce, missing, func(node *spec.Node) (Forecast, error) {
		return b.reuse.judge(ctx, node, b.found.contentOf, false), nil
	})
	forecasts := make(map[string]Forecast, len(missing))
	contentOf := func(dep *spec.Node) string {
		if sure := forecasts[dep.Hash].match; sure != nil {
			return contentOf(sure.entry)
		}
		return b.found.contentOf(dep)
	}
	for i, node := range missing {
		forecasts[node.Hash] = firstLook[i]
		if firstLook[i].Outlook == Undecided {
			forecasts[node.Hash] = b.reuse.judge(ctx, node, contentOf, false)
		}
	}
	return forecasts, ctx.Err()
}

// contentOf identifies the files of an entry, prefixes aside if it tells how.
func contentOf(entry *buildcache.Entry) string {
	if !entry.Content.IsZero() {
		return entry.Content.String()
	}
	return entry.Hash + " " + entry.Blobs[buildcache.ArchiveBlob].Digest.String()
}

func (f *findings) contentOf(node *spec.Node) string {
	if entry := f.entry(node.Hash); entry != nil {
		return contentOf(entry)
	}
	return ""
}

// judge compares a node with its earlier builds. contentOf gives "" for a dependency that is yet to be compiled.
func (r *reuser) judge(
	ctx context.Context, node *spec.Node, contentOf func(*spec.Node) string, hasDependencies bool,
) Forecast {
	if built := node.BuildSpec(); built != nil {
		return Forecast{Outlook: WillSplice, From: new(buildcache.RefOf(built))}
	}
	if reason := r.mustCompile(node); reason != "" {
		return Forecast{Outlook: WillCompile, Because: reason}
	}
	builds := r.earlierBuilds(ctx, node)
	if len(builds) == 0 {
		return Forecast{Outlook: WillCompile, Because: noEarlierBuild}
	}
	planned, err := r.builder.downloads.planOf(ctx, node)
	if err != nil {
		return Forecast{Outlook: WillCompile, Because: "its downloads are not known"}
	}
	facts := withRecord(r.machine.Facts(node, r.builder.Plan.Inputs[node], contentOf), planned.Record)
	const mostReplays = 4
	replays := 0
	var best Forecast
	for _, earlier := range builds {
		forecast, replayed := r.judgeAgainst(ctx, node, facts, earlier, hasDependencies)
		if forecast.Outlook == WillReuse {
			return forecast
		}
		if best.Outlook == "" || best.Outlook == WillCompile && forecast.Outlook == Undecided {
			best = forecast
		}
		if replayed {
			replays++
		}
		if replays == mostReplays {
			break
		}
	}
	return best
}

// mustCompile returns why no earlier build may serve, whatever it was, or "".
func (r *reuser) mustCompile(node *spec.Node) string {
	switch {
	case r.builder.mustRebuild(node):
		return errRebuild.Error()
	case r.builder.downloads.keeper != nil:
		return noEarlierBuild // none that was recorded
	case r.builder.NoReplay:
		return "--no-replay asks for it"
	case r.builder.Resolve.Test && r.builder.isRoot(node):
		return "--test asks for its checks"
	case r.builder.developed[node.Hash] && r.builder.supersedes(node):
		return errEdited.Error()
	case r.builder.supersedes(node):
		return "it replaces an entry of its hash"
	}
	return r.doubtOf(node)
}

func (r *reuser) judgeAgainst(
	ctx context.Context, node *spec.Node, facts replay.Facts, earlier earlierBuild, hasDependencies bool,
) (_ Forecast, replayed bool) {
	differs := func(reason string) Forecast {
		because := fmt.Sprintf("since %s, %s", earlier.entry.Ref, reason)
		return Forecast{Outlook: WillCompile, Because: redact.Text(because)}
	}
	unusable := func(err error) Forecast {
		because := fmt.Sprintf("%s cannot serve: %v", earlier.entry.Ref, err)
		return Forecast{Outlook: WillCompile, Because: redact.Text(because)}
	}
	record, err := earlier.record()
	if err != nil {
		return unusable(err), false
	}
	difference, pending := record.Compare(facts)
	if difference != "" {
		return differs(difference), false
	}
	layout, err := r.builder.Places.layoutLike(node, record.Record)
	if err != nil {
		return unusable(err), false
	}
	found, err := r.replays.Try(replayKey{node.Hash, earlier.entry, hasDependencies}, func() (*match, error) {
		return r.match(ctx, node, &match{entry: earlier.entry, record: record, layout: layout}, hasDependencies)
	})
	divergence, diverged := errors.AsType[*replay.Divergence](err)
	switch {
	case diverged && divergence.WantsDependencies:
		reason := "its recipe looks at its dependencies in a new way"
		return Forecast{Outlook: Undecided, Because: reason, wantsDependencies: &layout}, true
	case diverged:
		return differs(divergence.Reason), true
	case err != nil:
		return unusable(err), true
	case pending != "":
		return Forecast{Outlook: Undecided, Because: pending + " may change"}, true
	}
	return Forecast{Outlook: WillReuse, From: new(found.entry.MadeBy().Ref), match: found}, true
}

// match completes a match, or fails. A recipe that would do something else gives a [*replay.Divergence].
func (r *reuser) match(ctx context.Context, node *spec.Node, m *match, hasDependencies bool) (*match, error) {
	if err := checkStands(ctx, r.builder.destination(node).vouchedFor(), m.entry); err != nil {
		return nil, err
	}
	planned, err := r.builder.downloads.planOf(ctx, node)
	if err != nil {
		return nil, err
	}
	m.hasDownloads = planned.HasProxy() || len(planned.Ecosystems) > 0
	if m.result, err = r.replay(ctx, node, m.layout, m.record.Record, planned, hasDependencies); err != nil {
		return nil, err
	}
	m.counterparts, err = counterpartsOf(ctx, m.entry, node)
	return m, err
}
