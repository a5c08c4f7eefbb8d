package phases

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/buildapi"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/recipe"
	"rcache/internal/repo"
	"rcache/relocate"
	"rcache/spec"
)

// A build is a job in progress, in the child process.
type build struct {
	*buildapi.Session
	job          *Job
	root         *spec.Node
	dependencies []dependency
	builder      *buildapi.Builder

	phase          string
	changes        *buildapi.EnvChanges
	wrapperFolders []string
}

// run does the job. It takes over the environment and the working folder of the process.
func (j *Job) run(ctx context.Context, stdout, stderr io.Writer) *Result {
	b := &build{job: j, phase: "setup", changes: &buildapi.EnvChanges{}}
	result := &Result{}
	work := b.inspect
	switch j.Task {
	case Build, CheckedBuild:
		work = b.install
	case Test:
		work = b.test
	case Environment, Arguments:
	}
	err := b.open(ctx, stdout, stderr)
	if err == nil {
		err = work(result)
	}
	if err != nil {
		return &Result{Failure: failure(b.phase, err, stderr)}
	}
	return result
}

func (b *build) open(ctx context.Context, stdout, stderr io.Writer) error {
	lock, err := spec.ParseLock(b.job.Lock)
	if err != nil {
		return err
	}
	nodes := spec.PostOrder(spec.AllTypes, lock.Nodes()...)
	i := slices.IndexFunc(nodes, func(node *spec.Node) bool { return node.Hash == b.job.Hash })
	if i < 0 {
		return fmt.Errorf("the graph has no node %s", b.job.Hash)
	}
	b.root, b.dependencies = nodes[i], dependenciesOf(nodes[i], b.job.Task)
	if b.job.Task == Test {
		// An install tree need not hold what only the build needed.
		b.dependencies = slices.DeleteFunc(b.dependencies, func(d dependency) bool {
			return d.External == nil && !stdlib.IsDir(b.job.Prefixes[d.Hash])
		})
	}
	recipes, err := repo.Open(b.job.Repos, repo.Options{Arch: b.root.Arch, Attributes: b.job.Attributes})
	if err != nil {
		return err
	}
	b.Session = buildapi.SessionOf(recipes.Session(true))
	b.Settings = buildapi.Settings{Stage: b.job.Stage, Source: b.job.Source, Archive: b.archive(recipes), Jobs: b.job.Jobs}
	b.PrefixOf = func(node *spec.Node) string { return b.job.Prefixes[node.Hash] }
	in := b.Interp()
	in.Context, in.Stdout, in.Stderr, b.Log = ctx, stdout, stderr, stderr
	if b.builder, err = b.Builder(b.root); err != nil {
		return err
	}
	if err := in.SetAttr(b.builder.Package, "run_tests", interp.Bool(b.job.Task == CheckedBuild || b.job.Task == Test)); err != nil {
		return err
	}
	return b.setUp()
}

// archive returns the download that staging left in or beside the source, or "".
func (b *build) archive(recipes recipe.Finder) string {
	r, err := recipe.Of(recipes, b.root)
	if err != nil || !r.HasCode {
		return ""
	}
	source, err := r.Source(b.root.Version)
	switch {
	case err != nil:
		return ""
	case source.Expands():
		return filepath.Join(b.job.Stage, source.FileName())
	default:
		return filepath.Join(b.job.Source, source.FileName())
	}
}

func (b *build) inspect(result *Result) (err error) {
	// Before a first build there is no source, and most recipes can do without.
	_ = os.Chdir(b.Source)
	result.Env = map[string]string{}
	started := b.job.baseEnv()
	for name, value := range runenv.Parse(os.Environ()) {
		if old, inherited := started[name]; !inherited || value != old {
			result.Env[name] = value
		}
	}
	if b.job.Task == Arguments {
		b.phase = string(Arguments)
		result.Args, err = b.builder.Arguments()
	}
	return err
}

func (b *build) install(result *Result) error {
	if err := errors.Join(os.MkdirAll(b.Source, 0o777), os.Chdir(b.Source), os.MkdirAll(b.Location(b.root), 0o777)); err != nil {
		return err
	}
	names, err := b.builder.Phases()
	if err != nil {
		return err
	}
	if patch := b.builder.Package.Type().Lookup("patch"); patch != nil {
		err := b.step("patch", func(name string) error {
			_, err := b.CallPackage(b.root, name)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := os.Chdir(b.Source); err != nil {
		return err
	}
	for _, name := range names {
		if err := b.step(name, b.builder.Run); err != nil {
			return err
		}
	}
	return b.finish(result)
}

func (b *build) finish(result *Result) (err error) {
	b.phase = "finish"
	for _, test := range b.TestOutcomes() {
		if test.Status == buildapi.Failed {
			return fmt.Errorf("%s failed: %s", test.Name, test.Message)
		}
	}
	if result.RunEnv, err = b.runEnvironment(); err != nil {
		return err
	}
	// The wrapper names lib and lib64 before either exists, and build systems repeat it or name the stage.
	return relocate.TidyRPaths(b.Location(b.root), func(entry string) bool {
		return strings.HasPrefix(entry, "$") || filepath.IsAbs(entry) && stdlib.IsDir(entry) && !strings.HasPrefix(entry, b.Stage+"/")
	})
}

func (b *build) test(result *Result) error {
	b.phase = string(Test)
	err := b.RunTests(b.root)
	result.Tests = b.TestOutcomes()
	return err
}

func (b *build) step(name string, run func(name string) error) error {
	b.phase = name
	fmt.Fprintf(b.Log, "==> %s: phase %s\n", b.root.Name, name)
	return run(name)
}

// failure writes the calls that led to an error to the log, and finds the recipe's own line among them.
func failure(phase string, err error, log io.Writer) *Failure {
	f := &Failure{Phase: phase, Message: err.Error()}
	exception, ok := errors.AsType[*interp.Exception](err)
	if !ok {
		return f
	}
	fmt.Fprint(log, exception.Backtrace())
	f.Message = exception.Class.Name + ": " + exception.Message()
	if calls := exception.Traceback; len(calls) > 0 {
		i := slices.IndexFunc(calls, func(call interp.Location) bool { return filepath.Base(call.File) == "package.py" })
		f.File, f.Line = calls[max(i, 0)].File, calls[max(i, 0)].Line
	}
	return f
}
