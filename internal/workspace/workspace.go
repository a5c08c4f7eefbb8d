package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"

	"rcache/fetch"
	"rcache/internal/config"
	"rcache/internal/host"
	"rcache/spec"
	"rcache/spec/target"
)

// A Workspace is the options, the home and the configuration of one command.
// All else is opened on first need. Its methods may be called from several goroutines.
type Workspace struct {
	Options Options
	Home    config.Home
	Config  *config.Config
	// Messages takes notes and warnings. It is standard error unless replaced.
	Messages io.Writer

	arch         func() spec.Arch
	notedIgnored sync.Once
	opened       sync.Map // reflect.Type to func() (T, error)
}

// Open reads the configuration. It touches no recipe or cache, and fetches only remote includes.
func Open(ctx context.Context, o Options) (*Workspace, error) {
	home, err := config.FindHome()
	if err != nil {
		return nil, err
	}
	w := &Workspace{Options: o, Home: home, Messages: os.Stderr, arch: sync.OnceValue(host.Arch)}
	w.Config, err = config.Load(config.Options{
		Home: home, Scopes: o.Scopes, Environment: o.Environment, Root: o.Root, Site: o.Site, Arch: w.model, Holds: holds,
		Fetch: func(src fetch.Source) (string, error) { return w.fetchInclude(ctx, src) },
	})
	if err != nil {
		return nil, err
	}
	for _, line := range w.Config.Misspelt {
		w.notef("%s", line)
	}
	return w, nil
}

// parseSpecs reads the specs of a command line, with each toolchain spelt out as locks and entries have it.
func (w *Workspace) parseSpecs(args []string) ([]*spec.Spec, error) {
	specs, err := spec.ParseArgs(args)
	for i, s := range specs {
		specs[i] = w.Config.ExpandToolchains(s)
	}
	return specs, err
}

// Arch returns the platform, the OS and the default target: this machine's, or those of --site.
func (w *Workspace) Arch() spec.Arch {
	if m := w.Config.Machine; m != nil {
		return m.Arch
	}
	return w.arch()
}

// model is Arch with the CPU's model as the target, which is what Spack's paths and conditions see.
func (w *Workspace) model() spec.Arch {
	arch := w.arch()
	arch.Target = target.Host().Name
	return arch
}

// once returns the workspace's one value of type T, which the first call opens.
func once[T any](w *Workspace, open func() (T, error)) (T, error) {
	get, _ := w.opened.LoadOrStore(reflect.TypeFor[T](), sync.OnceValues(open))
	return get.(func() (T, error))()
}

func (w *Workspace) notef(format string, args ...any) {
	fmt.Fprintf(w.Messages, "note: "+format+"\n", args...)
}
