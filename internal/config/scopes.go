package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sections are the parts of Spack's configuration that concern rcache.
var sections = [...]string{"include", "packages", "repos", "mirrors", "config", "concretizer", "compilers", "toolchains", "definitions"}

// unusedSections are the others. In a folder their files are not opened.
var unusedSections = [...]string{
	"bootstrap", "cdash", "ci", "container", "develop", "env_vars", "gitlab-ci",
	"include_concrete", "modules", "upstreams", "view",
}

const maxIncludeDepth = 100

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
		top = r.layer(top, r.folder(r.absolute(dir)), 0)
	}
	return top
}

// file reads a file of sections; one that does not exist has none.
func (r *reader) file(path string) *value {
	data, err := os.ReadFile(path)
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

// layer lays a scope over low. What the scope includes goes between them, the first include highest.
func (r *reader) layer(low, scope *value, depth int) *value {
	if i := scope.index("include"); i >= 0 && scope.entries[i].mode == ":" {
		low = defaults()
	}
	for _, include := range slices.Backward(r.list(scope.get("include"))) {
		if depth == maxIncludeDepth {
			r.fail(include, "includes are nested more than %d deep: does a file include itself?", maxIncludeDepth)
		}
		if r.err != nil {
			break
		}
		low = r.layer(low, r.included(include), depth+1)
	}
	return merge(low, scope, "")
}

func (r *reader) included(include *value) *value {
	where, optional := include, false
	if include.is(mapping) {
		// Spack's own include.yaml names the standard scopes, which are read in any case.
		if slices.Contains([]string{"system", "site", "user"}, r.text(include.get("name"))) &&
			strings.HasSuffix(include.pos.File, "/etc/spack/include.yaml") || !r.holds(include.get("when")) {
			return nil
		}
		where, optional = cmp.Or(include.get("git"), include.get("path")), r.boolean(include.get("optional"), false)
	}
	path := cmp.Or(os.Getenv(r.text(include.get("path_override_env_var"))), r.path(where))
	info, err := os.Stat(path)
	switch {
	case include.get("git") != nil || strings.Contains(path, "://"):
		r.fail(include, "rcache does not download configuration: include a local copy instead")
	case err != nil && optional:
	case err != nil:
		r.fail(include, "cannot include %q: %w", path, errors.Unwrap(err))
	case info.IsDir():
		return r.folder(path)
	default:
		file := r.file(path)
		return r.singleFile(cmp.Or(file.get("spack"), file), "specs")
	}
	return nil
}
