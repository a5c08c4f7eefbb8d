package locked

import (
	"strings"
	"sync"

	"rcache/fetch"
)

// Registries say where this user gets the files that locks name. Each tool's settings are read on first need.
type Registries struct {
	fetcher *fetch.Fetcher
	golang  func() goSettings
	cargo   func() *cargoSettings
	npm     func() npmSettings
}

// NewRegistries returns those of this process's user.
func NewRegistries(fetcher *fetch.Fetcher) *Registries {
	return &Registries{
		fetcher: fetcher,
		golang:  sync.OnceValue(readGoSettings),
		cargo:   sync.OnceValue(readCargoSettings),
		npm:     sync.OnceValue(readNPMSettings),
	}
}

// Source says how to fetch a file. Its place in a mirror follows from its digest alone.
func (r *Registries) Source(f File) fetch.Source {
	src := fetch.Source{Kind: fetch.Download, Name: f.String(), Extension: f.Extension, NoExpand: true}
	switch f.Ecosystem {
	case Go:
		r.golang().locate(&src, f)
	case Cargo:
		r.cargo().locate(&src, f, r.fetcher)
	case NPM:
		r.npm().locate(&src, f)
	}
	return src
}

// Redirect moves a URL of one of the usual registries to the user's own, since a build knows nothing of that.
// It also returns the user's login there, or "".
func (r *Registries) Redirect(address string) (moved, authorization string) {
	if below, isGo := strings.CutPrefix(address, GoProxy+"/"); isGo && len(r.golang().proxies) > 0 {
		return r.golang().proxies[0] + "/" + below, ""
	}
	if below, isCargo := strings.CutPrefix(address, cratesIOIndex+"/"); isCargo {
		registry := r.cargo().registry(r.cargo().replacementOf(CratesIO))
		if index, isSparse := strings.CutPrefix(registry.Index, "sparse+"); isSparse {
			return strings.TrimSuffix(index, "/") + "/" + below, ""
		}
	}
	if _, isNPM := InUsualRegistry(address); isNPM {
		moved = r.npm().inUsersRegistry(address)
		if _, staysPublic := InUsualRegistry(moved); !staysPublic {
			return moved, r.npm().authorizationFor(moved)
		}
	}
	return address, ""
}
