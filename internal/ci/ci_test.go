package ci

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"rcache/buildcache"
	"rcache/internal/config"
	"rcache/internal/testenv"
	"rcache/spec"
)

func drawPlan(t *rapid.T) Packages {
	plan := make(Packages, rapid.IntRange(0, 40).Draw(t, "packages"))
	for i := range plan {
		node := &spec.Node{Name: fmt.Sprint("p", i), Version: spec.MustVersion("1"), Hash: fmt.Sprint("h", i)}
		seconds := float64(rapid.IntRange(0, 100).Draw(t, "seconds"))
		plan[i] = &Package{Ref: buildcache.RefOf(node), Node: node, Status: Missing, Seconds: seconds}
		if i > 0 {
			for _, need := range rapid.SliceOfN(rapid.IntRange(0, i-1), 0, 4).Draw(t, "needs") {
				plan[i].Needs = append(plan[i].Needs, plan[need].Hash)
			}
		}
	}
	return plan
}

func TestJobsMeetLimitsAndKeepTheOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, classes := drawPlan(t), rapid.IntRange(1, 3).Draw(t, "classes")
		limits := Limits{Jobs: rapid.IntRange(1, 40).Draw(t, "jobs"), Waves: rapid.IntRange(1, 12).Draw(t, "waves")}
		classOf := map[string]string{}
		for _, p := range plan {
			classOf[p.Hash] = fmt.Sprint(rapid.IntRange(1, classes).Draw(t, "class"))
		}
		jobs, err := plan.Jobs(limits, func(n *spec.Node) string { return classOf[n.Hash] })
		if err != nil && classes == 1 {
			t.Fatalf("one job could build them all: %v", err)
		}
		if len(jobs) > limits.Jobs {
			t.Fatalf("%d jobs", len(jobs))
		}
		builtBy, waves, count := map[string][]string{}, map[string]int{}, 0 // what is built when a job has ended
		for _, job := range jobs {
			var built []string
			for _, need := range job.Needs {
				if waves[need] == 0 || waves[need] >= job.Wave || job.Wave > limits.Waves {
					t.Fatalf("%+v needs a job of wave %d", job, waves[need])
				}
				built = append(built, builtBy[need]...)
			}
			for _, hash := range job.Packages {
				p := plan[slices.IndexFunc(plan, func(p *Package) bool { return p.Hash == hash })]
				isUnbuilt := func(need string) bool { return !slices.Contains(built, need) }
				if classOf[hash] != classOf[job.Packages[0]] || slices.ContainsFunc(p.Needs, isUnbuilt) {
					t.Fatalf("%+v cannot build %+v", job, p)
				}
				built, count = append(built, hash), count+1
			}
			slices.Sort(built)
			builtBy[job.Name], waves[job.Name] = slices.Compact(built), job.Wave
		}
		if err == nil && (count != len(plan) || len(waves) != len(jobs)) {
			t.Fatalf("%d names for %d jobs, which build %d of %d packages", len(waves), len(jobs), count, len(plan))
		}
	})
}

func TestNoChainIsLongerThanTheCriticalPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := drawPlan(t)
		estimate, ends, last := plan.estimator(), map[string]float64{}, 0.0
		for _, p := range plan {
			for _, need := range p.Needs {
				ends[p.Hash] = max(ends[p.Hash], ends[need])
			}
			ends[p.Hash] += estimate(p)
			last = max(last, ends[p.Hash])
		}
		path, length := plan.criticalPath(), 0.0
		for i, p := range path {
			if length += estimate(p); i > 0 && !slices.Contains(p.Needs, path[i-1].Hash) {
				t.Fatalf("%s does not need %s", p.Name, path[i-1].Name)
			}
		}
		if length != last {
			t.Fatalf("the path takes %v, and the builds %v", length, last)
		}
	})
}

