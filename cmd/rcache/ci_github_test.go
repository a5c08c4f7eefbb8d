package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"
)

func init() { scriptCommands["workflow"] = scriptCommand("CHECKOUT EVENT SECRETS", runWorkflow) }

type workflowJob struct {
	If          string
	Environment string
	Env         yaml.Node
	Outputs     map[string]string
	Strategy    struct{ Matrix struct{ Include string } }
	Steps       []workflowStep
}

type workflowStep struct {
	ID, If, Uses, Run string
	With, Env         map[string]string
}

// A runner stands in for GitHub. It knows the actions and expressions that rcache writes, and fails on any other.
type runner struct {
	*testscript.TestScript
	checkout, secrets, dir string
	contexts               map[string]string
}

// runWorkflow runs the jobs of CHECKOUT's workflow one after another, each in a copy with a home of
// its own, and prints how each ended. A secret is the file SECRETS/NAME or SECRETS/ENVIRONMENT/NAME.
func runWorkflow(ts *testscript.TestScript, args []string) {
	var workflow struct{ Jobs yaml.Node }
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(filepath.Join(args[0], ".github/workflows/rcache.yml"))), &workflow))
	contexts := map[string]string{"github.event_name": args[1], "!cancelled()": "true", "always()": "true"}
	r := runner{ts, ts.MkAbs(args[0]), ts.MkAbs(args[2]), ts.MkAbs("runner"), contexts}
	ts.Check(os.RemoveAll(r.dir))
	var ends []string
	for pair := range slices.Chunk(workflow.Jobs.Content, 2) {
		var job workflowJob
		ts.Check(pair[1].Decode(&job))
		id := pair[0].Value
		if job.If != "" && r.expand(job.If) == "" {
			ends = append(ends, id+" skipped")
			continue
		}
		matrix := []map[string]json.RawMessage{{"job": []byte(`"` + id + `"`)}}
		if include := job.Strategy.Matrix.Include; include != "" {
			ts.Check(json.Unmarshal([]byte(r.expand(include)), &matrix))
			if len(matrix) == 0 {
				ts.Fatalf("%s has an empty matrix", id)
			}
		}
		for _, item := range matrix {
			r.contexts["matrix.job"] = strings.Trim(string(item["job"]), `"`)
			r.contexts["matrix.variables"] = string(item["variables"])
			r.contexts["needs."+id+".result"] = r.run(job)
			ends = append(ends, r.contexts["matrix.job"]+" "+r.contexts["needs."+id+".result"])
		}
		for name, value := range job.Outputs {
			r.contexts["needs."+id+".outputs."+name] = r.expand(value)
		}
	}
	fmt.Fprintln(ts.Stdout(), strings.Join(ends, "\n"))
}

func (r runner) run(job workflowJob) (result string) {
	top := filepath.Join(r.dir, r.contexts["matrix.job"])
	work, artifacts := filepath.Join(top, "work"), filepath.Join(r.dir, "artifacts")
	maps.DeleteFunc(r.contexts, func(name, _ string) bool { return strings.HasPrefix(name, "secrets.") })
	for _, dir := range []string{r.secrets, filepath.Join(r.secrets, job.Environment)} {
		files, _ := os.ReadDir(dir)
		for _, file := range slices.DeleteFunc(files, fs.DirEntry.IsDir) {
			r.contexts["secrets."+file.Name()] = r.ReadFile(filepath.Join(dir, file.Name()))
		}
	}
	env := map[string]string{}
	if job.Env.Kind == yaml.ScalarNode {
		r.Check(json.Unmarshal([]byte(r.expand(job.Env.Value)), &env))
	} else if job.Env.Kind != 0 {
		r.Check(job.Env.Decode(&env))
	}
	env["RCACHE_HOME"], env["GITHUB_OUTPUT"], env["GITHUB_STEP_SUMMARY"] = top+"/home", top+"/output", top+"/summary"
	result = "success"
	for _, step := range job.Steps {
		path := filepath.Join(work, step.With["path"])
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case result != "success" && step.If == "":
		case action == "actions/checkout":
			r.Check(os.CopyFS(work, os.DirFS(r.checkout)))
		case action == "actions/upload-artifact":
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				r.Check(os.CopyFS(filepath.Join(artifacts, r.expand(step.With["name"])), os.DirFS(path)))
			}
		case action == "actions/download-artifact":
			matches, _ := filepath.Glob(filepath.Join(artifacts, step.With["name"]+step.With["pattern"]))
			for _, artifact := range matches {
				r.Check(os.CopyFS(path, os.DirFS(artifact)))
			}
		case action != "":
			r.Fatalf("no stand-in for %s", step.Uses)
		case r.shell(work, env, step) != nil:
			result = "failure"
		case step.ID != "":
			for line := range strings.Lines(r.ReadFile(env["GITHUB_OUTPUT"])) {
				name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
				r.contexts["steps."+step.ID+".outputs."+name] = value
			}
		}
	}
	return result
}

func (r runner) shell(dir string, jobEnv map[string]string, step workflowStep) error {
	args := []string{"-C", dir}
	for name, value := range jobEnv {
		args = append(args, name+"="+value)
	}
	for name, value := range step.Env {
		args = append(args, name+"="+r.expand(value))
	}
	return r.Exec("env", append(args, "bash", "-eo", "pipefail", "-c", r.expand(step.Run))...)
}

// expand replaces expressions. False is the empty text, but for a bare comparison.
func (r runner) expand(text string) string {
	return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(expression string) (value string) {
		for alternative := range strings.SplitSeq(strings.Trim(expression, "${} "), " || ") {
			for term := range strings.SplitSeq(alternative, " && ") {
				if value = r.evaluate(term); value == "false" && term != alternative {
					value = ""
				}
				if value == "" {
					break
				}
			}
			if value != "" {
				break
			}
		}
		return value
	})
}

func (r runner) evaluate(term string) string {
	if words := strings.Fields(term); len(words) == 3 {
		return fmt.Sprint((r.evaluate(words[0]) == r.evaluate(words[2])) == (words[1] == "=="))
	}
	if inner, ok := strings.CutPrefix(term, "fromJSON("); ok {
		return r.evaluate(strings.TrimSuffix(inner, ")"))
	}
	value, known := r.contexts[term]
	switch {
	case strings.HasPrefix(term, "'"):
		return strings.Trim(term, "'")
	case !known && !strings.HasPrefix(term, "secrets."):
		r.Fatalf("%s has no value", term)
	}
	return value
}
