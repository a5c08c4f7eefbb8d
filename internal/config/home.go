package config

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
)

// Home names the folders that rcache keeps for a user. Whoever writes to one creates it.
type Home struct {
	Config    string // holds rcache.yaml
	Keys      string // private keys
	Trust     string // trusted public keys
	Revoked   string // revocations
	Cache     string // the default binary cache
	Install   string // the default install tree
	Repos     string // clones of recipe repositories
	Downloads string // sources, in the layout of a mirror
	Index     string // what can be computed again, such as the provider index
	Logs      string // build logs
	Build     string // under which the padded build root lies
}

// FindHome puts the folders under RCACHE_HOME if that is set, and otherwise in the XDG folders.
func FindHome() (Home, error) {
	var config, data, cache, state string
	for _, base := range []struct {
		dir                *string
		variable, standard string
	}{
		{&config, "XDG_CONFIG_HOME", ".config"},
		{&data, "XDG_DATA_HOME", ".local/share"},
		{&cache, "XDG_CACHE_HOME", ".cache"},
		{&state, "XDG_STATE_HOME", ".local/state"},
	} {
		var err error
		if *base.dir, err = baseDir(base.variable, base.standard); err != nil {
			return Home{}, fmt.Errorf("cannot find a home for rcache: %w; set RCACHE_HOME", err)
		}
	}
	return Home{
		Config:    config,
		Keys:      filepath.Join(config, "keys"),
		Trust:     filepath.Join(config, "trust"),
		Revoked:   filepath.Join(config, "revoked"),
		Cache:     filepath.Join(data, "cache"),
		Install:   filepath.Join(data, "install"),
		Repos:     filepath.Join(data, "repos"),
		Downloads: filepath.Join(cache, "downloads"),
		Index:     filepath.Join(cache, "index"),
		Logs:      filepath.Join(state, "logs"),
		Build:     filepath.Join(state, "build"),
	}, nil
}

func baseDir(variable, standard string) (string, error) {
	if dir := os.Getenv("RCACHE_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rcache"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, standard, "rcache"), err
}

// DefaultHOME sets HOME from the user's passwd entry where it is not set, as under cron or in a
// Slurm prolog. All that reads it then agrees: the home, credentials, and what a build may not see.
func DefaultHOME() {
	if os.Getenv("HOME") != "" {
		return
	}
	if u, err := user.Current(); err == nil && filepath.IsAbs(u.HomeDir) {
		_ = os.Setenv("HOME", u.HomeDir) // FindHome reports that there is none
	}
}
