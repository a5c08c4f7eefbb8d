package ci

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"rcache/internal/build"
	"rcache/spec"
)

// A Job builds one or more packages.
type Job struct {
	// Name is made of A-Za-z0-9._~+- alone, so it is safe in files, pipelines and commands.
	Name     string   `json:"name"`
	Packages []string `json:"packages"`        // hashes, dependencies first
	Needs    []string `json:"needs,omitempty"` // the jobs to wait for, without those that these wait for
	Wave     int      `json:"wave"`            // from 1, and above that of all that it needs

	// AdoptedFrom is the folder of an earlier run, if that run's job does the work.
	AdoptedFrom string `json:"adopted_from,omitempty"`
}

// Limits bound the jobs of a run. Zero is no bound.
type Limits struct{ Jobs, Waves int }

// A group is packages that will share a job. A package needs only those of its own group and of earlier waves.
type group struct {
	members []int
	class   string
	wave    int
	seconds float64
}

// grouping numbers the missing packages in the order of a plan.
type grouping struct {
	packages Packages
	seconds  []float64
	needs    [][]int
	of       []*group
	groups   []*group
	waves    int
}

// Jobs gives a job to each package that may need a compiler, and then lets the quickest share jobs
// until the limits are met. Only packages for which class gives the same text can share one.
func (packages Packages) Jobs(limits Limits, class func(*spec.Node) string) ([]*Job, error) {
	const apart = "as packages with different settings cannot share a job"
	g := newGrouping(packages, class)
	for limits.Waves > 0 && g.waves > limits.Waves {
		if !g.foldWaves() {
			return nil, fmt.Errorf("the builds need %d waves and there are %d, %s; generate the workflow again",
				g.waves, limits.Waves, apart)
		}
	}
	for limits.Jobs > 0 && len(g.groups) > limits.Jobs {
		if !g.joinQuickest() && !g.foldWaves() {
			return nil, fmt.Errorf("the builds need %d jobs and there is room for %d, %s; "+
				"raise --max-jobs, or build fewer specs at a time", len(g.groups), limits.Jobs, apart)
		}
	}
	return g.jobs(), nil
}

// reuseJob returns the work of the job that plans, or nil if no package is sure to be reused.
func (packages Packages) reuseJob() *Job {
	job := &Job{Name: planJob}
	for _, p := range packages.withOutlook(build.WillReuse) {
		job.Packages = append(job.Packages, p.Hash)
	}
	if len(job.Packages) == 0 {
		return nil
	}
	return job
}

func newGrouping(packages Packages, class func(*spec.Node) string) *grouping {
	g := &grouping{packages: packages.toBuild()}
	estimate, number := packages.estimator(), map[string]int{}
	for i, p := range g.packages {
		number[p.Hash] = i
		alone := &group{members: []int{i}, class: class(p.Node), wave: 1, seconds: estimate(p)}
		var needs []int
		for _, hash := range p.Needs {
			if need, hasJob := number[hash]; hasJob {
				needs = append(needs, need)
				alone.wave = max(alone.wave, g.of[need].wave+1)
			}
		}
		g.needs = append(g.needs, needs)
		g.of = append(g.of, alone)
		g.seconds = append(g.seconds, alone.seconds)
		g.waves = max(g.waves, alone.wave)
	}
	g.groups = slices.Clone(g.of)
	return g
}

func (g *grouping) join(a, b *group) {
	for _, i := range b.members {
		g.of[i] = a
	}
	a.members, a.seconds = append(a.members, b.members...), a.seconds+b.seconds
	g.groups = slices.DeleteFunc(g.groups, func(other *group) bool { return other == b })
}

// joinQuickest joins two groups of one wave, which cannot need each other.
func (g *grouping) joinQuickest() bool {
	type kind struct {
		wave  int
		class string
	}
	quickest := map[kind]*group{}
	var a, b *group
	for _, next := range g.groups {
		key := kind{next.wave, next.class}
		peer := quickest[key]
		if peer != nil && (a == nil || peer.seconds+next.seconds < a.seconds+b.seconds) {
			a, b = peer, next
		}
		if peer == nil || next.seconds < peer.seconds {
			quickest[key] = next
		}
	}
	if a != nil {
		g.join(a, b)
	}
	return a != nil
}

// foldWaves makes one of the two neighbouring waves that are quickest together.
func (g *grouping) foldWaves() bool {
	slowest, mixed := make([]float64, g.waves+1), make([]bool, g.waves+1)
	for i, user := range g.of {
		slowest[user.wave] = max(slowest[user.wave], user.seconds)
		for _, need := range g.needs[i] {
			if used := g.of[need]; used.wave == user.wave-1 && used.class != user.class {
				mixed[used.wave] = true
			}
		}
	}
	best := 0
	for wave := 1; wave < g.waves; wave++ {
		if !mixed[wave] && (best == 0 || slowest[wave]+slowest[wave+1] < slowest[best]+slowest[best+1]) {
			best = wave
		}
	}
	if best == 0 {
		return false
	}
	for _, later := range g.groups {
		if later.wave > best {
			later.wave--
		}
	}
	g.waves--
	for i, needs := range g.needs {
		for _, need := range needs {
			if g.of[need] != g.of[i] && g.of[need].wave == g.of[i].wave {
				g.join(g.of[need], g.of[i])
			}
		}
	}
	return true
}

func (g *grouping) jobs() []*Job {
	slices.SortStableFunc(g.groups, func(a, b *group) int { return a.wave - b.wave })
	jobs, number, below := make([]*Job, len(g.groups)), map[*group]int{}, make([]big.Int, len(g.groups))
	for j, each := range g.groups {
		slices.Sort(each.members)
		jobs[j], number[each] = &Job{Name: g.name(each), Wave: each.wave}, j
		needed := map[int]bool{}
		for _, i := range each.members {
			jobs[j].Packages = append(jobs[j].Packages, g.packages[i].Hash)
			for _, need := range g.needs[i] {
				needed[number[g.of[need]]] = true
			}
		}
		delete(needed, j)
		// Latest first, so that a job which another waits for is known by then.
		for _, k := range slices.Backward(slices.Sorted(maps.Keys(needed))) {
			if below[j].Bit(k) == 0 {
				jobs[j].Needs = append(jobs[j].Needs, jobs[k].Name)
				below[j].SetBit(below[j].Or(&below[j], &below[k]), k, 1)
			}
		}
	}
	return jobs
}

// name is that of a group's slowest package, and the number of the others.
func (g *grouping) name(each *group) string {
	const longest = 120 // well within the limits on the names of files, jobs and artifacts
	byTime := func(a, b int) int { return cmp.Or(cmp.Compare(g.seconds[a], g.seconds[b]), a-b) }
	slowest := slices.MaxFunc(each.members, byTime)
	name := g.packages[slowest].Folder()
	if len(name) > longest {
		name = name[:longest-10] + name[len(name)-10:]
	}
	if len(each.members) > 1 {
		name += fmt.Sprintf("+%d", len(each.members)-1)
	}
	return name
}
