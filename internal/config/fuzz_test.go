package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/fetch"
	"rcache/internal/config"
	"rcache/spec"
)

// FuzzFilesLoadOrAreNamedInTheError also reads the sections that wait for the command that needs them.
func FuzzFilesLoadOrAreNamedInTheError(f *testing.F) {
	const manifest, own, site = uint8(0), uint8(1), uint8(2)
	f.Add(manifest, `spack:
  definitions: [{tools: [cmake, ninja]}, {when: "True", tools: [meson]}]
  specs: [zlib@1.10, {matrix: [[$tools], ["%gcc", ^mpich]], exclude: [ninja]}]
  concretizer: {unify: when_possible, reuse: {from: [{type: local}]}}
  packages::
    all: &all {require: [{any_of: [+a, ~b], when: "@2"}], providers: {mpi: [mpich]}}
    gcc: {<<: *all, externals: [{spec: gcc@12, prefix: /usr, extra_attributes: {compilers: {c: /usr/bin/gcc}}}]}
  mirrors: {site: {url: "s3://bucket", binary: false}}
  config: {install_tree: {root: $env/opt, padded_length: 128}}
`)
	f.Add(manifest, `spack:
  include:
  - {path: "https://x.test/a.yaml", sha256: ab}
  - {git: "https://x.test/r", tag: v, paths: [p]}
  - {path: none, optional: true}`)
	f.Add(manifest, `spack:
  compilers: [{compiler: {spec: clang@14, paths: {cc: /usr/bin/clang}, flags: {cflags: -O2}}}]
  toolchains: {t: [{spec: "%c=gcc", when: "%c"}]}
  repos: {builtin: {branch: b}, own: dir}
  packages: {a: {permissions: {read: group}, prefer: ["%t"], version: [1.10], variants: +x}}
  view: {v: {root: view, link: run, projections: {all: "{name}"}}}
  modules: {default: {enable: [tcl], lmod: {core_compilers: [gcc], ^mpi: {environment: {set: {A: b}}}}}}
  ci:
    pipeline-gen:
    - build-job: {image: i, slurm: {mem: 4G}}
    - submapping: [{match: [a], build-job-remove: {tags: [t]}}]
`)
	f.Add(manifest, `spack:
  specs: [a, {group: g, specs: [b], needs: [default], override: {packages: {b: {require: +x}}}}]
  concretizer:
    splice: {explicit: [{target: mpi, replacement: mpich/abc, transitive: true}]}
    duplicates: {strategy: none, max_dupes: {cmake: 2}}
    compiler_mixing: [a]
    targets: {host_compatible: true}
    externals: {completion: architecture_only}
  develop: {a: {spec: a@1, path: src}}
  upstreams: {site: {install_tree: opt}}
  env_vars: {set: {A: b}, unset: [C], prepend_path: {PATH: bin}}
  config: {shared_linking: {type: runpath, bind: false}, ccache: true, license_dir: licenses}
  toolchains: {t: "%u +x", u: [{spec: "%c=gcc", when: "%c"}, "%t"]}
  packages:
    low: {externals: [{spec: low@1, modules: [low], id: l}]}
    mpich:
      externals:
      - spec: mpich@4
        prefix: /opt
        dependencies: [{id: l, deptypes: link}]
        extra_attributes: {environment: {set: {P: "http://u:p@x.test"}}}
`)
	f.Add(own, `{revoked: [keys], unpadded: [a], fortran_padding: 64}`)
	f.Add(own, `{root: opt, trust: [keys], caches: [c, {url: d, keys: [a.pub], threshold: 1}],
  policy: {trusted_root: r, identities: [{issuer: i, subject_regexp: "a.*"}]}}`)
	f.Add(site, `{"rcache_site": 1, "platform": "linux", "os": "o", "target": "x86_64", "cpu": "zen2",
  "symbols": {"libc.so.6": ["V"]},
  "libc": {"spec": "glibc@2", "prefix": "/usr"}, "tools": [], "packages": {}, "hashes": ["h"], "cached": {"h": "d"},
  "compilers": [{"spec": "gcc@12", "prefix": "/usr"}], "manifests": {}, "archives": {},
  "graphs": {"_meta": {"lockfile-version": 6}}}`)

	dir := f.TempDir()
	f.Setenv("SPACK_DISABLE_LOCAL_CONFIG", "1")
	f.Setenv("SPACK_ROOT", "")
	f.Setenv("RCACHE_SYSTEM_CONFIG_PATH", dir+"/etc")
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		local := strings.ReplaceAll(text, "https://x.test/", "")
		if strings.Contains(text, "include") && strings.ContainsAny(local, `/~$\`) {
			t.Skip("it might name files elsewhere")
		}
		o := config.Options{
			Home:  config.Home{Config: dir, Install: dir + "/install"},
			Root:  dir + "/install",
			Arch:  func() spec.Arch { return spec.Arch{Platform: "linux", OS: "rocky9", Target: "zen2"} },
			Holds: func(condition string, _ spec.Arch) (bool, error) { return condition == "True", nil },
			Fetch: func(fetch.Source) (string, error) { return dir, nil },
		}
		file := dir + "/rcache.yaml"
		switch kind {
		case manifest:
			o.Environment, file = dir, dir+"/spack.yaml"
		case site:
			o.Site, file = dir+"/site.json", dir+"/site.json"
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		defer os.Remove(file)
		if err := loadAllSections(o); err != nil && !strings.Contains(err.Error(), filepath.Base(file)) {
			t.Errorf("the error names no file: %v", err)
		}
	})
}

func loadAllSections(o config.Options) error {
	c, err := config.Load(o)
	if err != nil {
		return err
	}
	_, flatErr := config.Flatten(o)
	_, viewErr := c.Views()
	_, moduleErr := c.ModuleSet(config.DefaultModuleSet)
	ci, ciErr := c.CI()
	if ciErr == nil {
		ci.Job(config.BuildJob, &spec.Node{Name: "a"})
	}
	return errors.Join(flatErr, viewErr, moduleErr, ciErr)
}
