package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
)

// defaultLink, beside module files, points to the one that a bare name loads.
const defaultLink = "default"

// filesAtOnce is how many files are read or written together, as each waits for the disk.
const filesAtOnce = 16

// An Update is what a refresh will do to the modules of one kind. Working it out changes nothing.
type Update struct {
	Modules []*Module // by path

	g        *Generator
	files    map[string]moduleFile // what is to be there, by path
	found    map[string]foundFile  // what earlier refreshes wrote, by path
	defaults map[string]*Module    // by folder
	changed  []string              // the paths to write
	stale    []string              // the paths to remove
}

// Prepare works out how to write the modules of packages and of all that they need, and to remove
// those that rcache wrote under other names, or for what is not among installed.
func (g *Generator) Prepare(ctx context.Context, packages, installed []tree.Installed) (*Update, error) {
	planned, err := g.plan(packages)
	if err != nil {
		return nil, err
	}
	for _, rule := range g.Rules {
		if rule.Template != "" {
			g.Progress.Warnf("the template %s of modules.yaml is not used", rule.Template)
			break
		}
	}
	u := &Update{g: g, Modules: planned, defaults: g.defaults(planned)}
	if u.files, err = u.render(ctx); err != nil {
		return nil, err
	}
	slices.SortFunc(u.Modules, func(a, b *Module) int { return cmp.Compare(a.Path, b.Path) })
	unreadable, err := u.findEarlier()
	if err != nil {
		return nil, err
	}
	if u.changed, err = u.changedPaths(); err != nil {
		return nil, err
	}
	if u.stale, err = u.stalePaths(installed, unreadable); err != nil {
		return nil, err
	}
	return u, nil
}

func (g *Generator) language() language {
	if g.Kind == config.Lmod {
		return lua
	}
	return tcl
}

// defaults returns, by folder, the module that matches the first of the defaults, and among those the highest version.
func (g *Generator) defaults(planned []*Module) map[string]*Module {
	rank := func(m *Module) int { return slices.IndexFunc(g.Defaults, m.pkg.Node.Satisfies) }
	chosen := map[string]*Module{}
	for _, m := range planned {
		dir := filepath.Dir(m.Path)
		if rank(m) < 0 || dir == m.Dir {
			continue
		}
		best := chosen[dir]
		if best == nil || cmp.Or(rank(best)-rank(m), m.Version.Compare(best.Version)) > 0 {
			chosen[dir] = m
		}
	}
	return chosen
}

// render returns the files of the modules, and those that hide some of them.
func (u *Update) render(ctx context.Context) (map[string]moduleFile, error) {
	l := u.g.language()
	files := map[string]moduleFile{}
	for _, m := range u.Modules {
		s, err := u.g.script(ctx, m)
		if err != nil {
			return nil, err
		}
		dir := filepath.Dir(m.Path)
		body := l.render(m, s)
		if u.g.Seen != nil {
			body = u.g.Seen(body)
		}
		files[m.Path] = moduleFile{hash: m.Hash, body: body, isDefault: u.defaults[dir] == m}
		if m.hidden {
			rc := filepath.Join(dir, l.rcFile)
			hiding := fmt.Sprintf(l.hide, l.quote(m.UseName)) + "\n"
			files[rc] = moduleFile{hash: anyPackage, body: files[rc].body + hiding}
		}
	}
	return files, nil
}

// changedPaths leaves an edited file as it is while rcache has nothing new to put there.
func (u *Update) changedPaths() ([]string, error) {
	var changed []string
	for path, file := range u.files {
		earlier := u.found[path]
		switch {
		case earlier.seal == u.g.seal(path, file):
		case earlier.edited:
			return nil, fmt.Errorf("%s was edited since rcache wrote it, and is out of date; "+
				"move it away, and put the change in modules.yaml", path)
		default:
			changed = append(changed, path)
		}
	}
	return changed, nil
}

// Apply writes before it removes, so that a package whose module gets another name always has one.
func (u *Update) Apply(ctx context.Context) error {
	grant, err := u.g.Layout.SharedGrant()
	if err != nil {
		return err
	}
	if err := u.dropDefaults(); err != nil {
		return err
	}
	inTheWay := u.inTheWay()
	if err := u.remove(inTheWay); err != nil {
		return err
	}
	stamp := u.g.stamp()
	err = parallel.ForEach(ctx, filesAtOnce, u.changed, func(ctx context.Context, path string) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := grant.MakeFolder(filepath.Dir(path)); err != nil {
			return err
		}
		return grant.WriteFile(path, []byte(u.g.text(stamp, path, u.files[path])))
	})
	if err != nil {
		return err
	}
	for dir, m := range u.defaults {
		if err := u.setDefault(dir, m); err != nil {
			return err
		}
	}
	return u.remove(slices.DeleteFunc(u.stale, func(path string) bool { return slices.Contains(inTheWay, path) }))
}

// setDefault replaces no link but one to a module of rcache's, or to nothing.
func (u *Update) setDefault(dir string, m *Module) error {
	link := filepath.Join(dir, defaultLink)
	target, _ := os.Readlink(link)
	if target == filepath.Base(m.Path) {
		return nil
	}
	_, leadsToOurs := u.found[filepath.Join(dir, target)]
	if !leadsToOurs && disk.Resolves(link) {
		u.g.Progress.Warnf("%s was not written by rcache, so %s does not become the default", link, m.UseName)
		return nil
	}
	return disk.Symlink(filepath.Base(m.Path), link)
}

// dropDefaults removes the links that rcache made and that no other will replace.
// It comes first, as only the module that a link leads to says whose that link is.
func (u *Update) dropDefaults() error {
	for _, path := range slices.Concat(u.changed, u.stale) {
		earlier, wasThere := u.found[path]
		_, stays := u.files[path]
		// A file without a seal does not say, but a link to it is of no use once it is gone.
		ownsLink := earlier.isDefault || wasThere && earlier.seal == "" && !stays
		dir := filepath.Dir(path)
		if !ownsLink || u.defaults[dir] != nil {
			continue
		}
		link := filepath.Join(dir, defaultLink)
		if target, _ := os.Readlink(link); target != filepath.Base(path) {
			continue
		}
		if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
