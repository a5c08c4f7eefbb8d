package ci

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"rcache/internal/parallel"
)

const (
	// Sites ask that programs query the controller seldom.
	quickestPoll, slowestPoll = 500 * time.Millisecond, 30 * time.Second
	// controllerPatience outlasts a restart of the controller.
	controllerPatience = 15 * time.Minute
	// reportPatience outlasts what NFS remembers of a folder.
	reportPatience = 70 * time.Second
)

// A follower knows what has become of a run's jobs.
type follower struct {
	*Slurm
	seen     map[string]queued    // as last shown, by name
	silent   map[string]time.Time // since when a job that has ended well lacks its report
	ended    map[string]bool
	failures map[string]string
}

// Wait returns when all jobs have ended. It says, by name, how those ended that did not succeed.
func (s *Slurm) Wait(ctx context.Context) (map[string]string, error) {
	f := follower{s, map[string]queued{}, map[string]time.Time{}, map[string]bool{}, map[string]string{}}
	start, answered := time.Now(), time.Now()
	for {
		switch jobs, err := queue(ctx); {
		case err == nil:
			answered = time.Now()
			if f.update(ctx, jobs); len(f.ended) == len(s.IDs) {
				return f.failures, nil
			}
		case time.Since(answered) > controllerPatience || ctx.Err() != nil:
			return nil, err
		default:
			s.Progress.Warnf("%v; trying again", err)
		}
		if err := parallel.Sleep(ctx, min(quickestPoll+time.Since(start)/20, slowestPoll)); err != nil {
			return nil, err
		}
	}
}

func (f follower) update(ctx context.Context, jobs map[string]queued) {
	var doomed []string
	for _, job := range f.jobs() {
		id := f.IDs[job.Name]
		q, known := jobs[id]
		switch {
		case f.ended[job.Name]:
		case slices.ContainsFunc(job.Needs, f.hasFailed) && q.state == "PENDING":
			// Slurm would cancel it too, but takes a scheduling cycle for each link of a chain.
			f.ended[job.Name] = true
			f.failures[job.Name] = fmt.Sprintf("its Slurm job %s was not run", id)
			doomed = append(doomed, id)
		case !known || q.hasEnded():
			f.end(job, q.state)
		default:
			f.show(job, q)
		}
	}
	if err := cancel(ctx, doomed); err != nil {
		f.Progress.Warn(err)
	}
}

// end goes by the report for a job that Slurm has forgotten, and so has no state.
func (f follower) end(job *Job, state string) {
	id := f.IDs[job.Name]
	report, found := f.Run.report(job)
	isUnreported := func(hash string) bool {
		_, reported := report.find(hash)
		return !reported
	}
	complete := found && !slices.ContainsFunc(job.Packages, isUnreported)
	switch {
	case state == "COMPLETED" && !complete:
		if f.silent[job.Name].IsZero() {
			f.silent[job.Name] = time.Now()
		}
		if time.Since(f.silent[job.Name]) < reportPatience {
			return
		}
		const noReport = "its Slurm job %s left no report in %s, which the nodes must share"
		f.failures[job.Name] = fmt.Sprintf(noReport, id, f.Run.JobDir(job))
	case state == "" && (!complete || Failures(report.Results) != nil):
		f.failures[job.Name] = fmt.Sprintf("its Slurm job %s has left the queue", id)
	case state != "" && state != "COMPLETED":
		f.failures[job.Name] = fmt.Sprintf("its Slurm job %s ended as %s", id, state)
	}
	f.ended[job.Name] = true
	f.Progress.Printf("%s: job %s is %s (%d of %d)", job.Name, id, cmp.Or(state, "over"), len(f.ended), len(f.IDs))
}

// show tells of a job that starts, or that waits for more than its turn.
func (f follower) show(job *Job, q queued) {
	last := f.seen[job.Name]
	f.seen[job.Name] = q
	switch {
	case q.state == "RUNNING" && last.state != q.state:
		f.Progress.Printf("%s: job %s is RUNNING", job.Name, f.IDs[job.Name])
	case q.state == "PENDING" && q.reason != last.reason && !slices.Contains(usualWaits, q.reason):
		f.Progress.Printf("%s: job %s is PENDING: %s", job.Name, f.IDs[job.Name], q.reason)
	}
}

func (f follower) hasFailed(job string) bool { return f.failures[job] != "" }

// usualWaits are the reasons for which a job is pending that are not worth a message.
var usualWaits = []string{"None", "Dependency", "Priority", "Resources"}
