// Package config reads rcache's own settings and Spack's configuration scopes
// and environments. It writes nothing. See docs/configuration.md.
package config

import (
	"fmt"
	"strings"
	"time"

	"rcache/buildcache/runenv"
	"rcache/fetch"
	"rcache/internal/resolve"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// Options say what to read beside the standard scopes.
type Options struct {
	Home        Home
	Scopes      []string // -C folders; the last wins
	Environment string   // -e folder
	Root        string   // --root, which outranks every setting
	Site        string   // --site, a file that describes another machine
	// Arch describes this machine. It is called only if a path or a condition needs it.
	Arch func() spec.Arch
	// Holds evaluates the Python condition of an include or a definition.
	Holds func(condition string, arch spec.Arch) (bool, error)
	// Fetch returns the path of a remote include: a file, or the top of a checkout.
	Fetch func(fetch.Source) (string, error)
}

// Config is all the configuration, merged. Paths in it are absolute.
type Config struct {
	// Root is the install tree: from --root, rcache.yaml, config:install_tree:root or the home.
	Root      string
	Site      Site
	Upstreams []Upstream
	// Permissions has what packages.yaml says, by package and under "all".
	Permissions map[string]Permissions

	// Solver holds what packages.yaml, concretizer.yaml and config:deprecated
	// say, over Spack's defaults. Its fields about the machine are not set.
	Solver  resolve.Options
	Reuse   Reuse
	Splices []Splice
	Develop []Developed
	// Compilers are those of compilers.yaml, which serve if Solver has none.
	Compilers []resolve.External
	// Attributes is packages:NAME:package_attributes, in the types of spec.External.Attributes.
	Attributes map[string]map[string]any
	// Logins are the values that the variables of externals hide, which only builds may see.
	Logins []redact.Login

	// Variables are the changes of env_vars.
	Variables runenv.Ops
	// Runpath says that config:shared_linking asks for RUNPATH in place of RPATH.
	Runpath bool

	Repos   []Repo   // the first that has a name wins
	Mirrors []Mirror // in the order to try them

	BuildStage     []string // folders to try in order; none unless configured
	BuildJobs      int      // 0 unless configured
	PaddedLength   int      // 0 unless configured
	SpackLayout    SpackLayout
	Ccache         bool
	LicenseDir     string // "" unless configured
	SourceCache    string // "" unless configured
	VerifySSL      bool
	SSLCerts       string        // a file or folder of certificates, or ""
	ConnectTimeout time.Duration // 0 unless configured

	// Environment is nil without -e.
	Environment *Environment
	// Ignored names the sections and keys that were found but have no effect in rcache.
	Ignored []string
	// Misspelt has a line for each setting that has no effect and looks like a slip.
	Misspelt []string
	// Fetched are the remote includes.
	Fetched []fetch.Source
	// Found are the externals that "external find" has kept. Solver has them too.
	Found []resolve.External
	// Machine is nil without --site.
	Machine *Machine

	packages   *value
	ci         *value
	modules    *value
	view       *value
	options    Options
	toolchains spec.Toolchains
}

// Load reads and merges the configuration. An error names the file and line.
func Load(o Options) (*Config, error) {
	r := &reader{options: o}
	c := &Config{options: o}
	top := r.scopes(c)
	c.Compilers = r.legacyCompilers(top.get("compilers"))
	r.readToolchains(top.get("toolchains"))
	c.toolchains = r.toolchains
	c.packages = top.get("packages")
	c.ci = top.get("ci")
	r.packages(c, c.packages)
	c.Permissions = r.permissions(c.packages, r.boolean(top.get("config").get("allow_sgid"), true))
	c.modules = top.get("modules")
	c.view = top.get("view")
	r.concretizer(c, top.get("concretizer"))
	r.settings(c, top.get("config"))
	c.Variables = r.variables(top.get("env_vars"))
	c.Repos = r.repos(top.get("repos"))
	c.Mirrors = r.mirrors(top.get("mirrors"))
	c.Upstreams = r.upstreams(top.get("upstreams"))
	c.Develop = r.develop(top.get("develop"))
	c.Environment = r.environment(top)
	r.site(c)
	c.Ignored = r.ignored
	c.Misspelt = r.misspelt
	c.Fetched = r.fetched
	c.Logins = r.logins
	if r.err != nil {
		return nil, r.err
	}
	return c, nil
}

// laterReader is for a section that is read on need, so that a mistake in it stops no other command.
func (c *Config) laterReader() *reader {
	return &reader{options: c.options, remote: c.Machine, toolchains: c.toolchains}
}

// longestPadding is what "padded_length: true" means: Linux's PATH_MAX less room for the rest of a path.
const longestPadding = 4096 - 300

func (r *reader) settings(c *Config, section *value) {
	r.noteMisspelt(section, "allow_sgid", "build_jobs", "build_stage", "ccache", "connect_timeout", "deprecated",
		"install_hash_length", "install_path_scheme", "install_tree", "license_dir", "shared_linking", "source_cache",
		"ssl_certs", "verify_ssl")
	if section.get("template_dirs") != nil {
		r.ignore("config:template_dirs")
	}
	r.sharedLinking(c, section.get("shared_linking"))
	for _, stage := range r.oneOrMore(section.get("build_stage")) {
		if path := r.optionalPath(stage); path != "" {
			c.BuildStage = append(c.BuildStage, path)
		}
	}
	c.BuildJobs = r.number(section.get("build_jobs"))
	c.Ccache = r.boolean(section.get("ccache"), false)
	c.LicenseDir = r.optionalPath(section.get("license_dir"))
	c.SourceCache = r.optionalPath(section.get("source_cache"))
	c.VerifySSL = r.boolean(section.get("verify_ssl"), true)
	c.SSLCerts = r.optionalPath(section.get("ssl_certs"))
	c.ConnectTimeout = time.Duration(r.number(section.get("connect_timeout"))) * time.Second
	c.Solver.Deprecated = r.boolean(section.get("deprecated"), false)

	c.SpackLayout = r.spackLayout(section)
	tree := section.get("install_tree")
	if tree.is(scalar) { // as Spack 0.15 wrote it
		c.Root = r.treeRoot(tree)
		return
	}
	if tree.is(mapping) {
		r.noteMisspelt(tree, "root", "padded_length", "projections")
	}
	c.Root = r.treeRoot(tree.get("root"))
	if padding := tree.get("padded_length"); !padding.isBool() {
		c.PaddedLength = r.number(padding)
	} else if r.boolean(padding, false) {
		c.PaddedLength = longestPadding
	}
}

// treeRoot reads the root of the install tree. That $spack has no value is usual where there is no Spack,
// but any other such variable would send packages to another tree unnoticed.
func (r *reader) treeRoot(v *value) string {
	root := r.optionalPath(v)
	if root == "" && r.text(v) != "" && !strings.HasPrefix(v.text, "$spack/") {
		line := fmt.Sprintf("%s: the root %s has no effect, as a variable in it has no value", v.pos, v.text)
		r.misspelt = append(r.misspelt, line)
	}
	return root
}
