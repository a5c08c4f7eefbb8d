package phases

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/build/replay"
	"rcache/internal/host/pace"
	"rcache/internal/python/world"
)

// This file has a job's phases recorded, or replayed against a record.

// A Journal tells a child how to record its job, or what to replay it against.
type Journal struct {
	Labels map[string]string `json:"labels"` // of the packages, by hash
	Root   string            `json:"root"`   // of their prefixes
	// Externals are the prefixes of those that the build uses.
	Externals []string `json:"externals,omitempty"`
	// UsualStage is where the package's builds see their stage, if they can.
	UsualStage string `json:"usual_stage"`
	// Confidential keeps the content of files and the output of programs out of the record.
	Confidential bool `json:"confidential,omitempty"`

	// Trace is what an earlier build did, for the task Replay.
	Trace replay.Trace `json:"trace,omitzero"`
	// HasDependencies says that those are installed, which a replay seldom needs.
	HasDependencies bool `json:"has_dependencies,omitempty"`
}

// scene must be called before the environment is changed.
func (j *Job) scene() replay.Scene {
	scene := replay.Scene{
		Stage:      j.Stage,
		UsualStage: j.Journal.UsualStage,
		Root:       j.Journal.Root,
		Prefixes:   map[string]string{},
		Repos:      slices.Clone(j.Repos),
		Externals:  j.Journal.Externals,
		Texts:      map[string]string{"the folder of ccache": j.Ccache, "the proxy": j.ProxyHost},
		Inherited:  map[string]string{},
		Hashes:     slices.Collect(maps.Keys(j.Journal.Labels)),
	}
	for hash, prefix := range j.Prefixes {
		scene.Prefixes[j.Journal.Labels[hash]] = prefix
	}
	for _, repo := range j.Repos {
		if resolved, err := filepath.EvalSymlinks(repo); err == nil && resolved != repo {
			scene.Repos = append(scene.Repos, resolved)
		}
	}
	for _, login := range j.Logins {
		scene.Texts["the login "+login.Hidden] = login.Whole
	}
	for _, name := range inherited() {
		if value, isSet := os.LookupEnv(name); isSet {
			scene.Inherited[name] = value
		}
	}
	return scene
}

// record runs a build, and adds to its result what the recipe did.
func (b *build) record(run func() *Result) *Result {
	recorder := replay.NewRecorder(b.job.scene())
	recorder.Confidential = b.job.Journal.Confidential
	recorder.Licenses = b.job.Licenses
	world.Use(recorder)
	result := run()
	world.Use(nil)
	if result.Failure != nil {
		return result
	}
	needsLicense, err := b.PackageFlag(b.root, "license_required")
	recorder.Confidential = recorder.Confidential || needsLicense || err != nil
	result.Trace, result.Doubt = recorder.Finish()
	return result
}

// replay runs a build's recipe with none of its effects. stop ends the recipe's code.
func (b *build) replay(run func() *Result, stop context.CancelFunc) *Result {
	pace.Set(pace.Recipes)
	player := replay.NewPlayer(b.job.scene(), b.job.Journal.Trace)
	player.HasDependencies = b.job.Journal.HasDependencies
	player.Stop = stop
	world.Use(player)
	result := run()
	world.Use(nil)
	var failure error
	if result.Failure != nil {
		failure = result.Failure
	}
	if divergence := player.Finish(failure); divergence != nil {
		return &Result{Divergence: divergence}
	}
	return result
}
