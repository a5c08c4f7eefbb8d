package ci

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/build"
	"rcache/internal/disk"
	"rcache/spec"
)

const (
	runFile    = "run.json"
	runFormat  = 1
	jobsFolder = "jobs"
	reportFile = "report.json"

	// The jobs before and after those that build. No package's job has these names, which lack a hash.
	planJob   = "plan"
	finishJob = "finish"
)

// A Run is a plan that is split into jobs. Its folder tells each job what to build, and takes what the jobs report.
type Run struct {
	Format int        `json:"format"`
	ID     string     `json:"id"`
	Lock   *spec.Lock `json:"-"`
	Plan   Packages   `json:"packages"`
	Jobs   []*Job     `json:"jobs"`
	// Reuse has the packages that need no compiler, if there are any. The job that plans
	// publishes them before the others start.
	Reuse *Job `json:"reuse,omitempty"`

	NoPush bool `json:"no_push,omitempty"` // jobs write to no shared cache, and use no key
	// ReleaseKey is a file that builds may not read, though their jobs are not told to sign with it.
	ReleaseKey string `json:"release_key,omitempty"`

	Dir string `json:"-"`
}

type storedRun struct {
	*Run
	Lock json.RawMessage `json:"lock"`
}

// NewRun returns a run with a new id, and no folder yet.
func NewRun(lock *spec.Lock, plan Packages, jobs []*Job) *Run {
	id := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:10])
	return &Run{Format: runFormat, ID: id, Lock: lock, Plan: plan, Jobs: jobs}
}

// allJobs returns the jobs that report on packages.
func (r *Run) allJobs() []*Job {
	if r.Reuse == nil {
		return r.Jobs
	}
	return append([]*Job{r.Reuse}, r.Jobs...)
}

// encode leaves out what only explains the plan, as a pipeline carries the result.
func (r *Run) encode() ([]byte, error) {
	lock, err := r.Lock.MarshalJSON()
	if err != nil {
		return nil, err
	}
	lean := *r
	lean.Plan = nil
	for _, p := range r.Plan {
		stored := &Package{Ref: p.Ref, Status: p.Status, Rebuild: p.Rebuild, InputDigest: p.InputDigest}
		lean.Plan = append(lean.Plan, stored)
	}
	return json.Marshal(storedRun{&lean, lock})
}

// Save writes the run to its folder.
func (r *Run) Save() error {
	data, err := r.encode()
	if err != nil {
		return err
	}
	return r.write(runFile, data)
}

// write replaces a file of the run in one step.
func (r *Run) write(name string, data []byte) error {
	path := filepath.Join(r.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return disk.Replace(path, data, 0o666, nil)
}

// OpenRun reads the run in a folder.
func OpenRun(dir string) (*Run, error) {
	file := filepath.Join(dir, runFile)
	data, err := os.ReadFile(file)
	if err != nil {
		const advice = "--run-dir takes the folder of a run that `rcache ci submit` or `generate` has planned"
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	stored := storedRun{Run: &Run{}}
	if err = json.Unmarshal(data, &stored); err == nil {
		err = stored.link()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; plan the run again", file, err)
	}
	stored.Dir, err = filepath.Abs(dir)
	return stored.Run, err
}

// link gives each package its node, and checks all that will name a file.
func (s storedRun) link() (err error) {
	if s.Format != runFormat {
		return fmt.Errorf("it has format %d, and this rcache reads format %d", s.Format, runFormat)
	}
	if s.Run.Lock, err = spec.ParseLock(s.Lock); err != nil {
		return err
	}
	nodes := map[string]*spec.Node{}
	for _, node := range build.Distinct(s.Run.Lock.Nodes()...) {
		nodes[node.Hash] = node
	}
	planned := map[string]bool{}
	for _, p := range s.Plan {
		if p == nil || nodes[p.Hash] == nil {
			return errors.New("its lock lacks one of its packages")
		}
		p.Node, planned[p.Hash] = nodes[p.Hash], true
	}
	isName := regexp.MustCompile(`^[\w~][\w.~+-]*$`).MatchString
	isBroken := func(job *Job) bool {
		isUnplanned := func(hash string) bool { return !planned[hash] }
		return job == nil || !isName(job.Name) || slices.ContainsFunc(job.Packages, isUnplanned)
	}
	if !isName(s.ID) || slices.ContainsFunc(s.allJobs(), isBroken) {
		return errors.New("its id or one of its jobs is damaged")
	}
	return nil
}

// Job returns the job of a name.
func (r *Run) Job(name string) (*Job, error) {
	jobs := r.allJobs()
	i := slices.IndexFunc(jobs, func(job *Job) bool { return job.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the run in %s has no job %q", r.Dir, name)
	}
	return jobs[i], nil
}

// PackagesOf returns what a job builds.
func (r *Run) PackagesOf(job *Job) Packages {
	isOfAnother := func(p *Package) bool { return !slices.Contains(job.Packages, p.Hash) }
	return slices.DeleteFunc(slices.Clone(r.Plan), isOfAnother)
}

// NodesOf returns the nodes of what a job builds.
func (r *Run) NodesOf(job *Job) (nodes []*spec.Node) {
	for _, p := range r.PackagesOf(job) {
		nodes = append(nodes, p.Node)
	}
	return nodes
}

// JobDir returns the folder of a job's report and logs.
func (r *Run) JobDir(job *Job) string {
	return filepath.Join(cmp.Or(job.AdoptedFrom, r.Dir), jobPath(job.Name))
}

func jobPath(name string, file ...string) string {
	return path.Join(jobsFolder, name, path.Join(file...))
}

// StagingFolder is the part of a staging cache that this run alone uses.
func (r *Run) StagingFolder() string { return "run-" + r.ID }

// JobsByHash returns the job of each package that has one.
func (r *Run) JobsByHash() map[string]*Job {
	jobs := map[string]*Job{}
	for _, job := range r.allJobs() {
		for _, hash := range job.Packages {
			jobs[hash] = job
		}
	}
	return jobs
}
