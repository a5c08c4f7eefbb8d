package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/build"
	"rcache/internal/disk"
	"rcache/spec"
)

// A follower holds the versions of an environment, and takes it through the history of its recipes.
type follower struct {
	rcache, spack, env, recipes, branch, work string

	from, to time.Time
	parallel int
	compare  bool
	extra    []string // flags for every rcache command
}

// A week is what became of the environment on one Monday. It is kept in the work folder, so a run can resume.
type week struct {
	Date     string
	Commit   string
	Seconds  float64 // of CPU, for rcache and all that it started
	Packages map[string]weekPackage
}

// A weekPackage is a package that is not external. A week knows it by the key that [keysOf] gives.
type weekPackage struct {
	Hash      string
	SpackHash string // changes whenever Spack's hash would
	Status    build.Status
	Reason    string  `json:",omitempty"` // why it was compiled
	Seconds   float64 `json:",omitempty"` // of CPU for its build; measured in the first week only
}

// followWeeks is the command "weeks".
func followWeeks(args []string) error {
	var f follower
	flags := flag.NewFlagSet("rcache-trial weeks", flag.ExitOnError)
	flags.StringVar(&f.rcache, "rcache", "rcache", "the `PROGRAM` to try")
	flags.StringVar(&f.spack, "spack", "spack", "the `PROGRAM` of Spack 1.1, which is asked for its package hashes")
	flags.StringVar(&f.env, "env", "", "`DIR` with the spack.yaml to follow; it is copied, and stays as it is")
	flags.StringVar(&f.recipes, "recipes", "", "`DIR` of a git clone of the recipes; it stays as it is")
	flags.StringVar(&f.branch, "branch", "develop", "the `BRANCH` of that clone to follow")
	flags.StringVar(&f.work, "work", "", "`DIR` for the home and each week's results, from which a later run resumes")
	flags.Func("from", "the first `DATE`, as 2026-01-05", dateInto(&f.from))
	flags.Func("to", "the last `DATE`", dateInto(&f.to))
	flags.IntVar(&f.parallel, "parallel", 2, "packages to build at once in the first week")
	flags.BoolVar(&f.compare, "compare", false, "compile the last week afresh, and compare the installed files")
	_ = flags.Parse(args) // It exits on an error.
	f.extra = flags.Args()
	if slices.Contains([]string{f.env, f.recipes, f.work}, "") || f.from.IsZero() || f.to.IsZero() || f.parallel < 1 {
		return errors.New("give -env, -recipes, -work, -from and -to, and a -parallel of at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return f.run(ctx)
}

func dateInto(date *time.Time) func(string) error {
	return func(text string) (err error) {
		*date, err = time.Parse(time.DateOnly, text)
		return err
	}
}

func mondays(from, to time.Time) []time.Time {
	var days []time.Time
	for day := from; !day.After(to); day = day.AddDate(0, 0, 1) {
		if day.Weekday() == time.Monday {
			days = append(days, day)
		}
	}
	return days
}

func (f *follower) run(ctx context.Context) error {
	days := mondays(f.from, f.to)
	if len(days) == 0 {
		return errors.New("there is no Monday between -from and -to")
	}
	if err := f.prepare(ctx); err != nil {
		return err
	}
	var weeks []*week
	for i, day := range days {
		w, err := f.weekOf(ctx, day, i == 0)
		if err != nil {
			printWeeks(os.Stdout, weeks)
			return fmt.Errorf("%s: %w", day.Format(time.DateOnly), err)
		}
		weeks = append(weeks, w)
	}
	printWeeks(os.Stdout, weeks)
	if !f.compare {
		return nil
	}
	return f.compareAfresh(ctx, weeks[len(weeks)-1])
}

func (f *follower) path(elements ...string) string {
	return filepath.Join(f.work, filepath.Join(elements...))
}

// prepare makes the trial's own copies of the environment and of the recipes, unless an earlier run has.
func (f *follower) prepare(ctx context.Context) (err error) {
	if f.work, err = filepath.Abs(f.work); err != nil {
		return err
	}
	for _, folder := range []string{"weeks", "stages"} {
		if err := os.MkdirAll(f.path(folder), 0o750); err != nil {
			return err
		}
	}
	if !disk.Exists(f.path("env")) {
		if err := os.CopyFS(f.path("env"), os.DirFS(f.env)); err != nil {
			return err
		}
	}
	if !disk.Exists(f.path("recipes")) {
		clone := exec.CommandContext(ctx, "git", "clone", "--shared", "--no-checkout", f.recipes, f.path("recipes"))
		_, err = output(clone)
	}
	return err
}

// weekOf returns the results that an earlier run has kept, or else builds that week.
func (f *follower) weekOf(ctx context.Context, day time.Time, isFirst bool) (*week, error) {
	w := &week{Date: day.Format(time.DateOnly)}
	kept := f.path("weeks", w.Date+".json")
	data, err := os.ReadFile(kept)
	if err == nil {
		return w, json.Unmarshal(data, w)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if w.Commit, err = f.commitBefore(ctx, day); err != nil {
		return nil, err
	}
	if err := f.checkOut(ctx, w.Commit); err != nil {
		return nil, err
	}
	if err := f.buildWeek(ctx, w, isFirst); err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "%s: %d compiled, %d reused\n", w.Date, w.count(build.Built), w.count(reused))
	if data, err = json.Marshal(w); err != nil {
		return nil, err
	}
	return w, disk.WriteFile(kept, data)
}

// commitBefore returns the last commit that the branch itself had when the day began, in UTC.
func (f *follower) commitBefore(ctx context.Context, day time.Time) (string, error) {
	before := "--before=" + day.Format(time.RFC3339)
	args := []string{"-C", f.recipes, "rev-list", "-1", "--first-parent", before, f.branch, "--"}
	out, err := output(exec.CommandContext(ctx, "git", args...))
	if err == nil && len(out) == 0 {
		err = fmt.Errorf("%s has no commit before that day", f.branch)
	}
	return string(bytes.TrimSpace(out)), err
}

func (f *follower) checkOut(ctx context.Context, commit string) error {
	_, err := output(exec.CommandContext(ctx, "git", "-C", f.path("recipes"), "checkout", "--quiet", "--force", commit))
	return err
}

func (f *follower) buildWeek(ctx context.Context, w *week, isFirst bool) error {
	buildAll := f.refresh
	if isFirst {
		buildAll = f.buildSingly
	}
	results, seconds, err := buildAll(ctx)
	if err != nil {
		return err
	}
	nodes, err := f.lockedNodes()
	if err != nil {
		return err
	}
	spackHashes, err := f.spackHashes(ctx, nodes)
	if err != nil {
		return err
	}
	w.Seconds = seconds
	w.Packages = map[string]weekPackage{}
	keys := keysOf(nodes)
	for _, node := range slices.DeleteFunc(nodes, isExternal) {
		p := results[node.Hash]
		p.SpackHash = spackHashes[node]
		w.Packages[keys[node]] = p
	}
	lock, err := os.ReadFile(f.path("env", "spack.lock"))
	if err != nil {
		return err
	}
	return disk.WriteFile(f.path("weeks", w.Date+".lock"), lock)
}

// isExternal tells what rcache never builds. The compiler wrapper is a part of rcache itself.
func isExternal(node *spec.Node) bool {
	return node.External != nil || node.Name == "compiler-wrapper"
}

// keysOf names nodes in a way that lasts from week to week. Those that share a name are numbered.
func keysOf(nodes []*spec.Node) map[*spec.Node]string {
	keys := map[*spec.Node]string{}
	seen := map[string]int{}
	for _, node := range nodes {
		seen[node.Name]++
		keys[node] = node.Name
		if seen[node.Name] > 1 {
			keys[node] = fmt.Sprintf("%s (%d)", node.Name, seen[node.Name])
		}
	}
	return keys
}

// lockedNodes returns the nodes of the environment, each after its dependencies.
func (f *follower) lockedNodes() ([]*spec.Node, error) {
	data, err := os.ReadFile(f.path("env", "spack.lock"))
	if err != nil {
		return nil, err
	}
	lock, err := spec.ParseLock(data)
	if err != nil {
		return nil, err
	}
	return spec.PostOrder(spec.AllTypes, lock.Nodes()...), nil
}

// refresh does what a user does each week. It returns the results by hash, and the CPU time.
func (f *follower) refresh(ctx context.Context) (map[string]weekPackage, float64, error) {
	out, seconds, err := f.command(ctx, followedHome, "build", "--refresh")
	if err != nil {
		return nil, 0, err
	}
	results, err := parseResults(out)
	return results, seconds, err
}

// buildSingly gives each package a command of its own, whose CPU time is then the cost of that package.
func (f *follower) buildSingly(ctx context.Context) (map[string]weekPackage, float64, error) {
	if err := f.lockFirstWeek(ctx); err != nil {
		return nil, 0, err
	}
	nodes, err := f.lockedNodes()
	if err != nil {
		return nil, 0, err
	}
	done := map[*spec.Node]chan struct{}{}
	for _, node := range nodes {
		done[node] = make(chan struct{})
	}
	built := make([]weekPackage, len(nodes))
	turns := make(chan struct{}, f.parallel)
	failures := make([]error, len(nodes))
	// A failure stops only the packages above it, so the next run has little left to compile.
	var group sync.WaitGroup
	for i, node := range nodes {
		group.Go(func() {
			defer close(done[node])
			for _, dep := range node.Deps {
				<-done[dep.Node]
				if !isExternal(dep.Node) && built[slices.Index(nodes, dep.Node)].Hash == "" {
					return
				}
			}
			if isExternal(node) {
				return
			}
			turns <- struct{}{}
			defer func() { <-turns }()
			built[i], failures[i] = f.buildOne(ctx, node)
		})
	}
	group.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, 0, err
	}
	results := map[string]weekPackage{}
	var seconds float64
	for _, p := range built {
		results[p.Hash] = p
		seconds += p.Seconds
	}
	return results, seconds, nil
}

// lockFirstWeek resolves the environment. If it came with a lock, the versions of that lock are held.
func (f *follower) lockFirstWeek(ctx context.Context) error {
	if err := f.createHome(ctx, followedHome); err != nil {
		return err
	}
	args := []string{"resolve"}
	if disk.Exists(f.path("env", "spack.lock")) {
		args = append(args, "--refresh")
	}
	_, _, err := f.command(ctx, followedHome, args...)
	return err
}

// buildOne keeps its result, as the package is cached, and costs nothing, when an interrupted run resumes.
func (f *follower) buildOne(ctx context.Context, node *spec.Node) (p weekPackage, err error) {
	kept := f.path("weeks", node.Hash+".json")
	if data, err := os.ReadFile(kept); err == nil {
		return p, json.Unmarshal(data, &p)
	}
	out, seconds, err := f.command(ctx, followedHome, "build", node.Name+"/"+node.Hash)
	if err != nil {
		return p, err
	}
	results, err := parseResults(out)
	if err != nil {
		return p, err
	}
	p = results[node.Hash]
	p.Seconds = seconds
	fmt.Fprintf(os.Stderr, "%s: %s, for %.1f s of CPU\n", node.Short(), p.Status, seconds)
	data, err := json.Marshal(p)
	if err != nil {
		return p, err
	}
	return p, disk.WriteFile(kept, data)
}

// parseResults reads the lines of "build --json", and returns them by hash.
func parseResults(out []byte) (map[string]weekPackage, error) {
	results := map[string]weekPackage{}
	for line := range bytes.Lines(out) {
		var p weekPackage
		if err := json.Unmarshal(line, &p); err != nil {
			return nil, err
		}
		p.Seconds = 0 // rcache reports the wall time.
		results[p.Hash] = p
	}
	return results, nil
}

// followedHome is the home whose cache grows from week to week.
const followedHome = "home"

func (f *follower) createHome(ctx context.Context, home string) error {
	if disk.Exists(f.path(home)) {
		return nil
	}
	_, _, err := f.command(ctx, home, "key", "create")
	return err
}

// command runs rcache on the environment, in one of the trial's homes. It also returns the CPU time.
func (f *follower) command(ctx context.Context, home string, args ...string) ([]byte, float64, error) {
	common := []string{"--json", "--offline", "-e", f.path("env"), "--repo", f.path("recipes")}
	cmd := exec.CommandContext(ctx, f.rcache, slices.Concat(args, f.extra, common)...)
	cmd.Env = append(os.Environ(),
		"RCACHE_HOME="+f.path(home), "TMPDIR="+f.path("stages"), "SPACK_DISABLE_LOCAL_CONFIG=1")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // It then stops its compilers.
	out, err := output(cmd)
	if err != nil {
		return nil, 0, err
	}
	return out, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), nil
}

// output runs a program, and puts its last messages in the error.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		const shown = 2000
		messages := bytes.TrimSpace(exit.Stderr[max(0, len(exit.Stderr)-shown):])
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args[:2], " "), err, messages)
	}
	return out, err
}
