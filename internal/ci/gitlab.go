package ci

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/config"
)

// GitLab's limits. Its smallest plan allows 500 jobs in all the active pipelines of a project, the parent too.
const (
	GitLabJobs  = 490
	GitLabNeeds = 50
)

// OwnJobs is how many jobs a pipeline or a workflow has beside those that build.
const OwnJobs = 2

// GitLab writes child pipelines.
type GitLab struct {
	Settings *config.CI
	Commands Commands
	Needs    int    // how many one job may have
	Checkout string // where this job has it, if it runs on GitLab
}

// Pipeline returns a pipeline that holds its run, and so needs nothing from its parent but the checkout.
func (g GitLab) Pipeline(r *Run) (Document, error) {
	unpack, err := unpackScript(r)
	if err != nil {
		return Document{}, err
	}
	g.Commands.Job, g.Commands.Finish = g.portable(g.Commands.Job), g.portable(g.Commands.Finish)
	stages := list()
	pipeline := mapping().
		// Without a rule, GitLab leaves a merge request's child pipeline empty.
		with("workflow", mapping().with("rules", list(mapping().withText("when", "always").node)).node).
		with("stages", stages)
	add := func(name, stage string, job Document) {
		if n := len(stages.Content); n == 0 || stages.Content[n-1].Value != stage {
			stages.Content = append(stages.Content, text(stage))
		}
		pipeline.with(name, mapping().withText("stage", stage).withAll(job.node).node)
	}

	finish := []string{shellLine(g.Commands.Finish...)}
	if len(r.allJobs()) == 0 {
		finish = append(unpack, finish...)
	} else {
		add(planJob, planJob, g.planJob(r, unpack))
	}
	templates := map[string]string{}
	for _, job := range r.Jobs {
		settings := g.Settings.Job(config.BuildJob, r.NodesOf(job)...)
		definition := gitLabJob(settings)
		// GitLab also limits the size of what it has parsed, which counts "extends" unexpanded.
		if len(r.Jobs) > 100 && len(definition.node.Content) > 0 {
			class := Class(settings)
			if templates[class] == "" {
				templates[class] = fmt.Sprintf(".settings-%d", len(templates)+1)
				pipeline.with(templates[class], definition.node)
			}
			definition = mapping().withText("extends", templates[class])
		}
		if len(job.Needs) < g.Needs {
			definition.with("needs", texts(append([]string{planJob}, job.Needs...)...))
		} else { // it then waits for all earlier stages
			definition.with("dependencies", texts(planJob))
		}
		kept := artifacts(settings, path.Join(r.Dir, jobPath(job.Name)))
		definition.with("script", texts(g.Commands.job(job))).with("artifacts", kept.node)
		add(job.Name, fmt.Sprintf("wave-%d", job.Wave), definition)
	}

	// With no needs, the last job waits for all the others and gets all their artifacts.
	settings := g.Settings.Job(g.Commands.lastKind())
	kept := artifacts(settings, path.Join(r.Dir, junitFile), path.Join(r.Dir, markdownFile))
	kept.with("reports", mapping().withAll(kept.get("reports")).withText("junit", path.Join(r.Dir, junitFile)).node)
	last := mapping().withText("when", "always").withAll(gitLabJob(settings).node)
	add(finishJob, finishJob, last.with("script", texts(finish...)).with("artifacts", kept.node))
	return pipeline, nil
}

// planJob hands the run to the other jobs. It is set up as a builder if it has packages to reuse.
func (g GitLab) planJob(r *Run, script []string) Document {
	settings := g.Settings.Job(config.NoopJob)
	settings.BeforeScript, settings.AfterScript = nil, nil // it does not need rcache
	paths := []string{path.Join(r.Dir, runFile)}
	if r.Reuse != nil {
		settings = g.Settings.Job(config.BuildJob)
		script = append(slices.Clip(script), g.Commands.job(r.Reuse))
		paths = append(paths, path.Join(r.Dir, jobPath(planJob)))
	}
	return gitLabJob(settings).with("script", texts(script...)).with("artifacts", artifacts(settings, paths...).node)
}

// portable starts the paths of recipes and configuration at the top of the checkout, which is elsewhere on each runner.
func (g GitLab) portable(command []string) []string {
	command = slices.Clone(command)
	for i := 1; i < len(command) && g.Checkout != ""; i++ {
		if slices.Contains([]string{"--repo", "--env", "--config-scope", "--site"}, command[i-1]) {
			absolute, _ := filepath.Abs(command[i])
			if relative, err := filepath.Rel(g.Checkout, absolute); err == nil && filepath.IsLocal(relative) {
				command[i] = relative
			}
		}
	}
	return command
}

func gitLabJob(settings config.CIJob) Document {
	return mapping().with("image", settings.Image).with("tags", texts(settings.Tags...)).
		with("variables", variablesWhere(settings.Variables, false).node).withAll(settings.GitLab).
		with("before_script", texts(settings.BeforeScript...)).with("after_script", texts(settings.AfterScript...))
}

// artifacts adds paths to those that the settings ask for.
func artifacts(settings config.CIJob, paths ...string) Document {
	kept := mapping().withAll(Document{settings.GitLab}.get("artifacts")).withText("when", "always")
	all := texts(paths...)
	if more := kept.get("paths"); more != nil {
		all.Content = append(all.Content, more.Content...)
	}
	return kept.with("paths", all)
}

// Class is equal for settings that are.
func Class(settings config.CIJob) string {
	all := gitLabJob(settings).with("slurm", texts(settings.Slurm...)).with("github", settings.GitHub)
	described, _ := all.YAML() // it was read from YAML
	return string(described)
}

// unpackScript returns commands that write a run to its folder.
func unpackScript(r *Run) ([]string, error) {
	data, err := r.encode()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, _ = compressor.Write(data) // a buffer takes all
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	lines := []string{"base64 -d <<'END' | gzip -d > " + shellLine(path.Join(r.Dir, runFile))}
	for line := range slices.Chunk(packed.Bytes(), 90) {
		lines = append(lines, base64.StdEncoding.EncodeToString(line))
	}
	return []string{shellLine("mkdir", "-p", "--", r.Dir), strings.Join(lines, "\n") + "\nEND\n"}, nil
}
