package ci

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"rcache/internal/config"
	"rcache/internal/progress"
)

const (
	scriptFile = "job.sh"
	outputFile = "slurm.out"
)

// Slurm submits the jobs of one run and follows them. It needs no accounting.
type Slurm struct {
	Run      *Run
	Settings *config.CI
	Commands Commands
	Cache    string // where the jobs push
	Progress *progress.Reporter

	// IDs has Slurm's id of each job that is queued, by name.
	IDs map[string]string
}

// A queued is a job as squeue shows it.
type queued struct{ state, reason, comment string }

// hasEnded is false for any state that is not known, as Slurm adds passing ones.
func (q queued) hasEnded() bool {
	final := []string{
		"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
		"NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT",
	}
	return slices.Contains(final, q.state)
}

// slurmCommand runs a program without the variables whose names start with one of unset.
func slurmCommand(ctx context.Context, unset []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(unset, func(start string) bool { return strings.HasPrefix(variable, start) })
	})
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%w; run this where Slurm's commands are, such as on a login node", err)
	case err != nil:
		return "", fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(complaint.String()))
	}
	return string(out), nil
}

// queue returns this user's jobs by id. Slurm forgets one some minutes after its end (MinJobAge).
func queue(ctx context.Context) (map[string]queued, error) {
	out, err := slurmCommand(ctx, []string{"SQUEUE_"}, "squeue",
		"--noheader", "--all", "--states=all", "--user="+strconv.Itoa(os.Getuid()), "--format=%i|%T|%r|%k")
	jobs := map[string]queued{}
	for line := range strings.Lines(out) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "|", 4); len(fields) == 4 {
			jobs[fields[0]] = queued{fields[1], fields[2], fields[3]}
		}
	}
	return jobs, err
}

// mark starts the comment of a job, and is equal for jobs that do the same work.
func (s *Slurm) mark(job *Job) string {
	work := []string{s.Cache, job.Name}
	for _, p := range s.Run.PackagesOf(job) {
		work = append(work, p.Hash, p.InputDigest, strconv.FormatBool(p.Rebuild))
	}
	if s.Commands.Promotes { // what another run stages is of no use to this one
		work = append(work, s.Run.ID)
	}
	return fmt.Sprintf("rcache %.12x ", sha256.Sum256([]byte(strings.Join(work, "\n"))))
}

// Adopt takes over the jobs that an earlier run still has in the queue, but not those that wait for one that is lost.
func (s *Slurm) Adopt(ctx context.Context) error {
	jobs, err := queue(ctx)
	s.IDs = map[string]string{}
	for _, job := range s.Run.Jobs {
		if slices.ContainsFunc(job.Needs, func(need string) bool { return s.IDs[need] == "" }) {
			continue
		}
		mark := s.mark(job)
		for id, q := range jobs {
			dir, same := strings.CutPrefix(q.comment, mark)
			if same && !q.hasEnded() && q.state != "COMPLETING" && q.reason != "DependencyNeverSatisfied" {
				s.IDs[job.Name], job.AdoptedFrom = id, dir
			}
		}
	}
	return err
}

// Submit queues the jobs that were not adopted: all of them, or after a failure none.
func (s *Slurm) Submit(ctx context.Context) error {
	var own []string
	for _, job := range s.jobs() {
		if job.AdoptedFrom != "" {
			continue
		}
		// An interrupted sbatch might leave a job of which nobody knows.
		id, err := s.submit(context.WithoutCancel(ctx), job)
		if err == nil {
			s.IDs[job.Name], own = id, append(own, id)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			cancelErr := cancel(ctx, own)
			return errors.Join(fmt.Errorf("cannot submit %s, so the run is cancelled: %w", job.Name, err), cancelErr)
		}
	}
	return nil
}

// AllIDs returns the ids of the jobs that are queued.
func (s *Slurm) AllIDs() []string { return slices.Sorted(maps.Values(s.IDs)) }

// Describe sums up what was submitted.
func (s *Slurm) Describe() string {
	own := slices.DeleteFunc(slices.Clone(s.jobs()), func(job *Job) bool { return job.AdoptedFrom != "" })
	text := "submitted " + english.Plural(len(own), "job", "")
	if adopted := len(s.IDs) - len(own); adopted > 0 {
		text += fmt.Sprintf(", beside %d that an earlier run has queued", adopted)
	}
	return text
}

