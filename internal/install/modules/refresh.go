package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/spec"
)

// defaultLink, beside module files, points to the one that a bare name loads.
const defaultLink = "default"

// anyPackage stands in a stamp for the hash, in a file that serves a whole folder.
const anyPackage = "all"

// Refresh writes the modules of packages and of all that they need. It removes
// those that it wrote under other names, or for what is not among installed.
func (g *Generator) Refresh(ctx context.Context, packages, installed []tree.Installed) ([]*Module, error) {
	planned, err := g.plan(packages)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(g.Rules, func(r config.ModuleRule) bool { return r.Template != "" }); i >= 0 {
		g.Progress.Warnf("the template %s of modules.yaml is not used", g.Rules[i].Template)
	}
	files, err := g.files(ctx, planned)
	if err != nil {
		return nil, err
	}
	written, err := g.written(files)
	if err != nil {
		return nil, err
	}
	grant, err := g.Layout.SharedGrant()
	if err != nil {
		return nil, err
	}
	defaults := g.defaults(planned)
	g.removeStale(written, files, defaults, installed)
	const writesAtOnce = 16 // each waits for the disk
	changed := slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(path string) bool { return written[path].text == files[path] })
	err = parallel.ForEach(ctx, writesAtOnce, changed, func(ctx context.Context, path string) error {
		return cmp.Or(ctx.Err(), grant.MakeFolder(filepath.Dir(path)), grant.WriteFile(path, []byte(files[path])))
	})
	if err != nil {
		return nil, err
	}
	for dir, m := range defaults {
		link := filepath.Join(dir, defaultLink)
		target, err := os.Readlink(link)
		switch {
		case errors.Is(err, syscall.EINVAL):
			g.Progress.Warnf("%s is not a link, so %s does not become the default", link, m.UseName)
		case target != filepath.Base(m.Path):
			if err := disk.Symlink(filepath.Base(m.Path), link); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(planned, func(a, b *Module) int { return cmp.Compare(a.Path, b.Path) })
	return planned, nil
}

func (g *Generator) language() language {
	if g.Kind == config.Lmod {
		return lua
	}
	return tcl
}

// stamp starts each file, and is followed by its package's hash. It tells our files from a site's own.
func (g *Generator) stamp() string {
	l := g.language()
	tree, _ := filepath.EvalSymlinks(g.Layout.Root)
	if strings.HasPrefix(g.Root, g.Layout.Root+"/") { // then the modules move with it
		tree, _ = filepath.Rel(g.Root, g.Layout.Root)
	}
	return fmt.Sprintf("%s%s Written by rcache module refresh for the set %q of the tree %q: ", l.firstLine, l.comment, g.Set.Name, tree)
}

// files returns the text of each file, by path.
func (g *Generator) files(ctx context.Context, planned []*Module) (map[string]string, error) {
	l, stamp := g.language(), g.stamp()
	files := map[string]string{}
	for _, m := range planned {
		s, err := g.script(ctx, m)
		if err != nil {
			return nil, err
		}
		files[m.Path] = stamp + m.Hash + "\n" + l.render(m, s)
		if rc := filepath.Join(filepath.Dir(m.Path), l.rcFile); m.hidden {
			files[rc] = cmp.Or(files[rc], stamp+anyPackage+"\n") + fmt.Sprintf(l.hide, l.quote(m.UseName)) + "\n"
		}
	}
	return files, nil
}

// defaults returns, by folder, the module that matches the first of the defaults, and among those the highest version.
func (g *Generator) defaults(planned []*Module) map[string]*Module {
	chosen := map[string]*Module{}
	rank := func(m *Module) int { return slices.IndexFunc(g.Defaults, m.pkg.Node.Satisfies) }
	for _, m := range planned {
		dir := filepath.Dir(m.Path)
		if best := chosen[dir]; rank(m) >= 0 && dir != m.Dir && (best == nil || cmp.Or(rank(best)-rank(m), m.Version.Compare(best.Version)) > 0) {
			chosen[dir] = m
		}
	}
	return chosen
}

type writtenFile struct{ hash, text string }

// written finds the files of earlier refreshes, and refuses to plan over any other.
func (g *Generator) written(planned map[string]string) (map[string]writtenFile, error) {
	found := map[string]writtenFile{}
	stamp := g.stamp()
	return found, filepath.WalkDir(g.Root+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // what cannot be read is not ours, and a write there says why
		}
		const largestModule = 16 << 20
		var text []byte
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() < largestModule {
			text, _ = os.ReadFile(path)
		}
		if rest, ours := strings.CutPrefix(string(text), stamp); ours {
			hash, _, _ := strings.Cut(rest, "\n")
			found[path] = writtenFile{hash, string(text)}
		} else if planned[path] != "" {
			return fmt.Errorf("%s was not written by rcache for this module set and tree; move it away, or choose another folder under roots in modules.yaml", path)
		}
		return nil
	})
}

// removeStale leaves the modules of installed packages that this refresh does not cover.
func (g *Generator) removeStale(written map[string]writtenFile, files map[string]string, defaults map[string]*Module, installed []tree.Installed) {
	uncovered := map[string]bool{}
	for _, p := range installed {
		for _, node := range append(spec.PostOrder(spec.Link|spec.Run, p.Node), cmp.Or(p.Node.Compiler(), p.Node)) {
			uncovered[node.Hash] = g.modules[node.Hash] == nil && g.modules[p.Node.Hash] == nil || uncovered[node.Hash]
		}
	}
	shared := map[string]bool{} // folders with such modules
	for path, file := range written {
		shared[filepath.Dir(path)] = shared[filepath.Dir(path)] || uncovered[file.hash]
	}
	for _, path := range slices.Sorted(maps.Keys(written)) {
		dir, hash := filepath.Dir(path), written[path].hash
		if uncovered[hash] || hash == anyPackage && shared[dir] {
			continue
		}
		link := filepath.Join(dir, defaultLink)
		if target, _ := os.Readlink(link); target == filepath.Base(path) && defaults[dir] == nil {
			os.Remove(link)
		}
		if files[path] != "" {
			continue
		}
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			g.Progress.Warn(err)
		}
		for dir != g.Root && os.Remove(dir) == nil {
			dir = filepath.Dir(dir)
		}
	}
}
