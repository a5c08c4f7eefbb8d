// Package detect finds the software that a machine already has, with the detection code of recipes.
package detect

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/host"
	"rcache/internal/progress"
	"rcache/internal/recipe/pkgapi"
	"rcache/internal/recipe/repo"
	"rcache/internal/resolve"
	"rcache/internal/workspace"
)

// A Search says which externals to look for, and where.
type Search struct {
	Names []string
	Tags  []string // adds the detectable recipes that have one of these
	All   bool     // adds every detectable recipe
	Paths []string // prefixes or folders; none means PATH and the loader's search path
}

// Externals runs the detection code of recipes. A recipe that fails is a
// note, unless it was asked for by name and cannot detect anything at all.
func Externals(ctx context.Context, w *workspace.Workspace, search Search) ([]resolve.External, error) {
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, err
	}
	api := recipes.Session(true)
	api.Interp().Context = ctx
	defer api.Interp().Close()
	programs := sync.OnceValue(func() []host.Folder { return host.ProgramFolders(search.Paths) })
	libraries := sync.OnceValue(func() []host.Folder { return host.LibraryFolders(search.Paths) })
	var found []resolve.External
	for _, name := range search.recipeNames(recipes) {
		detector, err := api.Detector(name)
		switch {
		case err != nil && slices.Contains(search.Names, name):
			return nil, err
		case err != nil:
			w.Progress().Notef("%v", err)
		case detector.Libraries:
			found = append(found, detect(w.Progress(), detector, name, libraries(), host.IsLibrary)...)
		default:
			found = append(found, detect(w.Progress(), detector, name, programs(), host.IsProgram)...)
		}
	}
	if len(found) == 0 && ctx.Err() == nil {
		return nil, errors.New("found nothing; name a prefix with --path")
	}
	return found, ctx.Err()
}

func (s Search) recipeNames(recipes *repo.Stack) []string {
	switch {
	case s.All:
		s.Tags = []string{"detectable"}
	case len(s.Names)+len(s.Tags) == 0:
		s.Tags = []string{"build-tools", "core-packages"}
	}
	names := slices.Clone(s.Names)
	if len(s.Tags) > 0 {
		tagged := recipes.Tags()
		for _, name := range tagged["detectable"] {
			if slices.ContainsFunc(s.Tags, func(tag string) bool { return slices.Contains(tagged[tag], name) }) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// detect keeps the first of several folders that hold the same spec.
func detect(
	reporter *progress.Reporter, detector *pkgapi.Detector, name string, folders []host.Folder,
	usable func(path string) bool,
) []resolve.External {
	var found []resolve.External
	for _, folder := range folders {
		var files []string
		for _, file := range folder.Names {
			if path := filepath.Join(folder.Dir, file); detector.Wants(file) && usable(path) {
				files = append(files, path)
			}
		}
		if len(files) == 0 {
			continue
		}
		detected, err := detector.Detect(folder.Dir, files)
		if err != nil {
			reporter.Notef("%s in %s: %v", name, folder.Dir, err)
		}
		for _, d := range detected {
			if d.Location.Prefix == "" {
				d.Location.Prefix = folder.Prefix
			}
			isSame := func(e resolve.External) bool { return e.Spec.String() == d.Spec.String() }
			if !slices.ContainsFunc(found, isSame) {
				found = append(found, resolve.External{Spec: d.Spec, Location: d.Location})
			}
		}
	}
	return found
}

// Keep adds externals to the home's file of them, in place of any of the same package and prefix.
func Keep(w *workspace.Workspace, found []resolve.External) error {
	earlier := slices.DeleteFunc(slices.Clone(w.Config.Found), func(old resolve.External) bool {
		return slices.ContainsFunc(found, func(e resolve.External) bool {
			return e.Spec.Name == old.Spec.Name && e.Location.Prefix == old.Location.Prefix
		})
	})
	text, err := config.FormatExternals(append(earlier, found...))
	if err == nil {
		err = disk.WriteFile(w.Home.FoundExternals(), text)
	}
	if err == nil {
		w.Progress().Notef("kept in %s", w.Home.FoundExternals())
	}
	return err
}
