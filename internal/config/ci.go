package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"rcache/spec"
)

// CI is the ci section, which says how the jobs of a pipeline are set up. See docs/ci.md.
type CI struct {
	Target  string   // the engine, if one is named
	Ignored []string // what it holds that has no effect

	steps []ciStep // in the order in which they apply
}

// A JobKind is a name that a section of pipeline-gen has before "-job".
type JobKind string

// The kinds of job that rcache has. Spack's others are ignored.
const (
	BuildJob   JobKind = "build"
	SigningJob JobKind = "signing" // the last job, if it promotes
	ServiceJob JobKind = "reindex" // one that runs rcache to plan or to report
	NoopJob    JobKind = "noop"    // one that needs only a shell
	anyJob     JobKind = "any"
)

// A CIJob is how one job is set up.
type CIJob struct {
	Image                     *yaml.Node // a name, or a mapping with one; nil if not set
	Tags                      []string
	Variables                 map[string]string
	BeforeScript, AfterScript []string

	Slurm  []string   // options of sbatch, such as --mem=4G
	GitLab *yaml.Node // a mapping of all other keys, as they are written
	GitHub *yaml.Node // the mapping under "github"
}

// A ciStep changes the settings of the jobs of one kind.
type ciStep struct {
	kind      JobKind
	choices   []ciChoice // bottom first
	onlyFirst bool
}

type ciChoice struct {
	isMatched   bool // it is for the packages in match alone
	match       []*spec.Spec
	remove, add *value
	mode        string
}

// CI reads the ci section. Only the commands that use it hear of its mistakes.
func (c *Config) CI() (*CI, error) {
	r := &reader{toolchains: c.toolchains}
	ci := &CI{}
	for _, e := range r.entries(c.ci) {
		switch e.key {
		case "target":
			ci.Target = r.text(e.value)
		case "pipeline-gen":
			for _, section := range slices.Backward(r.list(e.value)) {
				ci.steps = append(ci.steps, r.ciSteps(section)...)
			}
		default:
			r.only(c.ci, "pipeline-gen", "target", "rebuild-index", "broken-specs-url", "broken-tests-packages")
			r.ignore("ci:" + e.key)
		}
	}
	ci.Ignored = r.ignored
	return ci, r.err
}

func (r *reader) ciSteps(section *value) (steps []ciStep) {
	if section.index("submapping") >= 0 {
		return []ciStep{r.submapping(section)}
	}
	known := []string{"submapping", "dynamic-mapping"}
	for _, kind := range []JobKind{anyJob, BuildJob, SigningJob, ServiceJob, NoopJob, "cleanup", "copy"} {
		key := string(kind) + "-job"
		known = append(known, key, key+"-remove")
		switch {
		case section.get(key) == nil && section.get(key+"-remove") == nil:
		case kind != "cleanup" && kind != "copy":
			steps = append(steps, ciStep{kind: kind, choices: []ciChoice{r.ciChoice(section, key)}})
		default:
			r.ignore("ci:" + key)
		}
	}
	if r.only(section, known...); section.get("dynamic-mapping") != nil {
		r.ignore("ci:dynamic-mapping")
	}
	return steps
}

func (r *reader) submapping(section *value) ciStep {
	r.only(section, "submapping", "match_behavior")
	behaviour := r.text(section.get("match_behavior"))
	if !slices.Contains([]string{"", "first", "merge"}, behaviour) {
		r.fail(section.get("match_behavior"), "match_behavior must be first or merge")
	}
	step := ciStep{kind: BuildJob, onlyFirst: behaviour != "merge"}
	for _, item := range slices.Backward(r.list(section.get("submapping"))) {
		r.only(item, "match", "build-job", "build-job-remove")
		choice := r.ciChoice(item, "build-job")
		choice.isMatched = true
		choice.match = each(r.oneOrMore(r.need(item, "match")), r.spec)
		step.choices = append(step.choices, choice)
	}
	return step
}

func (r *reader) ciChoice(section *value, key string) ciChoice {
	choice := ciChoice{remove: section.get(key + "-remove"), add: section.get(key)}
	r.entries(choice.remove)
	r.ciJob(choice.add) // merging keeps the shapes that this checks
	if choice.add != nil {
		choice.mode = section.entries[section.index(key)].mode
	}
	return choice
}

