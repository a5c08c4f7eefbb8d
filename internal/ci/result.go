package ci

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/text/redact"
	"rcache/verify"
)

// A Result is what became of a package.
type Result struct {
	buildcache.Ref
	Status  build.Status `json:"status"`
	Log     string       `json:"log,omitempty"`
	Error   string       `json:"error,omitempty"`
	Excerpt []string     `json:"excerpt,omitempty"`
	Blocked bool         `json:"blocked,omitempty"` // it failed without being tried
	Seconds float64      `json:"seconds,omitempty"`
	Job     string       `json:"job,omitempty"`
	Host    string       `json:"host,omitempty"`
	// Reason and From are those of a [build.Outcome].
	Reason string          `json:"reason,omitempty"`
	From   *buildcache.Ref `json:"from,omitempty"`

	Staged   *Staged `json:"staged,omitempty"`
	Promoted bool    `json:"promoted,omitempty"`
}

// Staged names exactly what a job has put into the staging cache.
type Staged struct {
	Manifest verify.Digest `json:"manifest"`
	// BuiltWith has, by hash, the manifests that the build took from the staging cache.
	BuiltWith map[string]verify.Digest `json:"built_with,omitempty"`
}

// ResultOf returns a build's outcome as a result.
func ResultOf(o build.Outcome) Result {
	return Result{
		Ref: o.Ref, Status: o.Status, Log: o.Log, Error: o.Error,
		Excerpt: o.Excerpt, Blocked: o.Blocked, Seconds: o.Seconds, Reason: o.Reason, From: o.From,
	}
}

// A Report is what one job says of its packages.
type Report struct {
	Run     string   `json:"run"`
	Results []Result `json:"results"`
	Error   string   `json:"error,omitempty"` // why the job ended early
}

func (report Report) find(hash string) (Result, bool) {
	i := slices.IndexFunc(report.Results, func(r Result) bool { return r.Hash == hash })
	if i < 0 {
		return Result{}, false
	}
	return report.Results[i], true
}

// WriteReport replaces a job's report.
func (r *Run) WriteReport(job *Job, report Report) error {
	report.Run = r.ID
	data, err := json.MarshalIndent(report, "", " ")
	if err != nil {
		return err
	}
	return r.write(jobPath(job.Name, reportFile), append(data, '\n'))
}

// report returns a job's report. One that another run has left in the folder counts as none.
func (r *Run) report(job *Job) (report Report, found bool) {
	data, err := os.ReadFile(filepath.Join(r.JobDir(job), reportFile))
	if err != nil {
		return Report{}, false
	}
	if err := json.Unmarshal(data, &report); err != nil {
		return Report{Error: "its report is damaged: " + err.Error()}, true
	}
	if report.Run != r.ID && job.AdoptedFrom == "" {
		return Report{}, false
	}
	return report, true
}

// Results returns what became of each package, dependencies first. endings has,
// by a job's name, what its engine says of a job that did not succeed.
func (r *Run) Results(endings map[string]string) []Result {
	last := &Job{Name: finishJob}
	promotion, _ := r.report(last)
	results := r.reported(endings)
	for i, result := range results {
		if result.Staged == nil {
			continue
		}
		if promoted, found := promotion.find(result.Hash); found {
			results[i] = promoted
		} else {
			results[i].refuse(explainSilence(last, promotion, endings))
			results[i].Log, results[i].Excerpt = lastLines(filepath.Join(r.JobDir(last), outputFile))
		}
	}
	return results
}

// reported is Results before promotion. A job speaks only for the packages that it was given.
func (r *Run) reported(endings map[string]string) []Result {
	jobOf, reports := r.JobsByHash(), map[*Job]Report{}
	for _, job := range r.allJobs() {
		reports[job], _ = r.report(job)
	}
	results := make([]Result, len(r.Plan))
	for i, p := range r.Plan {
		job := jobOf[p.Hash]
		if job == nil {
			results[i] = Result{Ref: p.Ref, Status: p.Status}
			if p.Status == Missing { // no job needs it, in a run that publishes nothing
				results[i].Status = build.Reused
			}
			continue
		}
		result, found := reports[job].find(p.Hash)
		if !found {
			result = Result{Status: build.Failed, Error: explainSilence(job, reports[job], endings)}
			output, said := lastLines(filepath.Join(r.JobDir(job), outputFile))
			log, lines := lastLines(build.Places{Logs: r.JobDir(job)}.Log(p.Node))
			result.Log, result.Excerpt = cmp.Or(log, output), slices.Concat(lines, said)
		} else if result.Log != "" { // the folder may have come from another machine
			result.Log = filepath.Join(r.JobDir(job), filepath.Base(result.Log))
		}
		result.Ref, result.Job = p.Ref, job.Name
		results[i] = result
	}
	r.blame(results, func(hash string) bool { _, found := reports[jobOf[hash]].find(hash); return !found })
	return results
}

// blame marks as blocked the packages of which nothing was heard because an earlier one failed.
func (r *Run) blame(results []Result, unheard func(hash string) bool) {
	byHash := map[string]*Result{}
	for i := range results {
		byHash[results[i].Hash] = &results[i]
	}
	causeIn := map[string]*Result{} // by job: the first failure in it or before it
	for _, job := range r.allJobs() {
		before := causeIn[planJob] // every other job waits for it
		for _, need := range job.Needs {
			before = cmp.Or(before, causeIn[need])
		}
		causeIn[job.Name] = before
		for _, hash := range job.Packages {
			result := byHash[hash]
			if before != nil && unheard(hash) {
				cause := fmt.Sprintf("it waited for %s, which failed", before.Ref)
				*result = Result{Ref: result.Ref, Status: build.Failed, Blocked: true, Job: job.Name, Error: cause}
			} else if result.Status == build.Failed {
				causeIn[job.Name] = cmp.Or(causeIn[job.Name], result)
			}
		}
	}
}

// explainSilence says why a job has not reported on a package.
func explainSilence(job *Job, report Report, endings map[string]string) string {
	unexplained := fmt.Sprintf("the job %s has not reported on it: it was stopped, or has not run", job.Name)
	return cmp.Or(report.Error, endings[job.Name], unexplained)
}

// lastLines returns path and the end of that file, or nothing if it cannot be read.
func lastLines(path string) (string, []string) {
	const mostBytes, mostLines = 4 << 10, 10
	file, err := os.Open(path)
	if err != nil {
		return "", nil
	}
	defer file.Close()
	_, _ = file.Seek(-mostBytes, io.SeekEnd) // a shorter file is read whole
	tail, _ := io.ReadAll(io.LimitReader(file, mostBytes))
	lines := strings.FieldsFunc(redact.Text(string(tail)), func(c rune) bool { return c == '\n' || c == '\r' })
	return path, lines[max(0, len(lines)-mostLines):]
}

// Failures returns an error that shows each failure with the end of its log, or nil.
func Failures(results []Result) error {
	var errs []error
	for _, r := range results {
		if r.Status != build.Failed || r.Blocked {
			continue
		}
		text := strings.Join(append([]string{r.Error}, r.Excerpt...), "\n  | ")
		if r.Log != "" {
			text += "\n  The whole log is " + r.Log
		}
		errs = append(errs, fmt.Errorf("%s failed: %s", r.Ref, text))
	}
	return errors.Join(errs...)
}
