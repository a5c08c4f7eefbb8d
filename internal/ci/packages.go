// Package ci spreads the builds that caches lack over the jobs of Slurm, GitLab
// or GitHub, and gathers what those jobs report. See docs/ci.md.
package ci

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/plan"
	"rcache/internal/plan/inputs"
	"rcache/spec"
)

// The statuses that a package has before its build, beside cached and external.
const (
	Missing   build.Status = "missing"
	Submitted build.Status = "submitted"
	Queued    build.Status = "queued" // by an earlier run
)

// Packages are those of a graph, each once and dependencies first.
type Packages []*Package

// A Package is what a plan says of one package.
type Package struct {
	buildcache.Ref
	Status build.Status `json:"status"`
	Reason string       `json:"reason,omitempty"` // why it is missing
	// Seconds is how long its build took or, if it is missing, the closest earlier one. It is 0 if none is on record.
	Seconds  float64  `json:"seconds,omitempty"`
	Needs    []string `json:"needs,omitempty"` // the hashes of the missing packages that its build uses
	Critical bool     `json:"critical,omitempty"`
	Rebuild  bool     `json:"rebuild,omitempty"` // it is to supersede a good entry

	InputDigest string     `json:"input_digest,omitempty"`
	Node        *spec.Node `json:"-"`

	// Forecast says whether a missing package needs a compiler.
	build.Forecast
}

// newPackages lists what a survey found. explain completes it.
func newPackages(survey *build.Survey, lists map[*spec.Node]inputs.List) Packages {
	missing := map[string]bool{}
	for _, node := range survey.Missing {
		missing[node.Hash] = true
	}
	packages := make(Packages, len(survey.Nodes))
	for i, node := range survey.Nodes {
		p := &Package{Ref: buildcache.RefOf(node), Status: build.External, Node: node}
		if entry := survey.Entries[node.Hash]; entry != nil {
			p.Status, p.Seconds = build.Cached, entry.BuildSeconds
		} else if missing[node.Hash] {
			p.Status, p.InputDigest = Missing, lists[node.BuiltAs()].Digest()
			for _, dep := range plan.UsedToBuild(node) {
				if missing[dep.Hash] && !slices.Contains(p.Needs, dep.Hash) {
					p.Needs = append(p.Needs, dep.Hash)
				}
			}
		}
		packages[i] = p
	}
	return packages
}

// With returns the packages of one status.
func (packages Packages) With(status build.Status) Packages {
	return slices.DeleteFunc(slices.Clone(packages), func(p *Package) bool { return p.Status != status })
}

// toBuild returns the missing packages that may need a compiler, and so get a job.
func (packages Packages) toBuild() Packages {
	return slices.DeleteFunc(packages.With(Missing), func(p *Package) bool { return p.Outlook == build.WillReuse })
}

func (packages Packages) withOutlook(outlook build.Outlook) Packages {
	return slices.DeleteFunc(slices.Clone(packages), func(p *Package) bool { return p.Outlook != outlook })
}

// estimator returns how long a build may take. One that is not on record counts as the median of those that are.
func (packages Packages) estimator() func(*Package) float64 {
	var known []float64
	for _, p := range packages {
		if p.Seconds > 0 {
			known = append(known, p.Seconds)
		}
	}
	typical := 1.0
	if slices.Sort(known); len(known) > 0 {
		typical = known[len(known)/2]
	}
	return func(p *Package) float64 { return cmp.Or(p.Seconds, typical) }
}

// criticalPath returns the chain of missing packages that takes longest, in the order of their builds.
func (packages Packages) criticalPath() (path Packages) {
	type chain struct {
		last    *Package
		before  *chain
		seconds float64
	}
	estimate := packages.estimator()
	chains, longest := map[string]*chain{}, &chain{}
	for _, p := range packages.toBuild() {
		c := &chain{last: p}
		for _, hash := range p.Needs {
			if before := chains[hash]; before != nil && before.seconds > c.seconds {
				c.before, c.seconds = before, before.seconds
			}
		}
		c.seconds += estimate(p)
		if chains[p.Hash] = c; c.seconds > longest.seconds {
			longest = c
		}
	}
	for c := longest; c != nil && c.last != nil; c = c.before {
		path = append(path, c.last)
	}
	slices.Reverse(path)
	return path
}

// Describe sums a plan up in a few lines.
func (packages Packages) Describe() string {
	missing := packages.toBuild()
	cached := packages.With(build.Cached)
	external := packages.With(build.External)
	text := fmt.Sprintf("%d cached, %d external, ", len(cached), len(external))
	if reused := packages.withOutlook(build.WillReuse); len(reused) > 0 {
		text += fmt.Sprintf("%d to reuse, ", len(reused))
	}
	text += fmt.Sprintf("%d to build", len(missing))
	if len(missing) == 0 {
		return text
	}
	var steps []string
	path := slices.DeleteFunc(slices.Clone(missing), func(p *Package) bool { return !p.Critical })
	for _, p := range path {
		if steps = append(steps, p.Name); p.Seconds > 0 {
			steps[len(steps)-1] += " " + duration(p.Seconds)
		}
	}
	chain := strings.Join(steps, " > ")
	text += " (" + missing.recordedTime() + ")"
	if undecided := packages.withOutlook(build.Undecided); len(undecided) > 0 {
		text += fmt.Sprintf(", of which %d may yet be reused", len(undecided))
	}
	return fmt.Sprintf("%s\ncritical path (%s): %s", text, path.recordedTime(), chain)
}

func (packages Packages) recordedTime() string {
	seconds, unknown := 0.0, 0
	for _, p := range packages {
		if seconds += p.Seconds; p.Seconds == 0 {
			unknown++
		}
	}
	switch unknown {
	case 0:
		return duration(seconds)
	case len(packages):
		return "no times on record"
	}
	return fmt.Sprintf("%s, and %d with no time on record", duration(seconds), unknown)
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return d.Round(time.Second).String()
}