// Job returns the settings of a job, which builds the given packages if it is a BuildJob.
// A kind of job for which there is no section is set up as those that build.
func (ci *CI) Job(kind JobKind, packages ...*spec.Node) CIJob {
	if !slices.ContainsFunc(ci.steps, func(s ciStep) bool { return s.kind == kind }) {
		kind = BuildJob
	}
	isBuilt := func(s *spec.Spec) bool {
		return slices.ContainsFunc(packages, func(n *spec.Node) bool { return n.Satisfies(s) })
	}
	var job *value
	for _, step := range ci.steps {
		for _, choice := range step.choices {
			isOtherKind := step.kind != kind && step.kind != anyJob
			if isOtherKind || choice.isMatched && !slices.ContainsFunc(choice.match, isBuilt) {
				continue
			}
			job = merge(without(job, choice.remove), choice.add, choice.mode)
			if step.onlyFirst {
				break
			}
		}
	}
	return (&reader{}).ciJob(job)
}

// without drops from v the list items that unwanted has, and the keys that it marks with "::".
func without(v, unwanted *value) *value {
	if v == nil || unwanted == nil || v.kind != unwanted.kind {
		return v
	}
	rest := *v
	rest.items = v.itemsNotIn(unwanted)
	rest.entries = nil
	for _, e := range v.entries {
		if i := unwanted.index(e.key); i < 0 || unwanted.entries[i].mode != ":" {
			e.value = without(e.value, unwanted.get(e.key))
			rest.entries = append(rest.entries, e)
		}
	}
	return &rest
}

func (r *reader) ciJob(v *value) CIJob {
	job := CIJob{Variables: map[string]string{}}
	others := &value{kind: mapping}
	for _, e := range r.entries(v) {
		switch e.key {
		case "image":
			job.Image = e.value.node()
			if e.value != nil && !e.value.is(scalar) {
				r.entries(e.value)
				r.text(e.value.get("name"))
			}
		case "tags":
			job.Tags = r.texts(e.value)
		case "variables":
			for _, variable := range r.entries(e.value) {
				job.Variables[variable.key] = r.text(variable.value)
			}
		case "before_script":
			job.BeforeScript = r.script(e.value)
		case "after_script":
			job.AfterScript = r.script(e.value)
		case "slurm":
			job.Slurm = r.sbatchOptions(e.value)
		case "github":
			r.entries(e.value)
			r.list(e.value.get("steps"))
			job.GitHub = e.value.node()
		case "artifacts": // rcache adds to them
			r.entries(e.value)
			r.entries(e.value.get("reports"))
			r.list(e.value.get("paths"))
			others.entries = append(others.entries, e)
		case "script", "stage", "needs", "dependencies":
			r.ignore("a job's " + e.key)
		default:
			others.entries = append(others.entries, e)
		}
	}
	job.GitLab = others.node()
	return job
}

// script reads a list of commands, and of lists of commands.
func (r *reader) script(v *value) (lines []string) {
	for _, item := range r.oneOrMore(v) {
		lines = append(lines, r.texts(item)...)
	}
	return lines
}

func (r *reader) sbatchOptions(v *value) (options []string) {
	reserved := []string{
		"array", "chdir", "comment", "dependency", "error", "job-name", "kill-on-invalid-dep", "output", "wait", "wrap",
	}
	for _, e := range r.entries(v) {
		name := strings.ReplaceAll(strings.TrimPrefix(e.key, "--"), "_", "-")
		switch {
		case e.value == nil:
		case slices.Contains(reserved, name):
			r.fail(e.value, "rcache decides sbatch's --%s itself", name)
		case len(name) < 2 || name[0] == '-':
			r.fail(e.value, "give the long name of sbatch's option %s, such as cpus-per-task for -c", e.key)
		case !e.value.isBool():
			options = append(options, "--"+name+"="+r.text(e.value))
		case r.boolean(e.value, false):
			options = append(options, "--"+name)
		}
	}
	return options
}

// node returns a value as YAML, without its place. It is nil for nil.
func (v *value) node() *yaml.Node {
	if v == nil {
		return nil
	}
	kinds := [...]yaml.Kind{scalar: yaml.ScalarNode, sequence: yaml.SequenceNode, mapping: yaml.MappingNode}
	n := &yaml.Node{Kind: kinds[v.kind], Tag: v.tag, Value: v.text, Content: each(v.items, (*value).node)}
	for _, e := range v.entries {
		if e.value != nil {
			n.Content = append(n.Content, textNode(e.key), e.value.node())
		}
	}
	return n
}