// jobs returns those of the run, and the one that promotes if there is any.
func (s *Slurm) jobs() []*Job {
	if !s.Commands.Promotes {
		return s.Run.Jobs
	}
	return append(slices.Clip(s.Run.Jobs), &Job{Name: finishJob})
}

func cancel(ctx context.Context, ids []string) (err error) {
	if len(ids) > 0 {
		args := append([]string{"--quiet"}, ids...)
		_, err = slurmCommand(context.WithoutCancel(ctx), []string{"SCANCEL_"}, "scancel", args...)
	}
	return err
}

func (s *Slurm) submit(ctx context.Context, job *Job) (id string, err error) {
	settings, command := s.Settings.Job(config.BuildJob, s.Run.NodesOf(job)...), s.Commands.job(job)
	var unset []string
	if s.Commands.ReleaseKey != "" {
		unset = []string{s.Commands.ReleaseKey + "=", "COSIGN_PASSWORD="}
	}
	dependency := "afterok"
	for _, need := range job.Needs {
		dependency += ":" + s.IDs[need]
	}
	if job.Name == finishJob { // it promotes what was built, whatever else has failed
		settings, command, unset = s.Settings.Job(config.SigningJob), shellLine(s.Commands.Finish...), nil
		dependency = "afterany:" + strings.Join(s.AllIDs(), ":")
	}
	script, err := batchScript(settings, command)
	if err != nil {
		return "", err
	}
	if err := s.Run.write(jobPath(job.Name, scriptFile), script); err != nil {
		return "", err
	}
	args := slices.Concat([]string{"--parsable", "--nodes=1", "--ntasks=1", "--export=ALL"}, settings.Slurm, []string{
		"--job-name=rcache-" + job.Name, "--comment=" + s.mark(job) + s.Run.Dir,
		"--output=" + strings.ReplaceAll(filepath.Join(s.Run.JobDir(job), outputFile), "%", "%%"),
		"--kill-on-invalid-dep=yes", // by default, a job whose dependency failed stays queued for ever
	})
	if strings.Contains(dependency, ":") {
		args = append(args, "--dependency="+dependency)
	}
	out, err := slurmCommand(ctx, unset, "sbatch", append(args, filepath.Join(s.Run.JobDir(job), scriptFile))...)
	if err != nil {
		return "", err
	}
	// A site's filter may print before the id, and a cluster's name may follow it.
	match := regexp.MustCompile(`(?m)^(\d+)(;.*)?$`).FindStringSubmatch(out)
	if match == nil {
		return "", fmt.Errorf("sbatch gave no job id: %q", out)
	}
	return match[1], nil
}

// batchScript is for bash, since a site's "module" is a function of that shell.
func batchScript(settings config.CIJob, command string) ([]byte, error) {
	lines := []string{"#!/bin/bash", "set -e"}
	for _, name := range slices.Sorted(maps.Keys(settings.Variables)) {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
			return nil, fmt.Errorf("the ci section has the variable %q, which a shell cannot set", name)
		}
		if value := settings.Variables[name]; !isExpression(value) {
			lines = append(lines, "export "+name+"="+shellValue(value))
		}
	}
	lines = append(lines, settings.BeforeScript...)
	if len(settings.AfterScript) == 0 {
		lines = append(lines, "exec "+command)
	} else { // the trap lets rcache end in good order when the job is cancelled
		lines = append(lines, "set +e", "trap : TERM", command, "rcache_status=$?", "(")
		lines = append(lines, settings.AfterScript...)
		lines = append(lines, ")", "exit $rcache_status")
	}
	return []byte(strings.Join(lines, "\n") + "\n"), nil
}

// shellValue quotes all but $NAME and ${NAME}, and reads $$ as $, as GitLab does.
func shellValue(value string) string {
	special := regexp.MustCompile(`\$\$|\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}|[$"\\` + "`]")
	return `"` + special.ReplaceAllStringFunc(value, func(found string) string {
		if found == "$$" || len(found) == 1 {
			return `\` + found[:1]
		}
		return found
	}) + `"`
}
