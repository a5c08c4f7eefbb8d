package spackcache

import (
	"time"

	"rcache/buildcache"
	"rcache/buildcache/runenv"
)

// additions are what rcache knows of a package and Spack has no place for.
// Spack passes over them, and copies them when it syncs.
type additions struct {
	Revision         int                   `json:"revision,omitempty"` // left out for the first
	InputDigest      string                `json:"input_digest"`
	DependencyInputs map[string]string     `json:"dependency_inputs,omitempty"`
	Derived          buildcache.Derivation `json:"derived,omitempty"`
	Origin           *buildcache.Maker     `json:"origin,omitempty"`
	Built            time.Time             `json:"built"`
	BuildSeconds     float64               `json:"build_seconds,omitempty"`
	Size             int64                 `json:"size"`
	Files            int                   `json:"files"`
	Needs            map[string][]string   `json:"needs,omitempty"`
	License          string                `json:"license,omitempty"`
	Private          bool                  `json:"private,omitempty"`
	InstallHook      bool                  `json:"install_hook,omitempty"`
	Description      string                `json:"description,omitempty"`
	LicenseFile      string                `json:"license_file,omitempty"`
	Prefixes         []buildcache.Prefix   `json:"prefixes"`
	RunEnv           runenv.Ops            `json:"run_environment,omitempty"`
}

func additionsOf(e *buildcache.ForeignEntry) *additions {
	m := &e.Manifest
	a := &additions{
		InputDigest:      m.InputDigest,
		DependencyInputs: m.DependencyInputs,
		Derived:          m.Derived,
		Origin:           m.Origin,
		Built:            m.Built,
		BuildSeconds:     m.BuildSeconds,
		Size:             m.Size,
		Files:            m.Files,
		Needs:            m.Needs,
		License:          m.License,
		Private:          m.Private,
		InstallHook:      m.InstallHook,
		Description:      m.Description,
		LicenseFile:      m.LicenseFile,
		Prefixes:         m.Prefixes,
		RunEnv:           e.RunEnv,
	}
	if m.Revision > 1 {
		a.Revision = m.Revision
	}
	return a
}

func (a *additions) manifest() buildcache.Manifest {
	return buildcache.Manifest{
		Revision:         a.Revision,
		InputDigest:      a.InputDigest,
		DependencyInputs: a.DependencyInputs,
		Derived:          a.Derived,
		Origin:           a.Origin,
		Built:            a.Built,
		BuildSeconds:     a.BuildSeconds,
		Size:             a.Size,
		Files:            a.Files,
		Needs:            a.Needs,
		License:          a.License,
		Private:          a.Private,
		InstallHook:      a.InstallHook,
		Description:      a.Description,
		LicenseFile:      a.LicenseFile,
		Prefixes:         a.Prefixes,
	}
}
