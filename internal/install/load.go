package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// loadedVariable lists the prefixes that were loaded by name.
const loadedVariable = "RCACHE_LOADED"

// A usable is a package with its changes to the environment.
type usable struct {
	tree.Installed
	changes runenv.Ops
}

// usables returns packages and all that they need, dependencies first.
func usables(w *workspace.Workspace, packages []tree.Installed) ([]usable, error) {
	inspections, err := w.Config.Inspections()
	if err != nil {
		return nil, err
	}
	if packages, err = tree.WithDependencies(packages, spec.Link|spec.Run); err != nil {
		return nil, err
	}
	all := make([]usable, len(packages))
	for i, p := range packages {
		all[i].Installed = p
		if all[i].changes, err = p.Environment(inspections); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// loaded returns what env has loaded and is still installed.
func loaded(env runenv.Env) (packages []tree.Installed) {
	for _, prefix := range filepath.SplitList(env[loadedVariable]) {
		if p, ok, _ := tree.At(prefix); ok { // a damaged one must not keep others from loading
			packages = append(packages, p)
		}
	}
	return packages
}

func setLoaded(env runenv.Env, packages []tree.Installed) {
	var prefixes []string
	for _, p := range packages {
		prefixes = append(prefixes, p.Prefix)
	}
	if env[loadedVariable] = strings.Join(runenv.Unique(prefixes), ":"); len(prefixes) == 0 {
		delete(env, loadedVariable)
	}
}

func hasPackage(all []usable, u usable) bool {
	return slices.ContainsFunc(all, func(other usable) bool {
		return other.Prefix == u.Prefix && other.Node.Hash == u.Node.Hash
	})
}

// Load returns env with the packages in args, or the environment's roots, ready to use.
func Load(ctx context.Context, w *workspace.Workspace, args []string, env runenv.Env) (runenv.Env, error) {
	return tree.Steadily(func() (runenv.Env, error) { return load(ctx, w, args, env) })
}

func load(ctx context.Context, w *workspace.Workspace, args []string, env runenv.Env) (runenv.Env, error) {
	packages, err := Select(w, args, false)
	if err != nil {
		return nil, err
	}
	wanted, err := usables(w, packages)
	if err != nil {
		return nil, err
	}
	if err := refuseRevoked(w, wanted); err != nil {
		return nil, err
	}
	warnIfMoved(w, packages)
	earlier := loaded(env)
	present, _ := usables(w, earlier) // at worst a folder is named twice
	env = maps.Clone(env)
	for _, u := range slices.Backward(wanted) {
		if !hasPackage(present, u) {
			continue
		}
		if err := u.changes.Undo(ctx, env); err != nil {
			return nil, err
		}
	}
	systemPages := env["MANPATH"] == ""
	for _, u := range wanted {
		if err := u.changes.Apply(ctx, env); err != nil {
			return nil, err
		}
	}
	if w.Config.Environment != nil && len(args) == 0 {
		if err := w.Config.Variables.Apply(ctx, env); err != nil {
			return nil, err
		}
	}
	if systemPages && env["MANPATH"] != "" && !strings.HasSuffix(env["MANPATH"], ":") {
		env["MANPATH"] += ":" // an empty element stands for them
	}
	setLoaded(env, append(earlier, packages...))
	if err := checkFits(env); err != nil {
		return nil, fmt.Errorf("with these %d packages loaded, no program could start: %w\n"+
			"  Load fewer, or merge them with `rcache view DIR SPEC...` or `rcache view DIR -e ENV`, "+
			"and put DIR/bin on PATH",
			len(wanted), err)
	}
	return env, nil
}

func warnIfMoved(w *workspace.Workspace, packages []tree.Installed) {
	for _, p := range packages {
		if former := p.FormerRoot(); former != "" {
			w.Progress().Warnf("%s was installed under %s, and its files still name that place; "+
				"`rcache verify --repair %s` installs it again", p.Ref(), former, w.Config.Root)
			return
		}
	}
}

// refuseRevoked asks for no trust, as those who use a shared tree need not have the keys of those who fill it.
func refuseRevoked(w *workspace.Workspace, packages []usable) error {
	keys, err := w.Keyring().Policy()
	if err != nil || len(keys.Revoked) == 0 {
		return err
	}
	check, err := w.InstalledCheck()
	if err != nil {
		return err
	}
	for _, p := range packages {
		if !p.HasRecord() {
			continue
		}
		pointer, err := p.Pointer()
		if err != nil {
			return err
		}
		if _, err := check(pointer, p.Ref()); errors.Is(err, verify.ErrRevokedKey) {
			return fmt.Errorf("%s: %w\n  Once a cache has it signed anew, run `rcache verify --repair %s`",
				p.Ref(), err, w.Config.Root)
		}
	}
	return nil
}

// Unload returns env without the loaded packages in args, or without all.
func Unload(ctx context.Context, w *workspace.Workspace, args []string, env runenv.Env) (runenv.Env, error) {
	specs, err := w.Config.ParseSpecs(args)
	if err != nil {
		return nil, err
	}
	return tree.Steadily(func() (runenv.Env, error) { return unload(ctx, w, specs, env) })
}

func unload(ctx context.Context, w *workspace.Workspace, specs []*spec.Spec, env runenv.Env) (runenv.Env, error) {
	earlier := loaded(env)
	var staying []tree.Installed
	if len(specs) > 0 {
		isNamed := func(p tree.Installed) bool { return slices.ContainsFunc(specs, p.Node.Satisfies) }
		staying = slices.DeleteFunc(slices.Clone(earlier), isNamed)
	}
	for _, want := range specs {
		if !slices.ContainsFunc(earlier, func(p tree.Installed) bool { return p.Node.Satisfies(want) }) {
			return nil, fmt.Errorf("%s is not loaded; $%s lists what is", want, loadedVariable)
		}
	}
	present, err := usables(w, earlier)
	if err != nil {
		return nil, err
	}
	kept, err := usables(w, staying)
	if err != nil {
		return nil, err
	}
	after := maps.Clone(env)
	for _, u := range slices.Backward(present) {
		if hasPackage(kept, u) {
			continue
		}
		if err := u.changes.Undo(ctx, after); err != nil {
			return nil, err
		}
	}
	var overwritten runenv.Ops // what the packages that stay had set, before an unloaded one did
	for _, u := range kept {
		for _, op := range u.changes {
			if op.Kind == runenv.Set && env[op.Name] != "" && after[op.Name] == "" {
				overwritten = append(overwritten, op)
			}
		}
	}
	if err := overwritten.Apply(ctx, after); err != nil {
		return nil, err
	}
	setLoaded(after, staying)
	return after, nil
}
