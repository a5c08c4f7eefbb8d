package workspace

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/host"
	"rcache/internal/recipe/pkgapi"
	"rcache/internal/recipe/repo"
	"rcache/internal/resolve"
)

// A Search says which externals to look for, and where.
type Search struct {
	Names []string
	Tags  []string // adds the detectable recipes that have one of these
	Paths []string // prefixes or folders; none means PATH and the loader's search path
}

// FindExternals runs the detection code of recipes. A recipe that fails is a
// note, unless it was asked for by name and cannot detect anything at all.
func (w *Workspace) FindExternals(ctx context.Context, search Search) ([]resolve.External, error) {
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
			w.notef("%v", err)
		case detector.Libraries:
			found = append(found, w.detect(detector, name, libraries(), host.IsLibrary)...)
		default:
			found = append(found, w.detect(detector, name, programs(), host.IsProgram)...)
		}
	}
	if len(found) == 0 {
		return nil, cmp.Or(ctx.Err(), errors.New("found nothing; name a prefix with --path"))
	}
	return found, ctx.Err()
}

func (s Search) recipeNames(recipes *repo.Stack) []string {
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
func (w *Workspace) detect(detector *pkgapi.Detector, name string, folders []host.Folder, usable func(string) bool) []resolve.External {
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
			w.notef("%s in %s: %v", name, folder.Dir, err)
		}
		for _, d := range detected {
			if d.Location.Prefix == "" {
				d.Location.Prefix = folder.Prefix
			}
			if !slices.ContainsFunc(found, func(e resolve.External) bool { return e.Spec.String() == d.Spec.String() }) {
				found = append(found, resolve.External{Spec: d.Spec, Location: d.Location})
			}
		}
	}
	return found
}

// KeepExternals adds externals to the home's file of them, in place of any of the same package and prefix.
func (w *Workspace) KeepExternals(found []resolve.External) error {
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
		w.notef("kept in %s", w.Home.FoundExternals())
	}
	return err
}
