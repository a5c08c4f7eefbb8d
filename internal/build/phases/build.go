package phases

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/build/stage"
	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/repo"
	"rcache/relocate"
	"rcache/spec"
)

// A build is a job in progress, in the child process.
type build struct {
	*buildapi.Session
	job          *Job
	root         *spec.Node
	dependencies []dependency
	edgesTo      map[*spec.Node][]edgeFrom
	builder      *buildapi.Builder

	stagesItself   bool
	phase          string
	changes        *buildapi.EnvChanges
	wrapperFolders []string
}

// run does the job. It takes over the environment and the working folder of the process.
func (j *Job) run(ctx context.Context, stdout, stderr io.Writer) *Result {
	b := &build{job: j, phase: "setup", changes: &buildapi.EnvChanges{}}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	run := func() *Result { return b.run(ctx, stdout, stderr) }
	switch {
	case j.Task == Replay:
		return b.replay(run, stop)
	case j.Journal != nil:
		return b.record(run)
	}
	return run()
}

func (b *build) run(ctx context.Context, stdout, stderr io.Writer) *Result {
	result := &Result{}
	work := b.inspect
	switch b.job.Task {
	case Build, CheckedBuild, Replay:
		work = b.install
	case Test:
		work = b.test
	case Environment, Arguments:
	}
	err := b.open(ctx, stdout, stderr)
	if err == nil {
		err = work(result)
	}
	if err == nil {
		return result
	}
	f := failure(b.phase, err, stderr)
	if b.job.Journal == nil && slices.ContainsFunc(b.dependencies, b.isAbsent) {
		f.Message += "; the build's dependencies are not installed yet, so run rcache build first"
	}
	if b.builder != nil && b.builder.Oversight() != "" {
		f.Message += "; " + b.builder.Oversight()
	}
	return &Result{Failure: f}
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
		b.dependencies = slices.DeleteFunc(b.dependencies, b.isAbsent)
	}
	recipes, err := repo.Open(b.job.Repos, repo.Options{Arch: b.root.Arch, Attributes: b.job.Attributes})
	if err != nil {
		return err
	}
	b.Session = buildapi.SessionOf(recipes.Session(true))
	b.Settings = buildapi.Settings{
		Staged: b.root, Stage: b.job.Stage, Source: b.job.Source, Licenses: b.job.Licenses, Jobs: b.job.Jobs,
	}
	b.PrefixOf = b.prefixOf
	if err := b.locateDownloads(recipes); err != nil {
		return err
	}
	if err := b.joinJobserver(); err != nil {
		return err
	}
	in := b.Interp()
	in.Context, in.Stdout, in.Stderr, b.Log = ctx, stdout, stderr, stderr
	if b.builder, err = b.Builder(b.root); err != nil {
		return err
	}
	runsTests := b.job.Task == CheckedBuild || b.job.Task == Test
	if err := in.SetAttr(b.builder.Package, "run_tests", interp.Bool(runsTests)); err != nil {
		return err
	}
	return b.setUp()
}

// isAbsent reports whether a dependency is yet to be installed, which a build never finds.
func (b *build) isAbsent(d dependency) bool {
	return d.External == nil && !world.IsDir(b.job.Prefixes[d.Hash])
}

func (b *build) prefixOf(node *spec.Node) string {
	if node.Name == buildapi.WrapperName {
		return b.wrapperRoot()
	}
	return b.job.Prefixes[node.Hash]
}

// locateDownloads notes where staging leaves the files that it unpacked.
func (b *build) locateDownloads(recipes recipe.Finder) error {
	r, err := recipe.Of(recipes, b.root)
	if err != nil {
		return err
	}
	b.stagesItself = r.StagesItself
	for i, resource := range r.ResourcesFor(b.root) {
		archive := filepath.Join(b.Stage, "resources", strconv.Itoa(i+1), resource.Source.FileName())
		b.Resources = append(b.Resources, buildapi.Resource{Name: resource.Name, Archive: archive})
	}
	if source, err := r.Source(b.root.Version); err == nil && r.HasCode {
		b.Archive = filepath.Join(b.Source, source.FileName())
		if source.Expands() {
			b.Archive = filepath.Join(b.Stage, source.FileName())
		}
	}
	return nil
}

