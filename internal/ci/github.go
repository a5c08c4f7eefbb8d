package ci

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"

	"rcache/internal/build"
	"rcache/internal/config"
	"rcache/spec"
)

const (
	// GitHubJobs is the most that GitHub's matrices may make in one run.
	GitHubJobs = 256
	// GitHubWaves keeps a workflow far below GitHub's 500 KB.
	GitHubWaves = 64

	isPullRequest  = "github.event_name == 'pull_request'"
	notPullRequest = "github.event_name != 'pull_request'"
	// A job with an empty matrix is an error, and one after a failure is
	// skipped unless its condition asks for the status.
	isPlanned = "!cancelled() && needs.plan.result == 'success'"
)

// GitHub writes workflows. GitHub runs only those that are committed, so the first
// job of one plans, and fills the matrices of a fixed number of waves.
type GitHub struct {
	Settings *config.CI
	Commands Commands
	Waves    int
	RunDir   string
}

// WavesFor returns how many waves build a graph from nothing, and a few for it to grow.
func WavesFor(roots []*spec.Node) int {
	const spare = 2
	depth, deepest := map[string]int{}, 0
	for _, node := range build.Distinct(roots...) {
		for _, dep := range node.Deps {
			depth[node.Hash] = max(depth[node.Hash], depth[dep.Node.Hash])
		}
		if node.External == nil {
			depth[node.Hash]++
		}
		deepest = max(deepest, depth[node.Hash])
	}
	return min(deepest+spare, GitHubWaves)
}

// A Matrix is the jobs of one wave.
type Matrix struct {
	Wave    string      `json:"wave"`
	Include []MatrixJob `json:"include"`
}

// A MatrixJob is a job, with those of its settings that a matrix can hold.
type MatrixJob struct {
	Job       string            `json:"job"`
	Tags      []string          `json:"tags"`
	Image     string            `json:"image"`
	Variables map[string]string `json:"variables"`
}

func waveName(number int) string { return fmt.Sprintf("wave-%d", number) }

// Matrices returns one matrix for each wave of the workflow. The last may be empty.
func (g GitHub) Matrices(r *Run) ([]Matrix, error) {
	fixed := func(s config.CIJob) string {
		rest := config.CIJob{BeforeScript: s.BeforeScript, AfterScript: s.AfterScript, GitHub: s.GitHub}
		rest.GitLab = variablesWhere(s.Variables, true).node
		return Class(rest)
	}
	general := fixed(g.Settings.Job(config.BuildJob))
	matrices := make([]Matrix, g.Waves)
	for i := range matrices {
		matrices[i] = Matrix{Wave: waveName(i + 1), Include: []MatrixJob{}}
	}
	for _, job := range r.Jobs {
		settings := g.Settings.Job(config.BuildJob, r.NodesOf(job)...)
		if fixed(settings) != general {
			return nil, fmt.Errorf("the job %s has scripts, expressions or github settings of its own; "+
				"on GitHub, a submapping can set only tags, image and plain variables", job.Name)
		}
		maps.DeleteFunc(settings.Variables, func(_, value string) bool { return isExpression(value) })
		wave := &matrices[job.Wave-1]
		entry := MatrixJob{job.Name, runnerLabels(settings), imageName(settings), settings.Variables}
		wave.Include = append(wave.Include, entry)
	}
	return matrices, nil
}

func runnerLabels(settings config.CIJob) []string {
	if len(settings.Tags) == 0 {
		return []string{"ubuntu-latest"}
	}
	return settings.Tags
}

func imageName(settings config.CIJob) string {
	return cmp.Or(Document{settings.Image}.get("name"), settings.Image, &yaml.Node{}).Value
}

// Workflow returns a workflow that builds the given specs, or else the environment.
func (g GitHub) Workflow(specs []string) (Document, error) {
	for _, kind := range []config.JobKind{config.BuildJob, config.ServiceJob, config.SigningJob} {
		for _, key := range []string{"env", "if", "name", "needs", "outputs", "strategy"} {
			if (Document{g.Settings.Job(kind).GitHub}).get(key) != nil {
				return Document{}, fmt.Errorf("the ci section cannot set a job's github:%s, which rcache writes; "+
					"variables go under variables", key)
			}
		}
	}
	jobs := mapping().with(planJob, g.planJob(specs).node)
	all := []string{planJob}
	for number := 1; number <= g.Waves; number++ {
		jobs.with(waveName(number), g.waveJob(waveName(number), all[len(all)-1]).node)
		all = append(all, waveName(number))
	}
	if g.Commands.Promotes { // a pull request may not enter the environment that holds the release key
		jobs.with(finishJob, g.lastJob(config.SigningJob, all, isPlanned+" && "+notPullRequest).node)
		jobs.with("report", g.lastJob(config.ServiceJob, all, isPlanned+" && "+isPullRequest).node)
	} else {
		jobs.with(finishJob, g.lastJob(config.ServiceJob, all, isPlanned).node)
	}
	always := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	branches := mapping().with("branches", texts("main", "master"))
	events := mapping().with("push", branches.node).with("pull_request", always).with("workflow_dispatch", always)
	return mapping().withText("name", "rcache").with("on", events.node).
		with("permissions", mapping().withText("contents", "read").node).
		with("defaults", mapping().with("run", mapping().withText("shell", "bash").node).node).
		with("jobs", jobs.node), nil
}

