package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/runenv"
	"rcache/internal/config"
	"rcache/internal/host/pace"
	"rcache/internal/install/modules"
	"rcache/internal/install/tree"
	"rcache/internal/install/view"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file makes a tree in one folder for use at another, as an image needs it.

// A Staged is a tree in Dir whose files name the workspace's root. The same entries always give the same files.
type Staged struct {
	*tree.Choice
	Dir string

	w         *workspace.Workspace
	installer *tree.Installer
	replacer  *replacer
}

// ChooseStaged chooses entries as an install does, for a tree in dir that has nothing yet.
// For a container it does not look at this machine's libraries and externals. Close the result.
func ChooseStaged(
	ctx context.Context, w *workspace.Workspace, args []string, o Options, dir string, forContainer bool,
) (*Staged, error) {
	if err := layoutOf(w).Check(); err != nil {
		return nil, err
	}
	chooser, _, err := chooserFor(w, o)
	if err != nil {
		return nil, err
	}
	chooser.Root = dir
	chooser.Borrow = nil
	if forContainer {
		chooser.Machine.Libc = nil
		chooser.Externals = nil
	}
	s := &Staged{Dir: dir, w: w, replacer: &replacer{w: w, chooser: chooser, options: o}}
	chooser.Replace = s.replacer.replace
	if s.Choice, err = choose(ctx, w, chooser, args, o); err != nil {
		s.Close()
		return nil, err
	}
	warnOfWithdrawnOrigins(ctx, w, chooser.Caches, s.Choice)
	s.installer = &tree.Installer{
		Layout: tree.Layout{Root: dir}, SeenAs: w.Config.Root, Jobs: w.Options.Jobs, Progress: w.Progress(),
		Caches: chooser.Caches, AlsoBases: w.CachesOnDisk(), Force: o.Force, Licenses: w.Config.LicenseDir,
		Externals: func(p buildcache.Prefix) string { return s.Mapped[p.Place()] },
	}
	s.installer.Admit = func(missing []*tree.Item) error {
		if err := tree.CheckRoom(dir, missing); err != nil {
			return fmt.Errorf("%w\nSet TMPDIR to a folder with more room", err)
		}
		return nil
	}
	return s, nil
}

// Close releases what the entries are read from.
func (s *Staged) Close() { s.replacer.close() }

// Fill installs the packages, and writes the environment's views and the module files.
func (s *Staged) Fill(ctx context.Context) error {
	pace.Set(pace.Archives)
	if err := s.installer.Install(ctx, s.Items); err != nil {
		return adviseForce(err)
	}
	roots, err := s.roots()
	if err != nil {
		return err
	}
	views, err := s.writeViews(ctx, roots)
	if err != nil {
		return err
	}
	sets := s.w.Config.EnabledModuleSets()
	if len(sets) == 0 {
		sets = []string{config.DefaultModuleSet}
	}
	for _, name := range sets {
		if err := s.writeModules(ctx, name, roots, views); err != nil {
			return err
		}
	}
	return s.installer.DropWorkFolders()
}

func (s *Staged) roots() (roots []tree.Installed, err error) {
	for _, node := range s.Roots {
		root, isInstalled, err := tree.Lookup(s.Dir, node)
		if err != nil {
			return nil, err
		}
		if isInstalled {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// placeOf returns where in Dir something goes. One that is meant for outside the root goes to a usual place in it.
func (s *Staged) placeOf(meant string, usual ...string) string {
	if below, err := filepath.Rel(s.w.Config.Root, meant); err == nil && below != "." && filepath.IsLocal(below) {
		return filepath.Join(s.Dir, below)
	}
	return filepath.Join(s.Dir, filepath.Join(usual...))
}

// writeViews returns, by a view's name, what turns prefixes into their places in it.
func (s *Staged) writeViews(ctx context.Context, roots []tree.Installed) (map[string]*strings.Replacer, error) {
	views, err := s.w.Config.Views()
	if err != nil {
		return nil, err
	}
	maker := view.Maker{Root: s.Dir, Progress: s.w.Progress(), Seen: s.installer.Seen}
	places := map[string]*strings.Replacer{}
	for _, v := range views {
		v.Root = s.placeOf(v.Root, "views", spec.FileName(v.Name))
		members, err := view.Members(v, roots)
		if err == nil {
			err = maker.MakeFixed(ctx, v, members)
		}
		if err != nil {
			return nil, fmt.Errorf("the view %s: %w", v.Name, err)
		}
		var pairs []string
		for _, m := range members {
			inView := filepath.Join(v.Root, m.Folder)
			pairs = append(pairs, m.Prefix, inView, s.installer.Seen(m.Prefix), inView)
		}
		places[v.Name] = strings.NewReplacer(pairs...)
	}
	return places, nil
}

func (s *Staged) writeModules(
	ctx context.Context, setName string, roots []tree.Installed, views map[string]*strings.Replacer,
) error {
	set, err := s.w.Config.ModuleSet(setName)
	if err != nil {
		return err
	}
	if set.UseView != "" && views[set.UseView] == nil {
		return lackOfView(set.UseView)
	}
	installed, err := tree.Find(s.Dir, &spec.Spec{})
	if err != nil {
		return err
	}
	for _, kind := range kindsOf(set, nil) {
		settings := set.Kinds[kind]
		usual := []string{"modules", kind}
		if setName != config.DefaultModuleSet {
			usual = slices.Insert(usual, 1, spec.FileName(setName))
		}
		settings.Root = s.placeOf(settings.Root, usual...)
		set.Kinds[kind] = settings
		g := modules.Generator{
			Kind: kind, Set: set, Layout: s.installer.Layout, Providers: s.w.Config.Solver.Providers,
			InView: views[set.UseView], Progress: s.w.Progress(), Seen: s.installer.Seen, Readable: s.readable,
		}
		update, err := g.Prepare(ctx, roots, installed)
		if err != nil {
			return err
		}
		if err := update.Apply(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readable leads the scripts that a run environment sources to where they are now.
func (s *Staged) readable(ops runenv.Ops) runenv.Ops {
	return ops.Map(func(op runenv.Op) runenv.Op {
		if below, isInTree := strings.CutPrefix(op.Value, s.w.Config.Root+"/"); isInTree && op.Kind == runenv.Source {
			op.Value = filepath.Join(s.Dir, below)
		}
		return op
	})
}

// Environment changes env so that the roots are ready to use where the tree is to be.
func (s *Staged) Environment(ctx context.Context, env runenv.Env) error {
	roots, err := s.roots()
	if err != nil {
		return err
	}
	all, err := usables(s.w, roots)
	if err != nil {
		return err
	}
	for _, u := range all {
		changes, err := s.readable(u.changes).Settled(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", u.Ref(), err)
		}
		if err := changes.Rewrite(s.installer.Seen).Apply(ctx, env); err != nil {
			return err
		}
	}
	if s.w.Config.Environment != nil {
		if err := s.w.Config.Variables.Apply(ctx, env); err != nil {
			return err
		}
	}
	if err := checkFits(env); err != nil {
		return errors.Join(fmt.Errorf("with these %d packages loaded, no program could start", len(all)), err)
	}
	return nil
}