func (b *build) joinJobserver() error {
	if b.job.Jobserver == "" {
		return nil
	}
	tokens, err := os.OpenFile(b.job.Jobserver, os.O_RDWR, 0)
	b.Jobserver = &buildapi.Jobserver{Tokens: tokens, Option: "--jobserver-auth"}
	if b.root.Satisfies(spec.MustParse("%gmake@:4.1")) {
		b.Jobserver.Option = "--jobserver-fds"
	}
	return err
}

func (b *build) inspect(result *Result) (err error) {
	// Before a first build there is no source, and most recipes can do without.
	_ = world.Chdir(b.Source)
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
	for _, folder := range []string{b.Source, b.Location(b.root)} {
		if err := world.MkdirAll(folder); err != nil {
			return err
		}
	}
	if err := world.Chdir(b.Source); err != nil {
		return err
	}
	names, err := b.builder.Phases()
	if err != nil {
		return err
	}
	b.phase = "stage"
	if err := b.alterSource("do_stage"); err != nil {
		return err
	}
	if err := b.applyDuePatches(); err != nil {
		return err
	}
	if err := b.patch(); err != nil {
		return err
	}
	for _, name := range names {
		if err := b.step(name, b.builder.Run); err != nil {
			return err
		}
	}
	return b.finish(result)
}

// applyDuePatches applies the directives of a recipe whose own do_stage had to come first.
func (b *build) applyDuePatches() error {
	if !b.stagesItself {
		return nil
	}
	return world.Change(world.On("apply the patches to", b.Source), func() error {
		return stage.ApplyDue(b.Stage, b.Source)
	})
}

// patch calls the recipe's method of that name. A user's folder gets it only once.
func (b *build) patch() error {
	isDeveloped := b.root.DevPath() != ""
	if b.builder.Package.Type().Lookup("patch") == nil || isDeveloped && stage.IsPatched(b.Source) {
		return nil
	}
	if err := b.step("patch", b.alterSource); err != nil || !isDeveloped {
		return err
	}
	return stage.NotePatched(b.Source, true)
}

// alterSource calls a method of the package that may leave the source folder, or replace it.
func (b *build) alterSource(method string) error {
	if _, err := b.CallPackage(b.root, method); err != nil {
		return err
	}
	return world.Chdir(b.Source)
}

func (b *build) finish(result *Result) (err error) {
	b.phase = "finish"
	for _, test := range b.TestOutcomes() {
		if test.Status == buildapi.Failed {
			return fmt.Errorf("%s failed: %s", test.Name, test.Message)
		}
	}
	if result.RunEnv, result.Warnings, err = b.runEnvironment(); err != nil {
		return err
	}
	if err := b.runInstallHook(result); err != nil {
		return err
	}
	if result.LicenseFile, err = b.linkLicense(); err != nil {
		return err
	}
	if result.Wrappers, err = b.wrapperLanguages(); err != nil {
		return err
	}
	if result.Compilers, err = b.builtCompilers(); err != nil {
		return err
	}
	return world.Change(world.On("finish", b.Location(b.root)), func() error {
		if err := b.steadyFiles(); err != nil {
			return err
		}
		return relocate.TidyRPaths(b.Location(b.root), b.keepsRPath)
	})
}

// keepsRPath refuses what can never hold a library: the stage, and folders that a package of the graph
// lacks, such as the lib64 that the wrapper names in advance. A foreign folder may exist at the site.
func (b *build) keepsRPath(entry string) bool {
	below := func(root string) bool { return strings.HasPrefix(entry+"/", root+"/") }
	if !filepath.IsAbs(entry) {
		return strings.HasPrefix(entry, "$")
	}
	inPackage := slices.ContainsFunc(slices.Collect(maps.Values(b.job.Prefixes)), below)
	return !below(b.Stage) && (world.IsDir(entry) || !inPackage)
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
		inRecipe := func(call interp.Location) bool { return filepath.Base(call.File) == "package.py" }
		i := slices.IndexFunc(calls, inRecipe)
		f.File, f.Line = calls[max(i, 0)].File, calls[max(i, 0)].Line
	}
	return f
}