func TestWordsStayTextInAShell(t *testing.T) {
	pieces := []string{"a", " ", "'", `"`, `\`, "$", "${{", "}}", "$(", ")", "`", "\n", "*", "~", "#", ";", "!", "é"}
	join := func(parts []string) string { return strings.Join(parts, "") }
	word := rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), join)
	var words []string
	for seed := range 300 {
		words = append(words, word.Example(seed))
	}
	line := shellLine(append([]string{"printf", `%s\0`}, words...)...)
	out, err := exec.Command("sh", "-c", line).Output()
	got := strings.Split(string(out), "\x00")
	if err != nil || !slices.Equal(got[:len(got)-1], words) || isExpression(line) {
		t.Fatalf("%v: %s gave %q", err, line, got)
	}
}

func runOfOnePackage() *Run {
	node := &spec.Node{Name: "zlib", Version: testenv.Must(spec.ParseVersion("1"))}
	spec.HashNodes(node)
	plan := Packages{{Ref: buildcache.RefOf(node), Node: node, Status: Missing}}
	lock := &spec.Lock{Roots: []spec.Root{{Spec: node.Spec(), Node: node}}}
	return NewRun(lock, plan, []*Job{{Name: "job", Packages: []string{node.Hash}, Wave: 1}})
}

func FuzzAnySectionThatIsAcceptedGivesValidYAML(f *testing.F) {
	f.Add(`ci:
  pipeline-gen:
  - submapping:
    - {match: [zlib], build-job: {"tags:": [a], image: {entrypoint: [""]}}, build-job-remove: {variables: {"A:": 1}}}
  - any-job: {image: {name: b}, variables: {A: 1, B: $C}, before_script: [[a, b]], slurm: {mem: 1G, exclusive: true}}
  - build-job: {artifacts: {paths: [x], reports: {dotenv: y}}, github: {steps: [{run: z}]}, after_script: [c]}`)
	dir, run := f.TempDir(), runOfOnePackage()
	f.Setenv("SPACK_DISABLE_LOCAL_CONFIG", "1")
	f.Fuzz(func(t *testing.T, section string) {
		if err := os.WriteFile(filepath.Join(dir, "ci.yaml"), []byte(section), 0o666); err != nil {
			t.Fatal(err)
		}
		loaded, err := config.Load(config.Options{Home: config.Home{Config: dir, Install: dir}, Scopes: []string{dir}})
		if err != nil {
			return
		}
		settings, err := loaded.CI()
		if err != nil {
			return
		}
		github := GitHub{Settings: settings, Waves: 1}
		_, _ = github.Matrices(run)
		workflow, refusal := github.Workflow(nil)
		documents := []Document{testenv.Must(GitLab{Settings: settings}.Pipeline(run))}
		if refusal == nil {
			documents = append(documents, workflow)
		}
		for _, document := range documents {
			if text, err := document.YAML(); err == nil && yaml.Unmarshal(text, new(yaml.Node)) != nil {
				t.Fatalf("this is not YAML:\n%s", text)
			}
		}
	})
}

func FuzzRunFolder(f *testing.F) {
	run := runOfOnePackage()
	const template = `{"run": %q, "results": [{"hash": %q, "status": "built", "log": "x.log", "staged": {}}]}`
	report := fmt.Sprintf(template, run.ID, run.Plan[0].Hash)
	f.Add(testenv.Must(run.encode()), []byte(report))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, stored, report []byte) {
		folder := filepath.Join(dir, jobPath("job"))
		testenv.Must(0, os.MkdirAll(folder, 0o777))
		testenv.Must(0, os.WriteFile(filepath.Join(dir, runFile), stored, 0o666))
		testenv.Must(0, os.WriteFile(filepath.Join(folder, reportFile), report, 0o666))
		run, err := OpenRun(dir)
		if err != nil {
			return
		}
		results := run.Results(nil)
		if err := xml.Unmarshal(junit(results), new(struct{})); err != nil || len(markdown(results)) == 0 {
			t.Fatal(err)
		}
	})
}