func (g GitHub) planJob(specs []string) Document {
	settings := g.Settings.Job(config.ServiceJob)
	outputs := mapping()
	for number := 1; number <= g.Waves; number++ {
		outputs.withText(waveName(number), expression("steps.plan.outputs."+waveName(number)))
	}
	command := shellLine(g.Commands.Plan...)
	if !slices.Contains(g.Commands.Plan, "--no-push") {
		command += ` --no-push="$RCACHE_PULL_REQUEST"`
		settings.Variables["RCACHE_PULL_REQUEST"] = expression(isPullRequest)
	}
	if len(specs) > 0 {
		command += " -- " + shellLine(specs...)
	}
	plan := runStep(settings, command+` >> "$GITHUB_OUTPUT"`, g.Commands.BuilderKey).withText("id", "plan")
	job := placed(mapping(), settings).with("outputs", outputs.node)
	return gitHubJob(job, settings, plan, upload("rcache-run", g.RunDir))
}

func (g GitHub) waveJob(name, after string) Document {
	settings := g.Settings.Job(config.BuildJob)
	matrix := "needs.plan.outputs." + name
	include := mapping().withText("include", expression("fromJSON("+matrix+")"))
	strategy := mapping().with("fail-fast", scalar(false)).with("matrix", include.node)
	job := mapping().withText("name", expression("matrix.job || '"+name+"'")).
		with("needs", texts(slices.Compact([]string{planJob, after})...)).
		withText("if", expression(isPlanned+" && "+matrix+" != '[]'")).with("strategy", strategy.node).
		withText("runs-on", expression("matrix.tags")).
		withText("container", expression("matrix.image")).
		withText("env", expression("matrix.variables"))
	settings.Variables["RCACHE_JOB"] = expression("matrix.job")
	results := upload("rcache-job-"+expression("matrix.job"), path.Join(g.RunDir, jobsFolder))
	return gitHubJob(job, settings,
		download("name", "rcache-run", g.RunDir),
		runStep(settings, shellLine(g.Commands.Job...)+` "$RCACHE_JOB"`, g.Commands.BuilderKey),
		results.withText("if", expression("always()")))
}

func (g GitHub) lastJob(kind config.JobKind, needs []string, condition string) Document {
	settings := g.Settings.Job(kind)
	var keys []string
	if kind == config.SigningJob {
		keys = []string{g.Commands.BuilderKey, g.Commands.ReleaseKey}
	}
	job := mapping().with("needs", texts(needs...)).withText("if", expression(condition))
	return gitHubJob(placed(job, settings), settings,
		download("name", "rcache-run", g.RunDir),
		download("pattern", "rcache-job-*", path.Join(g.RunDir, jobsFolder)),
		runStep(settings, shellLine(g.Commands.Finish...)+` --summary "$GITHUB_STEP_SUMMARY"`, keys...),
		upload("rcache-report", path.Join(g.RunDir, junitFile)).withText("if", expression("always()")))
}

func expression(code string) string { return "${{ " + code + " }}" }

// placed says where a job without a matrix runs.
func placed(job Document, settings config.CIJob) Document {
	job.with("runs-on", texts(runnerLabels(settings)...))
	if len(settings.Tags) > 0 { // linters take a plain label that is not GitHub's own for a mistake
		labels, _ := json.Marshal(settings.Tags) // it holds only text
		job.withText("runs-on", expression("fromJSON('"+strings.ReplaceAll(string(labels), "'", "''")+"')"))
	}
	if settings.Image != nil {
		job.withText("container", imageName(settings))
	}
	return job.with("env", variablesWhere(settings.Variables, false).node)
}

// gitHubJob adds the user's keys to a job, and puts the checkout and the user's steps before the given ones.
func gitHubJob(job Document, settings config.CIJob, steps ...Document) Document {
	all := list(action("actions/checkout@v4", mapping().with("persist-credentials", scalar(false))).node)
	if more := (Document{settings.GitHub}).get("steps"); more != nil {
		all.Content = append(all.Content, more.Content...)
	}
	if len(settings.AfterScript) > 0 {
		script := strings.Join(settings.AfterScript, "\n")
		after := mapping().withText("if", expression("always()")).withText("run", script)
		steps = slices.Insert(steps, len(steps)-1, after)
	}
	for _, step := range steps {
		all.Content = append(all.Content, step.node)
	}
	return job.withAll(settings.GitHub).with("steps", all)
}

// runStep gives a command the secrets that are named as the variables of keys, but never in a pull request.
func runStep(settings config.CIJob, command string, keys ...string) Document {
	env := mapping()
	for _, key := range keys {
		if key != "" {
			env.withText(key, expression(notPullRequest+" && secrets."+key+" || ''"))
		}
	}
	return mapping().with("env", env.withAll(variablesWhere(settings.Variables, true).node).node).
		withText("run", strings.Join(append(slices.Clip(settings.BeforeScript), command), "\n"))
}

func action(name string, inputs Document) Document {
	return mapping().withText("uses", name).with("with", inputs.node)
}

func upload(name, path string) Document {
	inputs := mapping().withText("name", name).withText("path", path).with("overwrite", scalar(true))
	return action("actions/upload-artifact@v4", inputs)
}

func download(by, name, path string) Document {
	inputs := mapping().withText(by, name).withText("path", path)
	if by == "pattern" {
		inputs.with("merge-multiple", scalar(true))
	}
	return action("actions/download-artifact@v4", inputs)
}
