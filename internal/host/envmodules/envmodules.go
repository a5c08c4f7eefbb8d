// Package envmodules asks this machine's module system, Lmod or Environment Modules, what loading some modules does.
//
// It loads them in a shell that has nothing loaded and none of the caller's variables. So the answer
// is the same for every user, and holds none of their secrets.
package envmodules

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"rcache/buildcache/runenv"
	"rcache/internal/disk"
	"rcache/internal/parallel"
)

// A System is the module system of this machine. It is safe for concurrent use.
type System struct {
	init    string // a script that defines the function module, or ""
	command string // otherwise, the program behind that function
	given   runenv.Env
	loads   parallel.Memo[string, []Step]
}

// Find returns the module system, or nil if there is none. Module files may read the given variables.
func Find(given runenv.Env) *System {
	if init := filepath.Join(os.Getenv("MODULESHOME"), "init/bash"); filepath.IsAbs(init) && disk.Resolves(init) {
		return &System{init: init, given: given}
	}
	for _, name := range []string{os.Getenv("LMOD_CMD"), os.Getenv("MODULES_CMD"), "modulecmd"} {
		if command, err := exec.LookPath(name); err == nil {
			return &System{command: command, given: given}
		}
	}
	return nil
}

// A Step is what one module does after those before it, with all that it loads in turn.
type Step struct {
	Module  string
	Changes runenv.Ops
}

// script prints the environment before the first module and after each, with an empty item after each list.
// Where a module cannot be loaded beside another, that one is unloaded, as with one PrgEnv for another.
const script = `
if [ -n "$1" ]; then . "$1" >/dev/null; else backend=$2; module() { eval "$("$backend" bash "$@")"; }; fi
shift 2
show() { /usr/bin/env -0; printf '\0'; }
load() { module load "$1" >"$HOME/said" 2>&1 && ! grep -q ERROR: "$HOME/said"; }
show
for name; do
	if ! load "$name"; then
		rivals=$(module show "$name" 2>&1 | sed -n 's/^conflict//p' | tr '(),"' ' ')
		for rival in $rivals; do module unload "$rival" >/dev/null 2>&1; done
		load "$name" || { cat "$HOME/said" >&2; exit 1; }
	fi
	show
done
`

// patience is for a module system on a slow shared file system.
const patience = 5 * time.Minute

// Load returns what each of some modules does, when they are loaded in order.
func (s *System) Load(ctx context.Context, modules []string) ([]Step, error) {
	return s.loads.Try(strings.Join(modules, "\x00"), func() ([]Step, error) { return s.load(ctx, modules) })
}

func (s *System) load(ctx context.Context, modules []string) ([]Step, error) {
	home, err := os.MkdirTemp("", "rcache-modules-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	args := []string{"--noprofile", "--norc", "-c", script, "module", s.init, s.command}
	shell := exec.CommandContext(ctx, "bash", append(args, modules...)...)
	shell.Dir = home
	shell.Env = s.startingEnv(home).List()
	shell.WaitDelay = time.Second
	var complaint bytes.Buffer
	shell.Stderr = &complaint
	printed, err := shell.Output()
	states := strings.Split(strings.TrimSuffix(string(printed), "\x00\x00"), "\x00\x00")
	if err != nil {
		failed := modules[min(len(states), len(modules))-1]
		said := strings.Join(strings.Fields(complaint.String()), " ")
		return nil, fmt.Errorf("cannot load the module %s (%w): %s", failed, err, said)
	}
	var steps []Step
	for i, module := range modules[:min(len(modules), len(states)-1)] {
		before := runenv.Parse(strings.Split(states[i], "\x00"))
		after := runenv.Parse(strings.Split(states[i+1], "\x00"))
		changes := changesBetween(before, after).Map(runenv.Placeholders{home: "HOME"}.Refer)
		steps = append(steps, Step{Module: module, Changes: changes})
	}
	if len(steps) < len(modules) {
		return nil, fmt.Errorf("the module %s has ended the shell that loaded it", modules[len(steps)])
	}
	return steps, nil
}

// startingEnv has the settings of the module system, without what the caller has loaded.
func (s *System) startingEnv(home string) runenv.Env {
	env := runenv.Env{}
	maps.Copy(env, s.given)
	for name, value := range runenv.Parse(os.Environ()) {
		if isSetting(name) {
			env[name] = value
		}
	}
	maps.Copy(env, runenv.Env{"PATH": "/usr/bin:/bin", "HOME": home, "USER": "nobody", "LC_ALL": "C"})
	return env
}

// isSetting reports whether a variable configures the module system, and does not tell what is loaded.
func isSetting(name string) bool {
	startsWith := func(start string) bool { return strings.HasPrefix(name, start) }
	own := []string{"MODULEPATH", "MODULERCFILE", "MODULES", "MODULE_VERSION", "LMOD_"}
	isOwn := slices.ContainsFunc(own, startsWith)
	isState := slices.ContainsFunc([]string{"LMOD_FAMILY_", "MODULES_FAMILY_", "MODULES_LM"}, startsWith)
	return isOwn && !isState && !strings.HasSuffix(name, "_modshare")
}

// isBookkeeping reports whether a variable is the shell's or the module system's own, which no build needs.
func isBookkeeping(name string) bool {
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, "BASH_FUNC_") ||
		strings.HasPrefix(name, "MODULES_LM") || strings.HasSuffix(name, "_modshare") || isSetting(name)
}

// changesBetween edits PATH, as a build has more there than the shell had. It sets any other variable whole.
func changesBetween(before, after runenv.Env) (changes runenv.Ops) {
	names := slices.Sorted(maps.Keys(after))
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[name]; !stays && !isBookkeeping(name) {
			changes = append(changes, runenv.Op{Kind: runenv.Unset, Name: name})
		}
	}
	for _, name := range names {
		old, wasSet := before[name]
		switch {
		case wasSet && old == after[name], isBookkeeping(name):
		case name == "PATH":
			changes = append(changes, pathChanges(filepath.SplitList(old), filepath.SplitList(after[name]))...)
		default:
			changes = append(changes, runenv.Op{Kind: runenv.Set, Name: name, Value: after[name]})
		}
	}
	return changes
}

// pathChanges puts a new folder last if it follows all the old ones, and otherwise first.
func pathChanges(before, after []string) (changes runenv.Ops) {
	add := func(kind runenv.Kind, folder string) {
		changes = append(changes, runenv.Op{Kind: kind, Name: "PATH", Value: folder})
	}
	for _, folder := range before {
		if !slices.Contains(after, folder) {
			add(runenv.RemovePath, folder)
		}
	}
	end := len(after)
	for end > 0 && !slices.Contains(before, after[end-1]) {
		end--
	}
	for _, folder := range slices.Backward(after[:end]) {
		if !slices.Contains(before, folder) {
			add(runenv.PrependPath, folder)
		}
	}
	for _, folder := range after[end:] {
		add(runenv.AppendPath, folder)
	}
	return changes
}
