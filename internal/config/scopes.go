package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/disk"
	"rcache/internal/disk/limited"
)

// sections are the parts of Spack's configuration that concern rcache.
var sections = [...]string{
	"include", "packages", "repos", "mirrors", "config", "concretizer", "compilers", "toolchains", "definitions",
	"ci", "modules", "view", "env_vars", "upstreams", "develop",
}

// unusedSections are the others. In a folder their files are not opened.
var unusedSections = [...]string{
	"bootstrap", "cdash", "container", "gitlab-ci",
}

// scopes merges Spack's scopes, from the lowest to the highest.
func (r *reader) scopes(c *Config) *value {
	var system, user, site, own string
	if _, disabled := os.LookupEnv("SPACK_DISABLE_LOCAL_CONFIG"); !disabled {
		system = cmp.Or(os.Getenv("SPACK_SYSTEM_CONFIG_PATH"), "/etc/spack")
		user = expandHome(cmp.Or(os.Getenv("SPACK_USER_CONFIG_PATH"), "~/.spack"))
	}
	if root := os.Getenv("SPACK_ROOT"); root != "" {
		own = filepath.Join(root, "etc/spack")
		site = filepath.Join(own, "site")
	}
	var remote *value
	if r.options.Site != "" {
		c.Machine, remote = r.machine(r.options.Site)
		r.remote = c.Machine
	}
	top := merge(defaults(), r.found(c), "")
	for _, dir := range []string{system, site, user, own} {
		if dir != "" {
			top = r.layer(top, r.folder(r.absolute(dir)), 0)
		}
	}
	top = merge(top, remote, "")
	if r.options.Environment != "" {
		top = r.layer(top, r.manifest(r.absolute(r.options.Environment)), 0)
	}
	for _, dir := range r.options.Scopes {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			r.check(fmt.Errorf("configuration scope %s is not a folder", dir))
		}
		isEnvironment := r.options.Environment != "" && r.absolute(dir) == r.absolute(r.options.Environment)
		if manifest := filepath.Join(dir, "spack.yaml"); !isEnvironment && disk.Resolves(manifest) {
			r.ignore(manifest + ", which only -e reads")
		}
		top = r.layer(top, r.folder(r.absolute(dir)), 0)
	}
	return top
}

// file reads a file of sections; one that does not exist has none.
func (r *reader) file(path string) *value { return r.fileWithin(path, limited.Text) }

func (r *reader) fileWithin(path string, limit int64) *value {
	data, err := limited.ReadFile(path, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	r.check(err)
	v, err := parseYAML(path, data)
	r.check(err)
	if err != nil || !r.expect(v, mapping) {
		return nil
	}
	return v
}

// folder reads a scope that has a file for each section.
func (r *reader) folder(dir string) *value {
	scope := &value{kind: mapping}
	for _, section := range sections {
		file := r.file(filepath.Join(dir, section+".yaml"))
		if i := file.index(section); i >= 0 {
			scope.entries = append(scope.entries, file.entries[i])
		} else {
			r.only(file, section)
		}
	}
	return scope
}

// singleFile checks a scope that has all its sections in one mapping.
func (r *reader) singleFile(scope *value, more ...string) *value {
	r.only(scope, slices.Concat(sections[:], unusedSections[:], more)...)
	for _, e := range r.entries(scope) {
		switchedOff := e.value == nil || e.value.isBool() && !r.boolean(e.value, false)
		if slices.Contains(unusedSections[:], e.key) && !switchedOff {
			r.ignore(e.key)
		}
	}
	return scope
}
